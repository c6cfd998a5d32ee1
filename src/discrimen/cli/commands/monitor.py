"""`discrimen monitor`."""

from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from discrimen.cli.flags.columns import By
from discrimen.cli.flags.file_flags import DataFiles, JsonFile, LossFile, ModelFile, PageFile, expand_patterns
from discrimen.cli.flags.reading_flags import Reading

_DRIFT_STATUS = 3  # 1 is for an error, and 2 for a mistyped command


def monitor(
    *,
    model: ModelFile,
    data: DataFiles,
    reference: Annotated[
        list[str],
        Option(
            metavar="FILE", help="Rows on which the model was known to do well.", callback=expand_patterns
        ),
    ],
    target: Annotated[
        str | None,
        Option(metavar="COL", help="The reference's labels, if it was held out: estimate the class shares."),
    ] = None,
    loss: LossFile = None,
    by: By = None,
    output: PageFile = None,
    json: JsonFile = None,
    fail_on_drift: Annotated[
        bool, Option("--fail-on-drift", help=f"Exit with status {_DRIFT_STATUS} if a column has drifted.")
    ] = False,
    reading: Reading,
) -> None:
    """Find how new rows differ from reference rows, before their labels arrive."""
    from discrimen.analysis.monitoring.watching import monitor_table
    from discrimen.analysis.outputs import outputs
    from discrimen.analysis.scored_table import ModelScoring, ScoredTable
    from discrimen.cli.flags.lists import find_target
    from discrimen.cli.flags.loss_flag import read_loss
    from discrimen.model_file import read_classifier
    from discrimen.scoring.policy import loss_for_table

    classifier = read_classifier(model)
    reading = reading.with_missing_of(classifier.features)
    losses = None if loss is None else read_loss(loss, reading, classifier.classes)
    with (
        outputs(output, json, [model, *data, *reference, loss]) as written,
        reading.open(data) as new,
        reading.open(reference) as known,
    ):
        labels = None if target is None else find_target(known, target, classifier.features)
        losses = None if losses is None else loss_for_table(losses, new)
        scoring = ModelScoring(classifier)
        found = monitor_table(
            classifier,
            ScoredTable(new, scoring, losses),
            ScoredTable(known, scoring, losses, labels),
            None if by is None else new.find(by),
        )
        written.write(found, f"Monitoring {Path(model).name}", data)
    print(found)
    if fail_on_drift and found.drifted:
        raise Exit(_DRIFT_STATUS)
