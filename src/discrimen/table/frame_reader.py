"""A model's columns out of a data frame or records.

Any column can go by way of Arrow, as a file's does. Two short ways give the same cells sooner: NumPy's
numbers are taken as they are, and a few rows are read in Python.
"""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from discrimen.rows.arrays import Floats
from discrimen.rows.coded import Coded
from discrimen.table import frames
from discrimen.table.dates import seconds_from_texts
from discrimen.table.fields import TICK_BOX, BadCell, Field
from discrimen.table.frames import Frame
from discrimen.table.levels import levels_from_texts, unread_category

_PYTHON_NUMBERS = {float, int, bool, type(None)}
# Text that means the same whichever sign marks decimals: not 1.234, but 12, 1.5 and 0.234.
_CLEAR_NUMBER = re.compile(r"-?(?:\d+(?:\.\d{1,2}|\.\d{4,})?|0\.\d{3})", re.ASCII)


class FrameReader:
    """For one schema's fields. Those that the model does not use are not read, and arrive as missing."""

    def __init__(
        self,
        numeric: Sequence[Field],
        categorical: Sequence[Field],
        missing: tuple[str, ...],
        share_of_limit: float | None,
    ) -> None:
        self._categorical = categorical
        self._missing = missing
        self._share_of_limit = share_of_limit
        self._is_used = np.array([field.is_used for field in numeric], bool)
        self._used_numeric = [field for field in numeric if field.is_used]
        self._used_names = [field.name for field in (*numeric, *categorical) if field.is_used]
        self._has_times = any(field.kind.is_temporal for field in self._used_numeric)

    def read(self, X: Any, frame: Frame | None = None) -> tuple[Floats, tuple[Coded, ...]]:
        """The numbers and the categories. A `frame` already made of X saves converting it again."""
        rows = frames.python_rows(X, self._used_names) if frame is None else None
        if rows is not None:
            return self._read_python_rows(rows)

        used_names = self._used_names[: len(self._used_numeric)]
        numbers = None if self._has_times else frames.numeric_array(X, used_names)
        if numbers is not None and not self._categorical:
            return self._with_unused(numbers), ()

        frame = frame or Frame.of(X, self._used_names, self._missing)
        if numbers is None:
            numbers = self._arrow_numbers(frame)
        return self._with_unused(numbers), tuple(_arrow_levels(frame, field) for field in self._categorical)

    def _with_unused(self, used: Floats) -> Floats:
        if used.shape[1] == len(self._is_used):
            return used
        numbers = np.full((len(used), len(self._is_used)), np.nan, used.dtype, order="F")
        numbers[:, self._is_used] = used
        return numbers

    def _arrow_numbers(self, frame: Frame) -> Floats:
        """Of float32 if every column is."""
        positions = frame.locate([field.name for field in self._used_numeric])
        block = frame.block(positions)
        is_single = {column.type for column in block.columns.values()} == {pa.float32()}
        by_column = np.empty((len(positions), frame.n_rows), np.float32 if is_single else np.float64)
        for column, position, field in zip(by_column, positions, self._used_numeric, strict=True):
            column[:] = frame.read_numbers(block, position, field, self._share_of_limit)
        return by_column.T

    def _read_python_rows(self, rows: Sequence[Sequence[Any]]) -> tuple[Floats, tuple[Coded, ...]]:
        n_numeric = len(self._used_numeric)
        numeric_rows = [row[:n_numeric] for row in rows]
        if not self._has_times and all(_PYTHON_NUMBERS.issuperset(map(type, row)) for row in numeric_rows):
            numbers = frames.as_float_array(numeric_rows)
        else:
            columns = map(self._python_numbers, zip(*numeric_rows, strict=True), self._used_numeric)
            numbers = frames.as_float_array(list(columns)).T

        used_columns = zip(*(row[n_numeric:] for row in rows), strict=True)
        categories = tuple(
            self.python_levels(next(used_columns), field) if field.is_used else unread_category(len(rows))
            for field in self._categorical
        )
        return self._with_unused(numbers), categories

    def _python_numbers(self, values: Sequence[Any], field: Field) -> Any:
        """One numeric column, as anything that NumPy turns into its floats."""
        if field.kind.is_temporal:
            texts = [frames.value_text(value, field.name) for value in values]
            try:
                return seconds_from_texts(texts, field.kind, self._missing)
            except BadCell as bad:
                raise frames.cell_error(bad.index, field.name, *bad.complaint) from None
        if all(map(_is_clear_number, values)):
            return values
        frame = Frame.of_column(list(values), field.name, self._missing)
        return frame.read_numbers(frame.block([0]), 0, field, self._share_of_limit)

    def python_levels(self, values: Sequence[Any], field: Field) -> Coded:
        """One categorical column, from Python's values."""
        return levels_from_texts(
            [frames.value_text(value, field.name) for value in values],
            np.arange(len(values)),
            field.known_levels,
            missing=self._missing,
            is_tick_box=field.kind == TICK_BOX,
        )


def _arrow_levels(frame: Frame, field: Field) -> Coded:
    if not field.is_used:
        return unread_category(frame.n_rows)
    (position,) = frame.locate([field.name])
    return frame.read_levels(frame.parts(position), position, field)


def _is_clear_number(value: Any) -> bool:
    if type(value) is str:
        return bool(_CLEAR_NUMBER.fullmatch(value))
    return type(value) in _PYTHON_NUMBERS or frames.is_number_type(type(value))
