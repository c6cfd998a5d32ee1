"""From an evaluation's sums to its rates, means and intervals.

`Figures` hold every class's figures alike. The public `Evaluation`, the tables, the verdicts and the plots
are all views of them.
"""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from discrimen.analysis.evaluation.cost import Cost, Rejected
from discrimen.analysis.evaluation.ranks import Ranking, Ranks
from discrimen.analysis.evaluation.reliability import Calibration, CalibrationLine
from discrimen.analysis.evaluation.roc import Area, AveragePrecision, Gains, PrecisionRecall, Roc
from discrimen.analysis.evaluation.sums import BinSums, EvaluationSums, brier_scores
from discrimen.analysis.shares import Estimate, WeightSums, estimate_share, ratio
from discrimen.bayes.priors import log_of
from discrimen.errors import InputError, listing
from discrimen.rows.arrays import Floats, Indices, Labels, Mask


@dataclass(frozen=True)
class Weighting:
    """What one row of each true class counts for. The last class is for the labels that are none of them."""

    counts: Floats  # (n_classes + 1,) rows
    weights: Floats  # (n_classes + 1,) in a mean over all rows
    is_to_priors: bool

    @classmethod
    def of(cls, counts: Floats, priors: Floats | None) -> Self:
        """To make the classes as common as `priors` say, or else to count all rows alike."""
        weights = np.ones(len(counts))
        if priors is not None:
            weights = np.nan_to_num(ratio(np.append(priors, 0), counts))
        if not weights @ counts:
            raise InputError("Every class that can be evaluated has the prior 0. Give one a positive prior.")
        return cls(counts, weights / (weights @ counts), is_to_priors=priors is not None)

    @property
    def class_shares(self) -> Floats:
        """(n_classes,)"""
        return (self.weights * self.counts)[:-1]

    @property
    def of_known_classes(self) -> Floats:
        """The weights in a mean that is not defined for other labels, such as the log loss."""
        return np.append(self.weights[:-1], 0) / self.class_shares.sum()

    @property
    def largest_of_others(self) -> Floats:
        """(n_classes,) the largest weight outside each class."""
        second, first = np.sort(self.weights)[-2:]
        return np.where(self.weights[:-1] == first, second, first)

    def ranking(self, ranks: Ranks, k: int) -> Ranking:
        if not self.is_to_priors:
            return ranks.ranking(k)
        shares = self.class_shares
        among_the_rest = self.weights / self.weights.max() if len(shares) > 2 else None
        return replace(ranks.ranking(k, among_the_rest), prevalence=shares[k])


class Rates(NamedTuple):
    """Of a class against the rest."""

    sensitivity: Estimate
    specificity: Estimate
    ppv: Estimate
    npv: Estimate


class Scores(NamedTuple):
    error_rate: float
    log_loss: float
    brier: float


@dataclass(frozen=True)
class ClassFigures:
    """One class against the rest."""

    label: Any
    n_rows: float
    share: float
    rates: Rates  # when the most probable class is predicted
    auc: Estimate
    delong: Estimate
    average_precision: Estimate
    line: CalibrationLine
    roc: Roc
    precision_recall: PrecisionRecall
    gains: Gains


@dataclass(frozen=True)
class Figures:
    classes: Labels
    class_order: Indices  # in which to show them
    named_positive: int | None  # the class that the user said matters
    rare: int | None  # the rarest class, if another is dominant
    weighting: Weighting
    ranks: Ranks
    n_groups: int | None
    n_unlabelled: float
    unseen: dict[Any, float]
    confusion: Floats
    error_rate: Estimate
    expected_error_rate: float
    scores: Scores
    prior_scores: Scores  # of giving every row the priors
    by_class: tuple[ClassFigures, ...]
    tenths: dict[int | None, Calibration]  # with the keys of `EvaluationSums.tenths`
    narrow_bins: Calibration | None  # of the rare class
    cost: Cost | None
    rejected: Rejected | None
    segments: "dict[Any, Figures | None] | None" = None  # None for one without a row of any class
    unavailable: dict[Any, str] = field(default_factory=dict)  # why a segment has no evaluation

    @classmethod
    def of(
        cls,
        sums: EvaluationSums,
        priors: Floats | None,
        *,
        reweight: bool,
        positive: int | None,
        class_order: Indices,
    ) -> Self:
        """`priors` are the baseline. With `reweight`, rates and means hold for classes in those shares."""
        counts = sums.counts
        if not counts[:-1].any():
            found = f"The labels are {listing(sums.unseen)}" if sums.unseen else "No row has a label"
            raise InputError(f"{found}, and the classes are {listing(sums.classes)}. Give rows of those.")
        if priors is None:
            priors = counts[:-1] / counts[:-1].sum()
        weighting = Weighting.of(counts, priors if reweight else None)

        error_rate = _error_rate(sums.scores.confusion, weighting)
        log_loss = _mean(sums.scores.log_loss.sum(axis=0), weighting.of_known_classes)
        brier = _mean(sums.scores.brier.sum(axis=0), weighting.weights)
        rates = _rates(sums.scores.confusion, weighting)
        narrow_bins = None
        if sums.narrow_bins is not None:
            narrow_bins = _calibration(sums.narrow_bins, sums.classes, sums.rare, weighting)
        return cls(
            classes=sums.classes,
            class_order=class_order,
            named_positive=positive,
            rare=sums.rare,
            weighting=weighting,
            ranks=sums.ranks,
            n_groups=sums.n_groups,
            n_unlabelled=sums.n_unlabelled,
            unseen=dict(sums.unseen.most_common()),
            confusion=sums.scores.confusion.sum(axis=0)[:-1],
            error_rate=error_rate,
            expected_error_rate=_mean(sums.scores.expected_errors.sum(axis=0), weighting.weights),
            scores=Scores(error_rate.value, log_loss, brier),
            prior_scores=_prior_scores(priors, weighting),
            by_class=tuple(_class_figures(sums, weighting, rates, k) for k in range(len(sums.classes))),
            tenths={k: _calibration(bins, sums.classes, k, weighting) for k, bins in sums.tenths.items()},
            narrow_bins=narrow_bins,
            cost=None if sums.losses is None else Cost.of(sums, weighting.of_known_classes, class_order),
            rejected=None if sums.rejected is None else Rejected.of(sums, weighting.weights),
        )

    @property
    def n_rows(self) -> float:
        return float(self.weighting.counts.sum())

    @property
    def class_shares(self) -> Floats:
        return self.weighting.class_shares

    @property
    def is_reweighted(self) -> bool:
        """Whether the rates visibly differ from those that the counts would give."""
        return not np.allclose(self.class_shares * self.n_rows, self.weighting.counts[:-1], rtol=1e-3, atol=0)

    @property
    def positive(self) -> int | None:
        """The class that text and pages are about, if one stands out."""
        if self.named_positive is not None:
            return self.named_positive
        if self.rare is None and len(self.classes) == 2:
            return rarer_of_two(self.class_shares)
        return self.rare

    def calibration_of(self, k: int | None) -> Calibration:
        """The bins that best show a class's probabilities; for None, those of the most probable class."""
        if k == self.rare and self.narrow_bins is not None:
            return self.narrow_bins
        return self.tenths[k]

    def ranking(self, k: int) -> Ranking:
        return self.weighting.ranking(self.ranks, k)


