"""An evaluation's calibration and confusion matrix, in pictures."""

from typing import TYPE_CHECKING

import numpy as np

from discrimen.analysis.evaluation.evaluation import Evaluation, figures_of
from discrimen.analysis.plots.style import GUIDE, SLANTED, canvas, colour, plain
from discrimen.results.display import count
from discrimen.rows.arrays import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Sizes are in points.
_SMALLEST_TYPE = 4.5
_SMALLEST_WRITTEN_CELL = 8
_LETTER_WIDTH = 0.62  # of the type's size
_MOST_NAMES = 40
_FEW_CLASSES = 5  # Up to so many, zeros are written too.


def plot_reliability(evaluation: Evaluation, *, ax: "Axes | None" = None) -> "Axes":
    """Plot stated probabilities against how often they came true, with 95% intervals.

    They are those of the evaluation's `positive`, if one was named. A rare class comes next, on a scale that
    is logarithmic but near 0.

    Parameters
    ----------
    evaluation : Evaluation
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    ax = canvas(ax)
    figures = figures_of(evaluation)
    bins = evaluation.rare_calibration or evaluation.calibration
    if figures.named_positive is not None:
        bins = figures.calibration_of(figures.named_positive)

    ax.plot([0, 1], [0, 1], **GUIDE)
    ax.vlines(bins.stated, *bins.interval.T, color=colour(0), linewidth=1.2, alpha=0.6)
    sizes = 14 + 130 * bins.rows / bins.rows.max()
    ax.scatter(bins.stated, bins.observed, s=sizes, color=colour(0), zorder=3)
    ax.set(xlim=(-0.04, 1.04), ylim=(-0.04, 1.04))
    if bins is figures.narrow_bins:
        _spread_small_shares(ax, figures.class_shares[figures.rare].item())
    subject = "the most probable class" if bins.label is None else f"class {plain(bins.label)}"
    ax.set(xlabel=f"Stated probability of {subject}", ylabel="Share of rows where it came true")
    ax.set_title("Larger dots hold more rows; bars are 95% intervals", fontsize="medium")
    return ax


def _spread_small_shares(ax: "Axes", prevalence: float) -> None:
    """The scale reaches down to a tenth of the prevalence, and is linear below."""
    n_decades = int(np.clip(np.ceil(-np.log10(max(prevalence, 1e-9) / 10)), 2, 5))
    ticks = [0, *10.0 ** np.arange(-n_decades, 1)]
    for set_scale, axis in ((ax.set_xscale, ax.xaxis), (ax.set_yscale, ax.yaxis)):
        set_scale("symlog", linthresh=ticks[1], linscale=0.4)
        axis.set_ticks(ticks, [f"{100 * tick:g}%" for tick in ticks])
    limits = (-0.3 * ticks[1], 1.3)
    ax.set(xlim=limits, ylim=limits)


def plot_confusion(evaluation: Evaluation, *, ax: "Axes | None" = None) -> "Axes":
    """Plot the confusion matrix, shaded by each cell's share of its true class.

    Labels that the model never saw have no row; the title gives their number.

    Parameters
    ----------
    evaluation : Evaluation
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    ax = canvas(ax)
    order = figures_of(evaluation).class_order
    classes = evaluation.classes[order]
    counts = evaluation.confusion[np.ix_(order, order)]
    totals = counts.sum(axis=1, keepdims=True)
    shades = np.sqrt(counts / np.where(totals > 0, totals, 1))  # The root keeps rare mistakes visible.
    ax.imshow(shades, cmap="Blues", vmin=0, vmax=1.1, aspect="auto", interpolation="nearest")

    cell_width = 0.9 * ax.bbox.width * 72 / ax.figure.dpi / len(classes)
    if cell_width > _SMALLEST_WRITTEN_CELL:
        _write_counts(ax, counts, shades, cell_width)

    named = np.arange(0, len(classes), 1 + len(classes) // _MOST_NAMES)
    names = [plain(label, 16) for label in classes[named]]
    name_size = min(10, 220 / len(named))
    do_names_fit = _LETTER_WIDTH * name_size * max(map(len, names)) < cell_width
    ax.set_xticks(named, names, fontsize=name_size, **({} if do_names_fit else SLANTED))
    ax.set_yticks(named, names, fontsize=name_size)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    ax.set(xlabel="Predicted class", ylabel="True class")

    title = "Shading: share of the true class"
    if evaluation.unseen:
        title += f"\nRows with other labels, not shown: {count(sum(evaluation.unseen.values()))}"
    ax.set_title(title, fontsize="medium")
    return ax


def _write_counts(ax: "Axes", counts: Floats, shades: Floats, cell_width: float) -> None:
    is_written = (counts > 0) | (len(counts) <= _FEW_CLASSES)
    for true, predicted in np.argwhere(is_written):
        text = count(counts[true, predicted])
        size = min(11, 1.5 * cell_width / max(2, len(text)))
        if size >= _SMALLEST_TYPE:
            ink = "white" if shades[true, predicted] > 0.65 else "black"
            ax.text(predicted, true, text, ha="center", va="center", color=ink, fontsize=size)
