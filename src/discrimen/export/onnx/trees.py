"""Trees as graph nodes: their inputs are binned, and ONNX's own tree operator reads the bins."""

from typing import Any

import numpy as np

from discrimen.classifier.trees import LAST_BIN, Forest, Trees
from discrimen.export.onnx.cells import GraphCells
from discrimen.export.onnx.codings import look_up_nodes
from discrimen.export.onnx.graph import ML_DOMAIN, Tensor, side_by_side


def tree_scores(part: Trees, cells: GraphCells) -> Tensor:
    inputs = part.inputs
    groups = [cells.numbers.columns(inputs.numeric)] if len(inputs.numeric) else []
    groups += [look_up_nodes(each.table, each.coding, cells, np.nan) for each in inputs.encodings]
    values = side_by_side(groups)
    below = [(values.columns([i]) > edges).as_floats().sum() for i, edges in enumerate(part.edges)]
    known = values.is_number()
    bins = side_by_side(below) + 1.0
    mirrored = side_by_side([known.choose(each, 0.0) for each in (bins, LAST_BIN + 1.0 - bins)])
    attributes = _attributes(part.forest) | {"n_targets": part.n_classes}
    sums = mirrored.apply("TreeEnsembleRegressor", domain=ML_DOMAIN, **attributes).as_floats()
    return sums * known.as_floats().max()


def _attributes(forest: Forest) -> dict[str, Any]:
    """Split j is node j, and the leaves follow. A row meets next the first later split of its leaf."""
    n_trees, n_splits = forest.cuts.shape
    trees, n_nodes = np.arange(n_trees), 2 * n_splits + 1
    next_node = np.tile(np.arange(n_splits, n_nodes), (n_trees, 1))
    moved, stayed, inputs, cuts = np.zeros((4, n_trees, n_nodes), int)
    for j in reversed(range(n_splits)):
        moved[:, j], stayed[:, j] = next_node[:, j + 1], next_node[trees, forest.leaves[:, j]]
        next_node[trees, forest.leaves[:, j]] = j
    inputs[:, :n_splits], cuts[:, :n_splits] = forest.inputs, forest.cuts
    arrays = {
        "nodes_treeids": trees.repeat(n_nodes),
        "nodes_nodeids": np.tile(np.arange(n_nodes), n_trees),
        "nodes_modes": np.tile(np.repeat(["BRANCH_GT", "LEAF"], [n_splits, n_splits + 1]), n_trees),
        "nodes_featureids": inputs,
        "nodes_values": cuts.astype(float),
        "nodes_truenodeids": moved,
        "nodes_falsenodeids": stayed,
        "target_treeids": trees.repeat(n_splits + 1),
        "target_nodeids": np.tile(np.arange(n_splits, n_nodes), n_trees),
        "target_ids": forest.classes.repeat(n_splits + 1),
        "target_weights": forest.values,
    }
    return {name: array.ravel().tolist() for name, array in arrays.items()}
