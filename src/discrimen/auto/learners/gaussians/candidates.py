"""The covariances on offer, and each sampled row's distances under them when it is left out.

Σ_k = (1 − γ)·M_k / a_k + γI, where M_k blends class k's scatter with the average scatter by the pooling λ,
and a_k blends their degrees of freedom alike. One eigendecomposition of M_k serves every shrinkage γ.

Leaving a row out changes a_k, and takes a multiple of eeᵀ from M_k, where e is the row's offset from its own
class's mean. With A the covariance before that term is taken away, and u the row's offset from class k's
mean without it, its distance follows from uᵀA⁻¹u, uᵀA⁻¹e and eᵀA⁻¹e (Sherman and Morrison).
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from discrimen.auto import settings
from discrimen.auto.learners.gaussians.standardised import Standardised
from discrimen.gaussian.covariance.conditional import conditionals
from discrimen.gaussian.covariance.factors import Factor
from discrimen.gaussian.density.quadratic import downdate
from discrimen.kernels.threads import row_blocks
from discrimen.rows.arrays import Floats, Indices, Mask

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
        """(n_rows,) how many columns each row has."""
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
        """(n_classes,) a_k."""
        own = np.maximum(self.standardised.moments.weight - 1, 0)
        return (1 - self.pooling) * own + self.pooling * own.mean()

    def factors(self, shrinkage: float) -> tuple[Factor, ...]:
        """Of each Σ_k, in the data's units."""
        multiples = (1 - shrinkage) * _reciprocal(self.freedom[: len(self.scatters)])
        return self.standardised.factors(multiples[:, None, None] * self.scatters, shrinkage)

    def leave_one_out(self, rows: JudgedRows) -> tuple[Floats, Floats]:
        """Squared distances and log-determinants, each (n_shrinkages, n_classes, n_rows)."""
        n_classes, n_axes = self.standardised.means.shape
        values, vectors = np.linalg.eigh(self.scatters)
        vectors = np.broadcast_to(vectors, (n_classes, n_axes, n_axes))

        # An axis of length 2 is for leaving out a row of another class, and then one of the class's own.
        shares_of_scatter = self.pooling / n_classes + np.array([0, 1 - self.pooling])
        freedom = self.freedom[:, None, None] - shares_of_scatter
        multiples = (1 - self.shrinkages[:, None]) * _reciprocal(freedom)
        # The eigenvalues of A: (n_classes, n_shrinkages, 2, n_axes).
        variances = multiples[: len(values), ..., None] * np.maximum(values, 0)[:, None, None]
        variances += self.shrinkages[:, None, None]
        variances = np.broadcast_to(variances, (n_classes, *variances.shape[1:]))

        products = self._products(rows, vectors, variances)
        steps = _pick(multiples * shares_of_scatter, rows.own) * (rows.removed * rows.stretch)
        # Rounding, and missing values, can claim that a row takes away all the variance there is.
        steps = np.minimum(steps, (1 - 1e-12) / np.maximum(products.ee, 1e-300))
        distances, determinant_ratios = downdate(products.uu, products.ue, products.ee, steps)
        distances += rows.outside / self.shrinkages[:, None]
        log_determinants = products.log_determinants + np.log(determinant_ratios)
        return distances.swapaxes(0, 1), log_determinants.swapaxes(0, 1)

    def _products(self, rows: JudgedRows, vectors: Floats, variances: Floats) -> "_Products":
        is_complete = not rows.missing.any()
        if is_complete and self.pooling == 1:
            return _shared_products(rows, vectors[0], variances[0, :, 0])
        of_classes = _complete_products if is_complete else _incomplete_products
        classes_at_once = max(1, _BLOCK_CELLS // max(1, rows.errors.size))
        blocks = [
            of_classes(rows, classes, vectors[classes], variances[classes])
            for classes in row_blocks(len(vectors), classes_at_once)
        ]
        return _Products(*map(np.concatenate, zip(*blocks, strict=True)))


def on_offer(standardised: Standardised) -> dict[float, Floats]:
    """The shrinkages for each pooling. Light ones need many rows, and a covariance of its own three."""
    class_freedom = standardised.moments.weight - 1
    must_share = standardised.moments.form == "pooled" or not standardised.kept.size
    shrinkages = np.array(settings.SHRINKAGES)
    offers = {}
    for pooling in (1.0,) if must_share else settings.POOLINGS:
        if pooling == 0 and class_freedom.min() < 2 - 1e-9:
            continue
        freedom = class_freedom.sum() if pooling else class_freedom.min()
        has_many_rows = freedom >= 2 * len(standardised.kept) - 1e-9
        offers[pooling] = shrinkages if has_many_rows else shrinkages[shrinkages >= settings.SAFE_SHRINKAGE]
    return offers


def _reciprocal(freedom: Floats) -> Floats:
    """Zero where there is no freedom, and so no scatter."""
    return 1 / np.where(freedom > 1e-9, freedom, np.inf)


def _pick(other_or_own: Floats, own: Floats) -> Floats:
    """From (n_classes, n_shrinkages, 2) to (n_classes, n_shrinkages, n_rows)."""
    return np.where(own[:, None] > 0, other_or_own[..., 1:], other_or_own[..., :1])


class _Products(NamedTuple):
    """Each is (n_classes, n_shrinkages, n_rows)."""

    uu: Floats  # uᵀA⁻¹u
    ue: Floats  # uᵀA⁻¹e
    ee: Floats  # eᵀA⁻¹e
    log_determinants: Floats  # log|A|


def _complete_products(rows: JudgedRows, classes: slice, vectors: Floats, variances: Floats) -> _Products:
    """For some classes, as sums along the eigenvectors. For a row's own class, u is e stretched."""
    is_own = rows.own[classes, None] > 0
    errors = vectors.mT @ rows.errors.T
    offsets = vectors.mT @ rows.coordinates.T - vectors.mT @ rows.standardised.means[classes, :, None]
    squared_errors = errors * errors
    for_others = 1 / variances[:, :, 0]
    own_ee = (1 / variances[:, :, 1]) @ squared_errors
    return _Products(
        uu=np.where(is_own, own_ee * rows.stretch**2, for_others @ (offsets * offsets)),
        ue=np.where(is_own, own_ee * rows.stretch, for_others @ (offsets * errors)),
        ee=np.where(is_own, own_ee, for_others @ squared_errors),
        log_determinants=_pick(np.log(variances).sum(axis=3), rows.own[classes]),
    )


def _shared_products(rows: JudgedRows, vectors: Floats, variances: Floats) -> _Products:
    """For one covariance, where u = x − μ can be multiplied out for all classes at once.

    `variances` is (n_shrinkages, n_axes).
    """
    errors = rows.errors @ vectors
    points = rows.coordinates @ vectors
    means = rows.standardised.means @ vectors
    inverse = 1 / variances
    scaled_means = means[:, None] * inverse

    ee = inverse @ (errors * errors).T
    means_by_points = np.tensordot(scaled_means, points.T, 1)
    uu = inverse @ (points * points).T - 2 * means_by_points + scaled_means @ means[:, :, None]
    ue = inverse @ (points * errors).T - np.tensordot(scaled_means, errors.T, 1)
    is_own = rows.own[:, None] > 0
    return _Products(
        uu=np.where(is_own, ee * rows.stretch**2, np.maximum(uu, 0)),
        ue=np.where(is_own, ee * rows.stretch, ue),
        ee=np.broadcast_to(ee, uu.shape),
        log_determinants=np.broadcast_to(np.log(variances).sum(axis=1)[:, None], uu.shape),
    )


def _incomplete_products(rows: JudgedRows, classes: slice, vectors: Floats, variances: Floats) -> _Products:
    """For some classes, over the observed columns of each row. `conditional.py` has the formulas."""
    n_classes, n_shrinkages, _, n_axes = variances.shape
    is_own = rows.own[classes] > 0
    offsets = np.nan_to_num(rows.coordinates - rows.standardised.means[classes, None])
    offsets = np.where(is_own[..., None], offsets * rows.column_stretch[classes, None], offsets)
    u_and_e = np.array([offsets, np.broadcast_to(rows.errors, offsets.shape)])
    # Each class has two matrices: for the rows of other classes, and for its own.
    matrix_of_row = 2 * np.arange(n_classes)[:, None] + is_own

    products = _Products(*np.empty((4, n_classes, n_shrinkages, len(rows.codes))))
    for j in range(n_shrinkages):
        precisions = (vectors[:, None] / variances[:, j, :, None]) @ vectors[:, None].mT
        times_precision = u_and_e @ precisions[:, 0]
        for k, members in enumerate(is_own):
            times_precision[:, k, members] = u_and_e[:, k, members] @ precisions[k, 1]

        # First as if the missing cells were zeros, and then less what they contribute.
        uu, ue = np.vecdot(times_precision[0], u_and_e)
        ee = np.vecdot(times_precision[1], rows.errors)
        log_determinants = np.log(variances[:, j]).sum(axis=2).ravel()[matrix_of_row]
        for given in conditionals(rows.missing, precisions.reshape(-1, n_axes, n_axes), matrix_of_row):
            u, e = given.whiten(given.at(times_precision))
            uu[:, given.rows] -= np.einsum("kin,kin->kn", u, u)
            ue[:, given.rows] -= np.einsum("kin,kin->kn", u, e)
            ee[:, given.rows] -= np.einsum("kin,kin->kn", e, e)
            log_determinants[:, given.rows] += given.log_determinants()

        products.uu[:, j] = np.maximum(uu, 0)
        products.ue[:, j] = ue
        products.ee[:, j] = ee
        products.log_determinants[:, j] = log_determinants
    return products
