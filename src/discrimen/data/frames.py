"""Columns of pandas, Polars and Arrow data frames. Narwhals is imported only once there is one to read."""

import numbers
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from discrimen.data.arrays import Floats, as_real
from discrimen.data.below_limit import as_number, refuse_marks
from discrimen.data.coded import MISSING, Coded, encode
from discrimen.data.labels import label_text
from discrimen.data.records import ReadWords, is_pandas, is_records, read_records
from discrimen.errors import InputError, listing

# Up to this many rows, fetching each column costs more than going through the cells in Python.
_FEW_ROWS = 16
_SINGLE_TYPES = {"float32", "Float32", "float[pyarrow]"}
_PLAIN_TYPES = {"str", "float", "int", "bool", "NoneType", "NAType"}


def has_names(X: Any) -> bool:
    """Whether X is a data frame whose columns are all named by text."""
    names = (
        X.columns.tolist()
        if is_pandas(X, "DataFrame")
        else getattr(X, "column_names", getattr(X, "columns", None))
    )
    return names is not None and all(isinstance(name, str) for name in names)


def split_columns(X: Any) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The names of a data frame's numeric columns, and of its text, boolean and categorical ones."""
    import narwhals as nw

    numeric, categorical = [], []
    for column in _frame(X).iter_columns():
        if column.dtype.is_temporal() or column.dtype.is_nested():
            raise InputError(
                f"Column {column.name!r} holds {column.dtype}. Make it numbers or text, or leave it out."
            )
        if column.dtype.is_numeric() or (
            column.dtype in (nw.Object, nw.String, nw.Unknown) and _holds_numbers(column)
        ):
            numeric.append(column.name)
        else:
            categorical.append(column.name)
    return tuple(numeric), tuple(categorical)


def read_columns(
    X: Any,
    numeric: Sequence[str],
    categorical: Sequence[str],
    read_words: ReadWords = lambda _, values: values,
) -> tuple[Floats, tuple[Coded, ...]]:
    """The named columns of a data frame or of records."""
    if is_records(X):
        return read_records(X, numeric, categorical, read_words)
    if records := _as_records(X, numeric, categorical):
        return read_records(records, numeric, categorical, read_words)
    if is_pandas(X, "DataFrame") and (columns := _plain_pandas(X, numeric, categorical)):
        return columns
    import narwhals as nw

    frame = _frame(X)
    schema = frame.schema
    absent = [name for name in (*numeric, *categorical) if name not in schema]
    if absent:
        raise InputError(f"X lacks the column {listing(absent)}. It has {listing(frame.columns)}.")
    single = bool(numeric) and all(schema[name] == nw.Float32 for name in numeric)
    cells = np.full((len(frame), len(numeric)), np.nan, np.float32 if single else np.float64, order="F")
    for j, name in enumerate(numeric):
        observed, values = _observed(frame[name])
        cells[observed, j] = as_real(read_words(name, values), f"The values of column {name!r}")
    return cells, tuple(_coded(frame[name]) for name in categorical)


def _as_records(X: Any, numeric: Sequence[str], categorical: Sequence[str]) -> list[dict[str, Any]]:
    """A few rows of plain values. It is empty for any frame that has to be read by column."""
    by_pandas = is_pandas(X, "DataFrame")  # which gives its rows far faster than Narwhals can
    frame = X if by_pandas else _frame(X)
    if len(frame) > _FEW_ROWS:
        return []
    names, wanted = frame.columns.tolist() if by_pandas else frame.columns, (*numeric, *categorical)
    if len(set(names)) < len(names) or not set(names).issuperset(wanted):
        return []
    if numeric and str(frame[numeric[0]].dtype) in _SINGLE_TYPES:  # Python's floats would hide the type.
        return []
    rows = frame.to_numpy(object).tolist() if by_pandas else frame.rows()
    records = [dict(zip(names, row, strict=True)) for row in rows]
    types = {type(record[name]).__name__ for record in records for name in wanted}
    return records if types <= _PLAIN_TYPES else []


def _plain_pandas(
    X: Any, numeric: Sequence[str], categorical: Sequence[str]
) -> tuple[Floats, tuple[Coded, ...]] | None:
    """Plain numbers and text, several times as fast as through Narwhals. None for any other column."""
    if not hasattr(X, "_iter_column_arrays"):  # The public ways make a Series of each, at ten times the cost.
        return None
    arrays = dict(zip(X.columns.tolist(), X._iter_column_arrays(), strict=True))
    if len(arrays) < X.shape[1] or not arrays.keys() >= {*numeric, *categorical}:
        return None
    types = {arrays[name].dtype for name in numeric}
    if not all(isinstance(kind, np.dtype) and kind.kind in "fiub" for kind in types):
        return None
    categories = []
    for name in categorical:
        try:
            codes, distinct = sys.modules["pandas"].factorize(arrays[name])
        except (TypeError, NotImplementedError):  # cells that cannot be hashed
            return None
        texts = np.asarray(distinct, object).tolist()
        if not all(isinstance(text, str) for text in texts):
            return None
        levels, places = encode(np.array([label_text(text) for text in texts], dtype=object))
        categories.append(Coded(levels, Coded(levels, codes).recode(places)))
    dtype: Any = np.float32 if types == {np.dtype(np.float32)} else np.float64
    by_column = np.array([arrays[name] for name in numeric], dtype).reshape(len(numeric), len(X))
    return by_column.T, tuple(categories)


def _frame(X: Any) -> Any:
    import narwhals as nw

    try:
        return nw.from_native(X, eager_only=True)
    except TypeError:
        raise InputError("X is not a data frame in memory. Call its collect or compute first.") from None
    except nw.exceptions.DuplicateError:
        raise InputError("X has two columns of the same name. Rename or drop one.") from None


def _observed(column: Any) -> tuple[Any, Any]:
    if not column.null_count():
        return slice(None), column.to_numpy()
    return ~column.is_null().to_numpy(), column.drop_nulls().to_numpy()


def _coded(column: Any) -> Coded:
    observed, values = _observed(column)
    if values.dtype.kind == "f":  # Outside pandas NaN is not null, but it is still a gap.
        observed, values = np.arange(len(column))[observed][~np.isnan(values)], values[~np.isnan(values)]
    codes = np.full(len(column), MISSING, dtype=np.intp)
    levels, codes[observed] = encode(np.array([label_text(value) for value in values.tolist()], dtype=object))
    return Coded(levels, codes)


def _holds_numbers(column: Any) -> bool:
    """Whether a column of objects or text is numeric. Whole numbers as text are codes, so they are not."""
    try:
        levels = set(_observed(column)[1].tolist())
    except TypeError:
        raise InputError(
            f"Column {column.name!r} holds lists. Give each value a column of its own."
        ) from None
    if all(isinstance(level, numbers.Number) and not isinstance(level, bool) for level in levels):
        return True
    refuse_marks(column.name, levels)
    words = sorted(str(level) for level in levels if as_number(level) is None)
    if words and len(levels) > 10 * len(words):
        raise InputError(
            f"Column {column.name!r} holds numbers and also {listing(words)}. Replace those with NaN and "
            "convert the column to numbers, or give it a categorical type."
        )
    return not words and any(float(level) % 1 > 0 for level in levels)
