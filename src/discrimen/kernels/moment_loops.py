"""The compiled loops that sum moments.

A *run* is up to `DEPTH` rows of one class. It is copied into *panels* of `WIDTH` columns, centred on its own
mean and multiplied by itself. Merging its mean into the class's adds a term of rank one to the scatter,
which joins the panels as one more row. Nothing is ever subtracted from a sum of squares.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from discrimen.kernels.jit import inlined, kernel, subroutine
from discrimen.kernels.matrices import Matrix, cell_address, read_cell, read_short_strip, read_strip
from discrimen.kernels.products import DEPTH, GROUP, add_stored, store_group, sum_products
from discrimen.kernels.strips import WIDTH, Floats, Strip, broadcast, element, fma, load, prefetch, store

DIAGONAL, POOLED, PER_CLASS = range(3)
_STRETCH_BYTES = 2**21


class Means(NamedTuple):
    """Weights and means of classes. A mean is ``high + low``, so that differences survive a large offset."""

    weight: Floats  # (K,)
    high: Floats  # (K, panels, WIDTH)
    low: Floats


class Subtotal(NamedTuple):
    """The moments of some rows, and the room to compute them."""

    form: int
    n_features: int
    means: Means
    scatter: Floats  # (K or 1, strips, WIDTH): a diagonal, or each panel from the diagonal down
    panels: Floats  # (panels or 1, DEPTH, WIDTH)
    upcoming: NDArray[np.intp]  # (DEPTH,) where the spans of memory start that will be read next


@kernel
def sort_by_class(codes: NDArray[np.intp], order: NDArray[np.int32], bounds: NDArray[np.intp]) -> None:
    """Counting sort. `bounds` holds K + 1 zeros; afterwards class k is ``order[bounds[k]:bounds[k + 1]]``."""
    for code in codes:
        if not 0 <= code < len(bounds) - 1:
            raise ValueError("A class code is out of range.")
        bounds[np.uintp(code)] += 1
    for k in range(1, len(bounds)):
        bounds[k] += bounds[k - 1]
    for row in range(len(codes) - 1, -1, -1):
        code = np.uintp(codes[np.uintp(row)])
        bounds[code] -= 1
        order[np.uintp(bounds[code])] = row


@subroutine
def _gather(
    table: Matrix, rows: NDArray[np.int32], start: int, count: int, column: int, panel: Floats, at: int
) -> None:
    """Copy a panel's worth of columns from `count` of the `rows` to strips `at` onwards."""
    width = min(WIDTH, table.n_columns - column)
    for i in range(count):
        row = np.intp(rows[np.uintp(start + i)])
        if table.column_step != table.vector_step:
            store(panel, at + i, 0.0)
            for lane in range(width):
                panel[at + i, lane] = read_cell(table, row, column + lane)
        elif width == WIDTH:
            store(panel, at + i, read_strip(table, cell_address(table, row, column)))
        else:
            store(panel, at + i, read_short_strip(table, cell_address(table, row, column), width))


@inlined
def _upcoming_cell(table: Matrix, rows: NDArray[np.int32], position: int, column: int) -> int:
    """The rows of a class are scattered, so the processor cannot guess where the next run lies."""
    return cell_address(table, np.intp(rows[np.uintp(min(position, len(rows) - 1))]), column)


@inlined
def _has_long_rows(table: Matrix, subtotal: Subtotal) -> bool:
    """Whether a run has a group of products for each row of the next, in which to prefetch that row."""
    return bool(
        table.column_step == table.vector_step
        and subtotal.form != DIAGONAL
        and subtotal.scatter.shape[1] >= GROUP * DEPTH
    )


@inlined
def merge_mean(means: Means, k: int, panel: int, weight: float, high: Strip, low: Strip) -> Strip:
    """Merge one panel of another mean into class k's. Return the row whose square the scatter gains."""
    at = k * means.high.shape[1] + panel
    own_weight, own_high, own_low = element(means.weight, k), load(means.high, at), load(means.low, at)
    step = (high - own_high) + (low - own_low)
    lighter, heavier = min(weight, own_weight), max(weight, own_weight)
    share = lighter / (lighter + heavier) if heavier else 0.0
    # Step from the heavier mean: the lighter one may be an outlier.
    if weight > own_weight:
        low = fma(step, -share, low)
    else:
        high, low = own_high, fma(step, share, own_low)
    rounded = high + low
    store(means.high, at, rounded)
    store(means.low, at, low - (rounded - high))
    return step * math.sqrt(share * heavier)


