"""Shares and means of rows with their 95% intervals, where rows have unequal weights or come in clusters.

A *weight* here is a sampling weight: what a row counts for once its class is reweighted to a prior. A
*cluster* is a set of rows that may not be taken as independent. Rows without groups are all in one.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from discrimen.rows.arrays import Floats

Z = 1.959963984540054  # the normal quantile of a 95% interval


class Estimate(NamedTuple):
    """A figure and the ends of its 95% interval: three numbers, or three arrays of one shape."""

    value: Any
    low: Any
    high: Any

    @classmethod
    def stack(cls, estimates: Sequence["Estimate"]) -> Self:
        return cls(*np.array(estimates, np.float64).T)

    @property
    def interval(self) -> Any:
        """A pair of numbers, or for arrays an array with the two ends on its last axis."""
        if np.ndim(self.value):
            return np.stack([self.low, self.high], axis=-1)
        return float(self.low), float(self.high)

    def at(self, index: Any = ()) -> "Estimate":
        """One entry, as plain numbers."""
        return Estimate(*(float(np.asarray(part)[index]) for part in self))

    def widened(self, factor: float) -> "Estimate":
        low = self.value - factor * (self.value - self.low)
        high = self.value + factor * (self.high - self.value)
        return Estimate(self.value, low, high)


UNDEFINED = Estimate(np.nan, np.nan, np.nan)


class WeightSums(NamedTuple):
    """The weights of the rows on one side of a share, such as the hits or the misses."""

    by_cluster: Floats  # (n_clusters, …)
    squares: Floats | float  # (…) the squared weights, summed over all clusters
    largest: Floats | float  # the most that one more row could weigh, even if none has been seen

    @classmethod
    def of_counts(cls, counts: Floats) -> Self:
        """For (n_clusters, …) counts of rows that all weigh the same."""
        return cls(counts, counts.sum(axis=0), 1.0)

    @classmethod
    def of_classes(cls, counts: Floats, class_weights: Floats, largest: Floats | float) -> Self:
        """For (n_clusters, n_classes, width) counts of rows that weigh as their true class does."""
        return cls(class_weights @ counts, class_weights**2 @ counts.sum(axis=0), largest)

    @property
    def total(self) -> Floats:
        return self.by_cluster.sum(axis=0)

    @property
    def typical_weight(self) -> Floats:
        """Kish's Σw² / Σw, with one more row of the largest weight."""
        return ratio(np.add(self.squares, np.square(self.largest)), self.total + self.largest)


def estimate_share(hits: WeightSums, misses: WeightSums) -> Estimate:
    """hits / (hits + misses), with Wilson's interval for the independent rows that would be as precise."""
    share = ratio(hits.total, hits.total + misses.total)
    design_effect = _design_effect(hits, misses, share)
    n_hits = hits.total / hits.typical_weight / design_effect
    n_misses = misses.total / misses.typical_weight / design_effect
    n_rows = n_hits + n_misses
    relative_weight = hits.typical_weight / misses.typical_weight

    # Unequal weights magnify the step from one count to the next, hence a continuity correction.
    correction = (1 - np.minimum(relative_weight, 1 / relative_weight)) / 2

    def lower_end(n_own: Floats, own_weight: Floats) -> Floats:
        """The lower bound on one side's share of the weight, where a row of the other side weighs 1."""
        share_of_rows = ratio(np.maximum(n_own - correction, 0), n_rows)
        least_share_of_rows = _wilson_low(share_of_rows, n_rows)
        least_weight = least_share_of_rows * own_weight
        return ratio(least_weight, least_weight + 1 - least_share_of_rows)

    low = lower_end(n_hits, relative_weight)
    # The share of hits is highest where that of misses is lowest.
    high = 1 - lower_end(n_misses, 1 / relative_weight)
    return Estimate(share, low, high)


def _design_effect(hits: WeightSums, misses: WeightSums, share: Floats) -> Floats | float:
    """The variance of a share between clusters over that of independent rows, and at least 1."""
    if len(hits.by_cluster) == 1:
        return 1.0
    sizes = hits.by_cluster + misses.by_cluster
    clustered = cluster_variance(hits.by_cluster - share * sizes, (sizes > 0).sum(axis=0))
    independent = hits.squares * (1 - share) ** 2 + misses.squares * share**2

    # A share of none or all shows no variance, so there each cluster counts as one row.
    as_single_rows = ratio((sizes**2).sum(axis=0), np.add(hits.squares, misses.squares))
    varies = (hits.total > 0) & (misses.total > 0)
    return np.where(varies, ratio(clustered, independent), as_single_rows).clip(min=1)


def estimate_mean(powers: Floats, class_weights: Floats, steps: Floats) -> Estimate:
    """A mean over rows, from (n_clusters, n_classes, 3) sums of 1, of the value and of its square.

    The rows' weights must sum to 1. A rare, costly row may not have been seen. So each end allows, as
    Wilson's interval does, for a few more rows that each move the mean by one of the `steps`: down, and up.
    """
    counts, sums, squares = powers.transpose(2, 0, 1)
    with np.errstate(invalid="ignore"):  # An infinite value leaves no interval.
        mean = (sums @ class_weights).sum()
        squared_deviations = squares - 2 * mean * sums + mean**2 * counts
        variance = max((squared_deviations @ class_weights**2).sum(), 0)
        if len(powers) > 1:
            n_clusters = int((counts @ class_weights > 0).sum())
            clustered = cluster_variance((sums - mean * counts) @ class_weights, n_clusters)
            if variance:
                steps = steps * np.sqrt(np.maximum(clustered / variance, 1))
            variance = np.maximum(variance, clustered)
        down, up = Z * np.sqrt(variance + (Z * steps) ** 2)
        return Estimate(float(mean), float(mean - down), float(mean + up))


def cluster_variance(residuals: Floats, n_clusters: Floats | int) -> Floats:
    """The variance of a sum over n clusters: n / (n − 1) · Σ residual², or NaN for one cluster.

    It is multiplied by (t / Z)², so that a caller who takes Z deviations gets Student's interval.
    """
    from scipy.special import stdtrit

    freedom = np.where(np.greater(n_clusters, 1), np.subtract(n_clusters, 1.0), np.nan)
    unbiased = (residuals**2).sum(axis=0) * (1 + 1 / freedom)
    return unbiased * (stdtrit(freedom, 0.975) / Z) ** 2


def wilson(share: Floats, n_rows: Floats) -> Floats:
    """Wilson's score interval, with its two ends on the last axis."""
    return np.stack([_wilson_low(share, n_rows), 1 - _wilson_low(1 - share, n_rows)], axis=-1)


def _wilson_low(p: Floats, n: Floats) -> Floats:
    # This form of the bound is exactly 0 at 0.
    return 2 * n * p**2 / (2 * n * p + Z**2 + Z * np.sqrt(Z**2 + 4 * n * p * (1 - p)))


def ratio(top: Floats, bottom: Floats) -> Floats:
    """top / bottom, or NaN where there is nothing to divide by."""
    return top / np.where(bottom > 0, bottom, np.nan)
