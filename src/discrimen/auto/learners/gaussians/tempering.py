"""The multiple β ≤ 1 of each candidate's scores that minimises its log loss."""

import numpy as np

from discrimen.rows.arrays import Floats

# The search's limits and tolerances. Steps are in log β.
_LEAST_BETA = 1e-9
_MOST_STEPS = 30
_LONGEST_STEP = 1.5
_STEP_TOLERANCE = 0.03
_LOSS_TOLERANCE = 0.01


def temper(fixed: Floats, scores: Floats, weights: Floats, hopeless: float = np.inf) -> tuple[Floats, Floats]:
    """The best β and its summed log loss under softmax(fixed + β·scores), each (n_candidates,).

    `scores` is (n_candidates, n_classes, n_rows), and `fixed` broadcasts to its last two axes. Both are
    relative to each row's true class. The loss is convex in β, so a tangent bounds it from below. A candidate
    that cannot come within `hopeless` of the best is abandoned where it stands.
    """
    n_candidates = len(scores)
    best_beta = np.ones(n_candidates)
    least_loss = np.full(n_candidates, np.inf)

    # These, and the scores, keep only the candidates that are still searched.
    active = np.arange(n_candidates)
    beta = np.ones(n_candidates)
    low = np.full(n_candidates, _LEAST_BETA)
    high = np.ones(n_candidates)
    for _ in range(_MOST_STEPS):
        loss, slope, curvature = _loss_and_derivatives(fixed, scores, weights, beta)
        is_better = loss < least_loss[active]
        best_beta[active[is_better]] = beta[is_better]
        least_loss[active[is_better]] = loss[is_better]

        low = np.where(slope < 0, beta, low)
        high = np.where(slope < 0, high, beta)
        possible_gain = np.abs(slope) * (high - low)
        step = (-slope / np.maximum(curvature * beta, 1e-200)).clip(-_LONGEST_STEP, _LONGEST_STEP)
        goes_on = (np.abs(step) > _STEP_TOLERANCE) & (possible_gain > _LOSS_TOLERANCE)
        goes_on &= loss - possible_gain < least_loss.min() + hopeless
        if not goes_on.any():
            break

        # Newton's step, or a bisection if that would leave the bracket.
        beta = beta * np.exp(step)
        beta = np.where((low < beta) & (beta < high), beta, np.sqrt(low * high))
        if not goes_on.all():
            active = active[goes_on]
            beta = beta[goes_on]
            low = low[goes_on]
            high = high[goes_on]
            scores = scores[goes_on]
    return best_beta, least_loss


def _loss_and_derivatives(
    fixed: Floats, scores: Floats, weights: Floats, beta: Floats
) -> tuple[Floats, Floats, Floats]:
    """The derivatives in β are the mean and the variance of the scores under the posteriors."""
    # The one large array is worked on in place.
    odds = beta[:, None, None] * scores
    odds += fixed
    greatest = odds.max(axis=1)
    odds -= greatest[:, None]
    np.exp(odds, out=odds)
    total = odds.sum(axis=1)
    odds *= scores
    mean = odds.sum(axis=1) / total
    odds *= scores
    variance = odds.sum(axis=1) / total - mean**2
    return (greatest + np.log(total)) @ weights, mean @ weights, variance @ weights
