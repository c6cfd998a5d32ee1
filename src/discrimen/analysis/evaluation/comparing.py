"""A classifier against another, a risk score or today's rule, on the same labelled rows.

This file reads what the second says. `comparison` finds how far the two differ.
"""

from collections.abc import Iterable
from dataclasses import replace
from enum import Enum, auto
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from discrimen.analysis.evaluation.comparison import Comparator, Comparison, compare_rows
from discrimen.analysis.evaluation.scored_rows import (
    RowLosses,
    ScoredRows,
    orient_lone_column,
    positive_position,
    read_by_class,
)
from discrimen.analysis.lone_columns import read_numbers
from discrimen.analysis.segments import Segmenter
from discrimen.bayes.capacity import Capacity
from discrimen.bayes.decision import best_within
from discrimen.bayes.loss import Loss
from discrimen.bayes.priors import log_of
from discrimen.bayes.probabilities import class_named_by, read_pair
from discrimen.errors import InputError, Option, RowError, listing
from discrimen.rows.arrays import Floats, Labels, Mask
from discrimen.rows.coded import MISSING, Coded
from discrimen.rows.labels import are_positions, column_names, find_labels, match_labels
from discrimen.table.inputs import read_optional_labels


def compare(
    first: ArrayLike,
    second: ArrayLike,
    y: ArrayLike,
    *,
    classes: Iterable[Any] | None = None,
    loss: Loss | None = None,
    data: Any = None,
    groups: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    capacity: Capacity | None = None,
    positive: Any = None,
) -> Comparison:
    """Compare a classifier's probabilities with another's, with a risk score, or with today's actions.

    Parameters
    ----------
    first : array-like or data frame of shape (n_rows, n_classes), or (n_rows,) with two classes
        Probabilities, as in `evaluate`.
    second : array-like or data frame of shape (n_rows, n_classes) or (n_rows,)
        Probabilities too; or actions of the loss table, which give only a cost; or with two classes any
        number that rises with the risk of the second, which gives only the ranking's figures. A single
        column of numbers holds actions if each is one, and probabilities if they are fractions from 0 to 1.
    y : array-like of shape (n_rows,)
    classes, loss, data, groups, sample_weight, capacity : optional
        As in `evaluate`. Actions that are given as `second` are taken as they are, whatever the capacity.
    positive : class label, optional
        The class that matters, whose average precision is compared. A single column in `second` is about
        it too, unless `first` is a single column: both are then about the same class.

    Returns
    -------
    Comparison
        The first's figures minus the second's.

    Examples
    --------
    >>> compare([0.1, 0.4, 0.6, 0.9], [10, 35, 20, 50], [0, 0, 1, 1]).auc
    0.25
    """
    as_read = ScoredRows.read(first, y, classes, sample_weight, groups)
    position = positive_position(positive, as_read.classes)
    rows = as_read
    about = 1 if position is None else position
    if np.size(first) == len(rows):
        rows = orient_lone_column(as_read, position, are_classes_given=classes is not None)
        about = 0 if rows is not as_read or _named_class(first, rows) == 0 else 1
    named_by_second = _named_class(second, rows) if np.size(second) == len(rows) else None
    if named_by_second is not None:
        about = named_by_second
    rows = rows.with_decisions(RowLosses.of(loss, rows.classes, data, len(rows)), capacity)
    comparator = _read_second(second, rows, about)
    return compare_rows([(rows, comparator)], position, ("First", "Second"), most_ranked=len(rows))


def _named_class(column: ArrayLike, rows: ScoredRows) -> int | None:
    """The position of the class that a data frame of a single column is named after."""
    header = column_names(column) if np.ndim(column) == 2 else None
    return None if header is None else class_named_by(header[0], rows.classes)


