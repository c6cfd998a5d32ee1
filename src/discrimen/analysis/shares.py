"""Shares and means of rows, and their 95% intervals, where rows differ in worth or come in clusters."""

from typing import NamedTuple

import numpy as np

from discrimen.data.arrays import Floats

Z = 1.959963984540054  # the normal quantile of a 95% interval


class Share(NamedTuple):
    value: Floats
    interval: Floats  # with the two ends on the last axis

    @classmethod
    def of(cls, hits: Floats, misses: Floats, heaviest: tuple[Floats | float, Floats | float]) -> "Share":
        """Wilson's interval for the counts of independent rows that would be as precise, put in their worths.

        `hits` and `misses` are (2, n_clusters, …): the rows' worths summed, and then their squares summed.
        `heaviest` is the most that one more row could be worth on each side, even if none has been seen.
        """
        (hit, hit_squares), (miss, miss_squares) = hits.sum(axis=1), misses.sum(axis=1)
        share = ratio(hit, hit + miss)
        hit_worth = ratio(hit_squares + heaviest[0] ** 2, hit + heaviest[0])
        miss_worth = ratio(miss_squares + heaviest[1] ** 2, miss + heaviest[1])
        design_effect: Floats | float = 1.0
        if hits.shape[1] > 1:
            sizes = hits[0] + misses[0]
            # A share of none or all shows no variance, so there each cluster counts as one row.
            design_effect = np.where(
                (hit > 0) & (miss > 0),
                ratio(
                    cluster_variance(hits[0] - share * sizes, (sizes > 0).sum(axis=0)),
                    hit_squares * (1 - share) ** 2 + miss_squares * share**2,
                ),
                ratio((sizes**2).sum(axis=0), hit_squares + miss_squares),
            ).clip(min=1)
        n_hits, n_misses = hit / hit_worth / design_effect, miss / miss_worth / design_effect
        # Unequal worths magnify the step from one count to the next, hence a continuity correction.
        step = (1 - np.minimum(hit_worth / miss_worth, miss_worth / hit_worth)) / 2

        def lower(n_own: Floats, relative_worth: Floats) -> Floats:
            low = _lower(ratio(np.maximum(n_own - step, 0), n_hits + n_misses), n_hits + n_misses)
            return ratio(low * relative_worth, low * relative_worth + 1 - low)

        ends = lower(n_hits, hit_worth / miss_worth), 1 - lower(n_misses, miss_worth / hit_worth)
        return cls(share, np.stack(ends, axis=-1))


def wilson(share: Floats, n_rows: Floats) -> Floats:
    return np.stack([_lower(share, n_rows), 1 - _lower(1 - share, n_rows)], axis=-1)


def mean_interval(powers: Floats, worth: Floats, steps: Floats) -> tuple[float, float]:
    """`powers` (n_clusters, n_classes, 3) sums 1, the value and its square; the rows' worths sum to 1.

    A rare, costly row may not have been seen. So each end allows, as Wilson's interval does, for a few more
    rows that each move the mean by one of the `steps`: down, and up.
    """
    with np.errstate(invalid="ignore"):  # An infinite value leaves no interval.
        counts, sums, squares = powers.transpose(2, 0, 1)
        mean = (sums @ worth).sum()
        variance = max(((squares - 2 * mean * sums + mean**2 * counts) @ worth**2).sum(), 0)
        if len(powers) > 1:
            clustered = cluster_variance((sums - mean * counts) @ worth, int((counts @ worth > 0).sum()))
            steps = steps * (np.maximum(clustered / variance, 1) ** 0.5 if variance else 1)
            variance = np.maximum(variance, clustered)
        down, up = Z * np.sqrt(variance + (Z * steps) ** 2)
        return float(mean - down), float(mean + up)


def cluster_variance(residuals: Floats, n_clusters: Floats | int) -> Floats:
    """Of a sum over clusters, widened so that Z deviations reach Student's quantile. NaN for one cluster."""
    from scipy.special import stdtrit

    freedom = np.where(np.greater(n_clusters, 1), np.subtract(n_clusters, 1.0), np.nan)
    return (residuals**2).sum(axis=0) * (1 + 1 / freedom) * (stdtrit(freedom, 0.975) / Z) ** 2


def ratio(top: Floats, bottom: Floats) -> Floats:
    """NaN where there is nothing to divide by."""
    return top / np.where(bottom > 0, bottom, np.nan)


def _lower(p: Floats, n: Floats) -> Floats:
    # This form of the bound is exactly 0 at 0.
    return 2 * n * p**2 / (2 * n * p + Z**2 + Z * np.sqrt(Z**2 + 4 * n * p * (1 - p)))
