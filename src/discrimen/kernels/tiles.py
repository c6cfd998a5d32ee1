"""Bring `WIDTH` rows into a tile, and send their scores out.

A tile is transposed: strip j holds column j of each row. Every later step is then plain lane-by-lane
arithmetic, whatever the numbers of features and classes.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from discrimen.kernels.elementary import exp
from discrimen.kernels.jit import subroutine
from discrimen.kernels.matrices import (
    Matrix,
    cell_address,
    read_cell,
    read_columns,
    read_strip,
    write_cell,
    write_columns,
)
from discrimen.kernels.strips import (
    CACHE_LINE,
    LANES,
    WIDTH,
    Floats,
    broadcast,
    element,
    fma,
    load,
    maximum,
    prefetch,
    store,
)

_SHORT_ROW_BYTES = 256


class Destination(NamedTuple):
    """What becomes of the scores of a block of rows."""

    table: Matrix
    flags: NDArray[np.bool_]
    offsets: Floats
    slopes: Floats  # how each class's score falls with squared distance
    rates: Floats  # empty for normal classes
    normalise: bool
    limit: float  # finite
    allow_minus_infinity: bool
    distances: Matrix  # the squared distances behind quadratic scores; it has no rows if they are unwanted


@subroutine
def read_tile(table: Matrix, row: int, start: int, depth: int, centre: Floats, tile: Floats) -> None:
    """Fill `tile` with `depth` columns from `start` on, less their `centre`."""
    height = min(WIDTH, table.n_rows - row)
    if height == WIDTH and table.column_step == table.vector_step and depth >= LANES:
        # Short rows are over before the processor has guessed the next ones.
        if 0 < table.row_step <= _SHORT_ROW_BYTES:
            upcoming = cell_address(table, row + 2 * WIDTH, 0)
            for offset in range(0, WIDTH * table.row_step, CACHE_LINE):
                prefetch(upcoming + offset)
        for j in range(0, depth, LANES):
            first = min(j, depth - LANES)  # the last few columns overlap those before
            columns = read_columns(table, row, start + first)
            for lane in range(LANES):
                store(tile, first + lane, columns[lane] - element(centre, start + first + lane))
    elif height == WIDTH and table.row_step == table.vector_step:
        for j in range(depth):
            prefetch(cell_address(table, row + 2 * WIDTH, start + j))
            prefetch(cell_address(table, row + 2 * WIDTH + WIDTH // 2, start + j))
            store(
                tile, j, read_strip(table, cell_address(table, row, start + j)) - element(centre, start + j)
            )
    else:
        for j in range(depth):
            for lane in range(height):
                tile[j, lane] = read_cell(table, row + lane, start + j) - element(centre, start + j)


@subroutine
def write_tile(scores: Floats, row: int, output: Destination) -> None:
    """Add the offsets, normalise if asked, write and flag. `scores` has a strip per class and a spare one."""
    table = output.table
    n_classes = table.n_columns
    largest = broadcast(-np.inf)
    poison = broadcast(0.0)  # turns NaN on meeting anything that is not finite
    for k in range(n_classes):
        score = load(scores, k)
        if not output.allow_minus_infinity:
            poison = fma(score, 0.0, poison)
        score = score + element(output.offsets, k)
        largest = maximum(score, largest)
        store(scores, k, score)

    if output.normalise:
        for k in range(n_classes):
            store(scores, k, exp(load(scores, k) - largest))
        total = excess = broadcast(0.0)
        for k in range(n_classes):
            # Kahan's sum, or thousands of small shares would be rounded away beside the largest.
            addend = load(scores, k) - excess
            total, excess = total + addend, (total + addend) - total - addend
        poison = fma(total, 0.0, poison)
        scale = 1.0 / total
        for k in range(n_classes):
            store(scores, k, load(scores, k) * scale)

    store(scores, n_classes, largest + poison)
    for lane in range(min(WIDTH, table.n_rows - row)):
        output.flags[row + lane] = not abs(element(scores, n_classes * WIDTH + lane)) <= output.limit
    write_rows(scores, table, row)


@subroutine
def write_rows(tile: Floats, table: Matrix, row: int) -> None:
    """Copy a tile to as many rows of a table of floats as there are from `row` on."""
    height, n_columns = min(WIDTH, table.n_rows - row), table.n_columns
    if height == WIDTH and table.column_step == table.vector_step and n_columns >= LANES:
        for k in range(0, n_columns, LANES):
            write_columns(table, row, min(k, n_columns - LANES), tile)
    else:
        for lane in range(height):
            for k in range(n_columns):
                write_cell(table, row + lane, k, element(tile, k * WIDTH + lane))
