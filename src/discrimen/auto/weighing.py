"""The weights, none negative, under which a sum of held-out scores has the least log loss."""

from typing import NamedTuple

import numpy as np

from discrimen.auto.cases import HeldOutCases
from discrimen.bayes.posterior import log_softmax
from discrimen.data.arrays import Floats

_STEPS = 30
_SETTLED_LOSS = 1e-4


class Weighing(NamedTuple):
    weights: Floats  # (n_scorers,)
    offsets: Floats  # (n_classes,)
    scores: Floats  # (n_held_out, n_classes) the weighted sum, with the offsets
    loss: float


def log_loss(scores: Floats, held: HeldOutCases) -> float:
    return -float(held.weights @ log_softmax(scores)[np.arange(len(scores)), held.codes])


def prior_loss(priors: Floats, held: HeldOutCases) -> float:
    return -float(held.weights @ np.log(priors)[held.codes])


def weigh(
    fixed: Floats,
    scores: Floats,
    held: HeldOutCases,
    usual: Floats,
    penalty: float,
    offset_penalty: float | None = None,
) -> Weighing:
    """Minimise the loss of softmax(fixed + Σ w·scores + c), plus penalty·‖w − usual‖² + offset_penalty·‖c‖².

    `scores` is (n_scorers, n_held_out, n_classes). Without their penalty there are no offsets c.
    """
    n_scorers, n_rows, n_classes = scores.shape
    n_offsets = 0 if offset_penalty is None else n_classes
    centre = np.append(usual, np.zeros(n_offsets))
    stiffness = np.append(np.full(n_scorers, penalty), np.full(n_offsets, offset_penalty or 0.0))
    # Classes come first, since NumPy reduces over a short last axis slowly.
    truth = (held.codes, np.arange(n_rows))
    scores = np.ascontiguousarray(scores.swapaxes(1, 2))
    base = np.broadcast_to(fixed, (n_rows, n_classes)).T

    def judge(values: Floats) -> tuple[float, float, Floats, Floats]:
        total = np.tensordot(values[:n_scorers], scores, 1) + (values[n_scorers:, None] if n_offsets else 0.0)
        odds = total + base
        odds -= odds.max(axis=0)
        powers = np.exp(odds)
        sums = powers.sum(axis=0)
        loss = float(held.weights @ (np.log(sums) - odds[truth]))
        return loss + float(stiffness @ (values - centre) ** 2), loss, total, powers / sums

    values, best = centre, judge(centre)
    for _ in range(_STEPS):
        slope, curvature = _derivatives(scores, best[3], held, bool(n_offsets))
        slope += 2 * stiffness * (values - centre)
        is_weight = np.arange(len(values)) < n_scorers
        free = np.flatnonzero(~(is_weight & (values <= 0) & (slope > 0)))
        step = np.zeros(len(values))
        step[free] = -np.linalg.solve((curvature + np.diag(2 * stiffness))[np.ix_(free, free)], slope[free])
        if -slope @ step < _SETTLED_LOSS:
            break
        for length in 0.3 ** np.arange(12):
            trial = np.where(is_weight, np.maximum(values + length * step, 0), values + length * step)
            if (tried := judge(trial))[0] < best[0]:
                values, best = trial, tried
                break
        else:
            break
    return Weighing(
        values[:n_scorers], values[n_scorers:] if n_offsets else np.zeros(n_classes), best[2].T, best[1]
    )


def _derivatives(
    scores: Floats, posteriors: Floats, held: HeldOutCases, offsets: bool
) -> tuple[Floats, Floats]:
    centred = scores - np.einsum("jkn,kn->jn", scores, posteriors)[:, None]
    weighted = posteriors * held.weights
    slope = -centred[:, held.codes, np.arange(len(held.codes))] @ held.weights
    spread = centred * weighted
    curvature = spread.reshape(len(scores), -1) @ centred.reshape(len(scores), -1).T
    if not offsets:
        return slope, curvature
    expected, mixed = weighted.sum(axis=1), spread.sum(axis=2)
    slope = np.append(slope, expected - np.bincount(held.codes, held.weights, len(expected)))
    return slope, np.block([[curvature, mixed], [mixed.T, np.diag(expected) - weighted @ posteriors.T]])
