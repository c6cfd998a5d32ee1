"""Sums of similarities to landmarks, a tile of rows at a time, without keeping the similarities.

Along the first `n_ordered` coordinates a difference counts by its size, and along the others as 1.
"""

import numpy as np
from llvmlite import ir
from numpy.typing import NDArray

from discrimen.kernels.elementary import exp
from discrimen.kernels.jit import inlined, kernel
from discrimen.kernels.matrices import Matrix
from discrimen.kernels.scores import Plan
from discrimen.kernels.strips import (
    WIDTH,
    Floats,
    Strip,
    absolute,
    broadcast,
    element,
    fma,
    lanewise,
    load,
    maximum,
    new_strips,
    store,
)
from discrimen.kernels.tiles import Destination, read_tile, write_tile

_MULTIPLY_ADDS_PER_COORDINATE = 3
_MULTIPLY_ADDS_PER_EXP = 25


def landmark_plan(points: Floats, n_ordered: int, coefficients: Floats, unlike: Floats | None = None) -> Plan:
    """The scores Σ_l coefficients[l, k]·s_l, for points (m, d) and coefficients (m, K).

    s_l = exp(−Σ_j w_j·|x_j − points[l, j]|), of rows that hold x and then w. With `unlike` (d,), they hold x
    alone, and s_l = Π_j min(x_j, points[l, j]), where an unordered coordinate gives 1 or else unlike[j].
    There x is at least 1, so a coordinate where a landmark has 1 is skipped.
    """
    (n_landmarks, n_coordinates), n_classes = points.shape, coefficients.shape[1]
    factors = np.array(() if unlike is None else unlike, np.float64)
    if (
        len(coefficients) != n_landmarks
        or n_ordered > n_coordinates
        or len(factors) not in (0, n_coordinates)
    ):
        raise ValueError("The landmarks and their coefficients do not fit each other.")
    to_even, width = ((0, n_landmarks % 2), (0, 0)), 2 * n_coordinates - len(factors)
    paired = [np.ascontiguousarray(np.pad(each, to_even), np.float64) for each in (points, coefficients)]
    cost = n_landmarks * (_MULTIPLY_ADDS_PER_COORDINATE * n_coordinates + _MULTIPLY_ADDS_PER_EXP + n_classes)
    # For each pair, the coordinates that matter come first, and their number last.
    matter = (paired[0][:, :n_ordered] != 1).reshape(len(paired[0]) // 2, 2, n_ordered).any(axis=1)
    lists = np.column_stack([np.argsort(~matter, kind="stable"), matter.sum(axis=1)])
    model = np.zeros(width), *paired, n_ordered, factors, np.ascontiguousarray(lists, np.intp)
    return Plan(landmark_block, [(n_classes + 1,), (width,)], model, n_classes, width, cost)


def interpolate(values: Floats, knots: Floats, heights: Floats) -> Floats:
    """`numpy.interp` of each line of values (m, n_rows), through its own knots and heights (m, n_knots)."""
    strips = new_strips(len(knots), -(-values.shape[1] // WIDTH))
    found = strips.reshape(len(knots), strips.shape[1] * WIDTH)[:, : values.shape[1]]
    found[:] = values
    knots, heights = np.array([knots, heights], np.float64)
    _interpolate(strips, knots, heights, np.empty(knots.shape[1]))
    return found


@kernel
def _interpolate(strips: Floats, knots: Floats, heights: Floats, slopes: Floats) -> None:
    """Adding up every segment's rise is faster than searching for the right one."""
    for j in range(len(knots)):
        line = knots[j]
        for i in range(len(line) - 1):
            run = line[i + 1] - line[i]
            slopes[i] = (heights[j, i + 1] - heights[j, i]) / run if run else 0.0
        for at in range(strips.shape[1]):
            x, height = load(strips[j], at), broadcast(heights[j, 0])
            for i in range(len(line) - 1):
                along = _least(element(line, i + 1), maximum(element(line, i), x)) - element(line, i)
                height = fma(along, element(slopes, i), height)
            store(strips[j], at, height)


@lanewise
def _least(builder: ir.IRBuilder, x: ir.Value, y: ir.Value) -> ir.Value:
    return builder.select(builder.fcmp_ordered("<", x, y), x, y)


@lanewise
def _if_unlike(builder: ir.IRBuilder, x: ir.Value, y: ir.Value, then: ir.Value, other: ir.Value) -> ir.Value:
    return builder.select(builder.fcmp_unordered("!=", x, y), then, other)


# Each of these takes the landmarks `first` and `first + 1` at once, which halves the loads.


@inlined
def _by_distance(tile: Floats, points: Floats, first: int, n_ordered: int) -> tuple[Strip, Strip]:
    width = points.shape[1]
    a = b = broadcast(0.0)
    for j in range(n_ordered):
        x, weight = load(tile, j), load(tile, width + j)
        a = fma(absolute(x - element(points, first * width + j)), weight, a)
        b = fma(absolute(x - element(points, (first + 1) * width + j)), weight, b)
    for j in range(n_ordered, width):
        x, weight = load(tile, j), load(tile, width + j)
        a = _if_unlike(x, element(points, first * width + j), a + weight, a)
        b = _if_unlike(x, element(points, (first + 1) * width + j), b + weight, b)
    return exp(0.0 - a), exp(0.0 - b)


@inlined
def _by_product(
    tile: Floats, points: Floats, first: int, lists: NDArray[np.intp], unlike: Floats
) -> tuple[Strip, Strip]:
    width, pair, n_ordered = points.shape[1], np.uintp(first >> 1), lists.shape[1] - 1
    a = b = broadcast(1.0)
    for i in range(lists[pair, np.uintp(n_ordered)]):
        j = lists[pair, np.uintp(i)]
        x = load(tile, j)
        a = a * _least(x, element(points, first * width + j))
        b = b * _least(x, element(points, (first + 1) * width + j))
    for j in range(n_ordered, width):
        x, factor = load(tile, j), element(unlike, j)
        a = _if_unlike(x, element(points, first * width + j), a * factor, a)
        b = _if_unlike(x, element(points, (first + 1) * width + j), b * factor, b)
    return a, b


@kernel
def landmark_block(
    table: Matrix,
    output: Destination,
    scores: Floats,
    tile: Floats,
    origin: Floats,
    points: Floats,
    coefficients: Floats,
    n_ordered: int,
    unlike: Floats,
    lists: NDArray[np.intp],
) -> None:
    n_landmarks, n_classes = coefficients.shape
    for row in range(0, table.n_rows, WIDTH):
        read_tile(table, row, 0, table.n_columns, origin, tile)
        for k in range(n_classes):
            store(scores, k, 0.0)
        for first in range(0, n_landmarks, 2):
            if len(unlike):
                a, b = _by_product(tile, points, first, lists, unlike)
            else:
                a, b = _by_distance(tile, points, first, n_ordered)
            for k in range(n_classes):
                total = fma(a, element(coefficients, first * n_classes + k), load(scores, k))
                store(scores, k, fma(b, element(coefficients, (first + 1) * n_classes + k), total))
        write_tile(scores, row, output)
