"""Monitoring in pictures."""

from typing import TYPE_CHECKING

import numpy as np

from discrimen.analysis.monitoring.monitoring import MATTERS, Monitoring
from discrimen.analysis.plots.style import GUIDE, colour, plain

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_BARS = 20
_MOST_NAMES = 24


def draw_shifts(ax: "Axes", found: Monitoring) -> None:
    names = found._ranked[:_MOST_BARS][::-1]
    colours = [colour(5 if name in found.drifted else 0) for name in names]
    ax.barh(range(len(names)), [found.columns[name].shift for name in names], color=colours)
    ax.set_yticks(range(len(names)), map(plain, names))
    ax.axvline(MATTERS, **GUIDE)
    ax.set(xlabel="Shift (Cohen's h)", xlim=(0, max(ax.get_xlim()[1], 2 * MATTERS)))


def draw_segments(ax: "Axes", found: Monitoring) -> None:
    parts = found._segments
    outlooks = [*(part.expected for part in found._segments.values()), found.reference]
    *values, before = (each.error_rate if each.cost is None else each.cost for each in outlooks)
    ax.bar(range(len(parts)), values, color=[colour(5 if part.drifted else 0) for part in parts.values()])
    ax.axhline(before, **GUIDE)
    named = np.arange(0, len(parts), 1 + (len(parts) - 1) // _MOST_NAMES)
    names = [plain(name, 20) for name in np.array(list(parts))[named]]
    ax.set_xticks(named, names, rotation=50, ha="right", rotation_mode="anchor")
    ax.set(ylabel="Expected error rate" if found.actions is None else "Expected loss per row")
