"""Typicality from held-out rows, for the fits to which Hotelling's law does not apply.

Shrinking a covariance, ignoring its correlations or selecting its columns changes the law of a new row's
distance in a way that depends on the data. So each sampled row is measured from its own class without it.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from discrimen.data.arrays import EPSILON, Floats, Indices, block_rows
from discrimen.data.rows import Rows
from discrimen.data.sample import Sample
from discrimen.data.splits import split_sample
from discrimen.errors import InputError
from discrimen.gaussian.covariance.factors import Factor
from discrimen.gaussian.covariance.options import CovarianceOptions
from discrimen.gaussian.density.densities import Densities, Distances
from discrimen.gaussian.density.quadratic import downdate, mean_contraction, squares
from discrimen.gaussian.density.typicality import OwnClassDistribution
from discrimen.gaussian.fitting.estimate import Estimation
from discrimen.kernels.threads import row_blocks

Refit: TypeAlias = Callable[[Rows], tuple[Estimation, Densities]]


def distribution_by_refits(sample: Sample, weight: Floats, refit: Refit) -> OwnClassDistribution | None:
    """Repeat the whole fit without each fold. None if no row can be held out."""
    squared, dimensions = np.full(len(sample.rows), np.nan), np.ones(len(sample.rows), np.intp)
    for others, held, classes in split_sample(sample):
        with suppress(InputError):  # A fold may leave too few rows for a fit.
            estimation, densities = refit(others)
            distances = densities.distances(estimation.features.narrow(sample.rows.numbers[held]))
            contraction = mean_contraction(estimation.moments.weight)
            squared[held] = (distances.squared * contraction)[
                np.arange(len(held)), classes.searchsorted(sample.rows.labels.codes[held])
            ]
            dimensions[held] = len(densities.kept)
    return _distribution(sample.rows, weight, squared, dimensions)


def distribution_by_downdates(
    rows: Rows, estimation: Estimation, densities: Densities, floor: Floats
) -> OwnClassDistribution | None:
    """Take each row out of its class's mean and covariance in closed form, at the cost of scoring it once."""
    moments, kept = estimation.moments, densities.kept
    codes, squared, whole = rows.labels.codes, np.empty(len(rows)), _whole_shares(estimation)
    covariances = estimation.options.covariances(moments, estimation.scatters, floor)
    for k, (covariance, factor) in enumerate(zip(covariances, densities.factors, strict=True)):
        # Correlations take a row's change whole, and a diagonal or Ledoit and Wolf's ridge column by column.
        diagonal = covariance.variances() if estimation.options.diagonal else covariance.ridge
        sums = moments.within_squares if densities.shared else moments.scatters[k].diagonal()
        n_rows = moments.weight.sum() if densities.shared else moments.weight[k]
        without = _Downdate(
            estimation.options,
            moments.weight,
            whole,
            factor.stretch(1 / moments.unit[kept]),
            diagonal[kept],
            sums[kept],
            n_rows,
        )
        members = np.flatnonzero((codes == k) | densities.shared)
        for block in row_blocks(len(members), block_rows(len(kept))):
            part = rows.take(members[block])
            errors = densities.kept_columns((part.numbers - moments.mean[part.labels.codes]) / moments.unit)
            with np.errstate(all="ignore"):
                squared[members[block]] = without(errors, part.labels.codes, np.minimum(part.frequencies, 1))
    return _distribution(rows, moments.weight, squared, np.full(len(rows), len(kept)))


@dataclass(frozen=True)
class _Downdate:
    """One covariance, in the moments' units, ready to lose any one of the rows behind it."""

    options: CovarianceOptions
    weight: Floats  # (n_classes,)
    whole: Floats  # (n_classes,) from `_whole_shares`
    factor: Factor
    diagonal: Floats  # the part of its diagonal that changes column by column
    sums: Floats  # of squares, over its rows
    n_rows: float

    def __call__(self, errors: Floats, codes: Indices, removed: Floats) -> Floats:
        """Contracted distances without each row, whose offsets from their class means are `errors`."""
        options, weight = self.options, self.weight
        rest = np.where(weight[codes] > removed, weight[codes] - removed, np.nan)
        stretch, whole = weight[codes] / rest, self.whole[codes]
        own_multiples, pooled_multiple = options.blend(weight)
        multiples = options.unshrunk_share * (own_multiples[codes] + pooled_multiple)
        whitened = self.factor.whiten(errors)
        lengths = squares(whitened)
        distances, remainder = downdate(lengths, lengths, lengths, multiples * whole * removed * stretch)
        if (whole < 1).any():
            # A variance loses the row's square, and its divisor the row.
            lost = (removed * stretch)[:, None] * errors**2
            lost -= (self.sums - lost) * (removed / (self.n_rows - removed))[:, None]
            lost *= (multiples * (1 - whole))[:, None]
            solved = self.factor.pull_back(whitened) / remainder[:, None]
            left = np.where(self.diagonal > 0, 1 - lost / self.diagonal, 1).clip(min=EPSILON)
            distances = distances + (lost * solved**2 / left).sum(axis=1)
        return np.where(remainder > 0, distances, np.nan) * stretch**2 * mean_contraction(rest)


def _whole_shares(estimation: Estimation) -> Floats:
    """How much of each class's scatter reaches the covariance with its correlations."""
    moments, scatters = estimation.moments, estimation.scatters
    if estimation.options.shrinkage != "auto" or scatters is None:
        return np.full(len(moments.classes), float(not estimation.options.diagonal))
    shrunk, raw = (
        np.array([scatter.diagonal().sum() for scatter in parts])
        for parts in ([covariance.scatter for covariance in scatters], moments.scatters)
    )
    return shrunk / np.where(raw > 0, raw, 1)


def _distribution(
    rows: Rows, weight: Floats, contracted: Floats, dimensions: Indices
) -> OwnClassDistribution | None:
    judged = np.isfinite(contracted)
    if not judged.any():
        return None
    own = Distances(contracted[judged, None], np.zeros(1), dimensions[judged, None])
    distribution = OwnClassDistribution.fit(
        own, rows.labels.codes[judged], rows.frequencies[judged], len(weight)
    )
    return replace(distribution, contraction=distribution.contraction * mean_contraction(weight))
