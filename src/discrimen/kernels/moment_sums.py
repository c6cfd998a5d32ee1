"""Weight, mean and centred scatter of each class, in one pass over the rows.

The rows are cut into pieces by the shape of the data and the class codes alone, and the pieces are merged
in order. So the result is the same to the last bit for any number of threads.
"""

import ctypes
import itertools
from collections.abc import Iterator
from ctypes import byref, c_ssize_t, c_void_p
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from discrimen.kernels.library import (
    Floats,
    Library,
    Table,
    active,
    address_of,
    aligned_zeros,
    divide_up,
    is_readable,
    plain,
    pointer_to,
    readable,
    table_of,
)
from discrimen.kernels.threads import map_blocks, row_blocks, run_in_order, thread_count

FORMS = ("diagonal", "pooled", "per_class")

_PIECE_CELLS = 2**21
_MOST_PIECE_ROWS = 2**16
_FEWEST_DENSE_ROWS = 2048  # repays clearing and merging a matrix
_PIECE_MOMENTS = 2**15  # values kept for the classes of one piece
_CONVERTED_SHARE = 200  # a piece that NumPy must convert holds this part of the rows at most


# c/moments.c explains these three.


class _Means(ctypes.Structure):
    _fields_ = (("weight", c_void_p), ("high", c_void_p), ("low", c_void_p))


class _Subtotal(ctypes.Structure):
    _fields_ = (
        ("form", c_ssize_t),
        ("n_classes", c_ssize_t),
        ("n_features", c_ssize_t),
        ("scatter_size", c_ssize_t),
        ("means", _Means),
        ("scatters", c_void_p),
        ("panels", c_void_p),
    )


class _Piece(ctypes.Structure):
    _fields_ = (("table", Table), ("rows", c_void_p), ("weights", c_void_p), ("n_rows", c_ssize_t))


class _Cut(NamedTuple):
    """Some rows of a window, by class: class ``first_class + k`` is ``rows[bounds[k]:bounds[k + 1]]``."""

    window: slice
    rows: NDArray[np.int32]
    bounds: NDArray[np.intp]
    first_class: int


