"""Logistic regression on the indicators of bins, with a normal prior, for several folds at once."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import helmert
from scipy.optimize import minimize

from discrimen.rows.arrays import Floats, Indices, Mask
from discrimen.rows.cells import Cells
from discrimen.rows.coded import MISSING
from discrimen.scorecard.bins import Binned

_INTERCEPT_DEVIATION = 10.0
_COMMON_WEIGHT = 2.0  # in coefficients: how far each column's deviation is drawn to the common one
_STOPPING = {"maxiter": 300, "ftol": 1e-5, "gtol": 1e-3}
_NO_VARIANCE = 1e-12


class Loss(NamedTuple):
    value: float  # the log loss, summed over rows and folds
    slope: Floats  # (n_bins, n_folds, n_classes − 1) its gradient in each bin's points
    posteriors: Floats  # (n_classes, n_rows, n_folds)


class Regression:
    """Scores are indicators @ basis @ z @ contrasts, where z is (n_coefficients, n_folds, n_classes − 1).

    The intercept comes first, as a column of one bin. The basis is centred and orthogonal within each column,
    so a diagonal scaling leaves only the correlations between columns. The methods take `weights` of shape
    (n_rows, n_folds), and `used` of shape (n_columns, n_folds).
    """

    def __init__(self, columns: Sequence[Binned], cells: Cells, classes: Indices, weights: Floats) -> None:
        self.n_columns = len(columns)
        self._classes = classes
        self._contrasts = helmert(classes.max() + 1)  # so that no class is special

        codes = [np.zeros(len(classes), np.intp)]
        bases: list[Floats] = [np.ones((1, 1))]
        variances: list[Floats] = [np.ones(1)]
        for column in columns:
            of_rows = column.bins(cells)
            is_known = of_rows != MISSING
            totals = np.bincount(of_rows[is_known], weights[is_known], column.bins.n_codes)
            basis, variance = _principal_shapes(column.shapes, totals / (totals.sum() or 1))
            codes.append(of_rows)
            bases.append(basis)
            variances.append(variance)

        self._first_bins = np.cumsum([0, *map(len, bases)])
        self._indicators = _indicators(codes, self._first_bins)
        self._basis = _block_diagonal(bases)
        self._variances = np.concatenate(variances)[:, None, None]
        self._column_of = np.repeat(np.arange(len(bases)), [len(each) for each in variances])
        # The contrast of two classes favours the first, and a direction the second.
        self._rises = -_block_diagonal([np.zeros((0, 1)), *(column.rises for column in columns)])

        shares = np.bincount(classes, weights) / weights.sum()
        self._curvature = (1 - shares @ shares) / len(self._contrasts) / 2  # about that of one row's loss

    def fit(self, weights: Floats, deviation: float, used: Mask, start: Floats | float = 0.0) -> Floats:
        """z under a common deviation, and then again with each column's own, by one of MacKay's updates."""
        z = self.mode(weights, deviation * used, start)
        information = self._variances * self._information(weights)
        # MacKay's γ: how far the rows, and not the prior, fix each coefficient. Its sum counts parameters.
        determined = information / (information + deviation**-2)
        freedom = len(self._contrasts) * self._sum_by_column(determined)
        squares = self._sum_by_column(z**2)
        variances = (squares + _COMMON_WEIGHT * deviation**2) / (freedom + _COMMON_WEIGHT)
        return self.mode(weights, np.sqrt(variances) * used, z)

    def mode(self, weights: Floats, deviations: Floats, start: Floats | float) -> Floats:
        """The most probable z, by L-BFGS. `deviations` is (n_columns, n_folds), and 0 leaves a column out."""
        of_intercept = np.full(weights.shape[1], _INTERCEPT_DEVIATION)
        of_coefficients = np.vstack([of_intercept, deviations])[self._column_of, :, None]
        is_free = of_coefficients > 0
        precisions = np.where(is_free, of_coefficients, 1) ** -2
        information = self._information(weights)
        # In these units, the objective has about the same curvature along every coefficient.
        units = is_free / np.sqrt(self._variances * information + precisions)
        units = units.repeat(len(self._contrasts), axis=2)

        def objective(step: Floats) -> tuple[float, Floats]:
            z = start + units * step.reshape(units.shape)
            loss = self.loss(z, weights)
            # A step against a monotone direction is penalised here, and removed when bins are merged.
            falls = np.minimum(_times(self._rises, _times(self._basis, z)), 0)
            penalty = (precisions * z**2).sum() + (information * falls**2).sum()
            slope = loss.slope + _times(self._rises.T, information * falls)
            gradient = _times(self._basis.T, slope) + precisions * z
            return loss.value + float(penalty) / 2, (units * gradient).ravel()

        found = minimize(objective, np.zeros(units.size), jac=True, method="L-BFGS-B", options=_STOPPING)
        return start + units * found.x.reshape(units.shape)

    def loss(self, z: Floats, weights: Floats) -> Loss:
        # With the classes on the first axis, NumPy reduces over them far faster.
        contrast_scores = _times(self._indicators, _times(self._basis, z))
        scores = np.tensordot(self._contrasts, contrast_scores, (0, 2))
        scores -= scores.max(axis=0)
        posteriors = np.exp(scores)
        totals = posteriors.sum(axis=0)
        posteriors /= totals

        truth = (self._classes, np.arange(len(weights)))
        value = np.vdot(weights, np.log(totals) - scores[truth])
        errors = posteriors * weights
        errors[truth] -= weights
        slope = _times(self._indicators.T, np.tensordot(errors, self._contrasts, (0, 1)))
        return Loss(float(value), slope, posteriors)

    def gains(self, z: Floats, weights: Floats, deviation: float) -> Floats:
        """(n_columns, n_folds) Rao's score statistic: about what each unused column would gain."""
        slope = _times(self._basis.T, self.loss(z, weights).slope)
        curvature = self._variances * self._information(weights) + deviation**-2
        return self._sum_by_column(slope**2 / curvature)

    def tables(self, z: Floats) -> list[Floats]:
        """Of the first fold: the intercept's and then each column's points, (n_codes, n_classes)."""
        return self._split_by_column(self._basis @ z[:, 0] @ self._contrasts)

    def curvatures(self, z: Floats, weights: Floats) -> list[Floats]:
        """Likewise the loss's curvature in each bin, (n_codes,)."""
        posteriors = self.loss(z, weights).posteriors
        of_rows = weights * (1 - (posteriors**2).sum(axis=0))
        return self._split_by_column(self._indicators.T @ of_rows[:, 0])

    def _information(self, weights: Floats) -> Floats:
        return self._curvature * weights.sum(axis=0)[:, None]

    def _split_by_column(self, of_bins: Floats) -> list[Floats]:
        return np.split(of_bins, self._first_bins[1:-1])

    def _sum_by_column(self, of_coefficients: Floats) -> Floats:
        """(n_columns, n_folds), without the intercept."""
        sums = np.zeros((1 + self.n_columns, of_coefficients.shape[1]))
        np.add.at(sums, self._column_of, of_coefficients.sum(axis=2))
        return sums[1:]


