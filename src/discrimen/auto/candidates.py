"""The covariances on offer, and each sampled row's distances under them when it is left out.

Σ_k = (1 − γ)·M_k / a_k + γI, where M_k blends class k's scatter with the average scatter by the pooling λ,
and a_k blends their degrees of freedom alike. One eigendecomposition of M_k serves every shrinkage γ.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from discrimen.auto.standardised import Standardised
from discrimen.data.arrays import Floats, Indices
from discrimen.data.gaps import Gaps
from discrimen.gaussian.covariance.factors import Factor
from discrimen.gaussian.covariance.factors.dense import project_out_gaps
from discrimen.gaussian.density.quadratic import squares
from discrimen.gaussian.fitting.leave_one_out import downdate
from discrimen.kernels.threads import row_blocks

_POOLINGS = (1.0, 0.8, 0.2, 0.0)
_SHRINKAGES = np.array([0.75, 0.25, 0.03, 1e-3, 1e-5])
_SAFE_SHRINKAGE = 0.03
_BLOCK_CELLS = 1 << 17


@dataclass(frozen=True)
class JudgedRows:
    """The sampled rows that candidates are judged on."""

    standardised: Standardised
    coordinates: Floats  # (n_rows, n_axes), NaN in gaps
    codes: Indices
    frequencies: Floats

    @cached_property
    def removed(self) -> Floats:
        return removed_weight(self.frequencies)

    @cached_property
    def gaps(self) -> Gaps:
        return Gaps(np.isnan(self.coordinates))

    @cached_property
    def dimensions(self) -> Indices:
        observed: Indices = len(self.standardised.kept) - self.gaps.missing.sum(axis=1)
        return observed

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
        """(n_classes, n_axes) the same with gaps, where a mean rests on the observed values alone."""
        sampled = self.own * self.frequencies
        observed = (sampled @ ~self.gaps.missing) / np.maximum(sampled.sum(axis=1, keepdims=True), 1e-300)
        counts = np.maximum(observed * self.standardised.moments.weight[:, None], 2)
        stretch: Floats = counts / (counts - 1)
        return stretch


@dataclass(frozen=True)
class Family:
    """The candidates of one pooling."""

    standardised: Standardised
    pooling: float

    @cached_property
    def scatters(self) -> Floats:
        """M_k, or a single one when it is fully pooled."""
        average: Floats = self.standardised.scatters.mean(axis=0, keepdims=True)
        if self.pooling == 1:
            return average
        return (1 - self.pooling) * self.standardised.scatters + self.pooling * average

    @cached_property
    def freedom(self) -> Floats:
        own = np.maximum(self.standardised.moments.weight - 1, 0)
        blended: Floats = (1 - self.pooling) * own + self.pooling * own.mean()
        return blended

    @cached_property
    def shrinkages(self) -> Floats:
        """Light shrinkage is on offer only where the rows can support it."""
        own = self.standardised.moments.weight - 1
        supported = (own.sum() if self.pooling else own.min()) >= 2 * len(self.standardised.kept)
        return _SHRINKAGES if supported else _SHRINKAGES[_SHRINKAGES >= _SAFE_SHRINKAGE]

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
        # (n_classes, n_shrinkages, other or own, n_axes)
        variances = (
            multiples[..., None] * np.maximum(values, 0)[:, None, None] + self.shrinkages[:, None, None]
        )

        products = _gappy_products if rows.gaps.groups else _complete_products
        step = max(1, _BLOCK_CELLS // max(1, rows.errors.size))
        blocks = [
            products(rows, block, vectors[block], variances[block]) for block in row_blocks(n_classes, step)
        ]
        uu, ue, ee, log_determinants = (np.concatenate(parts) for parts in zip(*blocks, strict=True))
        steps = _pick(multiples * shares, rows.own) * (rows.removed * rows.stretch)
        # Rounding, and gaps, can claim that a row takes away all the variance there is.
        steps = np.minimum(steps, (1 - 1e-12) / np.maximum(ee, 1e-300))
        distances, remainders = downdate(uu, ue, ee, steps)
        return distances.swapaxes(0, 1), (log_determinants + np.log(remainders)).swapaxes(0, 1)


def families(standardised: Standardised) -> list[Family]:
    """A class of one or two rows has no covariance of its own to offer."""
    tiny = standardised.moments.weight.min() < 3
    return [Family(standardised, pooling) for pooling in _POOLINGS if pooling or not tiny]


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


def _gappy_products(rows: JudgedRows, block: slice, vectors: Floats, variances: Floats) -> tuple[Floats, ...]:
    """The same over the observed columns of each row."""
    results = np.empty((4, *variances.shape[:2], len(rows.codes)))
    for i, k in enumerate(range(block.start, block.stop)):
        for is_own in (0, 1):
            chosen = np.flatnonzero(rows.own[k] == is_own)
            gaps, errors = Gaps(rows.gaps.missing[chosen]), rows.errors[chosen]
            offsets = np.nan_to_num(rows.coordinates[chosen] - rows.standardised.means[k])
            rotated = np.stack([offsets * rows.column_stretch[k] if is_own else offsets, errors]) @ vectors[i]
            for g, variance in enumerate(variances[i, :, is_own]):
                deviation = np.sqrt(variance)
                (u, e), growth = project_out_gaps(rotated / deviation, (vectors[i] / deviation).T, gaps)
                results[:, i, g, chosen] = (
                    squares(u),
                    (u * e).sum(axis=1),
                    squares(e),
                    np.log(variance).sum() + growth,
                )
    return tuple(results)


def removed_weight(frequencies: Floats) -> Floats:
    """The weight that leaving each row out removes.

    Whole numbers count copies, of which one leaves. Other weights say how much a row matters, and any
    part of it left behind would vouch for it.
    """
    are_counts = (np.abs(frequencies - frequencies.round()) < 1e-9).all() and (frequencies > 0.5).all()
    return np.ones(len(frequencies)) if are_counts else frequencies
