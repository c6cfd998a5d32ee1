"""Keeping the stack calibrated in rows that lack a column.

Its weights were fitted to rows as they came in training. Without a column, the right probabilities are the
mean of those that it gives with the column, so those are what each column's own weights are fitted to.
"""

from functools import partial

import numpy as np

from discrimen.auto import settings
from discrimen.auto.cases import Cases, HeldOut
from discrimen.auto.screening.screened import Screened
from discrimen.auto.stacking import Stacking
from discrimen.bayes.logistic import LogisticFit, fit_logistic
from discrimen.bayes.posterior import log_softmax, softmax
from discrimen.classifier.combinations import Sum
from discrimen.classifier.parts import Scorer
from discrimen.classifier.stack import Stack
from discrimen.data.arrays import Floats, Indices, Mask
from discrimen.table.schema import Schema

_PROBE_ROWS = (8, 48)  # the fewest that tell which columns matter, and enough
_LEAST_MOVE = 1e-3  # so that every column has a share
_OFFSET_PENALTY = 0.1  # slight, since the offsets are what keeps the class shares right


def calibrated_without_columns(stacking: Stacking, table: Screened, features: Schema) -> Scorer:
    scorers = tuple(member.scorer for member in stacking.members)
    at, held = _calibration_rows(stacking, table.cases)
    shares, matters = _column_shares(stacking, table, features, held.positions)
    columns = np.argsort(-shares.round(6), kind="stable")[: settings.CALIBRATED_COLUMNS]
    columns = columns[matters[columns]]
    weights, offsets, gains = [stacking.weights], [stacking.offsets], [0.0]
    targets = softmax(stacking.scores[at] + held.log_priors)
    for scores in _scores_without(stacking, table, held.positions, columns).swapaxes(0, 1):
        usual = np.tensordot(stacking.weights, scores, 1) + stacking.offsets + held.log_priors
        before = -float(held.weights @ (targets * log_softmax(usual)).sum(axis=1))
        found = _weighed(stacking, scores, targets, held)
        weights.append(found.weights)
        offsets.append(found.offsets)
        gains.append(before - found.loss)
    if max(gains) < settings.LEAST_GAIN and not stacking.offsets.any():
        is_alone = stacking.weights.tolist() == [1]
        return scorers[0] if is_alone else Sum(scorers, tuple(stacking.weights.tolist()))
    return Stack(
        scorers, np.array(weights), np.array(offsets), columns, stacking.fallback, shares, table.informative
    )


def _weighed(stacking: Stacking, scores: Floats, targets: Floats, held: HeldOut) -> LogisticFit:
    offset_penalty = _OFFSET_PENALTY if len(held.log_priors) <= settings.MOST_CLASSES else None
    fit = partial(fit_logistic, row_weights=held.weights, penalty=1, offset_penalty=offset_penalty)
    found = fit(held.log_priors, scores, targets, usual=stacking.weights)
    if not any(member.is_flexible for member in stacking.members):
        return found
    # The targets share a flexible member's errors, so the true classes may call for a higher temperature.
    total = np.tensordot(found.weights, scores, 1)
    scale = min(1.0, fit(held.log_priors, total[None], held.codes, usual=np.ones(1)).weights[0])
    offsets = fit(held.log_priors + scale * total, scores[:0], targets, usual=np.empty(0)).offsets
    return found._replace(weights=scale * found.weights, offsets=offsets)


def _calibration_rows(stacking: Stacking, cases: Cases) -> tuple[Indices, HeldOut]:
    """Some judged cases, by priority sampling: heavy ones are surer to be drawn, and weights stay unbiased.

    Blanked for each column in turn, they cost about half a pass over the cases.
    """
    n_rows = int(np.clip(len(cases.rows) // (2 * settings.CALIBRATED_COLUMNS), *settings.CALIBRATION_ROWS))
    held = stacking.held.take(judged := stacking.judged)
    priorities = held.weights / cases.uniform_draws[held.positions]
    drawn, others = np.split(np.argsort(-priorities, kind="stable"), [n_rows])
    weights = np.maximum(held.weights[drawn], priorities[others].max(initial=0))
    weights *= min(1, len(drawn) / max(weights.sum(), 1e-300))
    return judged[drawn], held.take(drawn)._replace(weights=weights)


def _column_shares(
    stacking: Stacking, table: Screened, features: Schema, positions: Indices
) -> tuple[Floats, Mask]:
    """How far the posteriors move without each column, and if they do. In a wide table none is tried."""
    used = np.flatnonzero(~np.isin(features.columns, features.unused))
    moves = np.zeros(features.n_columns)
    n_rows = min(len(table.cases.rows) // max(len(used), 1), len(positions))
    moves[used] = _LEAST_MOVE
    if n_rows >= _PROBE_ROWS[0] and stacking.members:
        probes = positions[: min(n_rows, _PROBE_ROWS[1])]
        scores = _scores_without(stacking, table, probes, np.append(used, -1))
        totals = np.tensordot(stacking.weights, scores, 1) + stacking.offsets + table.held.log_priors
        posteriors = softmax(totals)
        moves[used] += ((posteriors[:-1] - posteriors[-1]) ** 2).sum(axis=(1, 2)) ** 0.5
    return moves / max(moves.sum(), 1e-300), moves > 2 * _LEAST_MOVE


def _scores_without(stacking: Stacking, table: Screened, positions: Indices, columns: Indices) -> Floats:
    """(n_members, n_columns, n_positions, n_classes) with each column in turn unknown."""
    rows = np.tile(positions, len(columns))
    hidden = columns.repeat(len(positions))[:, None] == np.arange(table.features.n_columns)
    cells = table.cells.take(rows).without(hidden)
    scores = [
        member.rescore(cells, rows) if member.rescore else member.scorer.log_likelihoods(cells)
        for member in stacking.members
    ]
    return np.reshape(scores, (len(scores), len(columns), len(positions), len(table.cases.priors)))
