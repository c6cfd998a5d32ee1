"""The one loop that does nearly all the arithmetic, and the layouts in which it reads a matrix."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from discrimen.kernels.jit import inlined
from discrimen.kernels.strips import Floats, Strip, broadcast, element, fma, load, prefetch, store

GROUP = 4  # sums formed together
DEPTH = 128  # strips multiplied in one go, which must stay in the first-level cache

Group: TypeAlias = tuple[Strip, Strip, Strip, Strip]


@inlined
def add_stored(group: Group, sums: Floats, at: int) -> Group:
    a, b, c, d = group
    return a + load(sums, at), b + load(sums, at + 1), c + load(sums, at + 2), d + load(sums, at + 3)


@inlined
def store_group(sums: Floats, at: int, group: Group) -> None:
    a, b, c, d = group
    store(sums, at, a)
    store(sums, at + 1, b)
    store(sums, at + 2, c)
    store(sums, at + 3, d)


@inlined
def sum_products(
    strips: Floats, depth: int, factors: Floats, start: int, step: int, upcoming: int, pace: int
) -> Group:
    """Member j of the result is Σᵢ ``strips[i] * factors.flat[start + i * step + j]``.

    The loop leaves the memory bus idle, so it also prefetches what the caller needs next: `pace` bytes
    per strip, from the address `upcoming`.
    """
    a = b = c = d = broadcast(0.0)
    for i in range(depth):
        x = load(strips, i)
        first = start + i * step
        a = fma(x, element(factors, first), a)
        b = fma(x, element(factors, first + 1), b)
        c = fma(x, element(factors, first + 2), c)
        d = fma(x, element(factors, first + 3), d)
        prefetch(upcoming + i * pace)
    return a, b, c, d


def count_groups(n_rows: int) -> int:
    return -(-n_rows // GROUP)


def pack_rows(matrix: Floats) -> Floats:
    """Interleave each group of rows: (K, p) becomes (groups, p, GROUP), padded with zeros."""
    packed = np.zeros((count_groups(len(matrix)), matrix.shape[1], GROUP))
    for member in range(GROUP):
        rows = matrix[member::GROUP]
        packed[: len(rows), :, member] = rows
    return packed


def pack_triangles(triangles: Sequence[Floats]) -> tuple[Floats, NDArray[np.intp]]:
    """Interleave each group of rows of (K, p, p) lower triangles, up to the diagonal only.

    Returns the (K, columns, GROUP) values, and the column at which each group starts, then their number.
    """
    n_triangles, size = len(triangles), len(triangles[0])
    starts = GROUP * np.arange(count_groups(size) + 1).cumsum()
    packed = np.zeros((n_triangles, starts[-1], GROUP))
    rows, columns = np.tril_indices(size)
    sources, places = rows * size + columns, (starts[rows // GROUP] + columns) * GROUP + rows % GROUP
    for triangle, slot in zip(triangles, packed, strict=True):
        slot.reshape(-1)[places] = triangle.reshape(-1)[sources]
    return packed, starts
