"""How an LDA or QDA model was estimated: what new rows, intervals and canonical scores need to know.

The scatters behind a model can mostly be had back from its factors, so only the others are kept.
"""

from dataclasses import dataclass

import numpy as np

from discrimen.data.arrays import Floats, Labels
from discrimen.gaussian.covariance.factors import DiagonalFactor, Factor, LowRankFactor
from discrimen.gaussian.covariance.moments import Moments
from discrimen.gaussian.covariance.options import CovarianceOptions
from discrimen.gaussian.covariance.scatter import (
    DenseScatter,
    DiagonalScatter,
    RootScatter,
    Scatter,
    triangular_root,
)
from discrimen.gaussian.density.densities import Densities
from discrimen.gaussian.fitting.fit import Fit

# Subtracting a ridge that is this share of a variance leaves the rest 12 digits.
_MOST_RIDGE = 1 - 1e-4


@dataclass(frozen=True)
class FitMetadata:
    options: CovarianceOptions | None  # None after a user's own estimator, which is code
    priors: Floats  # those of the fit, about which the canonical axes are taken
    has_given_priors: bool
    unit: Floats  # as in `Moments`
    rounding: Floats
    scatters: tuple[Scatter, ...]  # none if the factors hold them, or if they would not do for a refit

    @classmethod
    def of(cls, fit: Fit) -> "FitMetadata":
        moments, options = fit.estimation.moments, fit.options
        is_needed = not (options.needs_rows or options.select or _factors_hold_scatters(fit))
        return cls(
            None if options.covariance_estimator else options,
            fit.priors,
            fit.has_given_priors,
            moments.unit,
            moments.rounding,
            tuple(map(_without_rows, moments.scatters)) if is_needed else (),
        )

    def moments(self, classes: Labels, weight: Floats, densities: Densities) -> Moments:
        """Of the training rows, for options that need nothing more of them."""
        assert self.options is not None
        scatters = self.scatters or _scatters(self.options, weight, densities)
        return Moments(
            self.options.form, classes, weight, densities.means, scatters, self.unit, self.rounding
        )


def _factors_hold_scatters(fit: Fit) -> bool:
    """Whether each covariance is one whole scatter, times a number and plus a ridge that can be taken off."""
    options, moments, screening = fit.options, fit.estimation.moments, fit.screening
    if 0 < options.pooling < 1 or len(screening.kept) < len(screening.floor) or (moments.unit != 1).any():
        return False
    if not (_multiples(options, moments.weight) > 0).all():
        return False
    if all(isinstance(factor, LowRankFactor) for factor in fit.densities.factors):
        return True
    covariances = options.covariances(moments) if options.adds_ridge else ()
    return not screening.floor.any() and all(
        (covariance.ridge <= _MOST_RIDGE * covariance.variances()).all() for covariance in covariances
    )


def _multiples(options: CovarianceOptions, weight: Floats) -> Floats:
    """Of its scatter in each covariance."""
    return options.multiples(weight) * options.unshrunk_share


def _scatters(options: CovarianceOptions, weight: Floats, densities: Densities) -> tuple[Scatter, ...]:
    pairs = zip(densities.factors, _multiples(options, weight), strict=True)
    scatters = tuple(_without_ridge(factor, options).times(1 / multiple) for factor, multiple in pairs)
    if options.diagonal and options.shared:  # Its moments are by class, but only their sum matters.
        return tuple(scatters[0].times(share) for share in weight / weight.sum())
    return scatters


def _without_ridge(factor: Factor, options: CovarianceOptions) -> Scatter:
    if isinstance(factor, LowRankFactor):
        return RootScatter((factor.basis @ factor.root).T * factor.scale)
    # Shrinkage leaves the mean variance as it was.
    variances = factor.variances()
    ridge = options.fixed_shrinkage * (variances.mean() - options.reg_param) + options.reg_param
    if isinstance(factor, DiagonalFactor):
        return DiagonalScatter(variances - ridge)
    root = RootScatter(factor.colour(np.eye(factor.size)))
    return DenseScatter(root.dense() - ridge * np.eye(factor.size)) if ridge else root


def _without_rows(scatter: Scatter) -> Scatter:
    """The root of wide data is its centred rows, which a model file should not give away."""
    return RootScatter(triangular_root(scatter.rows)) if isinstance(scatter, RootScatter) else scatter
