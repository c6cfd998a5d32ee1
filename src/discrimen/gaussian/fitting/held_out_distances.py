"""Typicality from held-out rows, for the fits to which Hotelling's T² does not apply.

Groups of rows, or shrinking a covariance, ignoring its correlations or selecting its columns, change a new
row's distance distribution in a way that depends on the data. So each sampled row is measured without it.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from discrimen.gaussian.covariance.covariance import Covariance
from discrimen.gaussian.covariance.factors import Factor
from discrimen.gaussian.density.densities import Densities, Distances
from discrimen.gaussian.density.quadratic import downdate, mean_contraction, squares
from discrimen.gaussian.density.typicality import EmpiricalDistribution, OwnClassDistribution, TypicalityModel
from discrimen.gaussian.fitting.estimate import Estimation
from discrimen.kernels.threads import row_blocks
from discrimen.rows.arrays import EPSILON, Floats, Indices, block_rows
from discrimen.rows.rows import Rows
from discrimen.rows.sample import Sample


class HeldOutDistances(NamedTuple):
    """The squared distances of sampled rows under fits without them. NaN where there was no such fit."""

    own: Floats  # from the row's own class, with the error in that class's mean taken out
    nearest: Floats  # from the nearest class; needed only under a shared covariance
    dimensions: Indices

    def typicality_model(
        self, densities: Densities, sample: Sample, weight: Floats
    ) -> TypicalityModel | None:
        """For the densities of all the rows, whose classes have this weight. None if no row was held out."""
        judged = np.isfinite(self.own)
        if not judged.any():
            return None
        frequencies = sample.rows.frequencies[judged]
        own = Distances(self.own[judged, None], np.zeros(1), self.dimensions[judged, None])
        own_class = OwnClassDistribution.fit(own, sample.rows.labels.codes[judged], frequencies, len(weight))
        own_class = replace(own_class, contraction=own_class.contraction * mean_contraction(weight))
        if not densities.shared:
            return TypicalityModel(densities, own_class)
        # The best chance under any class would let one diffuse class claim every stray row.
        nearest = EmpiricalDistribution.fit(
            own._replace(squared=self.nearest[judged, None]),
            sample.sampling_weights(weight)[judged],
            float(frequencies.sum()),
        )
        return TypicalityModel(densities, nearest, own_class)


class Refit(NamedTuple):
    """A fit without some of the sampled rows."""

    held: Indices  # the positions of those rows
    estimation: Estimation
    densities: Densities


def distances_by_refits(rows: Rows, refits: Iterable[Refit]) -> HeldOutDistances:
    """Measure each row under the fit that lacks it."""
    own = np.full(len(rows), np.nan)
    nearest = np.full(len(rows), np.nan)
    dimensions = np.ones(len(rows), np.intp)
    for held, estimation, densities in refits:
        moments = estimation.moments
        squared = densities.distances(estimation.features.narrow(rows.numbers[held])).squared
        codes = moments.classes.searchsorted(rows.labels.levels[rows.labels.codes[held]])
        own[held] = squared[np.arange(len(held)), codes] * mean_contraction(moments.weight)[codes]
        nearest[held] = squared.min(axis=1)
        dimensions[held] = densities.dimension
    return HeldOutDistances(own, nearest, dimensions)


def distances_by_downdates(
    rows: Rows, estimation: Estimation, densities: Densities, floor: Floats
) -> HeldOutDistances:
    """Take each row out of its class's mean and covariance in closed form, at the cost of scoring it once."""
    own = np.empty(len(rows))
    nearest = np.empty(len(rows))
    correlated_shares = _correlated_shares(estimation)
    for k, covariance in enumerate(estimation.covariances(floor)):
        # A shared covariance is the only one, and measures every row.
        members = np.flatnonzero((rows.labels.codes == k) | densities.shared)
        downdates = _Downdates(estimation, densities, k, covariance, correlated_shares)
        for block in row_blocks(len(members), block_rows(len(densities.kept))):
            chosen = members[block]
            with np.errstate(all="ignore"):
                own[chosen], nearest[chosen] = downdates.distances(rows.take(chosen))
    return HeldOutDistances(own, nearest, np.full(len(rows), densities.dimension))


class _Removal(NamedTuple):
    """What each of some rows takes from a covariance: step·eeᵀ, and a little of each variance."""

    errors: Floats  # (n_rows, rank) e, the row's whitened offset from its class's mean
    steps: Floats  # (n_rows, 1)
    variances: Floats | None  # (n_rows, p)


