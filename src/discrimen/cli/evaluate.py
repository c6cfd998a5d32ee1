"""`discrimen evaluate`."""

from collections.abc import Iterator
from typing import Annotated

from typer import Option

from discrimen.cli.options import PRIORS, DataFiles, JsonFile, LossFile, ModelFile, Reading, Target
from discrimen.errors import InputError, listing


def evaluate(
    model: ModelFile,
    data: DataFiles,
    target: Target,
    reading: Reading,
    loss: LossFile = None,
    priors: Annotated[
        str | None,
        Option(metavar=PRIORS, help="Priors to use in place of the model's."),
    ] = None,
    reweight: Annotated[
        bool, Option("--reweight", help="Give rates and costs for classes as common as the priors say.")
    ] = False,
    json: JsonFile = None,
) -> None:
    """Measure a model's errors, calibration and costs on labelled rows that it was not fitted to."""
    from discrimen.analysis.evaluate import tally_batch
    from discrimen.analysis.strict_json import to_json
    from discrimen.analysis.tally import Tally
    from discrimen.cli.inputs import placed, read_cells, read_loss
    from discrimen.cli.lists import parse_priors
    from discrimen.cli.outputs import outputs
    from discrimen.cli.prevalence import question_prevalence
    from discrimen.gaussian.features import Cells
    from discrimen.gaussian.rows import merge_all
    from discrimen.io.tables import Batch, open_table
    from discrimen.model import load

    fitted = load(model) if priors is None else load(model).with_priors(parse_priors(priors))
    classifier = fitted._classifier
    losses = None if loss is None else read_loss(loss, reading, fitted.classes_)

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
            evaluation = merge_all(tallies(batches)).evaluation(classifier.priors, reweight=reweight)
        absent = classifier.classes[(evaluation.confusion.sum(axis=1) == 0) & (classifier.priors > 0)]
        if reweight and (absent.size or evaluation.unseen):
            raise InputError(
                "--reweight needs rows of every class and of no other, which does not hold for "
                f"{listing([*absent, *evaluation.unseen])}. Correct the rows, or leave the flag out."
            )
        if json_file:
            json_file.write(to_json(evaluation))
    print(evaluation, flush=True)
    if not reweight:
        question_prevalence(classifier, evaluation.confusion.sum(axis=1))
