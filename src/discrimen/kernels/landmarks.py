"""Similarities of rows to landmarks, and weighted sums of them that never keep the similarities.

Along the first `n_ordered` coordinates a difference counts by its size, and along the others as 1.
"""

import ctypes
from ctypes import byref, c_ssize_t, c_void_p

import numpy as np

from discrimen.kernels.library import (
    Floats,
    active,
    check_output,
    check_shape,
    divide_up,
    plain,
    pointer_to,
    readable,
    table_of,
)
from discrimen.kernels.threads import map_blocks, rows_per_block

_MULTIPLY_ADDS_PER_COORDINATE = 3
_MULTIPLY_ADDS_PER_EXP = 25


class _Landmarks(ctypes.Structure):
    _fields_ = (
        ("n_landmarks", c_ssize_t),
        ("n_coordinates", c_ssize_t),
        ("n_ordered", c_ssize_t),
        ("points", c_void_p),
        ("coefficients", c_void_p),
        ("unlike", c_void_p),
        ("raised", c_void_p),
        ("n_raised", c_void_p),
    )


class LandmarkPlan:
    """Landmarks as the loops read them.

    The similarity is s_l = exp(−Σ_j w_j·|x_j − points[l, j]|), of rows that hold x and then w.

    Parameters
    ----------
    points : ndarray of shape (n_landmarks, n_coordinates)
    n_ordered : int
    coefficients : ndarray of shape (n_landmarks, n_classes), optional
        With these, `run` gives the sums Σ_l coefficients[l, k]·s_l, and otherwise the similarities.
    unlike : ndarray of shape (n_coordinates,), optional
        This asks for the product form, s_l = Π_j min(x_j, points[l, j]), of rows that hold x alone, which
        is at least 1. There an unordered coordinate gives 1, or unlike[j] if it differs.
    """

    def __init__(
        self, points: Floats, n_ordered: int, coefficients: Floats | None = None, unlike: Floats | None = None
    ) -> None:
        self._library = active()
        n_landmarks, n_coordinates = points.shape
        if not 0 <= n_ordered <= n_coordinates:
            raise ValueError(f"Expected at most {n_coordinates} ordered coordinates, not {n_ordered}.")
        bunch = self._library.group // 2
        n_bunches = divide_up(n_landmarks, bunch)
        n_padded = n_bunches * bunch
        points = _padded(points, n_padded)

        arrays = {"points": points}
        self._n_results = n_landmarks
        self._n_columns = 2 * n_coordinates
        self._multiply_adds = n_landmarks * (
            _MULTIPLY_ADDS_PER_COORDINATE * n_coordinates + _MULTIPLY_ADDS_PER_EXP
        )
        if coefficients is not None:
            self._n_results = coefficients.shape[1]
            check_shape(coefficients, n_landmarks, self._n_results)
            arrays["coefficients"] = _padded(coefficients, n_padded)
            self._multiply_adds += coefficients.size
        if unlike is not None:
            self._n_columns = n_coordinates
            is_raised = (points[:, :n_ordered] != 1).reshape(n_bunches, bunch, n_ordered).any(axis=1)
            raised_first = np.argsort(~is_raised, kind="stable")
            arrays["unlike"] = plain(unlike, n_coordinates)
            arrays["raised"] = plain(raised_first, n_bunches, n_ordered, dtype=np.intp)
            arrays["n_raised"] = plain(is_raised.sum(axis=1), n_bunches, dtype=np.intp)
        self._pointers = {name: pointer_to(array) for name, array in arrays.items()}
        self._landmarks = _Landmarks(n_padded, n_coordinates, n_ordered, **self._pointers)

    def run(self, rows: Floats, out: Floats | None = None) -> Floats:
        """(n_rows, n_classes) sums, or (n_rows, n_landmarks) similarities. `out` may have any layout."""
        library = self._library
        check_shape(rows, len(rows), self._n_columns)
        results = np.empty((len(rows), self._n_results)) if out is None else out
        check_output(results, len(rows), self._n_results)
        rows = readable(rows)

        def compare_block(block: slice) -> None:
            scratch = library.scratch(self._n_columns + self._n_results + library.group)
            tables = byref(table_of(rows[block])), byref(table_of(results[block]))
            library.c.compare_with_landmarks(byref(self._landmarks), *tables, pointer_to(scratch))

        map_blocks(compare_block, len(rows), rows_per_block(len(rows), self._multiply_adds, library.width))
        return results


def _padded(matrix: Floats, n_rows: int) -> Floats:
    padded = np.zeros((n_rows, matrix.shape[1]))
    padded[: len(matrix)] = matrix
    return padded


def interpolate(values: Floats, knots: Floats, heights: Floats) -> Floats:
    """`numpy.interp` of each line of values (m, n_rows), through its own knots and heights (m, n_knots)."""
    n_lines, n_knots = knots.shape
    check_shape(values, n_lines, values.shape[1])
    check_shape(heights, n_lines, n_knots)
    found = np.array(values, np.float64, order="C")
    if not n_lines:
        return found
    knots = plain(knots, n_lines, n_knots)
    runs = knots[:, 1:] - knots[:, :-1]
    slopes = np.divide(heights[:, 1:] - heights[:, :-1], runs, out=np.zeros(runs.shape), where=runs != 0)
    lowest = plain(heights[:, 0], n_lines)
    lines = pointer_to(knots), n_knots, pointer_to(slopes), pointer_to(lowest)
    active().c.interpolate(pointer_to(found), *found.shape, *lines)
    return found
