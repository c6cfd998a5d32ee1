"""`discrimen decide`."""

from typing import Annotated

from typer import Argument, Option

from discrimen.cli.display.messages import say
from discrimen.cli.flags.columns import Ignore
from discrimen.cli.flags.deciding import Deciding, read_places
from discrimen.cli.flags.files import PRIORS, Holds, expand_patterns
from discrimen.cli.flags.reading import Reading
from discrimen.cli.flags.writing import Writing
from discrimen.errors import InputError, counted


def decide(
    *,
    files: Annotated[
        list[str],
        Argument(
            metavar="TABLE",
            help="Files with one column per class, named after it; - is standard input.",
            callback=expand_patterns,
        ),
    ],
    holds: Annotated[Holds, Option("--from", help="Scores are logits or log densities.")],
    priors: Annotated[
        str | None, Option(metavar=f"{PRIORS}|equal", help="Each class's prior, added to the scores as logs.")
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
    from discrimen.bayes.loss import LossTable
    from discrimen.cli.display.results import open_results
    from discrimen.cli.flags.lists import find_columns, flag_priors
    from discrimen.cli.flags.loss import loss_cells, loss_table
    from discrimen.io.scoring.batch_scoring import BatchScoring
    from discrimen.io.scoring.policy import Policy, find_amounts
    from discrimen.io.scoring.score_table import ScoreTable

    deciding.check(calibrate)
    _check_priors(priors, training_priors, holds, will_calibrate=calibrate is not None)
    writing.protect(*files, deciding.loss, deciding.sets, calibrate)
    losses = None if deciding.loss is None else loss_cells(deciding.loss, reading)
    with reading.open(files) as table:
        kept = find_columns(table, writing.keep)
        amounts = find_amounts(table, None if losses is None else LossTable(losses))
        others = {*kept, *find_columns(table, ignore), *amounts}
        scores = ScoreTable(table, holds == Holds.SCORES, others, deciding.target)
        if priors is not None:
            old = (
                None
                if training_priors is None
                else flag_priors(training_priors, scores.classes, "--training-priors")
            )
            scores.replace_priors(flag_priors(priors, scores.classes), old)
        loss = None if losses is None else loss_table(losses, scores.classes)
        policy = Policy(loss, read_places(deciding.capacity, loss), scores.classes, table)
        with open_results(
            writing.output, writing.verbatim, table, kept, scores.classes, deciding.names
        ) as results:
            if calibrate is not None and deciding.target is not None:
                with reading.open([calibrate]) as held_out:
                    calibrator, n_rows = scores.calibrate(held_out, deciding.target)
                say(f"Calibrated on {counted(n_rows, 'row')}: temperature {calibrator.temperature:.4g}.")
            scoring = BatchScoring(scores.classes, scores.read, scores.posteriors)
            policy.sets = deciding.set_rule(scoring, reading)
            policy.share_out(scoring, kept)
            with scores.read(table, keep=kept, amounts=amounts, doing="Deciding") as batches:
                for batch, cells in batches:
                    with batch.placed():
                        posteriors = scores.posteriors(cells)
                        results.write(batch, posteriors, policy.columns(batch, posteriors))
    for saving in policy.savings():
        say(saving)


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
