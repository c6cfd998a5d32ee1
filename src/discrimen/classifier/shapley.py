"""Shapley values: what learning each column adds, averaged over the orders in which it might be learnt."""

from itertools import permutations

import numpy as np

from discrimen.classifier.parts import Scorer
from discrimen.data.arrays import Floats, Indices
from discrimen.data.cells import Cells
from discrimen.kernels.threads import row_blocks

# Up to this many columns every order is tried. Past it, a seeded sample of about this many steps.
EXACT_COLUMNS = 7
_STEPS = 256
_BLOCK_CELLS = 1 << 21


def shapley_values(scorer: Scorer, cells: Cells, first: Indices, second: Indices) -> Floats:
    """Each order leads from no column, where the log likelihood ratio is 0, to all, so the sum is exact."""
    n_rows, n_columns = len(cells.numbers), cells.numbers.shape[1] + len(cells.categories)
    turns = _turns(n_columns)
    hidden = turns[:, None, :] >= np.arange(n_columns + 1)[:, None]
    distinct, steps = np.unique(hidden.reshape(-1, n_columns), axis=0, return_inverse=True)
    steps = steps.reshape(len(turns), -1)
    # How much of the log ratio under each set of hidden columns goes to each column.
    credit = np.zeros((len(distinct), n_columns))
    for shift, sign in ((1, 1), (0, -1)):
        np.add.at(
            credit,
            (np.take_along_axis(steps, turns + shift, axis=1), np.arange(n_columns)),
            sign / len(turns),
        )
    parts = np.zeros((n_rows, n_columns))
    width = max(n_columns, int(max(first.max(initial=0), second.max(initial=0))) + 1)
    for rows in row_blocks(n_rows, max(1, _BLOCK_CELLS // (4 * width))):
        some = np.arange(rows.start, rows.stop)
        for sets in row_blocks(len(distinct), max(1, _BLOCK_CELLS // (len(some) * width))):
            masks = distinct[sets]
            logs = scorer.log_likelihoods(
                cells.take(np.tile(some, len(masks))).without(masks.repeat(len(some), axis=0))
            )
            logs = logs.reshape(len(masks), len(some), -1)
            each = np.arange(len(some))
            parts[rows] += (logs[:, each, first[rows]] - logs[:, each, second[rows]]).T @ credit[sets]
    return parts


def _turns(n_columns: int) -> Indices:
    """(n_orders, n_columns) when each column is learnt. A sampled order comes with its reverse."""
    if n_columns <= EXACT_COLUMNS:
        return np.array(list(permutations(range(n_columns))))
    in_order = np.tile(np.arange(n_columns), (max(1, _STEPS // (2 * n_columns)), 1))
    sampled = np.random.default_rng(0).permuted(in_order, axis=1)
    return np.vstack([sampled, n_columns - 1 - sampled])
