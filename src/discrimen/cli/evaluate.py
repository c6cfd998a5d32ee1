"""`discrimen evaluate`."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Annotated, BinaryIO

from typer import Option

from discrimen.cli.options import PRIORS, DataFiles, LossFile, ModelFile, Reading, Target
from discrimen.errors import InputError

JsonFile = Annotated[
    str | None, Option("--json", metavar="FILE", help="Also write the figures to this file, as JSON.")
]


def evaluate(
    model: ModelFile,
    data: DataFiles,
    target: Target,
    reading: Reading,
    loss: LossFile = None,
    priors: Annotated[
        str | None, Option(metavar=PRIORS, help="Priors to use in place of the model's.")
    ] = None,
    json: JsonFile = None,
) -> None:
    """Measure a model's errors, calibration and costs on labelled rows that it was not fitted to."""
    from discrimen.analysis.evaluate import tally_batch
    from discrimen.analysis.strict_json import to_json
    from discrimen.analysis.tally import Tally
    from discrimen.cli.inputs import placed, read_cells, read_loss
    from discrimen.cli.lists import parse_priors
    from discrimen.gaussian.features import Cells
    from discrimen.gaussian.rows import merge_all
    from discrimen.io.tables import Batch, open_table
    from discrimen.model import load

    fitted = load(model) if priors is None else load(model).with_priors(parse_priors(priors))
    classifier, losses = (
        fitted._classifier,
        None if loss is None else read_loss(loss, reading, fitted.classes_),
    )

    def tallies(batches: Iterator[tuple[Batch, Cells]]) -> Iterator[Tally]:
        batch = None
        for batch, cells in batches:
            with placed(batch):
                yield tally_batch(classifier, cells, batch.labels[0], losses)
        if batch is None:
            raise InputError(f"{table.name} has a header but no rows. Add one row per case.")

    with outputs([json], [model, *data, loss]) as (json_file,), open_table(data, reading.options) as table:
        column = table.find(target)
        if column in (fitted.features or ()):
            raise InputError(
                f"{column!r} is one of the model's features. Give --target the column of labels."
            )
        with read_cells(table, classifier.features, labels=[column], doing="Evaluating") as batches:
            evaluation = merge_all(tallies(batches)).evaluation(classifier.priors)
        if json_file:
            json_file.write(to_json(evaluation))
    print(evaluation)


@contextmanager
def outputs(paths: Sequence[str | None], inputs: Sequence[str | None]) -> Iterator[list[BinaryIO | None]]:
    """Open the given outputs before the work, so that a bad path fails early. None appears unless all do."""
    from discrimen.io.atomic import atomic_write, refuse_overwrite

    given = [path for path in paths if path is not None]
    if len({Path(path).resolve() for path in given}) < len(given):
        raise InputError(f"Both outputs are {given[0]}. Give each its own name.")
    for path in given:
        if path == "-":
            raise InputError("This output needs a file. Name one, or /dev/stdout to print it.")
        refuse_overwrite(path, filter(None, inputs))
    with ExitStack() as files:
        yield [None if path is None else files.enter_context(atomic_write(path)) for path in paths]
