"""The covariances on offer, and each sampled row's distances under them when it is left out.

Σ_k = (1 − γ)·M_k / a_k + γI, where M_k blends class k's scatter with the average scatter by the pooling λ,
and a_k blends their degrees of freedom alike. One eigendecomposition of M_k serves every shrinkage γ.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from discrimen.auto import settings
from discrimen.auto.learners.gaussians.standardised import Standardised
from discrimen.data.arrays import Floats, Indices, Mask
from discrimen.gaussian.covariance.conditional import conditionals
from discrimen.gaussian.covariance.factors import Factor
from discrimen.gaussian.density.quadratic import downdate
from discrimen.kernels.threads import row_blocks

_BLOCK_CELLS = 1 << 17


@dataclass(frozen=True)
class JudgedRows:
    """The sampled rows that candidates are judged on."""

    standardised: Standardised
    coordinates: Floats  # (n_rows, n_axes), NaN where missing
    codes: Indices
    frequencies: Floats
    removed: Floats  # the weight that leaves the moments with each row; 0 for one that is not in them
    outside: Floats | float = 0.0  # its squared distance from the span of the coordinates

    @cached_property
    def missing(self) -> Mask:
        return np.isnan(self.coordinates)

    @cached_property
    def dimensions(self) -> Indices:
        return len(self.standardised.kept) - self.missing.sum(axis=1)

    @cached_property
    def own(self) -> Floats:
        """(n_classes, n_rows) 1 where the class is the row's own."""
        return np.where(np.arange(len(self.standardised.means))[:, None] == self.codes, 1.0, 0.0)

    @cached_property
    def errors(self) -> Floats:
        """Each row's offset from its own class's mean."""
        return np.nan_to_num(self.coordinates - self.standardised.means[self.codes])

    @cached_property
    def counts(self) -> Floats:
        """(n_classes, n_rows) the weight of each class without the row."""
        return self.standardised.moments.weight[:, None] - self.own * self.removed

    @cached_property
    def stretch(self) -> Floats:
        """(n_rows,) how much farther a row is from its class's mean once it has left it."""
        weight = self.standardised.moments.weight[self.codes]
        return weight / (weight - self.removed)

    @cached_property
    def column_stretch(self) -> Floats:
        """(n_classes, n_axes) the same for a mean that rests on a column's observed values alone."""
        sampled = self.own * self.frequencies
        observed = (sampled @ ~self.missing) / np.maximum(sampled.sum(axis=1, keepdims=True), 1e-300)
        counts = np.maximum(observed * self.standardised.moments.weight[:, None], 2)
        return np.where(self.removed.any(), counts / (counts - 1), 1.0)


