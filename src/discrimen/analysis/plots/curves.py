"""What a threshold on one class's probability finds, and what it gains."""

from typing import TYPE_CHECKING, Any

import numpy as np

from discrimen.analysis.evaluation.evaluation import Evaluation, figures_of
from discrimen.analysis.evaluation.figures import ClassFigures, Figures
from discrimen.analysis.evaluation.roc import THRESHOLDS
from discrimen.analysis.evaluation.scored_rows import class_position
from discrimen.analysis.plots.style import COLOURS, GUIDE, canvas, colour, draw_key, plain
from discrimen.analysis.shares import Estimate
from discrimen.errors import InputError, listing
from discrimen.results.display import percent, with_interval
from discrimen.rows.arrays import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.lines import Line2D

# Ids by which a later call finds the lines of an earlier one.
_CURVE = "discrimen-curve-"
_GUIDE_IN_KEY = "discrimen-guide"
_FROM_0_TO_1 = (-0.02, 1.02)


def plot_roc(
    evaluation: Evaluation, *, label: Any = None, ax: "Axes | None" = None, name: str | None = None
) -> "Axes":
    """Plot the share of a class that each threshold finds against the share of other rows that it flags.

    Parameters
    ----------
    evaluation : Evaluation
    label : class label, optional
        The default is the evaluation's `positive`, if one was named. Otherwise with two classes it is a rare
        one or else the second, and with more it is all of them, or the seven with the lowest AUC.
    ax : matplotlib.axes.Axes, optional
        Curves that are already on it stay, and this one gets a colour of its own.
    name : str, optional
        What the legend calls the model.

    Returns
    -------
    matplotlib.axes.Axes
    """
    ax = canvas(ax)
    shown, which = _classes_to_draw(figures_of(evaluation), label)
    if not _curves_on(ax):
        ax.plot([0, 1], [0, 1], **GUIDE)
    for own in shown:
        _add_curve(ax, 1 - own.roc.specificity, own.roc.sensitivity, _entry(name, own, own.auc))
    _draw_key(ax, "lower right")
    ax.set(xlim=_FROM_0_TO_1, xlabel="Share of other rows flagged (1 − specificity)")
    ax.set(ylim=_FROM_0_TO_1, ylabel="Share of the class found (sensitivity)")
    ax.set_title(f"The AUC is given with its 95% interval{which}", fontsize="medium")
    return ax


