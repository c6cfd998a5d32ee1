"""`discrimen decide`."""

from typing import Annotated

from typer import Argument, Option

from discrimen.cli.flags.columns import Ignore
from discrimen.cli.flags.deciding import Deciding
from discrimen.cli.flags.files import PRIORS, Holds, expand_patterns
from discrimen.cli.flags.reading import Reading
from discrimen.cli.flags.writing import Writing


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
    from discrimen.cli.flags.batch_scoring import BatchScoring
    from discrimen.cli.flags.lists import find_columns
    from discrimen.cli.flags.loss import find_amounts, loss_cells, loss_table
    from discrimen.cli.flags.policy import Policy
    from discrimen.cli.flags.score_table import ScoreTable

    deciding.check(calibrate)
    writing.protect(*files, deciding.loss, deciding.sets, calibrate)
    losses = None if deciding.loss is None else loss_cells(deciding.loss, reading)
    with reading.open(files) as table:
        kept = find_columns(table, writing.keep)
        amounts = find_amounts(table, None if losses is None else LossTable(losses))
        scores = ScoreTable(table, holds, {*kept, *find_columns(table, ignore), *amounts}, deciding.target)
        scores.replace_priors(priors, training_priors, will_calibrate=calibrate is not None)
        loss = None if losses is None else loss_table(losses, scores.classes)
        policy = Policy(deciding, loss, scores.classes, table)
        with open_results(
            writing.output, writing.verbatim, table, kept, scores.classes, policy.names
        ) as results:
            if calibrate is not None and deciding.target is not None:
                scores.calibrate(calibrate, deciding.target, reading)
            policy.learn(BatchScoring(scores.classes, scores.read, scores.posteriors), reading, kept)
            with scores.read(table, keep=kept, amounts=amounts, doing="Deciding") as batches:
                for batch, cells in batches:
                    with batch.placed():
                        posteriors = scores.posteriors(cells)
                        results.write(batch, posteriors, policy.columns(batch, posteriors))
    policy.say_savings()