@dataclass(frozen=True)
class Family:
    """The candidates of one pooling."""

    standardised: Standardised
    pooling: float
    shrinkages: Floats

    @cached_property
    def scatters(self) -> Floats:
        """M_k, or a single one when it is fully pooled."""
        average: Floats = self.standardised.scatters.sum(axis=0, keepdims=True) / len(self.standardised.means)
        if self.pooling == 1:
            return average
        return (1 - self.pooling) * self.standardised.scatters + self.pooling * average

    @cached_property
    def freedom(self) -> Floats:
        own = np.maximum(self.standardised.moments.weight - 1, 0)
        return (1 - self.pooling) * own + self.pooling * own.mean()

    def factors(self, shrinkage: float) -> tuple[Factor, ...]:
        multiples = (1 - shrinkage) * _reciprocal(self.freedom[: len(self.scatters)])
        return self.standardised.factors(multiples[:, None, None] * self.scatters, shrinkage)

    def leave_one_out(self, rows: JudgedRows) -> tuple[Floats, Floats]:
        """Squared distances and log-determinants, each (n_shrinkages, n_classes, n_rows)."""
        n_classes, n_axes = self.standardised.means.shape
        values, vectors = np.linalg.eigh(self.scatters)
        vectors = np.broadcast_to(vectors, (n_classes, n_axes, n_axes))
        # The share of a row's scatter in M_k: first for a row of another class, then for one of its own.
        shares = self.pooling / n_classes + np.array([0, 1 - self.pooling])
        multiples = (1 - self.shrinkages[:, None]) * _reciprocal(self.freedom[:, None, None] - shares)
        variances = multiples[: len(values), ..., None] * np.maximum(values, 0)[:, None, None]
        # (n_classes, n_shrinkages, other or own, n_axes)
        shape = (n_classes, *variances.shape[1:])
        variances = np.broadcast_to(variances + self.shrinkages[:, None, None], shape)

        products, step = _complete_products, max(1, _BLOCK_CELLS // max(1, rows.errors.size))
        if rows.missing.any():
            products = _incomplete_products
        elif self.pooling == 1:
            products, step = _shared_products, n_classes
        blocks = [
            products(rows, block, vectors[block], variances[block]) for block in row_blocks(n_classes, step)
        ]
        uu, ue, ee, log_determinants = (np.concatenate(parts) for parts in zip(*blocks, strict=True))
        steps = _pick(multiples * shares, rows.own) * (rows.removed * rows.stretch)
        # Rounding, and missing values, can claim that a row takes away all the variance there is.
        steps = np.minimum(steps, (1 - 1e-12) / np.maximum(ee, 1e-300))
        distances, remainders = downdate(uu, ue, ee, steps)
        distances += rows.outside / self.shrinkages[:, None]
        return distances.swapaxes(0, 1), (log_determinants + np.log(remainders)).swapaxes(0, 1)


def on_offer(standardised: Standardised) -> dict[float, Floats]:
    """The shrinkages for each pooling. Light ones need many rows, and a covariance of its own three."""
    own, offers = standardised.moments.weight - 1, {}
    must_share = standardised.moments.form == "pooled" or not standardised.kept.size
    shrinkages = np.array(settings.SHRINKAGES)
    for pooling in (1.0,) if must_share else settings.POOLINGS:
        if pooling or own.min() > 2 - 1e-9:
            supported = (own.sum() if pooling else own.min()) >= 2 * len(standardised.kept) - 1e-9
            offers[pooling] = shrinkages if supported else shrinkages[shrinkages >= settings.SAFE_SHRINKAGE]
    return offers


def _reciprocal(freedom: Floats) -> Floats:
    return 1 / np.where(freedom > 1e-9, freedom, np.inf)


def _pick(other_or_own: Floats, own: Floats) -> Floats:
    """From (n_classes, n_shrinkages, 2) to (n_classes, n_shrinkages, n_rows)."""
    return np.where(own[:, None] > 0, other_or_own[..., 1:], other_or_own[..., :1])


def _complete_products(
    rows: JudgedRows, block: slice, vectors: Floats, variances: Floats
) -> tuple[Floats, ...]:
    """uᵀA⁻¹u, uᵀA⁻¹e, eᵀA⁻¹e and log|A| for a block of classes, each (n_block, n_shrinkages, n_rows).

    e is a row's offset from its own class's mean, and u from the scored class's mean without it.
    """
    own = rows.own[block, None] > 0
    errors = vectors.mT @ rows.errors.T
    offsets = vectors.mT @ rows.coordinates.T - vectors.mT @ rows.standardised.means[block, :, None]
    for_others, for_own = 1 / variances[:, :, 0], 1 / variances[:, :, 1]
    squared_errors = errors * errors
    own_ee = for_own @ squared_errors
    return (
        np.where(own, own_ee * rows.stretch**2, for_others @ (offsets * offsets)),
        np.where(own, own_ee * rows.stretch, for_others @ (offsets * errors)),
        np.where(own, own_ee, for_others @ squared_errors),
        _pick(np.log(variances).sum(axis=3), rows.own[block]),
    )


def _shared_products(
    rows: JudgedRows, block: slice, vectors: Floats, variances: Floats
) -> tuple[Floats, ...]:
    """The same for one covariance, where the squares can be multiplied out for all classes at once."""
    errors, points, means = (x @ vectors[0] for x in (rows.errors, rows.coordinates, rows.standardised.means))
    inverse, own = 1 / variances[0, :, 0], rows.own[:, None] > 0
    ee = inverse @ (errors * errors).T
    pulls = means[:, None] * inverse
    flat = pulls.reshape(-1, pulls.shape[2]) if pulls.size else np.empty((len(means) * len(inverse), 0))
    shape = (len(means), *ee.shape)
    uu = inverse @ (points * points).T - 2 * (flat @ points.T).reshape(shape) + (pulls @ means[:, :, None])
    ue = inverse @ (points * errors).T - (flat @ errors.T).reshape(shape)
    return (
        np.where(own, ee * rows.stretch**2, np.maximum(uu, 0)),
        np.where(own, ee * rows.stretch, ue),
        np.broadcast_to(ee, shape),
        np.broadcast_to(-np.log(inverse).sum(axis=1)[:, None], shape),
    )


def _incomplete_products(
    rows: JudgedRows, block: slice, vectors: Floats, variances: Floats
) -> tuple[Floats, ...]:
    """The same over the observed columns of each row."""
    n_block, n_shrinkages, _, n_axes = variances.shape
    own = rows.own[block] > 0
    offsets = np.nan_to_num(rows.coordinates - rows.standardised.means[block, None])
    offsets = np.where(own[..., None], offsets * rows.column_stretch[block, None], offsets)
    both = np.array([offsets, np.broadcast_to(rows.errors, offsets.shape)])
    which = 2 * np.arange(n_block)[:, None] + own
    results = np.empty((4, n_shrinkages, *own.shape))
    for g, (uu, ue, ee, log_determinants) in enumerate(results.swapaxes(0, 1)):
        precisions = vectors[:, None] / variances[:, g, :, None] @ vectors[:, None].mT
        pulls = both @ precisions[:, 0]
        for k, members in enumerate(own):
            pulls[:, k, members] = both[:, k, members] @ precisions[k, 1]
        (uu[:], ue[:]), ee[:] = np.vecdot(pulls[0], both), np.vecdot(pulls[1], rows.errors)
        log_determinants[:] = np.log(variances[:, g]).sum(axis=2).ravel()[which]
        for given in conditionals(rows.missing, precisions.reshape(-1, n_axes, n_axes), which):
            u, e = given.whiten(given.at(pulls))
            for products, a, b in ((uu, u, u), (ue, u, e), (ee, e, e)):
                products[:, given.rows] -= np.einsum("kin,kin->kn", a, b)
            log_determinants[:, given.rows] += given.log_determinants()
    results[0] = np.maximum(results[0], 0)
    return tuple(results.swapaxes(1, 2))
