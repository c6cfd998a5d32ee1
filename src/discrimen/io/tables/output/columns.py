"""The columns that a table writer takes."""

from collections.abc import Sequence
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from discrimen.data.coded import MISSING, Coded
from discrimen.data.columns.arrow import Arrow, from_numbers, from_texts
from discrimen.data.columns.levels import cell_text

Column: TypeAlias = NDArray[Any] | Coded | Arrow  # numbers, labels, or one of `Batch.verbatim`


class TableWriter(Protocol):
    def write(self, columns: Sequence[Column]) -> None:
        """Append rows, given one column for each name. NaN and `MISSING` become empty cells."""


def to_arrow(column: Column) -> Arrow:
    if isinstance(column, Coded):
        is_integer = column.levels.dtype.kind in "iu"
        levels = to_arrow(column.levels if is_integer else column.levels.astype(object))
        return levels.take(from_numbers(column.codes, column.codes != MISSING))
    if isinstance(column, np.ndarray):
        if column.dtype.kind in "fiu":
            return from_numbers(column, ~np.isnan(column))
        return from_texts([cell_text(value) for value in column.tolist()])
    return column
