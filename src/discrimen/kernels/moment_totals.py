"""The compiled loops that merge the moments of some rows into the totals."""

from discrimen.kernels.jit import kernel, subroutine
from discrimen.kernels.moment_loops import (
    DIAGONAL,
    PER_CLASS,
    POOLED,
    Means,
    Subtotal,
    add_scatter,
    merge_mean,
)
from discrimen.kernels.products import DEPTH, GROUP
from discrimen.kernels.strips import WIDTH, Floats, element, fma, load, store

_MIRROR_BLOCK = 32


@subroutine
def _add_lower_triangle(strips: Floats, matrix: Floats) -> None:
    size = len(matrix)
    at = 0
    for left in range(0, size, WIDTH):
        for row in range(left, size):
            cells, index = matrix[row, left:], at + row - left
            if row >= left + WIDTH:
                store(cells, 0, load(cells, 0) + load(strips, index))
            else:
                for lane in range(row + 1 - left):
                    cells[lane] += element(strips, index * WIDTH + lane)
        at += -((left - size) // GROUP) * GROUP


@kernel
def merge_subtotal(subtotal: Subtotal, first_class: int, means: Means, scatter: Floats) -> None:
    """Merge `subtotal` into the totals. `scatter` holds (1, p) diagonals or (p, p) lower triangles."""
    n_classes, n_panels, _ = subtotal.means.high.shape
    filled = 0
    for k in range(n_classes):
        weight = subtotal.means.weight[k]
        for index in range(n_panels):
            at = k * n_panels + index
            high, low = load(subtotal.means.high, at), load(subtotal.means.low, at)
            step = merge_mean(means, first_class + k, index, weight, high, low)
            if subtotal.form == DIAGONAL:
                store(subtotal.scatter, at, fma(step, step, load(subtotal.scatter, at)))
            else:
                store(subtotal.panels[index], filled, step)
        means.weight[first_class + k] += weight

        if subtotal.form == DIAGONAL:
            for j in range(subtotal.n_features):
                scatter[first_class + k, 0, j] += element(subtotal.scatter[k], j)
            continue
        filled += 1
        is_complete = subtotal.form == PER_CLASS or k == n_classes - 1
        if is_complete or filled == DEPTH:
            add_scatter(subtotal, k, filled, 1, 0)
            filled = 0
        if is_complete:
            own, total = (0, 0) if subtotal.form == POOLED else (k, first_class + k)
            _add_lower_triangle(subtotal.scatter[own], scatter[total])


@kernel
def mirror(matrices: Floats) -> None:
    """Copy the lower triangles to the upper ones."""
    n_matrices, size, _ = matrices.shape
    for k in range(n_matrices):
        for left in range(0, size, _MIRROR_BLOCK):
            for row in range(min(left + _MIRROR_BLOCK, size)):
                for column in range(max(left, row + 1), min(left + _MIRROR_BLOCK, size)):
                    matrices[k, row, column] = element(matrices, (k * size + column) * size + row)
