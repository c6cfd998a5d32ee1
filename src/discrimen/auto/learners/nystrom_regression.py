"""Ridge regression of class indicators on similarities to landmarks, with exact held-out predictions."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from discrimen.auto.cases import CaseFold, Cases, HeldOut
from discrimen.classifier.kernel_ridge import Metric
from discrimen.gaussian.covariance.factors import DenseFactor
from discrimen.gaussian.density.quadratic import squares
from discrimen.kernels.threads import row_blocks
from discrimen.rows.arrays import Floats, Indices

_BLOCK_CELLS = 1 << 23
# These keep the system solvable when two landmarks all but coincide.
_JITTER = 1e-6
_ROUNDING = 1e-13


class _Sums(NamedTuple):
    """Weighted sums over some rows. A row's terms are its centred similarities, and then a 1."""

    gram: Floats  # (n_terms, n_terms) of terms times terms
    cross: Floats  # (n_terms, n_classes) of terms times targets


class _Solved(NamedTuple):
    factor: DenseFactor  # of the system
    coefficients: Floats  # (n_terms, n_classes)
    class_weight: Floats  # (n_classes,) of the rows behind it


class Ridge:
    """Minimises Σ weight·‖target − Kα − b‖² + penalty·αᵀK_llα, where K_ll is among the landmarks.

    Predictions are less the mean target of the rows behind them. A held-out row would otherwise be marked by
    the shift in the class shares that its absence causes.
    """

    def __init__(
        self, metric: Metric, landmarks: Floats, coordinates: Floats, cases: Cases, held: HeldOut
    ) -> None:
        self.metric = metric
        self.landmarks = landmarks
        self.folds = list(cases.folds(held))
        among_landmarks = metric.similarities(landmarks, landmarks)
        # Taking off the usual similarity keeps the digits that squaring would lose.
        self.centre = among_landmarks.mean(axis=0)
        self._roughness = np.pad(among_landmarks + _JITTER * np.eye(len(landmarks)), (0, 1))

        n_terms = len(landmarks) + 1
        n_classes = len(cases.priors)
        targets = np.eye(n_classes)[cases.codes]
        self.held_targets = targets[held.positions]
        self.held_terms = np.empty((len(held.codes), n_terms))

        # Rows that are in the same fits are summed once, and each fit adds up the sums that it needs.
        in_folds = np.array([fold.fitted for fold in self.folds]).reshape(-1, len(targets))
        pattern_of_row = 2 ** np.arange(len(self.folds)) @ in_folds
        self._sums = [
            _Sums(np.zeros((n_terms, n_terms)), np.zeros((n_terms, n_classes)))
            for _ in range(len(self.folds) + 1)
        ]
        roots = np.sqrt(cases.rows.frequencies)[:, None]
        for pattern in np.unique(pattern_of_row):
            alike = np.flatnonzero(pattern_of_row == pattern)
            is_in_fit = np.append(in_folds[:, alike[0]], True)  # The last fit is to all the rows.
            for block in row_blocks(len(alike), _BLOCK_CELLS // n_terms):
                rows = alike[block]
                terms = self.terms(coordinates[rows])
                _, in_block, in_held = np.intersect1d(rows, held.positions, True, return_indices=True)
                self.held_terms[in_held] = terms[in_block]
                terms *= roots[rows]
                gram = terms.T @ terms
                cross = terms.T @ (targets[rows] * roots[rows])
                for fit in np.flatnonzero(is_in_fit):
                    self._sums[fit].gram[:] += gram
                    self._sums[fit].cross[:] += cross

    def terms(self, coordinates: Floats) -> Floats:
        """(n_rows, n_landmarks + 1)."""
        terms = np.ones((len(coordinates), len(self.landmarks) + 1))
        np.subtract(self.metric.similarities(coordinates, self.landmarks), self.centre, out=terms[:, :-1])
        return terms

    def solve(self, penalty: float) -> "RidgeSolution":
        whole = self._solved(self._sums[-1], penalty)
        fits = [
            whole if fold.fitted.all() else self._solved(sums, penalty)
            for fold, sums in zip(self.folds, self._sums[:-1], strict=True)
        ]
        held_out = np.empty(self.held_targets.shape)
        errors = np.empty(self.held_targets.shape)
        for fold, fit in zip(self.folds, fits, strict=True):
            targets = self.held_targets[fold.judged]
            errors[fold.judged] = self._held_out_errors(fold, fit)
            removed = fold.removed[:, None]
            mean_of_others = (fit.class_weight - removed * targets) / (fit.class_weight.sum() - removed)
            held_out[fold.judged] = targets - errors[fold.judged] - mean_of_others

        coefficients = whole.coefficients[:-1]
        mean_target = whole.class_weight / whole.class_weight.sum()
        intercepts = whole.coefficients[-1] - self.centre @ coefficients - mean_target
        return RidgeSolution(self, penalty, coefficients, intercepts, held_out, errors, fits)

    def _solved(self, sums: _Sums, penalty: float) -> _Solved:
        system = sums.gram + penalty * self._roughness
        system[np.diag_indices_from(system)] += _ROUNDING * sums.gram[-1, -1]
        # SciPy's solves would run on a second BLAS, whose threads contend with NumPy's: half as slow again.
        factor = DenseFactor.of_matrix(system)
        coefficients = factor.pull_back(factor.whiten(sums.cross.T)).T
        return _Solved(factor, coefficients, sums.cross[-1])

    def _held_out_errors(self, fold: CaseFold, fit: _Solved) -> Floats:
        """Left out of a fit, a row's error grows by 1 / (1 − its leverage)."""
        terms = self.held_terms[fold.judged]
        errors: Floats = self.held_targets[fold.judged] - terms @ fit.coefficients
        if fold.removed.any():
            leverage = fold.removed * squares(fit.factor.whiten(terms))
            errors /= np.maximum(1 - leverage, 1e-9)[:, None]
        return errors


@dataclass(frozen=True)
class RidgeSolution:
    ridge: Ridge
    penalty: float
    coefficients: Floats  # (n_landmarks, n_classes)
    intercepts: Floats  # (n_classes,)
    held_out: Floats  # (n_held_out, n_classes) predictions
    _errors: Floats  # the same shape
    _fits: list[_Solved]  # one for each fold

    def held_out_at(self, coordinates: Floats, rows: Indices) -> Floats:
        """Predictions at some coordinates, each from the fit without the held-out row at that position.

        Without a row, the coefficients lose (the system's inverse)·(its terms)·(its weighted error).
        """
        ridge = self.ridge
        moves = ridge.terms(coordinates) - ridge.held_terms[rows]
        predictions = self.held_out[rows]
        for fold, fit in zip(ridge.folds, self._fits, strict=True):
            in_fold = np.isin(rows, fold.judged)
            predictions[in_fold] += moves[in_fold] @ fit.coefficients
            if not fold.removed.any():
                continue
            own_rows = rows[in_fold]
            distinct, which = np.unique(own_rows, return_inverse=True)
            influence = fit.factor.pull_back(fit.factor.whiten(ridge.held_terms[distinct]))
            removed = fold.removed[fold.judged.searchsorted(own_rows)]
            lost = removed * np.vecdot(moves[in_fold], influence[which])
            predictions[in_fold] -= lost[:, None] * self._errors[own_rows]
        return predictions
