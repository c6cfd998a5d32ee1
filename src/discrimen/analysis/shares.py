"""Shares of rows and their 95% intervals, where rows differ in worth or come in clusters."""

from typing import NamedTuple

import numpy as np

from discrimen.data.arrays import Floats

Z = 1.959963984540054  # the normal quantile of a 95% interval


class Share(NamedTuple):
    value: Floats
    interval: Floats  # with the two ends on the last axis

    @classmethod
    def of(cls, hits: Floats, misses: Floats) -> "Share":
        """Wilson's interval, for the number of equal and independent rows that would be as precise.

        Both arguments are (2, n_clusters, …): the rows' worths summed, and then their squares summed.
        """
        (hit, hit_squares), (miss, miss_squares) = hits.sum(axis=1), misses.sum(axis=1)
        share = ratio(hit, hit + miss)
        # A share of none or all shows no variance, so there only the worths say how precise it is.
        is_mixed, spread = (hit > 0) & (miss > 0), hit * miss
        n = np.where(
            is_mixed,
            ratio(spread, hit_squares * (1 - share) ** 2 + miss_squares * share**2),
            ratio((hit + miss) ** 2, hit_squares + miss_squares),
        )
        if hits.shape[1] > 1:
            sizes = hits[0] + misses[0]
            variance = cluster_variance(hits[0] - share * sizes, (sizes > 0).sum(axis=0))
            clustered = np.where(
                is_mixed,
                spread / np.maximum(variance, np.finfo(np.float64).eps * spread + np.finfo(np.float64).tiny),
                ratio((hit + miss) ** 2, (sizes**2).sum(axis=0)),
            )
            n = np.minimum(n, clustered)
        return cls(share, np.stack([_lower(share, n), 1 - _lower(1 - share, n)], axis=-1))


def cluster_variance(residuals: Floats, n_clusters: Floats | int) -> Floats:
    """Of a sum over clusters, widened so that Z deviations reach Student's quantile. NaN for one cluster."""
    from scipy.special import stdtrit

    freedom = np.where(np.greater(n_clusters, 1), np.subtract(n_clusters, 1.0), np.nan)
    variance: Floats = (residuals**2).sum(axis=0) * (1 + 1 / freedom) * (stdtrit(freedom, 0.975) / Z) ** 2
    return variance


def ratio(top: Floats, bottom: Floats) -> Floats:
    """NaN where there is nothing to divide by."""
    quotient: Floats = top / np.where(bottom > 0, bottom, np.nan)
    return quotient


def _lower(p: Floats, n: Floats) -> Floats:
    # This form of the bound is exactly 0 at 0.
    bound: Floats = 2 * n * p**2 / (2 * n * p + Z**2 + Z * np.sqrt(Z**2 + 4 * n * p * (1 - p)))
    return bound
