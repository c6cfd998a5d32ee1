"""The columns that a model takes, and how arrays and data frames become its input."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from discrimen.data import frames
from discrimen.data.arrays import Indices, Labels, as_real
from discrimen.data.cells import Cells
from discrimen.data.coded import MISSING, Coded
from discrimen.data.labels import find_labels
from discrimen.errors import InputError, listing, warn


@dataclass(frozen=True)
class Features:
    """Numeric columns come first, then the categorical ones with their levels."""

    n_numeric: int
    numeric: tuple[str, ...] | None = None  # None for a model fitted on a bare array
    categorical: tuple[str, ...] = ()
    levels: tuple[Labels, ...] = ()
    # The user has said that the labels are classes, however few rows each has. Only a fit asks.
    has_declared_classes: bool = field(default=False, compare=False)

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

    def codes_with_unseen(self, cells: Cells) -> Sequence[Indices]:
        """As `codes`, but a level that the model has not seen takes the code after its last."""
        return [
            np.where((codes == MISSING) & (column.codes != MISSING), len(levels), codes)
            for codes, column, levels in zip(self.codes(cells), cells.categories, self.levels, strict=True)
        ]

    def in_own_levels(self, cells: Cells) -> Cells:
        """A level that the model has not seen becomes unknown."""
        codes = self.codes(cells)
        own = cells._replace(categories=tuple(map(Coded, self.levels, codes)))
        unseen = (np.array(codes) == MISSING) & (np.array([c.codes for c in cells.categories]) != MISSING)
        return own.without(np.pad(unseen.T, ((0, 0), (self.n_numeric, 0)))) if unseen.any() else own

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
