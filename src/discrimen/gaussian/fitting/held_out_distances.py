"""Typicality from held-out rows, for the fits to which Hotelling's T² does not apply.

Shrinking a covariance, ignoring its correlations or selecting its columns changes a new row's distance
distribution in a way that depends on the data. So each sampled row is measured from its own class without it.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from discrimen.data.arrays import EPSILON, Floats, Indices, block_rows
from discrimen.data.rows import Rows
from discrimen.data.sample import Sample
from discrimen.data.splits import split_sample
from discrimen.errors import InputError
from discrimen.gaussian.covariance.covariance import Covariance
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
            contracted = distances.squared * mean_contraction(estimation.moments.weight)
            own = classes.searchsorted(sample.rows.labels.codes[held])
            squared[held] = contracted[np.arange(len(held)), own]
            dimensions[held] = len(densities.kept)
    return _distribution(sample.rows, weight, squared, dimensions)


def distribution_by_downdates(
    rows: Rows, estimation: Estimation, densities: Densities, floor: Floats
) -> OwnClassDistribution | None:
    """Take each row out of its class's mean and covariance in closed form, at the cost of scoring it once."""
    squared, whole_shares = np.empty(len(rows)), _whole_shares(estimation)
    for k, covariance in enumerate(estimation.covariances(floor)):
        members = np.flatnonzero((rows.labels.codes == k) | densities.shared)
        without = _downdater(estimation, densities, k, covariance, whole_shares)
        for block in row_blocks(len(members), block_rows(len(densities.kept))):
            with np.errstate(all="ignore"):
                squared[members[block]] = without(rows.take(members[block]))
    return _distribution(rows, estimation.moments.weight, squared, np.full(len(rows), len(densities.kept)))


def _downdater(
    estimation: Estimation, densities: Densities, k: int, covariance: Covariance, whole_shares: Floats
) -> Callable[[Rows], Floats]:
    """From rows behind covariance k, to the contracted distance of each without it."""
    moments, options, kept = estimation.moments, estimation.options, densities.kept
    weight, factor = moments.weight, densities.factors[k].stretch(1 / moments.unit[kept])
    # Correlations take a row's change whole, and a diagonal or Ledoit and Wolf's ridge column by column.
    diagonal = (covariance.variances() if options.diagonal else covariance.ridge)[kept]
    sums = (moments.within_squares if densities.shared else moments.scatters[k].diagonal())[kept]
    n_rows = weight.sum() if densities.shared else weight[k]
    own_multiples, pooled_multiple = options.blend(weight)

    def without(rows: Rows) -> Floats:
        codes, removed = rows.labels.codes, np.minimum(rows.frequencies, 1)
        errors = densities.kept_columns((rows.numbers - moments.mean[codes]) / moments.unit)
        rest = np.where(weight[codes] > removed, weight[codes] - removed, np.nan)
        stretch, whole = weight[codes] / rest, whole_shares[codes]
        multiples = options.unshrunk_share * (own_multiples[codes] + pooled_multiple)
        whitened = factor.whiten(errors)
        lengths = squares(whitened)
        distances, remainder = downdate(lengths, lengths, lengths, multiples * whole * removed * stretch)
        if (whole < 1).any():
            # A variance loses the row's square, and its divisor the row.
            lost = (removed * stretch)[:, None] * errors**2
            lost -= (sums - lost) * (removed / (n_rows - removed))[:, None]
            lost *= (multiples * (1 - whole))[:, None]
            solved = factor.pull_back(whitened) / remainder[:, None]
            left = np.where(diagonal > 0, 1 - lost / diagonal, 1).clip(min=EPSILON)
            distances = distances + (lost * solved**2 / left).sum(axis=1)
        return np.where(remainder > 0, distances, np.nan) * stretch**2 * mean_contraction(rest)

    return without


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
