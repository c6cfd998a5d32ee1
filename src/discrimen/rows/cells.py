"""Rows on their way to being scored."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from discrimen.errors import AUTOMATIC, RowError, rows_from
from discrimen.kernels.threads import row_blocks
from discrimen.rows.arrays import Floats, Indices, Mask, block_rows
from discrimen.rows.coded import MISSING, Coded


class Cells(NamedTuple):
    numbers: Floats  # (n_rows, n_numeric), NaN for missing values
    categories: tuple[Coded, ...] = ()
    allow_missing: bool = True  # scikit-learn's LDA and QDA refuse them, so ours must
    # (n_rows, n_numeric + n_categorical) the empty cells that are no evidence, as a missing value may be
    unknown: Mask | None = None

    def take(self, rows: Any) -> "Cells":
        categories = tuple(column.take(rows) for column in self.categories)
        unknown = None if self.unknown is None else self.unknown[rows]
        return Cells(self.numbers[rows], categories, self.allow_missing, unknown)

    def without(self, hidden: Mask) -> "Cells":
        """With some cells unknown. `hidden` broadcasts to rows × columns, the numeric columns first."""
        n_rows, n_numeric = self.numbers.shape
        hidden = np.broadcast_to(hidden, (n_rows, n_numeric + len(self.categories)))
        categories = (
            Coded(levels, np.where(hide, MISSING, codes))
            for (levels, codes), hide in zip(self.categories, hidden[:, n_numeric:].T, strict=True)
        )
        numbers = np.where(hidden[:, :n_numeric], np.nan, self.numbers)
        unknown = hidden if self.unknown is None else hidden | self.unknown
        return Cells(numbers, tuple(categories), True, unknown)

    def by_blocks(self, work: Callable[["Cells"], NDArray[Any]], n_classes: int) -> NDArray[Any]:
        """Gather a result for each row, a block at a time so that no temporary is the size of the input."""
        n_rows, n_features = self.numbers.shape
        step = max(2048, 2 * block_rows(max(n_features, n_classes)))
        if n_rows <= step:
            return work(self)
        for block in row_blocks(n_rows, step):
            with rows_from(block.start):
                part = work(self.take(block))
            if not block.start:
                result = np.empty((n_rows, *part.shape[1:]), part.dtype)
            result[block] = part
        return result

    def are_empty(self) -> Mask:
        """(n_rows, n_columns) the cells that are missing or unknown."""
        return np.column_stack([np.isnan(self.numbers), *(each.codes == MISSING for each in self.categories)])

    def is_empty(self, column: int) -> Mask:
        """Which rows have a missing value or an unknown in a column, counted with the numeric ones first."""
        n_numeric = self.numbers.shape[1]
        if column < n_numeric:
            return np.isnan(self.numbers[:, column])
        return self.categories[column - n_numeric].codes == MISSING

    def presence(self, column: int) -> Indices:
        """0 for a value, 1 for a missing value, and ``MISSING`` for an unknown."""
        codes = self.is_empty(column).astype(np.intp)
        return codes if self.unknown is None else np.where(self.unknown[:, column], MISSING, codes)


def check_cells(rows: Floats, numbering: Any, allow_missing: bool) -> None:
    bad = np.isinf(rows) if allow_missing else ~np.isfinite(rows)
    if bad.any():
        row, column = np.argwhere(bad)[0]
        raise refuse_cell(int(numbering[row]), int(column), rows[row, column])


def refuse_cell(row: int, column: int, value: float) -> RowError:
    if np.isnan(value):
        remedy = ("Fill in or leave out incomplete rows, or use ", AUTOMATIC, ", which takes missing values.")
        return RowError(row, f"has NaN in column {column}. ", *remedy)
    return RowError(row, f"has infinity in column {column}. Correct the value or leave the row out.")
