"""Data frames of pandas, Polars and Arrow, and rows given as mappings, as an origin of Arrow columns."""

import numbers
import re
import sys
from collections.abc import Callable, Collection, Generator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import narwhals as nw
import numpy as np
import pyarrow as pa

from discrimen.errors import InputError, Option, RowError, listing
from discrimen.rows.arrays import Floats
from discrimen.rows.labels import label_text
from discrimen.table.arrow_columns import (
    Arrow,
    UnusableColumn,
    from_texts,
    is_number,
    matches,
    plain_column,
    to_floats,
)
from discrimen.table.forms import EITHER_WAY
from discrimen.table.levels import cell_text, folded
from discrimen.table.numbers import CellStyle
from discrimen.table.origin import HEAD_ROWS, Block, Origin

# Up to this many rows, converting each column costs more than going through the cells in Python.
_FEW_ROWS = 16
_SAME_NAME = "X has two columns of the same name. Rename or drop one."


class Frame(Origin):
    """Some named columns of a data frame or of records, each converted when it is first asked for."""

    line_word = "row"

    def __init__(
        self,
        names: Sequence[str],
        n_rows: int,
        convert: Callable[[int], Arrow],
        style: CellStyle,
        known_numbers: Collection[int] = (),
    ) -> None:
        """`convert` gives the column at a position. Those of `known_numbers` have a type of numbers."""
        self.names = names
        self.n_rows = n_rows
        self._positions = {name: position for position, name in enumerate(names)}
        self._convert = convert
        self._columns: dict[int, Arrow] = {}
        self._given_style = style
        self._known_numbers = known_numbers

    @classmethod
    def of(cls, X: Any, names: Sequence[str], missing: tuple[str, ...] = ()) -> "Frame":
        """The named columns, matched as `locate_columns` does. No other is looked at."""
        style = CellStyle(".", missing=missing)
        if is_records(X):
            rows = _record_rows(X, names)
            return cls(names, len(rows), lambda at: from_values([row[at] for row in rows], names[at]), style)
        if is_pandas(X, "DataFrame"):
            header = X.columns.tolist()
            places = locate_columns(header, names)
            types = X.dtypes.tolist()
            known = {at for at, place in enumerate(places) if _is_numpy_number(types[place])}
            return cls(names, len(X), lambda at: to_arrow(X[header[places[at]]], names[at]), style, known)
        frame = _narwhals_frame(X)
        header = frame.columns
        found = [header[place] for place in locate_columns(header, names)]
        return cls(names, len(frame), lambda at: _from_narwhals(frame[found[at]], names[at]), style)

    @classmethod
    def of_column(cls, column: Any, name: str, missing: tuple[str, ...] = ()) -> "Frame":
        """A list, an array or a series."""
        is_sequence = hasattr(column, "__len__") and not isinstance(column, str)
        has_other_shape = is_sequence and hasattr(column, "shape") and len(column.shape) != 1
        if not is_sequence or has_other_shape:
            raise InputError(f"{name} is not one-dimensional. Give one value for each row.")
        style = CellStyle(".", missing=missing)
        return cls([name], len(column), lambda _: to_arrow(column, name), style)

    def column(self, position: int) -> Arrow:
        if position not in self._columns:
            self._columns[position] = self._plain(self._convert(position), position)
        return self._columns[position]

    def _plain(self, column: Arrow, position: int) -> Arrow:
        try:
            return plain_column(column)
        except UnusableColumn as content:
            raise InputError(
                f"Column {self.names[position]!r} holds {content}, not plain numbers or text. Leave it out, "
                "or give each value a column of its own."
            ) from None

    def parts(self, position: int) -> Sequence[Arrow]:
        """A column for `read_levels`, which takes pandas' text as it is, and so saves a pass over it."""
        if position not in self._columns:
            column = self._convert(position)
            if column.type == pa.large_string() and len(column):
                return column.chunks if isinstance(column, pa.ChunkedArray) else [column]
            self._columns[position] = self._plain(column, position)
        return [self._columns[position]]

    def block(self, wanted: Sequence[int]) -> Block:
        return Block({position: self.column(position) for position in wanted}, self.n_rows, int, 1.0)

    def blocks(self, wanted: Sequence[int], coded: Collection[int] = ()) -> Generator[Block, None, None]:
        if self.n_rows:
            yield self.block(wanted)

    def locate(self, names: Sequence[str]) -> list[int]:
        return [self._positions[name] for name in names]

    def cell_error(self, line: int, position: int, *complaint: str | Option) -> InputError:
        return cell_error(line, self.names[position], *complaint)

    def stores_numbers(self, position: int) -> bool:
        return position in self._known_numbers or is_number(self.column(position).type)

    def is_categorical(self, position: int) -> bool:
        """By its type; or as whole numbers kept as text, such as postcodes, which a frame need not do."""
        if self.stores_numbers(position):
            return False
        column = self.column(position)
        if column.type != pa.string():
            return bool(pa.types.is_dictionary(column.type) or pa.types.is_boolean(column.type))
        cells = column.drop_null()
        is_whole = r"^-?\d+(\.0)?$"
        return bool(len(cells) and matches(cells[:1], is_whole).all() and matches(cells, is_whole).all())

    def declared_levels(self, position: int, texts: Sequence[str]) -> Collection[str]:
        return texts if pa.types.is_dictionary(self.column(position).type) else ()

    def text_positions(self) -> Sequence[int]:
        unknown = (position for position in range(len(self.names)) if position not in self._known_numbers)
        return [position for position in unknown if self.column(position).type == pa.string()]

    @property
    def missing(self) -> tuple[str, ...]:
        return self._given_style.missing  # without the look at the cells that `style` takes

    @cached_property
    def style(self) -> CellStyle:
        heads = [self.column(position)[:HEAD_ROWS] for position in self.text_positions()]
        return self._given_style.settled_by(pa.concat_arrays(heads)) if heads else self._given_style

    @cached_property
    def settled_style(self) -> CellStyle:
        """A typed fraction is taken to have had a decimal point in its file, unless text denies it."""
        style = super().settled_style
        if style.is_settled or style.mark is None:
            return style
        for position in filter(self.stores_numbers, range(len(self.names))):
            if (np.modf(np.abs(to_floats(self.column(position))))[0] > 0).any():
                return replace(style, is_settled=True)
        return style


