"""`discrimen report`."""

from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from discrimen.cli.messages import in_flags, say
from discrimen.cli.options import Columns, JsonFile, LossFile, Method, Reading, TrainingFiles
from discrimen.errors import require_extra

if TYPE_CHECKING:
    from discrimen.cli.layout import Layout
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
    from discrimen.cli.fitter import Fitter
    from discrimen.cli.inputs import read_loss
    from discrimen.cli.outputs import outputs
    from discrimen.cli.training import Training
    from discrimen.io.tables import open_table

    fitter = Fitter.of(method)
    with (
        outputs([output, json], [*train, loss]) as (page, json_file),
        open_table(train, reading.options) as table,
    ):
        training = Training(table, columns, fitter, in_order=True)
        classifier = training.fit()
        losses = None if loss is None else read_loss(loss, reading, classifier.classes)
        classifier = replace(classifier, notes=tuple(map(in_flags, classifier.notes)))
        locate = partial(_locate, table, training.layout, train[0] if len(train) == 1 else "")
        findings = Findings.of(classifier, fitter, training.source, training.features, losses, locate)
        if findings.why_not_validated:
            findings = replace(findings, why_not_validated=in_flags(findings.why_not_validated))
            say(f"Warning: The report has no performance figures. {findings.why_not_validated}")
        name = Path(table.name).name + f" and {len(train) - 1} more" * (len(train) > 1)
        assert page is not None
        page.write(render(findings, name, training.layout.target).encode(errors="replace"))
        if json_file:
            json_file.write(to_json(findings.figures()))
    say(f"Wrote {output}" + f" and {json}" * (json is not None) + ".")


def _locate(table: "Table", layout: "Layout", only_file: str, positions: set[int]) -> dict[int, str]:
    """The file and line of some training rows, whose positions skip the rows that were left out."""
    import numpy as np

    from discrimen.bayes.coded import Coded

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
