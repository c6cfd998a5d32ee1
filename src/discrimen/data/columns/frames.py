"""The columns of a data frame or of records, decided and read as a file's are."""

import numbers
import re
import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from discrimen.data.arrays import Floats
from discrimen.data.coded import MISSING, Coded
from discrimen.data.columns.below_limit import BelowLimit
from discrimen.data.columns.dates import read_seconds, typed_seconds, without_dates
from discrimen.data.columns.deciding import Judge, only_numbers
from discrimen.data.columns.fetching import Fetched, Objects, fetch, fetch_series, header_of, is_pandas
from discrimen.data.columns.kinds import DATE, DURATION, NUMBER, VERBATIM, BadCell, Kind
from discrimen.data.columns.levels import cell_text, code_levels, read_levels
from discrimen.data.columns.tally import HEAD_ROWS, ColumnTally, occurrences
from discrimen.data.labels import label_text
from discrimen.errors import InputError, RowError

if TYPE_CHECKING:
    from discrimen.data.columns.numbers import NumberStyle

_NUMBERS = {float, int, bool, type(None)}
_PLAIN = _NUMBERS | {str}
_SHOWS_COMMA = re.compile(r"\D{0,4}\d[\d.,]*\W*$")
_FLOAT_TYPES = [{np.dtype(np.float32)}, {np.dtype(np.float64)}]
_FEW_DATES = 64  # Up to this many, a call to Arrow costs more than it saves.


def names_of(X: Any) -> tuple[str, ...] | None:
    """A data frame's names as text. None for an array, and for pandas' 0, 1, 2, …, which name nothing."""
    header = header_of(X)
    if header is None or header == list(range(len(header))):
        return None
    return tuple(name if isinstance(name, str) else label_text(name) for name in header)


def has_names(X: Any) -> bool:
    return names_of(X) is not None


def float_block(X: Any, names: Sequence[str]) -> Floats | None:
    """A long or wide pandas frame of just these columns as one array, if they have one type of float."""
    if not is_pandas(X, "DataFrame") or max(X.shape) <= HEAD_ROWS or not X.columns.is_unique:
        return None
    return X.to_numpy() if names_of(X) == tuple(names) and set(X.dtypes) in _FLOAT_TYPES else None


