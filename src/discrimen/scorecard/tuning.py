"""What the rows decide: how far to shrink the points, which columns to keep, and if a direction is wrong."""

from collections.abc import Iterator, Sequence
from itertools import compress

import numpy as np

from discrimen.auto import settings
from discrimen.auto.screening.screened import Screened
from discrimen.rows.arrays import Floats, Mask
from discrimen.scorecard.bins import Binned
from discrimen.scorecard.regression import Regression

# Of the prior, in log odds: from next to no signal, up to classes that lie apart.
_DEVIATIONS = 0.2 * 2.0 ** np.arange(-6, 7)
_MIDDLE = len(_DEVIATIONS) // 2
# In log likelihood: what an effect of three standard errors gains.
_CLEAR_GAIN = 3**2 / 2


class Tuning:
    """The choices of a fit. They hardly depend on the number of rows, so a sample makes them."""

    def __init__(self, columns: Sequence[Binned], table: Screened) -> None:
        sampled = table.cases.evenly(settings.JUDGED_ROWS)
        self._columns = columns
        self._cells = table.cells.take(sampled)
        self._cases = table.cases.take(sampled)
        self._regression = self._regression_on(columns)
        self._fitted, self._judged = self._cases.splits.fold_weights(
            self._cases.rows.frequencies, self._cases.keys, self._cases.are_counts
        )
        self._deviation = self._best_deviation(np.ones((len(columns), self._fitted.shape[1]), bool))

    def choose(self, max_features: int | None) -> tuple[Sequence[Binned], float]:
        """The card's columns, and the prior's deviation."""
        if max_features is None or max_features >= len(self._columns):
            return self._columns, self._deviation
        # Each fold makes its own choice beside the final one, so its held-out rows can show what was luck.
        weights = np.column_stack([self._cases.rows.frequencies, self._fitted])
        used = self._select_forwards(weights, max_features)
        return list(compress(self._columns, used[:, 0])), self._best_deviation(used[:, 1:])

    def contradicted(self) -> Iterator[int]:
        """The monotone columns whose trend, beside the other columns, clearly runs the opposite way."""
        if not any(column.direction for column in self._columns):
            return
        _, as_asked = self._fit_all_rows(self._columns)
        for j, (column, points) in enumerate(zip(self._columns, as_asked, strict=True)):
            # A step against the direction is only penalised in this fit, so such a trend still shows.
            if column.direction and self._runs_against(column, points):
                sloped, tables = self._fit_all_rows(self._with(j, column.straightened(with_line=True)))
                level, _ = self._fit_all_rows(self._with(j, column.straightened(with_line=False)))
                is_clear = level - sloped > _CLEAR_GAIN * self._cases.design_effect
                if is_clear and self._runs_against(column, tables[j]):
                    yield column.bins.column

    @staticmethod
    def _runs_against(column: Binned, points: Floats) -> bool:
        """Whether the second class's points go against the direction, from the first interval to the last."""
        return bool((column.rises @ points[:, 1]).sum() < 0)

    def _with(self, j: int, column: Binned) -> list[Binned]:
        return [*self._columns[:j], column, *self._columns[j + 1 :]]

    def _fit_all_rows(self, columns: Sequence[Binned]) -> tuple[float, list[Floats]]:
        """The log loss in the sample, and each column's points."""
        weights = self._cases.rows.frequencies[:, None]
        # Where a wrong direction hides all the signal, the chosen deviation is too small to show it.
        deviation = max(self._deviation, _DEVIATIONS[_MIDDLE])
        regression = self._regression_on(columns)
        z = regression.fit(weights, deviation, np.ones((len(columns), 1), bool))
        _, *tables = regression.tables(z)
        return regression.loss(z, weights).value, tables

    def _regression_on(self, columns: Sequence[Binned]) -> Regression:
        return Regression(columns, self._cells, self._cases.codes, self._cases.rows.frequencies)

    def _best_deviation(self, used: Mask) -> float:
        """Walk downhill in held-out loss from the middle deviation: to larger ones, or else to smaller."""
        best = _MIDDLE
        z = self._regression.fit(self._fitted, _DEVIATIONS[best], used)
        least = self._regression.loss(z, self._judged).value
        for path in (range(_MIDDLE + 1, len(_DEVIATIONS)), range(_MIDDLE - 1, -1, -1)):
            for candidate in path:
                z_tried = self._regression.fit(self._fitted, _DEVIATIONS[candidate], used, z)
                loss = self._regression.loss(z_tried, self._judged).value
                if loss >= least:
                    break
                best = candidate
                z = z_tried
                least = loss
            if best != _MIDDLE:
                break
        return float(_DEVIATIONS[best])

    def _select_forwards(self, weights: Floats, n_columns: int) -> Mask:
        """(n_all_columns, n_folds) the columns that each fold takes, one at a time."""
        n_folds = weights.shape[1]
        used = np.zeros((len(self._columns), n_folds), bool)
        z: Floats = np.zeros(1)
        for _ in range(n_columns):
            z = self._regression.mode(weights, self._deviation * used, z)
            gains = self._regression.gains(z, weights, self._deviation)
            best = np.where(used, -1, gains).argmax(axis=0)
            used[best, np.arange(n_folds)] = True
        return used
