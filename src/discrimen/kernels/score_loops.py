"""The compiled loops that score one block of rows, a tile at a time.

No product is skipped for a zero weight, so a cell that is not finite always reaches the scores.
"""

import numpy as np
from numpy.typing import NDArray

from discrimen.kernels.elementary import log1p
from discrimen.kernels.jit import inlined, kernel, subroutine
from discrimen.kernels.matrices import Matrix, cell_address
from discrimen.kernels.products import DEPTH, GROUP, Group, add_stored, store_group, sum_products
from discrimen.kernels.strips import (
    WIDTH,
    Floats,
    Strip,
    address_of,
    broadcast,
    element,
    fma,
    load,
    store,
    zero_if_missing,
)
from discrimen.kernels.tiles import Destination, read_tile, write_rows, write_tile


@kernel
def softmax_block(table: Matrix, output: Destination, scores: Floats, origin: Floats) -> None:
    for row in range(0, table.n_rows, WIDTH):
        read_tile(table, row, 0, table.n_columns, origin, scores)
        write_tile(scores, row, output)


@kernel
def linear_block(
    table: Matrix,
    output: Destination,
    scores: Floats,
    tile: Floats,
    centre: Floats,
    weights: Floats,
    empty: NDArray[np.intp],
) -> None:
    n_groups, n_features, _ = weights.shape
    # The next tile's rows are prefetched evenly over this tile's products.
    pace = -(-WIDTH * table.column_step // n_groups) if table.column_step < table.row_step else 0
    for row in range(0, table.n_rows, WIDTH):
        upcoming = cell_address(table, row + WIDTH, 0)
        for start in range(0, n_features, DEPTH):
            depth = min(DEPTH, n_features - start)
            read_tile(table, row, start, depth, centre, tile)
            for column in empty:  # A row with a value there is flagged.
                if start <= column < start + depth:
                    store(tile, column - start, zero_if_missing(load(tile, column - start)))
            for group in range(n_groups):
                first = (group * n_features + start) * GROUP
                sums = sum_products(tile, depth, weights, first, GROUP, upcoming, pace)
                if start:
                    sums = add_stored(sums, scores, group * GROUP)
                store_group(scores, group * GROUP, sums)
                upcoming += depth * pace
        write_tile(scores, row, output)


@subroutine
def _write_distances(scores: Floats, row: int, output: Destination) -> None:
    """Turn a tile's squared distances into scores, and write both."""
    write_rows(scores, output.distances, row)
    for k in range(len(output.slopes)):
        distance = load(scores, k)
        if len(output.rates):
            distance = log1p(distance * element(output.rates, k))
        store(scores, k, distance * -element(output.slopes, k))
    write_tile(scores, row, output)


@kernel
def diagonal_block(
    table: Matrix,
    output: Destination,
    scores: Floats,
    tile: Floats,
    origin: Floats,
    means: Floats,
    whiteners: Floats,
) -> None:
    n_classes, n_features = means.shape
    for row in range(0, table.n_rows, WIDTH):
        for start in range(0, n_features, DEPTH):
            depth = min(DEPTH, n_features - start)
            read_tile(table, row, start, depth, origin, tile)
            for k in range(n_classes):
                mean, whitener = means[k], whiteners[min(k, len(whiteners) - 1)]
                distance = broadcast(0.0)
                for j in range(depth):
                    white = (load(tile, j) - element(mean, start + j)) * element(whitener, start + j)
                    distance = fma(white, white, distance)
                store(scores, k, distance + load(scores, k) if start else distance)
        _write_distances(scores, row, output)


@inlined
def _whiten_group(
    centred: Floats, start: int, whitener: Floats, group_starts: NDArray[np.intp], group: int, white: Floats
) -> tuple[Group, bool]:
    """Carry a group of a packed triangle's sums, so far in `white`, through the columns from `start` on.

    The second result is whether that reaches the diagonal.
    """
    to_diagonal = (group + 1) * GROUP - start
    first = (group_starts[np.uintp(group)] + start) * GROUP
    upcoming = address_of(whitener, (group_starts[np.uintp(group + 1)] + start) * GROUP)
    sums = sum_products(centred, min(DEPTH, to_diagonal), whitener, first, GROUP, upcoming, 8 * GROUP)
    if start:
        sums = add_stored(sums, white, group * GROUP)
    return sums, to_diagonal <= DEPTH


@inlined
def _squared_distance(
    tile: Floats,
    mean: Floats,
    whitener: Floats,
    group_starts: NDArray[np.intp],
    centred: Floats,
    white: Floats,
) -> Strip:
    """``‖whitener @ (tile - mean)‖²`` for a packed lower triangle. `white` holds the unfinished sums."""
    n_features = len(mean)
    distance = broadcast(0.0)
    for start in range(0, n_features, DEPTH):
        for j in range(start, min(start + DEPTH, n_features)):
            store(centred, j - start, load(tile, j) - element(mean, j))
        for group in range(start // GROUP, len(group_starts) - 1):
            sums, is_finished = _whiten_group(centred, start, whitener, group_starts, group, white)
            if is_finished:
                a, b, c, d = sums
                distance = distance + fma(d, d, fma(c, c, fma(b, b, a * a)))
            else:
                store_group(white, group * GROUP, sums)
    return distance


@kernel
def triangular_block(
    table: Matrix,
    output: Destination,
    scores: Floats,
    tiles: Floats,
    centred: Floats,
    white: Floats,
    origin: Floats,
    means: Floats,
    whiteners: Floats,
    group_starts: NDArray[np.intp],
) -> None:
    """Take a batch of tiles through each class in turn, so that its whitener is fetched once for all."""
    n_classes, n_features = means.shape
    for row in range(0, table.n_rows, len(tiles) * WIDTH):
        n_tiles = min(len(tiles), -((row - table.n_rows) // WIDTH))
        for t in range(n_tiles):
            read_tile(table, row + t * WIDTH, 0, n_features, origin, tiles[t])
        for k in range(n_classes):
            for t in range(n_tiles):
                distance = _squared_distance(tiles[t], means[k], whiteners[k], group_starts, centred, white)
                store(scores[t], k, distance)
        for t in range(n_tiles):
            _write_distances(scores[t], row + t * WIDTH, output)


@inlined
def _two_distances(white: Floats, points: Floats, member: int) -> tuple[Strip, Strip]:
    """Squared, from two neighbours in a packed group of points. Four at once would not fit the registers."""
    a = b = broadcast(0.0)
    for i in range(len(points)):
        x = load(white, i)
        first, second = x - element(points, i * GROUP + member), x - element(points, i * GROUP + member + 1)
        a, b = fma(first, first, a), fma(second, second, b)
    return a, b


@kernel
def shared_block(
    table: Matrix,
    output: Destination,
    scores: Floats,
    tile: Floats,
    white: Floats,
    centre: Floats,
    whitener: Floats,
    group_starts: NDArray[np.intp],
    positions: Floats,
) -> None:
    """Whiten each tile once, and measure it from the whitened means, which are packed in groups."""
    n_groups, n_features, _ = positions.shape
    for row in range(0, table.n_rows, WIDTH):
        for start in range(0, n_features, DEPTH):
            read_tile(table, row, start, min(DEPTH, n_features - start), centre, tile)
            for group in range(start // GROUP, len(group_starts) - 1):
                sums, _ = _whiten_group(tile, start, whitener, group_starts, group, white)
                store_group(white, group * GROUP, sums)
        for group in range(n_groups):
            points = positions[group]
            store_group(
                scores, group * GROUP, _two_distances(white, points, 0) + _two_distances(white, points, 2)
            )
        _write_distances(scores, row, output)
