"""Judging probabilities against true classes: any classifier's at once, or a model's a batch at a time."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from discrimen.analysis.evaluation.evaluation import Evaluation
from discrimen.analysis.evaluation.rates import evaluation_of
from discrimen.analysis.evaluation.tally import Tally
from discrimen.bayes.loss import Loss, align_loss
from discrimen.bayes.priors import Priors, read_priors
from discrimen.bayes.probabilities import read_probabilities
from discrimen.classifier.classifier import Classifier
from discrimen.data.arrays import Floats, Labels, block_rows
from discrimen.data.cells import Cells
from discrimen.data.coded import Coded
from discrimen.data.inputs import read_labels_with_gaps
from discrimen.data.labels import column_classes
from discrimen.data.rows import merge_all, read_groups, read_weights
from discrimen.errors import InputError, Option, listing, rows_from, warn
from discrimen.kernels.threads import row_blocks
from discrimen.results.display import percent

_FAR_ODDS_RATIO = 2
_BEYOND_CHANCE = 4  # standard deviations
_REWEIGHT = Option("reweight", True)


def evaluate(
    probabilities: ArrayLike,
    y: ArrayLike,
    *,
    classes: Iterable[Any] | None = None,
    loss: Loss | None = None,
    priors: Priors | None = None,
    sample_weight: ArrayLike | None = None,
    reweight: bool = False,
    groups: ArrayLike | None = None,
    data: Any = None,
) -> Evaluation:
    """Judge any classifier's probabilities against the true classes.

    The figures are honest only for rows that took no part in fitting.

    Parameters
    ----------
    probabilities : array-like or data frame of shape (n_rows, n_classes)
    y : array-like of shape (n_rows,)
        The true classes. Rows with None or NaN are counted and left out.
    classes : sequence of length n_classes, optional
        The class of each column. The default is a data frame's column names, also after `posterior`, or
        else the sorted labels.
    loss : LossTable, mapping, data frame or array-like of shape (n_actions, n_classes), optional
        The actions of a bare matrix are the classes if it is square, and its row numbers otherwise.
        Losses that depend on the row have shape (n_rows, n_actions, n_classes), or name columns of `data`.
    priors : array-like of shape (n_classes,) or mapping, optional
        The probabilities of the "priors alone" baseline. The default is the class shares in `y`.
    sample_weight : array-like of shape (n_rows,), optional
        Frequencies: weight 3 equals three copies of the row.
    reweight : bool, default False
        Give rates and costs for classes as common as `priors` say, not as they are in `y`. The probabilities
        are taken as they are, so they should be for those priors too.
    groups : array-like of shape (n_rows,), optional
        The person or batch of each row, which the intervals then allow for.
    data : data frame or mapping, optional
        The columns that the loss table names.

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
    names = column_classes(probabilities, classes, n_classes, labels.levels)
    names = labels.levels if names is None else names
    if len(names) != n_classes:
        raise InputError(
            f"The labels ({listing(names)}) do not fit the {n_classes} columns. "
            "Pass classes= with the class of each column."
        )
    if not isinstance(reweight, bool | np.bool_) or (reweight and priors is None):
        raise InputError("Pass reweight=True with priors=, which says how common each class really is.")
    shares = None if priors is None else read_priors(priors, n_classes, names)
    weights, members = read_weights(sample_weight, n_rows), read_groups(groups, n_rows)
    losses = losses_of_rows(loss, names, data, n_rows)
    tally = Tally.of(posteriors, labels, names, losses, weights, priors=shares, groups=members)
    if tally.n_groups == 1:
        raise InputError(
            "All rows are in one group, which gives no intervals. Give several, or leave groups out."
        )
    return evaluation_of(tally) if shares is None else evaluate_at(shares, tally, reweight=reweight)


def losses_of_rows(
    loss: Loss | None, classes: Labels, data: Any, n_rows: int
) -> tuple[Labels, Floats] | None:
    if loss is None:
        return None
    return align_loss(loss, len(classes), classes, square_means_classes=True, data=data, n_rows=n_rows)


def tally_batch(
    classifier: Classifier, cells: Cells, labels: Coded, loss: Loss | None, amounts: Mapping[str, Floats]
) -> Tally:
    """Score and tally rows in blocks, since their probabilities can be far wider than they are."""
    classes = classifier.classes

    def tally(block: slice) -> Tally:
        with rows_from(block.start):
            logs = classifier.log_posteriors(cells.take(block))
            losses = losses_of_rows(
                loss, classes, {name: of[block] for name, of in amounts.items()}, len(logs)
            )
        return Tally.of(
            np.exp(logs), labels.take(block), classes, losses, logs=logs, priors=classifier.priors
        )

    return merge_all(map(tally, row_blocks(len(labels.codes), 4 * block_rows(len(classes)))))


def evaluate_at(priors: Floats, tally: Tally, *, reweight: bool) -> Evaluation:
    """The evaluation against given priors, if the rows can stand for them."""
    evaluation = evaluation_of(tally, priors, reweight=reweight)
    counts = evaluation.confusion.sum(axis=1)
    if not reweight:
        _question_prevalence(tally.classes, priors, counts)
    elif misfits := [*tally.classes[(counts == 0) & (priors > 0)], *evaluation.unseen]:
        raise InputError(
            _REWEIGHT,
            f" needs rows of every class and of no other, which does not hold for {listing(misfits)}. "
            "Correct the rows, or leave it out.",
        )
    return evaluation


def _question_prevalence(classes: Labels, priors: Floats, counts: Floats) -> None:
    """Rows in other shares than the priors make a sound model look overconfident and costly."""
    n_rows = counts.sum()
    shares = counts / n_rows
    odds = np.stack([shares * (1 - priors), priors * (1 - shares)])  # over a common denominator
    # The variance is never below 1, so that a stray row of a very rare class is put down to chance.
    surprise = np.abs(counts - n_rows * priors) / np.sqrt(np.maximum(n_rows * priors * (1 - priors), 1))
    far = (odds.max(axis=0) > _FAR_ODDS_RATIO * odds.min(axis=0)) & (surprise > _BEYOND_CHANCE)
    if far.any():
        k = min(np.flatnonzero(far), key=lambda k: priors[k])
        warn(
            f"Class {str(classes[k])!r} is {percent(shares[k])} of these rows, but its prior is "
            f"{percent(priors[k])}. The figures hold for these rows' shares, so they do not show how the "
            "model does where its priors are right. For that, pass ",
            _REWEIGHT,
            ".",
        )
