"""A full covariance."""

from dataclasses import dataclass

import numpy as np

from discrimen.bayes.arrays import Floats
from discrimen.gaussian.gaps import Gaps
from discrimen.gaussian.scatter import triangular_root

_SMALL_TRIANGLE = 48


@dataclass(frozen=True)
class DenseFactor:
    whitener: Floats  # (p, p) the inverse of the lower Cholesky factor

    @classmethod
    def of_matrix(cls, covariance: Floats) -> "DenseFactor":
        """Raises `LinAlgError` unless the matrix is positive definite.

        Scaling to unit diagonal would not change a digit of Cholesky's accuracy, so only the inverse gets it.
        """
        return cls._of_triangle(np.linalg.cholesky(covariance))

    @classmethod
    def of_root(cls, root: Floats) -> "DenseFactor":
        """The factor of rootᵀ·root, found without forming that product and losing half the digits."""
        upper = triangular_root(root)
        if len(upper) < root.shape[1] or not upper.diagonal().all():
            raise np.linalg.LinAlgError("Matrix is not positive definite")
        return cls._of_triangle(upper.T * np.sign(upper.diagonal()))

    @classmethod
    def _of_triangle(cls, lower: Floats) -> "DenseFactor":
        deviation = np.sqrt(np.einsum("ij,ij->i", lower, lower))
        lower /= deviation[:, None]
        _invert_in_place(lower)
        lower /= deviation
        return cls(lower)

    @property
    def log_determinant(self) -> float:
        return -2 * float(np.log(self.whitener.diagonal()).sum())

    def whiten(self, x: Floats) -> Floats:
        return x @ self.whitener.T

    def pull_back(self, z: Floats) -> Floats:
        return z @ self.whitener

    def colour(self, z: Floats) -> Floats:
        return z @ self._cholesky().T

    def whiten_observed(self, x: Floats, gaps: Gaps) -> tuple[Floats, Floats]:
        whitened, growth = project_out_gaps(self.whiten(x), self.whitener, gaps)
        return whitened, self.log_determinant + growth

    def variances(self) -> Floats:
        squares: Floats = (self._cholesky() ** 2).sum(axis=1)
        return squares

    def stretch(self, by: Floats) -> "DenseFactor":
        return self if (by == 1).all() else DenseFactor(self.whitener / by)

    def _cholesky(self) -> Floats:
        diagonal = self.whitener.diagonal()
        lower = self.whitener / diagonal
        _invert_in_place(lower)
        return lower / diagonal[:, None]


def project_out_gaps(whitened: Floats, whitener: Floats, gaps: Gaps) -> tuple[Floats, Floats]:
    """Remove, in place, what the missing columns could explain of whitened rows.

    The marginal distance is the least distance over all values of the missing columns, which is a
    least-squares residual. The second result is log|Σ observed| − log|Σ| for each row.
    """
    growth = np.zeros(len(gaps.missing))
    for rows, columns in gaps.groups:
        basis, triangle = np.linalg.qr(whitener.T[columns].mT)
        block = whitened[..., rows, :]
        whitened[..., rows, :] = block - (block @ basis) @ basis.mT
        growth[rows] = 2 * np.log(np.abs(triangle.diagonal(axis1=1, axis2=2))).sum(axis=1, keepdims=True)
    return whitened, growth


def _invert_in_place(lower: Floats) -> None:
    """Invert a lower triangle by halves. SciPy's routine would bring a slow import and a second BLAS."""
    if len(lower) <= _SMALL_TRIANGLE:
        # An upper triangle needs no pivoting, so its zeros stay exact.
        lower[:] = np.linalg.inv(lower.T).T
        return
    half = len(lower) // 2
    top, corner, bottom = lower[:half, :half], lower[half:, :half], lower[half:, half:]
    _invert_in_place(top)
    _invert_in_place(bottom)
    np.negative(bottom @ (corner @ top), out=corner)
