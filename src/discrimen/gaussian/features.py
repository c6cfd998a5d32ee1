"""The columns that a model takes, and how arrays and data frames become its input."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from discrimen.bayes.arrays import Floats, Indices, Labels, as_real, block_rows
from discrimen.bayes.coded import MISSING, Coded
from discrimen.bayes.labels import find_labels
from discrimen.errors import InputError, RowError, listing, warn
from discrimen.gaussian import frames
from discrimen.kernels.threads import row_blocks


class Cells(NamedTuple):
    """Rows to score."""

    numbers: Floats  # (n_rows, n_numeric), NaN in gaps
    categories: tuple[Coded, ...] = ()
    # The rows of the whole job, where these are one block of it. That size chooses NumPy or the kernels.
    job_rows: int = 0

    def take(self, rows: Any) -> "Cells":
        categories = tuple(column.take(rows) for column in self.categories)
        return Cells(self.numbers[rows], categories, max(self.job_rows, len(self.numbers)))

    def by_blocks(self, work: Callable[["Cells"], NDArray[Any]], n_classes: int) -> NDArray[Any]:
        """Gather a result for each row, a block at a time so that no temporary is the size of the input."""
        n_rows, n_features = self.numbers.shape
        step = max(2048, 2 * block_rows(max(n_features, n_classes)))
        if n_rows <= step:
            return work(self)
        for block in row_blocks(n_rows, step):
            try:
                part = work(self.take(block))
            except RowError as error:
                raise RowError(block.start + error.row, error.problem) from None
            if not block.start:
                result = np.empty((n_rows, *part.shape[1:]), part.dtype)
            result[block] = part
        return result


@dataclass(frozen=True)
class Features:
    """Numeric columns come first, then the categorical ones with their levels."""

    n_numeric: int
    numeric: tuple[str, ...] | None = None  # None for a model fitted on a bare array
    categorical: tuple[str, ...] = ()
    levels: tuple[Labels, ...] = ()

    @classmethod
    def of_frame(cls, X: Any) -> "Features":
        numeric, categorical = frames.split_columns(X)
        return cls(len(numeric), numeric, categorical)

    @property
    def names(self) -> tuple[str, ...]:
        """The numeric columns' names, made up as x0, x1, … where they have none."""
        return tuple(f"x{j}" for j in range(self.n_numeric)) if self.numeric is None else self.numeric

    def list(self, columns: Iterable[int]) -> str:
        """Some numeric columns for a message, by name or else by position."""
        return listing(int(j) if self.numeric is None else self.numeric[j] for j in columns)

    def read(self, X: Any) -> Cells:
        """Match a data frame's columns by name, and an array's by position."""
        if type(X) is not np.ndarray and self.numeric is not None and frames.has_names(X):
            cells = self.read_frame(X)
            unseen = self.unseen_levels(cells)
            if unseen:
                warn(unseen_message(unseen))
            return cells
        if self.categorical:
            raise InputError(f"This model has text columns ({listing(self.categorical)}). Pass a data frame.")
        rows = as_real(X, "X")
        if rows.ndim != 2 or rows.shape[1] != self.n_numeric:
            raise InputError(
                f"X has shape {rows.shape}, but the model takes rows of {self.n_numeric} features. "
                "Give a 2d array; for a single row, use [row]."
            )
        return Cells(rows)

    def read_frame(self, X: Any) -> Cells:
        return Cells(*frames.read_columns(X, self.names, self.categorical))

    def codes(self, cells: Cells) -> Sequence[Indices]:
        """For each categorical column, the position of each row's level among the model's, or ``MISSING``."""
        pairs = zip(cells.categories, self.levels, strict=True)
        return [column.recode(find_labels(column.levels, levels)) for column, levels in pairs]

    def unseen_levels(self, cells: Cells) -> set[tuple[str, str]]:
        """Pairs of column and level that the training rows did not have."""
        return {
            (name, str(level))
            for name, column, codes in zip(self.categorical, cells.categories, self.codes(cells), strict=True)
            for level in column.levels[
                np.unique(column.codes[(codes == MISSING) & (column.codes != MISSING)])
            ]
        }


def unseen_message(unseen: set[tuple[str, str]]) -> str:
    pairs = listing(f"{name}={level}" for name, level in sorted(unseen))
    return f"Levels that the model has not seen count as missing: {pairs}."