class Frame:
    """Some named columns of a data frame or of records. The user has called some spellings `missing`."""

    def __init__(self, columns: Mapping[str, Fetched], n_rows: int, missing: tuple[str, ...] = ()) -> None:
        self._columns, self.n_rows, self._missing = columns, n_rows, missing
        self._block: Floats | None = None  # all columns, without a copy

    @classmethod
    def of(cls, X: Any, names: Sequence[str], missing: tuple[str, ...] = ()) -> "Frame":
        if (block := float_block(X, names)) is not None:
            frame = cls(dict(zip(names, block.T, strict=True)), len(block), missing)
            frame._block = block
            return frame
        columns, n_rows = fetch(X, names)
        return cls(dict(zip(names, columns, strict=True)), n_rows, missing)

    @property
    def starts_with_row_numbers(self) -> bool:
        """Those that pandas finds in a file that it wrote, and which are no feature there either."""
        name, first = next(iter(self._columns.items()), ("", None))
        return name == "Unnamed: 0" and isinstance(first, np.ndarray) and first.dtype.kind in "iu"

    def kinds(self, names: Sequence[str], numbers_only: bool = False) -> dict[str, Kind]:
        """Decide the kinds of some columns. With `numbers_only`, booleans and codes count as numbers."""
        return decide_kinds(names, self.tallies(names, numbers_only), self.thousands, numbers_only)

    def tallies(self, names: Sequence[str], numbers_only: bool = False) -> dict[str, ColumnTally]:
        """None for a column of a numeric type whose first cell, neither 1 nor blank, rules out ticks."""
        tallies = {}
        for name in names:
            column = self._columns[name]
            if isinstance(column, Objects):
                is_plain = numbers_only and all(map(_is_number, column.values))
            else:
                is_plain = column.dtype.kind in "fiu" and len(column) > 0 and abs(float(column[0]) - 1) > 0
            if not is_plain:
                tallies[name] = self._tally(name, not numbers_only and _is_declared(column))
        return tallies

    def _tally(self, name: str, is_declared: bool) -> ColumnTally:
        column, judge = self._columns[name], Judge(is_frame=True)
        for stop in (HEAD_ROWS, None):
            tally = ColumnTally(is_declared=is_declared)
            if isinstance(column, Objects):
                texts, rows = [*_texts(name, column.values), ""], column.rows[:stop]
                tally.add(texts, occurrences(rows, len(texts) - 1), partial(_place, rows), self._missing)
            else:
                tally.add_typed(column[:stop])
            # Text that starts as numbers or dates may not go on so, and it is all at hand.
            is_parsed = isinstance(column, Objects) and not judge.verdict(tally).kind.is_categorical
            if self.n_rows <= HEAD_ROWS or not (judge.leaves_doubt(tally) or is_parsed):
                break
        return tally

    def matrix(
        self, names: Sequence[str], kinds: Mapping[str, Kind], below_limits: Mapping[str, BelowLimit]
    ) -> Floats:
        """(n_rows, n_names), of float32 if every column is. Those that were not fetched are missing."""
        if self._block is not None and list(names) == list(self._columns) and not kinds:
            return self._block
        columns: list[Any] = []
        for name in names:
            column = self._columns.get(name)
            if (
                isinstance(column, Objects)
                and kinds.get(name, NUMBER).name != DATE.name
                and column.indices is None
                and _NUMBERS.issuperset(map(type, column.values))
            ):
                columns.append(column.values)
            elif column is None:
                columns.append(np.full(self.n_rows, np.nan, np.float32))
            else:
                columns.append(self.numbers(name, kinds.get(name, NUMBER), below_limits.get(name)))
        is_single = bool(names) and all(getattr(column, "dtype", None) == np.float32 for column in columns)
        try:
            by_column: Floats = np.array(columns, np.float32 if is_single else np.float64)
        except OverflowError:
            raise InputError("X holds a whole number too large for floating point. Correct it.") from None
        return by_column.reshape(len(names), self.n_rows).T

    def numbers(self, name: str, kind: Kind = NUMBER, below_limit: BelowLimit | None = None) -> NDArray[Any]:
        """With NaN for missing values. A column that needs no reading keeps its type."""
        column = self._columns[name]
        if kind.name == DATE.name and not isinstance(column, Objects) and column.dtype.kind != "M":
            column = Objects(column.tolist())
        if not isinstance(column, Objects):
            if column.dtype.kind == "M" and kind.name != DATE.name:
                raise InputError(f"Column {name!r} holds dates, where numbers are needed. Convert them.")
            if column.dtype.kind == "M":
                return without_dates(typed_seconds(column), self._missing)
            return typed_seconds(column) if column.dtype.kind == "m" else column
        try:
            values = self._read(name, column.values, kind, below_limit)
        except BadCell as bad:
            row = int((column.rows == bad.index).argmax())
            raise RowError(row, f"has a fault in column {name!r}: ", *bad.complaint) from None
        return values if column.indices is None else np.append(values, np.nan)[column.indices]

    def amounts(self, name: str) -> Floats:
        """A column that has to be numeric and of which no model knows, read as its cells suggest."""
        return self.numbers(name, self._numeric_kind(name)).astype(np.float64)

    def _numeric_kind(self, name: str) -> Kind:
        return Judge(is_frame=True).as_numbers(self._tally(name, is_declared=False))

    def _read(self, name: str, cells: Sequence[Any], kind: Kind, below_limit: BelowLimit | None) -> Floats:
        if kind == NUMBER and _PLAIN.issuperset(map(type, cells)) and self._are_plain:
            with suppress(ValueError):
                return np.array(cells, np.float64)
        takes_numbers = kind.name != DATE.name  # 44286 may be a spreadsheet's days, and 20210331 digits.
        typed = {at: float(cell) for at, cell in enumerate(cells) if takes_numbers and _is_number(cell)}
        texts = ["" if at in typed else text for at, text in enumerate(_texts(name, cells))]
        if kind.name in (DATE.name, DURATION.name) and len(texts) <= _FEW_DATES:
            values = read_seconds(texts, kind, self._missing)
        elif any(texts):
            from discrimen.data.columns.arrow import from_texts

            values = self._style.read(from_texts(texts), kind, below_limit).copy()
        else:
            values = np.full(len(texts), np.nan)
        values[list(typed)] = list(typed.values())
        return values

    def thousands(self) -> str:
        return self._style.thousands

    @cached_property
    def _are_plain(self) -> bool:
        """Whether no cell may have a decimal comma, so that 1.234 is what it is to Python."""
        cells = (text for text in self._text_cells if "," in text or text.count(".") > 1)
        return not any(map(_SHOWS_COMMA.match, cells))

    @cached_property
    def _text_cells(self) -> list[str]:
        columns = (column for column in self._columns.values() if isinstance(column, Objects))
        return [cell for column in columns for cell in column.values if isinstance(cell, str)]

    @cached_property
    def _style(self) -> "NumberStyle":
        """A typed fraction is taken to have had a decimal point in its file, unless text denies it."""
        from discrimen.data.columns.arrow import from_texts
        from discrimen.data.columns.numbers import NumberStyle

        style = NumberStyle(".", missing=self._missing).settled_by(from_texts(self._text_cells))
        floats = (c for c in self._columns.values() if not isinstance(c, Objects) and c.dtype.kind == "f")
        if style.mark and not style.is_settled and any((np.modf(np.abs(c))[0] > 0).any() for c in floats):
            return style.settled_by(from_texts(["0.5"]))
        return style

    def levels(self, name: str, kind: Kind, known: Collection[str] | None) -> Coded:
        """`known` holds a model's levels, and is None in a fit."""
        if (column := self._columns.get(name)) is None:
            return code_levels((), np.full(self.n_rows, MISSING))
        if not isinstance(column, Objects):
            values, indices = np.unique(column, return_inverse=True)
            column = Objects(list(values), indices)
        texts = _texts(name, column.values)
        if kind == VERBATIM:
            blanks = set(map(label_text, self._missing))
            spelled = (text and label_text(value) for text, value in zip(texts, column.values, strict=True))
            return code_levels(["" if text in blanks else text for text in spelled], column.rows)
        declared = texts if column.is_declared and known is None else ()
        return read_levels(texts, column.rows, kind, known, declared, self._missing)


