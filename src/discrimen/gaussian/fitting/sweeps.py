"""Stepwise selection by Wilks' Λ = |W| / |T|, where W is the scatter within classes and T the total one.

A column changes Λ by the ratio of its residual sums of squares in W and in T, given the columns already in.
"""

from typing import NamedTuple

import numpy as np

from discrimen.data.arrays import Floats, Indices
from discrimen.gaussian.covariance.moments import Moments
from discrimen.gaussian.covariance.scatter import RootScatter, Scatter
from discrimen.gaussian.fitting.screening import screen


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


class Steps(NamedTuple):
    taken: tuple[Step, ...]
    selected: Indices  # in order of entry
    separating: Indices  # columns that cannot be tested: constant within classes, yet not between them


def sweep_stepwise(moments: Moments, thresholds: Thresholds) -> Steps:
    """Enter the column that lowers Λ most; but first remove any that no longer earn their place."""
    screening = screen(moments, thorough=False)
    testable = screening.kept[screening.floor[screening.kept] == 0]
    search, taken = _Search(moments, testable), []
    visited = {frozenset[int]()}
    while step := search.removal(thresholds) or search.entry(thresholds):
        after = frozenset(search.within.columns) ^ {step.column}
        if step.entered and after in visited:
            break
        visited.add(after)
        search.take(step)
        taken.append(step._replace(column=int(testable[step.column])))
    return Steps(tuple(taken), testable[search.within.columns], np.flatnonzero(screening.floor))


class _Swept:
    """A symmetric matrix A swept on some columns S. It holds only their rows, so wide data costs little."""

    def __init__(self, diagonal: Floats) -> None:
        self.columns: list[int] = []
        self.rows = np.empty((0, len(diagonal)))  # A[S, :]
        self.slopes = self.rows.copy()  # A[S, S]⁻¹ A[S, :]
        self.inverse = np.empty((0, 0))  # A[S, S]⁻¹
        self.residuals = diagonal.copy()  # the diagonal of A − A[:, S] A[S, S]⁻¹ A[S, :]

    def enter(self, column: int, row: Floats) -> None:
        on_others = self.slopes[:, column].copy()
        partial = row - on_others @ self.rows
        slope, bordered = partial / partial[column], np.append(-on_others, 1)
        self.inverse = np.pad(self.inverse, (0, 1)) + np.outer(bordered, bordered) / partial[column]
        self.slopes = np.vstack([self.slopes - np.outer(on_others, slope), slope])
        self.rows = np.vstack([self.rows, row])
        self.residuals -= partial * slope
        self.columns.append(column)

    def remove(self, column: int) -> None:
        i = self.columns.index(column)
        pivot, rest = self.inverse[i, i], np.arange(len(self.columns)) != i
        share = self.inverse[rest, i] / pivot
        self.residuals += self.slopes[i] ** 2 / pivot
        self.slopes = self.slopes[rest] - np.outer(share, self.slopes[i])
        self.inverse = self.inverse[np.ix_(rest, rest)] - pivot * np.outer(share, share)
        self.rows = self.rows[rest]
        del self.columns[i]


class _Search:
    """The state of a selection, on columns scaled so that W has a unit diagonal."""

    def __init__(self, moments: Moments, columns: Indices) -> None:
        scatter = moments.within.take(columns)
        deviation = np.sqrt(scatter.diagonal())
        self._scatter = scatter.stretch(1 / deviation)
        means = ((moments.mean - moments.mean[0]) / moments.unit)[:, columns] / deviation
        self._between = RootScatter((means - moments.shares @ means) * np.sqrt(moments.weight)[:, None])
        self._df1, self._df2 = len(means) - 1.0, float(moments.weight.sum()) - len(means)
        self._wilks = 1.0
        self.within, self._total = _Swept(np.ones(len(columns))), _Swept(1 + self._between.diagonal())

    def entry(self, thresholds: Thresholds) -> Step | None:
        within, df2 = self.within, self._df2 - len(self.within.columns)
        candidates = np.setdiff1d(np.flatnonzero(within.residuals >= thresholds.tolerance), within.columns)
        # A column's tolerance is one over its entry on the inverse's diagonal, which a newcomer raises.
        raised = (
            within.inverse.diagonal()[:, None]
            + within.slopes[:, candidates] ** 2 / within.residuals[candidates]
        )
        candidates = candidates[(raised * thresholds.tolerance <= 1).all(axis=0)]
        if df2 < 1 or not candidates.size:
            return None
        ratios = within.residuals[candidates] / self._total.residuals[candidates]
        step = self._test(int(candidates[ratios.argmin()]), True, ratios.min(), df2)
        return step if step.p <= thresholds.enter else None

    def removal(self, thresholds: Thresholds) -> Step | None:
        columns = self.within.columns
        if thresholds.remove is None or not columns:
            return None
        ratios = self._total.inverse.diagonal() / self.within.inverse.diagonal()
        step = self._test(columns[ratios.argmax()], False, ratios.max(), self._df2 - len(columns) + 1)
        return step if step.p > thresholds.remove else None

    def take(self, step: Step) -> None:
        self._wilks = step.wilks
        if step.entered:
            row = _row(self._scatter, step.column)
            self.within.enter(step.column, row)
            self._total.enter(step.column, row + _row(self._between, step.column))
        else:
            self.within.remove(step.column)
            self._total.remove(step.column)

    def _test(self, column: int, entered: bool, ratio: float, df2: float) -> Step:
        from scipy.special import fdtrc

        F = float(max(1 / ratio - 1, 0) * df2 / self._df1)
        wilks = float(self._wilks * ratio if entered else self._wilks / ratio)
        return Step(column, entered, wilks, F, self._df1, df2, float(fdtrc(self._df1, df2, F)))


def _row(scatter: Scatter, column: int) -> Floats:
    row: Floats = (
        scatter.rows[:, column] @ scatter.rows
        if isinstance(scatter, RootScatter)
        else scatter.dense()[column]
    )
    return row
