"""The columns that a table writer takes."""

from collections.abc import Sequence
from typing import Any, Protocol, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from discrimen.rows.coded import MISSING, Coded
from discrimen.table.arrow_columns import Arrow, from_texts
from discrimen.table.levels import cell_text

Column: TypeAlias = NDArray[Any] | Coded | Arrow  # numbers, labels, or one of `Batch.verbatim`


class TableWriter(Protocol):
    def write(self, columns: Sequence[Column]) -> None:
        """Append rows, given one column for each name. NaN and `MISSING` become empty cells."""


def to_arrow(column: Column) -> Arrow:
    if isinstance(column, Coded):
        is_integer = column.levels.dtype.kind in "iu"
        levels = to_arrow(column.levels if is_integer else column.levels.astype(object))
        return levels.take(pa.array(column.codes, mask=column.codes == MISSING))
    if isinstance(column, np.ndarray):
        if column.dtype.kind in "fiu":
            return pa.array(column, from_pandas=True)  # which makes NaN a null
        return from_texts([cell_text(value) for value in column.tolist()])
    return column
