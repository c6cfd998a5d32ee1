"""Judging probabilities against true classes: any classifier's at once, or a model's a batch at a time."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from discrimen.analysis.evaluation import Evaluation
from discrimen.analysis.tally import Tally
from discrimen.bayes.loss import Loss
from discrimen.bayes.priors import Priors, read_priors
from discrimen.bayes.probabilities import read_probabilities
from discrimen.classifier.classifier import Classifier
from discrimen.data.arrays import block_rows
from discrimen.data.cells import Cells
from discrimen.data.coded import Coded
from discrimen.data.inputs import read_labels_with_gaps
from discrimen.data.labels import column_classes
from discrimen.data.rows import merge_all, read_weights
from discrimen.errors import InputError, listing, rows_from
from discrimen.kernels.threads import row_blocks


def evaluate(
    probabilities: ArrayLike,
    y: ArrayLike,
    *,
    classes: Iterable[Any] | None = None,
    loss: Loss | None = None,
    priors: Priors | None = None,
    sample_weight: ArrayLike | None = None,
) -> Evaluation:
    """Judge any classifier's probabilities against the true classes.

    The figures are honest only for rows that took no part in fitting, and hold for the class shares in `y`.

    Parameters
    ----------
    probabilities : array-like or data frame of shape (n_rows, n_classes)
    y : array-like of shape (n_rows,)
        The true classes. Rows with None or NaN are counted and left out.
    classes : sequence of length n_classes, optional
        The class of each column. The default is a data frame's column names, or else the sorted labels.
    loss : LossTable, mapping, data frame or array-like of shape (n_actions, n_classes), optional
        The actions of a bare matrix are the classes if it is square, and its row numbers otherwise.
    priors : array-like of shape (n_classes,) or mapping, optional
        The probabilities of the "priors alone" baseline. The default is the class shares in `y`.
    sample_weight : array-like of shape (n_rows,), optional
        Frequencies: weight 3 equals three copies of the row.

    Returns
    -------
    Evaluation

    Examples
    --------
    >>> evaluate([[0.9, 0.1], [0.6, 0.4]], ["ill", "well"]).error_rate
    0.5
    """
    posteriors, labels = read_probabilities(probabilities), read_labels_with_gaps(y)
    if posteriors.shape[:-1] != labels.codes.shape:
        raise InputError(
            f"The probabilities have shape {posteriors.shape}. "
            f"Give one row for each of {len(labels.codes):,} labels."
        )
    n_rows, n_classes = posteriors.shape
    names = column_classes(probabilities, classes, n_classes)
    names = labels.levels if names is None else names
    if len(names) != n_classes:
        raise InputError(
            f"The labels ({listing(names)}) do not fit the {n_classes} columns. "
            "Pass classes= with the class of each column."
        )
    tally = Tally.of(posteriors, labels, names, loss, read_weights(sample_weight, n_rows))
    return tally.evaluation(None if priors is None else read_priors(priors, n_classes, names))


def tally_batch(classifier: Classifier, cells: Cells, labels: Coded, loss: Loss | None) -> Tally:
    """Score and tally rows in blocks, since their probabilities can be far wider than they are."""

    def tally(block: slice) -> Tally:
        with rows_from(block.start):
            logs = classifier.log_posteriors(cells.take(block))
        return Tally.of(np.exp(logs), labels.take(block), classifier.classes, loss, logs=logs)

    return merge_all(map(tally, row_blocks(len(labels.codes), 16 * block_rows(len(classifier.classes)))))
