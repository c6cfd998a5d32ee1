"""Judging rank: which directions have no spread within classes, and what to do about them.

Each column carries rounding noise, from its type and from our arithmetic. A direction is flat when its
spread is no more than the noise of the columns that make it up, so their units and order do not matter.

    flat, and the classes     a single column        a combination of columns
    agree along it            is dropped             is left out of the span, by the pseudo-inverse
    differ along it           gets a tiny variance   gives its columns a tiny variance
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from discrimen.gaussian.covariance.covariance import Covariance, Span
from discrimen.gaussian.covariance.factors import DenseFactor, DiagonalFactor, Factor, SingularFactor
from discrimen.gaussian.covariance.moments import Moments
from discrimen.gaussian.covariance.scatter import DiagonalScatter, RootScatter, root_of
from discrimen.rows.arrays import EPSILON, Floats, Indices, Mask

# Noise as a share of a column's standard deviation.
_ROOT_NOISE = 1e-12
_MATRIX_NOISE = 3e-7
# A factor that stands clear of this much noise has lost fewer than half of its digits.
COMFORTABLE_NOISE = 3e-5

# Class means differ along a flat direction when they lie this many times its noise apart.
_APART = 8
# The variance lent to a flat direction that separates classes, as a share of its columns' variances.
_FLOOR = 1e-8
# A column takes part in some directions when they hold this share of its squared length.
_INVOLVED = 1e-8

# Faint directions are taken for rounding if the others have this many times their spread, unless the
# classes differ along them at this level of significance.
_GAP = 100
_SIGNIFICANCE = 1e-3


@dataclass(frozen=True)
class RankScreening:
    """The columns and directions that a fit uses."""

    kept: Indices  # all columns but the constant ones
    separating: Mask  # (p,) the columns of the flat directions along which the classes differ
    floor: Floats  # (p,) the variance to add to each column, so that those directions can be used
    span: Span | None = None  # of the kept columns, where they depend on each other

    @classmethod
    def keeping_all(cls, n_features: int) -> "RankScreening":
        return cls(np.arange(n_features), np.zeros(n_features, bool), np.zeros(n_features))

    @property
    def dropped(self) -> Indices:
        is_dropped = np.ones(len(self.floor), bool)
        is_dropped[self.kept] = False
        return np.flatnonzero(is_dropped)

    @property
    def rank(self) -> int:
        return len(self.kept) if self.span is None else self.span.basis.shape[1]

    @property
    def dependent(self) -> Indices:
        """The columns that are combinations of others."""
        return self.kept[:0] if self.span is None else self.kept[_outside(self.span.basis)]

    @property
    def independent(self) -> Indices:
        """As many columns as the rank, of which the other kept ones are combinations."""
        if self.span is None:
            return self.kept
        from scipy.linalg import qr

        _, pivots = qr(self.span.basis.T, mode="r", pivoting=True)
        return self.kept[np.sort(pivots[: self.rank])]


def screen_columns(moments: Moments) -> RankScreening:
    """Examine each column alone."""
    columns = _Columns.of(moments)
    return columns.screening() if columns.is_flat.any() else RankScreening.keeping_all(len(moments.unit))


def screen_combinations(moments: Moments) -> RankScreening:
    """Examine each column, and then all combinations of those that vary."""
    columns = _Columns.of(moments)
    varying = np.flatnonzero(~columns.is_flat)
    if isinstance(moments.within, DiagonalScatter) or not varying.size:
        return columns.screening()

    # From here on, all is in standard deviations within classes.
    deviation = np.sqrt(columns.variance[varying])
    noise = columns.noise[varying] / deviation
    root = root_of(moments.within.take(varying).stretch(1 / deviation)) / np.sqrt(moments.weight.sum())
    means = (moments.mean - moments.mean[0])[:, varying] / moments.unit[varying] / deviation
    _, spreads, axes = np.linalg.svd(root, full_matrices=False)

    rank = _rank_above_rounding(root, spreads, means, moments.weight)
    if rank is not None:
        return columns.screening(basis=axes[:rank].T)

    # The largest singular value of pure noise grows with the width, by Marchenko and Pastur's law.
    noise = noise * (1 + np.sqrt(len(varying) / max(len(root), moments.weight.sum())))
    rank = int(np.count_nonzero(np.linalg.svd(root / noise, compute_uv=False) > 1))
    if rank == len(varying):
        return columns.screening()
    basis = axes[:rank].T
    separating = _separating_directions(means - means @ basis @ basis.T, noise)
    if len(separating) or not rank:
        return columns.screening(separating=involved(separating), floored=_outside(basis))
    return columns.screening(basis=basis)


class _Columns(NamedTuple):
    """What is known of each column alone, in the moments' units."""

    variance: Floats  # within classes
    extent: Floats  # of the class means
    noise: Floats

    @classmethod
    def of(cls, moments: Moments) -> "_Columns":
        variance = moments.within_squares / moments.weight.sum()
        means = moments.mean / moments.unit
        has_roots = isinstance(moments.scatters[0], RootScatter) and not moments.is_dense
        share = _arithmetic_noise(has_roots, len(variance))
        noise = _noise(variance, np.abs(means).max(axis=0), moments.rounding, share)
        return cls(variance, np.ptp(means, axis=0), noise)

    @property
    def is_flat(self) -> Mask:
        return self.variance <= self.noise**2

    def screening(
        self, basis: Floats | None = None, separating: Mask | bool = False, floored: Mask | bool = False
    ) -> RankScreening:
        """The arguments tell what the combinations showed, and run over the columns that are not flat."""
        is_varying = ~self.is_flat
        separates_alone = self.is_flat & (self.extent > _APART * self.noise)
        kept = np.flatnonzero(is_varying | separates_alone)
        variance = np.where(is_varying, self.variance, self.extent**2)

        is_separating = separates_alone.copy()
        is_separating[is_varying] = separating
        has_floor = separates_alone.copy()
        has_floor[is_varying] = floored
        floor = np.where(has_floor, np.maximum(_FLOOR * variance, (_APART * self.noise) ** 2), 0.0)
        if basis is None:
            return RankScreening(kept, is_separating, floor)

        # A column that separates the classes alone is an axis of its own.
        rank = basis.shape[1]
        own_axes = np.flatnonzero(separates_alone[kept])
        whole_basis = np.zeros((len(kept), rank + len(own_axes)))
        whole_basis[is_varying[kept], :rank] = basis
        whole_basis[own_axes, rank + np.arange(len(own_axes))] = 1
        return RankScreening(kept, is_separating, floor, Span(np.sqrt(variance[kept]), whole_basis))