def plot_precision_recall(
    evaluation: Evaluation, *, label: Any = None, ax: "Axes | None" = None, name: str | None = None
) -> "Axes":
    """Plot the share of the flagged rows that are of a class against the share of it that is found.

    A dashed line marks the class's share of all rows, which is the precision of guessing.

    Parameters
    ----------
    evaluation : Evaluation
    label : class label, optional
        The default is as in `plot_roc`.
    ax : matplotlib.axes.Axes, optional
        Curves that are already on it stay, and this one gets a colour of its own.
    name : str, optional
        What the legend calls the model.

    Returns
    -------
    matplotlib.axes.Axes
    """
    ax = canvas(ax)
    shown, which = _classes_to_draw(figures_of(evaluation), label)
    for own in shown:
        curve = own.precision_recall
        # Each precision holds down to the next lower recall, so that the area is the average precision.
        recall = np.append(curve.recall, np.zeros_like(curve.recall[-1:]))
        precision = np.append(curve.precision, curve.precision[-1:])
        _add_curve(ax, recall, precision, _entry(name, own, own.average_precision), drawstyle="steps-post")
    if len(shown) == 1:
        ax.axhline(shown[0].share, **GUIDE)
    _draw_key(ax, "best")
    ax.set(xlim=_FROM_0_TO_1, xlabel="Share of the class found (recall)")
    ax.set(ylim=_FROM_0_TO_1, ylabel="Share of flagged rows in the class (precision)")
    ax.set_title(f"Average precision is given with its 95% interval{which}", fontsize="medium")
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
        The default is the evaluation's `positive`, if one was named; or a rare class, or else the last.
    ax : matplotlib.axes.Axes, optional
        Curves that are already on it stay, and this one gets a colour of its own.
    name : str, optional
        What the legend calls the model.

    Returns
    -------
    matplotlib.axes.Axes
    """
    ax = canvas(ax)
    own = _one_class(figures_of(evaluation), label)
    prevalence = own.share
    if not 0 < prevalence < 1:
        raise InputError(
            f"A decision curve needs rows of {listing([own.label])} and of other classes. "
            "Evaluate rows of both."
        )
    highest = max(10 * prevalence, 0.002)
    thresholds = THRESHOLDS[: np.searchsorted(THRESHOLDS, highest) + 1]
    points = own.roc.reaching(thresholds)
    harm_of_flagging_all = (1 - prevalence) * thresholds / (1 - thresholds)
    benefit = prevalence * own.roc.sensitivity[points] - harm_of_flagging_all * (
        1 - own.roc.specificity[points]
    )
    benefit_of_all = prevalence - harm_of_flagging_all

    n_earlier = len(_curves_on(ax))
    right = max(thresholds[-1], ax.get_xlim()[1]) if n_earlier else thresholds[-1]
    top = max(1.1 * prevalence, ax.get_ylim()[1]) if n_earlier else 1.1 * prevalence
    unnamed = f"By model {n_earlier + 1}" if n_earlier else "By the model"
    _add_curve(ax, thresholds, benefit, unnamed if name is None else plain(name))

    # Acting on every row is worth the same to all evaluations with this prevalence.
    if not any(np.array_equal(line.get_ydata(), benefit_of_all) for line in ax.lines):
        text = f"Act on every row at {percent(prevalence)}" if n_earlier else "Act on every row"
        (line,) = ax.plot(thresholds, benefit_of_all, label=text, gid=_GUIDE_IN_KEY, **GUIDE)
        line.set_linestyle(":")
    if not n_earlier:
        ax.axhline(0, label="Act on none", gid=_GUIDE_IN_KEY, **GUIDE)
    _draw_key(ax, "best")
    ax.set(xlim=(0, right), xlabel=f"Threshold on the probability of {plain(own.label)}")
    ax.set(ylim=(-0.14 * top, top), ylabel="Net benefit per row")
    ax.set_title("Cases found, less false alarms at the threshold's odds", fontsize="medium")
    return ax


def _one_class(figures: Figures, label: Any) -> ClassFigures:
    if label is not None:
        return figures.by_class[class_position(label, figures.classes)]
    if figures.named_positive is not None:
        return figures.by_class[figures.named_positive]
    return figures.by_class[-1 if figures.rare is None else figures.rare]


def _classes_to_draw(figures: Figures, label: Any) -> tuple[list[ClassFigures], str]:
    """Also a line for the title, if some had to be left out."""
    n_classes = len(figures.classes)
    if label is not None or figures.named_positive is not None or n_classes == 2:
        return [_one_class(figures, label)], ""
    lowest = np.argsort([own.auc.value for own in figures.by_class], kind="stable")[: len(COLOURS)]
    shown = [figures.by_class[k] for k in figures.class_order if k in lowest]
    return shown, f"\nThe {len(shown)} classes with the lowest AUC" if len(shown) < n_classes else ""


def _entry(name: str | None, own: ClassFigures, area: Estimate) -> str:
    text = f"{plain(own.label, 20)}: {with_interval('{:.3f}', *area)}"
    return text if name is None else f"{plain(name)}, {text}"


def _curves_on(ax: "Axes") -> "list[Line2D]":
    return [line for line in ax.lines if str(line.get_gid()).startswith(_CURVE)]


def _add_curve(ax: "Axes", x: Floats, y: Floats, text: str, drawstyle: str = "default") -> None:
    turn = len(_curves_on(ax))
    ax.plot(x, y, color=colour(turn), label=text, gid=f"{_CURVE}{turn}", drawstyle=drawstyle)


def _draw_key(ax: "Axes", place: str) -> None:
    lines = [*_curves_on(ax), *(line for line in ax.lines if line.get_gid() == _GUIDE_IN_KEY)]
    draw_key(ax, lines, [str(line.get_label()) for line in lines], place)
