"""How much a model needs each column: the rise in its log loss when the column is unknown."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from discrimen.analysis.inspection.stand_ins import with_stand_ins
from discrimen.classifier.classifier import Classifier
from discrimen.data.arrays import Floats, Indices, block_rows
from discrimen.data.cells import Cells
from discrimen.data.coded import MISSING
from discrimen.data.inputs import read_optional_labels
from discrimen.data.labels import find_labels
from discrimen.errors import InputError, listing
from discrimen.kernels.threads import row_blocks
from discrimen.model import Predictor


def importance(model: Predictor, X: Any, y: ArrayLike) -> dict[str, float]:
    """The rise in log loss when each column in turn is unknown, along with those that repeat it.

    The model is not refitted: it averages the column out. Numeric columns that are strongly correlated
    in `X`, as along a spectrum, would stand in for each other, so they are hidden together and each gets
    their joint rise. A column that misleads scores below 0. Use rows that took no part in fitting.

    Parameters
    ----------
    model : Model or fitted estimator
    X : array-like or data frame of shape (n_rows, n_features)
    y : array-like of shape (n_rows,)
        Rows with None or NaN are left out.

    Returns
    -------
    dict
        From each column's name to its mean rise per row, in natural logs, largest first. Columns without
        names are x0, x1 and so on.
    """
    classifier = classifier_of(model)
    cells, labels = classifier.features.read(X), read_optional_labels(y)
    if len(cells.numbers) != len(labels.codes):
        raise InputError(
            f"X has {len(cells.numbers):,} rows and y has {len(labels.codes):,} labels. Give one label per "
            "row."
        )
    positions = find_labels(labels.levels, classifier.classes)
    if (impossible := labels.levels[(positions == MISSING) | (classifier.priors[positions] == 0)]).size:
        raise InputError(
            f"The model gives no chance to class {listing(impossible)}, so its log loss is infinite. "
            "Leave those rows out."
        )
    truth = labels.recode(positions)
    labelled = truth != MISSING
    if not labelled.any():
        raise InputError("No row has a label. Give rows whose classes are known.")
    names = classifier.features.columns
    together = with_stand_ins(cells.numbers[labelled], np.arange(len(names)))
    rises = loss_rises(classifier, cells, truth, labelled / labelled.sum(), together)
    return {names[j]: float(rises[j]) for j in np.argsort(-rises, kind="stable")}


def loss_rises(
    classifier: Classifier, cells: Cells, truth: Indices, weights: Floats, sets: Sequence[Indices]
) -> Floats:
    """For each set of columns, the weighted sum over rows of the rise in log loss without them."""
    used, n_columns = np.flatnonzero(weights), cells.numbers.shape[1] + len(cells.categories)
    known = classifier.log_posteriors(cells)[used, truth[used]]
    rises = np.zeros(len(sets))
    # Pairs of set and row go in blocks, so that few rows do not mean one call for each set.
    for block in row_blocks(len(sets) * len(used), 16 * block_rows(max(n_columns, len(classifier.classes)))):
        which, row = np.divmod(np.arange(block.start, block.stop), len(used))
        masks = np.array([np.isin(np.arange(n_columns), each) for each in sets[which[0] : which[-1] + 1]])
        hidden = cells.take(used[row]).without(masks[which - which[0]])
        logs = classifier.log_posteriors(hidden)[np.arange(len(row)), truth[used[row]]]
        rises += np.bincount(which, weights[used[row]] * (known[row] - logs), len(sets))
    return rises


def classifier_of(model: object) -> Classifier:
    if not isinstance(model, Predictor):
        raise InputError(f"model is a {type(model).__name__}. Give one of discrimen's models or estimators.")
    return model._classifier
