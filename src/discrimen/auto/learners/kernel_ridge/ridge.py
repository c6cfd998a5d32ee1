"""Ridge regression of class targets on similarities to landmarks, with exact held-out predictions."""

from typing import NamedTuple

import numpy as np

from discrimen.auto.cases import Cases, HeldOutCases
from discrimen.classifier.landmarks import Metric
from discrimen.data.arrays import Floats
from discrimen.data.splits import N_FOLDS
from discrimen.gaussian.density.quadratic import squares
from discrimen.kernels.threads import row_blocks

_BLOCK_CELLS = 1 << 23
# Keeps the system solvable when two landmarks coincide.
_JITTER = 1e-6
_ROUNDING = 1e-13
_PANEL = 64


class Solution(NamedTuple):
    coefficients: Floats  # (n_landmarks, n_classes)
    intercepts: Floats  # (n_classes,)
    held_out: Floats  # (n_held_out, n_classes)


class Ridge:
    """Minimises Σ importance·weight·‖target − Kα − b‖² + penalty·αᵀK_llα.

    Predictions are less the mean target of the rows behind them. A held-out row would otherwise be marked by
    the shift in the class shares that its absence causes.
    """

    def __init__(
        self,
        metric: Metric,
        points: Floats,
        coordinates: Floats,
        targets: Floats,
        importance: Floats,
        cases: Cases,
        held: HeldOutCases,
    ) -> None:
        # Rows that are never held out have the fold −1, and so the last place.
        n_terms, n_folds = len(points) + 1, 1 if cases.folds is None else N_FOLDS + 1
        among = metric.similarities(points, points)
        # Taking off the usual similarity keeps the digits that squaring would lose.
        self._centre = among.mean(axis=0)
        self._roughness = np.pad(among + _JITTER * np.eye(len(points)), (0, 1))
        self._grams, self._pulls = (
            np.zeros((n_folds, n_terms, n_terms)),
            np.zeros((n_folds, n_terms, targets.shape[1])),
        )
        self._terms = np.empty((len(held.codes), n_terms))
        roots = np.sqrt(importance * cases.rows.frequencies)[:, None]
        for fold in (0,) if cases.folds is None else np.unique(cases.folds):
            members = np.arange(len(targets)) if cases.folds is None else np.flatnonzero(cases.folds == fold)
            for rows in (members[block] for block in row_blocks(len(members), _BLOCK_CELLS // n_terms)):
                terms = np.ones((len(rows), n_terms))
                np.subtract(metric.similarities(coordinates[rows], points), self._centre, out=terms[:, :-1])
                _, here, there = np.intersect1d(rows, held.positions, assume_unique=True, return_indices=True)
                self._terms[there] = terms[here]
                terms *= roots[rows]
                self._grams[fold] += terms.T @ terms
                self._pulls[fold] += terms.T @ (targets[rows] * roots[rows])
        self._targets, self._removed = (
            targets[held.positions],
            (importance * cases.removed)[held.positions, None],
        )
        self._folds = None if cases.folds is None else cases.folds[held.positions]

    def solve(self, penalty: float) -> Solution:
        gram, pull = self._grams.sum(axis=0), self._pulls.sum(axis=0)
        factor, solved = self._fitted(gram, pull, penalty)
        if self._folds is None:
            leverage = self._removed * squares(factor.forward(self._terms))[:, None]
            predicted = self._targets - (self._targets - self._terms @ solved) / np.maximum(
                1 - leverage, 1e-9
            )
            held_out = predicted - (pull[-1] - self._removed * self._targets) / (gram[-1, -1] - self._removed)
        else:
            held_out = np.empty(self._targets.shape)
            for fold in np.unique(self._folds):
                others, pulls = gram - self._grams[fold], pull - self._pulls[fold]
                predicted = self._terms[self._folds == fold] @ self._fitted(others, pulls, penalty)[1]
                held_out[self._folds == fold] = predicted - pulls[-1] / others[-1, -1]
        return Solution(
            solved[:-1], solved[-1] - self._centre @ solved[:-1] - pull[-1] / gram[-1, -1], held_out
        )

    def _fitted(self, gram: Floats, pull: Floats, penalty: float) -> tuple["_Cholesky", Floats]:
        system = gram + penalty * self._roughness
        system[np.diag_indices_from(system)] += _ROUNDING * gram[-1, -1]
        factor = _Cholesky(system)
        return factor, factor.backward(factor.forward(pull.T)).T


class _Cholesky:
    """Substitution by panels. SciPy has it, but on a BLAS of its own whose threads would fight NumPy's."""

    def __init__(self, matrix: Floats) -> None:
        self._lower = np.linalg.cholesky(matrix.T)
        self._panels = [(at, np.linalg.inv(self._lower[at, at])) for at in row_blocks(len(matrix), _PANEL)]

    def forward(self, rows: Floats) -> Floats:
        """rows·L⁻ᵀ."""
        solved = np.empty(rows.shape)
        for at, inverse in self._panels:
            solved[:, at] = (rows[:, at] - solved[:, : at.start] @ self._lower[at, : at.start].T) @ inverse.T
        return solved

    def backward(self, rows: Floats) -> Floats:
        """rows·L⁻¹."""
        solved = np.empty(rows.shape)
        for at, inverse in reversed(self._panels):
            solved[:, at] = (rows[:, at] - solved[:, at.stop :] @ self._lower[at.stop :, at]) @ inverse
        return solved