def _principal_shapes(shapes: Floats, shares: Floats) -> tuple[Floats, Floats]:
    """The shapes, centred and rotated until they are uncorrelated over the rows, and their variances."""
    centred = shapes - shares @ shapes
    variances, rotation = np.linalg.eigh((centred.T * shares) @ centred)
    varies = variances > _NO_VARIANCE
    return centred @ rotation[:, varies], variances[varies]


def _indicators(codes: Sequence[Indices], first_bins: Indices) -> Any:
    """A sparse (n_rows, n_bins) matrix, with a 1 for each row's bin in each column. An unknown has none."""
    by_row = np.stack(codes, axis=1)
    is_known = by_row != MISSING
    bins = (by_row + first_bins[:-1])[is_known]
    row_starts = np.append(0, np.cumsum(is_known.sum(axis=1)))
    return sparse.csr_array((np.ones(len(bins)), bins, row_starts), (len(by_row), first_bins[-1]))


def _block_diagonal(blocks: Sequence[Floats]) -> Any:
    return sparse.block_diag([sparse.coo_array(block) for block in blocks], "csr")


def _times(matrix: Any, values: Floats) -> Floats:
    """A sparse matrix times the first of three axes."""
    n_rows, n_folds, n_contrasts = values.shape
    product = matrix @ values.reshape(n_rows, n_folds * n_contrasts)
    return product.reshape(len(product), n_folds, n_contrasts)
