"""Finding the values that lie far from all others in their column: slips, and sentinels for a missing value.

A far value is distrusted only if it is an evident code, or if its rows say nothing of the class. Each test
compares distances within one column, so it is free of units.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from discrimen.auto import settings
from discrimen.auto.cases import Cases
from discrimen.classifier.ranges import CODES, LARGEST, VOID, Ranges
from discrimen.errors import Option, warn
from discrimen.results.display import value_text
from discrimen.rows.arrays import Floats, Indices, Mask
from discrimen.table.schema import Schema

_MOST_QUOTED = 5
# Differences between values may overflow, so this file works on halves of them.
_HALF_CODES = CODES / 2


class FarValue(NamedTuple):
    column: int
    value: float


@dataclass(frozen=True)
class Outliers:
    """Each numeric column's ordinary range, and the training values that lie outside it."""

    low: Floats  # (n_numeric,) the least ordinary value
    high: Floats
    far_low: Floats  # (n_numeric,) a margin beyond that, within which a value would be no surprise
    far_high: Floats
    sentinels: list[FarValue]  # those that recur, as a code for a missing value does
    slips: list[FarValue]  # the others

    @classmethod
    def find(cls, cases: Cases, lowest: Floats, highest: Floats) -> "Outliers":
        """`lowest` and `highest` are over all the source's rows, of which the cases may be a sample."""
        halves = cases.rows.numbers / 2
        ordered = np.sort(np.vstack([halves, lowest / 2, highest / 2]).T, axis=1)
        low = np.nan_to_num(lowest / 2)
        high = np.nan_to_num(highest / 2)

        # Only a column with a wide gap can have anything beyond one.
        widest_gaps = np.fmax.reduce(np.diff(ordered), axis=1)
        outside: list[FarValue] = []
        for j in np.flatnonzero(widest_gaps > settings.WIDE_GAP * (high - low)).tolist():
            values = np.unique(ordered[j][~np.isnan(ordered[j])])
            low[j], high[j] = _ordinary_range(values, halves[:, j], cases.codes)
            is_outside = (values < low[j]) | (values > high[j])
            outside += [FarValue(j, half) for half in values[is_outside].tolist()]

        far_low, far_high = _with_margins(low, high, ordered)
        sentinels = []
        slips = []
        for j, half in outside:
            if _is_sentinel(half, halves[:, j], cases):
                sentinels.append(FarValue(j, 2 * half))
            elif far_low[j] <= half <= far_high[j]:  # the long side of a skewed column
                low[j] = min(low[j], half)
                high[j] = max(high[j], half)
            else:
                slips.append(FarValue(j, 2 * half))
        return cls(2 * low, 2 * high, 2 * far_low, 2 * far_high, sentinels, slips)

    def set_aside(self, numbers: Floats) -> Ranges:
        """For training rows: their sentinels become missing values, and their slips unknown."""
        columns = np.array([sentinel.column for sentinel in self.sentinels], np.intp)
        with_sentinels = np.unique(columns)
        has_empty_cells = np.isnan(numbers[:, with_sentinels]).any(axis=0)
        return Ranges(
            self.low,
            self.high,
            self.far_low,
            self.far_high,
            sentinel_columns=columns,
            sentinels=np.array([sentinel.value for sentinel in self.sentinels], np.float64),
            always_filled=with_sentinels[~has_empty_cells],
            clips=False,
        )

    def report(self, features: Schema, are_kept: bool) -> list[str]:
        """Warns, and returns notes. A model stores those, so they quote a sentinel but never a slip."""
        kinds = (
            (self.sentinels, "count as missing", True),
            (self.slips, "are left out of the fit", False),
        )
        notes = []
        for found, usual_fate, may_be_stored in kinds:
            if not found:
                continue
            fate = "count as the numbers they are" if are_kept else usual_fate
            columns = features.list(dict.fromkeys(far.column for far in found))
            texts = _texts(found, features)
            quoted = ", ".join(texts[:_MOST_QUOTED])
            if len(texts) > _MOST_QUOTED:
                quoted += " and more"
            in_full = f"Column {columns} holds {quoted}, far from the other values, so those cells {fate}."
            in_general = f"Column {columns} holds a few values far from the others, so those cells {fate}."
            notes.append(in_full if may_be_stored else in_general)
            warn(
                f"{in_full} If that is a code for a missing value, ",
                Option("missing", texts[0], python="replacing it with NaN"),
                " makes it plain; if it is a slip, correct it; if it is real, give the column's logarithm.",
            )
        return notes


def _texts(found: Sequence[FarValue], features: Schema) -> list[str]:
    """The distinct values, as a user would write them."""
    texts = []
    for column, value in found:
        is_date = features.names[column] in features.dates
        texts.append(value_text(value, True) if is_date else f"{value:.12g}")
    return list(dict.fromkeys(texts))


