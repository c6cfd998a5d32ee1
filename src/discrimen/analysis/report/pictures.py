"""The report's plots, as images that need no other file."""

import base64
import io
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from discrimen.analysis.evaluation.evaluation import as_on_a_page, figures_of
from discrimen.analysis.evaluation.figures import Figures
from discrimen.analysis.evaluation.table_evaluation import TableEvaluation
from discrimen.analysis.monitoring.monitoring import Monitoring
from discrimen.analysis.plots.curves import plot_decision_curve, plot_precision_recall, plot_roc
from discrimen.analysis.plots.drift import draw_segments, draw_shifts
from discrimen.analysis.plots.performance import plot_confusion, plot_reliability
from discrimen.analysis.plots.projections import draw_canonical, draw_scores
from discrimen.analysis.plots.regions import draw_regions
from discrimen.analysis.plots.style import canvas, plain
from discrimen.analysis.report.findings import Findings
from discrimen.classifier.classifier import Classifier
from discrimen.errors import InputError
from discrimen.rows.arrays import Floats
from discrimen.rows.rows import Rows

# Text stays text, so that the browser finds a font for any script. The salt makes the output repeatable.
_STYLE: list[Any] = ["default", {"svg.fonttype": "none", "svg.hashsalt": "discrimen", "font.size": 10.5}]
_NO_METADATA = dict.fromkeys(["Creator", "Date", "Format", "Type"])
_MOST_CLASSES = 100
# With fewer rows than this for each feature, a view chosen on the same rows shows classes in noise.
_ROWS_PER_FEATURE = 5


class _View(NamedTuple):
    title: str
    caption: str
    draw: Callable[[Axes], object]
    is_classical: bool = False  # whether it rests on the classical statistics, and not on the model alone


class Picture(NamedTuple):
    title: str
    caption: str
    source: str
    is_classical: bool


def pictures(findings: Findings) -> Iterator[Picture]:
    """For a rare class, what a threshold achieves comes before how the classes lie."""
    of_classes = list(_of_classes(findings))
    if findings.validation is None:
        return _drawn(of_classes)
    figures = figures_of(findings.validation.evaluation)
    of_performance = list(_of_performance(figures, ", cross-validated"))
    return _drawn(of_classes + of_performance if figures.rare is None else of_performance + of_classes)


def result_pictures(result: TableEvaluation | Monitoring) -> Iterator[Picture]:
    if isinstance(result, Monitoring):
        return _drawn(_of_drift(result))
    return _drawn(_of_performance(figures_of(result.evaluation), ""))


def _drawn(views: Iterable[_View]) -> Iterator[Picture]:
    for view in views:
        # The sample of a table that is nearly all missing values may hold no row to draw.
        with suppress(InputError):
            yield Picture(view.title, view.caption, _image(view.draw), view.is_classical)


def _of_classes(findings: Findings) -> Iterator[_View]:
    model = findings.study.classifier
    if len(model.classes) > _MOST_CLASSES:
        return
    statistics = findings.statistics
    validation = findings.validation
    rows = replace(findings.sample.rows, numbers=model.features.narrow(findings.sample.rows.numbers))

    canonical = statistics.canonical
    if canonical is not None:
        yield _View(
            "The classes at their most separate",
            "The rows along the weighted sums of numeric features that best separate the classes. "
            "The view was chosen on these same rows, so it flatters when features are many.",
            lambda ax: draw_canonical(ax, canonical, rows),
            is_classical=True,
        )
    if validation is not None and _ROWS_PER_FEATURE * len(statistics.features) > len(rows):
        caption = (
            "Each row is placed by the class scores of a model that never saw it. With this many features "
            "for so few rows, only such a view is honest."
        )
        if len(model.classes) > 3:
            caption += " It shows two directions, so classes that overlap here may still be told apart."
        yield _View(
            "The classes as held-out rows show them",
            caption,
            lambda ax: _draw_held_out(ax, validation.judged, validation.log_posteriors, model),
        )
    best = _best_features(findings)[:2]
    if len(best) == 2:
        losses = None if findings.losses is None or findings.losses.depend_on_row else findings.losses
        yield _View(
            "Regions over the two best features",
            "What the model makes of a row when it knows only the two features with the largest F "
            "on these rows. Deeper shading is more certain, and grey lines part the classes.",
            lambda ax: draw_regions(ax, model, rows, best, losses),
            is_classical=True,
        )


