"""The arrays, data frames and single columns that the public functions are given."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from discrimen.errors import InputError, Option, RowError
from discrimen.rows.arrays import Floats, as_real
from discrimen.rows.cells import Cells, check_cells
from discrimen.rows.coded import MISSING, Coded
from discrimen.rows.labels import label_array, read_labels
from discrimen.rows.rows import Rows, read_groups, read_weights
from discrimen.table.dates import UTC
from discrimen.table.fields import DATE, DATE_ORDERS, NUMBER, Field, Kind
from discrimen.table.frames import Frame, has_names, measurement_columns, names_of
from discrimen.table.inference import Census
from discrimen.table.kind_rules import KindRules
from discrimen.table.schema import Schema, Subset


def read_rows(X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> tuple[Rows, Schema]:
    """The columns of X, missing values and all, with their labels."""
    cells, schema = read_table(X)
    weights = read_weights(sample_weight, len(cells.numbers))
    return Rows(cells.numbers, read_labels(y), weights, cells.categories), schema.with_target(y)


def read_table(X: Any, date_order: str | None = None) -> tuple[Cells, Schema]:
    """An array or a data frame of training rows."""
    if has_names(X):
        cells, schema = read_training_frame(X, date_order=date_order)
    else:
        cells = Cells(as_real(X, "X"))
        if cells.numbers.ndim != 2:
            raise InputError(f"X has shape {cells.numbers.shape}. Give a 2d array of rows × features.")
        schema = Schema.unnamed(cells.numbers.shape[1])
    check_cells(cells.numbers, range(len(cells.numbers)), allow_missing=True)
    return cells, schema


def read_training_frame(
    X: Any, numbers_only: bool = False, date_order: str | None = None
) -> tuple[Cells, Schema]:
    """Infer the kinds of a data frame's columns, and read them. LDA and QDA take `numbers_only`."""
    header = names_of(X) or ()
    frame = Frame.of(X, header)
    if not frame.n_rows:
        raise InputError("X has no rows. Give one for each case.")
    names = feature_names(frame)
    measured = {header[place] for place in measurement_columns(X)}
    others = [name for name in names if name not in measured]
    kinds = Census.take([frame], others, _rules(numbers_only, date_order)).kinds()
    schema = schema_of_frame(dict.fromkeys(names, NUMBER) | kinds, len(header))
    return schema.read_frame(X, frame), schema


def feature_names(frame: Frame) -> Sequence[str]:
    """All but the row numbers that pandas finds in a file that it wrote. A file drops them too."""
    has_row_numbers = frame.names[:1] == ("Unnamed: 0",) and pa.types.is_integer(frame.column(0).type)
    return frame.names[1:] if has_row_numbers else frame.names


def schema_of_frame(kinds: Mapping[str, Kind], n_columns: int) -> Schema:
    """From the kinds of a frame's `feature_names`."""
    schema = Schema.of_kinds(kinds)
    if len(kinds) < n_columns and not schema.categorical:  # An array may then have every column.
        return replace(schema, subset=Subset(n_columns, tuple(range(1, n_columns))))
    return schema


def census_of_part(X: Any, numbers_only: bool, date_order: str | None) -> Census:
    """Of one partition of a data frame. Merged with the others', it gives the kinds of the whole."""
    frame = Frame.of(X, names_of(X) or ())
    return Census.take([frame], feature_names(frame), _rules(numbers_only, date_order), is_one_part=True)


def _rules(numbers_only: bool, date_order: str | None) -> KindRules:
    if date_order not in (None, *DATE_ORDERS):
        raise InputError(Option("date_order"), f" is {date_order!r}. Give 'day-first' or 'month-first'.")
    return KindRules(date_order=date_order or "", numbers_only=numbers_only)


def numeric_columns_of(X: Any, names: Sequence[str]) -> dict[str, Floats]:
    """Columns of a frame or of records that have to be numeric, each read as its cells suggest."""
    frame = Frame.of(X, names)
    census = Census.take([frame], names, KindRules(numbers_only=True))
    block = frame.block(range(len(names)))
    fields = [Field(name, census.numeric_kind(name)) for name in names]
    return {field.name: frame.read_numbers(block, at, field, None) for at, field in enumerate(fields)}


def numeric_kind(column: Any) -> Kind:
    """What `as_seconds` would take a list, an array or a series for."""
    return _numeric_kind(Frame.of_column(column, "the column"), None)


def _numeric_kind(frame: Frame, date_order: str | None) -> Kind:
    return Census.take([frame], frame.names, _rules(True, date_order)).numeric_kind(frame.names[0])


def as_seconds(column: Any, name: str) -> Floats:
    """Numbers as they are, or dates of any type or spelling as seconds since 1970 began, on their own clock.

    `column` is a list, an array or a series, and `name` is for messages. A missing value becomes NaN.
    """
    frame = Frame.of_column(column, name)
    return frame.read_numbers(frame.block([0]), 0, Field(name, _numeric_kind(frame, None)), None).copy()


def as_instants(kind: Kind) -> Kind:
    """For putting rows in order of time, which a local clock would upset when it is set back."""
    return kind._replace(zone=UTC) if kind.name == DATE.name else kind


def read_time(time: ArrayLike | None, n_rows: int, date_order: str | None = None) -> Floats | None:
    if time is None:
        return None
    if np.shape(time) != (n_rows,):
        raise InputError(f"time has shape {np.shape(time)}. Give the time of each of {n_rows:,} rows.")
    frame = Frame.of_column(time, "time")
    field = Field("time", as_instants(_numeric_kind(frame, date_order)))
    seconds = frame.read_numbers(frame.block([0]), 0, field, None)
    if not np.isfinite(seconds).all():
        raise RowError(int(np.isfinite(seconds).argmin()), "has no time. Give every row a date or a number.")
    return seconds


def with_groups_and_time(
    rows: Rows, groups: ArrayLike | None, time: ArrayLike | None = None, date_order: str | None = None
) -> Rows:
    """The rows, with a user's groups and times."""
    return replace(rows, groups=read_groups(groups, len(rows)), time=read_time(time, len(rows), date_order))


def read_optional_labels(y: ArrayLike) -> Coded:
    """None, NaN, pandas' NA and a mask mean that a row has no label."""
    if isinstance(y, np.ma.MaskedArray):
        y = y.tolist()
    # As objects, a list's NaN is not turned into the text "nan".
    values = np.asarray(y, dtype=None if hasattr(y, "dtype") else object)
    if values.ndim != 1 or values.dtype.kind not in "fO":
        return read_labels(values)
    is_present = np.fromiter(map(_is_label, values.tolist()), bool, len(values))
    present = read_labels(values[is_present])
    codes = np.full(len(values), MISSING, dtype=np.intp)
    codes[is_present] = present.codes
    return Coded(label_array(present.levels), codes)


def _is_label(value: object) -> bool:
    equals_itself = value == value
    return value is not None and isinstance(equals_itself, bool | np.bool_) and bool(equals_itself)
