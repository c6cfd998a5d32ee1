"""How much a model needs each column: the rise in its log loss when the column is unknown."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from discrimen.analysis.other_models import OtherModel
from discrimen.classifier.classifier import Classifier
from discrimen.errors import InputError, listing
from discrimen.kernels.threads import row_blocks
from discrimen.model import Predictor, classifier_of
from discrimen.rows.arrays import EPSILON, Floats, Indices, Labels, Mask, block_rows
from discrimen.rows.cells import Cells
from discrimen.rows.coded import MISSING
from discrimen.rows.labels import find_labels
from discrimen.table.inputs import read_optional_labels

# Columns with this correlation repeat each other, and such links join them in a chain, as along a spectrum.
_LINKED = 0.8
# Within a chain, columns well beyond the linked ones can still rebuild one that is hidden.
_RELATED = 0.25
_ODDS_AGAINST_CHANCE = 20
_MOST_CORRELATED_ROWS = 1_000
_N_SHUFFLES = 5  # as in scikit-learn's permutation_importance


def importance(model: Any, X: Any, y: ArrayLike) -> dict[str, float]:
    """The rise in log loss when each column in turn is unknown, along with those that repeat it.

    The model is not refitted. One of discrimen's averages the column out. For another library's, the column
    is shuffled among the rows, which misleads the model and so gives larger rises.

    Numeric columns that are strongly correlated in `X`, as along a spectrum, would stand in for each other,
    so they are hidden together and each gets their joint rise. A column that misleads scores below 0. Use
    rows that took no part in fitting.

    Parameters
    ----------
    model : Model, or any fitted scikit-learn classifier or pipeline
    X : array-like or data frame of shape (n_rows, n_features)
    y : array-like of shape (n_rows,)
        Rows with None or NaN are left out.

    Returns
    -------
    dict
        From each column's name to its mean rise per row, in natural logs, largest first. Columns without
        names are x0, x1 and so on.
    """
    if isinstance(model, Predictor):
        rises = _by_averaging_out(classifier_of(model), X, y)
    else:
        rises = _by_shuffling(OtherModel.of(model), X, y)
    return dict(sorted(rises.items(), key=lambda pair: -pair[1]))


def _by_averaging_out(classifier: Classifier, X: Any, y: ArrayLike) -> dict[str, float]:
    cells = classifier.features.read(X)
    truth = _read_truth(y, len(cells.numbers), classifier.classes, classifier.priors > 0)
    is_labelled = truth != MISSING
    names = classifier.features.columns
    sets = with_stand_ins(cells.numbers[is_labelled], np.arange(len(names)))
    rises = loss_rises(classifier, cells, truth, is_labelled / is_labelled.sum(), sets)
    return dict(zip(names, rises.tolist(), strict=True))


def _by_shuffling(model: OtherModel, X: Any, y: ArrayLike) -> dict[str, float]:
    table = model.table(X, "X")
    truth = _read_truth(y, len(table), model.classes, np.ones(len(model.classes), bool))
    labelled = np.flatnonzero(truth != MISSING)
    table = table.take(labelled)
    own = (np.arange(len(table)), truth[labelled])

    def log_loss(probabilities: Floats) -> float:
        # A forest may give the true class no chance at all. scikit-learn's log loss has this floor too.
        return float(-np.log(probabilities[own].clip(min=EPSILON)).mean())

    # A category counts as a constant here, and so stands alone.
    numbers = np.zeros((len(table), len(table.names)))
    for j in range(len(table.names)):
        if table.column_type(j).is_numeric:
            numbers[:, j] = table.numbers(j)

    rng = np.random.default_rng(0)
    orders = [rng.permutation(len(table)) for _ in range(_N_SHUFFLES)]
    baseline = log_loss(model.probabilities(table))
    rises = {}
    for name, columns in zip(table.names, with_stand_ins(numbers, np.arange(len(table.names))), strict=True):
        losses = [log_loss(model.probabilities(table.shuffled(columns, order))) for order in orders]
        rises[name] = float(np.mean(np.subtract(losses, baseline)))
    return rises


def _read_truth(y: ArrayLike, n_rows: int, classes: Labels, is_possible: Mask) -> Indices:
    """The position of each row's class, or ``MISSING`` for a row without a label."""
    labels = read_optional_labels(y)
    if len(labels.codes) != n_rows:
        raise InputError(
            f"X has {n_rows:,} rows and y has {len(labels.codes):,} labels. Give one label per row."
        )
    positions = find_labels(labels.levels, classes)
    impossible = labels.levels[(positions == MISSING) | ~is_possible[positions]]
    if impossible.size:
        raise InputError(
            f"The model gives no chance to class {listing(impossible)}, so its log loss is infinite. "
            "Leave those rows out."
        )
    truth = labels.recode(positions)
    if (truth == MISSING).all():
        raise InputError("No row has a label. Give rows whose classes are known.")
    return truth


