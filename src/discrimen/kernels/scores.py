"""Scores and posteriors for the rows of a matrix.

A `Plan` holds a model as the loops read it, so that a job of many batches packs it once. Running one gives
its output and the rows it *flags*: those that the caller must redo by a more careful route, and whose output
may be anything. A row's result depends on no other row, nor on the thread count.
"""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import starmap
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from discrimen.kernels.matrices import as_float64, as_matrix, is_readable
from discrimen.kernels.products import DEPTH, GROUP, pack_rows, pack_triangles
from discrimen.kernels.score_loops import (
    diagonal_block,
    linear_block,
    shared_block,
    softmax_block,
    triangular_block,
)
from discrimen.kernels.strips import WIDTH, Floats, new_strips
from discrimen.kernels.threads import map_blocks, thread_count
from discrimen.kernels.tiles import Destination

Scored: TypeAlias = tuple[NDArray[Any], NDArray[np.intp]]

# A block takes 1 to 20 milliseconds: long enough to hide Python's share, short enough to balance and to stop.
_BLOCK_MULTIPLY_ADDS = 25_000_000, 400_000_000
_BLOCKS_PER_THREAD = 4
_UNTHREADED_MULTIPLY_ADDS = 120_000_000  # Such a job is over before a second thread has repaid its start.
_MULTIPLY_ADDS_PER_CELL = 20  # what reading a cell costs
_MULTIPLY_ADDS_PER_SCORE = 60  # what normalising and writing a score costs
_CONVERTED_CELLS = 2**15
# Whiteners that outgrow the second-level cache are applied to several tiles per fetch.
_CACHED_BYTES = 2**18
_BATCH_ROWS = 96
_BATCH_MULTIPLY_ADDS = 2_000_000_000  # at most, since Ctrl-C waits for a batch


