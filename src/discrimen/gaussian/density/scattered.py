"""Distances of rows whose patterns of gaps are too rare to repay densities of their own.

Put anything in the gaps M of a residual r, and let P = Σ⁻¹ and b = (Pr)_M. Then over the observed columns O,

    d_O = rᵀPr − bᵀ(P_MM)⁻¹b,    log|Σ_OO| = log|Σ| + log|P_MM|

so a row costs one small matrix for each covariance. The subtraction can lose digits, and a row where it
does is redone by the factors' own `whiten_observed`, which is slow and loses none.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from discrimen.data.arrays import Floats, Indices, Mask, block_rows
from discrimen.data.missing_patterns import MissingPatterns
from discrimen.gaussian.covariance.factors import DenseFactor, DiagonalFactor
from discrimen.gaussian.density.quadratic import QuadraticForm, squares
from discrimen.kernels.threads import row_blocks

# A distance is trusted if its rounding is at most that of a number this many times as large.
_CANCELLATION = 1e4
_BLOCK_CELLS = 1 << 21
_CHUNK_CELLS = 1 << 17
# LAPACK takes one matrix at a time, which is the faster way only for few or large ones.
_FEW_MATRICES = 16
_LARGE_MATRIX = 40


@dataclass(frozen=True)
class Scattered:
    form: QuadraticForm

    def distances(self, rows: Floats) -> tuple[Floats, Floats]:
        """Squared distances (n_rows, n_classes) and log-determinants (n_rows, n_factors)."""
        form, (n_classes, n_features) = self.form, self.form.means.shape
        squared, log_determinants = np.empty((len(rows), n_classes)), np.empty((len(rows), len(form.factors)))
        trusted = np.zeros(len(rows), bool)
        if shortcut := self._shortcut():
            step = max(256, _BLOCK_CELLS // (n_features * len(form.factors) + n_classes + 1))
            for block in row_blocks(len(rows), step):
                part = rows[block]
                squared[block], log_determinants[block], size = shortcut(part, np.isnan(part))
                trusted[block] = _is_trusted(squared[block], size)
        untrusted = np.flatnonzero(~trusted)
        if untrusted.size:
            cells_per_row = max(1, n_features * n_classes // len(form.factors))
            step = max(1, min(8 * block_rows(cells_per_row), 4 * _BLOCK_CELLS // cells_per_row))
            for chosen in (untrusted[block] for block in row_blocks(len(untrusted), step)):
                squared[chosen], log_determinants[chosen] = self._exactly(rows[chosen])
        return np.maximum(squared, 0, out=squared), log_determinants

    def of_row(self, row: Floats, missing: Mask) -> tuple[Floats, Floats] | None:
        """`distances` of one row (1, p) in the fewest NumPy calls; None if it needs more care."""
        if not self._triangles:
            return None
        form, lengths, (columns,) = self.form, self._column_lengths, missing.nonzero()
        filled = np.where(missing, form.centre, row)
        precisions = self._precisions.take(columns, axis=1)
        try:
            whiteners = np.linalg.inv(np.linalg.cholesky(precisions.take(columns, axis=2)))
        except np.linalg.LinAlgError:
            return None
        if len(form.factors) == 1:
            pulls = self._mean_pulls[columns]
            pulls -= precisions[0] @ ((filled - form.centre) * lengths).T
            whitened = whiteners[0].dot(pulls)
            explained = np.einsum("ik,ik->k", whitened, whitened)
        else:
            explained = squares(
                (whiteners @ (precisions @ ((filled - form.means) * lengths)[..., None]))[..., 0]
            )
        whole = form.squared_distances(filled)
        squared = whole - explained
        if not _is_trusted(squared, whole * (np.einsum("fij,fij->f", whiteners, whiteners) / len(columns))):
            return None
        pivots = lengths.take(columns, axis=1) / whiteners.diagonal(0, 1, 2)
        return np.maximum(squared, 0), self._log_determinants + 2 * np.log(pivots).sum(axis=1)

    def _shortcut(self) -> Callable[[Floats, Mask], tuple[Floats, Floats, Floats]] | None:
        """A function that gives the two results, and the size of the numbers that were subtracted."""
        factors = self.form.factors
        if isinstance(factors[0], DiagonalFactor) and len(factors) == 1:
            return self._shared_diagonal
        return self._by_elimination if self._triangles else None

    def _exactly(self, rows: Floats) -> tuple[Floats, Floats]:
        form, patterns = self.form, MissingPatterns(np.isnan(rows))
        # A shared factor takes all classes in one call, so that each pattern is solved once.
        batches = [form.means] if len(form.factors) == 1 else form.means[:, None]
        squared, log_determinants = [], []
        for factor, batch in zip(form.factors, batches, strict=True):
            residuals = np.where(patterns.missing, 0.0, rows - batch[:, None])
            whitened, log_determinant = factor.whiten_observed(residuals, patterns)
            squared.append(squares(whitened))
            log_determinants.append(log_determinant)
        return np.concatenate(squared).T, np.array(log_determinants).T

    def _shared_diagonal(self, rows: Floats, missing: Mask) -> tuple[Floats, Floats, Floats]:
        form = self.form
        centred = np.where(missing, 0.0, rows - form.centre)
        whitened, log_determinant = form.factors[0].whiten_observed(centred, MissingPatterns(missing))
        size = squares(whitened)[:, None] + ~missing @ self._position_squares
        return size - 2 * whitened @ form.positions.T, log_determinant[:, None], size

    def _by_elimination(self, rows: Floats, missing: Mask) -> tuple[Floats, Floats, Floats]:
        n_features, n_factors = rows.shape[1], len(self.form.factors)
        cells, counts = np.flatnonzero(missing), missing.sum(axis=1)
        firsts, columns = np.cumsum(counts) - counts, cells % n_features
        squared, pulls = self._filled_in(rows, cells)
        size, precisions = squared.copy(), self._precisions.reshape(n_factors, -1)
        log_determinants = np.tile(self._log_determinants, (len(rows), 1))
        pulls /= self._column_lengths[:, columns]
        for count in set(counts.tolist()) - {0}:
            alike = np.flatnonzero(counts == count)
            step = max(1, _CHUNK_CELLS // (count * (count * n_factors + squared.shape[1])))
            for chosen in (alike[block] for block in row_blocks(len(alike), step)):
                own_cells = firsts[chosen] + np.arange(count)[:, None]
                own = columns[own_cells]
                whiteners = _inverse_roots(precisions.take(own[:, None] * n_features + own, axis=1))
                squared[chosen] -= self._explained(whiteners, pulls.take(own_cells, axis=1), own)
                pivots = self._column_lengths.take(own, axis=1) / whiteners.diagonal(0, 1, 2).mT
                log_determinants[chosen] += 2 * np.log(pivots).sum(axis=1).T
                size[chosen] *= np.einsum("fijn,fijn->nf", whiteners, whiteners) / count
        return squared, log_determinants, size

    def _filled_in(self, rows: Floats, cells: Indices) -> tuple[Floats, Floats]:
        """rᵀPr, and the entries (n_factors, n_cells) of Pr in the gaps: about the centre, if P is shared."""
        form = self.form
        shared = len(form.factors) == 1
        lengths, pulls = np.empty((len(form.factors), len(rows))), np.empty((len(form.factors), len(cells)))
        for k, factor in enumerate(form.factors):
            residuals = np.subtract(rows, form.centre if shared else form.means[k], order="C")
            residuals.reshape(-1)[cells] = 0
            whitened = factor.whiten(residuals)
            lengths[k], pulls[k] = squares(whitened), factor.pull_back(whitened).take(cells)
        return np.ascontiguousarray(form.from_whitened(whitened) if shared else lengths.T), pulls

    def _explained(self, whiteners: Floats, pulls: Floats, columns: Indices) -> Floats:
        """bᵀ(P_MM)⁻¹b, of shape (n_rows, n_classes). The last axis of each argument runs over the rows."""
        if len(whiteners) > 1:
            whitened = np.einsum("fijn,fjn->fin", whiteners, pulls)
            return np.asarray(np.einsum("fin,fin->nf", whitened, whitened))
        about_means = self._mean_pulls[columns.T]
        about_means -= pulls.T
        whitened = np.ascontiguousarray(whiteners[0].transpose(2, 0, 1)) @ about_means
        return np.asarray(np.einsum("nik,nik->nk", whitened, whitened))

    @cached_property
    def _position_squares(self) -> Floats:
        return self.form.positions.T**2

    @cached_property
    def _log_determinants(self) -> Floats:
        return np.array([factor.log_determinant for factor in self.form.factors])

    @cached_property
    def _triangles(self) -> list[Floats]:
        """Empty unless every factor is dense."""
        triangles = [factor.whitener for factor in self.form.factors if isinstance(factor, DenseFactor)]
        return triangles if len(triangles) == len(self.form.factors) else []

    @cached_property
    def _column_lengths(self) -> Floats:
        """(n_factors, p) the root of P's diagonal. Everything is divided by it, so that no unit overflows."""
        return np.array([np.hypot.reduce(triangle, axis=0) for triangle in self._triangles])

    @cached_property
    def _precisions(self) -> Floats:
        """(n_factors, p, p) each P, scaled to a unit diagonal."""
        precisions = np.empty((len(self._triangles), *self._triangles[0].shape))
        for k, triangle in enumerate(self._triangles):
            scaled = triangle / self._column_lengths[k]
            precisions[k] = scaled.T @ scaled
        return precisions

    @cached_property
    def _mean_pulls(self) -> Floats:
        """(p, n_classes) P(μ_k − centre) under a shared factor."""
        pulls = self.form.factors[0].pull_back(self.form.positions) / self._column_lengths[0]
        return np.ascontiguousarray(pulls.T)


def _is_trusted(squared: Floats, size: Floats) -> Mask:
    return np.asarray((size < _CANCELLATION * (squared + 1)).all(axis=1))


def _inverse_roots(matrices: Floats) -> Floats:
    """The inverse Cholesky factors of (n_factors, m, m, n_rows) matrices; not finite where there is none."""
    n_factors, size, _, n_rows = matrices.shape
    if n_factors * n_rows < _FEW_MATRICES or size > _LARGE_MATRIX:
        try:
            return np.linalg.inv(np.linalg.cholesky(matrices.transpose(0, 3, 1, 2))).transpose(0, 2, 3, 1)
        except np.linalg.LinAlgError:
            return np.full(matrices.shape, np.nan)
    inverses = np.zeros(matrices.shape)
    for j in range(size):
        corner = inverses[:, :j, :j]
        row = np.einsum("fijn,fjn->fin", corner, matrices[:, j, :j])
        inverses[:, j, j] = 1 / np.sqrt(matrices[:, j, j] - np.einsum("fin,fin->fn", row, row))
        inverses[:, j, :j] = np.einsum("fin,fijn->fjn", row, corner) * -inverses[:, j, j, None]
    return inverses
