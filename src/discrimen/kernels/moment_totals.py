"""The compiled loops that merge the moments of some rows into the totals."""

from discrimen.kernels.jit import kernel, subroutine
from discrimen.kernels.moment_loops import DIAGONAL, PER_CLASS, POOLED, Means, Part, add_scatter, merge_mean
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
def merge_part(part: Part, first_class: int, means: Means, scatter: Floats) -> None:
    """Merge `part` into the totals. `scatter` holds (1, p) diagonals or (p, p) lower triangles."""
    n_classes, n_panels, _ = part.means.high.shape
    filled = 0
    for k in range(n_classes):
        weight = part.means.weight[k]
        for index in range(n_panels):
            at = k * n_panels + index
            high, low = load(part.means.high, at), load(part.means.low, at)
            gap = merge_mean(means, first_class + k, index, weight, high, low)
            if part.form == DIAGONAL:
                store(part.scatter, at, fma(gap, gap, load(part.scatter, at)))
            else:
                store(part.panels[index], filled, gap)
        means.weight[first_class + k] += weight

        if part.form == DIAGONAL:
            for j in range(part.n_features):
                scatter[first_class + k, 0, j] += element(part.scatter[k], j)
            continue
        filled += 1
        is_complete = part.form == PER_CLASS or k == n_classes - 1
        if is_complete or filled == DEPTH:
            add_scatter(part, k, filled, 1, 0)
            filled = 0
        if is_complete:
            own, total = (0, 0) if part.form == POOLED else (k, first_class + k)
            _add_lower_triangle(part.scatter[own], scatter[total])


@kernel
def mirror(matrices: Floats) -> None:
    """Copy the lower triangles to the upper ones."""
    n_matrices, size, _ = matrices.shape
    for k in range(n_matrices):
        for left in range(0, size, _MIRROR_BLOCK):
            for row in range(min(left + _MIRROR_BLOCK, size)):
                for column in range(max(left, row + 1), min(left + _MIRROR_BLOCK, size)):
                    matrices[k, row, column] = element(matrices, (k * size + column) * size + row)