def _rank_above_rounding(root: Floats, spreads: Floats, means: Floats, weight: Floats) -> int | None:
    """The rank of dependent columns that were rounded afterwards, as in a text file. None if they are not.

    Such rounding shows as faint directions, far below all others, in which the classes agree. That is tested
    by an analysis of covariance on the strong directions, with Box's degrees of freedom for unequal noise.
    """
    rank = int(np.count_nonzero(spreads > COMFORTABLE_NOISE))
    error_freedom = weight.sum() - len(weight) - rank
    if not 0 < rank < len(spreads) or error_freedom < 1:
        return None
    if not _ROOT_NOISE < spreads[rank] < spreads[rank - 1] / _GAP:
        return None
    from scipy.special import fdtrc

    shares = weight / weight.sum()
    between = (means - shares @ means) * np.sqrt(shares)[:, None]
    total_spreads = np.linalg.svd(np.concatenate([root, between]), compute_uv=False)
    faint = spreads[rank:] ** 2
    excess = max(0.0, (total_spreads[rank:] ** 2).sum() - faint.sum())
    class_freedom = len(weight) - 1
    f_ratio = (excess / class_freedom) / (faint.sum() / error_freedom)
    n_directions = faint.sum() ** 2 / (faint**2).sum()
    chance = fdtrc(n_directions * class_freedom, n_directions * error_freedom, f_ratio)
    return rank if chance > _SIGNIFICANCE else None


def _separating_directions(flat_means: Floats, noise: Floats) -> Floats:
    """The flat directions along which the class means lie apart, given their parts outside the span."""
    _, _, directions = np.linalg.svd(flat_means - flat_means.mean(axis=0), full_matrices=False)
    extents = np.ptp(flat_means @ directions.T, axis=0)
    return directions[extents > _APART * np.linalg.norm(directions * noise, axis=1)]


def involved(directions: Floats) -> Mask:
    """Which columns take a real part in some orthonormal directions (n_directions, p)."""
    return (directions**2).sum(axis=0) > _INVOLVED


def _outside(basis: Floats) -> Mask:
    """Which columns take any part in the directions that an orthonormal basis (p, rank) lacks."""
    return 1 - (basis**2).sum(axis=1) > _INVOLVED


def column_noise(
    covariance: Covariance, size: Floats, rounding: Floats | float, share: float | None = None
) -> Floats:
    """The standard deviation of the noise in each column, whose values lie around `size`.

    `share` is the noise of the arithmetic, as a share of a column's standard deviation.
    """
    if share is None:
        share = _arithmetic_noise(isinstance(covariance.unscaled, RootScatter), len(size))
    return _noise(covariance.variances(), size, rounding, share)


def _arithmetic_noise(has_roots: bool, n_features: int) -> float:
    return _ROOT_NOISE if has_roots else max(_MATRIX_NOISE, 2 * np.sqrt(n_features * EPSILON))


def _noise(variance: Floats, size: Floats, rounding: Floats | float, share: float) -> Floats:
    deviation = np.sqrt(variance)
    noise = np.hypot(share * deviation, rounding * (size + deviation))
    return np.where(noise > 0, noise, 1.0)


def stands_clear(factor: Factor, noise: Floats) -> bool:
    """Whether the factor's covariance has more spread than noise in every direction."""
    if isinstance(factor, DiagonalFactor):
        return bool((factor.whitener * noise < 1).all())
    if isinstance(factor, DenseFactor):
        # The noise of all the directions together is quicker to find, and usually settles it.
        if factor.precision_diagonal.dot(noise**2) < 1:
            return True
        whitened_noise = factor.whitener * noise
    elif isinstance(factor, SingularFactor):
        whitened_noise = factor.pull_back(np.eye(factor.rank)) * noise
    else:
        return True  # A low-rank factor has a ridge.
    return bool(np.isfinite(whitened_noise).all() and np.linalg.norm(whitened_noise, ord=2) < 1)
