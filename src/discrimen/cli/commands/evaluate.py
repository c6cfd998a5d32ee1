"""`discrimen evaluate`."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from discrimen.cli.display.messages import say
from discrimen.cli.flags.columns import By, Ignore, Target
from discrimen.cli.flags.deciding import Capacity, Rejecting, Unknown, read_places
from discrimen.cli.flags.file_flags import (
    COLUMNS,
    PRIORS,
    Holds,
    JsonFile,
    LossFile,
    PageFile,
    expand_patterns,
)
from discrimen.cli.flags.reading_flags import Reading
from discrimen.cli.flags.threshold import Positive, Threshold
from discrimen.errors import InputError, warn

if TYPE_CHECKING:
    from discrimen.analysis.score_columns import ScoreColumns
    from discrimen.bayes.loss import LossTable
    from discrimen.classifier.classifier import Classifier
    from discrimen.table.files import Table


@dataclass(frozen=True)
class ScoreFile:
    """The flags for a file of another classifier's scores."""

    holds: Annotated[
        Holds | None, Option("--from", help="Evaluate the table's own columns, in place of a model.")
    ] = None
    columns: Annotated[
        list[str] | None,
        Option(metavar=COLUMNS, help="With --from: the columns that hold them, if their names do not say."),
    ] = None
    ignore: Ignore = None
    training_priors: Annotated[
        str | None,
        Option(metavar=f"{PRIORS}|equal", help="The priors that the table holds, for --priors to replace."),
    ] = None

    def check(self, priors: str | None) -> None:
        """Refuse a flag that would do nothing, before any rows are read."""
        if self.holds is None and (self.columns or self.ignore or self.training_priors):
            raise InputError(
                "--columns, --ignore and --training-priors are for a table of scores. Leave them out, or "
                "give no model and pass --from."
            )
        if self.training_priors is not None and priors is None:
            raise InputError("--training-priors changes nothing alone. Give the new ones with --priors.")

    def find(
        self,
        table: "Table",
        target: str,
        others: Collection[str],
        loss: "LossTable | None",
        priors: str | None,
        positive: str | None,
    ) -> "ScoreColumns":
        from discrimen.analysis.score_columns import Search, find_score_columns
        from discrimen.cli.flags.lists import find_columns, flag_priors
        from discrimen.scoring.policy import find_amounts

        search = Search(
            target=target,
            are_scores=self.holds == Holds.SCORES,
            columns=find_columns(table, self.columns),
            others={*others, *find_columns(table, self.ignore), *find_amounts(table, loss)},
            further_classes=[] if loss is None else [str(label) for label in loss.classes],
            positive=positive,
        )
        found = find_score_columns(table, search)
        if priors is None:
            return found
        held = None
        if self.training_priors is not None:
            held = flag_priors(self.training_priors, found.classes, "--training-priors")
        return found.with_priors(flag_priors(priors, found.classes), held)

    def say_how_read(self, found: "ScoreColumns", priors: str | None) -> None:
        if found.n_columns == 1:
            say(f"Column {found.columns[0]!r} was read as that of {found.classes.tolist()[found.about]!r}.")
        if priors is not None and self.training_priors is None:
            say("The probabilities were taken as they are. To move them to --priors, pass --training-priors.")


