"""What a threshold on one class's probability finds, and what it gains."""

from typing import TYPE_CHECKING, Any

import numpy as np

from discrimen.analysis.evaluation.evaluation import Evaluation, class_position
from discrimen.analysis.evaluation.roc import THRESHOLDS
from discrimen.analysis.plots.style import COLOURS, GUIDE, canvas, colour, draw_key, plain
from discrimen.data.arrays import Floats
from discrimen.errors import InputError, listing
from discrimen.results.display import percent, with_interval

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.lines import Line2D

# Ids by which a later call finds the lines of an earlier one.
_CURVE, _IN_KEY = "discrimen-curve-", "discrimen-guide"


def plot_roc(
    evaluation: Evaluation, *, label: Any = None, ax: "Axes | None" = None, name: str | None = None
) -> "Axes":
    """Plot the share of a class that each threshold finds against the share of other rows that it flags.

    Parameters
    ----------
    evaluation : Evaluation
    label : class label, optional
        With two classes, the default is a rare one or else the second. With more it is all of them, or the
        seven with the lowest AUC.
    ax : matplotlib.axes.Axes, optional
        Curves that are already on it stay, and this one gets a colour of its own.
    name : str, optional
        What the legend calls the model.

    Returns
    -------
    matplotlib.axes.Axes
    """
    ax, title = canvas(ax), "The AUC is given with its 95% interval"
    shown = [_position(evaluation, label)]
    if label is None and len(evaluation.classes) > 2:
        lowest = np.argsort(evaluation.auc, kind="stable")[: len(COLOURS)]
        shown = [k for k in evaluation._shown.tolist() if k in lowest]
        title += f"\nThe {len(shown)} classes with the lowest" * (len(shown) < len(evaluation.classes))
    if not _curves_on(ax):
        ax.plot([0, 1], [0, 1], **GUIDE)
    for k in shown:
        curve, auc = evaluation.roc[k], with_interval("{:.3f}", *evaluation._auc_of(k))
        text = f"{plain(name)}, " * (name is not None) + f"{plain(evaluation.classes[k], 20)}: {auc}"
        _add_curve(ax, 1 - curve.specificity, curve.sensitivity, text)
    _draw_key(ax, "lower right")
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    ax.set(
        xlabel="Share of other rows flagged (1 − specificity)",
        ylabel="Share of the class found (sensitivity)",
    )
    ax.set_title(title, fontsize="medium")
    return ax


def plot_decision_curve(
    evaluation: Evaluation, *, label: Any = None, ax: "Axes | None" = None, name: str | None = None
) -> "Axes":
    """Plot the net benefit of acting on the rows whose probability of a class reaches each threshold.

    At threshold t it is the share of all rows that are found, less t / (1 − t) times the share that are
    false alarms. The model helps where it lies above both acting on every row and acting on none.

    Parameters
    ----------
    evaluation : Evaluation
    label : class label, optional
        The default is a rare class, or else the last.
    ax : matplotlib.axes.Axes, optional
        Curves that are already on it stay, and this one gets a colour of its own.
    name : str, optional
        What the legend calls the model.

    Returns
    -------
    matplotlib.axes.Axes
    """
    ax, k = canvas(ax), _position(evaluation, label)
    curve, prevalence = evaluation.roc[k], evaluation.class_shares[k]
    if not 0 < prevalence < 1:
        raise InputError(
            f"A decision curve needs rows of {listing([evaluation.classes[k]])} and of other classes. "
            "Evaluate rows of both."
        )
    thresholds = THRESHOLDS[: np.searchsorted(THRESHOLDS, max(10 * prevalence, 0.002)) + 1]
    at, harm = curve.reaching(thresholds), (1 - prevalence) * thresholds / (1 - thresholds)
    benefit = prevalence * curve.sensitivity[at] - harm * (1 - curve.specificity[at])
    earlier, (right, top) = _curves_on(ax), (thresholds[-1], 1.1 * prevalence)
    default = f"By model {len(earlier) + 1}" if earlier else "By the model"
    _add_curve(ax, thresholds, benefit, default if name is None else plain(name))
    if earlier:
        right, top = max(right, ax.get_xlim()[1]), max(top, ax.get_ylim()[1])
    # Acting on every row is worth the same to all evaluations with this prevalence.
    if not any(np.array_equal(line.get_ydata(), prevalence - harm) for line in ax.lines):
        everyone = "Act on every row" + f" at {percent(prevalence)}" * bool(earlier)
        ax.plot(thresholds, prevalence - harm, label=everyone, gid=_IN_KEY, **GUIDE)[0].set_linestyle(":")
    if not earlier:
        ax.axhline(0, label="Act on none", gid=_IN_KEY, **GUIDE)
    _draw_key(ax, "best")
    ax.set(xlim=(0, right), ylim=(-0.14 * top, top))
    ax.set(
        xlabel=f"Threshold on the probability of {plain(evaluation.classes[k])}", ylabel="Net benefit per row"
    )
    ax.set_title("Cases found, less false alarms at the threshold's odds", fontsize="medium")
    return ax


def _curves_on(ax: "Axes") -> "list[Line2D]":
    return [line for line in ax.lines if str(line.get_gid()).startswith(_CURVE)]


def _add_curve(ax: "Axes", x: Floats, y: Floats, text: str) -> None:
    turn = len(_curves_on(ax))
    ax.plot(x, y, color=colour(turn), label=text, gid=f"{_CURVE}{turn}")


def _draw_key(ax: "Axes", place: str) -> None:
    lines = [*_curves_on(ax), *(line for line in ax.lines if line.get_gid() == _IN_KEY)]
    draw_key(ax, lines, [str(line.get_label()) for line in lines], place)


def _position(evaluation: Evaluation, label: Any) -> int:
    if label is None:
        return len(evaluation.classes) - 1 if evaluation._rare is None else evaluation._rare
    return class_position(label, evaluation.classes)
