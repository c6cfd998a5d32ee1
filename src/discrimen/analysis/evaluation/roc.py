"""How well a class's probability ranks its rows above the rest.

That is the ROC curve, the precision-recall curve, the area under each, and the gains by decile.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from discrimen.analysis.evaluation.ranks import OTHERS, OWN, Ranking
from discrimen.analysis.shares import Estimate, Z, ratio, wilson
from discrimen.bayes.posterior import logit, sigmoid
from discrimen.results.display import Result, TextTable, decimals, percent
from discrimen.rows.arrays import Floats, Indices

# A curve keeps a point at these quantiles of the rows.
_QUANTILES = np.linspace(0, 1, 61)
# The ROC curve also keeps the points that answer for these thresholds exactly.
THRESHOLDS = np.concatenate([np.geomspace(1e-4, 0.01, 20, endpoint=False), np.arange(1, 100) / 100])
_JUST_UNDER = 1 - 1e-9
_THRESHOLD_LOGITS = logit(THRESHOLDS * _JUST_UNDER)
_DECILES = np.arange(1, 11) / 10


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

    @classmethod
    def of(cls, ranking: Ranking) -> Self:
        below = _shares_below(ranking)
        at_quantiles = [np.searchsorted(side, _QUANTILES) for side in below]
        at_thresholds = np.searchsorted(ranking.logits, _THRESHOLD_LOGITS)
        past_the_last = [len(ranking.logits)]
        kept = np.unique(np.concatenate([*at_quantiles, at_thresholds, past_the_last]))
        thresholds = np.append(sigmoid(ranking.logits[kept[:-1]]), np.inf)
        return cls(thresholds, 1 - below[OWN, kept], below[OTHERS, kept])

    def reaching(self, thresholds: Floats) -> Indices:
        """The points that flag the rows whose probability is at least each threshold."""
        return np.searchsorted(self.thresholds, thresholds * _JUST_UNDER)


@dataclass(frozen=True, eq=False)
class PrecisionRecall:
    """Points of one class's precision-recall curve.

    Attributes
    ----------
    thresholds, precision, recall : ndarray of shape (n_points,)
        From the highest threshold that finds all of the class to the highest that finds any.
    """

    thresholds: Floats
    precision: Floats
    recall: Floats

    @classmethod
    def of(cls, ranking: Ranking) -> Self:
        false_alarms, hits = ranking.at_prevalence().flagged()
        with_own_rows = np.flatnonzero(ranking.counts[OWN])
        if not with_own_rows.size:
            return cls(np.empty(0), np.empty(0), np.empty(0))
        spread_evenly = np.unique((_QUANTILES * (len(with_own_rows) - 1)).round()).astype(np.intp)
        kept = with_own_rows[spread_evenly]
        precision = ratio(hits[kept], hits[kept] + false_alarms[kept])
        return cls(sigmoid(ranking.logits[kept]), precision, ratio(hits[kept], hits[0]))


class Area(NamedTuple):
    """The area under a ROC curve."""

    estimate: Estimate
    delong: tuple[float, float]  # DeLong's normal interval, clipped to 0 and 1
    influences: Floats  # (2, n_logits) how far a row of weight 1 moves the area

    @classmethod
    def of(cls, ranking: Ranking) -> "Area":
        """With DeLong's variance, and over clusters Obuchowski's.

        With few misranked rows that variance is far too small. So for Wilson's interval, each side gets one
        more misranked row, which adds half of the most that such a row can.
        """
        totals = ranking.counts.sum(axis=1)
        below = _shares_below(ranking)
        below_with_half_the_ties = (below[:, :-1] + below[:, 1:]) / 2

        # A row's placement is the share of the opposite side that it is rightly ranked against.
        placements = np.array([1 - below_with_half_the_ties[OWN], below_with_half_the_ties[OTHERS]])
        auc = float(np.clip(ratio(ranking.counts[OWN] @ placements[OWN], totals[OWN]), 0, 1))
        influences = ratio(placements - auc, totals[:, None])

        sizes = ranking.effective_sizes
        variances = (ranking.squares * influences**2).sum(axis=1)
        variance = float(variances @ ratio(sizes, sizes - 1))
        design_effect = ranking.design_effect(influences, variance)
        half_width = Z * np.sqrt(variance * design_effect)
        delong = float(np.clip(auc - half_width, 0, 1)), float(np.clip(auc + half_width, 0, 1))

        # Each side's sum of squared deviations: as seen, and if every placement were 0 or 1.
        seen_squares = variances * sizes**2
        binomial_squares = sizes * auc * (1 - auc)
        over_binomial = (seen_squares + 0.5) / (binomial_squares + 1)
        # A plain share of this many rows would have the same variance as the area.
        n_rows = 1 / (design_effect * (over_binomial / sizes).sum())
        return cls(_with_wilson(auc, n_rows), delong, influences)

    @property
    def auc(self) -> float:
        return self.estimate.value

    @property
    def interval(self) -> tuple[float, float]:
        return self.estimate.interval


class AveragePrecision(NamedTuple):
    """The mean, over the rows of a class, of the precision at each one's probability."""

    estimate: Estimate
    influences: Floats  # as in `Area`

    @classmethod
    def of(cls, ranking: Ranking) -> "AveragePrecision":
        """With Wilson's interval at the delta method's variance, and one more misranked row as in `Area`."""
        ranking = ranking.at_prevalence()
        own = ranking.counts[OWN]
        false_alarms, hits = ranking.flagged()
        flagged = hits + false_alarms
        precision = np.nan_to_num(ratio(hits, flagged))
        average = float(np.clip(ratio(own @ precision, own.sum()), 0, 1))

        # A row is flagged at its own logit and at all below it, so it moves the precision at each of those.
        leverage = np.nan_to_num(ratio(own, flagged))
        of_others = -np.cumsum(leverage * precision)
        of_own = precision - average + np.cumsum(leverage * (1 - precision))
        influences = ratio(np.array([of_others, of_own]), own.sum())

        size = ranking.effective_sizes[OWN]
        variance = float(np.vdot(ranking.squares, influences**2))
        # Where one of the rest outweighs several of the class, the row that has not been seen is of the rest.
        other_weight, own_weight = ranking.largest_weights
        relative_weight = np.maximum(ratio(other_weight, own_weight), 1)
        extra_row_weight = np.minimum(relative_weight, size)
        seen_squares = variance * size**2
        binomial_squares = size * average * (1 - average)
        over_binomial = (seen_squares + extra_row_weight**2) / (binomial_squares + extra_row_weight)
        n_rows = size / (over_binomial * ranking.design_effect(influences, variance))
        return cls(_with_wilson(average, n_rows), influences)


