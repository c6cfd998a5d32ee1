"""Scatters and solves for a few slices side by side, such as the time points of the same trials."""

import ctypes
from ctypes import byref, c_ssize_t, c_void_p
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from discrimen.kernels.library import Floats, active, address_of, check_shape, plain, pointer_to


def slices_at_once() -> int:
    return active().width


class ClassSums(NamedTuple):
    """Of some rows, with the slices on the last axis. The last two leave out constant features."""

    mean: Floats  # (n_features, width)
    squares: Floats  # (n_features, width) the diagonal of the scatter, which is exactly 0 for a constant
    squared_norm: Floats  # (width,) of the matrix of correlations
    fourth_powers: Floats  # (width,) the sum of ‖z‖⁴ over the standardised rows z


class _Stack(ctypes.Structure):
    """As in c/slices.c."""

    _fields_ = (
        ("numbers", c_void_p),
        ("n_features", c_ssize_t),
        ("centred", c_void_p),
        ("centred_step", c_ssize_t),
        ("scatter", c_void_p),
        ("pooled", c_void_p),
        ("step", c_ssize_t),
    )


class SliceStack:
    """A copy of up to `slices_at_once` slices, padded with zeros to that width, and room to work on them.

    For each class call `summarise` and then `pool`; then call `factor`, and `solve`. It serves one thread.
    """

    def __init__(self, numbers: NDArray[Any]) -> None:
        """From (n_rows, n_features, n_slices)."""
        library = active()
        n_rows, n_features, n_slices = numbers.shape
        self._c = library.c
        self._shape = (n_features, library.width)
        self.numbers = library.zero_strips(n_rows * n_features).reshape(n_rows, *self._shape)
        self.numbers[:, :, :n_slices] = numbers

        # Odd steps keep the lines from competing for the same few places in the cache.
        n_lines = library.whole_groups(n_features)
        centred_step = n_rows | 1
        step = n_lines | 1
        self._centred = library.zero_strips(n_lines * centred_step)
        self._scatter = library.zero_strips(n_lines * step)
        self._pooled = library.zero_strips(n_lines * step)
        self._stack = _Stack(
            address_of(self.numbers),
            n_features,
            address_of(self._centred),
            centred_step,
            address_of(self._scatter),
            address_of(self._pooled),
            step,
        )

    @staticmethod
    def bytes_for(n_rows: int, n_features: int) -> int:
        """About the memory that one takes."""
        return 2 * (n_rows + n_features) * n_features * slices_at_once() * 8

    def summarise(self, rows: NDArray[np.intp]) -> ClassSums:
        """The sums of one class's rows. Their scatter is kept for `pool`."""
        rows = plain(rows, len(rows), dtype=np.intp)
        n_rows = len(self.numbers)
        if not (0 < len(rows) <= n_rows and rows.min() >= 0 and rows.max() < n_rows):
            raise ValueError(f"Expected from 1 to {n_rows} positions among as many rows.")
        n_features, width = self._shape
        mean = np.empty(self._shape)
        squares = np.empty(self._shape)
        sums = np.empty((2 + n_features + len(rows), width))
        outputs = map(pointer_to, (mean, squares, sums))
        self._c.scatter_slices(byref(self._stack), pointer_to(rows), len(rows), *outputs)
        return ClassSums(mean, squares, sums[0], sums[1])

    def pool(self, multiples: Floats, *, is_first: bool) -> None:
        """Add (width,) multiples of the latest scatter to the pooled one, which the first replaces."""
        self._c.pool_scatter(byref(self._stack), pointer_to(plain(multiples, self._shape[1])), is_first)

    def factor(self, ridge: Floats) -> None:
        """Factor the pooled scatter plus a (n_features, width) diagonal. A singular slice gets NaN."""
        self._c.factor_slices(byref(self._stack), pointer_to(plain(ridge, *self._shape)))

    def solve(self, sides: Floats) -> Floats:
        """The factored matrix's inverse times each of (n_sides, n_features, width)."""
        solved = np.array(sides, np.float64, order="C")
        check_shape(solved, len(sides), *self._shape)
        self._c.solve_slices(byref(self._stack), pointer_to(solved), len(solved))
        return solved

    def inverse_diagonal(self) -> Floats:
        """(n_features, width) the diagonal of the factored matrix's inverse."""
        scratch = np.empty(self._shape)
        diagonal = np.empty(self._shape)
        self._c.invert_diagonal(byref(self._stack), pointer_to(scratch), pointer_to(diagonal))
        return diagonal