def _best_features(findings: Findings) -> list[int]:
    """The positions of the model's numeric features, in the order of their F."""
    tests = findings.statistics.univariate
    if tests is None:
        return []
    positions = {name: j for j, name in enumerate(findings.study.classifier.features.names)}
    ranked = [tests.features[j] for j in tests._ranking if not np.isnan(tests.F[j])]
    return [positions[name] for name in ranked if name in positions]


def _of_drift(found: Monitoring) -> Iterator[_View]:
    yield _View(
        "How far each column moved",
        "A shift matters from the dashed line on. Orange bars are drift, and blue ones are small, or "
        "chance, or due to other class shares.",
        lambda ax: draw_shifts(ax, found),
    )
    if found.by:
        yield _View(
            "What the model expects of each segment",
            "The dashed line is for the reference. In orange segments a column has drifted, so this may be "
            "wrong.",
            lambda ax: draw_segments(ax, found),
        )


def _of_performance(figures: Figures, how: str) -> Iterator[_View]:
    """All are about the positive class, where there is one."""
    positive = figures.positive
    evaluation = as_on_a_page(figures)
    if positive is not None and positive in figures.tenths:
        evaluation = as_on_a_page(replace(figures, named_positive=positive))
    label = None if positive is None else figures.classes[positive]
    about = "" if positive is None else f" for “{label}”"

    yield _View(
        f"ROC curve{about}{how}",
        "What each threshold on a class's probability finds, and how many other rows it flags. Guessing lies "
        "on the dashed line.",
        lambda ax: plot_roc(evaluation, label=label, ax=ax),
    )
    if positive is not None:
        yield _View(
            f"Precision and recall{about}{how}",
            "How many of the flagged rows are of the class, as a lower threshold finds more of it. Guessing "
            "lies on the dashed line.",
            lambda ax: plot_precision_recall(evaluation, label=label, ax=ax),
        )
        yield _View(
            f"Decision curve{about}{how}",
            "A threshold of 10% says that a case found is worth nine false alarms. The model helps at the "
            "thresholds where its line is the highest.",
            lambda ax: plot_decision_curve(evaluation, label=label, ax=ax),
        )
    yield _View(
        f"Reliability{about}{how}",
        "Trustworthy probabilities lie on the dashed line. Those below it were too high.",
        lambda ax: plot_reliability(evaluation, ax=ax),
    )
    if positive is None:  # With a positive class, the curves say more than the most probable class does.
        yield _View(
            f"Confusion matrix{how}",
            "Each row shows where one true class went. Everything off the diagonal is a mistake.",
            lambda ax: plot_confusion(evaluation, ax=ax),
        )


def _draw_held_out(ax: Axes, rows: Rows, logs: Floats, model: Classifier) -> None:
    """Log odds for two classes, and for more the two leading components of the centred log posteriors."""
    is_possible = model.priors > 0
    if is_possible.sum() < 2:
        raise InputError("Only one class has a positive prior.")
    logs = logs[:, is_possible]
    if is_possible.sum() == 2:
        first, second = map(plain, model.classes[is_possible])
        scores = np.diff(logs)
        titles = [f"Held-out log odds of {second} against {first}"]
    else:
        centred = logs - logs.mean(axis=1, keepdims=True)
        centred -= centred.mean(axis=0)
        _, _, components = np.linalg.svd(centred, full_matrices=False)
        scores = centred @ components[:2].T
        titles = ["Held-out score 1", "Held-out score 2"]
    draw_scores(ax, Rows(scores, rows.labels, rows.weights), titles, model.features.class_order)


def _image(draw: Callable[[Axes], object]) -> str:
    svg = io.BytesIO()
    with matplotlib.style.context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = Figure((5.2, 4.5), layout="constrained")
        draw(canvas(figure.add_subplot()))
        figure.savefig(svg, format="svg", dpi=160, metadata=_NO_METADATA)
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"
