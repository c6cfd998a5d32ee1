"""Rows given as mappings from column names to Python values, which is also the fast way to read a few."""

import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from discrimen.data.arrays import Floats, as_real
from discrimen.data.coded import MISSING, Coded
from discrimen.data.labels import label_text
from discrimen.errors import InputError, RowError, listing

# Given a numeric column's name and values, puts numbers or None for the words that stand for them.
ReadWords: TypeAlias = Callable[[str, NDArray[Any]], NDArray[Any]]

_NUMBERS = {float, int, bool, type(None)}


def is_pandas(X: object, kind: str) -> bool:
    """Whether X is a pandas Series or DataFrame, without importing pandas."""
    return "pandas" in sys.modules and isinstance(X, getattr(sys.modules["pandas"], kind))


def is_records(X: Any) -> bool:
    """Whether X is one row, as a mapping or a pandas Series labelled by text, or a list of such rows."""
    return _is_record(_first(X))


def is_dicts(X: Any) -> bool:
    """Whether X is records that have no order of columns to go by."""
    return isinstance(_first(X), Mapping)


def read_records(
    X: Any, numeric: Sequence[str], categorical: Sequence[str], read_words: ReadWords
) -> tuple[Floats, tuple[Coded, ...]]:
    """None, NaN and pandas' NA are gaps. A name that is absent is refused, since it may be misspelt."""
    names = (*numeric, *categorical)
    rows = [_values(each, names, i) for i, each in enumerate(X if isinstance(X, list | tuple) else [X])]
    columns = list(zip(*rows, strict=True))
    cells = [
        column if _NUMBERS.issuperset(map(type, column)) else _numbers(name, column, read_words)
        for name, column in zip(numeric, columns, strict=False)
    ]
    try:
        numbers = np.array(cells, np.float64).reshape(len(numeric), len(rows)).T
    except OverflowError:
        raise InputError("X holds a whole number too large for floating point. Correct it.") from None
    return numbers, tuple(map(_coded, categorical, columns[len(numeric) :]))


def _first(X: Any) -> Any:
    return X[0] if isinstance(X, list | tuple) and X else X


def _is_record(X: Any) -> bool:
    return isinstance(X, Mapping) or (
        is_pandas(X, "Series") and all(isinstance(name, str) for name in X.index.tolist())
    )


def _values(record: Any, names: Sequence[str], row: int) -> list[Any]:
    if is_pandas(record, "Series"):
        if not record.index.is_unique:
            raise RowError(row, "has two values of the same name. Rename or drop one.")
        record = dict(zip(record.index.tolist(), record.tolist(), strict=True))
    elif not isinstance(record, Mapping):
        raise RowError(row, f"is a {type(record).__name__} among dicts. Give every row as a dict.")
    if absent := [name for name in names if name not in record]:
        raise RowError(
            row,
            f"lacks the column {listing(absent)}. It has {listing(record)}. Give None where there is a gap.",
        )
    return [record[name] for name in names]


def _is_gap(name: str, value: Any) -> bool:
    if isinstance(value, str):
        return False
    if hasattr(value, "__len__") and not isinstance(value, bytes):
        raise InputError(
            f"Column {name!r} holds a {type(value).__name__}, but a dict is one row. "
            "For several rows, give a list of dicts or a data frame."
        )
    is_na = "pandas" in sys.modules and value is sys.modules["pandas"].NA
    return value is None or is_na or bool(value != value)


def _numbers(name: str, column: Sequence[Any], read_words: ReadWords) -> Floats:
    values = np.array([None if _is_gap(name, value) else value for value in column], object)
    return as_real(read_words(name, values), f"The values of column {name!r}")


def _coded(name: str, column: Sequence[Any]) -> Coded:
    texts = [None if _is_gap(name, value) else label_text(value) for value in column]
    levels = sorted({text for text in texts if text is not None})
    positions: dict[str | None, int] = {level: i for i, level in enumerate(levels)}
    return Coded(
        np.array(levels, object), np.array([positions.get(text, MISSING) for text in texts], np.intp)
    )
