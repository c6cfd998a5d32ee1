"""What a threshold on one class's probability finds, and what it gains."""

from typing import TYPE_CHECKING, Any

import numpy as np

from discrimen.analysis.evaluation.evaluation import Evaluation
from discrimen.analysis.evaluation.ranks import THRESHOLDS
from discrimen.analysis.plots.style import COLOURS, GUIDE, canvas, colour, draw_key, plain
from discrimen.data.coded import MISSING
from discrimen.data.labels import find_labels
from discrimen.errors import InputError, listing
from discrimen.results.display import with_interval

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_roc(evaluation: Evaluation, *, label: Any = None, ax: "Axes | None" = None) -> "Axes":
    """Plot the share of a class that each threshold finds against the share of other rows that it flags.

    Parameters
    ----------
    evaluation : Evaluation
    label : class label, optional
        With two classes, the default is a rare one or else the second. With more it is all of them, or the
        seven with the lowest AUC.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    ax, title = canvas(ax), "The AUC is given with its 95% interval"
    shown = [_position(evaluation, label)]
    if label is None and len(evaluation.classes) > 2:
        shown = sorted(np.argsort(evaluation.auc, kind="stable")[: len(COLOURS)].tolist())
        title += f"\nThe {len(shown)} classes with the lowest" * (len(shown) < len(evaluation.classes))
    ax.plot([0, 1], [0, 1], **GUIDE)
    lines, names = [], []
    for turn, k in enumerate(shown):
        curve = evaluation.roc[k]
        lines += ax.plot(1 - curve.specificity, curve.sensitivity, color=colour(turn))
        names.append(f"{plain(evaluation.classes[k], 20)}: {with_interval('{:.3f}', *evaluation._auc_of(k))}")
    draw_key(ax, lines, names, "lower right")
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    ax.set(
        xlabel="Share of other rows flagged (1 − specificity)",
        ylabel="Share of the class found (sensitivity)",
    )
    ax.set_title(title, fontsize="medium")
    return ax


def plot_decision_curve(evaluation: Evaluation, *, label: Any = None, ax: "Axes | None" = None) -> "Axes":
    """Plot the net benefit of acting on the rows whose probability of a class reaches each threshold.

    At threshold t it is the share of all rows that are found, less t / (1 − t) times the share that are
    false alarms. The model helps where it lies above both acting on every row and acting on none.

    Parameters
    ----------
    evaluation : Evaluation
    label : class label, optional
        The default is a rare class, or else the last.
    ax : matplotlib.axes.Axes, optional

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
    lines = [
        *ax.plot(thresholds, benefit, color=colour(0)),
        *ax.plot(thresholds, prevalence - harm, color=colour(1)),
        ax.axhline(0, **GUIDE),
    ]
    draw_key(ax, lines, ["By the model", "Act on every row", "Act on none"], "best")
    ax.set(xlim=(0, thresholds[-1]), ylim=(-0.15 * prevalence, 1.1 * prevalence))
    ax.set(
        xlabel=f"Threshold on the probability of {plain(evaluation.classes[k])}", ylabel="Net benefit per row"
    )
    ax.set_title("Cases found, less false alarms at the threshold's odds", fontsize="medium")
    return ax


def _position(evaluation: Evaluation, label: Any) -> int:
    if label is None:
        return len(evaluation.classes) - 1 if evaluation._rare is None else evaluation._rare
    (k,) = find_labels([label], evaluation.classes)
    if k == MISSING:
        raise InputError(
            f"There is no class {label!r}. Pass label= with one of {listing(evaluation.classes)}."
        )
    return int(k)