def cell_error(row: int, name: str, *complaint: str | Option) -> RowError:
    return RowError(row, f"has a fault in column {name!r}: ", *complaint)


def is_pandas(X: object, kind: str) -> bool:
    """Whether X is a pandas Series or DataFrame, without importing pandas."""
    return "pandas" in sys.modules and isinstance(X, getattr(sys.modules["pandas"], kind))


def is_records(X: Any) -> bool:
    """Whether X is one row, as a mapping or a pandas Series labelled by text, or a list of such rows."""
    first = _first(X)
    if isinstance(first, Mapping):
        return True
    return is_pandas(first, "Series") and all(isinstance(name, str) for name in first.index.tolist())


def is_dicts(X: Any) -> bool:
    """Whether X is records that have no order of columns to go by."""
    return isinstance(_first(X), Mapping)


def _first(X: Any) -> Any:
    return X[0] if isinstance(X, list | tuple) and X else X


def header_of(X: Any) -> list[Any] | None:
    """What a data frame calls its columns. None for anything else."""
    if is_pandas(X, "DataFrame"):
        return list(X.columns.tolist())
    header = getattr(X, "column_names", None) or getattr(X, "columns", None)
    return None if header is None else list(header)


def names_of(X: Any) -> tuple[str, ...] | None:
    """A data frame's names as text. None for an array, and for pandas' 0, 1, 2, …, which name nothing."""
    header = header_of(X)
    if header is None or header == list(range(len(header))):
        return None
    return tuple(name if isinstance(name, str) else label_text(name) for name in header)


def has_names(X: Any) -> bool:
    return names_of(X) is not None


