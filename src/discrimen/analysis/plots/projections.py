"""Rows on their canonical axes."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from discrimen.analysis.classical.canonical import Canonical
from discrimen.analysis.classical.statistics import statistics_of
from discrimen.analysis.plots.style import (
    COLOURS,
    Tag,
    canvas,
    colour,
    draw_key,
    draw_points,
    plain,
    sample_note,
    write_names,
)
from discrimen.errors import InputError
from discrimen.gaussian.covariance.moments import Moments
from discrimen.results.display import percent
from discrimen.rows.rows import Rows
from discrimen.rows.sample import Sample
from discrimen.rows.target import in_order
from discrimen.table.inputs import read_rows

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_canonical(X: Any, y: ArrayLike, *, ax: "Axes | None" = None) -> "Axes":
    """Plot rows on the first two canonical axes, with an ellipse for each class.

    With a single axis it draws a histogram for each class. The axes are those of `statistics`. Ellipses and
    histograms use every complete row; at most about 2,000 are drawn as points.

    Parameters
    ----------
    X : array-like or data frame of shape (n_rows, n_features)
    y : array-like of shape (n_rows,)
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    rows, features = read_rows(X, y)
    found = statistics_of(rows, features)
    if found.canonical is None:
        raise InputError(f"There are no canonical axes to plot. {found.unavailable['canonical']}")
    return draw_canonical(canvas(ax), found.canonical, rows)


def draw_canonical(ax: "Axes", canonical: Canonical, rows: Rows) -> "Axes":
    rows = Rows(canonical._scores(rows.numbers)[:, :2], rows.labels, rows.weights).complete()
    if not len(rows):
        raise InputError(
            "No row is complete, so none can be plotted. Leave out the columns with most missing values."
        )
    shares = map(percent, canonical.proportion_of_trace)
    titles = (f"LD{a + 1} ({share} of the separation)" for a, share in enumerate(shares))
    return draw_scores(ax, rows, titles, canonical._class_order)


def draw_scores(ax: "Axes", rows: Rows, titles: Iterable[str], class_order: Sequence[str]) -> "Axes":
    """Rows of one or two scores each, with a title for each axis."""
    n_axes = rows.numbers.shape[1]
    rows = rows.take(rows.frequencies > 0).compact()
    order = in_order(rows.labels.levels, class_order).tolist()
    if n_axes == 1:
        _histograms(ax, rows, order)
    else:
        _scatter(ax, rows, order)
    for axis, title in zip([ax.xaxis, ax.yaxis][:n_axes], titles, strict=False):
        axis.set_label_text(title)
    return ax


def _scatter(ax: "Axes", rows: Rows, order: list[int]) -> None:
    moments = Moments.of(rows, "per_class")
    shown = Sample.of(rows).rows
    crowded = len(moments.classes) > len(COLOURS)
    coverage = 0.5 if crowded else 0.95
    marks = draw_points(ax, shown.numbers, shown.labels.codes, len(moments.classes))
    angles = np.linspace(0, 2 * np.pi, 80)
    radius = np.sqrt(-2 * np.log1p(-coverage))  # the χ² quantile in two dimensions
    circle = radius * np.column_stack([np.cos(angles), np.sin(angles)])
    for k in np.flatnonzero(moments.weight > 2).tolist():
        variances, directions = np.linalg.eigh(moments.scatters[k].dense() / (moments.weight[k] - 1))
        outline = moments.mean[k] + circle * np.sqrt(variances.clip(0)) @ directions.T * moments.unit
        ax.plot(*outline.T, color=colour(k), linewidth=1.3)
    if crowded:
        write_names(ax, [Tag(moments.mean[k], name, colour(k)) for k, name in enumerate(moments.classes)])
    else:
        draw_key(ax, [marks[k] for k in order], map(plain, moments.classes[order]), "best")
    title = f"Each ellipse holds {coverage:.0%} of a normal class"
    ax.set_title(title + sample_note(len(shown), len(rows)), fontsize="medium")


def _histograms(ax: "Axes", rows: Rows, order: list[int]) -> None:
    scores = rows.numbers[:, 0]
    classes, codes = rows.labels
    for level, k in enumerate(order):
        members = np.flatnonzero(codes == k)
        n_bins = int(np.clip(len(members) ** 0.5, 5, 80))
        heights, edges = np.histogram(scores[members], n_bins, weights=rows.frequencies[members])
        ax.stairs(0.9 * heights / heights.max() - level, edges, baseline=-level, fill=True, color=colour(k))
        ax.axhline(-level, color=colour(k), linewidth=0.6)
    ax.set_yticks(0.45 - np.arange(len(classes)), list(map(plain, classes[order])))
    ax.tick_params(axis="y", length=0, labelsize="medium" if len(classes) < 15 else "small")
    ax.set_title("Each class is scaled to the same height", fontsize="medium")
