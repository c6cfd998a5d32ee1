"""Losses that depend on the row: a cell such as ``0.6*amount``, and the column that it names."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from discrimen.data.arrays import Floats, as_floats
from discrimen.data.columns.fetching import is_records
from discrimen.data.columns.frames import Frame, has_names
from discrimen.errors import InputError, RowError, listing

CELL_FORMS = "A loss is a number, a column's name, or a multiple of one such as 0.6*amount."

_NUMBER = r"[+−-]?[\d.,]+(?:[eE][+-]?\d+)?"
_TIMES = ("*", "×")


def split_cell(text: str) -> tuple[str, str]:
    """The multiple, as it is written, and the column's name. Nothing is ever evaluated."""
    text = text.strip().replace("−", "-")
    for sign in _TIMES:
        for multiple, _, name in (text.partition(sign), text.rpartition(sign)[::-1]):
            if name.strip() and re.fullmatch(_NUMBER, multiple.strip()):
                return multiple.strip(), name.strip()
    return ("-1", text[1:].strip()) if text.startswith("-") else ("1", text)


def has_letters(text: str) -> bool:
    """Without any, a cell is a badly written number and not a name."""
    return any(map(str.isalpha, text))


def read_cell(cell: Any) -> tuple[Any, str]:
    """The multiple and the column's name, which is empty for a plain number."""
    if not isinstance(cell, str):
        return cell, ""
    with suppress(ValueError):
        return float(cell), ""
    multiple, name = split_cell(cell)
    with suppress(ValueError):
        if has_letters(name):
            return float(multiple), name
    raise InputError(f"The loss table holds {cell!r}. {CELL_FORMS} Write numbers with a decimal point.")


def read_amounts(data: Any, names: Sequence[str]) -> dict[str, Floats]:
    """Some columns of a data frame, a mapping or records, with a finite number in every row."""
    if not isinstance(data, Mapping) and is_records(data):
        data = dict(zip(names, map(Frame.of(data, names).amounts, names), strict=True))
    if not isinstance(data, Mapping) and not has_names(data):
        raise InputError(
            f"The loss table names {listing(names)}. Pass data= with a data frame or a mapping that has "
            f"such a column. {CELL_FORMS}"
        )
    present = list(data if isinstance(data, Mapping) else getattr(data, "column_names", data.columns))
    if absent := [name for name in names if name not in present]:
        raise InputError(
            f"The loss table names {listing(absent)}, but the data has {listing(present)}. {CELL_FORMS}"
        )
    columns = (
        [data[name] for name in names]
        if isinstance(data, Mapping)
        else map(Frame.of(data, names).amounts, names)
    )
    amounts = {
        name: np.atleast_1d(as_floats(column, f"The values of column {name!r}"))
        for name, column in zip(names, columns, strict=True)
    }
    for name, values in amounts.items():
        if values.shape != (len(amounts[names[0]]),):
            raise InputError(f"Column {name!r} has shape {values.shape}. Give one number for each row.")
        if not (finite := np.isfinite(values)).all():
            raise RowError(
                int(finite.argmin()),
                f"has no finite value in {name!r}, which the losses need. Fill it in or leave the row out.",
            )
    return amounts
