"""Where to cut a column: at round numbers, dates or durations, which give no row's value away.

An edge is the roundest number in a stretch of values that holds five cases or more, so it says no more of
any one of them than a mean of five would. Each bin holds five cases or more too.
"""

from bisect import bisect
from collections.abc import Callable
from dataclasses import dataclass
from decimal import ROUND_FLOOR, Decimal
from typing import Self, TypeAlias

import numpy as np

from discrimen.auto import settings
from discrimen.auto.cases import Cases
from discrimen.classifier.codings import LAST_SECOND
from discrimen.classifier.points import Intervals
from discrimen.rows.arrays import Floats, Indices, Mask

# Edges are laid for each of these counts of bins, and a coarser grid's are rounder.
_GRIDS = (8, 32)
# A column whose values each recur so many times, as tariffs do, gets a finer grid too, since each value may
# have an effect of its own.
_RECURRING = 32
_FINE_GRID = 128
# An edge may move this share of a bin's width to become rounder.
_LEEWAY = 0.45
_SECONDS_IN = {"day": 86_400, "hour": 3_600, "minute": 60}

# Gives the roundest number above the first argument and up to the second.
Rounding: TypeAlias = Callable[[float, float], float]


@dataclass(frozen=True)
class Distribution:
    """The distinct values of a column, and who has them."""

    values: Floats  # (n_values,) ascending
    shares: Floats  # (n_values,) of the rows' weight
    n_rows: int
    # An entry for each value and each case that has it, in order of value.
    positions: Indices  # of the value
    case_ids: Indices
    n_cases: Floats  # that the id stands for: 1, or its count in a table of counts

    @classmethod
    def of(cls, numbers: Floats, cases: Cases, is_measured: Mask) -> Self:
        """From the cases' numbers in one column, of which only the measured ones count."""
        values, positions = np.unique(numbers[is_measured], return_inverse=True)
        weights = cases.rows.frequencies[is_measured]
        shares = np.bincount(positions, weights) / weights.sum()
        ids = cases.case_ids[is_measured]
        # One integer for each pair of value and case, which sorts by value. A case's repeats count once.
        pairs = positions * (ids.max(initial=0) + 1) + ids
        _, once_each = np.unique(pairs, return_index=True)
        n_cases = cases.n_cases[is_measured][once_each]
        return cls(values, shares, len(positions), positions[once_each], ids[once_each], n_cases)

    @property
    def ranks(self) -> Floats:
        """(n_values − 1,) from 0 to 1, for each gap between two values.

        They count rows and distinct values alike, so that a column of mostly zeros has bins for the rest.
        """
        steps = (self.shares + 1 / max(len(self.values), 1)) / 2
        return np.cumsum(steps)[:-1]

    def enough_by(self, start: int) -> int:
        """The position by which the values from `start` on hold enough cases; n_values if they never do."""
        seen = {}
        for entry in range(self.positions.searchsorted(start), len(self.positions)):
            seen[self.case_ids[entry]] = self.n_cases[entry]
            if sum(seen.values()) >= settings.FEWEST_SHARING:
                return int(self.positions[entry])
        return len(self.values)

    def starts(self, edges: Floats) -> Indices:
        """The position of the first value that reaches each edge."""
        return np.searchsorted(self.values, Intervals(0, edges).thresholds)


def narrow_edges(column: Distribution, roundest: Rounding) -> tuple[Floats, Floats]:
    """Ascending edges, and for each the number of bins of the coarsest grid that has it."""
    n_values = len(column.values)
    values_recur = column.n_rows >= _RECURRING * n_values
    grids = (*_GRIDS, _FINE_GRID) if values_recur else _GRIDS

    bounds = [0, n_values]  # of the bins so far, as positions among the values
    accepted = []
    for n_bins in grids:
        edges = _round_edges(column, n_bins, roundest)
        for edge, start in zip(edges.tolist(), column.starts(edges).tolist(), strict=True):
            at = bisect(bounds, start, hi=len(bounds) - 1)
            if column.enough_by(bounds[at - 1]) < start and column.enough_by(start) < bounds[at]:
                bounds.insert(at, start)
                accepted.append((edge, n_bins))
    edges, grid_of_edge = np.reshape(sorted(accepted), (-1, 2)).T
    return edges, grid_of_edge


def _round_edges(column: Distribution, n_bins: int, roundest: Rounding) -> Floats:
    """Edges near even steps of rank."""
    values = column.values.tolist()
    edges = []
    for first_gap, last_gap in zip(*_stretches(column.ranks, n_bins), strict=True):
        top = max(last_gap + 1, column.enough_by(first_gap + 1))
        if top < len(values):
            edges.append(roundest(values[first_gap], values[top]))
    return np.unique(edges)


def _stretches(ranks: Floats, n_bins: int) -> tuple[Indices, Indices]:
    """For each edge, the first and the last gap between values in which it may lie."""
    if len(ranks) < n_bins:
        every_gap = np.arange(len(ranks))
        return every_gap, every_gap
    steps = np.arange(1, n_bins)
    nearest = np.searchsorted((ranks[1:] + ranks[:-1]) / 2, steps / n_bins)
    first = np.searchsorted(ranks, (steps - _LEEWAY) / n_bins)
    last = np.searchsorted(ranks, (steps + _LEEWAY) / n_bins) - 1
    return np.minimum(first, nearest), np.maximum(last, nearest)


def roundest_number(low: float, high: float) -> float:
    """The number with the fewest digits above `low` and up to `high`, ending in 5 if it can."""
    if low < 0 <= high:
        return 0.0
    top = Decimal(repr(high))
    leading_place = Decimal(max(-low, high)).adjusted()
    last_place = top.adjusted() - 16  # that a float64 has
    for place in range(leading_place, last_place - 1, -1):
        for digit in (5, 1):
            step = Decimal(digit).scaleb(place)
            edge = float((top / step).to_integral_value(ROUND_FLOOR) * step)
            if edge > low:
                return edge
    return high


def roundest_date(low: float, high: float) -> float:
    """In seconds, the start of a year, or else of a month, a day and so on."""
    if abs(high) < LAST_SECOND:
        latest = np.datetime64(int(high // 1), "s")
        for unit in "YMDhms":
            start = latest.astype(f"M8[{unit}]").astype("M8[s]").astype(np.int64)
            if start > low:
                return float(start)
    return roundest_number(low, high)


def roundest_duration(low: float, high: float) -> float:
    """In seconds, a round number of days, or else of hours, minutes or seconds."""
    for seconds in _SECONDS_IN.values():
        if low // seconds < high // seconds:
            return seconds * roundest_number(low // seconds, high // seconds)
    return roundest_number(low, high)
