"""A covariance of dependent columns, which has a pseudo-inverse in place of an inverse.

The rows lie in a subspace. Any other row is measured by its nearest point there, in standard units, so
columns that repeat each other share their weight and their order does not matter.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from discrimen.gaussian.covariance.factors.dense import DenseFactor
from discrimen.gaussian.covariance.scatter import triangular_root
from discrimen.rows.arrays import Floats, Indices, Mask
from discrimen.rows.missing_patterns import MissingPatterns

# A direction is unseen when the observed columns hold no more than this share of its squared length.
UNDETERMINED = 1e-8
# Past this many columns nothing should ask for the p × p `whitener`.
_WIDE = 512


class _Visibility(NamedTuple):
    """What each of several patterns of missing values hides of the subspace. The unseen axes come first."""

    axes: Floats  # (n_patterns, n_axes, rank) orthonormal; all other directions are seen whole
    seen_shares: Floats  # (n_patterns, n_axes) the share of each one's squared length that is observed

    @property
    def is_unseen(self) -> Mask:
        return self.seen_shares <= UNDETERMINED

    def restore(self, coordinates: Floats) -> Floats:
        """Zeros in the missing cells shorten a coordinate to its seen share. Undo that, for the seen axes."""
        gains = 1 / np.where(self.is_unseen, 1.0, self.seen_shares)
        return coordinates + ((coordinates @ self.axes.mT) * (gains[:, None] - 1)) @ self.axes


@dataclass(frozen=True)
class SingularFactor:
    """Σ = D·Q·C·Qᵀ·D. Whitening gives one column for each of Q's, and the determinant is |D|²·|C|."""

    scale: Floats  # (p,) the diagonal of D: the standard units
    basis: Floats  # (p, rank) Q, with orthonormal columns
    core: DenseFactor  # of C

    @property
    def size(self) -> int:
        return len(self.scale)

    @property
    def rank(self) -> int:
        return self.core.size

    @property
    def is_wide(self) -> bool:
        return self.size > _WIDE

    @property
    def log_determinant(self) -> float:
        return self.core.log_determinant + 2 * float(np.log(self.scale).sum())

    @cached_property
    def whitener(self) -> Floats:
        """(p, p) a lower triangle that gives the same distances as `whiten`. Its first rows are zero."""
        thin = self.core.whiten(self.basis).T
        triangle = np.zeros((self.size, self.size))
        # QR gives an upper triangle. Reversing the columns before, and both axes after, makes it a lower one.
        upper = triangular_root(thin[:, ::-1])
        triangle[self.size - self.rank :] = upper[::-1, ::-1]
        return triangle / self.scale

    def whiten(self, x: Floats) -> Floats:
        return self.core.whiten((x / self.scale) @ self.basis)

    def pull_back(self, z: Floats) -> Floats:
        return self.core.pull_back(z) @ self.basis.T / self.scale

    def colour(self, z: Floats) -> Floats:
        return self.core.colour(z) @ self.basis.T * self.scale

    def whiten_observed(self, x: Floats, patterns: MissingPatterns) -> tuple[Floats, Floats]:
        """Find a row's coordinates from its observed cells by least squares, and integrate out the rest.

        A missing column costs nothing while others repeat it.
        """
        coordinates = (x / self.scale) @ self.basis
        whitened = self.core.whiten(coordinates)
        log_determinants: Floats = self.core.log_determinant + ~patterns.missing @ (2 * np.log(self.scale))
        for rows, columns in patterns.groups:
            visibility = self._visibility(columns)
            is_unseen = visibility.is_unseen
            block = self.core.whiten(visibility.restore(coordinates[..., rows, :]))

            # The marginal distance is the least over all values of the unseen coordinates.
            directions, triangle = np.linalg.qr(self.core.whiten(visibility.axes).mT)
            directions *= is_unseen[:, None]
            whitened[..., rows, :] = block - (block @ directions) @ directions.mT
            pivots = np.where(is_unseen, triangle.diagonal(0, 1, 2) ** 2, visibility.seen_shares)
            log_determinants[rows] += np.log(pivots).sum(axis=1, keepdims=True)
        return whitened, log_determinants

    def solve_observed(self, x: Floats, patterns: MissingPatterns) -> tuple[Floats, Floats]:
        """Each row times the pseudo-inverse of its observed block of Σ, and that block's log-determinant.

        With `pull_back`, a missing column would keep the share of the weight that its repeats take over.
        """
        whitened, log_determinants = self.whiten_observed(x, patterns)
        solved = self.core.pull_back(whitened)
        for rows, columns in patterns.groups:
            solved[rows] = self._visibility(columns).restore(solved[rows])
        return np.where(patterns.missing, 0.0, solved @ self.basis.T / self.scale), log_determinants

    def dimensions(self, patterns: MissingPatterns) -> Indices:
        """(n_rows,) the rank of the block of Σ that each row has."""
        ranks = np.full(len(patterns.missing), self.rank)
        for rows, columns in patterns.groups:
            ranks[rows] -= self._visibility(columns).is_unseen.sum(axis=1, keepdims=True)
        return ranks

    def unseen_directions(self, missing: Mask) -> Floats:
        """(n_unseen, rank) whitened directions in which a row that lacks these columns may lie anywhere."""
        visibility = self._visibility(np.flatnonzero(missing)[None])
        return self.core.whiten(visibility.axes[visibility.is_unseen])

    def marginal(self, observed: Mask) -> "SingularFactor":
        basis, lengths, rotation = np.linalg.svd(self.basis[observed], full_matrices=False)
        is_seen = lengths**2 > UNDETERMINED
        root = self.core.colour(np.eye(self.rank)) @ rotation[is_seen].T * lengths[is_seen]
        return SingularFactor(self.scale[observed], basis[:, is_seen], DenseFactor.of_root(root))

    def variances(self) -> Floats:
        return (self.colour(np.eye(self.rank)) ** 2).sum(axis=0)

    def stretch(self, by: Floats) -> "SingularFactor":
        return SingularFactor(self.scale * by, self.basis, self.core)

    def _visibility(self, missing_columns: Indices) -> _Visibility:
        _, hidden_lengths, axes = np.linalg.svd(self.basis[missing_columns], full_matrices=False)
        return _Visibility(axes, 1 - hidden_lengths**2)
