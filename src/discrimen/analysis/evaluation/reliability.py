"""Whether stated probabilities came true: in bins, and in the three numbers of a clinical validation."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from discrimen.analysis.evaluation.ranks import CERTAIN_LOGIT, OTHERS, OWN, Ranking, logit_bins
from discrimen.analysis.evaluation.sums import BinSums
from discrimen.analysis.shares import UNDEFINED, Estimate, WeightSums, Z, estimate_share, ratio
from discrimen.bayes.logistic import fit_logistic
from discrimen.bayes.posterior import sigmoid
from discrimen.results.display import Result, TextTable, count, percent, span
from discrimen.rows.arrays import Floats

# Past this many distinct logits, the fits take each side's mean in fine bins, which moves them by about 1e-6.
_EXACT_LOGITS = 2**13


@dataclass(frozen=True, repr=False, eq=False)
class Calibration(Result):
    """Stated probabilities against how often they came true, in the bins that hold any row.

    Attributes
    ----------
    label : class label or None
        The class whose probability is judged, or None for that of each row's most probable class.
    rows, stated, observed : ndarray of shape (n_bins,)
    interval : ndarray of shape (n_bins, 2)
        The 95% Wilson interval of `observed`.
    error : float
        The mean distance between `stated` and `observed`, over rows.
    """

    label: Any
    rows: Floats
    stated: Floats
    observed: Floats
    interval: Floats
    error: float

    @classmethod
    def of(cls, sums: BinSums, label: Any, class_weights: Floats, largest_weights: Floats) -> Self:
        """`largest_weights` are those of a row where the probability proved false, and where it came true."""
        rows = (sums.came_true + sums.proved_false).sum(axis=0)
        weights = class_weights @ rows
        stated = class_weights @ sums.stated.sum(axis=0)
        came_true = WeightSums.of_classes(sums.came_true, class_weights, largest_weights[OWN])
        proved_false = WeightSums.of_classes(sums.proved_false, class_weights, largest_weights[OTHERS])
        observed = estimate_share(came_true, proved_false)
        is_filled = weights > 0
        return cls(
            label=label,
            rows=rows.sum(axis=0)[is_filled],
            stated=stated[is_filled] / weights[is_filled],
            observed=observed.value[is_filled],
            interval=observed.interval[is_filled],
            error=float(np.abs(stated - came_true.total).sum()),
        )

    def _tables(self) -> Iterator[TextTable]:
        bins = zip(self.stated, self.observed, self.interval, self.rows, strict=True)
        subject = "the most probable class" if self.label is None else f"“{self.label}”"
        yield TextTable(
            "Calibration",
            ["Stated", "Came true", "95% interval", "Rows"],
            [[percent(stated), percent(seen), span(*ends), count(n)] for stated, seen, ends, n in bins],
            f"Rows are grouped by the probability of {subject}. A trustworthy one lies inside its interval. "
            f"The mean gap is {100 * self.error:.1f} points, of which some is chance.",
            n_names=0,
        )


class CalibrationLine(NamedTuple):
    """The logistic regression of a class on the logit of its probability. Ideally these are 1, 0 and 1."""

    slope: Estimate
    intercept: Estimate  # with the slope held at 1
    observed_over_expected: Estimate

    @classmethod
    def of(cls, ranking: Ranking) -> "CalibrationLine":
        """Rows with a probability of 0 or 1 have no logit, and enter only the ratio."""
        ranking = ranking.at_prevalence()
        has_logit = np.abs(ranking.logits) < CERTAIN_LOGIT
        logits = np.where(has_logit, ranking.logits, 0)
        counts = ranking.counts * has_logit
        others = logits[counts[OTHERS] > 0]
        own = logits[counts[OWN] > 0]
        if not others.size or not own.size:
            return cls(UNDEFINED, UNDEFINED, _observed_over_expected(ranking))

        constant = has_logit.astype(np.float64)
        _, offset = _regress(logits, counts, is_slope_free=False)
        intercept = _wald(offset, ranking, counts, sigmoid(logits + offset), np.array([constant]))

        slope = UNDEFINED
        if own[0] < others[-1] and others[0] < own[-1]:  # Without overlap the slope is infinite.
            factor, offset = _regress(logits, counts, is_slope_free=True)
            fitted = sigmoid(factor * logits + offset)
            slope = _wald(factor, ranking, counts, fitted, np.array([logits, constant]))
        return cls(slope, intercept, _observed_over_expected(ranking))


def _regress(logits: Floats, counts: Floats, *, is_slope_free: bool) -> tuple[float, float]:
    """The slope and the intercept."""
    sides, places = np.nonzero(counts)
    weights = counts[sides, places]
    logits = logits[places]
    if len(logits) > _EXACT_LOGITS:
        cells = sides * _EXACT_LOGITS + logit_bins(logits, _EXACT_LOGITS)
        totals = np.bincount(cells, weights).astype(np.float64)
        filled = np.flatnonzero(totals)
        logits = np.bincount(cells, weights * logits)[filled] / totals[filled]
        sides = filled // _EXACT_LOGITS
        weights = totals[filled]

    scores = np.column_stack([np.zeros(len(logits)), logits])
    fixed = 0.0 if is_slope_free else scores
    free = scores[None] if is_slope_free else np.empty((0, *scores.shape))
    start = np.zeros(len(free))
    fit = fit_logistic(
        fixed, free, sides, weights / weights.sum(), start, offset_penalty=0, signed=True, tolerance=1e-15
    )
    slope = float(fit.weights[0]) if is_slope_free else 1.0
    return slope, float(fit.offsets[OWN] - fit.offsets[OTHERS])


def _wald(value: float, ranking: Ranking, counts: Floats, fitted: Floats, design: Floats) -> Estimate:
    """Wald's interval for the coefficient of the first row of an (n_terms, n_logits) design."""
    information = design * (counts.sum(axis=0) * fitted * (1 - fitted)) @ design.T
    if not np.linalg.det(information) > 0:
        return Estimate(value, np.nan, np.nan)
    leverage = np.linalg.inv(information)[0] @ design
    half_width = Z * _residual_variance(ranking, fitted, leverage) ** 0.5
    return Estimate(value, value - half_width, value + half_width)


