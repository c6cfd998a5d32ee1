"""Decoding in pictures: a score over the slices, or over pairs of training and test slice."""

from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.typing import ArrayLike

from discrimen.analysis.decoding.slice_scores import SIGNIFICANT, Decoding, significant_runs
from discrimen.analysis.plots.style import GUIDE, canvas, colour
from discrimen.errors import InputError, listing
from discrimen.rows.arrays import Floats, as_floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SCORE_NAMES = {"auc": "AUC", "accuracy": "Accuracy", "log_loss": "Log loss"}
_SIGNIFICANT_LABEL = f"p ≤ {SIGNIFICANT:g}, corrected over slices"


def plot_decoding(
    decoding: Decoding,
    *,
    score: Literal["auc", "accuracy", "log_loss"] = "auc",
    times: ArrayLike | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Plot a score over the slices, with chance and the significant slices.

    After ``generalize=True`` it is the matrix of training and test slices, in which chance is white and the
    significant slices are marked on the diagonal.

    Parameters
    ----------
    decoding : Decoding
    score : {"auc", "accuracy", "log_loss"}, default "auc"
    times : array-like of shape (n_slices,), optional
        Ascending times for the axis, such as ``epochs.times``. By default the slices are numbered.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    if not isinstance(decoding, Decoding):
        raise InputError(f"plot_decoding takes the result of decode, not a {type(decoding).__name__}.")
    if score not in _SCORE_NAMES:
        raise InputError(f"score is {score!r}. Use one of {listing(_SCORE_NAMES)}.")
    values = getattr(decoding, score)
    places = _read_times(times, len(values))
    axis_name = "slice" if times is None else "time"

    ax = canvas(ax)
    if values.ndim == 1:
        _draw_curve(ax, decoding, score, places)
        ax.set(xlabel=axis_name.capitalize(), ylabel=_SCORE_NAMES[score])
    else:
        _draw_matrix(ax, decoding, score, places)
        ax.set(xlabel=f"Test {axis_name}", ylabel=f"Training {axis_name}")
    return ax


def _read_times(times: ArrayLike | None, n_slices: int) -> Floats:
    places = np.arange(float(n_slices)) if times is None else as_floats(times, "times")
    if places.shape != (n_slices,) or not np.isfinite(places).all() or (np.diff(places) <= 0).any():
        raise InputError(f"times must be {n_slices:,} ascending numbers, one for each slice.")
    return places


def _bounds(places: Floats) -> Floats:
    """(n_slices + 1,) where each slice's stretch of the axis begins and ends."""
    steps = np.diff(places) if len(places) > 1 else np.ones(1)
    return np.concatenate(
        [places[:1] - steps[0] / 2, places + np.append(steps, steps[-1])[: len(places)] / 2]
    )


def _draw_curve(ax: "Axes", decoding: Decoding, score: str, places: Floats) -> None:
    bounds = _bounds(places)
    marker = "o" if len(places) == 1 else None
    ax.plot(places, getattr(decoding, score), color=colour(0), marker=marker)
    ax.axhline(decoding.chance[score], label="Chance", **GUIDE)
    runs = [] if decoding.p_values is None else significant_runs(decoding.p_values)
    for number, (first, last) in enumerate(runs):
        label = None if number else _SIGNIFICANT_LABEL
        ax.axvspan(bounds[first], bounds[last + 1], color=colour(1), alpha=0.25, linewidth=0, label=label)
    ax.set_xlim(bounds[0], bounds[-1])
    # Above the axes, where it can hide no part of the curve.
    ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, frameon=False, fontsize="small")


def _draw_matrix(ax: "Axes", decoding: Decoding, score: str, places: Floats) -> None:
    bounds = _bounds(places)
    values = getattr(decoding, score)
    chance = decoding.chance[score]
    reach = np.abs(values - chance).max() or 1.0
    colours = "RdBu" if score == "log_loss" else "RdBu_r"  # Red is better than chance.
    mesh = ax.pcolormesh(
        bounds, bounds, values, cmap=colours, vmin=chance - reach, vmax=chance + reach, rasterized=True
    )
    bar = ax.figure.colorbar(mesh, ax=ax, label=_SCORE_NAMES[score])
    bar.ax.set_ylim(min(values.min(), chance - reach / 10), max(values.max(), chance + reach / 10))
    runs = [] if decoding.p_values is None else significant_runs(decoding.p_values)
    for number, (first, last) in enumerate(runs):
        ends = bounds[[first, last + 1]]
        ax.plot(ends, ends, color="black", linewidth=1.5, label=None if number else _SIGNIFICANT_LABEL)
    if runs:
        ax.legend(loc="lower left", bbox_to_anchor=(0, 1), frameon=False, fontsize="small")
    ax.set_aspect("equal")
