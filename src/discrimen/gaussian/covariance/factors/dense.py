"""A full covariance."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from discrimen.data.arrays import Floats, Mask
from discrimen.data.missing_patterns import MissingPatterns
from discrimen.gaussian.covariance.scatter import triangular_root
from discrimen.kernels import worth_compiling
from discrimen.kernels.threads import row_blocks

# Up to this size NumPy's slower routines cost less than importing SciPy and waking its own BLAS.
_SMALL = 256
_BLOCK = 32
# Past this size a factor outgrows the caches, and LAPACK is as fast as the kernel.
_LARGE = 1024


@dataclass(frozen=True)
class DenseFactor:
    whitener: Floats  # (p, p) the inverse of the lower Cholesky factor

    @classmethod
    def of_matrix(cls, matrix: Floats, multiple: float = 1.0, *, compiled: bool = False) -> "DenseFactor":
        """The factor of a multiple of a matrix. Raises `LinAlgError` unless that is positive definite.

        Scaling to unit diagonal would not change a digit of the accuracy of either step.
        """
        if compiled:
            from discrimen.kernels.whitener import inverse_cholesky

            return cls(inverse_cholesky(matrix, multiple**-0.5))
        whitener = _inverse(_lower_cholesky(matrix))
        whitener *= multiple**-0.5
        return cls(whitener)

    @classmethod
    def of_root(cls, root: Floats) -> "DenseFactor":
        """The factor of rootᵀ·root, found without forming that product and losing half the digits."""
        upper = triangular_root(root)
        if len(upper) < root.shape[1] or not upper.diagonal().all():
            raise np.linalg.LinAlgError("Matrix is not positive definite")
        return cls(_inverse(upper.T * np.sign(upper.diagonal())))

    @property
    def size(self) -> int:
        return len(self.whitener)

    @property
    def log_determinant(self) -> float:
        return -2 * float(np.log(self.whitener.diagonal()).sum())

    @cached_property
    def precision_diagonal(self) -> Floats:
        return np.einsum("ij,ij->j", self.whitener, self.whitener)

    def whiten(self, x: Floats) -> Floats:
        return x @ self.whitener.T

    def pull_back(self, z: Floats) -> Floats:
        return z @ self.whitener

    def colour(self, z: Floats) -> Floats:
        return z @ self._cholesky().T

    def whiten_observed(self, x: Floats, patterns: MissingPatterns) -> tuple[Floats, Floats]:
        """The marginal distance is the least over all values of the missing cells, by least squares."""
        whitened, log_determinants = self.whiten(x), np.full(len(patterns.missing), self.log_determinant)
        for rows, columns in patterns.groups:
            basis, triangle = np.linalg.qr(self.whitener.T[columns].mT)
            block = whitened[..., rows, :]
            whitened[..., rows, :] = block - (block @ basis) @ basis.mT
            log_determinants[rows] += 2 * np.log(np.abs(triangle.diagonal(0, 1, 2))).sum(
                axis=1, keepdims=True
            )
        return whitened, log_determinants

    def marginal(self, observed: Mask) -> "DenseFactor":
        """Triangulate with the missing columns first; the corner that remains is free of them."""
        missing = np.flatnonzero(~observed)
        order = np.concatenate([missing, np.flatnonzero(observed)[::-1]])
        corner = triangular_root(self.whitener[:, order])[len(missing) :, len(missing) :][::-1, ::-1]
        return DenseFactor(corner * np.sign(corner.diagonal())[:, None])

    def variances(self) -> Floats:
        return (self._cholesky() ** 2).sum(axis=1)

    def stretch(self, by: Floats) -> "DenseFactor":
        return self if (by == 1).all() else DenseFactor(self.whitener / by)

    def _cholesky(self) -> Floats:
        diagonal = self.whitener.diagonal()
        return _inverse(self.whitener / diagonal) / diagonal[:, None]


def worth_compiling_factors(count: int, size: int) -> bool:
    """Whether so many matrices of one size go to the kernel. The saving on each is measured."""
    return size <= _LARGE and worth_compiling("whitener", 7e-8 * min(size, _SMALL) ** 2 * count)


def _lower_cholesky(matrix: Floats) -> Floats:
    if len(matrix) <= _SMALL:
        return np.linalg.cholesky(matrix)
    from scipy.linalg.lapack import dpotrf

    upper, failure = dpotrf(matrix.T)
    if failure:
        raise np.linalg.LinAlgError("Matrix is not positive definite")
    return upper.T


def _inverse(lower: Floats) -> Floats:
    """Of a lower triangle, which it may overwrite."""
    if len(lower) > _SMALL:
        from scipy.linalg.lapack import dtrtri

        return dtrtri(lower.T, overwrite_c=True)[0].T
    if len(lower) <= 2 * _BLOCK:
        # An upper triangle needs no pivoting, so its zeros stay exact.
        return np.ascontiguousarray(np.linalg.inv(lower.T).T)
    # NumPy knows nothing of triangles, so products do most of the work.
    inverse = np.eye(len(lower))
    for block in reversed(row_blocks(len(lower), _BLOCK)):
        below, solved = slice(block.start, None), slice(block.stop, None)
        rest = inverse[below, block] - inverse[below, solved] @ lower[solved, block]
        inverse[below, block] = np.linalg.solve(lower[block, block].T, rest.T).T
    return inverse