def class_moments(
    X: NDArray[Any], codes: NDArray[np.intp], n_classes: int, weights: Floats | None, form: str
) -> tuple[Floats, Floats, Floats]:
    """Sum the moments of each class.

    A class with no weight gives zeros. A column that is constant within a class gives exactly that mean
    and no scatter. A cell that is not finite, even at weight 0, or an overflow, leaves a mean or a
    diagonal element of the scatter not finite, without a warning.

    Parameters
    ----------
    X : ndarray of shape (n, p)
        Any real type and layout.
    codes : ndarray of shape (n,)
        Each row's class, from 0 to K − 1.
    n_classes : int
        K.
    weights : ndarray of shape (n,), or None
        Frequencies, none negative.
    form : {"diagonal", "pooled", "per_class"}

    Returns
    -------
    weight : ndarray of shape (K,)
    mean : ndarray of shape (K, p)
    scatter : ndarray of shape (K, p), (1, p, p) or (K, p, p), by `form`
        Weighted sums of products of deviations from the class means. Matrices are exactly symmetric.
    """
    n_rows, n_features = X.shape
    if codes.shape != (n_rows,) or (weights is not None and weights.shape != (n_rows,)):
        raise ValueError(f"Expected one code and one weight for each of the {n_rows} rows.")
    if not n_features:  # Only the weights are wanted, which any column will give.
        weight, mean, scatter = class_moments(
            np.broadcast_to(0.0, (n_rows, 1)), codes, n_classes, weights, form
        )
        return weight, mean[:, :0], scatter[:, :0] if form == "diagonal" else scatter[:, :0, :0]
    layout = _Layout(active(), form, n_features)
    c = layout.library.c
    means = layout.new_means(n_classes)
    shape = (n_features,) if form == "diagonal" else (n_features, n_features)
    scatter = np.zeros((layout.count_scatters(n_classes), *shape))

    def sum_piece(cut: _Cut) -> tuple[_Subtotal, int]:
        cells = X[cut.window]
        rows = cut.rows
        own_weights = None if weights is None else pointer_to(plain(weights[cut.window][rows], len(rows)))
        if not is_readable(X):
            cells = readable(cells[rows])
            rows = np.arange(len(rows), dtype=np.int32)
        piece = _Piece(table_of(cells), pointer_to(rows), own_weights, len(rows))
        subtotal = layout.new_subtotal(len(cut.bounds) - 1)
        starts = cut.bounds[:-1].copy()
        c.sum_subtotal(byref(piece), pointer_to(starts), pointer_to(cut.bounds[1:]), byref(subtotal))
        return subtotal, cut.first_class

    def merge_piece(summed: tuple[_Subtotal, int]) -> None:
        subtotal, first_class = summed
        c.merge_subtotal(byref(subtotal), first_class, byref(means), pointer_to(scatter))

    def mirror(block: slice) -> None:
        c.mirror(pointer_to(scatter[block]), len(scatter[block]), n_features)

    piece_rows = layout.piece_rows
    if not is_readable(X):
        piece_rows = min(piece_rows, max(layout.library.depth, n_rows // _CONVERTED_SHARE))
    cuts = _cut_pieces(codes, n_classes, piece_rows, layout.piece_classes)
    is_one_piece = n_rows <= piece_rows and n_classes <= layout.piece_classes
    run_in_order(sum_piece, cuts, merge_piece, 1 if is_one_piece else thread_count())
    if form != "diagonal":
        map_blocks(mirror, len(scatter), max(1, _PIECE_CELLS // n_features**2))

    weight, high, _ = means.arrays
    mean = high.reshape(n_classes, layout.n_panels * layout.library.panel_width)[:, :n_features].copy()
    return weight, mean, scatter


class _Layout:
    """The sizes that follow from the build, the form and the number of features."""

    def __init__(self, library: Library, form: str, n_features: int) -> None:
        self.library = library
        self.form = form
        self.n_features = n_features
        self.n_panels = divide_up(n_features, library.panel_width)
        if form == "diagonal":
            self.scatter_strips = self.n_panels
            fewest_rows = library.depth
        else:
            panel_heights = range(n_features, 0, -library.panel_width)
            self.scatter_strips = library.panel_group * sum(
                divide_up(height, library.panel_group) for height in panel_heights
            )
            fewest_rows = _FEWEST_DENSE_ROWS
        self.piece_rows = min(max(_PIECE_CELLS // n_features, fewest_rows), _MOST_PIECE_ROWS)

        strips_per_class = 2 * self.n_panels + (0 if form == "pooled" else self.scatter_strips)
        piece_strips = max(_PIECE_MOMENTS // library.panel_width, self.scatter_strips // 2)
        self.piece_classes = max(1, piece_strips // strips_per_class)

    def count_scatters(self, n_classes: int) -> int:
        return 1 if self.form == "pooled" else n_classes

    def _zero_strips(self, n_strips: int) -> Floats:
        return aligned_zeros(n_strips * self.library.panel_width)

    def new_means(self, n_classes: int) -> _Means:
        """Zeros. A structure holds only addresses, so its `arrays` keep the memory alive."""
        n_strips = n_classes * self.n_panels
        arrays = np.zeros(n_classes), self._zero_strips(n_strips), self._zero_strips(n_strips)
        means = _Means(*map(address_of, arrays))
        means.arrays = arrays
        return means

    def new_subtotal(self, n_classes: int) -> _Subtotal:
        means = self.new_means(n_classes)
        scatters = self._zero_strips(self.count_scatters(n_classes) * self.scatter_strips)
        n_panels = 1 if self.form == "diagonal" else self.n_panels
        panels = self._zero_strips(n_panels * self.library.depth)
        sizes = n_classes, self.n_features, self.scatter_strips
        subtotal = _Subtotal(FORMS.index(self.form), *sizes, means, address_of(scatters), address_of(panels))
        subtotal.arrays = *means.arrays, scatters, panels
        return subtotal


def _cut_pieces(
    codes: NDArray[np.intp], n_classes: int, piece_rows: int, piece_classes: int
) -> Iterator[_Cut]:
    """Sort a window of rows at a time, and cut it into pieces with at most so many rows and classes."""
    first_classes = range(0, n_classes, piece_classes)
    window_rows = min(piece_rows * max(1, len(first_classes)), 2**31 - 1)
    for window in row_blocks(len(codes), window_rows):
        order, bounds = _sort_by_class(codes[window], n_classes)
        for first_class in first_classes:
            own_bounds = bounds[first_class : first_class + piece_classes + 1]
            first = int(own_bounds[0])
            count = int(own_bounds[-1]) - first
            n_pieces = divide_up(count, piece_rows)
            edges = [first + count * index // max(1, n_pieces) for index in range(n_pieces + 1)]
            for start, stop in itertools.pairwise(edges):
                bounds_within = np.minimum(np.maximum(own_bounds, start), stop) - start
                yield _Cut(window, order[start:stop], bounds_within, first_class)


def _sort_by_class(codes: NDArray[Any], n_classes: int) -> tuple[NDArray[np.int32], NDArray[np.intp]]:
    """`order` and `bounds`, such that the rows of class k are ``order[bounds[k]:bounds[k + 1]]``."""
    codes = plain(codes, len(codes), dtype=np.intp)
    order = np.empty(len(codes), np.int32)
    bounds = np.zeros(n_classes + 1, np.intp)
    if not active().c.sort_by_class(
        pointer_to(codes), len(codes), n_classes, pointer_to(order), pointer_to(bounds)
    ):
        raise ValueError("A class code is out of range.")
    return order, bounds
