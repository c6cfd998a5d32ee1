"""Stepwise selection by Wilks' Λ = |W| / |T|, where W is the scatter within classes and T the total one.

A column changes Λ by the ratio of its residual sums of squares in W and in T, given the columns already in.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from discrimen.gaussian.covariance.moments import Moments
from discrimen.gaussian.covariance.scatter import RootScatter, Scatter
from discrimen.gaussian.fitting.rank import screen_columns
from discrimen.rows.arrays import Floats, Indices


class Thresholds(NamedTuple):
    enter: float = 0.05  # the largest p-value at which a column enters
    remove: float | None = 0.10  # a column with a larger p-value leaves
    tolerance: float = 0.001  # the least share of a column's variance that the others may leave unexplained


class Step(NamedTuple):
    column: int
    entered: bool  # or else removed
    wilks: float  # after the step
    F: float
    df1: float
    df2: float
    p: float


class Entries(NamedTuple):
    """What would happen if each of some columns entered next. NaN for one that fails the tolerance."""

    columns: Indices
    tolerance: Floats  # the share of its variance within classes that the model's columns leave unexplained
    wilks: Floats
    F: Floats
    df1: float
    df2: float
    p: Floats

    def step(self, i: int) -> Step:
        return Step(int(self.columns[i]), True, self.wilks[i], self.F[i], self.df1, self.df2, self.p[i])


class Steps(NamedTuple):
    taken: tuple[Step, ...]
    selected: Indices  # in order of entry
    separating: Indices  # columns that cannot be tested: constant within classes, yet not between them
    left_out: Entries  # the other columns that vary


def sweep_stepwise(moments: Moments, thresholds: Thresholds, forced: Sequence[int] = ()) -> Steps:
    """Enter the column that lowers Λ most; but first remove any that no longer earn their place.

    Forced columns enter first, if they can be tested at all, and never leave.
    """
    screening = screen_columns(moments)
    testable = screening.kept[~screening.separating[screening.kept]]
    search = _Search(moments, testable, thresholds)
    for column in forced:
        entries = search.entries()
        can_enter = (testable[entries.columns] == column) & ~np.isnan(entries.F)
        if can_enter.any():
            search.take(entries.step(int(can_enter.argmax())))

    n_forced = len(search.taken)
    visited = {frozenset(search.within.columns)}
    while step := search.removal(n_forced) or search.entry():
        after = frozenset(search.within.columns) ^ {step.column}
        if step.entered and after in visited:  # It would go round in a circle.
            break
        visited.add(after)
        search.take(step)

    # The search numbers only the testable columns.
    rest = search.entries()
    return Steps(
        tuple(step._replace(column=int(testable[step.column])) for step in search.taken),
        testable[search.within.columns],
        np.flatnonzero(screening.separating),
        rest._replace(columns=testable[rest.columns]),
    )


class _Swept:
    """A symmetric matrix A swept on some columns S. It holds only their rows, so wide data costs little."""

    def __init__(self, diagonal: Floats) -> None:
        self.columns: list[int] = []
        self.rows = np.empty((0, len(diagonal)))  # A[S, :]
        self.slopes = self.rows.copy()  # A[S, S]⁻¹ A[S, :]
        self.inverse = np.empty((0, 0))  # A[S, S]⁻¹
        self.residuals = diagonal.copy()  # the diagonal of A − A[:, S] A[S, S]⁻¹ A[S, :]

    def enter(self, column: int, row: Floats) -> None:
        """Add a column to S, given its row of A."""
        on_others = self.slopes[:, column].copy()
        partial = row - on_others @ self.rows
        slope = partial / partial[column]
        bordered = np.append(-on_others, 1)
        self.inverse = np.pad(self.inverse, (0, 1)) + np.outer(bordered, bordered) / partial[column]
        self.slopes = np.vstack([self.slopes - np.outer(on_others, slope), slope])
        self.rows = np.vstack([self.rows, row])
        self.residuals -= partial * slope
        self.columns.append(column)

    def remove(self, column: int) -> None:
        i = self.columns.index(column)
        pivot = self.inverse[i, i]
        rest = np.arange(len(self.columns)) != i
        share = self.inverse[rest, i] / pivot
        self.residuals += self.slopes[i] ** 2 / pivot
        self.slopes = self.slopes[rest] - np.outer(share, self.slopes[i])
        self.inverse = self.inverse[np.ix_(rest, rest)] - pivot * np.outer(share, share)
        self.rows = self.rows[rest]
        del self.columns[i]


class _Search:
    """The state of a selection, on columns scaled so that W has a unit diagonal."""

    def __init__(self, moments: Moments, columns: Indices, thresholds: Thresholds) -> None:
        scatter = moments.within.take(columns)
        deviation = np.sqrt(scatter.diagonal())
        means = ((moments.mean - moments.mean[0]) / moments.unit)[:, columns] / deviation
        self._scatter = scatter.stretch(1 / deviation)
        self._between = RootScatter((means - moments.shares @ means) * np.sqrt(moments.weight)[:, None])
        self._df1 = len(means) - 1.0
        self._df2 = float(moments.weight.sum()) - len(means)
        self._thresholds = thresholds
        self._wilks = 1.0
        self._total = _Swept(1 + self._between.diagonal())
        self.within = _Swept(np.ones(len(columns)))
        self.taken: list[Step] = []

    def entries(self) -> Entries:
        """The test of each column that is not in the model."""
        within = self.within
        least = self._thresholds.tolerance
        df2 = self._df2 - len(within.columns)
        columns = np.delete(np.arange(len(within.residuals)), within.columns)
        tolerance = within.residuals[columns].clip(min=0)
        residuals = np.where((tolerance >= least) & (df2 >= 1), tolerance, np.nan)
        # A column's tolerance is one over its entry on the inverse's diagonal, which a newcomer raises.
        raised = within.inverse.diagonal()[:, None] + within.slopes[:, columns] ** 2 / residuals
        residuals[(raised * least > 1).any(axis=0)] = np.nan
        ratios = residuals / self._total.residuals[columns]
        F, p = self._test(ratios, df2)
        return Entries(columns, tolerance, self._wilks * ratios, F, self._df1, df2, p)

    def entry(self) -> Step | None:
        """The best column to enter, if it is significant."""
        entries = self.entries()
        if not (entries.p <= self._thresholds.enter).any():
            return None
        return entries.step(int(np.nanargmin(entries.wilks)))

    def removal(self, n_forced: int) -> Step | None:
        """The weakest column in the model, if it is no longer significant."""
        columns = self.within.columns[n_forced:]
        if self._thresholds.remove is None or not columns:
            return None
        df2 = self._df2 - len(self.within.columns) + 1
        ratios = (self._total.inverse.diagonal() / self.within.inverse.diagonal())[n_forced:]
        F, p = self._test(ratios, df2)
        i = int(ratios.argmax())
        step = Step(columns[i], False, self._wilks / ratios[i], F[i], self._df1, df2, p[i])
        return step if step.p > self._thresholds.remove else None

    def take(self, step: Step) -> None:
        self._wilks = step.wilks
        self.taken.append(step)
        if step.entered:
            row = _row(self._scatter, step.column)
            self.within.enter(step.column, row)
            self._total.enter(step.column, row + _row(self._between, step.column))
        else:
            self.within.remove(step.column)
            self._total.remove(step.column)

    def _test(self, ratios: Floats, df2: float) -> tuple[Floats, Floats]:
        """F and p, from the ratios by which columns change Λ."""
        from scipy.special import fdtrc

        F = (1 / ratios - 1).clip(min=0) * df2 / self._df1
        return F, fdtrc(self._df1, df2, F)


def _row(scatter: Scatter, column: int) -> Floats:
    if isinstance(scatter, RootScatter):
        return scatter.rows[:, column] @ scatter.rows
    return scatter.dense()[column]
