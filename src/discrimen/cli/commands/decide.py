"""`discrimen decide`."""

from typing import Annotated

from typer import Argument, Option

from discrimen.cli.flags.columns import Ignore
from discrimen.cli.flags.files import PRIORS, Holds, LossFile
from discrimen.cli.flags.reading import Reading
from discrimen.cli.flags.writing import Writing


def decide(
    *,
    files: Annotated[
        list[str],
        Argument(
            metavar="TABLE", help="Files with one column per class, named after it; - is standard input."
        ),
    ],
    holds: Annotated[Holds, Option("--from", help="Scores are logits or log densities.")],
    loss: LossFile = None,
    priors: Annotated[
        str | None, Option(metavar=PRIORS, help="Each class's prior, added to the scores as logs.")
    ] = None,
    training_priors: Annotated[
        str | None,
        Option(metavar=PRIORS, help="The priors that the table already holds, for --priors to replace."),
    ] = None,
    ignore: Ignore = None,
    writing: Writing,
    reading: Reading,
) -> None:
    """Turn any classifier's scores or probabilities into decisions."""
    from discrimen.cli.display.progress import progress
    from discrimen.cli.display.results import open_results
    from discrimen.cli.flags.lists import find_columns
    from discrimen.cli.flags.loss import read_loss
    from discrimen.cli.flags.score_table import ScoreTable

    writing.protect(*files, loss)
    with reading.open(files) as table:
        kept = find_columns(table, writing.keep)
        score_table = ScoreTable(table, holds, {*kept, *find_columns(table, ignore)}, priors, training_priors)
        losses = None if loss is None else read_loss(loss, reading, score_table.classes)
        with (
            open_results(writing.output, writing.verbatim, kept, score_table.classes, losses) as results,
            progress(
                table.batches(score_table.columns, verbatim=kept, allow_infinite=True), "Deciding"
            ) as batches,
        ):
            for batch in batches:
                with batch.placed():
                    results.write(batch, score_table.posteriors(batch.numbers))
