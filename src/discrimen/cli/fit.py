"""`discrimen fit`."""

from typing import Annotated

from typer import Option

from discrimen.cli.messages import counted, say
from discrimen.cli.options import Columns, Method, Reading, TrainingFiles


def fit(
    train: TrainingFiles,
    output: Annotated[str, Option("--output", "-o", metavar="MODEL", help="The model file to write.")],
    columns: Columns,
    method: Method,
    reading: Reading,
) -> None:
    """Fit a model to a labelled table."""
    from discrimen.cli.fitter import Fitter
    from discrimen.cli.training import Training
    from discrimen.io.tables import open_table, refuse_overwrite
    from discrimen.model import Model

    fitter = Fitter.of(method)
    refuse_overwrite(output, train)
    with open_table(train, reading.options) as table:
        training = Training(table, columns, fitter)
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
