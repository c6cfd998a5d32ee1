"""`discrimen report`."""

from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from discrimen.cli.display.messages import say
from discrimen.cli.flags.columns import Columns
from discrimen.cli.flags.files import JsonFile, LossFile, TrainingFiles
from discrimen.cli.flags.method import Method
from discrimen.cli.flags.reading import Reading
from discrimen.errors import require_extra

if TYPE_CHECKING:
    from discrimen.io.rows.layout import Layout
    from discrimen.io.tables import Table


def report(
    train: TrainingFiles,
    output: Annotated[str, Option("--output", "-o", metavar="REPORT.html", help="The page to write.")],
    columns: Columns,
    method: Method,
    reading: Reading,
    loss: LossFile = None,
    json: JsonFile = None,
) -> None:
    """Write one page on what separates the classes and how well a model does, cross-validated."""
    require_extra("plot", "matplotlib", "jinja2")
    from discrimen.analysis.report.findings import Findings
    from discrimen.analysis.report.page import render
    from discrimen.analysis.strict_json import to_json
    from discrimen.cli.flags.fitter import ChosenModel
    from discrimen.cli.flags.loss import read_loss
    from discrimen.cli.flags.outputs import outputs
    from discrimen.io.rows.training import Training

    fitter = ChosenModel.of(method)
    with (
        outputs([output, json], [*train, loss]) as (page, json_file),
        reading.open(train) as table,
    ):
        training = Training(table, columns.roles(table), complete_only=fitter.rule is not None, in_order=True)
        classifier = training.fit(fitter)
        losses = None if loss is None else read_loss(loss, reading, classifier.classes)
        locate = partial(_locate, table, training.layout, train[0] if len(train) == 1 else "")
        findings = Findings.of(classifier, fitter, training.source, training.features, losses, locate)
        name = Path(table.name).name + f" and {len(train) - 1} more" * (len(train) > 1)
        assert page is not None
        page.write(render(findings, name, training.layout.target).encode(errors="replace"))
        if json_file:
            json_file.write(to_json(findings.figures()))
    say(f"Wrote {output}" + f" and {json}" * (json is not None) + ".")


def _locate(table: "Table", layout: "Layout", only_file: str, positions: set[int]) -> dict[int, str]:
    """The file and line of some training rows, whose positions skip the rows that were left out."""
    import numpy as np

    from discrimen.data.coded import Coded

    places, start = {}, 0
    with closing(layout.batches(table)) as batches:
        for batch in batches:
            # Row numbers, sent through as a column, show which rows the layout keeps.
            numbering = Coded(np.arange(len(batch)), np.arange(len(batch)))
            usable, _ = layout.usable(replace(layout.rows(batch), categories=(numbering,)))
            kept = usable.categories[0].codes
            for position in [p for p in positions if 0 <= p - start < len(kept)]:
                places[position] = batch.place(kept[position - start]).removeprefix(f"{only_file}, ")
            start += len(kept)
    return places
