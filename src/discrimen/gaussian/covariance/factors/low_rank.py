"""A diagonal plus a matrix of low rank, for more columns than rows."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from discrimen.gaussian.covariance.factors.dense import DenseFactor
from discrimen.gaussian.covariance.scatter import span_of
from discrimen.kernels.cholesky import solve_cholesky
from discrimen.rows.arrays import EPSILON, Floats, Indices, Mask, widen
from discrimen.rows.missing_patterns import MissingPatterns


@dataclass(frozen=True)
class LowRankFactor:
    """Σ = D(I + Q·B·Qᵀ)D."""

    scale: Floats  # (p,) the diagonal of D
    basis: Floats  # (p, r) Q, with orthonormal columns
    excess: Floats  # (r, r) B

    @classmethod
    def of_root(cls, root: Floats, ridge: Floats) -> "LowRankFactor":
        """The factor of rootᵀ·root + diag(ridge)."""
        scale = np.sqrt(ridge)
        axes, coordinates = span_of(root / scale)
        return cls(scale, axes, np.diag((coordinates**2).sum(axis=1)))

    @cached_property
    def core(self) -> DenseFactor:
        """The factor of I + B, which acts within the span of the basis."""
        return DenseFactor.of_matrix(np.eye(len(self.excess)) + self.excess)

    @property
    def size(self) -> int:
        return len(self.scale)

    @property
    def log_determinant(self) -> float:
        return self.core.log_determinant + 2 * float(np.log(self.scale).sum())

    def split(self, x: Floats) -> tuple[Floats, Floats]:
        """The coordinates of x / scale in the basis, and what is left of it outside."""
        scaled = x / self.scale
        inside = scaled @ self.basis
        return inside, scaled - inside @ self.basis.T

    def whiten(self, x: Floats) -> Floats:
        return self._in_span(self.core.whiten, x / self.scale)

    def pull_back(self, z: Floats) -> Floats:
        return self._in_span(self.core.pull_back, z) / self.scale

    def colour(self, z: Floats) -> Floats:
        return self._in_span(self.core.colour, z) * self.scale

    def whiten_observed(self, x: Floats, patterns: MissingPatterns) -> tuple[Floats, Floats]:
        """Give each missing value its conditional mean, which adds nothing to a distance."""
        filled = (x / self.scale).reshape(math.prod(x.shape[:-2]), *x.shape[-2:])
        log_determinant = ~patterns.missing @ (2 * np.log(self.scale)) + self.core.log_determinant
        inside = filled @ self.basis
        for rows, columns in patterns.groups:
            solve = self._among_missing if columns.shape[1] < len(self.excess) else self._in_basis
            # All the vectors of a pattern stand side by side, so that its system is factored once.
            sides = inside[:, rows].transpose(1, 3, 0, 2)
            expected, change = solve(columns, sides.reshape(*sides.shape[:2], -1))
            expected = expected.reshape(*columns.shape, *sides.shape[2:])
            filled[:, rows[:, :, None], columns[:, None, :]] = expected.transpose(2, 0, 3, 1)
            log_determinant[rows] += change[:, None]
        return self.whiten(filled.reshape(-1, self.size) * self.scale).reshape(x.shape), log_determinant

    def marginal(self, observed: Mask) -> "LowRankFactor":
        basis, triangle = np.linalg.qr(self.basis[observed])
        return LowRankFactor(self.scale[observed], basis, triangle @ self.excess @ triangle.T)

    def variances(self) -> Floats:
        return self.scale**2 * (1 + np.einsum("ij,ij->i", self.basis @ self.excess, self.basis))

    def stretch(self, by: Floats) -> "LowRankFactor":
        return LowRankFactor(self.scale * by, self.basis, self.excess)

    @cached_property
    def root(self) -> Floats:
        """(r, r) R with orthogonal columns, and RRᵀ = B."""
        spectrum, directions = np.linalg.eigh(self.excess)
        spectrum[spectrum < len(spectrum) * EPSILON * spectrum.max(initial=0)] = 0
        return directions * np.sqrt(spectrum)

    @cached_property
    def _loadings(self) -> Floats:
        return self.basis @ self.root

    @cached_property
    def _latent_precision(self) -> Floats:
        """Given every column."""
        return np.diag(1 + (self.root**2).sum(axis=0))

    def _in_basis(self, columns: Indices, inside: Floats) -> tuple[Floats, Floats]:
        """Conditional means of the missing columns, and the change in log|Σ|, as in factor analysis."""
        expected = np.empty((*columns.shape, inside.shape[-1]))
        changes = np.empty(len(columns))
        for i, missing in enumerate(columns):
            unseen = self._loadings[missing]
            # The precision of the latent factors, given the columns that are left.
            latent = DenseFactor.of_matrix(self._latent_precision - unseen.T @ unseen)
            expected[i] = unseen @ latent.pull_back(latent.whiten(inside[i].T @ self.root)).T
            changes[i] = latent.log_determinant - self.core.log_determinant
        return expected, changes

    def _among_missing(self, columns: Indices, inside: Floats) -> tuple[Floats, Floats]:
        """The same through those columns' block of Σ⁻¹, which is the smaller system where they are few."""
        unseen = self.basis[columns]
        whitened = self.core.whiten(unseen)
        block = np.eye(unseen.shape[1]) - unseen @ unseen.mT + whitened @ whitened.mT
        expected = np.linalg.solve(block, (unseen - self.core.pull_back(whitened)) @ inside)
        return expected, np.linalg.slogdet(block)[1]

    def _in_span(self, change: Callable[[Floats], Floats], z: Floats) -> Floats:
        inside = z @ self.basis
        return z + (change(inside) - inside) @ self.basis.T


def observed_distances(
    factors: Sequence[LowRankFactor], residuals: Floats, observed: Mask
) -> tuple[Floats, Floats, float]:
    """Squared lengths of residuals (n_factors, n_rows, n_observed), log-determinants, and a condition number.

    The factors share their scale and basis, so one regression on the basis's observed rows serves them all.
    With their Gram matrix H, its coefficients have the covariance B + H⁻¹, and its residuals the identity.
    Raises `LinAlgError` if those rows do not span the basis.
    """
    scale = factors[0].scale[observed]
    basis = factors[0].basis
    unseen = basis[~observed]
    gram = DenseFactor.of_matrix(np.eye(basis.shape[1]) - unseen.T @ unseen)
    noise = gram.whitener.T @ gram.whitener
    # Zeros in the missing columns spare a copy of the basis.
    scaled = widen((residuals / scale).reshape(-1, len(scale)), np.flatnonzero(observed), len(observed))
    coefficients = scaled @ basis @ noise

    squared = ((scaled - coefficients @ basis.T) ** 2 @ observed).reshape(len(factors), -1)
    log_determinants = np.full(len(factors), gram.log_determinant + 2 * np.log(scale).sum())
    for k, own_coefficients in enumerate(np.split(coefficients, len(factors))):
        whitened, log_determinant = solve_cholesky(factors[k].excess + noise, own_coefficients)
        squared[k] += (whitened**2).sum(axis=1)
        log_determinants[k] += log_determinant
    return squared, log_determinants, float(np.linalg.norm(noise))
