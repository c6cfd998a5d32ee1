"""`discrimen fit`."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from typer import Option

from discrimen.cli.display.messages import say
from discrimen.cli.flags.columns import Columns
from discrimen.cli.flags.file_flags import TrainingFiles
from discrimen.cli.flags.method import Method
from discrimen.cli.flags.reading_flags import Reading
from discrimen.errors import InputError, counted


def fit(
    *,
    train: TrainingFiles,
    output: Annotated[str, Option("--output", "-o", metavar="MODEL", help="The model file to write.")],
    columns: Columns,
    method: Method,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Read Parquet files on the workers of this Dask cluster.")
    ] = None,
    reading: Reading,
) -> None:
    """Fit a model to a labelled table."""
    from discrimen.atomic import check_output
    from discrimen.model import Model
    from discrimen.table.training import Training

    specification = method.specification()
    check_output(output, train)
    if Path(output).is_dir() or not Path(output).parent.is_dir():  # Now, not after a long fit.
        raise InputError(f"Cannot write the model to {output!r}. Name a file in a folder that exists.")
    with reading.needing([columns.target]).open(train) as table, ExitStack() as stack:
        training = Training(table, columns.roles(table), complete_only=specification.complete_only)
        if scheduler is not None:
            from discrimen.dask_source import cluster_source

            training.read_from(stack.enter_context(cluster_source(scheduler, training.cluster_parts(table))))
        classifier = training.fit(specification.fit)
    Model(classifier).save(output)

    assert classifier.counts is not None
    features = classifier.features
    used = f"{features.n_columns - len(features.unused):,} of " if features.unused else ""
    for note in training.left_out.notes:
        say(note)
    say(
        f"Wrote {output}: {len(classifier.classes):,} classes and "
        f"{used}{counted(features.n_columns, 'feature')}, "
        f"from {counted(classifier.counts.sum(), 'row')}."
    )
