"""The columns that a model takes, and how arrays and data frames become its input."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from discrimen.data import frames
from discrimen.data.arrays import Floats, Indices, Labels, as_real, widen
from discrimen.data.below_limit import StandIns, replace_marks
from discrimen.data.cells import Cells
from discrimen.data.coded import MISSING, Coded
from discrimen.data.declared_gaps import DeclaredGaps
from discrimen.data.labels import label_text
from discrimen.data.records import is_dicts, is_pandas, is_records
from discrimen.errors import InputError, listing, warn


class Subset(NamedTuple):
    """Where selected columns lie among those that a fit was given."""

    width: int
    positions: tuple[int, ...]  # ascending


@dataclass(frozen=True)
class Features:
    """Numeric columns come first, then the categorical ones with their levels."""

    n_numeric: int
    numeric: tuple[str, ...] | None = None  # None for a model fitted on a bare array
    categorical: tuple[str, ...] = ()
    levels: tuple[Labels, ...] = ()
    below_limit: StandIns | None = None  # None if cells such as <0.01 and ND are refused
    subset: Subset | None = None  # after a selection; an array still has every column of the fit
    declared_gaps: DeclaredGaps | None = None
    dates: tuple[str, ...] = ()  # the numeric columns that hold seconds since 1970 began, in UTC
    texts: tuple[str, ...] = ()  # the categorical columns of free text, whose levels the model does not keep
    unused: tuple[str, ...] = ()  # the columns that no part of the model looks at
    # The user has said that the labels are classes, however few rows each has. Only a fit asks.
    has_declared_classes: bool = field(default=False, compare=False)

    @classmethod
    def of_frame(cls, X: Any) -> "Features":
        numeric, categorical = frames.split_columns(X)
        return cls(len(numeric), numeric, categorical)

    @property
    def width(self) -> int:
        """How many columns an array must have."""
        return self.n_numeric if self.subset is None else self.subset.width

    @property
    def positions(self) -> Sequence[int]:
        """Of the numeric columns in such an array."""
        return range(self.n_numeric) if self.subset is None else self.subset.positions

    @property
    def names(self) -> tuple[str, ...]:
        """The numeric columns' names, made up as x0, x1, … where they have none."""
        return tuple(f"x{j}" for j in self.positions) if self.numeric is None else self.numeric

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of the numeric columns, then of the categorical ones."""
        return self.names + self.categorical

    @property
    def n_columns(self) -> int:
        return self.n_numeric + len(self.categorical)

    def list(self, columns: Iterable[int]) -> str:
        """Some numeric columns for a message, by name or else by position."""
        return listing(self.positions[j] if self.numeric is None else self.numeric[j] for j in columns)

    def select(self, columns: Iterable[int]) -> "Features":
        """Just these numeric columns, in their present order."""
        kept = sorted(columns)
        names = self.numeric and tuple(self.numeric[j] for j in kept)
        subset = Subset(self.width, tuple(self.positions[j] for j in kept))
        return replace(self, n_numeric=len(kept), numeric=names, subset=subset)

    def narrow(self, numbers: Floats) -> Floats:
        """The model's columns of an array that has every column of the fit."""
        return numbers if self.subset is None else numbers.take(self.subset.positions, axis=-1)

    def widen(self, values: Floats) -> Floats:
        """A copy with zeros in the unselected columns, of an array whose last axis runs over the model's."""
        return widen(values.astype(np.float64), self.positions, self.width)

    def read(self, X: Any) -> Cells:
        """Match columns by name where both X and the model have names, and otherwise by position."""
        if self.matches_by_name(X):
            cells = self.read_frame(X)
            unseen = self.unseen_levels(cells)
            if unseen:
                warn(unseen_message(unseen))
            return cells
        if self.categorical:
            raise InputError(f"This model has text columns ({listing(self.categorical)}). Pass a data frame.")
        rows = as_real([X] if is_pandas(X, "Series") and is_records(X) else X, "X")
        if rows.ndim != 2 or rows.shape[1] != self.width:
            raise InputError(
                f"X has shape {rows.shape}, but the model takes rows of {self.width} features. "
                "Give a 2d array; for a single row, use [row]."
            )
        return self._with_gaps(Cells(self.narrow(rows)))

    def matches_by_name(self, X: Any) -> bool:
        return type(X) is not np.ndarray and (
            is_dicts(X) if self.numeric is None else is_records(X) or frames.has_names(X)
        )

    def read_frame(self, X: Any) -> Cells:
        return self._with_gaps(Cells(*frames.read_columns(X, self.names, self.categorical, self._read_words)))

    def _read_words(self, name: str, values: NDArray[Any]) -> NDArray[Any]:
        values = self.declared_gaps.blank_texts(values) if self.declared_gaps else values
        return replace_marks(name, values, self.below_limit)

    def _with_gaps(self, cells: Cells) -> Cells:
        return self.declared_gaps.blank_cells(cells) if self.declared_gaps else cells

    def codes(self, cells: Cells) -> Sequence[Indices]:
        """For each categorical column, the position of each row's level among the model's, or ``MISSING``.

        A level that the model has not seen takes the position after its last. Free text has no levels.
        """
        return [column.recode(np.array(found, np.intp)) for column, found in self._found(cells)]

    def in_own_levels(self, cells: Cells) -> Cells:
        """A level that the model has not seen becomes unknown. Free text stays as it is."""
        codes = self.codes(cells)
        columns = zip(self.categorical, cells.categories, map(Coded, self.levels, codes), strict=True)
        own = cells._replace(
            categories=tuple(old if name in self.texts else new for name, old, new in columns)
        )
        unseen = [column == len(levels) for column, levels in zip(codes, self.levels, strict=True)]
        if not any(map(np.count_nonzero, unseen)):
            return own
        return own.without(np.pad(np.transpose(unseen), ((0, 0), (self.n_numeric, 0))))

    def unseen_levels(self, cells: Cells) -> set[tuple[str, str]]:
        """Pairs of column and level that the training rows did not have."""
        columns = zip(self.categorical, self.levels, self._found(cells), strict=True)
        return {
            (name, str(column.levels[code]))
            for name, levels, (column, found) in columns
            if len(levels) in found
            for code in np.unique(column.codes).tolist()
            if code != MISSING and found[code] == len(levels)
        }

    def _found(self, cells: Cells) -> Iterator[tuple[Coded, Sequence[int]]]:
        """Each categorical column, with the positions of its levels among the model's."""
        columns = zip(self.categorical, cells.categories, self.levels, self._level_positions, strict=True)
        for name, column, levels, known in columns:
            if name in self.texts:
                yield column, [MISSING] * len(column.levels)
                continue
            yield (
                column,
                [
                    known[level] if level in known else known.get(label_text(level), len(levels))
                    for level in column.levels.tolist()
                ],
            )

    @cached_property
    def _level_positions(self) -> Sequence[dict[Any, int]]:
        exact = [{level: i for i, level in enumerate(levels.tolist())} for levels in self.levels]
        return [{label_text(level): i for level, i in known.items()} | known for known in exact]


def unseen_message(unseen: set[tuple[str, str]]) -> str:
    pairs = listing(f"{name}={level}" for name, level in sorted(unseen))
    return f"Levels that the model has not seen count as missing: {pairs}."
