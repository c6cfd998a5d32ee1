"""`discrimen decide`."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from discrimen.cli.display.messages import say
from discrimen.cli.flags.columns import Ignore
from discrimen.cli.flags.deciding import Deciding, read_places
from discrimen.cli.flags.file_flags import PRIORS, Holds, expand_patterns
from discrimen.cli.flags.reading_flags import Reading
from discrimen.cli.flags.writing_flags import Writing
from discrimen.errors import InputError, counted

if TYPE_CHECKING:
    from discrimen.scoring.loss_file import LossCells


def decide(
    *,
    files: Annotated[
        list[str],
        Argument(
            metavar="TABLE",
            help="Files with a column named after each class, or one column for two; - is standard input.",
            callback=expand_patterns,
        ),
    ],
    holds: Annotated[Holds, Option("--from", help="Scores are logits or log densities.")],
    priors: Annotated[
        str | None,
        Option(metavar=f"{PRIORS}|equal", help="Each class's prior, or its column."),
    ] = None,
    training_priors: Annotated[
        str | None,
        Option(metavar=f"{PRIORS}|equal", help="The priors that the table holds, for --priors to replace."),
    ] = None,
    calibrate: Annotated[
        str | None, Option(metavar="FILE", help="Fit a temperature and class offsets to these held-out rows.")
    ] = None,
    deciding: Deciding,
    ignore: Ignore = None,
    writing: Writing,
    reading: Reading,
) -> None:
    """Turn any classifier's scores or probabilities into decisions."""
    from contextlib import suppress

    from discrimen.bayes.loss import LossTable
    from discrimen.cli.display.results import open_results
    from discrimen.cli.flags.lists import find_columns, flag_priors, parse_column_priors
    from discrimen.cli.flags.loss_flag import loss_cells, loss_table
    from discrimen.scoring.batch_scoring import BatchScoring
    from discrimen.scoring.policy import Policy, find_amounts, loss_for_table
    from discrimen.scoring.score_table import ScoreTable, score_columns

    deciding.check(calibrate)
    _check_priors(priors, training_priors, holds, will_calibrate=calibrate is not None)
    writing.protect(*files, deciding.loss, deciding.sets, calibrate)
    losses = None if deciding.loss is None else loss_cells(deciding.loss, reading)
    column_priors = None if priors is None else parse_column_priors(priors)
    with reading.open(files) as table:
        kept = find_columns(table, writing.keep)
        amounts = [] if losses is None else find_amounts(table, loss_for_table(LossTable(losses), table))
        others = {*kept, *find_columns(table, ignore), *amounts}
        if column_priors is not None:
            others.update(column_priors.columns(table))
        if deciding.target is not None:
            with suppress(InputError):  # Only held-out rows must have it.
                others.add(table.find(deciding.target))
        pair = []
        if len(score_columns(table, others)[0]) == 1:
            numeric_priors = None if column_priors else priors
            held_out_file = calibrate or deciding.sets
            pair = _named_classes(losses, [numeric_priors, training_priors], held_out_file, deciding, reading)
        scores = ScoreTable.of_table(table, holds == Holds.SCORES, others, pair)
        classes = scores.classes
        if priors is not None:
            new = None if column_priors else flag_priors(priors, classes)
            old = (
                None
                if training_priors is None
                else flag_priors(training_priors, classes, "--training-priors")
            )
            scores.replace_priors(new, old)

        loss = None if losses is None else loss_table(losses, classes)
        policy = Policy(loss, read_places(deciding.capacity, loss), classes, table)
        names = [*policy.names, *deciding.set_names]
        with open_results(writing.output, writing.verbatim, table, kept, classes, names) as results:
            if calibrate is not None and deciding.target is not None:
                with reading.open([calibrate]) as held_out:
                    calibrator, n_rows = scores.calibrate(held_out, deciding.target)
                say(f"Calibrated on {counted(n_rows, 'row')}: temperature {calibrator.temperature:.4g}.")
            scoring = BatchScoring(
                classes, scores.read, lambda *rows: (scores.posteriors(*rows), None), column_priors
            )
            policy.sets = deciding.set_rule(scoring, reading)
            policy.share_out(scoring, kept)
            with scoring.batches(table, keep=kept, amounts=amounts, doing="Deciding") as batches:
                for scored in batches:
                    results.write(scored.batch, scored.posteriors, policy.columns(scored))
    for saving in policy.savings():
        say(saving)


def _named_classes(
    losses: "LossCells | None",
    priors: list[str | None],
    held_out_file: str | None,
    deciding: Deciding,
    reading: Reading,
) -> list[str]:
    """The classes behind a single column, from the first flag that names any. Failing that, 0 and 1."""
    from discrimen.cli.flags.lists import parse_priors

    if losses is not None:
        return list(next(iter(losses.values())))
    for text in filter(None, priors):
        if isinstance(parsed := parse_priors(text), dict):
            return list(parsed)
    if held_out_file is None or deciding.target is None:
        return ["0", "1"]
    with reading.open([held_out_file]) as table:
        batches = table.batches(labels=[table.find(deciding.target)])
        return sorted({str(label) for batch in batches for label in batch.labels[0].levels})


def _check_priors(new: str | None, old: str | None, holds: Holds, *, will_calibrate: bool) -> None:
    if old is not None and will_calibrate:
        raise InputError(
            "--calibrate replaces the training priors by the class shares of the held-out rows. "
            "Leave out --training-priors."
        )
    if old is not None and new is None:
        raise InputError("--training-priors changes nothing alone. Give the new ones with --priors.")
    if new is None or old is not None or will_calibrate:
        return
    if holds == Holds.PROBABILITIES:
        raise InputError(
            "Probabilities already hold priors, so --priors would count them twice. Give the ones to "
            "replace, usually each class's share of the training rows, with --training-priors."
        )
    say("Priors are added as logs. If the scores already hold some, as logits do, pass --training-priors.")
