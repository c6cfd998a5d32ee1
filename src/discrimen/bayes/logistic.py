"""The weights and class offsets under which a sum of scores has the least log loss, by Newton's method.

This is a conditional logit. Stacking, calibration and the calibration slope are each a case of it.
"""

from typing import NamedTuple

import numpy as np

from discrimen.rows.arrays import Floats, Indices

_STEPS = 200
_STEP_LENGTHS = 0.3 ** np.arange(30)


class LogisticFit(NamedTuple):
    weights: Floats  # (n_scorers,)
    offsets: Floats  # (n_classes,)
    scores: Floats  # (n_rows, n_classes) the weighted sum with the offsets, but without the fixed scores
    loss: float  # summed over the weighted rows, without the penalties


def fit_logistic(
    fixed: Floats | float,
    scores: Floats,
    truth: Indices | Floats,
    row_weights: Floats,
    usual: Floats,
    penalty: Floats | float = 0.0,
    offset_penalty: float | None = None,
    *,
    signed: bool = False,
    tolerance: float = 1e-4,
) -> LogisticFit:
    """Minimise the loss of softmax(fixed + Σ w·scores + c), plus penalty·‖w − usual‖² + offset_penalty·‖c‖².

    `scores` is (n_scorers, n_rows, n_classes) and finite. `fixed` broadcasts to (n_rows, n_classes), and
    may rule out a false class with -inf. `truth` is each row's class, or (n_rows, n_classes) shares that sum
    to 1. The search starts at `usual`, and ends when a step promises to gain less than `tolerance`. No
    weight w is negative unless `signed`. An `offset_penalty` of None means that there are no offsets c.
    """
    n_scorers, n_rows, n_classes = scores.shape
    n_offsets = 0 if offset_penalty is None else n_classes
    centre = np.append(usual, np.zeros(n_offsets))
    stiffness = np.append(np.full(n_scorers, penalty), np.full(n_offsets, offset_penalty or 0.0))
    lowest = np.append(np.full(n_scorers, -np.inf if signed else 0.0), np.full(n_offsets, -np.inf))
    seen = _outcomes(truth, row_weights)
    # Classes come first, since NumPy reduces over a short last axis slowly.
    scores = np.ascontiguousarray(scores.swapaxes(1, 2))
    base = np.broadcast_to(fixed, (n_rows, n_classes)).T

    def trial_at(values: Floats) -> _Trial:
        total = np.tensordot(values[:n_scorers], scores, 1)
        if n_offsets:
            total += values[n_scorers:, None]
        log_odds = total + base
        log_odds -= log_odds.max(axis=0)
        odds = np.exp(log_odds)
        sums = odds.sum(axis=0)
        loss = float(seen.weights @ (np.log(sums)[seen.rows] - log_odds[seen.codes, seen.rows]))
        penalties = float(stiffness @ (values - centre) ** 2)
        return _Trial(values, loss + penalties, loss, total, odds / sums)

    best = trial_at(centre)
    for _ in range(_STEPS):
        slope, curvature = _derivatives(scores, best.posteriors, seen, row_weights, bool(n_offsets))
        slope += 2 * stiffness * (best.values - centre)
        curvature += np.diag(2 * stiffness)
        # A weight at its bound stays there while the loss would push it further.
        free = np.flatnonzero((best.values > lowest) | (slope <= 0))
        step = np.zeros(len(centre))
        step[free] = -_solve(curvature[np.ix_(free, free)], slope[free])
        if -slope @ step < tolerance:
            break
        for length in _STEP_LENGTHS:
            trial = trial_at(np.maximum(best.values + length * step, lowest))
            if trial.penalised_loss < best.penalised_loss:
                best = trial
                break
        else:
            break
    offsets = best.values[n_scorers:] if n_offsets else np.zeros(n_classes)
    return LogisticFit(best.values[:n_scorers], offsets, best.total.T, best.loss)


class _Outcomes(NamedTuple):
    """The cells of rows × classes that came true, each with its weight."""

    codes: Indices
    rows: Indices
    weights: Floats


def _outcomes(truth: Indices | Floats, row_weights: Floats) -> _Outcomes:
    if truth.ndim == 1:
        return _Outcomes(truth.astype(np.intp), np.arange(len(truth)), row_weights)
    rows, codes = np.nonzero(truth)
    return _Outcomes(codes, rows, row_weights[rows] * truth[rows, codes])


class _Trial(NamedTuple):
    values: Floats  # the weights, and then the offsets
    penalised_loss: float
    loss: float
    total: Floats
    posteriors: Floats


def _derivatives(
    scores: Floats, posteriors: Floats, seen: _Outcomes, row_weights: Floats, offsets: bool
) -> tuple[Floats, Floats]:
    """The gradient and the Hessian of the loss."""
    centred = scores - np.einsum("jkn,kn->jn", scores, posteriors)[:, None]
    weighted = posteriors * row_weights
    slope = -centred[:, seen.codes, seen.rows] @ seen.weights
    spread = centred * weighted
    flat = (len(scores), posteriors.size)
    curvature = spread.reshape(flat) @ centred.reshape(flat).T
    if not offsets:
        return slope, curvature

    # An offset's slope is its class's expected count less the observed one.
    expected = weighted.sum(axis=1)
    observed = np.bincount(seen.codes, seen.weights, len(expected))
    slope = np.append(slope, expected - observed)
    mixed = spread.sum(axis=2)  # (n_scorers, n_classes) between a weight and an offset
    between_offsets = np.diag(expected) - weighted @ posteriors.T
    return slope, np.block([[curvature, mixed], [mixed.T, between_offsets]])


def _solve(curvature: Floats, slope: Floats) -> Floats:
    """Least squares, since only differences of offsets matter; scaled, so that units do not decide rank."""
    diagonal = curvature.diagonal()
    units = np.sqrt(np.where(diagonal > 0, diagonal, 1.0))
    return np.linalg.lstsq(curvature / units / units[:, None], slope / units, rcond=1e-12)[0] / units
