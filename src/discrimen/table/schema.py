"""The columns that a model takes, and how arrays, data frames and records become its input."""

from bisect import bisect_left
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field as dataclass_field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from discrimen.errors import InputError, listing, warn
from discrimen.rows.arrays import Floats, Indices, Labels, Mask, as_real, widen
from discrimen.rows.cells import Cells
from discrimen.rows.coded import MISSING, Coded
from discrimen.rows.labels import label_text
from discrimen.rows.target import class_order, is_categorical
from discrimen.table import frames
from discrimen.table.dates import missing_dates
from discrimen.table.fields import (
    CATEGORY,
    DATE,
    NUMBER,
    ONE_OR_BLANK,
    UNUSED,
    Field,
    Kind,
)
from discrimen.table.frame_reader import FrameReader
from discrimen.table.frames import Frame
from discrimen.table.levels import folded
from discrimen.table.missing_values import DeclaredMissing, blank_numbers
from discrimen.table.numbers import SHARE_OF_LIMIT


class Subset(NamedTuple):
    """Where selected columns lie among those that a fit was given."""

    width: int
    positions: tuple[int, ...]  # ascending


@dataclass(frozen=True)
class Schema:
    """A model's columns, the numeric ones first, and what it knows of the table that they came from."""

    fields: tuple[Field, ...]
    has_names: bool = True  # False for a model fitted on a bare array
    subset: Subset | None = None  # after a selection; an array still has every column of the fit
    declared_missing: DeclaredMissing | None = None
    reads_below_limit: bool = False  # whether cells such as <0.01 and ND are numbers
    target: str | None = None  # the name of the column of labels, if it had one
    class_order: tuple[str, ...] = ()  # the classes as text, if they have an order of their own
    # By class, the weight of the labelled rows that were left out as incomplete. They count in the priors.
    incomplete_weight: Mapping[str, float] = dataclass_field(default_factory=dict)
    # The user has said that the labels are classes, however few rows each has. Only a fit asks.
    has_declared_classes: bool = dataclass_field(default=False, compare=False)

    # ---- Making and changing one

    @classmethod
    def unnamed(cls, n_columns: int) -> "Schema":
        """For a bare array of numbers."""
        return cls((Field(""),) * n_columns, has_names=False)

    @classmethod
    def of_kinds(cls, kinds: Mapping[str, Kind]) -> "Schema":
        fields = [Field(name, kind) for name, kind in kinds.items()]
        return cls(tuple(sorted(fields, key=lambda field: field.kind.is_categorical)))

    @classmethod
    def named(
        cls, numeric: Iterable[str], levels: Mapping[str, Labels] | None = None, texts: Collection[str] = ()
    ) -> "Schema":
        """For plain numbers, and categories with these levels. Those in `texts` are free text."""
        categories = (Field(name, CATEGORY, known, name in texts) for name, known in (levels or {}).items())
        return cls((*map(Field, numeric), *categories))

    def with_names(self) -> "Schema":
        """With x0, x1, … as the names of columns that have none."""
        if self.has_names:
            return self
        return replace(self, fields=self.numeric_fields, has_names=True)

    def with_target(self, y: Any) -> "Schema":
        """With what the labels' own type says of them."""
        name = getattr(y, "name", None)
        target = name if isinstance(name, str) and name else None
        return replace(
            self, target=target, class_order=class_order(y), has_declared_classes=is_categorical(y)
        )

    def with_categories(self, levels: Mapping[str, Labels], texts: Collection[str] = ()) -> "Schema":
        """With just these categorical columns, and these levels. Those in `texts` are free text."""
        categories = (
            replace(self.field_named(name), levels=known, is_text=name in texts)
            for name, known in levels.items()
        )
        return replace(self, fields=(*self.fields[: self.n_numeric], *categories))

    def with_unused(self, names: Iterable[str]) -> "Schema":
        """With more columns that the model does not use. Nothing that their cells showed is kept."""
        unused = set(names)
        if not unused:
            return self

        def bare(field: Field) -> Field:
            levels = np.empty(0, object) if field.kind.is_categorical else None
            return Field(field.name, Kind(field.kind.name), levels, field.is_text, is_used=False)

        fields = (*self.numeric_fields, *self.categorical_fields)
        return replace(self, fields=tuple(bare(field) if field.name in unused else field for field in fields))

    def with_unknown(self, names: Iterable[str]) -> "Schema":
        """With columns that are no longer read, and whose absence is no evidence."""
        unknown = list(names)
        if absent := [name for name in unknown if name not in self.columns]:
            raise InputError(
                f"The model has no column {listing(absent)} to declare unknown. "
                f"Choose among {listing(self.columns)}."
            )
        fields = (
            replace(field, is_used=False, is_unknown=True) if field.is_used and name in unknown else field
            for name, field in zip(self.columns, self.fields, strict=True)
        )
        return replace(self, fields=tuple(fields))

    def with_stand_ins(self, stand_ins: Mapping[str, float]) -> "Schema":
        """One that reads results below a limit, and a bare mark such as ND as its column's stand-in."""
        numeric = (replace(field, stand_in=stand_ins.get(field.name)) for field in self.numeric_fields)
        return replace(self, fields=(*numeric, *self.categorical_fields), reads_below_limit=True)

    def select(self, columns: Iterable[int]) -> "Schema":
        """Just these numeric columns, in their present order."""
        kept = sorted(columns)
        subset = Subset(self.width, tuple(self.positions[j] for j in kept))
        return replace(
            self, fields=(*(self.fields[j] for j in kept), *self.categorical_fields), subset=subset
        )

    # ---- Its columns

    @cached_property
    def n_numeric(self) -> int:
        return bisect_left(self.fields, True, key=lambda field: field.kind.is_categorical)

    @property
    def n_columns(self) -> int:
        return len(self.fields)

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The numeric columns' names, made up as x0, x1, … where they have none."""
        if not self.has_names:
            return tuple(f"x{j}" for j in self.positions)
        return tuple(field.name for field in self.fields[: self.n_numeric])

    @property
    def numeric(self) -> tuple[str, ...] | None:
        """The numeric columns' own names, or None."""
        return self.names if self.has_names else None

    @cached_property
    def categorical(self) -> tuple[str, ...]:
        return tuple(field.name for field in self.categorical_fields)

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """The names of the numeric columns, then of the categorical ones."""
        return self.names + self.categorical

    @cached_property
    def numeric_fields(self) -> tuple[Field, ...]:
        fields = self.fields[: self.n_numeric]
        if self.has_names:
            return fields
        return tuple(replace(field, name=name) for field, name in zip(fields, self.names, strict=True))

    @cached_property
    def categorical_fields(self) -> tuple[Field, ...]:
        return self.fields[self.n_numeric :]

    @cached_property
    def levels(self) -> tuple[Labels, ...]:
        """Of each categorical column. Empty before a fit has found them."""
        return tuple(field.levels for field in self.categorical_fields if field.levels is not None)

    @cached_property
    def dates(self) -> tuple[str, ...]:
        """The columns that hold seconds since 1970 began, each on its own clock."""
        return tuple(field.name for field in self.fields if field.kind.name == DATE.name)

    @cached_property
    def texts(self) -> tuple[str, ...]:
        """The categorical columns of free text."""
        return tuple(field.name for field in self.categorical_fields if field.is_text)

    @cached_property
    def unused(self) -> tuple[str, ...]:
        """The columns that no part of the model looks at."""
        return tuple(self.columns[j] for j, field in enumerate(self.fields) if not field.is_used)

    @cached_property
    def unknown(self) -> tuple[str, ...]:
        """Those of the unused columns that the user has declared unknown."""
        return tuple(self.columns[j] for j, field in enumerate(self.fields) if field.is_unknown)

    @cached_property
    def are_ticks(self) -> Mask:
        """(n_numeric,) which columns hold a 1 or a blank."""
        numeric = self.fields[: self.n_numeric]
        return np.array([field.is_used and field.kind == ONE_OR_BLANK for field in numeric], bool)

    def find(self, name: object) -> int | None:
        """The position of a column that an option names, exactly or else but for case and spaces.

        A bare array's columns also go by their numbers. None unless there is exactly one such column.
        """
        exact = {column: j for j, column in enumerate(self.columns)}
        if not self.has_names:
            exact |= {str(position): j for j, position in enumerate(self.positions)}
        if str(name) in exact:
            return exact[str(name)]
        alike = [j for column, j in exact.items() if folded(column) == folded(str(name))]
        return alike[0] if len(alike) == 1 else None

    def field_named(self, name: str) -> Field:
        return self._fields_by_name[name]

    @cached_property
    def _fields_by_name(self) -> Mapping[str, Field]:
        return dict(zip(self.columns, self.fields, strict=True))

    def kind_of(self, name: str) -> Kind:
        """How a column is read. One that the model does not have holds numbers."""
        field = self._fields_by_name.get(name)
        if field is None:
            return NUMBER
        return field.kind if field.is_used else UNUSED

    def missing_numbers(self, name: str) -> tuple[float, ...]:
        """The numbers that the user has called missing in a column. Among dates, those include dates."""
        if self.declared_missing is None:
            return ()
        return (*self.declared_missing.numbers, *self._missing_dates.get(name, ()))

    @cached_property
    def _missing_dates(self) -> Mapping[str, Sequence[float]]:
        return {
            name: missing_dates(self._missing_spellings, self.field_named(name).kind) for name in self.dates
        }

    @property
    def _missing_spellings(self) -> tuple[str, ...]:
        return self.declared_missing.spellings if self.declared_missing else ()

    def list(self, columns: Iterable[int]) -> str:
        """Some numeric columns for a message, by name or else by position."""
        return listing(self.names[j] if self.has_names else self.positions[j] for j in columns)

    def class_shares(self, classes: Labels, weights: Floats) -> Floats:
        """Each class's share of all labelled rows, given the `weights` of those that were fitted."""
        totals = weights + [self.incomplete_weight.get(label_text(label), 0) for label in classes.tolist()]
        return totals / totals.sum()

    # ---- Arrays, which are matched by position

    @property
    def width(self) -> int:
        """How many columns an array must have."""
        return self.n_numeric if self.subset is None else self.subset.width

    @property
    def positions(self) -> Sequence[int]:
        """Of the numeric columns in such an array."""
        return range(self.n_numeric) if self.subset is None else self.subset.positions

    def narrow(self, numbers: Floats) -> Floats:
        """The model's columns of an array that has every column of the fit."""
        return numbers if self.subset is None else numbers.take(self.subset.positions, axis=-1)

    def widen(self, values: Floats) -> Floats:
        """A copy with zeros in the unselected columns, of an array whose last axis runs over the model's."""
        return widen(values.astype(np.float64), self.positions, self.width)

    def completed(self, numbers: Floats) -> Floats:
        """With NaN for the user's codes for a missing value, and 0 for a box that is not ticked."""
        if self.declared_missing:
            numbers = blank_numbers(numbers, self.declared_missing.numbers)
            for name, seconds in self._missing_dates.items():
                # A date that means "missing" does so only in its own column, whose clock it is on.
                is_code: Mask | bool = False
                if seconds:
                    is_this_column = np.equal(self.names, name)
                    is_code = np.isin(numbers, seconds) & is_this_column
                numbers = np.where(is_code, np.nan, numbers)
        if self._has_ticks:
            numbers = np.where(np.isnan(numbers) & self.are_ticks, 0, numbers)
        return numbers

    @cached_property
    def _has_ticks(self) -> bool:
        return self.has_names and bool(self.are_ticks.any())

    # ---- Reading rows

    def read(self, X: Any) -> Cells:
        """Match columns by name where both X and the model have names, and otherwise by position."""
        if self.matches_by_name(X):
            cells = self.read_frame(X)
            if unseen := self.unseen_levels(cells):
                warn(unseen_message(unseen))
            return cells
        if self.categorical:
            raise InputError(f"This model has text columns ({listing(self.categorical)}). Pass a data frame.")
        is_one_row = frames.is_pandas(X, "Series") and frames.is_records(X)
        rows = as_real([X] if is_one_row else X, "X")
        if rows.ndim != 2 or rows.shape[1] != self.width:
            raise InputError(
                f"X has shape {rows.shape}, but the model takes rows of {self.width} features. "
                "Give a 2d array; for a single row, use [row]."
            )
        return self.hide_unknown(Cells(self.completed(self.narrow(rows))))

    def matches_by_name(self, X: Any) -> bool:
        """Names that are numbers, such as wavelengths, count only if the model's are among them."""
        if type(X) is np.ndarray:
            return False
        if frames.is_dicts(X):
            return True
        header = frames.header_of(X)
        if header is None:
            return self.has_names and frames.is_records(X)
        if not self.has_names:
            if frames.has_names(X) and set(header) == set(range(len(header))):
                warn("The columns of X are numbered out of order, but are taken by position. Sort them.")
            return False
        if all(isinstance(name, str) for name in header):
            return True
        n_found = len(set(map(label_text, header)).intersection(self.columns))
        return n_found == self.n_columns or (n_found > 0 and frames.has_names(X))

    def read_frame(self, X: Any, frame: Frame | None = None) -> Cells:
        """From a data frame or records, by name. Unused columns are not read, and arrive as missing.

        A `frame` already made of X saves converting it again.
        """
        numbers, categories = self._frame_reader.read(X, frame)
        return self.hide_unknown(Cells(self.completed(numbers), categories))

    @cached_property
    def _frame_reader(self) -> FrameReader:
        share_of_limit = SHARE_OF_LIMIT if self.reads_below_limit else None
        return FrameReader(
            self.numeric_fields, self.categorical_fields, self._missing_spellings, share_of_limit
        )

    def hide_unknown(self, cells: Cells) -> Cells:
        return cells.without(np.isin(self.columns, self.unknown)) if self.unknown else cells

    # ---- Levels

    def codes(self, cells: Cells) -> Sequence[Indices]:
        """For each categorical column, the position of each row's level among the model's, or ``MISSING``.

        A level that the model has not seen takes the position after its last. Free text has no levels.
        """
        return [
            column.recode(np.array(_codes_of_levels(column, field), np.intp))
            for field, column in zip(self.categorical_fields, cells.categories, strict=True)
        ]

    def code_of(self, j: int, texts: Sequence[str]) -> Indices:
        """The code that each text gets as a cell of category j."""
        field = self.categorical_fields[j]
        column = self._frame_reader.python_levels(texts, field)
        return column.recode(np.array(_codes_of_levels(column, field), np.intp))

    def code_of_others(self, j: int) -> int:
        """The code of a name that category j does not list: that of the rare levels, or one past the last."""
        known = self.categorical_fields[j].known_levels
        return 0 if known is None else known.code_of_others

    def in_own_levels(self, cells: Cells) -> Cells:
        """A level that the model has not seen becomes unknown. Free text stays as it is."""
        codes = self.codes(cells)
        categories = tuple(
            as_given if field.is_text else Coded(levels, own_codes)
            for field, as_given, levels, own_codes in zip(
                self.categorical_fields, cells.categories, self.levels, codes, strict=True
            )
        )
        own = cells._replace(categories=categories)
        is_unseen = [column == len(levels) for column, levels in zip(codes, self.levels, strict=True)]
        if not any(map(np.count_nonzero, is_unseen)):
            return own
        # The mask must cover the numeric columns too, which come first and hide nothing.
        hidden = np.pad(np.transpose(is_unseen), ((0, 0), (self.n_numeric, 0)))
        return own.without(hidden)

    def unseen_levels(self, cells: Cells) -> set[tuple[str, str]]:
        """Pairs of column and level that the training rows did not have."""
        unseen = set()
        for field, levels, column in zip(self.categorical_fields, self.levels, cells.categories, strict=True):
            found = _codes_of_levels(column, field)
            if len(levels) in found and field.is_used:
                for code in np.unique(column.codes).tolist():
                    if code != MISSING and found[code] == len(levels):
                        unseen.add((field.name, str(column.levels[code])))
        return unseen


def _codes_of_levels(column: Coded, field: Field) -> Sequence[int]:
    """The model's code of each of a column's own levels."""
    if field.known_levels is None:
        return [MISSING] * len(column.levels)
    return [field.known_levels.code_of(level) for level in column.levels.tolist()]


def unseen_message(unseen: set[tuple[str, str]]) -> str:
    pairs = listing(f"{name}={level}" for name, level in sorted(unseen))
    return f"Levels that the model has not seen count as missing: {pairs}."
