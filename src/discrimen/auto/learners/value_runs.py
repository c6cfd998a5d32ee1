"""Cutting a column's sorted values into runs of five cases or more.

The trees' bins and the kernel's knots are stored in the model. Made from such runs, neither shows the value
of a single case.
"""

from dataclasses import dataclass

import numpy as np

from discrimen.auto import settings
from discrimen.auto.cases import Cases
from discrimen.data.arrays import Floats, Indices


@dataclass(frozen=True)
class SortedValues:
    """A column's distinct values, in order from its crowded end, so that a change of sign changes nothing."""

    values: Floats  # (n_distinct,) ascending, after they were multiplied by `sign`
    sign: float  # 1 or −1
    n_rows: Indices  # (n_distinct,) that have each value
    n_cases: Floats  # (n_distinct,)

    @classmethod
    def of(cls, column: Floats, cases: Cases) -> "SortedValues":
        """`column` has a value or NaN for each row of the cases."""
        is_known = ~np.isnan(column)
        values, positions, n_rows = np.unique(column[is_known], return_inverse=True, return_counts=True)
        codes = np.full(len(column), -1)
        codes[is_known] = positions
        n_cases = cases.count_cases(codes, len(values))
        values = values.astype(np.float64)
        if len(values) > 1 and np.average(from_0_to_1(values), weights=n_rows) > 0.5 + 1e-9:
            return cls(-values[::-1], -1.0, n_rows[::-1], n_cases[::-1])
        return cls(values, 1.0, n_rows, n_cases)

    def at_quantiles(self, shares: Floats) -> Indices:
        """Where runs would start if they were cut at these shares of the rows, or else at every value."""
        n_values = len(self.values)
        if n_values <= len(shares) + 1:
            return np.arange(1, n_values)
        # A value that many rows share takes no more than its own run.
        ranks = np.cumsum(self.n_rows.clip(max=self.n_rows.sum() / max(len(shares), 1)))
        return np.unique(ranks.searchsorted(shares * ranks[-1]).clip(max=n_values - 2) + 1)

    def after_widest_gaps(self, n_gaps: int) -> Indices:
        """The positions of the values that are farthest from the one before."""
        if len(self.values) < 2:
            return np.empty(0, np.intp)
        gaps = np.diff(from_0_to_1(self.values)).round(9)  # so that equal gaps are equal in any units
        return np.argsort(-gaps, kind="stable")[:n_gaps] + 1

    def with_enough_cases(self, starts: Indices) -> Indices:
        """Those of the ascending starts that leave enough cases in every run. The first run starts at 0."""
        cases_before = np.cumsum(self.n_cases)[starts - 1]
        latest = self.n_cases.sum() - settings.FEWEST_SHARING
        earliest = float(settings.FEWEST_SHARING)
        kept = []
        for start, n_before in zip(starts.tolist(), cases_before.tolist(), strict=True):
            if earliest <= n_before <= latest:
                kept.append(start)
                earliest = n_before + settings.FEWEST_SHARING
        return np.array(kept, np.intp)

    def run_means(self, per_value: Floats, starts: Indices) -> Floats:
        """(n_starts + 1,) each run's mean of something that is given for each distinct value."""
        starts = np.append(0, starts)
        run_lengths = np.diff(starts, append=len(self.values))
        shares = self.n_rows / np.add.reduceat(self.n_rows, starts).repeat(run_lengths)
        return np.add.reduceat(shares * per_value, starts)


def from_0_to_1(ascending: Floats) -> Floats:
    """The values, moved and scaled to run from 0 to 1. Halving first keeps their range from overflowing."""
    offsets = ascending / 2 - ascending[0] / 2
    scaled: Floats = offsets / max(offsets[-1], np.finfo(float).tiny)
    return scaled