def evaluate(
    *,
    model: Annotated[
        str, Argument(metavar="MODEL|TABLE", help="A model file that fit wrote, or with --from a table.")
    ],
    data: Annotated[
        list[str] | None,
        Argument(metavar="[DATA]...", help="The labelled files, read as one table; - is standard input."),
    ] = None,
    target: Target,
    positive: Positive = None,
    loss: LossFile = None,
    capacity: Capacity = None,
    priors: Annotated[
        str | None, Option(metavar=f"{PRIORS}|equal", help="Priors to use in place of the model's.")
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
    unknown: Unknown = None,
    rejecting: Rejecting,
    threshold: Threshold,
    score_file: ScoreFile,
    full: Annotated[bool, Option("--full", help="Print every table, and not just the main one.")] = False,
    output: PageFile = None,
    json: JsonFile = None,
    reading: Reading,
) -> None:
    """Measure the errors, calibration and costs of a model, or of any classifier's scores, on new rows."""
    from discrimen.analysis.evaluation.table_evaluation import evaluate_table
    from discrimen.analysis.outputs import outputs
    from discrimen.analysis.score_columns import ScoreColumns
    from discrimen.analysis.scored_table import ModelScoring, ScoredTable, Scoring
    from discrimen.bayes.loss import LossTable
    from discrimen.cli.flags.lists import declare_unknown, find_target
    from discrimen.cli.flags.loss_flag import loss_cells, loss_table
    from discrimen.scoring.policy import loss_for_table

    threshold.check()
    score_file.check(priors)
    rejection = rejecting.rejection()
    if score_file.holds is not None and (rejection is not None or unknown):
        raise InputError("--reject and --unknown need a model. Leave them out for a table of scores.")
    model_file, files = _model_and_tables(model, data or [], score_file, reweight=reweight, priors=priors)
    other_file = against if against and Path(against).is_file() else None
    ours = _load(model_file, priors)
    if ours is not None:
        ours = declare_unknown(ours, unknown)
    # Both sides of a comparison move to new priors, or neither does.
    theirs = _load(other_file, priors if ours is not None or score_file.training_priors else None)
    reading = _with_missing_of(reading, [each for each in (ours, theirs) if each is not None])
    cells = None if loss is None else loss_cells(loss, reading)
    with (
        outputs(output, json, [model_file, other_file, *files, loss], threshold.write_loss) as written,
        reading.open(files) as table,
    ):
        by = None if by is None else table.find(by)
        other_column = None if against is None or theirs is not None else _find_against(table, against)
        scoring: Scoring
        if ours is not None:
            target = find_target(table, target, ours.features)
            scoring = ModelScoring(ours)
        else:
            target = table.find(target)
            others = [name for name in (by, other_column) if name is not None]
            others += [] if theirs is None else theirs.features.columns
            as_written = None if cells is None else loss_for_table(LossTable(cells), table)
            scoring = score_file.find(table, target, others, as_written, priors, positive)

        losses = None if cells is None else loss_for_table(loss_table(cells, scoring.classes), table)
        found = evaluate_table(
            ScoredTable(table, scoring, losses, target, rejection),
            by=by,
            against=theirs or other_column,
            positive=positive,
            places=read_places(capacity, losses),
            reweight=reweight,
        )
        found = replace(found, operating_point=threshold.find(found.evaluation, positive))
        written.write(found, f"Evaluating {Path(model).name}", files)
        threshold.write(found.operating_point)
    if isinstance(scoring, ScoreColumns):
        score_file.say_how_read(scoring, priors)
    print(found if full else f"{found.summary()}\n\nFor the other tables, pass --full.")


def _model_and_tables(
    first: str, rest: list[str], score_file: ScoreFile, *, reweight: bool, priors: str | None
) -> tuple[str | None, list[str]]:
    if score_file.holds is not None:
        if reweight and priors is None:
            raise InputError("--reweight needs to know how common each class really is. Pass --priors.")
        return None, expand_patterns([first, *rest])
    if not rest:
        raise InputError(
            "Give a model and a table of labelled rows. For a table of another classifier's output, pass "
            "--from probabilities or --from scores."
        )
    return first, expand_patterns(rest)


def _load(path: str | None, priors: str | None) -> "Classifier | None":
    from discrimen.cli.flags.lists import flag_priors
    from discrimen.model_file import read_classifier

    if path is None:
        return None
    classifier = read_classifier(path)
    return (
        classifier if priors is None else replace(classifier, priors=flag_priors(priors, classifier.classes))
    )


def _with_missing_of(reading: Reading, models: "list[Classifier]") -> Reading:
    spellings = {frozenset(reading.with_missing_of(model.features).missing or ()) for model in models}
    if len(spellings) > 1:
        warn("The two models take different cells for missing. Here each takes those of both.")
    for model in models:
        reading = reading.with_missing_of(model.features)
    return reading


def _find_against(table: "Table", name: str) -> str:
    try:
        return table.find(name)
    except InputError as error:
        raise InputError("--against names no model file, and ", *error.args) from None
