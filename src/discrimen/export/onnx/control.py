"""Loops and branches in a graph. The values that pass through them are float64."""

from collections.abc import Callable, Sequence

from onnx import GraphProto, TensorProto, helper

from discrimen.export.onnx.graph import Tensor

_Branch = Callable[[], Sequence[Tensor]]

_INTEGER, _BOOLEAN, _FLOAT = TensorProto.INT64, TensorProto.BOOL, TensorProto.DOUBLE
# A block's temporaries hold about this many cells each.
_BLOCK_CELLS = 1 << 17


def repeat(step: Callable[..., Sequence[Tensor]], times: Tensor | int, *state: Tensor) -> list[Tensor]:
    """The last state. `step` takes the turn's number and the state, and gives the next state."""
    graph, kinds = state[0].graph, [_BOOLEAN] + [_FLOAT] * len(state)
    body = graph.body(lambda turn, go_on, *now: [go_on, *step(turn, *now)], [_INTEGER, *kinds], kinds)
    return graph.control("Loop", [times, True, *state], len(state), body=body)


def either(condition: Tensor, if_true: _Branch, if_false: _Branch, n_results: int) -> list[Tensor]:
    """The results of one branch. The other does not run."""
    graph = condition.graph
    first, second = (graph.body(branch, [], [_FLOAT] * n_results) for branch in (if_true, if_false))
    return graph.control("If", [condition], n_results, then_branch=first, else_branch=second)


def by_blocks(work: Callable[..., Tensor], cells_per_row: int, *tables: Tensor) -> Tensor:
    """`work` on a few rows of the tables at a time, so that its temporaries stay small."""
    graph, n_rows, most = tables[0].graph, tables[0].length(), max(1, _BLOCK_CELLS // cells_per_row)
    n_blocks = ((n_rows + (most - 1)) / most).apply("Max", 1)
    offsets = graph.apply("Range", 0, (n_rows + n_blocks - 1) / n_blocks, 1)

    def of_block(turn: Tensor, go_on: Tensor) -> list[Tensor]:
        # Blocks must be of one size, so the last row may be repeated.
        rows = (offsets + turn * offsets.length()).apply("Min", n_rows - 1)
        return [go_on, work(*map(rows.pick_from, tables))]

    body = graph.body(of_block, [_INTEGER, _BOOLEAN], [_BOOLEAN, _FLOAT])
    (blocks,) = graph.control("Loop", [n_blocks, True], 1, body=body)
    return blocks.apply("Flatten", axis=2).apply("Slice", [0], n_rows.with_axis(0), [0])


def redo_incomplete(results: Tensor, rows: Tensor, work: Callable[[Tensor], Tensor]) -> Tensor:
    """`results`, but from `work` for the rows that are not all finite. It runs only if there are some."""
    positions = (~rows.all_finite()).without_axis(1).apply("NonZero").without_axis(0)

    def redone() -> list[Tensor]:
        return [results.apply("ScatterND", positions.with_axis(1), work(positions.pick_from(rows)))]

    return either(positions.length() > 0, redone, lambda: [results], n_results=1)[0]


def as_branches(results: Sequence[Tensor], kinds: Sequence[int]) -> dict[str, GraphProto]:
    """For an If: the whole graph of `results`, which have these element types, and a branch of empty ones."""
    graph = results[0].graph
    outputs = [
        helper.make_tensor_value_info(r.name, kind, None) for r, kind in zip(results, kinds, strict=True)
    ]
    empty = [
        helper.make_node("Constant", [], [result.name], value=helper.make_tensor("", kind, [0], []))
        for result, kind in zip(results, kinds, strict=True)
    ]
    return {
        "then_branch": helper.make_graph(
            graph.nodes, "discrimen", [], outputs, list(graph.constants.values())
        ),
        "else_branch": helper.make_graph(empty, "never", [], outputs),
    }
