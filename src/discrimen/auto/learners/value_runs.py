"""Cutting a column's sorted values into runs of five cases or more.

The trees' bins and the kernel's knots are stored in the model. Made from such runs, neither shows the value
of a single case.
"""

from dataclasses import dataclass

import numpy as np

from discrimen.auto import settings
from discrimen.auto.cases import Cases
from discrimen.rows.arrays import Floats, Indices


@dataclass(frozen=True)
class SortedValues:
    """A column's distinct values, in order from its crowded end, so that a change of sign changes nothing."""

    values: Floats  # (n_distinct,) ascending, after they were multiplied by `sign`
    sign: float  # 1 or −1
    n_rows: Indices  # (n_distinct,) that have each value
    n_cases: Floats  # (n_distinct,) that have each value
    case_ids: Indices  # of those cases, for each value in turn
    first_ids: Indices  # (n_distinct + 1,) where each value's start in `case_ids`

    @classmethod
    def of(cls, column: Floats, cases: Cases) -> "SortedValues":
        """`column` has a value or NaN for each row of the cases."""
        known = np.flatnonzero(~np.isnan(column))
        values, positions, n_rows = np.unique(column[known], return_inverse=True, return_counts=True)
        values = values.astype(np.float64)
        sign = 1.0
        if len(values) > 1 and np.average(from_0_to_1(values), weights=n_rows) > 0.5 + 1e-9:
            sign = -1.0
            values = -values[::-1]
            n_rows = n_rows[::-1]
            positions = len(values) - 1 - positions

        case_ids = cases.case_ids[known]
        _, once_each = np.unique(positions * (case_ids.max(initial=0) + 1) + case_ids, return_index=True)
        positions = positions[once_each]
        n_cases = np.bincount(positions, cases.n_cases[known[once_each]]).astype(np.float64)
        first_ids = positions.searchsorted(np.arange(len(values) + 1))
        return cls(values, sign, n_rows, n_cases, case_ids[once_each], first_ids)

    def at_quantiles(self, shares: Floats) -> Indices:
        """Where runs would start if they were cut at these shares of the rows, or else at every value."""
        n_values = len(self.values)
        if n_values <= len(shares) + 1:
            return np.arange(1, n_values)
        # A value that many rows share takes no more than its own run.
        rows_per_run = self.n_rows.sum() / max(len(shares), 1)
        ranks = np.cumsum(self.n_rows.clip(max=rows_per_run))
        # The greatest value ends no run here, since another must start after each.
        last_of_run = ranks.searchsorted(shares * ranks[-1]).clip(max=n_values - 2)
        return np.unique(last_of_run + 1)

    def after_widest_gaps(self, n_gaps: int) -> Indices:
        """The positions of the values that are farthest from the one before."""
        if len(self.values) < 2:
            return np.empty(0, np.intp)
        gaps = np.diff(from_0_to_1(self.values)).round(9)  # so that equal gaps are equal in any units
        return np.argsort(-gaps, kind="stable")[:n_gaps] + 1

    def with_enough_cases(self, starts: Indices) -> Indices:
        """Those of the ascending starts that leave enough cases in every run. The first run starts at 0."""
        kept = [0]
        for start in starts.tolist():
            if self._has_enough_cases(kept[-1], start):
                kept.append(start)
        # A last run that falls short joins the one before.
        if not self._has_enough_cases(kept[-1], len(self.values)):
            kept.pop()
        return np.array(kept[1:], np.intp)

    def _has_enough_cases(self, start: int, stop: int) -> bool:
        """A person with many of these values counts once, and a row of a table of counts as its count."""
        case_ids = self.case_ids[self.first_ids[start] : self.first_ids[stop]]
        n_different = len(set(case_ids.tolist()))
        if n_different >= settings.FEWEST_SHARING:
            return True
        n_repeats = len(case_ids) - n_different
        return bool(self.n_cases[start:stop].sum() - n_repeats >= settings.FEWEST_SHARING)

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
