"""How an LDA or QDA model was estimated: what new rows, intervals and canonical scores need to know.

The scatters behind a model can mostly be had back from its factors, so only the others are kept.
"""

from dataclasses import dataclass

import numpy as np

from discrimen.errors import InputError, Option
from discrimen.gaussian.covariance.factors import DiagonalFactor, Factor, LowRankFactor
from discrimen.gaussian.covariance.moments import Moments
from discrimen.gaussian.covariance.options import CovarianceOptions
from discrimen.gaussian.covariance.scatter import (
    DenseScatter,
    DiagonalScatter,
    RootScatter,
    Scatter,
    in_own_axes,
)
from discrimen.gaussian.density.densities import Densities
from discrimen.gaussian.density.readings import ReadingCorrelation
from discrimen.gaussian.fitting.gaussian_fit import Fit
from discrimen.gaussian.fitting.groups import Grouping
from discrimen.rows.arrays import Floats, Labels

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
    grouping: Grouping | None = None  # where the rows came in groups

    @classmethod
    def of(cls, fit: Fit) -> "FitMetadata":
        moments = fit.estimation.moments
        options = fit.options
        can_take_rows = not (options.needs_rows or options.select or options.robust or fit.grouping)
        scatters: tuple[Scatter, ...] = ()
        if can_take_rows and not _factors_hold_scatters(fit):
            scatters = tuple(map(in_own_axes, moments.scatters))
        return cls(
            None if options.covariance_estimator else options,
            fit.priors,
            fit.has_given_priors,
            moments.unit,
            moments.rounding,
            scatters,
            fit.grouping,
        )

    @property
    def needs_all_rows(self) -> Option | None:
        """The option that keeps the model from taking more rows, if there is one."""
        if self.options is None:
            return Option("covariance_estimator")
        if self.options.select:
            return Option("select", self.options.select)
        if self.options.needs_rows:
            return Option("shrinkage", "auto")
        if self.options.robust:
            return Option("robust", True)
        return None if self.grouping is None else Option("groups")

    def moments(self, classes: Labels, weight: Floats, densities: Densities) -> Moments:
        """Of the training rows, for a model that needs nothing more of them."""
        assert self.options is not None
        scatters = self.scatters or _scatters(self.options, weight, densities)
        return Moments(
            self.options.form, classes, weight, densities.means, scatters, self.unit, self.rounding
        )

    def reading_correlation(self) -> ReadingCorrelation:
        """How alike the readings of one specimen are. A model that has not learnt that is refused."""
        if self.grouping is None or self.grouping.readings is None:
            raise InputError(
                "This model cannot combine the readings of a specimen. Fit ",
                Option("model", "lda", python="LinearDiscriminantAnalysis"),
                " with ",
                Option("groups"),
                ", to several specimens of a class with several readings each.",
            )
        return self.grouping.readings


def _factors_hold_scatters(fit: Fit) -> bool:
    """Whether each covariance is one whole scatter, times a number and plus a ridge that can be taken off."""
    options = fit.options
    moments = fit.estimation.moments
    is_blend = 0 < options.pooling < 1
    if is_blend or fit.screening.rank < len(moments.unit) or (moments.unit != 1).any():
        return False
    if not (_multiples(options, moments.weight) > 0).all():
        return False
    if isinstance(fit.densities.factors[0], LowRankFactor):
        return True
    if fit.screening.floor.any():
        return False
    return not options.adds_ridge or all(
        (covariance.ridge <= _MOST_RIDGE * covariance.variances()).all()
        for covariance in options.covariances(moments)
    )


def _multiples(options: CovarianceOptions, weight: Floats) -> Floats:
    """Of its scatter in each covariance."""
    return options.multiples(weight) * options.unshrunk_share


def _scatters(options: CovarianceOptions, weight: Floats, densities: Densities) -> tuple[Scatter, ...]:
    """The scatters that the factors hold."""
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
