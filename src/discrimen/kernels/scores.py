"""Scores and posteriors for the rows of a matrix.

A `Plan` holds a model as the loops read it, so that a job of many batches packs it once. Running one gives
its output and the rows it *flags*: those that the caller must redo by a more careful route, and whose output
may be anything. A row's result depends on no other row, nor on the thread count.
"""

import ctypes
import sys
from collections.abc import Callable, Sequence
from ctypes import byref, c_bool, c_double, c_void_p
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from discrimen.kernels.library import (
    Floats,
    Library,
    Table,
    active,
    address_of,
    check_output,
    check_shape,
    in_stacks,
    is_readable,
    plain,
    pointer_to,
    readable,
    table_of,
)
from discrimen.kernels.threads import map_blocks, rows_per_block

Scored: TypeAlias = tuple[NDArray[Any], NDArray[np.intp]]

_MULTIPLY_ADDS_PER_CELL = 20  # what reading a cell costs
_MULTIPLY_ADDS_PER_SCORE = 60  # what normalising and writing a score costs
_CONVERTED_CELLS = 2**15  # in a block whose type NumPy has to convert
# Whiteners that outgrow the second-level cache are applied to several tiles per fetch.
_CACHED_BYTES = 2**18
_BATCH_ROWS = 96
_BATCH_MULTIPLY_ADDS = 2_000_000_000  # at most, since Ctrl-C waits for a batch
_UNTHREADED_BY_BLAS = 2**18  # multiply-adds, which OpenBLAS does on the calling thread
_OUTPUT_TYPES = {np.dtype(np.float32), np.dtype(np.float64)}
_NO_ROWS = np.empty(0, np.intp)
_NO_TABLE = Table()
_LARGEST = sys.float_info.max


class _Output(ctypes.Structure):
    _fields_ = (
        ("scores", Table),
        ("distances", Table),
        ("flags", c_void_p),
        ("offsets", c_void_p),
        ("slopes", c_void_p),
        ("rates", c_void_p),
        ("limit", c_double),
        ("normalise", c_bool),
    )