@subroutine
def add_scatter(subtotal: Subtotal, k: int, depth: int, n_spans: int, span_bytes: int) -> None:
    """Add the products of the first `depth` rows of the panels to class k's scatter.

    Meanwhile, prefetch `span_bytes` from each of the first `n_spans` upcoming addresses.
    """
    strips_per_span = subtotal.scatter.shape[1] // (GROUP * n_spans) * GROUP
    pace = -(-span_bytes * GROUP // (strips_per_span * depth))
    scatter = subtotal.scatter[0 if subtotal.form == POOLED else k]
    at = span = upcoming = 0
    for left in range(len(subtotal.panels)):
        for column in range(left * WIDTH, subtotal.n_features, GROUP):
            if at == span * strips_per_span:
                upcoming = subtotal.upcoming[min(span, n_spans - 1)]
                span += 1
            right, lane = column // WIDTH, column % WIDTH
            start = right * DEPTH * WIDTH + lane
            sums = sum_products(subtotal.panels[left], depth, subtotal.panels, start, WIDTH, upcoming, pace)
            sums = add_stored(sums, scatter, at)
            store_group(scatter, at, sums)
            at += GROUP
            upcoming += depth * pace


@subroutine
def _weigh_run(weights: Floats, start: int, count: int, run_weights: Floats) -> tuple[float, int]:
    """Note the run's weights and their roots. Return their sum and the position of the largest."""
    total, heaviest = 0.0, 0
    for i in range(count):
        weight = element(weights, start + i)
        run_weights[0, i], run_weights[1, i] = weight, math.sqrt(weight)
        total += weight
        if weight > run_weights[0, heaviest]:
            heaviest = i
    return total, heaviest


@subroutine
def _add_run(
    table: Matrix,
    rows: NDArray[np.int32],
    start: int,
    count: int,
    weights: Floats,
    run_weights: Floats,
    subtotal: Subtotal,
    k: int,
    at: int,
) -> None:
    """Merge a run into class k, and leave ``count + 1`` rows to be multiplied in the panels from `at` on."""
    total, heaviest = _weigh_run(weights, start, count, run_weights) if len(weights) else (float(count), 0)
    prefetches = not _has_long_rows(table, subtotal)
    for index in range(subtotal.means.high.shape[1]):
        panel = subtotal.panels[0 if subtotal.form == DIAGONAL else index]
        left = index * WIDTH
        middle = min(left + WIDTH // 2, table.n_columns - 1)
        _gather(table, rows, start, count, left, panel, at)
        # Measured from one of the rows, a constant column is exactly zero. The heaviest row lies within
        # √count deviations of the run's mean, so it costs no accuracy even when it is an outlier.
        anchor = load(panel, at + heaviest)
        shift = broadcast(0.0)
        for i in range(count):
            shift = fma(load(panel, at + i) - anchor, element(run_weights, i), shift)
            if prefetches:
                prefetch(_upcoming_cell(table, rows, start + count + i, left))
        shift = shift / (total if total else 1.0)
        for i in range(count):
            store(panel, at + i, (load(panel, at + i) - anchor - shift) * element(run_weights, DEPTH + i))
            if prefetches:
                prefetch(_upcoming_cell(table, rows, start + count + i, middle))
        store(panel, at + count, merge_mean(subtotal.means, k, index, total, anchor, shift))
        if subtotal.form == DIAGONAL:
            squares = broadcast(0.0)
            for i in range(at, at + count + 1):
                squares = fma(load(panel, i), load(panel, i), squares)
            store(subtotal.scatter[k], index, load(subtotal.scatter[k], index) + squares)
    subtotal.means.weight[k] += total


@kernel
def sum_subtotal(
    table: Matrix,
    rows: NDArray[np.int32],
    starts: NDArray[np.intp],
    stops: NDArray[np.intp],
    weights: Floats,
    run_weights: Floats,
    subtotal: Subtotal,
) -> None:
    """Fill `subtotal`, whose class k is the ascending ``rows[starts[k]:stops[k]]``. This uses up `starts`.

    `weights` follows `rows`, or is empty if all are 1. `run_weights` is a (2, DEPTH) array of ones.

    The classes advance through the table side by side, a stretch at a time. If a stretch fits the cache,
    the next can then be prefetched as one stream, which is much faster than fetching scattered rows.
    Long rows are streams in themselves, so their classes go one after another.
    """
    has_long_rows = _has_long_rows(table, subtotal)
    stretch = table.n_rows if has_long_rows else len(starts) * DEPTH
    can_stream = len(rows) == table.n_rows and table.column_step < table.row_step <= _STRETCH_BYTES // stretch
    streamed_bytes = table.row_step if can_stream else 0
    filled = done = 0
    for frontier in range(stretch, table.n_rows + stretch, stretch):
        for k in range(len(starts)):
            while starts[k] < stops[k]:
                count = min(stops[k] - starts[k], DEPTH - 1 - filled)
                if rows[starts[k] + count - 1] >= frontier:
                    break
                _add_run(table, rows, starts[k], count, weights, run_weights, subtotal, k, filled)
                starts[k] += count
                done += count
                if subtotal.form == DIAGONAL:
                    continue
                # Pooled classes share the panels, so that many small ones still make deep products.
                filled += count + 1
                if subtotal.form == PER_CLASS or filled >= DEPTH - 1 or done == len(rows):
                    if has_long_rows:
                        for i in range(filled):
                            subtotal.upcoming[i] = _upcoming_cell(table, rows, starts[k] + i, 0)
                        add_scatter(subtotal, k, filled, filled, table.n_columns * table.column_step)
                    else:
                        subtotal.upcoming[0] = table.address + (done + 2 * stretch) * streamed_bytes
                        add_scatter(subtotal, k, filled, 1, filled * streamed_bytes)
                    filled = 0
