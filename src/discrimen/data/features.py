"""The columns that a model takes, and how arrays and data frames become its input."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from discrimen.data.arrays import Floats, Indices, Labels, Mask, as_real, widen
from discrimen.data.cells import Cells
from discrimen.data.coded import MISSING, RARE, Coded
from discrimen.data.columns.below_limit import BelowLimit, StandIns
from discrimen.data.columns.fetching import header_of, is_dicts, is_pandas, is_records
from discrimen.data.columns.frames import Frame, names_of
from discrimen.data.columns.kinds import CATEGORY, DATE, NUMBER, ONE_OR_BLANK, UNUSED, VERBATIM, Kind
from discrimen.data.columns.levels import BLANK, spellings_of
from discrimen.data.columns.missing import MISSING_WORDS, DeclaredMissing, blank_numbers
from discrimen.data.labels import find_labels, label_text
from discrimen.data.target import class_order, is_categorical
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
    declared_missing: DeclaredMissing | None = None
    dates: tuple[str, ...] = ()  # the numeric columns that hold seconds since 1970 began, in UTC
    texts: tuple[str, ...] = ()  # the categorical columns of free text, whose levels the model does not keep
    unused: tuple[str, ...] = ()  # the columns that no part of the model looks at
    unknown: tuple[str, ...] = ()  # those of them that the user has declared unknown, which are no evidence
    kinds: Mapping[str, Kind] = field(default_factory=dict)  # of all but plain numbers and categories
    target: str | None = None  # the name of the column of labels, if it had one
    class_order: tuple[str, ...] = ()  # the classes as text, if they have an order of their own
    # The user has said that the labels are classes, however few rows each has. Only a fit asks.
    has_declared_classes: bool = field(default=False, compare=False)

    @classmethod
    def of_kinds(cls, kinds: Mapping[str, Kind]) -> "Features":
        numeric = tuple(name for name, kind in kinds.items() if not kind.is_categorical)
        return cls(
            len(numeric),
            numeric,
            tuple(name for name, kind in kinds.items() if kind.is_categorical),
            dates=tuple(name for name in numeric if kinds[name].name == DATE.name),
            kinds={name: kind for name, kind in kinds.items() if kind not in (NUMBER, CATEGORY)},
        )

    @classmethod
    def unnamed(cls, n_columns: int) -> "Features":
        """For a bare array of numbers."""
        return cls(n_columns)

    def with_categories(self, levels: Mapping[str, Labels], texts: Collection[str] = ()) -> "Features":
        """With just these categorical columns, and these levels. Those in `texts` are free text."""
        return replace(self, categorical=tuple(levels), levels=tuple(levels.values()), texts=tuple(texts))

    def with_unused(self, names: Iterable[str]) -> "Features":
        """With more columns that the model does not use, of which it keeps no levels."""
        unused = {*self.unused, *names}
        levels = zip(self.categorical, self.levels, strict=True)
        return replace(
            self,
            unused=tuple(name for name in self.columns if name in unused),
            levels=tuple(known[:0] if name in unused else known for name, known in levels),
        )

    def code_of_others(self, j: int) -> int:
        """The code of a name that category j does not list: that of the rare levels, or one past the last."""
        return self._level_positions[j].get(RARE, len(self.levels[j]))

    def with_target(self, y: Any) -> "Features":
        """With what the labels' own type says of them."""
        name = getattr(y, "name", None)
        target = name if isinstance(name, str) and name else None
        return replace(
            self, target=target, class_order=class_order(y), has_declared_classes=is_categorical(y)
        )

    def with_unknown(self, names: Iterable[str]) -> "Features":
        """These columns are no longer read, and their absence is no evidence."""
        names = list(names)
        if absent := [name for name in names if name not in self.columns]:
            raise InputError(
                f"The model has no column {listing(absent)} to declare unknown. "
                f"Choose among {listing(self.columns)}."
            )
        added = tuple(name for name in self.columns if name in names and name not in self.unused)
        return replace(self, unused=self.unused + added, unknown=self.unknown + added)

    def hide_unknown(self, cells: Cells) -> Cells:
        return cells.without(np.isin(self.columns, self.unknown)) if self.unknown else cells

    def kind_of(self, name: str) -> Kind:
        """How a column is read."""
        return self._kinds.get(name, NUMBER)

    @cached_property
    def _kinds(self) -> Mapping[str, Kind]:
        usual = dict.fromkeys(self.categorical, CATEGORY) | dict.fromkeys(self.dates, DATE)
        return {**usual, **self.kinds, **dict.fromkeys(self.unused, UNUSED)}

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
        return self.hide_unknown(Cells(self.completed(self.narrow(rows))))

    def matches_by_name(self, X: Any) -> bool:
        """Names that are numbers, such as wavelengths, count only if the model's are among them."""
        if type(X) is np.ndarray or is_dicts(X):
            return type(X) is not np.ndarray
        if (header := header_of(X)) is None:
            return self.numeric is not None and is_records(X)
        if self.numeric is not None and all(isinstance(name, str) for name in header):
            return True
        if self.numeric is None:
            if names_of(X) is not None and set(header) == set(range(len(header))):
                warn("The columns of X are numbered out of order, but are taken by position. Sort them.")
            return False
        is_among = list(map(set(map(label_text, header)).__contains__, self.columns))
        return all(is_among) or (any(is_among) and names_of(X) is not None)

    def read_frame(self, X: Any) -> Cells:
        """From a data frame or records, by name. Unused columns are not read, and arrive as missing."""
        missing = self.declared_missing.spellings if self.declared_missing else ()
        used = [name for name in self.columns if name not in self.unused] if self.unused else self.columns
        return self.hide_unknown(self.cells_of(Frame.of(X, used, missing)))

    def cells_of(self, frame: Frame) -> Cells:
        stand_ins, known = self.below_limit, self.known_levels or [None] * len(self.categorical)
        below_limits = (
            {} if stand_ins is None else {name: BelowLimit(stand_ins.get(name)) for name in self.names}
        )
        categories = (
            frame.levels(name, self.kind_of(name), levels)
            for name, levels in zip(self.categorical, known, strict=True)
        )
        return Cells(self.completed(frame.matrix(self.names, self._kinds, below_limits)), tuple(categories))

    def completed(self, numbers: Floats) -> Floats:
        """With NaN for the user's codes for a missing value, and 0 for a box that is not ticked."""
        if self.declared_missing:
            numbers = blank_numbers(numbers, self.declared_missing.numbers)
        if ONE_OR_BLANK in self.kinds.values():
            numbers = np.where(np.isnan(numbers) & self.are_ticks, 0, numbers)
        return numbers

    @cached_property
    def are_ticks(self) -> Mask:
        """Which numeric columns hold a 1 or a blank."""
        return np.array([self.kind_of(name) == ONE_OR_BLANK for name in self.names], bool)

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

    def codes_by_spelling(self, j: int) -> dict[str, int]:
        """The texts of a column's levels and missing values, which an export can only look up."""
        levels, is_verbatim = self.levels[j].tolist(), self.kind_of(self.categorical[j]) == VERBATIM
        texts = sorted(set().union(*map(spellings_of, levels)))
        if not is_verbatim:
            texts += [f"{text}.0" for text in texts if text.lstrip("-").isdecimal()]
        found = zip(texts, find_labels(texts, levels).tolist(), strict=True)
        codes = {text: code for text, code in found if code != MISSING}
        declared = self.declared_missing.spellings if self.declared_missing else ()
        missing = {"", *declared}.union(*map(spellings_of, () if is_verbatim else MISSING_WORDS))
        return dict.fromkeys(sorted(missing), codes.get(BLANK, MISSING)) | codes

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
            others = known.get(RARE, len(levels))
            yield (
                column,
                [
                    known[level] if level in known else known.get(label_text(level), others)
                    for level in column.levels.tolist()
                ],
            )

    @cached_property
    def known_levels(self) -> Sequence[Collection[str] | None]:
        """For each categorical column; empty before a fit. None for free text, which keeps no levels."""
        columns = zip(self.categorical, self.levels, strict=False)
        return [None if name in self.texts else set(levels.tolist()) for name, levels in columns]

    @cached_property
    def _level_positions(self) -> Sequence[dict[Any, int]]:
        exact = [{level: i for i, level in enumerate(levels.tolist())} for levels in self.levels]
        return [{label_text(level): i for level, i in known.items()} | known for known in exact]


def unseen_message(unseen: set[tuple[str, str]]) -> str:
    pairs = listing(f"{name}={level}" for name, level in sorted(unseen))
    return f"Levels that the model has not seen count as missing: {pairs}."
