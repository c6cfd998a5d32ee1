"""Sums of trees over a tile of rows, whose bins are bytes. `classifier/trees.py` explains the arrays."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from discrimen.kernels.jit import inlined, kernel
from discrimen.kernels.threads import map_blocks

Array = NDArray[Any]

_TILE_ROWS = 256
_BLOCK_SPLITS = 1 << 24  # rows × splits, a millisecond or so


def tree_sums(rows: Array, edges: Array, forest: Iterable[Array], n_classes: int) -> Array:
    """(n_classes, n_rows), of `rows` that are (n_inputs, n_rows). `forest` is the fields of a `Forest`."""
    rows, edges, *arrays = map(np.ascontiguousarray, (rows, edges, *forest))
    sums = np.zeros((n_classes, rows.shape[1]))

    def add(block: slice) -> None:
        bins, leaf = np.zeros((2 * len(rows), _TILE_ROWS), np.uint8), np.empty(_TILE_ROWS, np.uint8)
        _add_trees(block.start, block.stop, sums, bins, leaf, rows, edges, tuple(arrays))

    map_blocks(add, rows.shape[1], _TILE_ROWS * (1 + _BLOCK_SPLITS // (_TILE_ROWS * arrays[1].size)))
    return sums


@inlined
def _bin(value: float, edges: Array) -> int:
    """A binary search whose steps do not depend on the value, so that no branch is mispredicted."""
    below, left = np.uint64(0), np.uint64(len(edges))
    while left > np.uint64(1):
        half = left >> np.uint64(1)
        below += half * np.uint64(edges[below + half - np.uint64(1)] < value)
        left -= half
    return (np.int64(below) + 1 + (edges[below] < value)) * (value == value)


@kernel
def _add_trees(
    start: int, stop: int, sums: Array, bins: Array, leaf: Array, rows: Array, edges: Array, forest: Any
) -> None:
    classes, leaves, inputs, cuts, values = forest
    for first in range(start, stop, _TILE_ROWS):
        n_rows = min(_TILE_ROWS, stop - first)
        for i in range(len(rows)):
            for r in range(n_rows):
                found = _bin(rows[i, first + r], edges[i])
                bins[i, r], bins[len(rows) + i, r] = found, -found
        for tree in range(len(classes)):
            for r in range(_TILE_ROWS):
                leaf[r] = 0
            for j in range(cuts.shape[1]):
                tested, old, cut, new = bins[inputs[tree, j]], leaves[tree, j], cuts[tree, j], np.uint8(j + 1)
                for r in range(_TILE_ROWS):
                    leaf[r] = max(leaf[r], np.uint8(new * ((leaf[r] == old) & (tested[r] > cut))))
            totals, own = sums[classes[tree], first:], values[tree]
            for r in range(n_rows):
                totals[r] += own[leaf[r]]
