"""The compiled loop that weighs a tile of rows against every landmark, without keeping the similarities."""

from llvmlite import ir

from discrimen.kernels.elementary import exp
from discrimen.kernels.jit import inlined, kernel
from discrimen.kernels.matrices import Matrix
from discrimen.kernels.strips import (
    LANES,
    VECTOR,
    WIDTH,
    Floats,
    Strip,
    broadcast,
    call_llvm,
    element,
    fma,
    lanewise,
    load,
    store,
)
from discrimen.kernels.tiles import Destination, read_tile, write_tile


@lanewise
def _size(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
    return call_llvm(builder, f"llvm.fabs.v{LANES}f64", VECTOR, x)


@lanewise
def _add_if_unlike(
    builder: ir.IRBuilder, x: ir.Value, y: ir.Value, weight: ir.Value, total: ir.Value
) -> ir.Value:
    return builder.select(builder.fcmp_unordered("!=", x, y), builder.fadd(total, weight), total)


@inlined
def _distances(tile: Floats, points: Floats, first: int, n_ordered: int) -> tuple[Strip, Strip]:
    """To two landmarks at once, which halves the loads."""
    n_axes = points.shape[1]
    a = b = broadcast(0.0)
    for j in range(n_ordered):
        x, weight = load(tile, j), load(tile, n_axes + j)
        a = fma(_size(x - element(points, first * n_axes + j)), weight, a)
        b = fma(_size(x - element(points, (first + 1) * n_axes + j)), weight, b)
    for j in range(n_ordered, n_axes):
        x, weight = load(tile, j), load(tile, n_axes + j)
        a = _add_if_unlike(x, element(points, first * n_axes + j), weight, a)
        b = _add_if_unlike(x, element(points, (first + 1) * n_axes + j), weight, b)
    return a, b


@kernel
def landmark_block(
    table: Matrix,
    output: Destination,
    scores: Floats,
    tile: Floats,
    origin: Floats,
    points: Floats,
    n_ordered: int,
    coefficients: Floats,
) -> None:
    """A row of `table` holds its coordinates, then their weights. The landmarks are even in number."""
    n_landmarks, n_classes = coefficients.shape
    for row in range(0, table.n_rows, WIDTH):
        read_tile(table, row, 0, table.n_columns, origin, tile)
        for k in range(n_classes):
            store(scores, k, 0.0)
        for first in range(0, n_landmarks, 2):
            a, b = _distances(tile, points, first, n_ordered)
            a, b = exp(0.0 - a), exp(0.0 - b)
            for k in range(n_classes):
                total = fma(a, element(coefficients, first * n_classes + k), load(scores, k))
                store(scores, k, fma(b, element(coefficients, (first + 1) * n_classes + k), total))
        write_tile(scores, row, output)
