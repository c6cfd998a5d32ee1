"""Bins, and sums of trees over them. `classifier/trees.py` explains the arrays."""

import ctypes
from ctypes import byref, c_ssize_t, c_void_p
from typing import Any

import numpy as np
from numpy.typing import NDArray

from discrimen.kernels.library import Floats, active, divide_up, plain, pointer_to
from discrimen.kernels.threads import map_blocks

Bytes = NDArray[np.uint8]

LAST_BIN = 255  # as a cut, it moves no row, and so pads a small tree
_TILE_ROWS = 256  # the most, in any build
_BLOCK_SPLITS = 1 << 25  # rows × splits, a few milliseconds


def bins_of(inputs: Floats, edges: Floats) -> Bytes:
    """One more than the number of edges below each value, or 0 for NaN.

    `inputs` and the result are (n_inputs, n_rows). `edges` is (n_inputs, n_edges), ascending.
    """
    n_inputs, n_rows = inputs.shape
    n_edges = edges.shape[1]
    if n_edges >= LAST_BIN:
        raise ValueError(f"Expected under {LAST_BIN} edges, not {n_edges}.")
    inputs = plain(inputs, n_inputs, n_rows)
    edges = plain(edges, n_inputs, n_edges)
    bins = np.empty((n_inputs, n_rows), np.uint8)
    active().c.find_bins(pointer_to(inputs), n_inputs, n_rows, pointer_to(edges), n_edges, pointer_to(bins))
    return bins


class _Forest(ctypes.Structure):
    _fields_ = (
        ("n_inputs", c_ssize_t),
        ("n_trees", c_ssize_t),
        ("most_splits", c_ssize_t),
        ("classes", c_void_p),
        ("leaves", c_void_p),
        ("inputs", c_void_p),
        ("cuts", c_void_p),
        ("values", c_void_p),
    )


def tree_sums(
    bins: Bytes,
    n_classes: int,
    classes: NDArray[Any],
    leaves: Bytes,
    inputs: NDArray[Any],
    cuts: Bytes,
    values: Floats,
) -> Floats:
    """(n_classes, n_rows) the sums of a forest's trees, for bins (n_inputs, n_rows)."""
    library = active()
    n_inputs, n_rows = bins.shape
    n_trees, most_splits = cuts.shape
    if most_splits > LAST_BIN:
        raise ValueError(f"Expected at most {LAST_BIN} splits in a tree, not {most_splits}.")
    bins = plain(bins, n_inputs, n_rows, dtype=np.uint8)
    pointers = [
        pointer_to(_indices(classes, n_classes, n_trees)),
        pointer_to(plain(leaves, n_trees, most_splits, dtype=np.uint8)),
        pointer_to(_indices(inputs, 2 * n_inputs, n_trees, most_splits)),
        pointer_to(plain(cuts, n_trees, most_splits, dtype=np.uint8)),
        pointer_to(plain(values, n_trees, most_splits + 1)),
    ]
    forest = _Forest(n_inputs, n_trees, most_splits, *pointers)
    sums = np.zeros((n_classes, n_rows))

    def add_block(block: slice) -> None:
        scratch = library.scratch(2 * n_inputs * _TILE_ROWS // (8 * library.width))
        rows = n_rows, block.start, block.stop
        library.c.sum_trees(byref(forest), pointer_to(bins), *rows, pointer_to(scratch), pointer_to(sums))

    tiles_per_block = divide_up(_BLOCK_SPLITS, _TILE_ROWS * max(1, values.size))
    map_blocks(add_block, n_rows, tiles_per_block * _TILE_ROWS)
    return sums


def _indices(values: NDArray[Any], bound: int, *shape: int) -> NDArray[np.intp]:
    indices = plain(values, *shape, dtype=np.intp)
    if indices.size and not 0 <= indices.min() <= indices.max() < bound:
        raise ValueError("A tree names a class or an input that does not exist.")
    return indices
