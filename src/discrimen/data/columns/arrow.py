"""Between Arrow and NumPy, through buffers.

`pyarrow.array`, `pyarrow.scalar` and `to_numpy` import pandas where it is installed, which takes longer
than a whole small job. So does passing a Python value to a compute function.
"""

import re
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from discrimen.data.coded import MISSING
from discrimen.data.columns.dates import typed_seconds
from discrimen.data.columns.levels import cell_text

Arrow: TypeAlias = Any  # An array or record batch: pyarrow ships no types.

NO_TEXT = pa.nulls(1, pa.string())[0]


def to_floats(array: Arrow) -> NDArray[np.float64]:
    """Numbers as float64 with NaN for nulls; a view where nothing has to change. Times are seconds."""
    if pa.types.is_temporal(array.type):
        return typed_seconds(to_times(array))
    if pa.types.is_decimal(array.type):  # Only by way of text does Arrow find the nearest float.
        array = array.cast(pa.string())
    array = array.cast(pa.float64(), safe=False) if array.type != pa.float64() else array
    values = _values(array, np.float64)
    return np.where(to_mask(array.is_valid()), values, np.nan) if array.null_count else values


def to_times(array: Arrow) -> NDArray[Any]:
    """NumPy's dates, or its durations for durations and times of day, with NaT for nulls."""
    if pa.types.is_date(array.type):
        array = array.cast(pa.timestamp("ms"))
    ticks = array.view(pa.int32() if array.type.bit_width == 32 else pa.int64())
    kind = "M" if pa.types.is_timestamp(array.type) else "m"
    return to_indices(ticks, null=np.iinfo(np.int64).min).view(f"{kind}8[{array.type.unit}]")


def to_indices(array: Arrow, null: int) -> NDArray[np.int64]:
    values = _values(array.cast(pa.int64()), np.int64)
    return np.where(to_mask(array.is_valid()), values, null) if array.null_count else values


def to_mask(array: Arrow) -> NDArray[np.bool_]:
    """A boolean array, with False for nulls."""
    values = _values(array.cast(pa.uint8()), np.bool_)
    return values & to_mask(array.is_valid()) if array.null_count else values


def _values(array: Arrow, dtype: type[np.generic]) -> NDArray[Any]:
    if not len(array):
        return np.empty(0, dtype)
    return np.frombuffer(array.buffers()[1], dtype, array.offset + len(array))[array.offset :]


def from_numbers(values: NDArray[Any], valid: NDArray[np.bool_] | None = None) -> Arrow:
    validity = None if valid is None else pa.py_buffer(np.packbits(valid, bitorder="little"))
    buffers = [validity, pa.py_buffer(np.ascontiguousarray(values))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def from_mask(mask: NDArray[np.bool_]) -> Arrow:
    return from_numbers(mask.view(np.uint8)).cast(pa.bool_())


def from_texts(texts: Sequence[str]) -> Arrow:
    encoded = [text.encode(errors="replace") for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(encoded), buffers)


def cell_texts(values: Arrow) -> list[str]:
    """As `cell_text`, for each cell."""
    if pa.types.is_boolean(values.type):
        return [cell_text(value) for value in values.to_pylist()]
    texts = [text or "" for text in values.cast(pa.string()).to_pylist()]
    if pa.types.is_floating(values.type):  # By way of text, so that a float32 0.1 stays 0.1.
        return [text and cell_text(float(text)) for text in texts]
    if pa.types.is_timestamp(values.type):
        return [re.sub(r"( 00:00:00)?(\.0+)?$", "", text) for text in texts]
    return texts


def distinct_texts(parts: Sequence[Arrow]) -> tuple[list[str], NDArray[np.int64]]:
    """Consecutive parts of a column as the texts in each, and every row's index among them or ``MISSING``."""
    texts: list[str] = []
    indices = []
    for part in parts:
        part = part.dictionary_encode()
        if len(part.dictionary) > len(part):  # Parquet gives each block the texts of its whole row group.
            part = part.dictionary_decode().dictionary_encode()
        own = to_indices(part.indices, null=MISSING)
        indices.append(np.where(own == MISSING, MISSING, own + len(texts)))
        texts += cell_texts(part.dictionary)
    return texts, np.concatenate(indices)


def is_text(kind: Arrow) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind))


def is_number(kind: Arrow) -> bool:
    types = pa.types
    return bool(
        types.is_floating(kind) or types.is_integer(kind) or types.is_decimal(kind) or types.is_duration(kind)
    )
