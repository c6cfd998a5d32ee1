"""Inverses of triangles and of Cholesky factors, on one thread, so that classes can go side by side."""

from ctypes import byref
from typing import Any

import numpy as np
from numpy.typing import NDArray

from discrimen.kernels.library import Floats, active, check_shape, divide_up, pointer_to, readable, table_of


def inverse_cholesky(matrix: NDArray[Any], scale: float) -> Floats:
    """`scale` times the inverse of the lower Cholesky factor of a (p, p) matrix, read from its lower half.

    Raises `LinAlgError` unless the matrix is positive definite.
    """
    matrix = readable(matrix)
    scratch, inverse = _memory_for(matrix)
    if not active().c.invert_cholesky(
        byref(table_of(matrix)), pointer_to(scratch), pointer_to(inverse), scale
    ):
        raise np.linalg.LinAlgError("Matrix is not positive definite")
    return inverse


def inverse_triangle(lower: NDArray[Any]) -> Floats:
    """The inverse of the lower half of a (p, p) matrix."""
    lower = readable(lower)
    scratch, inverse = _memory_for(lower)
    active().c.invert_triangle(byref(table_of(lower)), pointer_to(scratch), pointer_to(inverse))
    return inverse


def _memory_for(matrix: NDArray[Any]) -> tuple[Floats, Floats]:
    """Zeros for the scratch, and for the inverse."""
    library = active()
    size = len(matrix)
    check_shape(matrix, size, size)
    n_tiles = divide_up(size, library.width) + 1
    return library.zero_strips(n_tiles * library.whole_groups(size)), np.zeros((size, size))
