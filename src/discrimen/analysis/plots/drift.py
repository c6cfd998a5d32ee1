"""Monitoring in pictures."""

from typing import TYPE_CHECKING

import numpy as np

from discrimen.analysis.monitoring.monitoring import MATTERS, Monitoring, Outlook, farthest_first, segments_of
from discrimen.analysis.plots.style import COLOURS, GUIDE, SLANTED, plain

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_BARS = 20
_MOST_NAMES = 24
_CALM = COLOURS[0]
_DRIFTED = COLOURS[5]


def draw_shifts(ax: "Axes", found: Monitoring) -> None:
    names = farthest_first(found)[:_MOST_BARS][::-1]
    colours = [_DRIFTED if name in found.drifted else _CALM for name in names]
    ax.barh(range(len(names)), [found.columns[name].shift for name in names], color=colours)
    ax.set_yticks(range(len(names)), map(plain, names))
    ax.axvline(MATTERS, **GUIDE)
    ax.set(xlabel="Shift (Cohen's h)", xlim=(0, max(ax.get_xlim()[1], 2 * MATTERS)))


def draw_segments(ax: "Axes", found: Monitoring) -> None:
    segments = segments_of(found)
    heights = [_height(part.expected) for part in segments.values()]
    colours = [_DRIFTED if part.drifted else _CALM for part in segments.values()]
    ax.bar(range(len(segments)), heights, color=colours)
    ax.axhline(_height(found.reference), **GUIDE)

    named = np.arange(0, len(segments), 1 + (len(segments) - 1) // _MOST_NAMES)
    names = list(segments)
    ax.set_xticks(named, [plain(names[i], 20) for i in named], **SLANTED)
    ax.set(ylabel="Expected error rate" if found.actions is None else "Expected loss per row")


def _height(outlook: Outlook) -> float:
    return outlook.error_rate if outlook.cost is None else outlook.cost
