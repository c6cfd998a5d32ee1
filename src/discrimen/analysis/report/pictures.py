"""The report's plots, as images that need no other file."""

import base64
import io
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from discrimen.analysis.plots.canonical import draw_canonical
from discrimen.analysis.plots.performance import plot_confusion, plot_reliability
from discrimen.analysis.plots.regions import draw_regions
from discrimen.analysis.plots.style import canvas
from discrimen.analysis.report.findings import Findings
from discrimen.errors import InputError

# Text stays text, so that the browser finds a font for any script. The salt makes the output repeatable.
_STYLE: list[Any] = ["default", {"svg.fonttype": "none", "svg.hashsalt": "discrimen", "font.size": 10.5}]
_NO_METADATA = dict.fromkeys(["Creator", "Date", "Format", "Type"])
_MOST_CLASSES = 100


class Picture(NamedTuple):
    title: str
    caption: str
    source: str


def pictures(findings: Findings) -> Iterator[Picture]:
    rows, statistics, model = findings.sample.rows, findings.statistics, findings.classifier
    few_classes = len(model.classes) <= _MOST_CLASSES
    with suppress(InputError):  # The sample of a table that is nearly all gaps may hold no row to draw.
        if few_classes and (canonical := statistics.canonical):
            yield Picture(
                "The classes at their most separate",
                "The rows along the weighted sums of numeric features that best separate the classes. "
                "The view was chosen on these same rows, so it flatters when features are many.",
                _image(lambda ax: draw_canonical(ax, canonical, rows)),
            )
        if few_classes and (single := statistics.univariate) and (single.F >= 0).sum() > 1:
            best = single._ranking[:2].tolist()
            yield Picture(
                "Regions over the two best features",
                "What the model makes of a row when it knows only the two features with the largest F "
                "on these rows. Deeper shading is more certain, and grey lines part the classes.",
                _image(lambda ax: draw_regions(ax, model, rows, best, findings.loss)),
            )
    if validation := findings.validation:
        yield Picture(
            "Reliability, cross-validated",
            "Trustworthy probabilities lie on the dashed line. Those below it were too high.",
            _image(lambda ax: plot_reliability(validation.evaluation, ax=ax)),
        )
        yield Picture(
            "Confusion matrix, cross-validated",
            "Each row shows where one true class went. Everything off the diagonal is a mistake.",
            _image(lambda ax: plot_confusion(validation.evaluation, ax=ax)),
        )


def _image(draw: Callable[[Axes], object]) -> str:
    svg = io.BytesIO()
    with matplotlib.style.context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = Figure((5.2, 4.5), layout="constrained")
        draw(canvas(figure.add_subplot()))
        figure.savefig(svg, format="svg", dpi=160, metadata=_NO_METADATA)
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"
