"""Finding the cells that lie far from all others in their column: typos, and markers of a missing value.

Each test compares distances within one column, so it is free of units.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from discrimen.classifier.limits import Limits
from discrimen.data.arrays import Floats, Indices, Mask
from discrimen.data.features import Features
from discrimen.data.rows import Rows
from discrimen.errors import Option, warn

# A value is wild past a void of this many times the span of the values before it.
_VOID = 3.0
# A value that many rows share is a marker past a narrower void, if the column is otherwise varied.
_MARKER_VOID = 1.0
_VARIED = 20
_LONGEST_SIDE = 30
_LARGEST = float(np.finfo(np.float64).max)
_FEWEST_MARKED_ROWS = 3
# Real columns with long tails have wild cells too, so only those this many spans out get a warning.
_ABSURD = 100
_LIKE_A_MARKER = re.compile(r"-?(9{2,}[0-9]?|8{3,}|7{3,})(\.9+)?|-[1-9]")


class Wild(NamedTuple):
    column: int
    value: float
    is_suspect: bool  # of being a marker or a typo


def find_limits(rows: Rows, lowest: Floats, highest: Floats) -> tuple[Limits, list[Wild]]:
    """From a sample, and the extremes of all the rows."""
    # Halves, so that no difference overflows.
    ordered = np.sort(np.vstack([rows.numbers, lowest, highest]).T / 2, axis=1)
    low, high, steps = np.nan_to_num(lowest / 2), np.nan_to_num(highest / 2), np.diff(ordered)
    outlying: list[tuple[int, float, float]] = []
    for j in np.flatnonzero(np.fmax.reduce(steps, axis=1) > 0.3 * (high - low)).tolist():
        values = np.unique(ordered[j][~np.isnan(ordered[j])])
        low[j], high[j] = _ordinary_range(values, rows.numbers[:, j] / 2, rows.labels.codes)
        beyond = values[(values < low[j]) | (values > high[j])]
        outlying += [(j, value, abs(value - low[j]) / (high[j] - low[j])) for value in beyond.tolist()]
    lower, upper = _with_margins(low, high, ordered, steps)
    markers = [(j, v) for j, v, _ in outlying if (rows.numbers[:, j] == 2 * v).sum() >= _FEWEST_MARKED_ROWS]
    for j, marker in markers:
        lower[j] = max(lower[j], low[j] / 2 + marker / 2) if marker < low[j] else lower[j]
        upper[j] = min(upper[j], high[j] / 2 + marker / 2) if marker > high[j] else upper[j]
    found = [
        Wild(j, 2 * v, v != 0 and (spans > _ABSURD or bool(_LIKE_A_MARKER.fullmatch(f"{2 * v:.12g}"))))
        for j, v, spans in outlying
        if not lower[j] <= v <= upper[j]
    ]
    columns, values = np.reshape(markers, (-1, 2)).T
    return Limits(2 * lower, 2 * upper, columns.astype(np.intp), 2 * values), found


def _with_margins(low: Floats, high: Floats, ordered: Floats, steps: Floats) -> Floats:
    """New rows may pass the range of a few rows by far, as they may the long side of a skewed column."""
    ranks = np.pad(np.cumsum(steps > 0, axis=1), ((0, 0), (1, 0)))
    halves = ranks[:, -1:] // 2, (ranks[:, -1:] + 1) // 2
    middle = sum(
        np.take_along_axis(ordered, (ranks < half).sum(axis=1, keepdims=True), 1)[:, 0] / 2 for half in halves
    )
    n_values = np.maximum((~np.isnan(ordered)).sum(axis=1) - 2, 1)
    usual = np.minimum(0.5 + 8 / n_values, _VOID) * (high - low)
    with np.errstate(all="ignore"):
        sides = np.abs([middle - low, high - middle])
        # This is about as far as half a span reaches in the logarithm.
        margins = np.fmax(usual, sides * (np.minimum(sides / sides[::-1], _LONGEST_SIDE) - 1))
        limits: Floats = np.clip([low - margins[0], high + margins[1]], -_LARGEST / 2, _LARGEST / 2)
    return limits


def _ordinary_range(values: Floats, column: Floats, labels: Indices) -> tuple[float, float]:
    """Grow the middle of the sorted distinct values outwards, for as long as no void stops it."""
    if len(values) < 3:
        return values[0], values[-1]
    n_outer = max(1, min(3, len(values) // 8), len(values) // 200)
    first, last = n_outer, len(values) - 1 - n_outer
    class_sizes = np.maximum(np.bincount(labels, ~np.isnan(column)), 1)

    def belongs(at: int, neighbour: int, beyond: Mask) -> bool:
        void, span = abs(values[at] - values[neighbour]), values[last] - values[first]
        is_marker = len(values) >= _VARIED and (column == values[at]).sum() >= _FEWEST_MARKED_ROWS
        # Far values that make up a class are that class's home.
        is_home = (np.bincount(labels, beyond) / class_sizes).max() > (0.95 if is_marker else 0.45)
        return bool(void / (_MARKER_VOID if is_marker else _VOID) <= span or is_home)

    if first == last:  # A lone value has no span to measure by, so it takes its nearer neighbour.
        first, last = (0, 1) if values[1] - values[0] < values[2] - values[1] else (1, 2)
    while True:
        if first and belongs(first - 1, first, column < values[first]):
            first -= 1
        elif last + 1 < len(values) and belongs(last + 1, last, column > values[last]):
            last += 1
        else:
            return values[first], values[last]


def warn_of_markers(found: Sequence[Wild], features: Features) -> None:
    suspects = [wild for wild in found if wild.is_suspect]
    for value in list(dict.fromkeys(wild.value for wild in suspects))[:5]:
        columns, text = [wild.column for wild in suspects if wild.value == value], f"{value:.12g}"
        subject = "Column {} holds" if len(columns) == 1 else "Columns {} hold"
        warn(
            f"{subject.format(features.list(columns))} {text}, far from the other values, so the model does "
            "without those cells. If it is a code for a missing value, ",
            Option("missing", text, python="replacing it with NaN"),
            " makes that plain; if it is a typo, correct it.",
        )
