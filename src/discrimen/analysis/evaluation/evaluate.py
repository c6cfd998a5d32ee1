"""Judging probabilities against true classes, in all and in each segment."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from discrimen.analysis.evaluation.evaluation import Evaluation
from discrimen.analysis.evaluation.rates import evaluation_of
from discrimen.analysis.evaluation.scored_rows import ScoredRows
from discrimen.analysis.evaluation.tally import Tally
from discrimen.analysis.segments import BySegment, Segmenter, read_segments
from discrimen.analysis.shares import ratio
from discrimen.bayes.capacity import Capacity
from discrimen.bayes.loss import Loss
from discrimen.bayes.priors import Priors, read_priors
from discrimen.data.arrays import Floats, Labels
from discrimen.data.coded import Coded
from discrimen.data.target import class_order
from discrimen.errors import InputError, Option, listing, warn
from discrimen.results.display import percent, rows_text

_FAR_ODDS_RATIO = 2
_BEYOND_CHANCE = 4  # standard deviations
_SEGMENT_ROOM = 1 / 16  # of the memory that ranks may take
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
    by: ArrayLike | str | None = None,
    capacity: Capacity | None = None,
) -> Evaluation:
    """Judge any classifier's probabilities against the true classes.

    The figures are honest only for rows that took no part in fitting.

    Parameters
    ----------
    probabilities : array-like or data frame of shape (n_rows, n_classes)
        With two classes it may be a single column: the probability of the second.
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
    by : array-like of shape (n_rows,), or the name of a column of `data`, optional
        Also evaluate each segment: the levels of a category, periods of dates, or bands of numbers.
    capacity : mapping, optional
        ``{action: the most rows it can take}`` of all these rows, as in `decide`.

    Returns
    -------
    Evaluation

    Examples
    --------
    >>> evaluate([[0.9, 0.1], [0.6, 0.4]], ["ill", "well"]).error_rate
    0.5
    """
    rows = ScoredRows.read(probabilities, y, classes, sample_weight, groups).deciding(loss, data, capacity)
    if not isinstance(reweight, bool | np.bool_) or (reweight and priors is None):
        raise InputError("Pass reweight=True with priors=, which says how common each class really is.")
    check_reweighting(reweight, capacity=capacity)
    shares = None if priors is None else read_priors(priors, len(rows.classes), rows.classes)
    segmenter, keys = (None, None) if by is None else read_segments(by, data, len(rows.logs))
    tallies = tallies_of(rows, keys, shares)
    if tallies.whole.n_groups == 1:
        raise InputError(
            "All rows are in one group, which gives no intervals. Give several, or leave groups out."
        )
    evaluation = evaluate_tallies(tallies, segmenter, shares, rows.places, reweight=reweight)
    if np.size(probabilities) == len(rows.logs) and evaluation._auc_of(1)[2] < 0.5:
        first, second = rows.classes.tolist()
        warn(
            f"A single column is taken for the probability of {second!r}, but it is higher for {first!r}. If "
            f"it is about that class, pass classes={[second, first]}."
        )
    return evaluation._in_order(class_order(y))


def check_reweighting(reweight: bool, **given: object) -> None:
    for name in (name for name, value in given.items() if reweight and value is not None):
        raise InputError(
            Option(name), " is about these very rows, and ", _REWEIGHT, " stands for others. Leave one out."
        )


def tallies_of(rows: ScoredRows, keys: Coded | None, priors: Floats | None) -> BySegment[Tally]:
    return BySegment.of(rows.tally(priors), keys, lambda some: rows.take(some).tally(priors, _SEGMENT_ROOM))


def evaluate_tallies(
    tallies: BySegment[Tally],
    segmenter: Segmenter | None,
    priors: Floats | None,
    places: Floats | None,
    *,
    reweight: bool,
) -> Evaluation:
    whole = evaluation_of(tallies.whole, priors, reweight=reweight, places=places)
    counts = whole.confusion.sum(axis=1)
    if priors is not None:
        _check_priors(whole, priors, reweight)
    if segmenter is None:
        return whole
    by: dict[Any, Evaluation | None] = {}
    shown, unavailable = {}, {}
    for key, name in segmenter.in_order(set(tallies.parts)):
        tally, by[name] = tallies.parts.get(key), None
        own = np.zeros(len(counts)) if tally is None else tally.sums["confusion"].sum(axis=(0, 2))[:-1]
        # A row keeps its worth, so a segment's classes are as common as its part of all the rows makes them.
        worths = np.nan_to_num(ratio(own * whole.class_shares, counts))
        if tally is None or not worths.any():
            unavailable[name] = "It has no row with one of the classes."
            continue
        shares = worths / worths.sum() if reweight else priors
        part = None if places is None else places * own.sum() / counts.sum()
        shown[name] = evaluation_of(tally, shares, reweight=reweight, places=part)
        if np.count_nonzero(own) > 1:
            by[name] = shown[name]
        else:
            unavailable[name] = (
                f"It has only the class {listing(whole.classes[own > 0])}, in {rows_text(own.sum())}."
            )
    return replace(whole, by=by, unavailable=unavailable, _segments=shown)


def _check_priors(evaluation: Evaluation, priors: Floats, reweight: bool) -> None:
    """Whether the rows can stand for the priors."""
    counts = evaluation.confusion.sum(axis=1)
    if not reweight:
        _question_prevalence(evaluation.classes, priors, counts)
    elif misfits := [*evaluation.classes[(counts == 0) & (priors > 0)], *evaluation.unseen]:
        raise InputError(
            _REWEIGHT,
            f" needs rows of every class and of no other, which does not hold for {listing(misfits)}. "
            "Correct the rows, or leave it out.",
        )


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
            "model does where its priors are right. For that, ",
            "pass " if counts[priors > 0].all() else "add rows of every class, and pass ",
            _REWEIGHT,
            ".",
        )
