"""Finding the cells that lie far from all others in their column: typos, and codes for a missing value.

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
# One value that many rows share is a code past a narrower void, if the column is otherwise varied.
_CODE_VOID = 1.0
_VARIED = 20
_FEWEST_CODED_ROWS = 3
# Real columns with long tails have wild cells too, so only those this many spans out get a warning.
_ABSURD = 100
_LIKE_A_CODE = re.compile(r"-?(9{2,}[0-9]?|8{3,}|7{3,})(\.9+)?|-[1-9]")


class Wild(NamedTuple):
    column: int
    value: float  # the farthest
    is_suspect: bool  # of being a code or a typo


def find_limits(rows: Rows, lowest: Floats, highest: Floats) -> tuple[Limits, list[Wild]]:
    """From a sample, and the extremes of all the rows."""
    # Halves, so that no difference overflows.
    ordered = np.sort(np.vstack([rows.numbers, lowest, highest]).T / 2, axis=1)
    low, high = np.nan_to_num(lowest / 2), np.nan_to_num(highest / 2)
    found, codes = [], []
    for j in np.flatnonzero(np.fmax.reduce(np.diff(ordered), axis=1) > 0.3 * (high - low)).tolist():
        values, column = np.unique(ordered[j][~np.isnan(ordered[j])]), rows.numbers[:, j] / 2
        low[j], high[j] = _ordinary_range(values, column, rows.labels.codes)
        for beyond in (values[values < low[j]], values[values > high[j]][::-1]):
            codes += [(j, 2 * v) for v in beyond if (column == v).sum() >= _FEWEST_CODED_ROWS]
            if beyond.size:
                absurd = abs(beyond[0] - low[j]) / _ABSURD > high[j] - low[j]
                suspect = beyond[0] != 0 and (absurd or _LIKE_A_CODE.fullmatch(f"{2 * beyond[0]:.12g}"))
                found.append(Wild(j, 2 * beyond[0], bool(suspect)))
    # New rows may pass the range of a few training rows by far, and that of many by little.
    margin = np.minimum(0.5 + 8 / np.maximum((~np.isnan(rows.numbers)).sum(axis=0), 1), _VOID)
    for j, _ in codes:
        margin[j] = min(margin[j], 0.9 * _CODE_VOID)
    with np.errstate(over="ignore"):
        low, high = np.nan_to_num([2 * (low - margin * (high - low)), 2 * (high + margin * (high - low))])
    columns, values = np.reshape(codes, (-1, 2)).T
    return Limits(low, high, columns.astype(np.intp), values), found


def _ordinary_range(values: Floats, column: Floats, labels: Indices) -> tuple[float, float]:
    """Grow the middle of the sorted distinct values outwards, for as long as no void stops it."""
    if len(values) < 3:
        return values[0], values[-1]
    n_outer = max(1, min(3, len(values) // 8), len(values) // 200)
    first, last = n_outer, len(values) - 1 - n_outer
    class_sizes = np.maximum(np.bincount(labels, ~np.isnan(column)), 1)

    def belongs(at: int, neighbour: int, beyond: Mask) -> bool:
        void, span = abs(values[at] - values[neighbour]), values[last] - values[first]
        is_code = len(values) >= _VARIED and (column == values[at]).sum() >= _FEWEST_CODED_ROWS
        # Far values that make up a class are that class's home.
        is_home = (np.bincount(labels, beyond) / class_sizes).max() > (0.95 if is_code else 0.45)
        return bool(void / (_CODE_VOID if is_code else _VOID) <= span or is_home)

    if first == last:  # A lone value has no span to measure by, so it takes its nearer neighbour.
        first, last = (0, 1) if values[1] - values[0] < values[2] - values[1] else (1, 2)
    while True:
        if first and belongs(first - 1, first, column < values[first]):
            first -= 1
        elif last + 1 < len(values) and belongs(last + 1, last, column > values[last]):
            last += 1
        else:
            return values[first], values[last]


def warn_of_codes(found: Sequence[Wild], features: Features) -> None:
    suspects = [wild for wild in found if wild.is_suspect]
    for value in list(dict.fromkeys(wild.value for wild in suspects))[:5]:
        columns, text = (
            features.list(wild.column for wild in suspects if wild.value == value),
            f"{value:.12g}",
        )
        warn(
            f"Column {columns} holds {text}, far from its other values, so the model does without those "
            "cells. If it is a code for a missing value, ",
            Option("missing", text, python="replace it with NaN"),
            " makes that plain; if it is a typo, correct it.",
        )
