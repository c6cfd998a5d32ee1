"""Cholesky's method and triangular inverses, on one thread, so that classes can go side by side."""

from ctypes import byref
from typing import Any

import numpy as np
from numpy.typing import NDArray

from discrimen.kernels.library import Floats, active, check_shape, divide_up, pointer_to, readable, table_of

_INDEFINITE = "Matrix is not positive definite"


def inverse_cholesky(matrix: NDArray[Any], scale: float) -> Floats:
    """`scale` times the inverse of the lower Cholesky factor of a (p, p) matrix, read from its lower half.

    Raises `LinAlgError` unless the matrix is positive definite.
    """
    matrix = readable(matrix)
    scratch = pointer_to(_scratch_for(matrix))
    inverse = np.zeros(matrix.shape)
    if not active().c.invert_cholesky(byref(table_of(matrix)), scratch, pointer_to(inverse), scale):
        raise np.linalg.LinAlgError(_INDEFINITE)
    return inverse


def solve_cholesky(matrix: NDArray[Any], vectors: NDArray[Any]) -> tuple[Floats, float]:
    """L⁻¹x for each row x of vectors (n, p), where LLᵀ is the matrix, and the matrix's log-determinant.

    Raises `LinAlgError` unless the matrix is positive definite.
    """
    matrix = readable(matrix)
    vectors = readable(vectors)
    check_shape(vectors, len(vectors), len(matrix))
    scratch = pointer_to(_scratch_for(matrix))
    solved = np.empty(vectors.shape)
    diagonal = np.empty(len(matrix))
    sides = byref(table_of(vectors)), byref(table_of(solved))
    if not active().c.solve_cholesky(byref(table_of(matrix)), scratch, *sides, pointer_to(diagonal)):
        raise np.linalg.LinAlgError(_INDEFINITE)
    return solved, 2 * float(np.log(diagonal).sum())


def inverse_triangle(lower: NDArray[Any]) -> Floats:
    """The inverse of the lower half of a (p, p) matrix."""
    lower = readable(lower)
    scratch = pointer_to(_scratch_for(lower))
    inverse = np.zeros(lower.shape)
    active().c.invert_triangle(byref(table_of(lower)), scratch, pointer_to(inverse))
    return inverse


def _scratch_for(matrix: NDArray[Any]) -> Floats:
    library = active()
    size = len(matrix)
    check_shape(matrix, size, size)
    n_tiles = divide_up(size, library.width) + 1
    return library.zero_strips(n_tiles * library.whole_groups(size))
