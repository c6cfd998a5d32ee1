"""Looking values up in sorted tables, for which ONNX has no operator."""

import numpy as np

from discrimen.data.arrays import Floats
from discrimen.export.onnx.graph import Tensor


def step_function(x: Tensor, knots: Floats, *tables: Floats) -> list[Tensor]:
    """Each table's entry at the number of knots that are at most x, by bisection.

    `x` is (n_rows, m), `knots` (m, n) ascending and a table (m, n + 1). One line may serve every column.
    """
    n_lines, n_knots = knots.shape
    width = 1 << n_knots.bit_length()

    def flat(lines: Floats) -> Floats:
        return np.pad(lines, ((0, 0), (0, width - lines.shape[1])), constant_values=np.nan).ravel()

    position = x.graph.apply("Expand", np.arange(n_lines) * width, x.apply("Shape"))
    for power in reversed(range(n_knots.bit_length())):
        probe = position + ((1 << power) - 1)
        position = (probe.pick_from(flat(knots)) <= x).choose(probe + 1, position)
    return [position.pick_from(flat(table)) for table in tables]


def interpolate(x: Tensor, knots: Floats, heights: Floats) -> Tensor:
    """`numpy.interp` of finite values or NaN, with lines as `step_function` takes them."""
    runs = np.diff(knots)
    slopes = np.divide(np.diff(heights), runs, out=np.zeros(runs.shape), where=runs > 0)
    starts = (np.pad(values, ((0, 0), (1, 0)), "edge") for values in (knots, heights))
    knot, height, slope = step_function(x, knots, *starts, np.pad(slopes, ((0, 0), (1, 1))))
    return height + slope * (x - knot)