@dataclass(frozen=True)
class Plan:
    """How to score a block of rows. The functions below make one for each kind of model."""

    library: Library
    loop: Callable[..., int]  # one of the `score_` functions in c/scores.c
    model: tuple[Any, ...]  # the loop's last arguments
    n_classes: int
    n_features: int
    scratch_strips: int
    multiply_adds: int  # for each row
    batch: int = 1  # the tiles that the loop takes at once

    def run(
        self,
        X: NDArray[Any],
        offsets: ArrayLike | None = None,
        slopes: ArrayLike | None = None,
        rates: ArrayLike | None = None,
        *,
        normalise: bool = False,
        limit: float = np.inf,
        dtype: DTypeLike = np.float64,
        distances: Floats | None = None,
    ) -> Scored:
        """Score each row of X.

        A plan of squared distances d gives ``offsets[k] - slopes[k] * d[k]``, or with `rates`, Student's
        ``offsets[k] - slopes[k] * log1p(rates[k] * d[k])``. Any other plan just adds the offsets.

        Parameters
        ----------
        X : ndarray of shape (n, p)
            Any real type and layout.
        offsets : array-like of shape (K,), optional
            May hold −inf.
        slopes : array-like of shape (K,), optional
            The default is −1, which gives the distances themselves.
        rates : array-like of shape (K,), optional
            Not negative.
        normalise : bool
            Whether to return the softmax of the scores.
        limit : float
            Flag a row whose largest score exceeds this in magnitude.
        dtype : float32 or float64
            The type of the output. Arithmetic is in float64.
        distances : ndarray of shape (n, K), optional
            Receives d as well.

        Returns
        -------
        out : ndarray of shape (n, K)
        flagged : ndarray of intp
            In order, the rows beyond `limit`, and those where a cell, a score before its offset or the
            largest score is not finite.
        """
        n_rows = len(X)
        check_shape(X, n_rows, self.n_features)
        out = np.empty((n_rows, self.n_classes), dtype)
        if distances is not None:
            check_output(distances, n_rows, self.n_classes)
        if out.dtype not in _OUTPUT_TYPES:
            raise ValueError("The output must be float32 or float64.")
        # Each array stays in a variable, which keeps it alive while the C has its address.
        offsets, offsets_address = self._by_class(offsets)
        slopes, slopes_address = self._by_class(slopes)
        rates, rates_address = self._by_class(rates)
        options = offsets_address, slopes_address, rates_address, min(limit, _LARGEST), normalise
        if n_rows <= self.library.width:  # Cutting one tile into blocks would take longer than scoring it.
            return out, self._score(X, out, distances, options)

        def score_block(block: slice) -> NDArray[np.intp]:
            own_distances = None if distances is None else distances[block]
            return self._score(X[block], out[block], own_distances, options) + int(block.start)

        return out, np.concatenate(map_blocks(score_block, n_rows, self._block_rows(X)))

    def _by_class(self, values: ArrayLike | None) -> tuple[Floats | None, int | None]:
        """A plain array of a value for each class, and its address."""
        if values is None:
            return None, None
        array = plain(values, self.n_classes)
        return array, address_of(array)

    def _score(
        self, rows: NDArray[Any], out: Floats, distances: Floats | None, options: tuple[Any, ...]
    ) -> NDArray[np.intp]:
        """Fill `out` and `distances` for one block, and return the rows that it flags."""
        rows = readable(rows)
        flags = np.empty(len(rows), np.bool_)
        scratch = self.library.scratch(self.scratch_strips)
        squared = _NO_TABLE if distances is None else table_of(distances)
        output = _Output(table_of(out), squared, address_of(flags), *options)
        n_flagged = self.loop(byref(table_of(rows)), byref(output), address_of(scratch), *self.model)
        return np.flatnonzero(flags) if n_flagged else _NO_ROWS

    def _block_rows(self, X: NDArray[Any]) -> int:
        handling = _MULTIPLY_ADDS_PER_CELL * self.n_features + _MULTIPLY_ADDS_PER_SCORE * self.n_classes
        tile_rows = self.batch * self.library.width
        block_rows = rows_per_block(len(X), self.multiply_adds + handling, tile_rows)
        if is_readable(X):
            return block_rows
        return min(block_rows, max(tile_rows, _CONVERTED_CELLS // self.n_features))


def linear_plan(centre: ArrayLike, weights: NDArray[Any], empty: ArrayLike = ()) -> Plan:
    """The scores ``(x - centre) @ weights[k]``, for a centre (p,) and weights (K, p).

    The columns in `empty` add nothing, and a row is flagged unless it has NaN in each.
    """
    library = active()
    n_classes, n_features = _sizes(weights)
    packed = _pack_rows(library, weights)
    empty = np.array(empty, np.intp).ravel()
    model = pointer_to(plain(centre, n_features)), pointer_to(packed), pointer_to(empty), len(empty)
    scratch = library.depth + library.whole_groups(n_classes)
    return Plan(library, library.c.score_linear, model, n_classes, n_features, scratch, packed.size)


def diagonal_plan(means: NDArray[Any], whiteners: Sequence[NDArray[Any]]) -> Plan:
    """The distances ``‖whiteners[k] * (x - means[k])‖²``, for means (K, p) and K diagonals (p,), or one."""
    library = active()
    n_classes, n_features = _sizes(means)
    n_whiteners = 1 if len(whiteners) == 1 else n_classes
    diagonals = plain(whiteners, n_whiteners, n_features)
    model = pointer_to(plain(means, n_classes, n_features)), pointer_to(diagonals), n_whiteners
    scratch = library.depth + n_classes
    return Plan(library, library.c.score_diagonal, model, n_classes, n_features, scratch, 3 * means.size)


def triangular_plan(means: NDArray[Any], whiteners: Sequence[NDArray[Any]]) -> Plan:
    """The distances ``‖whiteners[k] @ (x - means[k])‖²``, for means (K, p) and K lower triangles (p, p)."""
    library = active()
    n_classes, n_features = _sizes(means)
    means = plain(means, len(whiteners), n_features)
    packed = _pack_triangles(library, whiteners, n_features)
    batch = 1
    if packed.nbytes > _CACHED_BYTES:
        batch = max(1, min(_BATCH_ROWS, _BATCH_MULTIPLY_ADDS // packed.size) // library.width)
    model = pointer_to(means), pointer_to(packed), batch
    scratch = library.depth + library.whole_groups(n_features) + batch * (n_features + n_classes)
    return Plan(
        library, library.c.score_triangular, model, n_classes, n_features, scratch, packed.size, batch
    )


def shared_plan(centre: ArrayLike, whitener: NDArray[Any], positions: NDArray[Any]) -> Plan:
    """The distances ``‖whitener @ (x - centre) - positions[k]‖²``, for a lower triangle and (K, p) points."""
    library = active()
    n_classes, n_features = _sizes(positions)
    triangle = _pack_triangles(library, [whitener], n_features)
    points = _pack_rows(library, positions)
    model = pointer_to(plain(centre, n_features)), pointer_to(triangle), pointer_to(points)
    scratch = library.depth + library.whole_groups(n_features) + library.whole_groups(n_classes)
    multiply_adds = triangle.size + 2 * points.size
    return Plan(library, library.c.score_shared, model, n_classes, n_features, scratch, multiply_adds)


def softmax(scores: NDArray[Any]) -> Scored:
    """Turn each row of scores into probabilities. A score of −inf gives exactly 0.

    Parameters
    ----------
    scores : ndarray of shape (n, K)
        Any real type and layout.

    Returns
    -------
    out : ndarray of shape (n, K)
        float32 for float32 scores, otherwise float64.
    flagged : ndarray of intp
        In order, the rows that hold NaN, +inf, or nothing but −inf.
    """
    library = active()
    n_classes = scores.shape[1]
    plan = Plan(library, library.c.score_given, (), n_classes, n_classes, n_classes, multiply_adds=0)
    dtype = np.float32 if scores.dtype.type is np.float32 else np.float64
    return plan.run(scores, normalise=True, dtype=dtype)


def products(vectors: Floats, matrix: Floats) -> Floats:
    """``vectors @ matrix.T``, without waking BLAS's threads, which would then spin beside a kernel's."""
    if vectors.size * len(matrix) <= _UNTHREADED_BY_BLAS:
        return vectors @ matrix.T
    transposed, _ = linear_plan(np.zeros(vectors.shape[1]), vectors).run(matrix)
    return np.ascontiguousarray(transposed.T)


def _sizes(by_class: NDArray[Any]) -> tuple[int, int]:
    """The numbers of classes and of features. Without either, a loop would leave its scores unwritten."""
    n_classes, n_features = by_class.shape
    if not by_class.size:
        raise ValueError(f"Expected some classes and features, not the shape {by_class.shape}.")
    return n_classes, n_features


def _pack_rows(library: Library, matrix: Floats) -> Floats:
    """Interleave each group of rows: (K, p) becomes (n_groups, p, group), padded with zeros."""
    n_rows, n_columns = matrix.shape
    padded = np.zeros((library.whole_groups(n_rows), n_columns))
    padded[:n_rows] = matrix
    return np.ascontiguousarray(padded.reshape(-1, library.group, n_columns).transpose(0, 2, 1))


def _pack_triangles(library: Library, triangles: Sequence[Floats], size: int) -> Floats:
    """Each (size, size) lower triangle as one row, in the layout that c/scores.c describes."""
    padded_size = library.whole_groups(size)
    packed = np.zeros((len(triangles), padded_size * (padded_size + library.group) // 2))
    for block, stack in in_stacks(triangles, size):
        library.c.pack_triangles(pointer_to(stack), len(stack), size, pointer_to(packed[block]))
    return packed
