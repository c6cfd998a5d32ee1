"""Between Arrow and NumPy, through buffers.

`pyarrow.array`, `pyarrow.scalar` and `to_numpy` import pandas where it is installed, which takes longer
than a whole small job. So does passing a Python value to a compute function.
"""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Arrow: TypeAlias = Any  # An array or record batch: pyarrow ships no types.

NO_TEXT = pa.nulls(1, pa.string())[0]
_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}


def to_floats(array: Arrow) -> NDArray[np.float64]:
    """Numbers as float64 with NaN for nulls; a view where nothing has to change. Durations are seconds."""
    if pa.types.is_duration(array.type):
        return to_floats(array.cast(pa.int64())) / _PER_SECOND[array.type.unit]
    if pa.types.is_decimal(array.type):  # Only by way of text does Arrow find the nearest float.
        array = array.cast(pa.string())
    array = array.cast(pa.float64(), safe=False) if array.type != pa.float64() else array
    values = _values(array, np.float64)
    return np.where(to_mask(array.is_valid()), values, np.nan) if array.null_count else values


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


def is_text(kind: Arrow) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind))


def is_number(kind: Arrow) -> bool:
    kinds = (pa.types.is_floating, pa.types.is_integer, pa.types.is_decimal, pa.types.is_duration)
    return any(is_kind(kind) for is_kind in kinds)
