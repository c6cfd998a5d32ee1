"""A classifier against another, a risk score or today's rule, on the same labelled rows."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from discrimen.analysis.evaluation.comparison import Comparison, Pairs, Rival
from discrimen.analysis.evaluation.scored_rows import ScoredRows, read_by_class
from discrimen.analysis.segments import Segmenter
from discrimen.bayes.capacity import Capacity
from discrimen.bayes.decision import best_within
from discrimen.bayes.loss import Loss
from discrimen.bayes.priors import log_of
from discrimen.bayes.probabilities import read_pair
from discrimen.data.arrays import Floats, Labels, Mask
from discrimen.data.coded import MISSING, Coded
from discrimen.data.columns.frames import as_seconds
from discrimen.data.inputs import read_optional_labels
from discrimen.data.labels import are_positions, column_names, find_labels, match_labels
from discrimen.errors import InputError, Option, RowError, listing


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
) -> Comparison:
    """Compare a classifier's probabilities with another's, with a risk score, or with today's actions.

    Parameters
    ----------
    first : array-like or data frame of shape (n_rows, n_classes), or (n_rows,) with two classes
        Probabilities, as in `evaluate`.
    second : array-like or data frame of shape (n_rows, n_classes) or (n_rows,)
        Probabilities too; or actions of the loss table, which give only a cost; or with two classes any
        number that rises with the risk of the second, which gives only an AUC. A single column of numbers
        holds actions if each is one, and probabilities if they are fractions from 0 to 1.
    y : array-like of shape (n_rows,)
    classes, loss, data, groups, sample_weight, capacity : optional
        As in `evaluate`. Actions that are given as `second` are taken as they are, whatever the capacity.

    Returns
    -------
    Comparison
        The first's figures minus the second's.

    Examples
    --------
    >>> compare([0.1, 0.4, 0.6, 0.9], [10, 35, 20, 50], [0, 0, 1, 1]).auc
    0.25
    """
    rows = ScoredRows.read(first, y, classes, sample_weight, groups).deciding(loss, data, capacity)
    shape = np.shape(second)
    if shape[:1] != (len(rows.logs),) or len(shape) > 2:
        raise InputError(f"second has shape {shape}. Give one row for each of {len(rows.logs):,} labels.")
    if len(shape) == 2 and shape[1] > 1:
        # Columns without names are in the order of the first's.
        posteriors, names = read_by_class(second, rows.classes if _is_bare(second) else None, rows.labels)
        rival = _of_probabilities(rows, posteriors[:, match_labels(rows.classes, names, "second")])
    else:
        values = np.asarray(second, None if hasattr(second, "dtype") else object).ravel()
        is_text = any(isinstance(value, str) for value in values[: len(values) * (values.dtype.kind in "OU")])
        column = read_optional_labels(values) if is_text else as_seconds(values.tolist(), "second")
        rival = of_column(rows, column, kind_of(column, rows.loss and rows.loss[0]))
    return Pairs.of(rows, rival, most_ranked=len(rows.logs)).comparison()


def _is_bare(table: object) -> bool:
    names = column_names(table)
    return names is None or are_positions(names)


def kind_of(column: Floats | Coded, actions: Labels | None) -> str:
    """Whether a column like this one holds "actions", "probabilities" or "scores"."""
    if isinstance(column, Coded):
        return "actions"
    distinct = np.unique(column[~np.isnan(column)])
    if (
        actions is not None
        and len(distinct) <= len(actions)
        and MISSING not in find_labels(distinct, actions)
    ):
        return "actions"
    are_fractions = ((distinct >= 0) & (distinct <= 1)).all() and (distinct != distinct.round()).any()
    return "probabilities" if are_fractions else "scores"


def of_column(rows: ScoredRows, column: Floats | Coded, kind: str, about: int | None = None) -> Rival:
    """Numbers are `about` a class, by default the second."""
    if kind == "actions":
        return _of_actions(rows, Segmenter().keys(column))
    assert not isinstance(column, Coded)
    if len(rows.classes) != 2:
        raise InputError(
            f"One column of numbers cannot rank {len(rows.classes)} classes. Compare with a probability for "
            "each."
        )
    is_known = ~np.isnan(column)
    if about == 0:
        column = -column if kind == "scores" else 1 - column
    if kind == "scores":
        return Rival(is_known, column[:, None])
    # A row without a value is left out, but still takes a place where there is a capacity.
    return _of_probabilities(rows, read_pair(np.where(is_known, column, rows.probabilities[:, 1])), is_known)


def _of_probabilities(rows: ScoredRows, posteriors: Floats, is_known: Mask | None = None) -> Rival:
    chosen = None if rows.loss is None else best_within(posteriors, rows.loss[1], rows.places)[0]
    return Rival.of(replace(rows, probabilities=posteriors, logs=log_of(posteriors), chosen=chosen), is_known)


def _of_actions(rows: ScoredRows, taken: Coded) -> Rival:
    if rows.loss is None:
        raise InputError(
            f"Actions such as {listing(taken.levels, 3)} can only be compared by their cost. Pass ",
            Option("loss", python="loss="),
            " with a table of them.",
        )
    chosen, is_known = taken.recode(find_labels(taken.levels, rows.loss[0])), taken.codes != MISSING
    if (is_strange := is_known & (chosen == MISSING)).any():
        row = int(is_strange.argmax())
        raise RowError(
            row,
            f"has the action {listing([taken.levels[taken.codes[row]]])}, and the loss table has "
            f"{listing(rows.loss[0])}. Correct it, or add it to the table.",
        )
    return Rival(is_known, chosen=chosen)
