"""`discrimen decide`."""

from typing import Annotated

from typer import Argument, Option

from discrimen.cli.options import PRIORS, Holds, Ignore, LossFile, Reading, Writing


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
    from discrimen.cli.evidence import Evidence
    from discrimen.cli.inputs import placed, read_loss
    from discrimen.cli.lists import find_columns
    from discrimen.cli.progress import progress
    from discrimen.cli.results import open_results
    from discrimen.io.tables import open_table

    writing.protect(*files, loss)
    with open_table(files, reading.options) as table:
        kept = find_columns(table, writing.keep)
        evidence = Evidence(table, holds, {*kept, *find_columns(table, ignore)}, priors, training_priors)
        losses = None if loss is None else read_loss(loss, reading, evidence.classes)
        with (
            open_results(writing, kept, evidence.classes, losses) as results,
            progress(
                table.batches(evidence.columns, verbatim=kept, allow_infinite=True), "Deciding"
            ) as batches,
        ):
            for batch in batches:
                with placed(batch):
                    results.write(batch, evidence.posteriors(batch.numbers))
