"""Judging rank: which directions have no spread within classes, and what to do about them.

Each column carries rounding noise, from its type and from our arithmetic. A direction is flat when its
spread is no more than the noise of the columns that make it up, so the verdict is free of their units.
"""

from dataclasses import dataclass

import numpy as np

from discrimen.data.arrays import EPSILON, Floats, Indices, Mask
from discrimen.gaussian.covariance.covariance import Covariance
from discrimen.gaussian.covariance.factors import DenseFactor, DiagonalFactor, Factor
from discrimen.gaussian.covariance.moments import Moments
from discrimen.gaussian.covariance.scatter import DiagonalScatter, RootScatter

# Noise as a share of a column's standard deviation.
_ROOT_NOISE = 1e-12
_MATRIX_NOISE = 3e-7
# A factor that stands clear of this much noise has lost fewer than half of its digits.
COMFORTABLE_NOISE = 3e-5

# Class means differ along a flat direction when they lie this many times its noise apart.
_APART = 8
# The variance lent to a flat direction that separates classes, as a share of its columns' variances.
_FLOOR = 1e-8


@dataclass(frozen=True)
class Screening:
    kept: Indices
    # The variance to add to each column. It is positive where a flat direction separates the classes.
    floor: Floats

    @property
    def dropped(self) -> Indices:
        return np.setdiff1d(np.arange(len(self.floor)), self.kept)


def column_noise(
    covariance: Covariance, size: Floats, rounding: Floats | float, share: float | None = None
) -> Floats:
    """The standard deviation of the noise in each column, whose values lie around `size`."""
    if share is None:
        exact = isinstance(covariance.unscaled, RootScatter)
        share = _ROOT_NOISE if exact else max(_MATRIX_NOISE, 2 * np.sqrt(len(size) * EPSILON))
    deviation = np.sqrt(covariance.variances())
    noise = np.hypot(share * deviation, rounding * (size + deviation))
    return np.where(noise > 0, noise, 1.0)


def stands_clear(factor: Factor, noise: Floats) -> bool:
    """Whether every whitened direction has more spread than noise."""
    if isinstance(factor, DenseFactor):
        # The noise of all the directions together is quicker to find, and usually settles it.
        return bool(
            factor.precision_diagonal.dot(noise**2) < 1
            or (np.einsum("ij,ij,j->i", factor.whitener, factor.whitener, noise**2) < 1).all()
        )
    return not isinstance(factor, DiagonalFactor) or bool((factor.whitener * noise < 1).all())


def flat_directions(covariance: Covariance, noise: Floats) -> tuple[Indices, Floats]:
    """The columns that earlier ones explain, and for each the combination of columns that is flat.

    With the noise added the factor always exists, and a flat direction is one that is mostly that noise.
    Each combination is scaled so that its noise is about 1.
    """
    whitener = covariance.plus(noise**2).dense_factor().whitener
    dependent = np.flatnonzero(((whitener * noise) ** 2).sum(axis=1) > 0.5)
    return dependent, whitener[dependent]


def involved(directions: Floats, noise: Floats) -> Mask:
    """Which columns take a real part in any of the flat directions."""
    return np.any(np.abs(directions * noise) > 1e-3, axis=0)


def screen_rank(moments: Moments, *, thorough: bool) -> Screening:
    """Drop flat directions in which the classes agree, and give a floor to those in which they differ.

    Single columns are always examined, and combinations of them only when `thorough`.
    """
    scatter = DiagonalScatter(moments.within_squares) if moments.is_dense and not thorough else moments.within
    within = Covariance.of(scatter).times(1 / moments.weight.sum())
    means, variance = moments.mean / moments.unit, within.variances()
    noise = column_noise(within, np.abs(means).max(axis=0), moments.rounding)
    flat, extent = variance <= noise**2, np.ptp(means, axis=0)
    separating = flat & (extent > _APART * noise)
    redundant = flat & ~separating

    if thorough and not isinstance(within.unscaled, DiagonalScatter):
        varying = np.flatnonzero(~flat)
        within = within.take(varying)
        if within.is_wide:
            separating[varying] = True
        else:
            dependent, directions = flat_directions(within, noise[varying])
            apart = np.ptp((means - means[0])[:, varying] @ directions.T, axis=0) > _APART
            redundant[varying[dependent[~apart]]] = True
            separating[varying] = involved(directions[apart], noise[varying])
            separating[varying[dependent[apart]]] = True

    floor = np.maximum(_FLOOR * np.where(flat, extent**2, variance), (_APART * noise) ** 2)
    return Screening(np.flatnonzero(~redundant), floor * (separating & ~redundant))
