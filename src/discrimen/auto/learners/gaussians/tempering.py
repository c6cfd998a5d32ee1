"""The multiple β ≤ 1 of each candidate's scores that minimises its log loss."""

import numpy as np

from discrimen.data.arrays import Floats

_COLDEST = 1e-9
_STEPS = 30
_LONGEST_STEP = 1.5
_SETTLED_STEP = 0.03
_SETTLED_LOSS = 0.01


def temper(fixed: Floats, scores: Floats, weights: Floats, hopeless: float = np.inf) -> tuple[Floats, Floats]:
    """The best β and its summed log loss under softmax(fixed + β·scores), each (n_candidates,).

    The arrays broadcast to (n_candidates, n_classes, n_rows) and are relative to each row's true class.
    The loss is convex in β, so a tangent bounds it from below; a candidate that cannot come within
    `hopeless` of the best is abandoned where it stands.
    """
    fixed, scores = np.broadcast_arrays(fixed, scores)
    n_candidates = len(scores)
    beta, loss = np.ones(n_candidates), np.full(n_candidates, np.inf)
    trial, low, high = np.ones(n_candidates), np.full(n_candidates, _COLDEST), np.ones(n_candidates)
    active = np.arange(n_candidates)
    for _ in range(_STEPS):
        value, slope, curvature = _loss_and_derivatives(fixed, scores, weights, trial)
        better = value < loss[active]
        beta[active[better]], loss[active[better]] = trial[better], value[better]
        low, high = np.where(slope < 0, trial, low), np.where(slope < 0, high, trial)
        possible_gain = np.abs(slope) * (high - low)
        # Newton's step, taken in log β and kept inside the bracket.
        step = (-slope / np.maximum(curvature * trial, 1e-200)).clip(-_LONGEST_STEP, _LONGEST_STEP)
        going = (np.abs(step) > _SETTLED_STEP) & (possible_gain > _SETTLED_LOSS)
        going &= value - possible_gain < loss.min() + hopeless
        if not going.any():
            break
        trial = trial * np.exp(step)
        trial = np.where((low < trial) & (trial < high), trial, np.sqrt(low * high))
        if not going.all():
            active, trial, low, high, fixed, scores = (
                a[going] for a in (active, trial, low, high, fixed, scores)
            )
    return beta, loss


def _loss_and_derivatives(fixed: Floats, scores: Floats, weights: Floats, beta: Floats) -> tuple[Floats, ...]:
    odds = beta[:, None, None] * scores
    odds += fixed
    top = odds.max(axis=1)
    odds -= top[:, None]
    np.exp(odds, out=odds)
    total = odds.sum(axis=1)
    odds *= scores
    mean = odds.sum(axis=1) / total
    odds *= scores
    return (top + np.log(total)) @ weights, mean @ weights, (odds.sum(axis=1) / total - mean**2) @ weights
