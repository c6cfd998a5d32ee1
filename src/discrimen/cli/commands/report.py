"""`discrimen report`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from discrimen.cli.display.messages import say
from discrimen.cli.flags.columns import Columns
from discrimen.cli.flags.files import JsonFile, LossFile, TrainingFiles
from discrimen.cli.flags.method import Method
from discrimen.cli.flags.reading import Reading
from discrimen.errors import Message, require_extra


def report(
    train: TrainingFiles,
    output: Annotated[str, Option("--output", "-o", metavar="REPORT.html", help="The page to write.")],
    columns: Columns,
    method: Method,
    reading: Reading,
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
    from discrimen.analysis.report.page import write_report
    from discrimen.analysis.report.study import Study
    from discrimen.analysis.report.table_rows import TableRows
    from discrimen.cli.flags.loss import read_loss
    from discrimen.io.rows.training import Training

    specification = method.specification()
    with (
        outputs([output, json], [*train, loss]) as (page, json_file),
        reading.open(train) as table,
    ):
        roles, named_by = columns.roles(table), None if identifier is None else table.find(identifier)
        roles = roles._replace(ignored=[*roles.ignored, *filter(None, [named_by])])
        training = Training(table, roles, complete_only=specification.complete_only, in_order=True)
        classifier = training.fit(specification.fit)
        losses = None if loss is None else read_loss(loss, reading, classifier.classes)
        rows = TableRows(
            table, training.layout, losses, classifier.classes, named_by, train[0] * (len(train) == 1)
        )
        study = Study(
            table_name=Path(table.name).name + f" and {len(train) - 1} more" * (len(train) > 1),
            target=training.layout.target,
            source=training.source,
            features=training.features,
            specification=specification,
            classifier=classifier,
            names_at=rows.names_at,
            losses_at=rows.losses_at,
            spell=Message.in_flags,
        )
        assert page is not None
        write_report(study, page, json_file)
    say(f"Wrote {output}" + f" and {json}" * (json is not None) + ".")
