"""A class's probability against its outcomes in three numbers, as clinical validations report them."""

from typing import Any

import numpy as np

from discrimen.analysis.evaluation.ranks import CERTAIN_LOGIT, Ranking, logit_bins
from discrimen.analysis.shares import Z, ratio
from discrimen.bayes.logistic import fit_logistic
from discrimen.bayes.posterior import sigmoid
from discrimen.data.arrays import Floats

# Past this many distinct logits, the fits take each side's mean in fine bins, which moves them by about 1e-6.
_EXACT_LOGITS = 2**13
_UNKNOWN = np.nan, (np.nan, np.nan)

_Estimate = tuple[float, tuple[float, float]]


def calibration_line(ranking: Ranking) -> dict[str, Any]:
    """The fields of an `Evaluation`. Rows with probability 0 or 1 have no logit, and enter only the ratio."""
    ranking = ranking.in_use()
    has_logit = np.abs(ranking.logits) < CERTAIN_LOGIT
    logits, counts = np.where(has_logit, ranking.logits, 0), ranking.counts * has_logit
    others, own = (logits[side > 0] for side in counts)
    slope = intercept = _UNKNOWN
    if others.size and own.size:
        intercept = _coefficient(ranking, logits, has_logit.astype(np.float64), counts, is_slope=False)
        if own[0] < others[-1] and others[0] < own[-1]:  # Without overlap the slope is infinite.
            slope = _coefficient(ranking, logits, has_logit.astype(np.float64), counts, is_slope=True)
    estimates = {
        "calibration_slope": slope,
        "calibration_intercept": intercept,
        "observed_over_expected": _observed_over_expected(ranking),
    }
    return {
        name + end: part
        for name, estimate in estimates.items()
        for end, part in zip(("", "_interval"), estimate, strict=True)
    }


def _coefficient(
    ranking: Ranking, logits: Floats, ones: Floats, counts: Floats, *, is_slope: bool
) -> _Estimate:
    """The slope of the logistic regression on the logits, or its intercept with the slope held at 1."""
    slope, intercept = _regress(logits, counts, is_slope)
    fitted, design = sigmoid(slope * logits + intercept), np.array([logits, ones] if is_slope else [ones])
    information = design * (counts.sum(axis=0) * fitted * (1 - fitted)) @ design.T
    value = slope if is_slope else intercept
    if not np.linalg.det(information) > 0:
        return value, _UNKNOWN[1]
    half_width = Z * _variance(ranking, fitted, np.linalg.inv(information)[0] @ design) ** 0.5
    return value, (value - half_width, value + half_width)


def _regress(logits: Floats, counts: Floats, is_slope_free: bool) -> tuple[float, float]:
    sides, places = np.nonzero(counts)
    weights, logits = counts[sides, places], logits[places]
    if len(logits) > _EXACT_LOGITS:
        cells = sides * _EXACT_LOGITS + logit_bins(logits, _EXACT_LOGITS)
        sums, totals = (np.bincount(cells, each).astype(np.float64) for each in (weights * logits, weights))
        filled = np.flatnonzero(totals)
        sides, weights, logits = filled // _EXACT_LOGITS, totals[filled], sums[filled] / totals[filled]
    scores = np.column_stack([0 * logits, logits])
    fixed, free = (0.0, scores[None]) if is_slope_free else (scores, scores[None][:0])
    shares, start = weights / weights.sum(), np.zeros(len(free))
    fit = fit_logistic(fixed, free, sides, shares, start, offset_penalty=0, signed=True, tolerance=1e-15)
    return float(fit.weights[0]) if is_slope_free else 1.0, float(fit.offsets[1] - fit.offsets[0])


def _observed_over_expected(ranking: Ranking) -> _Estimate:
    """With the score interval of a Poisson count, scaled to the variance that the rows show."""
    stated = sigmoid(ranking.logits)
    observed, expected = ranking.counts[1].sum(), ranking.counts.sum(axis=0) @ stated
    if not expected > 0:
        return _UNKNOWN
    variance, (other, own) = _variance(ranking, observed / expected * stated, np.ones(1)), ranking.heaviest
    # One more row on each side: of the class, and a heavier one of the rest that looks like it.
    lookalike = max(other - own, 0) * ratio(ranking.counts[1] @ stated, np.maximum(observed, own))
    dispersion = Z**2 * ratio(variance + own**2 + lookalike**2, observed + own)
    centre, half_width = observed + dispersion / 2, np.sqrt(dispersion * (observed + dispersion / 4))
    return float(observed / expected), (
        float((centre - half_width) / expected),
        float((centre + half_width) / expected),
    )


def _variance(ranking: Ranking, fitted: Floats, leverage: Floats) -> float:
    """Of Σ leverage·(outcome − fitted): the sandwich, raised to what the fit expects where that is more.

    The fit knows of rare, heavy rows on one side from the light ones that it has seen on the other.
    """
    influences, chance = np.array([-fitted, 1 - fitted]) * leverage, fitted.clip(max=1)
    shown, worths = np.vdot(ranking.squares, influences**2), ranking.heaviest[:, None]
    expected = np.vdot(worths * ranking.counts.sum(axis=0) * [1 - chance, chance], influences**2)
    return ranking.variance(influences) * float(max(1, expected / shown) if shown else 1)
