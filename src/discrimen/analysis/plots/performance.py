"""An evaluation in pictures."""

from typing import TYPE_CHECKING, Any

import numpy as np

from discrimen.analysis.evaluation.evaluation import Evaluation
from discrimen.analysis.plots.style import GUIDE, canvas, colour, plain
from discrimen.results.display import count

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SMALLEST_TYPE = 4.5
_MOST_NAMES = 40
_SLANTED: dict[str, Any] = {"rotation": 50, "ha": "right", "rotation_mode": "anchor"}


def plot_reliability(evaluation: Evaluation, *, ax: "Axes | None" = None) -> "Axes":
    """Plot stated probabilities against how often they came true, with 95% intervals.

    Where one class is rare, it is that class's probabilities, on a scale that is logarithmic but near 0.

    Parameters
    ----------
    evaluation : Evaluation
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    ax, bins = canvas(ax), evaluation.rare_calibration or evaluation.calibration
    ax.plot([0, 1], [0, 1], **GUIDE)
    ax.vlines(bins.stated, *bins.interval.T, color=colour(0), linewidth=1.2, alpha=0.6)
    ax.scatter(
        bins.stated, bins.observed, s=14 + 130 * bins.rows / bins.rows.max(), color=colour(0), zorder=3
    )
    subject = "the most probable class" if bins.label is None else f"class {plain(bins.label)}"
    ax.set(xlim=(-0.04, 1.04), ylim=(-0.04, 1.04))
    if evaluation._rare is not None:
        _spread_small_shares(ax, evaluation.class_shares[evaluation._rare])
    ax.set(xlabel=f"Stated probability of {subject}", ylabel="Share of rows where it came true")
    ax.set_title("Larger dots hold more rows; bars are 95% intervals", fontsize="medium")
    return ax


def _spread_small_shares(ax: "Axes", prevalence: float) -> None:
    decades = int(np.clip(np.ceil(-np.log10(max(prevalence, 1e-9) / 10)), 2, 5))
    ticks = [0, *10.0 ** np.arange(-decades, 1)]
    for scale, axis in ((ax.set_xscale, ax.xaxis), (ax.set_yscale, ax.yaxis)):
        scale("symlog", linthresh=ticks[1], linscale=0.4)
        axis.set_ticks(ticks, [f"{100 * tick:g}%" for tick in ticks])
    ax.set(xlim=(-0.3 * ticks[1], 1.3), ylim=(-0.3 * ticks[1], 1.3))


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
    ax, shown = canvas(ax), evaluation._shown
    classes, counts = evaluation.classes[shown], evaluation.confusion[np.ix_(shown, shown)]
    totals = counts.sum(axis=1, keepdims=True)
    # The root keeps rare mistakes visible.
    shades = np.sqrt(counts / np.where(totals > 0, totals, 1))
    ax.imshow(shades, cmap="Blues", vmin=0, vmax=1.1, aspect="auto", interpolation="nearest")

    cell = 0.9 * ax.bbox.width * 72 / ax.figure.dpi / len(counts)  # its width in points
    for true, predicted in np.argwhere((counts > 0) | (len(counts) < 6)) if cell > 8 else ():
        text, ink = count(counts[true, predicted]), "white" if shades[true, predicted] > 0.65 else "black"
        size = min(11, 1.5 * cell / max(2, len(text)))
        if size >= _SMALLEST_TYPE:
            ax.text(predicted, true, text, ha="center", va="center", color=ink, fontsize=size)

    named = np.arange(0, len(counts), 1 + len(counts) // _MOST_NAMES)
    names, name_size = [plain(label, 16) for label in classes[named]], min(10, 220 / len(named))
    fits = 0.62 * name_size * max(map(len, names)) < cell
    ax.set_xticks(named, names, fontsize=name_size, **({} if fits else _SLANTED))
    ax.set_yticks(named, names, fontsize=name_size)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    ax.set(xlabel="Predicted class", ylabel="True class")
    unseen = f"\nRows with other labels, not shown: {count(sum(evaluation.unseen.values()))}"
    ax.set_title(f"Shading: share of the true class{unseen * bool(evaluation.unseen)}", fontsize="medium")
    return ax
