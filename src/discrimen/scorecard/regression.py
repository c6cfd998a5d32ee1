"""Logistic regression on the indicators of bins, with a normal prior, for several folds at once."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import helmert
from scipy.optimize import minimize

from discrimen.data.arrays import Floats, Indices, Mask
from discrimen.data.cells import Cells
from discrimen.scorecard.bins import Binned

_INTERCEPT_DEVIATION = 10.0
_COMMON_WEIGHT = 2.0  # in coefficients: how far each column's deviation is drawn to the common one
_STOPPING = {"maxiter": 300, "ftol": 1e-5, "gtol": 1e-3}


class Regression:
    """Scores are indicators @ basis @ z @ contrasts, where z is (n_coefficients, n_folds, n_classes − 1).

    The intercept comes first, as a column of one bin. The basis is centred and orthogonal within each column,
    so a diagonal scaling leaves only the correlations between columns. `weights` are (n_rows, n_folds).
    """

    def __init__(self, columns: Sequence[Binned], cells: Cells, classes: Indices, weights: Floats) -> None:
        codes = [np.zeros(len(classes), np.intp), *(column.bins(cells) for column in columns)]
        blocks, variances, rises = [np.ones((1, 1))], [np.ones(1)], [np.zeros((0, 1))]
        for (bins, shapes, direction, _), of_rows in zip(columns, codes[1:], strict=True):
            shares = np.bincount(of_rows, weights, bins.n_codes) / weights.sum()
            centred = shapes - shares @ shapes
            spectrum, rotation = np.linalg.eigh(centred.T * shares @ centred)
            blocks.append(centred @ rotation[:, spectrum > 1e-12])
            variances.append(spectrum[spectrum > 1e-12])
            # The contrast of two classes favours the first.
            rises.append(-direction * np.diff(np.eye(bins.n_codes), axis=0)[: -1 if direction else 0])
        self.n_columns, self._starts = len(columns), np.cumsum([0, *map(len, blocks)])
        places = (np.stack(codes, axis=1) + self._starts[:-1]).ravel()
        entries = np.ones(len(places)), places, np.arange(0, len(places) + 1, len(codes))
        self._indicators = sparse.csr_array(entries, (len(classes), self._starts[-1]))
        self._basis = sparse.block_diag(list(map(sparse.coo_array, blocks)), "csr")
        self._rises = sparse.block_diag(list(map(sparse.coo_array, rises)), "csr")  # None may be negative.
        self._variances = np.concatenate(variances)[:, None, None]
        self._owners = np.repeat(np.arange(len(blocks)), list(map(len, variances)))
        self._classes, self._contrasts = classes, helmert(classes.max() + 1)  # so that no class is special
        shares = np.bincount(classes, weights) / weights.sum()
        self._curvature = (1 - shares @ shares) / len(self._contrasts) / 2  # about that of one row's loss

    def fit(self, weights: Floats, deviation: float, used: Mask, start: Floats | float = 0.0) -> Floats:
        """Under a common deviation, and again with each column's own from one of MacKay's updates."""
        z = self.mode(weights, deviation * used, start)
        information = self._variances * self._information(weights)
        freedom = len(self._contrasts) * self._by_column(information / (information + deviation**-2))
        variances = (self._by_column(z**2) + _COMMON_WEIGHT * deviation**2) / (freedom + _COMMON_WEIGHT)
        return self.mode(weights, np.sqrt(variances) * used, z)

    def mode(self, weights: Floats, deviations: Floats, start: Floats | float) -> Floats:
        """Of the posterior, by L-BFGS. `deviations` is (n_columns, n_folds), and 0 leaves a column out."""
        each = np.pad(deviations, ((1, 0), (0, 0)), constant_values=_INTERCEPT_DEVIATION)[
            self._owners, :, None
        ]
        penalty, information = np.where(each, each, 1) ** -2, self._information(weights)
        units = (each > 0) / np.sqrt(self._variances * information + penalty) * np.ones(len(self._contrasts))

        def objective(step: Floats) -> tuple[float, Floats]:
            z = start + units * step.reshape(units.shape)
            loss, slope, _ = self.loss(z, weights)
            falls = np.minimum(_times(self._rises, _times(self._basis, z)), 0)
            slope += _times(self._rises.T, information * falls)
            loss += float((penalty * z**2).sum() + (information * falls**2).sum()) / 2
            return loss, (units * (_times(self._basis.T, slope) + penalty * z)).ravel()

        found = minimize(objective, np.zeros(units.size), jac=True, method="L-BFGS-B", options=_STOPPING)
        return start + units * found.x.reshape(units.shape)

    def loss(self, z: Floats, weights: Floats) -> tuple[float, Floats, Floats]:
        """The log loss summed over rows and folds, its slope in each bin's points, and the posteriors."""
        logs = np.tensordot(self._contrasts, _times(self._indicators, _times(self._basis, z)), (0, 2))
        logs -= logs.max(axis=0)
        posteriors, truth = np.exp(logs), (self._classes, np.arange(len(weights)))
        posteriors /= (totals := posteriors.sum(axis=0))
        errors = posteriors * weights
        errors[truth] -= weights
        slope = _times(self._indicators.T, np.tensordot(errors, self._contrasts, (0, 1)))
        return float(np.vdot(weights, np.log(totals) - logs[truth])), slope, posteriors

    def gains(self, z: Floats, weights: Floats, deviation: float) -> Floats:
        """(n_columns, n_folds) Rao's score statistic: about what each unused column would gain."""
        slope = _times(self._basis.T, self.loss(z, weights)[1])
        return self._by_column(slope**2 / (self._variances * self._information(weights) + deviation**-2))

    def tables(self, z: Floats, weights: Floats) -> list[tuple[Floats, Floats]]:
        """Of one fold, each column's (n_codes, n_classes) points and the loss's curvature in each bin."""
        curvature = weights * (1 - (self.loss(z, weights)[2] ** 2).sum(axis=0))
        whole = self._basis @ z[:, 0] @ self._contrasts, self._indicators.T @ curvature[:, 0]
        return list(zip(*(np.split(each, self._starts[1:-1]) for each in whole), strict=True))

    def _information(self, weights: Floats) -> Floats:
        return self._curvature * weights.sum(axis=0)[:, None]

    def _by_column(self, values: Floats) -> Floats:
        sums = np.zeros((self.n_columns + 1, values.shape[1]))
        np.add.at(sums, self._owners, values.sum(axis=2))
        return sums[1:]


def _times(matrix: Any, values: Floats) -> Floats:
    """A sparse matrix times the first axis."""
    product = matrix @ values.reshape(len(values), values.shape[1] * values.shape[2])
    return product.reshape(len(product), *values.shape[1:])