class Contents(Enum):
    """What a single column holds."""

    ACTIONS = auto()
    PROBABILITIES = auto()
    SCORES = auto()

    @classmethod
    def of(cls, column: Floats | Coded, actions: Labels | None) -> "Contents":
        if isinstance(column, Coded):
            return cls.ACTIONS
        distinct = np.unique(column[~np.isnan(column)])
        if (
            actions is not None
            and len(distinct) <= len(actions)
            and MISSING not in find_labels(distinct, actions)
        ):
            return cls.ACTIONS
        are_from_0_to_1 = ((distinct >= 0) & (distinct <= 1)).all()
        has_fractions = (distinct != distinct.round()).any()
        return cls.PROBABILITIES if are_from_0_to_1 and has_fractions else cls.SCORES


def comparator_of_column(
    rows: ScoredRows, column: Floats | Coded, contents: Contents, about: int
) -> Comparator:
    """Numbers are `about` the class at that position."""
    if contents is Contents.ACTIONS or isinstance(column, Coded):
        return _of_actions(rows, Segmenter().keys(column))
    if len(rows.classes) != 2:
        raise InputError(
            f"One column of numbers cannot rank {len(rows.classes)} classes. Compare with a probability for "
            "each."
        )
    is_known = ~np.isnan(column)
    if contents is Contents.SCORES:
        of_second = column if about == 1 else -column
        return Comparator(is_known, ranks=of_second[:, None], about=about)

    # A row without a value is left out, but still takes a place where there is a capacity.
    pair = read_pair(np.where(is_known, column, rows.probabilities[:, about]))
    posteriors = pair if about == 1 else pair[:, ::-1]
    return _of_probabilities(rows, posteriors, is_known)._replace(about=about)


def _read_second(second: ArrayLike, rows: ScoredRows, about: int) -> Comparator:
    shape = np.shape(second)
    if shape[:1] != (len(rows),) or len(shape) > 2:
        raise InputError(f"second has shape {shape}. Give one row for each of {len(rows):,} labels.")
    if len(shape) == 2 and shape[1] > 1:
        names = column_names(second)
        # Columns without names are in the order of the first's.
        is_bare = names is None or are_positions(names)
        posteriors, classes = read_by_class(second, rows.classes if is_bare else None, rows.labels)
        in_our_order = posteriors[:, match_labels(rows.classes, classes, "second")]
        return _of_probabilities(rows, in_our_order, np.ones(len(rows), bool))

    values = np.asarray(second, None if hasattr(second, "dtype") else object).ravel()
    has_text = values.dtype.kind in "OU" and any(isinstance(value, str) for value in values)
    column = read_optional_labels(values) if has_text else read_numbers(values.tolist(), "second")
    actions = None if rows.losses is None else rows.losses.actions
    return comparator_of_column(rows, column, Contents.of(column, actions), about)


def _of_probabilities(rows: ScoredRows, posteriors: Floats, is_known: Mask) -> Comparator:
    chosen = None
    if rows.losses is not None:
        chosen, _, _ = best_within(posteriors, rows.losses.values, rows.places)
    theirs = replace(rows, probabilities=posteriors, logs=log_of(posteriors), chosen=chosen, is_rejected=None)
    return Comparator.of(theirs)._replace(is_known=is_known)


def _of_actions(rows: ScoredRows, taken: Coded) -> Comparator:
    if rows.losses is None:
        raise InputError(
            f"Actions such as {listing(taken.levels, 3)} can only be compared by their cost. Pass ",
            Option("loss", python="loss="),
            " with a table of them.",
        )
    actions = rows.losses.actions
    chosen = taken.recode(find_labels(taken.levels, actions))
    is_known = taken.codes != MISSING
    is_strange = is_known & (chosen == MISSING)
    if is_strange.any():
        row = int(is_strange.argmax())
        raise RowError(
            row,
            f"has the action {listing([taken.levels[taken.codes[row]]])}, and the loss table has "
            f"{listing(actions)}. Correct it, or add it to the table.",
        )
    return Comparator(is_known, chosen=chosen)