def decide_kinds(
    names: Sequence[str], tallies: Mapping[str, ColumnTally], thousands: Callable[[], str], numbers_only: bool
) -> dict[str, Kind]:
    """The kinds of a frame's columns. Its separator of `thousands` is asked for only if it may matter."""
    judge = Judge(is_frame=True)
    if judge.needs_thousands(tallies):
        judge = judge._replace(thousands=thousands())
    kinds = judge.decide(tallies)
    return dict.fromkeys(names, NUMBER) | (only_numbers(kinds) if numbers_only else kinds)


def as_seconds(column: Any, name: str) -> Floats:
    """Numbers as they are, or dates of any type or spelling as seconds since 1970 began, in UTC.

    `column` is a list, an array or a series, and `name` is for messages. A missing value becomes NaN.
    """
    return _alone(column, name).amounts(name)


def numeric_kind(column: Any) -> Kind:
    """What `as_seconds` would take a column for."""
    return _alone(column, "the column")._numeric_kind("the column")


def _alone(column: Any, name: str) -> Frame:
    if isinstance(column, str) or not hasattr(column, "__len__") or len(getattr(column, "shape", "1")) != 1:
        raise InputError(f"{name} is not one-dimensional. Give one value for each row.")
    return Frame({name: fetch_series(column)}, len(column))


def _is_declared(column: Fetched) -> bool:
    """Whether its type makes it categorical. Whole numbers are kept as text because they are codes."""
    if not isinstance(column, Objects):
        return column.dtype.kind == "b"
    present = [value for value in column.values if isinstance(value, str) or not _is_missing(value)]
    is_code = (
        isinstance(value, str) and value.removesuffix(".0").lstrip("-").isdecimal() for value in present
    )
    return column.is_declared or (bool(present) and all(is_code))


def _is_number(value: object) -> bool:
    return isinstance(value, numbers.Number | np.bool_) and not isinstance(value, complex | np.timedelta64)


def _is_missing(value: Any) -> bool:
    is_na = "pandas" in sys.modules and value is sys.modules["pandas"].NA
    return value is None or is_na or (not hasattr(value, "__len__") and bool(value != value))


def _texts(name: str, values: Sequence[Any]) -> list[str]:
    return [value if type(value) is str else _text(name, value) for value in values]


def _text(name: str, value: Any) -> str:
    if hasattr(value, "__len__") and not isinstance(value, str | bytes | tuple):
        raise InputError(
            f"Column {name!r} holds a {type(value).__name__}, but a dict is one row and a cell one value. "
            "For several rows, give a list of dicts or a data frame; give each value a column of its own."
        )
    if _is_missing(value):
        return ""
    if isinstance(value, np.datetime64 | np.timedelta64):
        value = value.astype(f"{value.dtype.kind}8[us]").item()
    return cell_text(value)


def _place(rows: NDArray[np.intp], index: int) -> str:
    return f" in row {(rows == index).argmax()}"
