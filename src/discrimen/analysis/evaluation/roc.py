"""How well a class's probability ranks its rows above the rest: the ROC curve and the area under it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from discrimen.analysis.evaluation.ranks import Ranking
from discrimen.analysis.shares import Z, cluster_variance, ratio, wilson
from discrimen.bayes.posterior import logit, sigmoid
from discrimen.data.arrays import Floats, Indices

_QUANTILES = np.linspace(0, 1, 61)
# A curve keeps the points that answer for these thresholds exactly.
THRESHOLDS = np.concatenate([np.geomspace(1e-4, 0.01, 20, endpoint=False), np.arange(1, 100) / 100])
_JUST_UNDER = 1 - 1e-9
_THRESHOLD_LOGITS = logit(THRESHOLDS * _JUST_UNDER)


@dataclass(frozen=True, eq=False)
class Roc:
    """Points of one class's ROC curve, which flags the rows whose probability reaches a threshold.

    Attributes
    ----------
    thresholds, sensitivity, specificity : ndarray of shape (n_points,)
        From flagging every row to flagging none, at an infinite threshold.
    """

    thresholds: Floats
    sensitivity: Floats
    specificity: Floats

    def reaching(self, thresholds: Floats) -> Indices:
        """The points that flag the rows whose probability is at least each threshold."""
        return np.searchsorted(self.thresholds, thresholds * _JUST_UNDER)


def roc_of(ranking: Ranking) -> Roc:
    logits, below = ranking.logits, _shares_below(ranking)
    spread = [np.searchsorted(side, _QUANTILES) for side in below]
    kept = np.unique(np.concatenate([*spread, np.searchsorted(logits, _THRESHOLD_LOGITS), [len(logits)]]))
    return Roc(np.append(sigmoid(logits[kept[:-1]]), np.inf), 1 - below[1, kept], below[0, kept])


def _shares_below(ranking: Ranking) -> Floats:
    """(2, n_logits + 1) the shares of the other rows, and of the class's own, under each logit and in all."""
    running = np.zeros((2, len(ranking.logits) + 1))
    ranking.counts.cumsum(axis=1, out=running[:, 1:])
    return ratio(running, running[:, -1:])


class Area(NamedTuple):
    auc: float
    interval: tuple[float, float]
    delong: tuple[float, float]
    influences: Floats  # (2, n_logits) how far a row of worth 1 moves the area

    @classmethod
    def of(cls, ranking: Ranking) -> "Area":
        """DeLong's variance, and over clusters Obuchowski's, in a normal interval and in Wilson's.

        With few misranked rows that variance is far too small. So for Wilson's, each side gets one more
        misranked row's worth of it, halfway between the least and the most that such a row can bring.
        """
        below, totals = _shares_below(ranking), ranking.counts.sum(axis=1)
        # The share of the opposite side that a row is rightly ranked against, with ties as half.
        placements = (below[::-1, :-1] + below[::-1, 1:]) / 2
        placements[0] = 1 - placements[0]
        auc = float(np.clip(ratio(ranking.counts[1] @ placements[1], totals[1]), 0, 1))
        influences = ratio(placements - auc, totals[:, None])
        sizes = totals * ratio(totals, ranking.squares.sum(axis=1))  # as so many rows of one worth
        spreads = np.einsum("sl,sl,sl->s", ranking.squares, influences, influences)
        variance, design_effect = spreads @ ratio(sizes, sizes - 1), np.float64(1)
        if ranking.is_clustered:
            residuals = ranking.by_cluster(influences)
            clustered = np.maximum(variance, cluster_variance(residuals, len(residuals)))
            # An area of 0 or 1 shows no variance, so there each cluster counts as one row.
            cluster_sizes = ranking.by_cluster(np.ones_like(influences))
            whole = cluster_sizes @ cluster_sizes / ranking.squares.sum()
            variance, design_effect = clustered, clustered / variance if variance > 0 else whole
        misranked = sizes * auc * (1 - auc)
        relative = (spreads * sizes**2 + 0.5) / (misranked + 1)
        as_rows = 1 / (design_effect * (relative / sizes).sum())
        low, high = wilson(np.asarray(auc), np.asarray(as_rows)).tolist()
        normal_low, normal_high = np.clip(auc + Z * np.sqrt(variance) * np.array([-1, 1]), 0, 1).tolist()
        return cls(auc, (low, high), (normal_low, normal_high), influences)