@dataclass(frozen=True)
class _Downdates:
    """Distances under covariance k, each without the row that is measured. All is in the moments' units."""

    estimation: Estimation
    densities: Densities
    k: int
    covariance: Covariance
    correlated_shares: Floats

    def distances(self, rows: Rows) -> tuple[Floats, Floats]:
        """Each row's `own` and `nearest` of `HeldOutDistances`."""
        moments = self.estimation.moments
        codes = rows.labels.codes
        removed = np.minimum(rows.frequencies, 1)
        rest = np.where(moments.weight[codes] > removed, moments.weight[codes] - removed, np.nan)
        # Without a row, its class's mean is this many times as far from it.
        stretch = moments.weight[codes] / rest
        errors = self.densities.kept_columns((rows.numbers - moments.mean[codes]) / moments.unit)
        removal = self._removal(errors, codes, removed, stretch)

        own = self._measure(removal.errors * stretch[:, None], removal)
        nearest = own
        if self.densities.shared:
            nearest = np.minimum(own, self._measure(self._from_rival(removal, codes), removal))
        return own * mean_contraction(rest), nearest

    def _removal(self, errors: Floats, codes: Indices, removed: Floats, stretch: Floats) -> _Removal:
        moments = self.estimation.moments
        options = self.estimation.options
        own_multiples, pooled_multiple = options.blend(moments.weight)
        multiples = options.unshrunk_share * (own_multiples[codes] + pooled_multiple)
        correlated = self.correlated_shares[codes]
        steps = (multiples * correlated * removed * stretch)[:, None]
        if (correlated == 1).all():
            return _Removal(self._factor.whiten(errors), steps, None)

        # A diagonal, or Ledoit and Wolf's ridge, loses the row's squares, and its divisor the row.
        if self.densities.shared:
            sums = moments.within_squares[self.densities.kept]
            n_rows = moments.weight.sum()
        else:
            sums = moments.scatters[self.k].diagonal()[self.densities.kept]
            n_rows = moments.weight[self.k]
        lost = (removed * stretch)[:, None] * errors**2
        lost -= (sums - lost) * (removed / (n_rows - removed))[:, None]
        return _Removal(self._factor.whiten(errors), steps, lost * (multiples * (1 - correlated))[:, None])

    def _measure(self, offsets: Floats, removal: _Removal) -> Floats:
        """The squared length of each row's whitened offset, under the covariance without that row."""
        errors, steps, lost = removal
        products = np.vecdot(offsets, errors)[:, None]
        distances, remainders = downdate(squares(offsets)[:, None], products, squares(errors)[:, None], steps)
        if lost is not None:
            # The variances change little, so each is taken out alone.
            solved = self._factor.pull_back(offsets + errors * steps * products / remainders)
            left = np.where(self._diagonal > 0, 1 - lost / self._diagonal, 1).clip(min=EPSILON)
            distances = distances + (lost * solved**2 / left).sum(axis=1, keepdims=True)
        return np.where(remainders > 0, distances, np.nan)[:, 0]

    def _from_rival(self, removal: _Removal, codes: Indices) -> Floats:
        """Each row's whitened offset from the nearest class but its own."""
        errors = removal.errors
        positions = self.densities.quadratic.positions
        points = positions[codes] + errors
        products = np.vecdot(points, errors)[:, None] - errors @ positions.T
        lengths = self.densities.quadratic.from_whitened(points)
        distances, _ = downdate(lengths, products, squares(errors)[:, None], removal.steps)
        distances[np.arange(len(codes)), codes] = np.inf
        return points - positions[distances.argmin(axis=1)]

    @cached_property
    def _factor(self) -> Factor:
        return self.densities.factors[self.k].stretch(1 / self.estimation.moments.unit[self.densities.kept])

    @cached_property
    def _diagonal(self) -> Floats:
        """The part of the covariance that has no correlations."""
        is_diagonal = self.estimation.options.diagonal
        return (self.covariance.variances() if is_diagonal else self.covariance.ridge)[self.densities.kept]


def _correlated_shares(estimation: Estimation) -> Floats:
    """(n_classes,) how much of each class's scatter reaches the covariance with its correlations."""
    if estimation.options.shrinkage == "auto" and estimation.scatters is not None:
        return np.array([covariance.multiple for covariance in estimation.scatters])
    return np.full(len(estimation.moments.classes), 0.0 if estimation.options.diagonal else 1.0)