@dataclass(frozen=True)
class Plan:
    """How to score a block of rows. The functions below make one for each kind of model."""

    loop: Callable[..., None]  # takes the rows, their `Destination`, its scratch and the model
    scratch: Sequence[tuple[int, ...]]  # the shapes, in strips
    model: tuple[Any, ...]
    n_classes: int
    n_features: int
    multiply_adds: int  # for each row
    batch: int = 1  # the tiles that the loop takes at once

    def run(
        self,
        X: NDArray[Any],
        offsets: ArrayLike,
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
        offsets : array-like of shape (K,)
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
        n_rows, n_classes = len(X), self.n_classes
        _check_shape(X, n_rows, self.n_features)
        offsets = _floats(offsets, n_classes)
        slopes = -np.ones(n_classes) if slopes is None else _floats(slopes, n_classes)
        rates = np.empty(0) if rates is None else _floats(rates, n_classes)
        out = np.empty((n_rows, n_classes), dtype)
        by_product = out[:0] if distances is None else distances
        if distances is not None:
            _check_shape(distances, *out.shape)
        if not {out.dtype, by_product.dtype} <= {np.dtype(np.float32), np.dtype(np.float64)}:
            raise ValueError("The output must be float32 or float64.")
        options = bool(normalise), min(float(limit), sys.float_info.max), self.loop is softmax_block

        def score_block(block: slice) -> NDArray[np.intp]:
            rows = X[block] if is_readable(X) else as_float64(X[block])
            flags = np.empty(len(rows), np.bool_)
            scores, squared = as_matrix(out[block]), as_matrix(by_product[block])
            output = Destination(scores, flags, offsets, slopes, rates, *options, squared)
            self.loop(as_matrix(rows), output, *starmap(new_strips, self.scratch), *self.model)
            return np.flatnonzero(flags) + int(block.start)

        flagged = map_blocks(score_block, n_rows, self._block_rows(X))
        return out, np.concatenate([np.empty(0, np.intp), *flagged])

    def _block_rows(self, X: NDArray[Any]) -> int:
        handling = _MULTIPLY_ADDS_PER_CELL * self.n_features + _MULTIPLY_ADDS_PER_SCORE * self.n_classes
        per_row, n_rows = self.multiply_adds + handling, len(X)
        if n_rows * per_row > _UNTHREADED_MULTIPLY_ADDS:
            fewest, most = (limit // per_row for limit in _BLOCK_MULTIPLY_ADDS)
            n_rows = min(max(n_rows // (_BLOCKS_PER_THREAD * thread_count()), fewest), most)
        if not is_readable(X):
            n_rows = min(n_rows, _CONVERTED_CELLS // self.n_features)
        return (n_rows // (self.batch * WIDTH) + 1) * self.batch * WIDTH


def linear_plan(centre: ArrayLike, weights: NDArray[Any], empty: ArrayLike = ()) -> Plan:
    """The scores ``(x - centre) @ weights[k]``, for a centre (p,) and weights (K, p).

    The columns in `empty` add nothing, and a row is flagged unless it has NaN in each.
    """
    n_classes, n_features = weights.shape
    model = _floats(centre, n_features), pack_rows(weights), np.array(empty, np.intp)
    return Plan(linear_block, [(n_classes + GROUP,), (DEPTH,)], model, n_classes, n_features, model[1].size)


def diagonal_plan(means: NDArray[Any], whiteners: Sequence[NDArray[Any]]) -> Plan:
    """The distances ``‖whiteners[k] * (x - means[k])‖²``, for means (K, p) and K diagonals (p,), or one."""
    n_classes, n_features = means.shape
    diagonals = _floats(whiteners, 1 if len(whiteners) == 1 else n_classes, n_features)
    model = np.zeros(n_features), _floats(means, *means.shape), diagonals
    return Plan(diagonal_block, [(n_classes + 1,), (DEPTH,)], model, n_classes, n_features, 3 * means.size)


def triangular_plan(means: NDArray[Any], whiteners: Sequence[NDArray[Any]]) -> Plan:
    """The distances ``‖whiteners[k] @ (x - means[k])‖²``, for means (K, p) and K lower triangles (p, p)."""
    n_features, n_classes = means.shape[1], len(whiteners)
    for whitener in whiteners:
        _check_shape(whitener, n_features, n_features)
    packed, group_starts = pack_triangles(whiteners)
    batch_rows = min(_BATCH_ROWS, _BATCH_MULTIPLY_ADDS // packed.size)
    batch = max(1, batch_rows // WIDTH) if packed.nbytes > _CACHED_BYTES else 1
    scratch = [(batch, n_classes + 1), (batch, n_features), (DEPTH,), (n_features + GROUP,)]
    model = np.zeros(n_features), _floats(means, n_classes, n_features), packed, group_starts
    return Plan(triangular_block, scratch, model, n_classes, n_features, packed.size, batch)


def shared_plan(centre: ArrayLike, whitener: NDArray[Any], positions: NDArray[Any]) -> Plan:
    """The distances ``‖whitener @ (x - centre) - positions[k]‖²``, for a lower triangle and (K, p) points."""
    n_classes, n_features = positions.shape
    _check_shape(whitener, n_features, n_features)
    ((packed,), group_starts), points = pack_triangles([whitener]), pack_rows(positions)
    scratch = [(n_classes + GROUP,), (DEPTH,), (n_features + GROUP,)]
    model = _floats(centre, n_features), packed, group_starts, points
    return Plan(shared_block, scratch, model, n_classes, n_features, packed.size + points.size)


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
    n_classes, origin = scores.shape[1], np.zeros(scores.shape[1])
    plan = Plan(softmax_block, [(n_classes + 1,)], (origin,), n_classes, n_classes, 0)
    return plan.run(
        scores, origin, normalise=True, dtype=np.float32 if scores.dtype.type is np.float32 else float
    )


def _check_shape(array: NDArray[Any], *shape: int) -> None:
    """The loops check no index, so a wrong shape must never reach them."""
    if array.shape != shape:
        raise ValueError(f"Expected an array of shape {shape}, not {array.shape}.")


def _floats(values: ArrayLike, *shape: int) -> Floats:
    """The one array type that the loops are compiled for. To Numba, read-only is another type."""
    array: Floats = np.require(values, np.float64, ["C", "A", "W", "E"])
    _check_shape(array, *shape)
    return array
