"""The check that every table of probabilities passes on its way in, and the single column for two classes."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from discrimen.errors import InputError, Option, RowError, listing
from discrimen.rows.arrays import Floats, Labels, as_floats
from discrimen.rows.coded import MISSING
from discrimen.rows.labels import column_classes, column_names, find_labels, label_text

PROBABILITY_OF = "p_"  # before a class, in the name of its column in a table of results
# What predict, tidymodels and others write before the name of a class.
CLASS_PREFIX = re.compile(r"\.?(?:p|prob|proba|probability|pred|score|logit)[_. ]", re.IGNORECASE)
FLAT_ARRAY = "A flat array is one row. For the second of two classes, pass np.reshape(p, (-1, 1))."

# A typed table may round each probability to two decimals.
_ROUNDING_PER_CLASS = 0.005
_MOST_ROUNDING = 0.05
_FROM_SCORES = Option("from", "scores", python="them through posterior first")


def read_probabilities(probabilities: ArrayLike) -> Floats:
    """Probabilities with classes on the last axis, each row rescaled to sum to exactly 1.

    A single column is the probability of the second of two classes, and gives both.
    """
    values = as_floats(probabilities, "The probabilities")
    if values.ndim >= 2 and values.shape[-1] == 1:
        return read_pair(values).reshape(*values.shape[:-1], 2)
    if values.ndim == 0 or values.shape[-1] < 2:
        raise InputError(
            f"The probabilities have shape {values.shape}. Give a column for each class. {FLAT_ARRAY}"
        )
    rows = values.reshape(-1, values.shape[-1])
    _refuse_missing_or_negative(rows)
    totals = rows.sum(axis=1)
    is_off = np.abs(totals - 1) > min(_ROUNDING_PER_CLASS * rows.shape[1], _MOST_ROUNDING) + 1e-9
    if is_off.any():
        row = int(is_off.argmax())
        raise RowError(
            row,
            f"has probabilities that sum to {totals[row]:.6g}, not 1. Give a column for every class; "
            "divide percentages by 100, and for scores pass ",
            _FROM_SCORES,
            f". {FLAT_ARRAY}" if values.ndim == 1 else ".",
        )
    return (rows / totals[:, None]).reshape(values.shape)


def _refuse_missing_or_negative(rows: Floats) -> None:
    is_valid = rows >= 0
    if is_valid.all():
        return
    row, column = np.argwhere(~is_valid)[0]
    if np.isnan(rows[row, column]):
        raise RowError(int(row), "has a probability that is missing. Fill it in or leave the row out.")
    raise RowError(
        int(row),
        f"has the probability {rows[row, column]:g}, which is negative. If these are scores or logits, pass ",
        _FROM_SCORES,
        ".",
    )


def read_class_probabilities(
    probabilities: ArrayLike, classes: Iterable[Any] | None, expected: Labels | None
) -> tuple[Floats, Labels | None]:
    """The probabilities, and the class of each column if that is known.

    `expected` holds the labels that the caller will match: by name, or in sorted order if this gives None.
    """
    values = as_floats(probabilities, "The probabilities")
    posteriors = read_probabilities(values)
    if values.shape == posteriors.shape:
        return posteriors, column_classes(probabilities, classes, values.shape[-1], expected)
    pair = column_classes(None, classes, 2)
    if pair is None and expected is not None:
        if len(expected) != 2:
            raise InputError(
                f"A single column is for the second of two classes, but the labels are {listing(expected)}. "
                "Give a column for each class, or pass classes= with the two."
            )
        pair = np.sort(expected)
    header = column_names(probabilities)
    if pair is not None and header is not None and is_named_for_first(header[0], pair):
        posteriors = posteriors[..., ::-1]
    return posteriors, pair


def is_named_for_first(name: Any, pair: Labels) -> bool:
    """Whether a single column says that it is about the first of two classes, as ``p_bad`` does."""
    return class_named_by(name, pair) == 0


def class_named_by(name: Any, classes: Labels) -> int | None:
    """The position of the class that a column is named after. A frame's default number names nothing."""
    if not isinstance(name, str):
        return None
    prefix = CLASS_PREFIX.match(name)
    spellings = [name, name[prefix.end() :]] if prefix else [name]
    in_lower_case = [label_text(label).lower() for label in classes]
    exact = find_labels(spellings, classes)
    loose = find_labels([spelling.lower() for spelling in spellings], in_lower_case)
    return next((int(position) for position in (*exact, *loose) if position != MISSING), None)


def is_one_column(values: Floats) -> bool:
    """Beside one label for each row, where a flat array cannot be a single row."""
    return values.ndim == 1 or (values.ndim == 2 and values.shape[1] == 1)


def read_pair(second: Floats) -> Floats:
    """(n_rows, 2) from the probability of the second of two classes."""
    column = second.ravel()
    is_outside = (column < 0) | (column > 1)
    if is_outside.any():
        row = int(is_outside.argmax())
        raise RowError(
            row,
            f"has the probability {column[row]:g}. Divide percentages by 100, and for log odds pass ",
            Option("from", "scores", python="them through sigmoid"),
            ".",
        )
    return read_probabilities(np.column_stack([1 - column, column]))


def scores_of_log_odds(log_odds: Floats) -> Floats:
    """(..., 2) scores from the log odds of the second class. The larger is 0, so infinite odds stay valid."""
    return np.stack([-log_odds, log_odds], axis=-1).clip(max=0)


def look_like_probabilities(scores: Floats) -> bool:
    """Any numbers are valid scores, so this mistake would otherwise pass in silence."""
    if not scores.size or scores.min() < 0 or scores.max() > 1:
        return False
    return is_one_column(scores) or np.allclose(scores.sum(axis=-1), 1, atol=0.02)
