"""`discrimen fit`."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from typer import Option

from discrimen.cli.messages import counted, say
from discrimen.cli.options import Columns, Method, Reading, TrainingFiles
from discrimen.errors import InputError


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
    from discrimen.cli.cluster import on_cluster
    from discrimen.cli.fitter import Fitter
    from discrimen.cli.training import Training
    from discrimen.io.tables import open_table, refuse_overwrite
    from discrimen.model import Model

    fitter = Fitter.of(method)
    refuse_overwrite(output, train)
    if (
        output == "-" or Path(output).is_dir() or not Path(output).parent.is_dir()
    ):  # Now, not after a long fit.
        raise InputError(f"Cannot write the model to {output!r}. Name a file in a folder that exists.")
    with open_table(train, reading.options) as table, ExitStack() as stack:
        training = Training(table, columns, fitter)
        if scheduler is not None:
            training.read_from(stack.enter_context(on_cluster(scheduler, table, training.layout)))
        classifier = training.fit()
    Model(classifier).save(output)

    assert classifier.counts is not None
    features = classifier.features
    for note in training.left_out.notes:
        say(note)
    say(
        f"Wrote {output}: {len(classifier.classes):,} classes and "
        f"{counted(features.n_numeric + len(features.categorical), 'feature')}, "
        f"from {counted(classifier.counts.sum(), 'row')}."
    )
