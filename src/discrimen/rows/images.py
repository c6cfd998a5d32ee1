"""Arrays of shape (..., n_features), such as images, which are scored a block of pixels at a time."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from discrimen.errors import rows_from
from discrimen.rows.arrays import as_real, output_type

# A block is large enough to keep the threads busy, and small beside any image that strains the memory.
_BLOCK_CELLS = 1 << 20

Index = tuple[int | slice, ...]


def is_image(X: Any) -> bool:
    """Whether it is an array that a table's reader would refuse, or would have to copy whole."""
    return getattr(X, "ndim", 0) > 2 or (isinstance(X, np.ma.MaskedArray) and X.ndim == 2)


def map_pixels(image: Any, work: Callable[[NDArray[Any], slice], NDArray[Any]]) -> NDArray[Any]:
    """Gather the results for each block of rows into an array of the image's leading shape.

    `work` gets a block of shape (n_rows, n_features), with NaN in the masked cells, and its place among
    all the rows in C order.
    """
    if not isinstance(image, np.ndarray):
        image = as_real(image, "X")
    *leading_shape, n_features = image.shape
    n_rows = math.prod(leading_shape)
    most_rows = max(1, _BLOCK_CELLS // max(1, n_features))

    results = None
    start = 0
    for index in _slabs(tuple(leading_shape), most_rows) if n_rows else [()]:
        block = _as_rows(image[index])
        place = slice(start, start + len(block))
        with rows_from(start):
            part = work(block, place)
        if results is None:
            results = np.empty((n_rows, *part.shape[1:]), part.dtype)
        results[place] = part
        start = place.stop
    assert results is not None
    return results.reshape(*leading_shape, *results.shape[1:])


def _slabs(shape: tuple[int, ...], most_rows: int) -> Iterator[Index]:
    """Indices that cut an array in C order. Slabs are views, where a reshape of a crop would be a copy."""
    rows_per_item = math.prod(shape[1:])
    if rows_per_item <= most_rows:
        step = most_rows // rows_per_item
        for start in range(0, shape[0], step):
            yield (slice(start, start + step),)
        return
    for item in range(shape[0]):
        for inner in _slabs(shape[1:], most_rows):
            yield (item, *inner)


def _as_rows(slab: NDArray[Any]) -> NDArray[Any]:
    if isinstance(slab, np.ma.MaskedArray):
        slab = np.ma.filled(slab.astype(output_type(slab)), np.nan)
    return slab.reshape(math.prod(slab.shape[:-1]), slab.shape[-1])
