"""A full covariance."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from discrimen.gaussian.covariance.scatter import triangular_root
from discrimen.kernels.cholesky import inverse_cholesky, inverse_triangle
from discrimen.rows.arrays import Floats, Mask
from discrimen.rows.missing_patterns import MissingPatterns

# Past this size a factor outgrows the caches, and LAPACK on all cores is faster than the kernel on one.
_LARGE = 1024


@dataclass(frozen=True)
class DenseFactor:
    whitener: Floats  # (p, p) the inverse of the lower Cholesky factor

    @classmethod
    def of_matrix(cls, matrix: Floats, multiple: float = 1.0) -> "DenseFactor":
        """The factor of a multiple of a matrix. Raises `LinAlgError` unless that is positive definite.

        Scaling to unit diagonal would not change a digit of the accuracy of either step.
        """
        if runs_on_one_thread(len(matrix)):
            return cls(inverse_cholesky(matrix, multiple**-0.5))
        whitener = _inverse(_lapack_cholesky(matrix))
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

    @cached_property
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
        whitened = self.whiten(x)
        log_determinants = np.full(len(patterns.missing), self.log_determinant)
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
        upper = triangular_root(self.whitener[:, order])
        of_observed = upper[len(missing) :, len(missing) :]
        # The observed columns went in backwards, so reversing both axes gives a lower triangle in order.
        corner = of_observed[::-1, ::-1]
        return DenseFactor(corner * np.sign(corner.diagonal())[:, None])

    def variances(self) -> Floats:
        return (self._cholesky() ** 2).sum(axis=1)

    def stretch(self, by: Floats) -> "DenseFactor":
        return self if (by == 1).all() else DenseFactor(self.whitener / by)

    def _cholesky(self) -> Floats:
        diagonal = self.whitener.diagonal()
        return _inverse(self.whitener / diagonal) / diagonal[:, None]


def runs_on_one_thread(size: int) -> bool:
    """Whether a matrix of this size is factored by the kernel, so that several can go side by side."""
    return size <= _LARGE


def _lapack_cholesky(matrix: Floats) -> Floats:
    from scipy.linalg.lapack import dpotrf

    upper, failure = dpotrf(matrix.T)
    if failure:
        raise np.linalg.LinAlgError("Matrix is not positive definite")
    return upper.T


def _inverse(lower: Floats) -> Floats:
    """The inverse of a lower triangle, which it may overwrite."""
    if runs_on_one_thread(len(lower)):
        return inverse_triangle(lower)
    from scipy.linalg.lapack import dtrtri

    return dtrtri(lower.T, overwrite_c=True)[0].T