@dataclass(frozen=True, repr=False, eq=False)
class Gains(Result):
    """What acting on the rows finds, a tenth at a time from the highest probability of a class down.

    Tied rows are shared evenly between the tenths that they span.

    Attributes
    ----------
    label : class label
    flagged : ndarray of shape (10,)
        The share of all rows down to the end of each tenth: 0.1 to 1.
    threshold : ndarray of shape (10,)
        The lowest probability in each tenth.
    rate : ndarray of shape (10,)
        The share of each tenth that is of the class.
    lift : ndarray of shape (10,)
        That over the class's share of all rows.
    gain : ndarray of shape (10,)
        The share of the class that is found down to the end of each tenth.
    """

    label: Any
    flagged: Floats
    threshold: Floats
    rate: Floats
    lift: Floats
    gain: Floats

    @classmethod
    def of(cls, ranking: Ranking, label: Any) -> Self:
        from_the_top = ranking.at_prevalence().flagged()[:, ::-1]
        total = from_the_top[:, -1].sum()
        rows_so_far = ratio(from_the_top.sum(axis=0), total)
        hits_so_far = ratio(from_the_top[OWN], total)

        found = np.interp(_DECILES, np.append(0, rows_so_far), np.append(0, hits_so_far))
        rate = np.diff(found, prepend=0) / _DECILES[0]
        last_rows = np.searchsorted(rows_so_far, _DECILES * _JUST_UNDER)
        threshold = sigmoid(ranking.logits[::-1][last_rows])
        prevalence = found[-1]
        return cls(label, _DECILES.copy(), threshold, rate, ratio(rate, prevalence), ratio(found, prevalence))

    def _tables(self) -> Iterator[TextTable]:
        rows = [
            {
                "Tenth": str(tenth + 1),
                "Probability from": percent(self.threshold[tenth]),
                "Rate": percent(self.rate[tenth]),
                "Lift": decimals(self.lift[tenth], 2),
                "Found so far": percent(self.gain[tenth]),
            }
            for tenth in range(len(self.flagged))
        ]
        note = (
            f"The rows in tenths, from the highest probability of “{self.label}” down. The rate is that "
            "class's share of the tenth, and the lift is the rate over its share of all rows."
        )
        yield TextTable.of(f"Gains by decile, for “{self.label}”", rows, note)


def _shares_below(ranking: Ranking) -> Floats:
    """(2, n_logits + 1) the share of each side that lies under each logit, and then in all."""
    running = np.zeros((2, len(ranking.logits) + 1))
    ranking.counts.cumsum(axis=1, out=running[:, 1:])
    return ratio(running, running[:, -1:])


def _with_wilson(share: float, n_rows: float) -> Estimate:
    return Estimate(share, *wilson(np.asarray(share), np.asarray(n_rows)).tolist())
