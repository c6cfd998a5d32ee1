"""The check that every table of probabilities passes on its way in."""

import numpy as np
from numpy.typing import ArrayLike

from discrimen.data.arrays import Floats, as_floats
from discrimen.errors import InputError, Option, RowError

# A typed table may round each probability to two decimals.
_ROUNDING_PER_CLASS = 0.005
_MOST_ROUNDING = 0.05
_FROM_SCORES = Option("from", "scores", python="them through posterior first")


def read_probabilities(probabilities: ArrayLike) -> Floats:
    """Probabilities with classes on the last axis, each row rescaled to sum to exactly 1."""
    values = as_floats(probabilities, "The probabilities")
    if values.ndim == 0 or values.shape[-1] < 2:
        raise InputError(
            f"The probabilities have shape {values.shape}. Give one column for each of two or more classes."
        )
    rows = values.reshape(-1, values.shape[-1])
    if not (rows >= 0).all():
        row, column = np.argwhere(~(rows >= 0))[0]
        if np.isnan(rows[row, column]):
            raise RowError(int(row), "has a probability that is missing. Fill it in or leave the row out.")
        raise RowError(
            int(row),
            f"has the probability {rows[row, column]:g}, which is negative. "
            "If these are scores or logits, pass ",
            _FROM_SCORES,
            ".",
        )
    totals = rows.sum(axis=1)
    off = np.abs(totals - 1) > min(_ROUNDING_PER_CLASS * rows.shape[1], _MOST_ROUNDING) + 1e-9
    if off.any():
        row = off.argmax()
        raise RowError(
            int(row),
            f"has probabilities that sum to {totals[row]:.6g}, not 1. Give a column for every class; "
            "divide percentages by 100, and for scores pass ",
            _FROM_SCORES,
            ".",
        )
    rescaled: Floats = rows / totals[:, None]
    return rescaled.reshape(values.shape)


def is_one_column(values: Floats) -> bool:
    return values.ndim == 1 or (values.ndim == 2 and values.shape[1] == 1)


def read_pair(second: Floats) -> Floats:
    """(n_rows, 2) from the probability of the second of two classes."""
    column = second.ravel()
    if (outside := (column < 0) | (column > 1)).any():
        row = int(outside.argmax())
        raise RowError(
            row,
            f"has the probability {column[row]:g}. Divide percentages by 100; pass logits through sigmoid.",
        )
    return read_probabilities(np.column_stack([1 - column, column]))


def look_like_probabilities(scores: Floats) -> bool:
    """Any numbers are valid scores, so this mistake would otherwise pass in silence."""
    if not scores.size or scores.min() < 0 or scores.max() > 1:
        return False
    return is_one_column(scores) or np.allclose(scores.sum(axis=-1), 1, atol=0.02)