def _observed_over_expected(ranking: Ranking) -> Estimate:
    """With the score interval of a Poisson count, scaled to the variance that the rows show."""
    stated = sigmoid(ranking.logits)
    observed = ranking.counts[OWN].sum()
    expected = ranking.counts.sum(axis=0) @ stated
    if not expected > 0:
        return UNDEFINED
    variance = _residual_variance(ranking, observed / expected * stated, np.ones(1))

    # One more row on each side: of the class, and a heavier one of the rest that looks like it.
    other_weight, own_weight = ranking.largest_weights
    mean_stated_of_own = ratio(ranking.counts[OWN] @ stated, np.maximum(observed, own_weight))
    lookalike = max(other_weight - own_weight, 0) * mean_stated_of_own
    dispersion = ratio(variance + own_weight**2 + lookalike**2, observed + own_weight)  # variance over mean

    # The ends are the means m for which (observed − m)² = Z²·dispersion·m.
    scaled_z_squared = Z**2 * dispersion
    centre = observed + scaled_z_squared / 2
    half_width = np.sqrt(scaled_z_squared * (observed + scaled_z_squared / 4))
    counts = np.array([observed, centre - half_width, centre + half_width])
    return Estimate(*(counts / expected).tolist())


def _residual_variance(ranking: Ranking, fitted: Floats, leverage: Floats) -> float:
    """The variance of Σ leverage·(outcome − fitted): the sandwich estimate, or the model's if that is more.

    The sandwich counts only the rows that were seen, and so misses rare rows of large weight. The fitted
    probabilities say how many of those to expect.
    """
    influences = np.array([-fitted, 1 - fitted]) * leverage
    chance = fitted.clip(max=1)
    expected_counts = ranking.counts.sum(axis=0) * [1 - chance, chance]
    expected = np.vdot(ranking.largest_weights[:, None] * expected_counts, influences**2)
    shown = np.vdot(ranking.squares, influences**2)
    inflation = float(max(1, expected / shown)) if shown else 1.0
    return ranking.variance(influences) * inflation
