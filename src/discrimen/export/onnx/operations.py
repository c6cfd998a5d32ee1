"""Operations that take several ONNX nodes: loops, branches, searches in sorted tables, and the softmax.

The values that pass through a loop or a branch are float64.
"""

from collections.abc import Callable, Sequence

import numpy as np
from onnx import TensorProto

from discrimen.export.onnx.graph import Tensor
from discrimen.rows.arrays import Floats

_Branch = Callable[[], Sequence[Tensor]]

_INTEGER = TensorProto.INT64
_BOOLEAN = TensorProto.BOOL
_FLOAT = TensorProto.DOUBLE
# A block's temporaries hold about this many cells each.
_BLOCK_CELLS = 1 << 17


def repeat(step: Callable[..., Sequence[Tensor]], times: Tensor | int, *state: Tensor) -> list[Tensor]:
    """The state after some turns of `step`, which takes the turn's number and the state."""
    graph = state[0].graph
    state_types = [_FLOAT] * len(state)

    def take_turn(turn: Tensor, go_on: Tensor, *now: Tensor) -> list[Tensor]:
        return [go_on, *step(turn, *now)]

    body = graph.body(take_turn, [_INTEGER, _BOOLEAN, *state_types], [_BOOLEAN, *state_types])
    return graph.control("Loop", [times, True, *state], len(state), body=body)


def either(condition: Tensor, if_true: _Branch, if_false: _Branch, n_results: int) -> list[Tensor]:
    """The results of one branch. The other does not run."""
    graph = condition.graph
    result_types = [_FLOAT] * n_results
    then_branch = graph.body(if_true, [], result_types)
    else_branch = graph.body(if_false, [], result_types)
    return graph.control("If", [condition], n_results, then_branch=then_branch, else_branch=else_branch)


def by_blocks(work: Callable[..., Tensor], cells_per_row: int, *tables: Tensor) -> Tensor:
    """The result of `work` on the tables, found a few rows at a time so that its temporaries stay small."""
    graph = tables[0].graph
    n_rows = tables[0].length()
    most_rows = max(1, _BLOCK_CELLS // cells_per_row)
    # Division of integers rounds down, and both of these must round up.
    n_blocks = ((n_rows + (most_rows - 1)) / most_rows).apply("Max", 1)
    block_rows = (n_rows + n_blocks - 1) / n_blocks
    offsets = graph.apply("Range", 0, block_rows, 1)

    def of_block(turn: Tensor, go_on: Tensor) -> list[Tensor]:
        # Blocks must be of one size, so the last row may be repeated.
        rows = (offsets + turn * block_rows).apply("Min", n_rows - 1)
        return [go_on, work(*map(rows.pick_from, tables))]

    body = graph.body(of_block, [_INTEGER, _BOOLEAN], [_BOOLEAN, _FLOAT])
    (blocks,) = graph.control("Loop", [n_blocks, True], 1, body=body)
    with_repeats = blocks.apply("Flatten", axis=2)
    return with_repeats.apply("Slice", [0], n_rows.with_axis(0), [0])


def redo_where(needed: Tensor, results: Tensor, rows: Tensor, work: Callable[[Tensor], Tensor]) -> Tensor:
    """`results`, but from `work` on those `rows` that `needed` marks. It runs only if there are some."""
    positions = needed.without_axis(1).apply("NonZero").without_axis(0)

    def redone() -> list[Tensor]:
        new_results = work(positions.pick_from(rows))
        return [results.apply("ScatterND", positions.with_axis(1), new_results)]

    return either(positions.length() > 0, redone, lambda: [results], n_results=1)[0]


def redo_incomplete(results: Tensor, rows: Tensor, work: Callable[[Tensor], Tensor]) -> Tensor:
    """`results`, but from `work` for the rows that are not all finite."""
    return redo_where(~rows.all_finite(), results, rows, work)


def step_function(x: Tensor, knots: Floats, *tables: Floats) -> list[Tensor]:
    """Each table's entry at the number of knots that are at most x, by bisection.

    `x` is (n_rows, m), `knots` (m, n) ascending and a table (m, n + 1). One line may serve every column.
    """
    n_lines, n_knots = knots.shape
    n_halvings = n_knots.bit_length()
    width = 2**n_halvings

    def flat(lines: Floats) -> Floats:
        # No x reaches a knot of NaN, so the search never ends in the padding.
        padding = ((0, 0), (0, width - lines.shape[1]))
        return np.pad(lines, padding, constant_values=np.nan).ravel()

    flat_knots = flat(knots)
    position = x.graph.apply("Expand", np.arange(n_lines) * width, x.apply("Shape"))
    for power in reversed(range(n_halvings)):
        probe = position + (2**power - 1)
        is_reached = probe.pick_from(flat_knots) <= x
        position = is_reached.choose(probe + 1, position)
    return [position.pick_from(flat(table)) for table in tables]


def interpolate(x: Tensor, knots: Floats, heights: Floats) -> Tensor:
    """`numpy.interp` of finite values or NaN, with lines as `step_function` takes them."""
    runs = np.diff(knots)
    slopes = np.divide(np.diff(heights), runs, out=np.zeros(runs.shape), where=runs > 0)
    # A level segment goes before the first knot, and another after the last.
    start_knots = np.pad(knots, ((0, 0), (1, 0)), "edge")
    start_heights = np.pad(heights, ((0, 0), (1, 0)), "edge")
    slopes = np.pad(slopes, ((0, 0), (1, 1)))
    knot, height, slope = step_function(x, knots, start_knots, start_heights, slopes)
    return height + slope * (x - knot)


def softmax_nodes(scores: Tensor) -> Tensor:
    powers = (scores - scores.max()).exp()
    return powers / powers.sum()


def log_softmax_nodes(scores: Tensor) -> Tensor:
    """ONNX Runtime's own LogSoftmax passes through float32."""
    shifted = scores - scores.max()
    return shifted - shifted.exp().sum().log()