def locate_columns(header: Sequence[Any], names: Sequence[str], row: int | None = None) -> list[int]:
    """Where each name is; failing that, the only other column whose name differs in case or spaces."""
    places = {name: place for place, name in enumerate(header)}
    if len(places) < len(header):
        raise InputError(_SAME_NAME)
    if absent := [name for name in names if name not in places]:
        alike: dict[str, list[int]] = {}
        for name in places.keys() - set(names):
            alike.setdefault(_plain_name(name), []).append(places[name])
        for name in absent:
            found = alike.pop(_plain_name(name), [])
            if len(found) == 1:
                places[name] = found[0]
    if absent := [name for name in absent if name not in places]:
        lack = f"lacks the column {listing(absent)}. It has {listing(header)}."
        if row is None:
            raise InputError(f"X {lack}")
        raise RowError(row, f"{lack} Give None for a missing value.")
    return [places[name] for name in names]


def _plain_name(name: object) -> str:
    """A column without a name is "Unnamed: 0" to pandas, and "column 1" to the reader of files."""
    text = name if isinstance(name, str) else label_text(name)
    if unnamed := re.fullmatch(r"Unnamed: (\d+)", text):
        return f"column {int(unnamed[1]) + 1}"
    return folded(text)


def numeric_array(X: Any, names: Sequence[str]) -> Floats | None:
    """The named columns of a pandas frame as one array, if all are NumPy's numbers. Often it is no copy."""
    if not is_pandas(X, "DataFrame"):
        return None
    places = locate_columns(X.columns.tolist(), names)
    all_types = X.dtypes.tolist()
    types = {all_types[place] for place in places}
    if not all(map(_is_numpy_number, types)):
        return None
    chosen = X if places == list(range(X.shape[1])) else X.take(places, axis=1)
    return chosen.to_numpy(np.float32 if types == {np.dtype(np.float32)} else np.float64)


def measurement_columns(X: Any) -> set[int]:
    """The places of a pandas frame's numeric columns whose first cell, neither 1 nor blank, rules out ticks.

    A wide frame's many such columns then need not be converted one by one.
    """
    if not is_pandas(X, "DataFrame"):
        return set()
    places = np.flatnonzero(list(map(_is_numpy_number, X.dtypes.tolist())))
    first_cells = X.iloc[:1, places].to_numpy(np.float64)[0]
    rules_out_ticks = (first_cells != 1) & ~np.isnan(first_cells)
    return set(places[rules_out_ticks].tolist())


