"""Keeping the stack calibrated in rows that lack a column.

Its weights were fitted to rows as they came in training. Without a column, the right probabilities are the
mean of those that it gives with the column, so those are what each column's own weights are fitted to.
"""

from collections.abc import Iterator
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
from discrimen.kernels.threads import row_blocks
from discrimen.rows.arrays import Floats, Indices, Mask
from discrimen.table.schema import Schema

_NO_COLUMN = -1
_LEAST_MOVE = 1e-3  # so that every column has a share


def calibrated_without_columns(stacking: Stacking, table: Screened, features: Schema) -> Scorer:
    """The stack as a scorer, with weights of their own for the rows that lack each of the main columns."""
    judged, held = _calibration_rows(stacking, table.cases)
    shares, matters = _column_shares(stacking, table, features, held.positions)
    columns = np.argsort(-shares.round(6), kind="stable")[: settings.CALIBRATED_COLUMNS]
    columns = columns[matters[columns]]

    targets = softmax(stacking.scores[judged] + held.log_priors)
    weights = [stacking.weights]
    offsets = [stacking.offsets]
    best_gain = 0.0
    for scores in _scores_without(stacking, table, held.positions, columns):
        log_posteriors = log_softmax(stacking.combined(scores) + held.log_priors)
        loss_before = -float(held.weights @ (targets * log_posteriors).sum(axis=1))
        found = _weighed(stacking, scores, targets, held)
        weights.append(found.weights)
        offsets.append(found.offsets)
        best_gain = max(best_gain, loss_before - found.loss)

    scorers = tuple(member.scorer for member in stacking.members)
    if best_gain >= settings.LEAST_GAIN or stacking.offsets.any():
        fallback = stacking.fallback
        return Stack(
            scorers, np.array(weights), np.array(offsets), columns, fallback, shares, table.informative
        )
    if stacking.weights.tolist() == [1]:
        return scorers[0]
    return Sum(scorers, tuple(stacking.weights.tolist()))


def _weighed(stacking: Stacking, scores: Floats, targets: Floats, held: HeldOut) -> LogisticFit:
    """The weights and offsets under which the members' scores come closest to the target posteriors."""
    has_offsets = len(held.log_priors) <= settings.MOST_CLASSES
    offset_penalty = settings.CALIBRATION_PENALTY if has_offsets else None
    fit = partial(fit_logistic, row_weights=held.weights, penalty=1, offset_penalty=offset_penalty)
    found = fit(held.log_priors, scores, targets, usual=stacking.weights)
    if not any(member.is_flexible for member in stacking.members):
        return found
    # The targets share a flexible member's errors, so the true classes may call for a higher temperature.
    total = np.tensordot(found.weights, scores, 1)
    to_true_classes = fit(held.log_priors, total[None], held.codes, usual=np.ones(1))
    scale = min(1.0, to_true_classes.weights[0])
    # With the scaled scores held fixed and no member to weigh, only the offsets are fitted again.
    no_members = scores[:0]
    offsets = fit(held.log_priors + scale * total, no_members, targets, usual=np.empty(0)).offsets
    return found._replace(weights=scale * found.weights, offsets=offsets)


def _calibration_rows(stacking: Stacking, cases: Cases) -> tuple[Indices, HeldOut]:
    """The positions of some judged cases among the held-out ones, and those cases with new weights.

    This is priority sampling: heavy cases are surer to be drawn, and the weights stay unbiased.
    """
    judged = stacking.judged
    held = stacking.held.take(judged)
    priorities = held.weights / cases.uniform_draws[held.positions]
    drawn, others = np.split(np.argsort(-priorities, kind="stable"), [settings.CALIBRATION_ROWS])
    weights = np.maximum(held.weights[drawn], priorities[others].max(initial=0))
    weights *= min(1, len(drawn) / max(weights.sum(), 1e-300))
    return judged[drawn], held.take(drawn)._replace(weights=weights)


def _column_shares(
    stacking: Stacking, table: Screened, features: Schema, positions: Indices
) -> tuple[Floats, Mask]:
    """Each column's share of how far the posteriors move without it, and whether they move at all.

    It costs at most a pass over the cases, so in a wide table no column is tried.
    """
    used = np.flatnonzero(~np.isin(features.columns, features.unused))
    moves = np.zeros(features.n_columns)
    moves[used] = _LEAST_MOVE
    affordable = len(table.cases.rows) // max(len(used), 1)
    probes = positions[: min(affordable, settings.PROBE_ROWS)]
    if len(probes) >= settings.FEWEST_PROBE_ROWS and stacking.members:
        posteriors = (
            softmax(stacking.combined(scores) + table.held.log_priors)
            for scores in _scores_without(stacking, table, probes, np.append(_NO_COLUMN, used))
        )
        with_all = next(posteriors)
        moves[used] += [np.linalg.norm(without - with_all) for without in posteriors]
    return moves / max(moves.sum(), 1e-300), moves > 2 * _LEAST_MOVE


def _scores_without(
    stacking: Stacking, table: Screened, positions: Indices, columns: Indices
) -> Iterator[Floats]:
    """(n_members, n_positions, n_classes) with each column in turn unknown."""
    n_classes = len(table.cases.priors)
    # As many columns are scored in one call as memory allows.
    columns_at_once = max(1, settings.JUDGED_SCORES // max(1, len(positions) * n_classes))
    for block in row_blocks(len(columns), columns_at_once):
        some = columns[block]
        rows = np.tile(positions, len(some))
        is_hidden = some.repeat(len(positions))[:, None] == np.arange(table.features.n_columns)
        cells = table.cells.take(rows).without(is_hidden)
        scores = [
            member.rescore(cells, rows) if member.rescore else member.scorer.log_likelihoods(cells)
            for member in stacking.members
        ]
        by_member = np.reshape(scores, (len(scores), len(some), len(positions), n_classes))
        by_hidden_column = by_member.swapaxes(0, 1)
        yield from by_hidden_column
