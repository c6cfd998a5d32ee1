"""Columns out of pandas, Polars and Arrow frames, and out of rows given as mappings.

Narwhals is imported only for a column that has no shorter way.
"""

import sys
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from discrimen.data.arrays import Indices
from discrimen.data.coded import MISSING
from discrimen.data.columns.levels import folded
from discrimen.data.labels import label_text
from discrimen.errors import InputError, RowError, listing

# Up to this many rows, fetching each column costs more than going through the cells in Python.
_FEW_ROWS = 16


class Objects(NamedTuple):
    """A column of Python values. Row i holds ``values[indices[i]]``, or nothing at ``MISSING``."""

    values: Sequence[Any]
    indices: Indices | None = None  # None if each row has its own value
    is_declared: bool = False  # whether its type says that it is categorical

    @property
    def rows(self) -> Indices:
        return np.arange(len(self.values)) if self.indices is None else self.indices


Fetched = NDArray[Any] | Objects  # An array holds numbers, booleans, dates or durations.


def is_pandas(X: object, kind: str) -> bool:
    """Whether X is a pandas Series or DataFrame, without importing pandas."""
    return "pandas" in sys.modules and isinstance(X, getattr(sys.modules["pandas"], kind))


def is_records(X: Any) -> bool:
    """Whether X is one row, as a mapping or a pandas Series labelled by text, or a list of such rows."""
    first = _first(X)
    return isinstance(first, Mapping) or (
        is_pandas(first, "Series") and all(isinstance(name, str) for name in first.index.tolist())
    )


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


def fetch(X: Any, names: Sequence[str]) -> tuple[list[Fetched], int]:
    """The named columns of a data frame or of records, and the number of rows. No other is looked at."""
    if is_records(X):
        rows = [_values(each, names, i) for i, each in enumerate(X if isinstance(X, list | tuple) else [X])]
        return list(map(Objects, zip(*rows, strict=True))), len(rows)
    if is_pandas(X, "DataFrame"):
        places = _places(X.columns.tolist(), names)
        if not hasattr(X, "_iter_column_arrays"):
            return [fetch_series(X.iloc[:, at]) for at in places], len(X)
        # The public ways make a Series of each, at ten times the cost.
        arrays = list(X._iter_column_arrays())
        columns = (_from_pandas(arrays[at]) for at in places)
        pairs = zip(places, columns, strict=True)
        return [fetch_series(X.iloc[:, at]) if column is None else column for at, column in pairs], len(X)
    frame = _narwhals(X)
    header = frame.columns
    wanted = [header[at] for at in _places(header, names)]
    # Python's floats would hide that a frame is of float32.
    if 0 < len(frame) <= _FEW_ROWS and wanted and str(frame[wanted[0]].dtype) != "Float32":
        cells = dict(zip(header, zip(*frame.rows(), strict=True), strict=True))
        return [Objects(cells[name]) for name in wanted], len(frame)
    return [fetch_series(frame[name]) for name in wanted], len(frame)


def fetch_series(column: Any) -> Fetched:
    """One column, which may also be a list or an array."""
    if isinstance(column, np.ndarray | list | tuple | range) or not _is_series(column):
        array = np.asarray(column)
        cells = column if isinstance(column, list | tuple) else array
        return array if array.dtype.kind in "fiubMm" else _distinct(list(cells))
    import narwhals as nw

    series = nw.from_native(column, series_only=True)
    is_null = series.is_null().to_numpy() if series.null_count() else None
    values = (series if is_null is None else series.drop_nulls()).to_numpy()
    is_declared = series.dtype in (nw.Categorical, nw.Enum)
    kind = "O" if is_declared or values.ndim > 1 else values.dtype.kind
    if is_null is None and kind in "fiubMm":
        return np.asarray(values)
    if is_null is not None and kind in "fMm":
        array = np.full(len(series), None, values.dtype)
        array[~is_null] = values
        return array
    distinct, indices = _distinct(values.tolist())[:2]
    if is_null is not None:
        present, indices = Objects(distinct, indices).rows, np.full(len(series), MISSING, np.intp)
        indices[~is_null] = present
    return Objects(distinct, indices, is_declared)


def _is_series(column: Any) -> bool:
    """As Narwhals has it, to which the bare arrays of pandas and Arrow are none."""
    import narwhals as nw

    return isinstance(nw.from_native(column, series_only=True, pass_through=True), nw.Series)


def _from_pandas(array: Any) -> Fetched | None:
    """Plain numbers and text, several times as fast as through Narwhals. None for any other column."""
    kind, is_declared = array.dtype.kind, array.dtype.name == "category" if array.dtype.kind == "O" else False
    if isinstance(array, np.ndarray) and kind in "fiub":
        return array
    if kind not in "OU":
        return None
    if len(array) <= _FEW_ROWS:
        return Objects(array.tolist(), None, is_declared)
    try:
        indices, values = sys.modules["pandas"].factorize(array)
    except (TypeError, NotImplementedError):  # cells that cannot be hashed
        return None
    return Objects(np.asarray(values, object).tolist(), indices, is_declared)


def _distinct(values: list[Any]) -> Objects:
    try:
        index = {value: at for at, value in enumerate(dict.fromkeys(values))}
    except TypeError:  # such as lists, which are refused by name later
        return Objects(values)
    return Objects(list(index), np.fromiter(map(index.__getitem__, values), np.intp, len(values)))


def _narwhals(X: Any) -> Any:
    import narwhals as nw

    if type(X).__name__ == "RecordBatch":
        X = sys.modules["pyarrow"].Table.from_batches([X])
    try:
        return nw.from_native(X, eager_only=True)
    except TypeError:
        raise InputError("X is not a data frame in memory. Call its collect or compute first.") from None
    except nw.exceptions.DuplicateError:
        raise InputError("X has two columns of the same name. Rename or drop one.") from None


def _places(header: Sequence[Any], names: Sequence[str], row: int | None = None) -> list[int]:
    """Where each name is; failing that, the only other column whose name differs in case or spaces."""
    exact = {name: at for at, name in enumerate(header)}
    if len(exact) < len(header):
        raise InputError("X has two columns of the same name. Rename or drop one.")
    if absent := [name for name in names if name not in exact]:
        alike: dict[str, list[int]] = {}
        for name in exact.keys() - set(names):
            alike.setdefault(_plain_name(name), []).append(exact[name])
        for name in absent:
            if len(found := alike.pop(_plain_name(name), [])) == 1:
                exact[name] = found[0]
    if absent := [name for name in absent if name not in exact]:
        lack = f"lacks the column {listing(absent)}. It has {listing(header)}."
        raise (
            InputError(f"X {lack}")
            if row is None
            else RowError(row, f"{lack} Give None for a missing value.")
        )
    return [exact[name] for name in names]


def _plain_name(name: object) -> str:
    """A column without a name is "Unnamed: 0" to pandas, and "column 1" to the reader of files."""
    text = name if isinstance(name, str) else label_text(name)
    number = text.removeprefix("Unnamed: ")
    return f"column {int(number) + 1}" if number != text and number.isdecimal() else folded(text)


def _values(record: Any, names: Sequence[str], row: int) -> list[Any]:
    """A name that is absent is refused, since it may be misspelt."""
    if is_pandas(record, "Series"):
        header, values = record.index.tolist(), record.tolist()
    elif not isinstance(record, Mapping):
        raise RowError(row, f"is a {type(record).__name__} among dicts. Give every row as a dict.")
    elif all(map(record.__contains__, names)):
        return [record[name] for name in names]
    else:
        header, values = list(record), list(record.values())
    return [values[at] for at in _places(header, names, row)]
