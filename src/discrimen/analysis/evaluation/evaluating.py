"""Judging probabilities against true classes, in all and in each segment.

`evaluate_rows` is the one entrance. `evaluate`, `cross_validate`, the report and the command all go by it.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from discrimen.analysis.evaluation.evaluation import Evaluation, evaluation_of
from discrimen.analysis.evaluation.figures import Figures
from discrimen.analysis.evaluation.scored_rows import (
    RowLosses,
    ScoredRows,
    orient_lone_column,
    positive_position,
)
from discrimen.analysis.evaluation.sums import EvaluationSums
from discrimen.analysis.segments import BySegment, Segmenter, read_segments
from discrimen.analysis.shares import ratio
from discrimen.bayes.capacity import Capacity
from discrimen.bayes.loss import Loss
from discrimen.bayes.priors import Priors, read_priors
from discrimen.errors import InputError, Option, listing, warn
from discrimen.results.display import percent, rows_text
from discrimen.rows.arrays import Floats, Labels
from discrimen.rows.rows import merge_all
from discrimen.rows.target import class_order, in_order

# Rows are far from the priors if a class's odds are off by this factor, and its count by so many deviations.
_FAR_ODDS_RATIO = 2
_BEYOND_CHANCE = 4
_SEGMENT_MEMORY = 1 / 16  # of what the ranks of all rows may take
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
    positive: Any = None,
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
    positive : class label, optional
        The class that matters, which every figure, table and plot of a single class is then about. Without
        it, the attributes are about the second of two classes, and the printed text names the rarer.

    Returns
    -------
    Evaluation

    Examples
    --------
    >>> evaluate([[0.9, 0.1], [0.6, 0.4]], ["ill", "well"]).error_rate
    0.5
    """
    if not isinstance(reweight, bool | np.bool_) or (reweight and priors is None):
        raise InputError("Pass reweight=True with priors=, which says how common each class really is.")
    check_reweighting(reweight, capacity=capacity)
    rows = ScoredRows.read(probabilities, y, classes, sample_weight, groups)
    position = positive_position(positive, rows.classes)
    if np.size(probabilities) == len(rows):
        rows = orient_lone_column(rows, position, are_classes_given=classes is not None)
    rows = rows.with_decisions(RowLosses.of(loss, rows.classes, data, len(rows)), capacity)

    segmenter = None
    if by is not None:
        segmenter, segments = read_segments(by, data, len(rows))
        rows = replace(rows, segments=segments)
    settings = Settings(
        priors=None if priors is None else read_priors(priors, len(rows.classes), rows.classes),
        reweight=reweight,
        positive=position,
        segmenter=segmenter,
        class_order=class_order(y),
    )
    return evaluation_of(evaluate_rows([rows], settings), position)


@dataclass(frozen=True)
class Settings:
    priors: Floats | None = None  # the baseline; a single batch may leave it to its own class shares
    reweight: bool = False
    positive: int | None = None
    segmenter: Segmenter | None = None  # which gave the rows their segments
    class_order: tuple[str, ...] = ()  # as text, if the classes have an order of their own
    never_judged: tuple[int, ...] = ()  # classes that could not be held out, and so are known to be absent

    @property
    def judged_shares(self) -> Floats | None:
        if self.priors is None:
            return None
        return np.where(np.isin(np.arange(len(self.priors)), self.never_judged), 0, self.priors)


def evaluate_rows(batches: Iterable[ScoredRows], settings: Settings) -> Figures:
    sums = merge_all(_sums_of(rows, settings) for rows in batches)
    if sums.whole.n_groups == 1:
        raise InputError(
            "All rows are in one group, which gives no intervals. Give several, or leave groups out."
        )
    whole = Figures.of(
        sums.whole,
        settings.priors,
        reweight=settings.reweight,
        positive=settings.positive,
        class_order=in_order(sums.whole.classes, settings.class_order),
    )
    shares = settings.judged_shares
    if shares is not None and settings.reweight:
        _require_every_class(whole, shares)
    elif shares is not None:
        _question_prevalence(whole.classes, shares, whole.confusion.sum(axis=1))
    if settings.segmenter is None:
        return whole
    return _with_segments(whole, sums.parts, settings.segmenter, settings)


def check_reweighting(reweight: bool, **options: object) -> None:
    """Refuse those options that are about the very rows evaluated."""
    for name, value in options.items():
        if reweight and value is not None:
            raise InputError(
                Option(name),
                " is about these very rows, and ",
                _REWEIGHT,
                " stands for others. Leave one out.",
            )


def _sums_of(rows: ScoredRows, settings: Settings) -> BySegment[EvaluationSums]:
    sums_of = partial(EvaluationSums.of, shares=settings.judged_shares, positive=settings.positive)
    return BySegment.of(
        sums_of(rows), rows.segments, lambda some: sums_of(rows.take(some), memory_share=_SEGMENT_MEMORY)
    )


def _with_segments(
    whole: Figures, parts: dict[Any, EvaluationSums], segmenter: Segmenter, settings: Settings
) -> Figures:
    segments: dict[Any, Figures | None] = {}
    unavailable = {}
    for key, name in segmenter.in_order(set(parts)):
        part = _segment(whole, parts[key], settings) if key in parts else None
        segments[name] = part
        if part is None:
            unavailable[name] = "It has no row with one of the classes."
            continue
        counts = part.confusion.sum(axis=1)
        if np.count_nonzero(counts) == 1:
            only_class = listing(whole.classes[counts > 0])
            unavailable[name] = f"It has only the class {only_class}, in {rows_text(counts.sum())}."
    return replace(whole, segments=segments, unavailable=unavailable)


def _segment(whole: Figures, sums: EvaluationSums, settings: Settings) -> Figures | None:
    """None if it has no row that counts."""
    counts = sums.counts[:-1]
    all_counts = whole.confusion.sum(axis=1)
    # A row keeps its weight, so a segment's classes are as common as its part of all the rows makes them.
    weights = np.nan_to_num(ratio(counts * whole.class_shares, all_counts))
    if not weights.any():
        return None
    if sums.places is not None:
        sums = replace(sums, places=sums.places * counts.sum() / all_counts.sum())
    return Figures.of(
        sums,
        weights / weights.sum() if settings.reweight else settings.priors,
        reweight=settings.reweight,
        # Which of two is the rarer is for all the rows to say.
        positive=whole.positive if len(whole.classes) == 2 else settings.positive,
        class_order=whole.class_order,
    )


def _require_every_class(figures: Figures, priors: Floats) -> None:
    is_absent = (figures.confusion.sum(axis=1) == 0) & (priors > 0)
    misfits = [*figures.classes[is_absent], *figures.unseen]
    if misfits:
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
    variances = np.maximum(n_rows * priors * (1 - priors), 1)
    deviations = np.abs(counts - n_rows * priors) / np.sqrt(variances)
    is_far = (odds.max(axis=0) > _FAR_ODDS_RATIO * odds.min(axis=0)) & (deviations > _BEYOND_CHANCE)
    if not is_far.any():
        return
    k = min(np.flatnonzero(is_far), key=lambda k: priors[k])
    warn(
        f"Class {str(classes[k])!r} is {percent(shares[k])} of these rows, but its prior is "
        f"{percent(priors[k])}. The figures hold for these rows' shares, so they do not show how the "
        "model does where its priors are right. For that, ",
        "pass " if counts[priors > 0].all() else "add rows of every class, and pass ",
        _REWEIGHT,
        ".",
    )
