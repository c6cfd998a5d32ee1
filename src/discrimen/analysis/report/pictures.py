"""The report's plots, as images that need no other file."""

import base64
import io
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple, TypeAlias

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from discrimen.analysis.evaluation.appraisal import Appraisal
from discrimen.analysis.evaluation.evaluation import Evaluation
from discrimen.analysis.monitoring.monitoring import Monitoring
from discrimen.analysis.plots.canonical import draw_canonical, draw_scores
from discrimen.analysis.plots.curves import plot_decision_curve, plot_roc
from discrimen.analysis.plots.drift import draw_segments, draw_shifts
from discrimen.analysis.plots.performance import plot_confusion, plot_reliability
from discrimen.analysis.plots.regions import draw_regions
from discrimen.analysis.plots.style import canvas, plain
from discrimen.analysis.report.findings import Findings
from discrimen.classifier.classifier import Classifier
from discrimen.data.arrays import Floats
from discrimen.data.rows import Rows
from discrimen.errors import InputError

# Text stays text, so that the browser finds a font for any script. The salt makes the output repeatable.
_STYLE: list[Any] = ["default", {"svg.fonttype": "none", "svg.hashsalt": "discrimen", "font.size": 10.5}]
_NO_METADATA = dict.fromkeys(["Creator", "Date", "Format", "Type"])
_MOST_CLASSES = 100
# With fewer rows than this for each feature, a view chosen on the same rows shows classes in noise.
_ROWS_PER_FEATURE = 5

_View: TypeAlias = tuple[str, str, Callable[[Axes], object]]


class Picture(NamedTuple):
    title: str
    caption: str
    source: str


def pictures(findings: Findings) -> Iterator[Picture]:
    """For a rare class, what a threshold achieves comes before how the classes lie."""
    evaluation = findings.validation.evaluation if findings.validation else None
    is_rare = evaluation is not None and evaluation._rare is not None
    views = [_of_classes(findings), _of_performance(evaluation, ", cross-validated") if evaluation else ()]
    return _drawn(chain(*(views[::-1] if is_rare else views)))


def result_pictures(result: Appraisal | Monitoring) -> Iterator[Picture]:
    return _drawn(
        _of_drift(result) if isinstance(result, Monitoring) else _of_performance(result.evaluation, "")
    )


def _drawn(views: Iterable[_View]) -> Iterator[Picture]:
    for title, caption, draw in views:
        with suppress(
            InputError
        ):  # The sample of a table that is nearly all missing values may hold no row to draw.
            yield Picture(title, caption, _image(draw))


def _of_classes(findings: Findings) -> Iterator[_View]:
    rows, statistics, model = findings.sample.rows, findings.statistics, findings.study.classifier
    if len(model.classes) > _MOST_CLASSES:
        return
    own = replace(rows, numbers=model.features.narrow(rows.numbers))
    if canonical := statistics.canonical:
        yield (
            "The classes at their most separate",
            "The rows along the weighted sums of numeric features that best separate the classes. "
            "The view was chosen on these same rows, so it flatters when features are many.",
            lambda ax: draw_canonical(ax, canonical, own),
        )
    if (validation := findings.validation) and _ROWS_PER_FEATURE * len(statistics.features) > len(rows):
        held_out = validation._held_out
        yield (
            "The classes as held-out rows show them",
            "Each row is placed by the class scores of a model that never saw it. With this many features "
            "for so few rows, only such a view is honest."
            + " It shows two directions, so classes that overlap here may still be told apart."
            * (len(model.classes) > 3),
            lambda ax: _draw_held_out(ax, rows.take(held_out.rows), held_out.log_posteriors, model),
        )
    if single := statistics.univariate:
        position = {name: j for j, name in enumerate(model.features.names)}
        ranked = (single.features[j] for j in single._ranking if single.F[j] >= 0)
        best = [position[name] for name in ranked if name in position][:2]
        loss = findings.loss if findings.loss and findings.loss[1].ndim == 2 else None
        if len(best) == 2:
            yield (
                "Regions over the two best features",
                "What the model makes of a row when it knows only the two features with the largest F "
                "on these rows. Deeper shading is more certain, and grey lines part the classes.",
                lambda ax: draw_regions(ax, model, own, best, loss),
            )


def _of_drift(found: Monitoring) -> Iterator[_View]:
    yield (
        "How far each column moved",
        "A shift matters from the dashed line on. Orange bars are drift, and blue ones are small, or "
        "chance, or due to other class shares.",
        lambda ax: draw_shifts(ax, found),
    )
    if found.by:
        yield (
            "What the model expects of each segment",
            "The dashed line is for the reference. In orange segments a column has drifted, so this may be "
            "wrong.",
            lambda ax: draw_segments(ax, found),
        )


def _of_performance(evaluation: Evaluation, how: str) -> Iterator[_View]:
    yield (
        f"ROC curve{how}",
        "What each threshold on a class's probability finds, and how many other rows it flags. Guessing lies "
        "on the dashed line.",
        lambda ax: plot_roc(evaluation, ax=ax),
    )
    if len(evaluation.classes) == 2 or evaluation._rare is not None:
        yield (
            f"Decision curve{how}",
            "A threshold of 10% says that a case found is worth nine false alarms. The model helps at the "
            "thresholds where its line is the highest.",
            lambda ax: plot_decision_curve(evaluation, ax=ax),
        )
    yield (
        f"Reliability{how}",
        "Trustworthy probabilities lie on the dashed line. Those below it were too high.",
        lambda ax: plot_reliability(evaluation, ax=ax),
    )
    if evaluation._rare is None:  # The most probable class is then nearly always the common one.
        yield (
            f"Confusion matrix{how}",
            "Each row shows where one true class went. Everything off the diagonal is a mistake.",
            lambda ax: plot_confusion(evaluation, ax=ax),
        )


def _draw_held_out(ax: Axes, rows: Rows, logs: Floats, model: Classifier) -> None:
    """Log odds for two classes, and for more the two leading components of the centred log posteriors."""
    possible = model.priors > 0
    if possible.sum() < 2:
        raise InputError("Only one class has a positive prior.")
    logs, titles = logs[:, possible], ["Held-out score 1", "Held-out score 2"]
    if possible.sum() == 2:
        first, second = map(plain, model.classes[possible])
        scores, titles = np.diff(logs), [f"Held-out log odds of {second} against {first}"]
    else:
        centred = logs - logs.mean(axis=1, keepdims=True)
        centred -= centred.mean(axis=0)
        scores = centred @ np.linalg.svd(centred, full_matrices=False)[2][:2].T
    draw_scores(ax, Rows(scores, rows.labels, rows.weights), titles, model.features.class_order)


def _image(draw: Callable[[Axes], object]) -> str:
    svg = io.BytesIO()
    with matplotlib.style.context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = Figure((5.2, 4.5), layout="constrained")
        draw(canvas(figure.add_subplot()))
        figure.savefig(svg, format="svg", dpi=160, metadata=_NO_METADATA)
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"
