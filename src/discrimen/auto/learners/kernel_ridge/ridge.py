"""Ridge regression of class targets on similarities to landmarks, with exact held-out predictions."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from discrimen.auto.cases import Cases, HeldOut
from discrimen.classifier.kernel_ridge import Metric
from discrimen.data.arrays import Floats, Indices, Mask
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
    # The same, given other coordinates for some of those rows, and their positions among them.
    held_out_at: Callable[[Floats, Indices], Floats]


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
        held: HeldOut,
    ) -> None:
        n_terms, among = len(points) + 1, metric.similarities(points, points)
        self._metric, self._points = metric, points
        # Taking off the usual similarity keeps the digits that squaring would lose.
        self._centre = among.mean(axis=0)
        self._roughness = np.pad(among + _JITTER * np.eye(len(points)), (0, 1))
        self._folds = [
            fold._replace(removed=importance[held.positions[fold.judged]] * fold.removed)
            for fold in cases.folds(held)
        ]
        # The products of the terms with themselves and the targets: over the rows that each fold leaves out,
        # and last over all.
        self._products = np.zeros((len(self._folds) + 1, n_terms, n_terms + targets.shape[1]))
        self._terms, self._targets = np.empty((len(held.codes), n_terms)), targets[held.positions]
        roots = np.sqrt(importance * cases.rows.frequencies)[:, None]
        for block in row_blocks(len(targets), _BLOCK_CELLS // n_terms):
            terms = np.ones((block.stop - block.start, n_terms))
            np.subtract(metric.similarities(coordinates[block], points), self._centre, out=terms[:, :-1])
            judged = slice(*np.searchsorted(held.positions, [block.start, block.stop]))
            self._terms[judged] = terms[held.positions[judged] - block.start]
            terms *= roots[block]
            left_out: list[Mask | slice] = [*(~fold.fitted[block] for fold in self._folds), slice(None)]
            for products, rows in zip(self._products, left_out, strict=True):
                if len(some := terms[rows]):
                    products[:, :n_terms] += some.T @ some
                    products[:, n_terms:] += some.T @ (targets[block] * roots[block])[rows]

    def solve(self, penalty: float) -> Solution:
        whole = self._fitted(self._products[-1], penalty)
        fits = [
            whole if fold.fitted.all() else self._fitted(self._products[-1] - left_out, penalty)
            for fold, left_out in zip(self._folds, self._products, strict=False)
        ]
        held_out, pulls = np.empty((2, *self._targets.shape))
        for (_, judged, removed), (factor, solved, totals, weight) in zip(self._folds, fits, strict=True):
            terms, targets = self._terms[judged], self._targets[judged]
            leverage = removed * squares(factor.forward(terms)) if removed.any() else removed
            errors = (targets - terms @ solved) / np.maximum(1 - leverage, 1e-9)[:, None]
            mean_of_others = (totals - removed[:, None] * targets) / (weight - removed[:, None])
            held_out[judged], pulls[judged] = targets - errors - mean_of_others, removed[:, None] * errors

        def held_out_at(coordinates: Floats, rows: Indices) -> Floats:
            """Without a row, the solution loses (the system's inverse)·(the row's terms)·(its pull)."""
            similar = self._metric.similarities(coordinates, self._points) - self._centre
            moves, found = similar - self._terms[rows, :-1], held_out[rows]
            for fold, (factor, solved, *_) in zip(self._folds, fits, strict=True):
                at = np.isin(rows, fold.judged)
                found[at] += moves[at] @ solved[:-1]
                if fold.removed.any():
                    distinct, which = np.unique(rows[at], return_inverse=True)
                    lost = factor.backward(factor.forward(self._terms[distinct]))[which, :-1]
                    found[at] -= np.vecdot(moves[at], lost)[:, None] * pulls[rows[at]]
            return found

        _, solved, totals, weight = whole
        intercepts = solved[-1] - self._centre @ solved[:-1] - totals / weight
        return Solution(solved[:-1], intercepts, held_out, held_out_at)

    def _fitted(self, products: Floats, penalty: float) -> tuple["_Cholesky", Floats, Floats, float]:
        """The factor, the solution, and the weighted sums of the targets and of 1."""
        gram, pull = np.hsplit(products, [len(products)])
        system = gram + penalty * self._roughness
        system[np.diag_indices_from(system)] += _ROUNDING * gram[-1, -1]
        factor = _Cholesky(system)
        return factor, factor.backward(factor.forward(pull.T)).T, pull[-1], gram[-1, -1]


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