def loss_rises(
    classifier: Classifier, cells: Cells, truth: Indices, weights: Floats, sets: Sequence[Indices]
) -> Floats:
    """For each set of columns, the weighted sum over rows of the rise in log loss without them."""
    used = np.flatnonzero(weights)
    n_columns = classifier.features.n_columns
    with_all_columns = classifier.log_posteriors(cells)[used, truth[used]]

    # Pairs of set and row go in blocks, so that few rows do not mean one call for each set.
    rises = np.zeros(len(sets))
    n_at_once = 16 * block_rows(max(n_columns, len(classifier.classes)))
    for block in row_blocks(len(sets) * len(used), n_at_once):
        which_set, which_row = np.divmod(np.arange(block.start, block.stop), len(used))
        rows = used[which_row]
        first_set = which_set[0]
        sets_in_block = sets[first_set : which_set[-1] + 1]
        masks = np.array([np.isin(np.arange(n_columns), columns) for columns in sets_in_block])
        is_hidden = masks[which_set - first_set]  # (n_pairs, n_columns)

        logs = classifier.log_posteriors(cells.take(rows).without(is_hidden))
        without_the_set = logs[np.arange(len(rows)), truth[rows]]
        rise_of_pair = with_all_columns[which_row] - without_the_set
        rises += np.bincount(which_set, weights[rows] * rise_of_pair, len(sets))
    return rises


def with_stand_ins(numbers: Floats, columns: Indices) -> list[Indices]:
    """Each of some columns, with those that would stand in for it if it were hidden alone.

    They are the related members of its chain. A column past the numeric ones is a category, and stands alone.
    """
    n_rows, n_numeric = numbers.shape
    correlations = _Correlations(numbers[:: 1 + n_rows // _MOST_CORRELATED_ROWS])
    chain_of: dict[int, list[int]] = {}
    sets = []
    for column in columns.tolist():
        if column >= n_numeric:
            sets.append(np.array([column]))
            continue
        if column not in chain_of:
            chain = correlations.chain(column)
            chain_of |= dict.fromkeys(chain, chain)
        related = np.flatnonzero(correlations.above(column, _RELATED, _ODDS_AGAINST_CHANCE))
        sets.append(np.union1d([column], np.intersect1d(related, chain_of[column])))
    return sets


class _Correlations:
    """The correlations between columns, each over the rows that have both values.

    They are computed for one column at a time, since a wide table's whole matrix would be too large.
    """

    def __init__(self, numbers: Floats) -> None:
        values = np.ma.masked_invalid(numbers.astype(np.float64))
        values = values / np.abs(values).max(axis=0)  # so that no square overflows
        self._centred = (values - values.mean(axis=0)).filled(0.0)
        self._squares = self._centred**2
        self._present = 1.0 - np.ma.getmaskarray(values)

    def above(self, j: int, least: float, odds: float) -> Mask:
        """The columns whose correlation with column j has at least that size, at such odds against chance."""
        spreads = (self._squares[:, j] @ self._present) * (self._present[:, j] @ self._squares)
        squared = (self._centred[:, j] @ self._centred) ** 2 / np.where(spreads > 0, spreads, np.inf)
        # The chance of a correlation r or larger among n independent pairs is under (1 − r²)^((n − 2) / 2).
        n_pairs = self._present[:, j] @ self._present
        chance = (1 - squared).clip(min=0) ** (np.maximum(n_pairs - 2, 0) / 2)
        return (squared >= least**2) & (chance < 1 / odds)

    def chain(self, j: int) -> list[int]:
        """All the columns that links lead to from column j."""
        n_columns = self._centred.shape[1]
        is_member = np.arange(n_columns) == j
        members = [j]
        for member in members:  # which grows meanwhile
            is_new = self.above(member, _LINKED, _ODDS_AGAINST_CHANCE * n_columns**2) & ~is_member
            members += np.flatnonzero(is_new).tolist()
            is_member |= is_new
        return members
