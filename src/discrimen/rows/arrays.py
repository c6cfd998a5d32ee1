"""Names for the kinds of array that the package passes around, and the way in for numbers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from discrimen.errors import InputError

Floats = NDArray[np.floating[Any]]
Indices = NDArray[np.intp]
Labels = NDArray[Any]
Mask = NDArray[np.bool_]

EPSILON = float(np.finfo(np.float64).eps)

# Temporaries of this many cells stay in cache.
_BLOCK_CELLS = 1 << 16


def as_real(values: ArrayLike, what: str) -> NDArray[Any]:
    """An array of real numbers, without a copy where `values` already is one. Masked cells become NaN."""
    try:
        values = without_bfloat16(values)
        if hasattr(values, "filled") and hasattr(values, "mask"):
            values = np.ma.filled(np.ma.asarray(values).astype(np.float64), np.nan)
        array = np.asarray(values)
        if array.dtype.kind in "OUS":
            array = array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must be numbers in a regular array: {error}") from None
    if array.dtype.kind not in "fiub":
        raise InputError(f"{what} must be real numbers, not {array.dtype}. Convert them first.")
    return array


def without_bfloat16(values: Any) -> Any:
    """A tensor or array of bfloat16 as float32, which holds it exactly. Anything else stays as it is."""
    if type(values) is np.ndarray and values.dtype.kind != "V":  # A type's name is slow to spell.
        return values
    if "bfloat16" not in str(getattr(values, "dtype", "")):
        return values
    # NumPy has no such type, so PyTorch will not hand it over. Other libraries lend it that of ml_dtypes.
    return values.float() if hasattr(values, "float") else np.asarray(values).astype(np.float32)


def as_floats(values: ArrayLike, what: str) -> Floats:
    return as_real(values, what).astype(np.float64, copy=False)


def output_type(values: NDArray[Any]) -> type[np.floating[Any]]:
    """float32 in gives float32 out; the arithmetic between is always float64."""
    return np.float32 if values.dtype == np.float32 else np.float64


def block_rows(width: int) -> int:
    """How many rows of this width NumPy should work on at a time."""
    return max(64, _BLOCK_CELLS // max(1, width))


def widen(values: Floats, kept: Indices | Sequence[int], n_features: int) -> Floats:
    """Put zeros in the dropped columns of an array whose last axis runs over the kept ones."""
    if len(kept) == n_features:
        return values
    wide = np.zeros((*values.shape[:-1], n_features))
    wide[..., kept] = values
    return wide