def _is_sentinel(half: float, column: Floats, cases: Cases) -> bool:
    """Whether a far value recurs. A model stores it, so it must be a well-known code or no one's own."""
    holds_it = column == half
    if holds_it.sum() < settings.FEWEST_REPEATS:
        return False
    return half in _HALF_CODES or cases.count_among(holds_it) >= settings.FEWEST_SHARING


def _ordinary_range(values: Floats, column: Floats, classes: Indices) -> tuple[float, float]:
    """Grows the middle of a column's sorted distinct values outwards, until a gap stops it on each side."""
    n_values = len(values)
    if n_values < 3:
        return values[0], values[-1]
    n_doubted = max(1, min(3, n_values // 8), n_values // 200)  # at each end
    first = n_doubted
    last = n_values - 1 - n_doubted
    if first == last:
        # A lone value has no span to measure by, so it takes its nearer neighbour.
        if values[1] - values[0] < values[2] - values[1]:
            first -= 1
        else:
            last += 1

    def is_ordinary(value: float, edge: float) -> bool:
        """Whether the next value past an edge of the range so far belongs in it."""
        recurs = n_values >= settings.VARIED and (column == value).sum() >= settings.FEWEST_REPEATS
        most_spans = 1 if recurs else VOID
        if abs(value - edge) / most_spans <= values[last] - values[first]:
            return True
        in_tail = column < edge if value < edge else column > edge
        return _tail_is_real(column, classes, in_tail, value, recurs)

    while True:
        if first > 0 and is_ordinary(values[first - 1], values[first]):
            first -= 1
        elif last + 1 < n_values and is_ordinary(values[last + 1], values[last]):
            last += 1
        else:
            return values[first], values[last]


def _tail_is_real(column: Floats, classes: Indices, in_tail: Mask, nearest: float, recurs: bool) -> bool:
    """Whether the rows beyond a wide gap are where some class lies, or else tell the class."""
    class_sizes = np.maximum(np.bincount(classes, ~np.isnan(column)), 1)
    largest_share = (np.bincount(classes, in_tail) / class_sizes).max()
    # Much of a class may share a sentinel, but hardly all of it.
    usually_enough, enough_if_it_recurs = settings.FAR_CLASS_SHARE
    if largest_share > (enough_if_it_recurs if recurs else usually_enough):
        return True
    if nearest in _HALF_CODES:
        return False
    is_measured = in_tail & ~np.isin(column, _HALF_CODES)
    return _favours_a_class(np.bincount(classes[is_measured], minlength=len(class_sizes)), class_sizes)


def _favours_a_class(tail_sizes: Indices, class_sizes: Floats) -> bool:
    """Whether a tail has more rows of some class than chance would give.

    By Chernoff's bound, a class with a share p takes a share q of n rows with a chance under exp(−n·KL(q‖p)).
    """
    n_rows = tail_sizes.sum()
    if n_rows < 2:
        return False
    seen = np.clip(tail_sizes / n_rows, 1e-12, 1 - 1e-12)
    usual = np.clip(class_sizes / class_sizes.sum(), 1e-12, 1 - 1e-12)
    divergence = seen * np.log(seen / usual) + (1 - seen) * np.log((1 - seen) / (1 - usual))
    is_excess = (seen > usual) & (tail_sizes > 1)
    return bool((n_rows * divergence[is_excess] > settings.SURPRISE / 2).any())


def _with_margins(low: Floats, high: Floats, ordered: Floats) -> tuple[Floats, Floats]:
    """How far ordinary values may reach: farther with few rows, and on a skewed column's long side."""
    n_values = np.maximum((~np.isnan(ordered)).sum(axis=1) - 2, 1)  # less the source's two extremes
    usual_margin = np.minimum(0.5 + settings.MARGIN_ROWS / n_values, VOID) * (high - low)
    middle = _median_of_distinct(ordered)
    below = np.abs(middle - low)
    above = np.abs(high - middle)

    def margin(side: Floats, other_side: Floats) -> Floats:
        # This is about as far as half a span reaches in the logarithm.
        growth = np.minimum(side / other_side, settings.LONGEST_SIDE)
        return np.fmax(usual_margin, side * (growth - 1))

    with np.errstate(all="ignore"):
        far_low = np.maximum(low - margin(below, above), -LARGEST / 2)
        far_high = np.minimum(high + margin(above, below), LARGEST / 2)
    return far_low, far_high


def _median_of_distinct(ordered: Floats) -> Floats:
    """Of each line of a sorted array, with NaN last."""
    is_new_value = np.diff(ordered) > 0
    # Each cell's rank among its line's distinct values, from 0.
    ranks = np.pad(np.cumsum(is_new_value, axis=1), ((0, 0), (1, 0)))
    last_rank = ranks[:, -1:]
    lines = np.arange(len(ordered))
    lower = ordered[lines, (ranks < last_rank // 2).sum(axis=1)]
    upper = ordered[lines, (ranks < (last_rank + 1) // 2).sum(axis=1)]
    return lower / 2 + upper / 2
