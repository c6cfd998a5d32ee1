"""The inverse of a Cholesky factor, on one thread and without the GIL, so that classes can go side by side.

Both steps are forward substitution with the factor L, on `WIDTH` right-hand sides at once. Rows of the matrix
give rows of L, and columns of the identity give columns of its inverse. L is kept as a stack of tiles.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from discrimen.kernels.jit import inlined, kernel, subroutine
from discrimen.kernels.matrices import Matrix, as_matrix
from discrimen.kernels.products import DEPTH, GROUP, count_groups, sum_products
from discrimen.kernels.strips import WIDTH, Floats, Strip, address_of, element, load, new_strips, store
from discrimen.kernels.tiles import read_tile


def inverse_cholesky(matrix: NDArray[Any], scale: float) -> Floats:
    """`scale` times the inverse of the lower Cholesky factor of a (p, p) matrix, read from its lower half.

    Raises `LinAlgError` unless the matrix is positive definite.
    """
    size = len(matrix)
    padded = GROUP * count_groups(size)
    lower, inverse = new_strips(-(-size // WIDTH), padded), np.zeros((size, size))
    if not _factor(as_matrix(matrix), np.zeros(size), lower):
        raise np.linalg.LinAlgError("Matrix is not positive definite")
    _invert(lower, float(scale), new_strips(padded), inverse)
    return inverse


@inlined
def _place(lower: Floats, row: int, column: int) -> int:
    return int((row // WIDTH * lower.shape[1] + column) * WIDTH + row % WIDTH)


@subroutine
def _subtract_solved(lower: Floats, tile: Floats, first: int, last: int, top: int, bottom: int) -> None:
    """Take from the strips `top` to `bottom`, in whole groups, what those from `first` to `last` explain."""
    for start in range(first, last, DEPTH):
        for group in range(top, bottom, GROUP):
            at, depth = _place(lower, group, start), min(DEPTH, last - start)
            upcoming = address_of(lower, _place(lower, group + WIDTH, start))
            a, b, c, d = sum_products(tile[start:], depth, lower, at, WIDTH, upcoming, 8 * WIDTH)
            store(tile, group, load(tile, group) - a)
            store(tile, group + 1, load(tile, group + 1) - b)
            store(tile, group + 2, load(tile, group + 2) - c)
            store(tile, group + 3, load(tile, group + 3) - d)


@inlined
def _remainder(lower: Floats, tile: Floats, first: int, j: int) -> Strip:
    """Strip j, less what the solved strips from `first` on explain. Call it for each j in turn."""
    top, group = j - j % WIDTH, j - j % GROUP
    if j == top:
        _subtract_solved(lower, tile, first, top, top, min(top + WIDTH, len(tile)))
    elif j == group:
        _subtract_solved(lower, tile, top, group, group, group + GROUP)
    rest = load(tile, j)
    for i in range(group, j):
        rest = rest - load(tile, i) * element(lower, _place(lower, j, i))
    return rest


@kernel
def _factor(matrix: Matrix, zeros: Floats, lower: Floats) -> bool:
    """Fill `lower`, and tell whether every pivot was positive. Cells above the diagonal mean nothing."""
    for top in range(0, matrix.n_rows, WIDTH):
        tile, bottom = lower[top // WIDTH], min(top + WIDTH, matrix.n_rows)
        read_tile(matrix, top, 0, bottom, zeros, tile)
        for j in range(bottom):
            store(tile, j, _remainder(lower, tile, 0, j))
            pivot = element(lower, _place(lower, j, j))
            if j >= top:
                if not pivot > 0:
                    return False
                pivot = math.sqrt(pivot)
            store(tile, j, load(tile, j) / pivot)
    return True


@kernel
def _invert(lower: Floats, scale: float, tile: Floats, inverse: Floats) -> None:
    size = len(inverse)
    for left in range(0, size, WIDTH):
        for j in range(left, size):
            store(tile, j, 0.0)
        for lane in range(min(WIDTH, size - left)):
            tile[left + lane, lane] = scale
        for j in range(left, size):
            store(tile, j, _remainder(lower, tile, left, j) / element(lower, _place(lower, j, j)))
            if j >= left + WIDTH:
                store(inverse[j, left:], 0, load(tile, j))
            else:
                for lane in range(min(WIDTH, j + 1 - left)):
                    inverse[j, left + lane] = element(tile, j * WIDTH + lane)