def rarer_of_two(shares: Floats) -> int:
    """The second on a tie, which rounding must not break."""
    return 0 if shares[0] < shares[1] * (1 - 1e-9) else 1


def _class_figures(sums: EvaluationSums, weighting: Weighting, rates: Rates, k: int) -> ClassFigures:
    label = sums.classes.tolist()[k]
    ranking = weighting.ranking(sums.ranks, k)
    area = Area.of(ranking)
    return ClassFigures(
        label=label,
        n_rows=float(weighting.counts[k]),
        share=float(weighting.class_shares[k]),
        rates=Rates(*(rate.at(k) for rate in rates)),
        auc=area.estimate,
        delong=Estimate(area.auc, *area.delong),
        average_precision=AveragePrecision.of(ranking).estimate,
        line=CalibrationLine.of(ranking),
        roc=Roc.of(ranking),
        precision_recall=PrecisionRecall.of(ranking),
        gains=Gains.of(ranking, label),
    )


def _error_rate(confusion: Floats, weighting: Weighting) -> Estimate:
    is_right = _diagonal(confusion)

    def weights_of(cells: Floats) -> WeightSums:
        by_true_class = cells.sum(axis=2, keepdims=True)
        return WeightSums.of_classes(by_true_class, weighting.weights, weighting.weights.max())

    return estimate_share(weights_of(confusion * ~is_right), weights_of(confusion * is_right)).at(0)


def _rates(confusion: Floats, weighting: Weighting) -> Rates:
    """With an entry for each class, from (n_clusters, true class, predicted class) counts."""
    predicted_otherwise = confusion.sum(axis=2, keepdims=True) - confusion
    is_own = _diagonal(confusion)

    def of_the_class(counts: Floats) -> WeightSums:
        return WeightSums.of_classes(counts * is_own, weighting.weights, weighting.weights[:-1])

    def of_the_rest(counts: Floats) -> WeightSums:
        return WeightSums.of_classes(counts * ~is_own, weighting.weights, weighting.largest_of_others)

    hits = of_the_class(confusion)
    misses = of_the_class(predicted_otherwise)
    false_alarms = of_the_rest(confusion)
    spared = of_the_rest(predicted_otherwise)

    # The rows of one class all weigh the same, so its sensitivity comes from counts, even at a prior of 0.
    n_hits = WeightSums.of_counts(confusion.diagonal(axis1=1, axis2=2))
    n_misses = WeightSums.of_counts(predicted_otherwise.diagonal(axis1=1, axis2=2))
    return Rates(
        sensitivity=estimate_share(n_hits, n_misses),
        specificity=estimate_share(spared, false_alarms),
        ppv=estimate_share(hits, false_alarms),
        npv=estimate_share(spared, misses),
    )


def _diagonal(confusion: Floats) -> Mask:
    """Where the true class is the predicted one."""
    _, n_true, n_predicted = confusion.shape
    return np.arange(n_true)[:, None] == np.arange(n_predicted)


def _prior_scores(priors: Floats, weighting: Weighting) -> Scores:
    shares = weighting.weights * weighting.counts
    known_shares = (weighting.of_known_classes * weighting.counts)[:-1]
    return Scores(
        error_rate=float(np.delete(shares, priors.argmax()).sum()),
        log_loss=_mean(-log_of(priors), known_shares),
        brier=_mean(brier_scores(priors, np.append(priors, 0)), shares),
    )


def _calibration(bins: BinSums, classes: Labels, k: int | None, weighting: Weighting) -> Calibration:
    weights = weighting.weights
    if k is None:
        return Calibration.of(bins, None, weights, np.full(2, weights.max()))
    largest_weights = np.array([weighting.largest_of_others[k], weights[k]])
    return Calibration.of(bins, classes.tolist()[k], weights, largest_weights)


def _mean(by_class: Floats, weights: Floats) -> float:
    """A class that counts for nothing adds nothing, even if its value is infinite."""
    counts_for_something = weights > 0
    return float(weights[counts_for_something] @ by_class[counts_for_something])
