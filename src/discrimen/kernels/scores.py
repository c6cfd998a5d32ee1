"""Scores and posteriors for the rows of a matrix.

Each function returns its output and the rows it *flags*: those that the caller must redo by a more careful
route, and whose output may be anything. A row's result depends on no other row, nor on the thread count.
"""

import sys
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from discrimen.kernels.matrices import Matrix, as_float64, as_matrix, is_readable
from discrimen.kernels.products import DEPTH, GROUP, pack_rows, pack_triangles
from discrimen.kernels.score_loops import Decay, diagonal_block, linear_block, softmax_block, triangular_block
from discrimen.kernels.strips import WIDTH, Floats, new_strips
from discrimen.kernels.threads import map_blocks
from discrimen.kernels.tiles import Destination

Scored: TypeAlias = tuple[NDArray[Any], NDArray[np.intp]]

# A block takes a few milliseconds: long enough to hide Python's share, short enough to balance and to stop.
_BLOCK_MULTIPLY_ADDS = 50_000_000
_MULTIPLY_ADDS_PER_CELL = 20  # what reading a cell costs
_MULTIPLY_ADDS_PER_SCORE = 60  # what normalising and writing a score costs
_CONVERTED_CELLS = 2**15
# Whiteners that outgrow the second-level cache are applied to several tiles per fetch.
_CACHED_BYTES = 2**18
_BATCH_ROWS = 96
_BATCH_MULTIPLY_ADDS = 2_000_000_000  # at most, since Ctrl-C waits for a batch


def linear_scores(
    X: NDArray[Any],
    centre: ArrayLike,
    weights: ArrayLike,
    offsets: ArrayLike,
    *,
    normalise: bool,
    limit: float,
    dtype: DTypeLike,
) -> Scored:
    """Score each row as ``(x - centre) @ weights[k] + offsets[k]``.

    Parameters
    ----------
    X : ndarray of shape (n, p)
        Any real type and layout.
    centre : array-like of shape (p,)
    weights : array-like of shape (K, p)
    offsets : array-like of shape (K,)
        May hold −inf.
    normalise : bool
        Whether to return the softmax of the scores.
    limit : float
        Flag a row whose largest score exceeds this in magnitude. May be infinite.
    dtype : float32 or float64
        The type of the output. Arithmetic is in float64.

    Returns
    -------
    out : ndarray of shape (n, K)
    flagged : ndarray of intp
        In order, the rows beyond `limit`, and those where a cell, a score before its offset or the
        largest score is not finite.
    """
    n_features, n_classes = X.shape[1], np.size(offsets)
    centre = _floats(centre, n_features)
    packed = pack_rows(_floats(weights, n_classes, n_features))

    def score(table: Matrix, output: Destination) -> None:
        linear_block(table, output, new_strips(n_classes + GROUP), new_strips(DEPTH), centre, packed)

    return _score_blocks(score, X, offsets, packed.size, normalise, limit, dtype)


