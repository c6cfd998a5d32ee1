"""Shapley values: what learning each column adds, averaged over the orders in which it might be learnt."""

from collections.abc import Callable

import numpy as np

from discrimen.classifier.parts import Scorer
from discrimen.kernels.threads import row_blocks
from discrimen.rows.arrays import Floats, Indices, Mask
from discrimen.rows.cells import Cells

N_REASONS = 4
EXACT_COLUMNS = 9  # Up to this many, every set of columns is tried.
_FIRST_SCORES = 512  # for one row, in the first round
_MOST_SCORES = 4096  # for one row, in all
_WIDE = 64  # columns, past which each score costs so much that there are fewer
_MARGIN = 2.0  # standard errors
_BLOCK_CELLS = 1 << 20

# The log likelihood ratios of some rows, each with the columns of its own mask known.
_Ratios = Callable[[Indices, Mask], Floats]


def shapley_values(scorer: Scorer, cells: Cells, first: Indices, second: Indices) -> Floats:
    """(n_rows, n_columns), which sum to the log likelihood ratio. No row's values depend on another row."""
    n_rows = len(cells.numbers)
    n_columns = cells.numbers.shape[1] + len(cells.categories)
    # A block holds both cells and scores. The highest class compared stands in for the number of classes.
    width = max(n_columns, first.max(initial=0), second.max(initial=0))

    def ratios(rows: Indices, known: Mask) -> Floats:
        found = np.empty(len(rows))
        for block in row_blocks(len(rows), max(1, _BLOCK_CELLS // width)):
            some = rows[block]
            logs = scorer.log_likelihoods(cells.take(some).without(~known[block]))
            each = np.arange(len(some))
            found[block] = logs[each, first[some]] - logs[each, second[some]]
        return found

    method = _exact if n_columns <= EXACT_COLUMNS else _sampled
    mask_cells_per_row = max(_FIRST_SCORES, n_columns) * n_columns
    values = np.empty((n_rows, n_columns))
    for block in row_blocks(n_rows, max(1, 4 * _BLOCK_CELLS // mask_cells_per_row)):
        values[block] = method(ratios, np.arange(n_rows)[block], n_columns)
    return values


def _exact(ratios: _Ratios, rows: Indices, n_columns: int) -> Floats:
    """Shapley's sum over all sets of columns, as one matrix product."""
    from scipy.special import beta

    # Set i holds the columns of the bits of i.
    sets = (np.arange(2**n_columns)[:, None] >> np.arange(n_columns)) % 2 == 1
    n_others = sets.sum(axis=1, keepdims=True) - sets
    # A set counts for a column that it holds, and against one that it lacks.
    credit = np.where(sets, 1, -1) * beta(n_others + 1, n_columns - n_others)
    found = ratios(rows.repeat(len(sets)), np.tile(sets, (len(rows), 1)))
    return found.reshape(len(rows), -1) @ credit


def _sampled(ratios: _Ratios, rows: Indices, n_columns: int) -> Floats:
    """Owen's formula: a column's mean effect when each other is known with one chance, uniform from 0 to 1.

    After the first round, only the columns that may or may not be among a row's reasons are sampled further.
    """
    rng = np.random.default_rng(0)
    n_draws = int(np.clip(_FIRST_SCORES // n_columns, 2, 16))
    budget = _MOST_SCORES * min(1, _WIDE / n_columns) ** 2
    counts, sums, squares = np.zeros((3, len(rows), n_columns))
    in_doubt = np.ones(counts.shape, bool)
    while in_doubt.any():
        uniforms = rng.random((n_draws, n_columns))
        stratified_chances = (np.arange(n_draws)[:, None] + rng.random()) / n_draws
        effects = _effects(ratios, rows, in_doubt, uniforms < stratified_chances)
        counts[in_doubt] += n_draws
        sums[in_doubt] += effects.sum(axis=1)
        squares[in_doubt] += (effects**2).sum(axis=1)

        means = sums / counts
        variances = np.maximum(squares / counts - means**2, 0) / (counts - 1)
        # Halfway between the last reason and the first column that is none.
        cut = np.sort(means)[:, -N_REASONS - 1 : -N_REASONS + 1].mean(axis=1, keepdims=True)
        in_doubt = (means - cut.clip(min=0)) ** 2 < _MARGIN**2 * variances
        in_doubt &= counts.sum(axis=1, keepdims=True) < budget

    # The least certain values make up what the sum lacks.
    shortfall = ratios(rows, np.ones(counts.shape, bool)) - means.sum(axis=1)
    shares = variances + 1e-300
    return means + shares / shares.sum(axis=1, keepdims=True) * shortfall[:, None]


def _effects(ratios: _Ratios, rows: Indices, wanted: Mask, sets: Mask) -> Floats:
    """(n_wanted, n_sets) what knowing each wanted cell adds to each of some sets of columns."""
    n_sets, n_columns = sets.shape
    cell_rows, cell_columns = np.nonzero(wanted)
    distinct_rows, row_of_cell = np.unique(cell_rows, return_inverse=True)
    # Each row is scored on the sets as they are, and each cell on the sets with its column switched.
    plain = np.tile(sets, (len(distinct_rows), 1, 1))
    switched = sets ^ (cell_columns[:, None, None] == np.arange(n_columns))
    masks = np.concatenate([plain, switched]).reshape(-1, n_columns)
    scored_rows = rows[np.append(distinct_rows, cell_rows)].repeat(n_sets)
    by_set = ratios(scored_rows, masks).reshape(-1, n_sets)
    of_plain = by_set[: len(distinct_rows)]
    of_switched = by_set[len(distinct_rows) :]
    # Where the set held the column, switching took it away, so the sign is reversed.
    was_known = sets.T[cell_columns]
    return (of_switched - of_plain[row_of_cell]) * np.where(was_known, -1, 1)