def _is_numpy_number(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "fiu"


def python_rows(X: Any, names: Sequence[str]) -> list[list[Any]] | None:
    """The named cells of records, or of a frame of a few rows. None for a frame that Arrow should take."""
    if is_records(X):
        return _record_rows(X, names)
    if is_pandas(X, "DataFrame"):
        # Python's floats would hide that a column is of float32.
        if not 0 < len(X) <= _FEW_ROWS or any(map(_is_float32, X.dtypes.tolist())):
            return None
        header = X.columns.tolist()
        rows = X.to_numpy(object).tolist()
    else:
        frame = _narwhals_frame(X)
        if not 0 < len(frame) <= _FEW_ROWS or nw.Float32 in frame.schema.dtypes():
            return None
        header = frame.columns
        rows = frame.rows()
    places = locate_columns(header, names)
    return [[row[place] for place in places] for row in rows]


def _is_float32(dtype: Any) -> bool:
    return bool(dtype.kind == "f" and getattr(dtype, "itemsize", 8) == 4)


def _record_rows(X: Any, names: Sequence[str]) -> list[list[Any]]:
    records = X if isinstance(X, list | tuple) else [X]
    return [_record_cells(record, names, row) for row, record in enumerate(records)]


def _record_cells(record: Any, names: Sequence[str], row: int) -> list[Any]:
    """A name that is absent is refused, since it may be misspelt."""
    if isinstance(record, Mapping):
        if all(map(record.__contains__, names)):
            return [record[name] for name in names]
        header = list(record)
        cells = list(record.values())
    elif is_pandas(record, "Series"):
        header = record.index.tolist()
        cells = record.tolist()
    else:
        raise RowError(row, f"is a {type(record).__name__} among dicts. Give every row as a dict.")
    return [cells[place] for place in locate_columns(header, names, row)]


def _narwhals_frame(X: Any) -> Any:
    if isinstance(X, pa.RecordBatch):
        X = pa.Table.from_batches([X])
    try:
        return nw.from_native(X, eager_only=True)
    except TypeError:
        raise InputError("X is not a data frame in memory. Call its collect or compute first.") from None
    except nw.exceptions.DuplicateError:
        raise InputError(_SAME_NAME) from None


def to_arrow(column: Any, name: str) -> Arrow:
    """One column of any library, which may also be a list."""
    if isinstance(column, pa.Array | pa.ChunkedArray):
        return column
    if isinstance(column, list | tuple | range):
        return from_values(column, name)
    if is_pandas(column, "Series"):
        column = column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array
    elif nw.dependencies.is_into_series(column):
        return _from_narwhals(nw.from_native(column, series_only=True), name)

    # What is left is of pandas or NumPy.
    if hasattr(column.dtype, "categories"):
        categorical = getattr(column, "array", column)
        indices = pa.array(categorical.codes, mask=categorical.codes < 0)
        return pa.DictionaryArray.from_arrays(indices, plain_column(to_arrow(categorical.categories, name)))
    # Arrow would guess at objects other than text, and give times of several zones the first one's.
    is_typed = column.dtype.kind in "fiubMm" or hasattr(column.dtype, "storage")
    with suppress(pa.ArrowException, TypeError, UnicodeError):  # as for mixed cells, or NumPy's months
        return pa.array(column, None if is_typed else pa.string(), from_pandas=True)
    return from_values(list(column), name)


def _from_narwhals(series: Any, name: str) -> Arrow:
    if series.dtype in (nw.Int128, nw.UInt128):  # Arrow has no such type.
        series = series.cast(nw.Float64)
    if series.dtype == nw.Object:
        return from_values(series.to_list(), name)
    return series.to_native() if series.implementation.is_pyarrow() else series.to_arrow()


def from_values(values: Sequence[Any], name: str) -> Arrow:
    """Python's values as numbers or booleans if they all are, and otherwise as the text of a CSV file."""
    types = set(map(type, values))
    if types <= {str, type(None)}:
        return from_texts(values)
    present = [None if type(value) is not str and is_missing(value) else value for value in values]
    types = set(map(type, present)) - {type(None)}
    if types <= {bool, np.bool_}:
        return pa.array(present, pa.bool_())
    if all(map(is_number_type, types)):
        if types == {int} and all(abs(value) < 2**63 for value in present if value):
            return pa.array(present, pa.int64())  # which keeps every digit of a code
        return pa.array(as_float_array(present), from_pandas=True)
    return from_texts([None if value is None else _text_among_texts(value, name) for value in present])


def as_float_array(values: Sequence[Any]) -> Floats:
    try:
        return np.array(values, np.float64)
    except OverflowError:
        raise InputError("X holds a whole number too large for floating point. Correct it.") from None


def is_number_type(kind: type) -> bool:
    return issubclass(kind, numbers.Number | np.bool_) and not issubclass(kind, complex | np.timedelta64)


def is_missing(value: Any) -> bool:
    """Whether it is None, NaN, NaT or pandas' NA."""
    if value is None or ("pandas" in sys.modules and value is sys.modules["pandas"].NA):
        return True
    return not hasattr(value, "__len__") and bool(value != value)


def _text_among_texts(value: Any, name: str) -> str:
    text = value_text(value, name)
    if isinstance(value, float) and re.match(EITHER_WAY, text):
        return f"{text}0"  # A typed 1.234 is a fraction, whatever the texts beside it do with their points.
    return text


def value_text(value: Any, name: str) -> str:
    """One of Python's values as a CSV file would hold it."""
    if type(value) is str:
        return value
    if hasattr(value, "__len__") and not isinstance(value, str | bytes | tuple):
        raise InputError(
            f"Column {name!r} holds a {type(value).__name__}, but a dict is one row and a cell one value. "
            "For several rows, give a list of dicts or a data frame; give each value a column of its own."
        )
    if is_missing(value):
        return ""
    if isinstance(value, np.datetime64 | np.timedelta64):
        value = value.astype(f"{value.dtype.kind}8[us]").item()
    return value.decode(errors="replace") if isinstance(value, bytes) else cell_text(value)
