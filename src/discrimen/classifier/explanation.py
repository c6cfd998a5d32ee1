"""Why this row? The log odds between two classes, split into parts that sum exactly."""

from dataclasses import dataclass
from itertools import permutations
from typing import Any

import numpy as np

from discrimen.classifier.classifier import Classifier
from discrimen.data.arrays import Floats, Indices
from discrimen.data.cells import Cells, check_cells
from discrimen.data.coded import MISSING
from discrimen.data.labels import find_labels
from discrimen.errors import InputError, listing
from discrimen.gaussian.density.explain import split_log_ratio
from discrimen.kernels.threads import row_blocks

# Up to this many columns every order is tried. Past it, a seeded sample of about this many steps.
_EXACT_COLUMNS = 7
_STEPS = 256
_BLOCK_CELLS = 1 << 21


@dataclass(frozen=True)
class Explanation:
    """log P(first class | x) − log P(second | x) = prior + constant + the sum of the features' parts.

    Attributes
    ----------
    classes : tuple
        The two classes. A positive part favours the first.
    features : tuple of str
        The numeric columns, then the categorical ones.
    prior : float
        The log of the ratio of the two priors.
    constant : ndarray of shape (n_rows,)
        What the sizes of the two covariances add. It is zero for the automatic model and for LDA without
        `predictive`, and differs between rows only where they have different gaps.
    parts : ndarray of shape (n_rows, n_features)
        For LDA, the feature's weight times its offset from the midpoint of the two means. For QDA, its
        share of the two squared distances, with each cross term split evenly. For the automatic model, its
        Shapley value: what learning it adds, averaged over the orders in which the columns might be learnt.
        A gap adds nothing, unless the model has found it to be evidence.
    """

    classes: tuple[Any, Any]
    features: tuple[str, ...]
    prior: float
    constant: Floats
    parts: Floats

    @property
    def log_odds(self) -> Floats:
        """The sum, of shape (n_rows,)."""
        total: Floats = self.prior + self.constant + self.parts.sum(axis=1)
        return total


def explain(classifier: Classifier, cells: Cells, first: Any, second: Any) -> Explanation:
    a, b = find_labels([first, second], classifier.classes).tolist()
    if MISSING in (a, b):
        raise InputError(
            f"Cannot compare {first!r} with {second!r}. Pick two of {listing(classifier.classes)}."
        )
    rows = cells.numbers.astype(np.float64)
    check_cells(rows, range(len(rows)), cells.allow_missing)
    split: tuple[Floats, Floats]
    if (densities := classifier.scorer.densities_alone) is None:
        split = np.zeros(len(rows)), _shapley_values(classifier, cells, a, b)
    else:
        split = split_log_ratio(densities, rows, a, b)
    prior = float(classifier.log_priors[a] - classifier.log_priors[b])
    return Explanation((first, second), classifier.features.columns, prior, *split)


def _shapley_values(classifier: Classifier, cells: Cells, first: int, second: int) -> Floats:
    """Each order leads from no column, where the log likelihood ratio is 0, to all, so the sum is exact."""
    cells = classifier.features.in_own_levels(cells)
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
    parts, width = np.zeros((n_rows, n_columns)), max(n_columns, len(classifier.classes))
    for rows in row_blocks(n_rows, max(1, _BLOCK_CELLS // (4 * width))):
        some = np.arange(rows.start, rows.stop)
        for sets in row_blocks(len(distinct), max(1, _BLOCK_CELLS // (len(some) * width))):
            masks = distinct[sets]
            logs = classifier.scorer.log_likelihoods(
                cells.take(np.tile(some, len(masks))).without(masks.repeat(len(some), axis=0))
            )
            parts[rows] += (logs[:, first] - logs[:, second]).reshape(len(masks), -1).T @ credit[sets]
    return parts


def _turns(n_columns: int) -> Indices:
    """(n_orders, n_columns) when each column is learnt. A sampled order comes with its reverse."""
    if n_columns <= _EXACT_COLUMNS:
        return np.array(list(permutations(range(n_columns))))
    in_order = np.tile(np.arange(n_columns), (max(1, _STEPS // (2 * n_columns)), 1))
    sampled = np.random.default_rng(0).permuted(in_order, axis=1)
    return np.vstack([sampled, n_columns - 1 - sampled])
