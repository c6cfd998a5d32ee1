"""`discrimen evaluate`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from discrimen.cli.flags.columns import By, Target
from discrimen.cli.flags.deciding import Capacity, read_places
from discrimen.cli.flags.files import PRIORS, DataFiles, JsonFile, LossFile, ModelFile, PageFile
from discrimen.cli.flags.reading import Reading
from discrimen.cli.flags.threshold import Threshold
from discrimen.errors import InputError, warn


def evaluate(
    *,
    model: ModelFile,
    data: DataFiles,
    target: Target,
    loss: LossFile = None,
    capacity: Capacity = None,
    priors: Annotated[
        str | None,
        Option(metavar=f"{PRIORS}|equal", help="Priors to use in place of the model's."),
    ] = None,
    reweight: Annotated[
        bool, Option("--reweight", help="Give rates and costs for classes as common as the priors say.")
    ] = False,
    by: By = None,
    against: Annotated[
        str | None,
        Option(
            metavar="MODEL|COL", help="Compare with a model, or a column of probabilities, scores or actions."
        ),
    ] = None,
    threshold: Threshold,
    output: PageFile = None,
    json: JsonFile = None,
    reading: Reading,
) -> None:
    """Measure a model's errors, calibration and costs on labelled rows that it was not fitted to."""
    from dataclasses import replace

    from discrimen.analysis.evaluation.appraisal import Appraiser
    from discrimen.analysis.outputs import result_outputs
    from discrimen.analysis.scored_table import ScoredTable
    from discrimen.cli.flags.lists import find_target, flag_priors
    from discrimen.cli.flags.loss import read_loss
    from discrimen.io.model_file import read_classifier

    threshold.check()
    paths = [model, against] if against and Path(against).is_file() else [model]
    models = list(map(read_classifier, paths))
    if priors is not None:
        models = [replace(each, priors=flag_priors(priors, each.classes)) for each in models]
    if len({frozenset(reading.with_missing_of(each.features).missing or ()) for each in models}) > 1:
        warn("The two models take different cells for missing. Here each takes those of both.")
    reading = reading.with_missing_of(models[0].features).with_missing_of(models[-1].features)
    losses = None if loss is None else read_loss(loss, reading, models[0].classes)
    with (
        result_outputs(output, json, [*paths, *data, loss], threshold.write_loss) as write,
        reading.open(data) as table,
    ):
        try:
            rival = models[1] if len(models) > 1 else None if against is None else table.find(against)
        except InputError as error:
            raise InputError("--against names no model file, and ", *error.args) from None
        scored, places = (
            ScoredTable(table, models[0], losses, find_target(table, target, models[0].features)),
            read_places(capacity, losses),
        )
        appraiser = Appraiser(scored, None if by is None else table.find(by), rival, threshold.positive)
        found = appraiser.appraise(places, reweight)
        found = replace(found, operating_point=threshold.find(found.evaluation))
        write(found, f"Evaluating {Path(model).name}", data)
        threshold.write(found.operating_point)
    print(found)
