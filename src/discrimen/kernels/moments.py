"""Weight, mean and centred scatter of each class, in one pass over the rows.

The rows are cut into pieces by the shape of the data and the class codes alone, and the pieces are merged
in order. So the result is the same to the last bit for any number of threads.
"""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from discrimen.kernels.matrices import as_float64, as_matrix, is_readable
from discrimen.kernels.moment_loops import (
    DIAGONAL,
    PER_CLASS,
    POOLED,
    Means,
    Subtotal,
    sort_by_class,
    sum_subtotal,
)
from discrimen.kernels.moment_totals import merge_subtotal, mirror
from discrimen.kernels.products import DEPTH, GROUP, count_groups
from discrimen.kernels.strips import WIDTH, Floats, new_strips
from discrimen.kernels.threads import map_blocks, row_blocks, run_in_order, thread_count

_FORMS = {"diagonal": DIAGONAL, "pooled": POOLED, "per_class": PER_CLASS}

_PIECE_CELLS = 2**21
_MOST_PIECE_ROWS = 2**16
_FEWEST_DENSE_ROWS = 2048  # repays clearing and merging a matrix
_PIECE_MOMENTS = 2**15  # values kept for the classes of one piece
_CONVERTED_SHARE = 200  # a piece that NumPy must convert holds this part of the rows at most


class _Piece(NamedTuple):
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
    layout = _Layout(_FORMS[form], n_features)
    means = layout.new_means(n_classes)
    scatter = np.zeros(
        (layout.count_scatters(n_classes), 1 if form == "diagonal" else n_features, n_features)
    )

    def sum_piece(piece: _Piece) -> tuple[Subtotal, int]:
        cells, rows = X[piece.window], piece.rows
        row_weights = np.empty(0) if weights is None else np.asarray(weights[piece.window][rows], float)
        if not is_readable(X):
            cells, rows = as_float64(cells[rows]), np.arange(len(rows), dtype=np.int32)
        subtotal = layout.new_subtotal(len(piece.bounds) - 1)
        starts, stops = piece.bounds[:-1].copy(), piece.bounds[1:]
        sum_subtotal(as_matrix(cells), rows, starts, stops, row_weights, np.ones((2, DEPTH)), subtotal)
        return subtotal, piece.first_class

    piece_rows = layout.piece_rows
    if not is_readable(X):
        piece_rows = min(piece_rows, max(DEPTH, n_rows // _CONVERTED_SHARE))
    pieces = _cut_pieces(codes, n_classes, piece_rows, layout.piece_classes)
    threads = 1 if n_rows <= piece_rows and n_classes <= layout.piece_classes else thread_count()
    run_in_order(sum_piece, pieces, lambda summed: merge_subtotal(*summed, means, scatter), threads)

    mean = means.high.reshape(n_classes, -1)[:, :n_features].copy()
    if form == "diagonal":
        return means.weight, mean, scatter[:, 0]
    map_blocks(lambda block: mirror(scatter[block]), len(scatter), max(1, _PIECE_CELLS // n_features**2))
    return means.weight, mean, scatter


class _Layout:
    """The sizes that follow from the form and the number of features."""

    def __init__(self, form: int, n_features: int) -> None:
        self.form, self.n_features = form, n_features
        lefts = range(0, n_features, WIDTH)
        self.n_panels = len(lefts)
        if form == DIAGONAL:
            self.scatter_strips, fewest_rows = self.n_panels, DEPTH
        else:
            self.scatter_strips = GROUP * sum(count_groups(n_features - left) for left in lefts)
            fewest_rows = _FEWEST_DENSE_ROWS
        self.piece_rows = min(max(_PIECE_CELLS // n_features, fewest_rows), _MOST_PIECE_ROWS)
        class_strips = 2 * self.n_panels + (0 if form == POOLED else self.scatter_strips)
        self.piece_classes = max(1, max(_PIECE_MOMENTS // WIDTH, self.scatter_strips // 2) // class_strips)

    def count_scatters(self, n_classes: int) -> int:
        return 1 if self.form == POOLED else n_classes

    def new_means(self, n_classes: int) -> Means:
        return Means(
            np.zeros(n_classes), new_strips(n_classes, self.n_panels), new_strips(n_classes, self.n_panels)
        )

    def new_subtotal(self, n_classes: int) -> Subtotal:
        scatter = new_strips(self.count_scatters(n_classes), self.scatter_strips)
        panels = new_strips(1 if self.form == DIAGONAL else self.n_panels, DEPTH)
        return Subtotal(
            self.form, self.n_features, self.new_means(n_classes), scatter, panels, np.zeros(DEPTH, np.intp)
        )


def _cut_pieces(
    codes: NDArray[np.intp], n_classes: int, piece_rows: int, piece_classes: int
) -> Iterator[_Piece]:
    """Sort a window of rows at a time, and cut it into pieces with at most so many rows and classes."""
    first_classes = range(0, n_classes, piece_classes)
    for window in row_blocks(len(codes), min(piece_rows * len(first_classes), np.iinfo(np.int32).max)):
        order = np.empty(window.stop - window.start, np.int32)
        bounds = np.zeros(n_classes + 1, np.intp)
        sort_by_class(np.require(codes[window], np.intp, ["C", "A", "W", "E"]), order, bounds)
        for first_class in first_classes:
            own_bounds = bounds[first_class : first_class + piece_classes + 1]
            first, count = int(own_bounds[0]), int(own_bounds[-1] - own_bounds[0])
            n_pieces = -(-count // piece_rows)
            cuts = [first + count * index // max(1, n_pieces) for index in range(n_pieces + 1)]
            for start, stop in itertools.pairwise(cuts):
                yield _Piece(window, order[start:stop], own_bounds.clip(start, stop) - start, first_class)
