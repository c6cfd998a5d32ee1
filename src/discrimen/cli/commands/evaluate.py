"""`discrimen evaluate`."""

from collections.abc import Iterator
from typing import Annotated

from typer import Option

from discrimen.cli.flags.columns import Target
from discrimen.cli.flags.files import PRIORS, DataFiles, JsonFile, LossFile, ModelFile
from discrimen.cli.flags.reading import Reading
from discrimen.errors import InputError


def evaluate(
    model: ModelFile,
    data: DataFiles,
    target: Target,
    reading: Reading,
    loss: LossFile = None,
    priors: Annotated[
        str | None,
        Option(metavar=f"{PRIORS}|equal", help="Priors to use in place of the model's."),
    ] = None,
    reweight: Annotated[
        bool, Option("--reweight", help="Give rates and costs for classes as common as the priors say.")
    ] = False,
    json: JsonFile = None,
) -> None:
    """Measure a model's errors, calibration and costs on labelled rows that it was not fitted to."""
    from discrimen.analysis.evaluation.evaluate import evaluate_at, tally_batch
    from discrimen.analysis.evaluation.tally import Tally
    from discrimen.analysis.outputs import outputs
    from discrimen.cli.flags.lists import parse_priors
    from discrimen.cli.flags.loss import read_loss
    from discrimen.data.cells import Cells
    from discrimen.data.rows import merge_all
    from discrimen.io.rows.new_rows import read_cells
    from discrimen.io.scoring.policy import find_amounts
    from discrimen.io.tables import Batch
    from discrimen.model import load
    from discrimen.results.strict_json import to_json

    fitted = load(model) if priors is None else load(model).with_priors(parse_priors(priors))
    classifier = fitted._classifier
    reading = reading.with_gaps_of(classifier.features)
    losses = None if loss is None else read_loss(loss, reading, fitted.classes_)

    def tallies(batches: Iterator[tuple[Batch, Cells]]) -> Iterator[Tally]:
        batch = None
        for batch, cells in batches:
            amounts = batch.numbers[:, cells.numbers.shape[1] :].T
            data = dict(zip(losses.amounts if losses else (), amounts, strict=True))
            with batch.placed():
                yield tally_batch(classifier, cells, batch.labels[0], losses, data)
        if batch is None:
            raise table.refuse_empty()

    with outputs([json], [model, *data, loss]) as (json_file,), reading.open(data) as table:
        column = table.find(target)
        if column in (fitted.features or ()):
            raise InputError(
                f"{column!r} is one of the model's features. Give --target the column of labels."
            )
        with read_cells(
            table,
            classifier.features,
            labels=[column],
            amounts=find_amounts(table, losses),
            doing="Evaluating",
        ) as batches:
            evaluation = evaluate_at(classifier.priors, merge_all(tallies(batches)), reweight=reweight)
        if json_file:
            json_file.write(to_json(evaluation))
    print(evaluation)
