"""Shapley values: what learning each column adds, averaged over the orders in which it might be learnt."""

from collections.abc import Callable

import numpy as np

from discrimen.classifier.parts import Scorer
from discrimen.data.arrays import Floats, Indices, Mask
from discrimen.data.cells import Cells
from discrimen.kernels.threads import row_blocks

N_REASONS = 4
EXACT_COLUMNS = 9  # Up to this many, every set of columns is tried.
_FIRST_SCORES, _MOST_SCORES = 512, 4096  # for one row, in the first round and in all
_WIDE = 64  # columns, past which each score costs so much that there are fewer
_MARGIN = 2.0  # standard errors
_BLOCK_CELLS = 1 << 20

# The log likelihood ratios of some rows, each with the columns of its own mask known.
_Ratios = Callable[[Indices, Mask], Floats]


def shapley_values(scorer: Scorer, cells: Cells, first: Indices, second: Indices) -> Floats:
    """(n_rows, n_columns), which sum to the log likelihood ratio. No row's values depend on another row."""
    n_rows, n_columns = len(cells.numbers), cells.numbers.shape[1] + len(cells.categories)
    width = max(n_columns, first.max(initial=0), second.max(initial=0))

    def ratios(rows: Indices, known: Mask) -> Floats:
        found = np.empty(len(rows))
        for block in row_blocks(len(rows), max(1, _BLOCK_CELLS // width)):
            logs = scorer.log_likelihoods(cells.take(some := rows[block]).without(~known[block]))
            found[block] = logs[np.arange(len(some)), first[some]] - logs[np.arange(len(some)), second[some]]
        return found

    parts, method = np.empty((n_rows, n_columns)), _exact if n_columns <= EXACT_COLUMNS else _sampled
    for block in row_blocks(n_rows, max(1, 4 * _BLOCK_CELLS // (max(_FIRST_SCORES, n_columns) * n_columns))):
        parts[block] = method(ratios, np.arange(n_rows)[block], n_columns)
    return parts


def _exact(ratios: _Ratios, rows: Indices, n_columns: int) -> Floats:
    from scipy.special import beta

    known = np.arange(2**n_columns)[:, None] >> np.arange(n_columns) & 1 > 0
    others = known.sum(axis=1, keepdims=True) - known
    credit = np.where(known, 1, -1) * beta(others + 1, n_columns - others)
    return ratios(rows.repeat(len(known)), np.tile(known, (len(rows), 1))).reshape(len(rows), -1) @ credit


def _sampled(ratios: _Ratios, rows: Indices, n_columns: int) -> Floats:
    """Owen's formula: a column's mean effect when each other is known with one chance, uniform from 0 to 1.

    After the first round, only the columns that may or may not be among a row's reasons are sampled further.
    """
    rng, n_draws = np.random.default_rng(0), int(np.clip(_FIRST_SCORES // n_columns, 2, 16))
    budget = _MOST_SCORES * min(1, _WIDE / n_columns) ** 2
    counts, sums, squares = np.zeros((3, len(rows), n_columns))
    in_doubt = np.ones(counts.shape, bool)
    while in_doubt.any():
        known = rng.random((n_draws, n_columns)) < (np.arange(n_draws)[:, None] + rng.random()) / n_draws
        at, columns = np.nonzero(in_doubt)
        active, which = np.unique(at, return_inverse=True)
        switched = known ^ (columns[:, None, None] == np.arange(n_columns))
        sets = np.concatenate([np.tile(known, (len(active), 1, 1)), switched]).reshape(-1, n_columns)
        found = ratios(rows[np.append(active, at)].repeat(n_draws), sets).reshape(-1, n_draws)
        effects = (found[len(active) :] - found[which]) * np.where(known.T[columns], -1, 1)
        counts[in_doubt] += n_draws
        sums[in_doubt] += effects.sum(axis=1)
        squares[in_doubt] += (effects**2).sum(axis=1)
        means = sums / counts
        variances = np.maximum(squares / counts - means**2, 0) / (counts - 1)
        cut = np.sort(means)[:, -N_REASONS - 1 : -N_REASONS + 1].mean(axis=1, keepdims=True)
        in_doubt = (means - cut.clip(min=0)) ** 2 < _MARGIN**2 * variances
        in_doubt &= counts.sum(axis=1, keepdims=True) < budget
    # The least certain values make up what the sum lacks.
    lack = ratios(rows, np.ones(counts.shape, bool)) - means.sum(axis=1)
    shares = variances + 1e-300
    return means + shares / shares.sum(axis=1, keepdims=True) * lack[:, None]