def quadratic_scores(
    X: NDArray[Any],
    means: ArrayLike,
    whiteners: Sequence[NDArray[Any]],
    offsets: ArrayLike,
    slopes: ArrayLike,
    rates: ArrayLike | None,
    *,
    normalise: bool,
    limit: float,
    dtype: DTypeLike,
) -> Scored:
    """Score each row by its squared distances ``d[k] = ‖whiteners[k] @ (x - means[k])‖²``.

    The score is ``offsets[k] - slopes[k] * d[k]``, or with `rates`, Student's
    ``offsets[k] - slopes[k] * log1p(rates[k] * d[k])``.

    Parameters
    ----------
    X : ndarray of shape (n, p)
        Any real type and layout.
    means : array-like of shape (K, p)
    whiteners : sequence of K arrays, or of one, of shape (p, p) or (p,)
        Lower triangles or diagonals, one for each class or one for all.
    offsets : array-like of shape (K,)
        May hold −inf.
    slopes : array-like of shape (K,)
    rates : array-like of shape (K,), or None
        Not negative.
    normalise, limit, dtype
        As for `linear_scores`.

    Returns
    -------
    out : ndarray of shape (n, K)
    flagged : ndarray of intp
        As for `linear_scores`.
    """
    n_features, n_classes = X.shape[1], np.size(offsets)
    means = _floats(means, n_classes, n_features)
    decay = Decay(_floats(slopes, n_classes), np.empty(0) if rates is None else _floats(rates, n_classes))
    n_whiteners = 1 if len(whiteners) == 1 else n_classes
    origin = np.zeros(n_features)

    if whiteners[0].ndim == 1:
        diagonals = _floats(whiteners, n_whiteners, n_features)

        def score_diagonal(table: Matrix, output: Destination) -> None:
            scores, tile = new_strips(n_classes + 1), new_strips(DEPTH)
            diagonal_block(table, output, scores, tile, origin, means, diagonals, decay)

        return _score_blocks(score_diagonal, X, offsets, 3 * means.size, normalise, limit, dtype)

    for whitener in whiteners:
        _check_shape(whitener, n_features, n_features)
    packed, group_starts = pack_triangles(whiteners)
    _check_shape(packed[:, 0, 0], n_whiteners)
    multiply_adds = n_classes * packed[0].size
    batch_rows = min(_BATCH_ROWS, _BATCH_MULTIPLY_ADDS // multiply_adds)
    batch = max(1, batch_rows // WIDTH) if packed.nbytes > _CACHED_BYTES else 1

    def score_triangular(table: Matrix, output: Destination) -> None:
        scores, tiles = new_strips(batch, n_classes + 1), new_strips(batch, n_features)
        centred, white = new_strips(DEPTH), new_strips(n_features + GROUP)
        triangular_block(
            table, output, scores, tiles, centred, white, origin, means, packed, group_starts, decay
        )

    return _score_blocks(score_triangular, X, offsets, multiply_adds, normalise, limit, dtype, batch=batch)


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
    n_classes = scores.shape[1]
    origin = np.zeros(n_classes)
    dtype = np.float32 if scores.dtype.type is np.float32 else np.float64

    def score(table: Matrix, output: Destination) -> None:
        softmax_block(table, output._replace(allow_minus_infinity=True), new_strips(n_classes + 1), origin)

    return _score_blocks(score, scores, origin, 0, True, np.inf, dtype)


def _score_blocks(
    score: Callable[[Matrix, Destination], None],
    X: NDArray[Any],
    offsets: ArrayLike,
    multiply_adds_per_row: int,
    normalise: bool,
    limit: float,
    dtype: DTypeLike,
    batch: int = 1,
) -> Scored:
    (n_rows, n_features), n_classes = X.shape, np.size(offsets)
    offsets = _floats(offsets, n_classes)
    out = np.empty((n_rows, n_classes), dtype)
    if out.dtype not in (np.float32, np.float64):
        raise ValueError(f"The output must be float32 or float64, not {out.dtype}.")
    finite_limit = min(float(limit), sys.float_info.max)

    def score_block(block: slice) -> NDArray[np.intp]:
        rows = X[block] if is_readable(X) else as_float64(X[block])
        flags = np.empty(len(rows), np.bool_)
        score(
            as_matrix(rows),
            Destination(as_matrix(out[block]), flags, offsets, bool(normalise), finite_limit, False),
        )
        return np.flatnonzero(flags) + int(block.start)

    cost = multiply_adds_per_row + _MULTIPLY_ADDS_PER_CELL * n_features + _MULTIPLY_ADDS_PER_SCORE * n_classes
    block_rows = _BLOCK_MULTIPLY_ADDS // cost
    if not is_readable(X):
        block_rows = min(block_rows, _CONVERTED_CELLS // n_features)
    whole_batches = max(1, block_rows // (batch * WIDTH)) * batch * WIDTH
    return out, np.concatenate([np.empty(0, np.intp), *map_blocks(score_block, n_rows, whole_batches)])


def _check_shape(array: NDArray[Any], *shape: int) -> None:
    """The loops check no index, so a wrong shape must never reach them."""
    if array.shape != shape:
        raise ValueError(f"Expected an array of shape {shape}, not {array.shape}.")


def _floats(values: ArrayLike, *shape: int) -> Floats:
    """The one array type that the loops are compiled for. To Numba, read-only is another type."""
    array: Floats = np.require(values, np.float64, ["C", "A", "W", "E"])
    _check_shape(array, *shape)
    return array
