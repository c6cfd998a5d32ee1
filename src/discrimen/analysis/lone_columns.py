"""A user's column that belongs to no model of ours: one to segment by, or an input of another library."""

from collections.abc import Sequence
from numbers import Number
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from discrimen.rows.arrays import Floats
from discrimen.rows.coded import Coded
from discrimen.table.fields import DATE, NUMBER
from discrimen.table.frames import header_of
from discrimen.table.inputs import as_seconds, numeric_kind, read_optional_labels

# Numbers with NaN where missing and dates as seconds, or a category.
Column: TypeAlias = Floats | Coded


class ColumnType(NamedTuple):
    is_numeric: bool  # as amounts and dates in text are too
    are_dates: bool = False


def read_column(values: Any, name: str) -> tuple[Column, bool]:
    """The column, and whether it holds dates."""
    is_numeric, are_dates = column_type(values)
    if is_numeric:
        return read_numbers(values, name), are_dates
    return read_optional_labels(np.asarray(values, object) if declared_levels(values) else values), False


def column_type(values: Any) -> ColumnType:
    if declared_levels(values):
        return ColumnType(is_numeric=False)
    kind = numeric_kind(values)
    if kind != NUMBER:
        return ColumnType(is_numeric=True, are_dates=kind.name == DATE.name)
    cells = np.asarray(values)
    if cells.dtype.kind != "O":
        return ColumnType(is_numeric=cells.dtype.kind in "iuf")
    types = set(map(type, cells))
    has_numbers = any(issubclass(each, Number) for each in types)
    return ColumnType(is_numeric=has_numbers and not types & {str, bool})


def read_numbers(values: Any, name: str) -> Floats:
    return as_seconds(values, name)


def declared_levels(values: Any) -> tuple[Any, ...]:
    """Those of a categorical type, in their order."""
    levels = getattr(getattr(values, "dtype", None), "categories", None)
    return tuple(levels) if np.iterable(levels) else ()


def column_headings(table: Any) -> Sequence[Any]:
    return header_of(table) or ()
