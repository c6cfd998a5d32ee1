"""The distribution of a normal row's missing values M, given its observed ones O.

Put zeros in the missing cells of a residual r. With the precision P = Σ⁻¹ and the gradient b = (Pr)_M,

    Cov(r_M | r_O) = (P_MM)⁻¹,    E(r_M | r_O) = −(P_MM)⁻¹b,
    r_Oᵀ(Σ_OO)⁻¹r_O = rᵀPr − bᵀ(P_MM)⁻¹b,    log|Σ_OO| = log|Σ| + log|P_MM|

so imputing a row costs one small matrix. This serves the fits; new rows are scored by `kernels/marginals.py`.
Rows run along the last axis of every array, where NumPy is fastest.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from discrimen.kernels.threads import row_blocks
from discrimen.rows.arrays import Floats, Indices, Mask

_BLOCK_CELLS = 1 << 17
# A matrix of this size costs more to factor than to recognise again.
_WORTH_MATCHING = 4
# LAPACK takes one matrix at a time, which is the faster way only for few or large ones.
_FEW_MATRICES = 16
_LARGE_MATRIX = 40


class Conditional(NamedTuple):
    """Rows with m missing values each, under each of several normal distributions."""

    rows: Indices  # (n_rows,)
    columns: Indices  # (m, n_rows)
    roots: Floats  # (n_normals, m, m, n_rows) lower triangles R, with RᵀR = (P_MM)⁻¹; NaN where there is none

    def at(self, values: Floats) -> Floats:
        """The missing cells (..., m, n_rows) of a table (..., n_all_rows, p)."""
        cells: Indices = self.rows * values.shape[-1] + self.columns
        return values.reshape(*values.shape[:-2], -1).take(cells, -1)

    def whiten(self, gradients: Floats) -> Floats:
        """Rb, whose squared length is bᵀ(P_MM)⁻¹b."""
        return np.einsum("...ijn,...jn->...in", self.roots, gradients)

    def means(self, gradients: Floats) -> Floats:
        return -np.einsum("...ijn,...in->...jn", self.roots, self.whiten(gradients))

    def covariances(self) -> Floats:
        """(n_normals, n_rows, m, m)."""
        roots = np.ascontiguousarray(self.roots.transpose(0, 3, 1, 2))
        return roots.mT @ roots

    def log_determinants(self) -> Floats:
        """(n_normals, n_rows) log|P_MM|."""
        return -2 * np.log(self.roots.diagonal(0, 1, 2)).sum(axis=2)


def conditionals(missing: Mask, precisions: Floats, which: Indices | None = None) -> Iterator[Conditional]:
    """Each incomplete row once, in blocks.

    Parameters
    ----------
    missing : ndarray of shape (n_rows, p)
    precisions : ndarray of shape (n_matrices, p, p)
    which : ndarray of shape (n_normals, n_rows), optional
        The matrices that apply to each row. By default they all do.
    """
    counts = missing.sum(axis=1)
    n_normals = len(precisions if which is None else which)
    for count in sorted(set(counts.tolist()) - {0}):
        (alike,) = (counts == count).nonzero()
        columns = missing[alike].nonzero()[1].reshape(-1, count).T
        is_matched = count >= _WORTH_MATCHING and len(alike) > 1
        if is_matched:
            order = np.lexsort(columns if which is None else np.vstack([which[:, alike], columns]))
            alike = alike[order]
            columns = columns[:, order]
        for block in row_blocks(len(alike), max(1, _BLOCK_CELLS // (n_normals * count**2))):
            rows = alike[block]
            own = np.ascontiguousarray(columns[:, block])
            solve = _distinct_roots if is_matched else _roots
            yield Conditional(rows, own, solve(precisions, own, None if which is None else which[:, rows]))


def _distinct_roots(precisions: Floats, columns: Indices, which: Indices | None) -> Floats:
    """`_roots`, found once for each run of rows with one pattern and the same matrices."""
    keys = columns if which is None else np.vstack([which, columns])
    is_new = np.append(True, (keys[:, 1:] != keys[:, :-1]).any(axis=0))
    if is_new.all():
        return _roots(precisions, columns, which)
    roots = _roots(precisions, columns[:, is_new], None if which is None else which[:, is_new])
    return roots.take(is_new.cumsum() - 1, axis=3)


def _roots(precisions: Floats, columns: Indices, which: Indices | None) -> Floats:
    n_matrices, p, _ = precisions.shape
    pairs = columns[:, None] * p + columns
    if which is None:
        return _inverse_cholesky(precisions.reshape(n_matrices, -1).take(pairs, axis=1))
    return _inverse_cholesky(precisions.take(which[:, None, None] * p * p + pairs))


def _inverse_cholesky(matrices: Floats) -> Floats:
    """The inverse Cholesky factors of (n_normals, m, m, n_rows) matrices, adding one column at a time."""
    n_normals, size, _, n_rows = matrices.shape
    if size > 1 and (n_normals * n_rows < _FEW_MATRICES or size > _LARGE_MATRIX):
        try:
            return np.linalg.inv(np.linalg.cholesky(matrices.transpose(0, 3, 1, 2))).transpose(0, 2, 3, 1)
        except np.linalg.LinAlgError:
            return np.full(matrices.shape, np.nan)
    inverses = np.zeros(matrices.shape)
    inverses[:, 0, 0] = 1 / np.sqrt(matrices[:, 0, 0])
    for j in range(1, size):
        corner = inverses[:, :j, :j]
        row = np.einsum("fijn,fjn->fin", corner, matrices[:, j, :j])
        inverses[:, j, j] = 1 / np.sqrt(matrices[:, j, j] - np.einsum("fin,fin->fn", row, row))
        inverses[:, j, :j] = np.einsum("fin,fijn->fjn", row, corner) * -inverses[:, j, j, None]
    return inverses
