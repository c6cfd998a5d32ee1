"""`discrimen report`."""

from typing import Annotated

from typer import Option

from discrimen.cli.display.messages import say
from discrimen.cli.flags.columns import Columns
from discrimen.cli.flags.file_flags import JsonFile, LossFile, TrainingFiles
from discrimen.cli.flags.method import Method
from discrimen.cli.flags.reading_flags import Reading
from discrimen.cli.flags.threshold import Positive
from discrimen.errors import require_extra


def report(
    train: TrainingFiles,
    output: Annotated[str, Option("--output", "-o", metavar="REPORT.html", help="The page to write.")],
    columns: Columns,
    method: Method,
    reading: Reading,
    positive: Positive = None,
    loss: LossFile = None,
    json: JsonFile = None,
    identifier: Annotated[
        str | None,
        Option("--id", metavar="COL", help="A column that names the rows to check. It is not a feature."),
    ] = None,
) -> None:
    """Write one page on what separates the classes and how well a model does, cross-validated."""
    require_extra("plot", "matplotlib", "jinja2")
    from discrimen.analysis.outputs import outputs
    from discrimen.analysis.report.reporting import write_report
    from discrimen.analysis.report.training_tables import InFiles
    from discrimen.cli.flags.loss_flag import read_loss

    specification = method.specification()
    with (
        outputs(output, json, [*train, loss]) as written,
        reading.needing([columns.target]).open(train) as table,
    ):
        rows = InFiles(
            table,
            train,
            columns.roles(table),
            identifier=None if identifier is None else table.find(identifier),
            loss_for=lambda classes: None if loss is None else read_loss(loss, reading, classes),
            complete_only=specification.complete_only,
        )
        write_report(rows, specification, positive, written)
    say(f"Wrote {output}." if json is None else f"Wrote {output} and {json}.")
