"""The automatic model's flexible parts as graph nodes: boosted trees, and kernel ridge on landmarks."""

import math
from typing import Any

import numpy as np

from discrimen.classifier.kernel_ridge import KNEE, LEAST_KNOWN_SHARE, Coordinates, KernelRidge
from discrimen.classifier.trees import LAST_BIN, Forest, Trees
from discrimen.export.onnx.coding_nodes import look_up_nodes
from discrimen.export.onnx.graph import ML_DOMAIN, Tensor, side_by_side
from discrimen.export.onnx.graph_cells import GraphCells
from discrimen.export.onnx.operations import by_blocks, interpolate
from discrimen.rows.arrays import Floats

_FLOAT32_BITS = 24
# A leaf keeps this many bits, counted from the largest leaf's first, which is about 12 digits.
_LEAF_BITS = 40


def tree_scores(part: Trees, cells: GraphCells) -> Tensor:
    """The inputs are binned here, in float64, since ONNX's tree operator has only float32 thresholds."""
    blocks = []
    if len(part.inputs.numeric):
        blocks.append(cells.numbers.columns(part.inputs.numeric))
    for encoding in part.inputs.encodings:
        blocks.append(look_up_nodes(encoding.table, encoding.coding, cells, otherwise=np.nan))
    inputs = side_by_side(blocks)
    is_known = inputs.is_number()

    edges_below = [(inputs.columns([j]) > edges).as_floats().sum() for j, edges in enumerate(part.edges)]
    bins = side_by_side(edges_below) + 1.0
    mirrors = LAST_BIN + 1.0 - bins
    # A missing value has bin 0 in both.
    both = side_by_side([is_known.choose(bins, 0.0), is_known.choose(mirrors, 0.0)])

    digits, place_values = _as_digits(part.forest)
    n_places = len(place_values)
    sums = both.apply(
        "TreeEnsembleRegressor",
        domain=ML_DOMAIN,
        n_targets=part.n_classes * n_places,
        **_tree_attributes(part.forest, digits),
    )
    # Each class's digits, times their place values, add up to its score in float64.
    from_digits = np.kron(np.eye(part.n_classes), place_values)
    scores = sums.as_floats().times(from_digits, transposed=True)
    knows_any = is_known.as_floats().max()
    return scores * knows_any


def _as_digits(forest: Forest) -> tuple[Floats, Floats]:
    """The leaves' values as whole digits (n_trees, n_leaves, n_places), and the value of each place.

    The tree operator adds in float32. The base is so small that all the trees' digits add up exactly in it.
    """
    most_trees = int(np.bincount(forest.classes).max())
    digit_bits = _FLOAT32_BITS - most_trees.bit_length()
    _, top_bit = np.frexp(np.abs(forest.values).max())
    n_places = math.ceil(_LEAF_BITS / digit_bits)
    place_values = 2.0 ** (top_bit - digit_bits * np.arange(1, n_places + 1))

    digits = []
    remainders = forest.values.astype(np.float64)
    for place_value in place_values:
        digits.append(np.round(remainders / place_value))
        remainders -= digits[-1] * place_value
    return np.stack(digits, axis=-1), place_values


def _tree_attributes(forest: Forest, digits: Floats) -> dict[str, Any]:
    """The forest as linked nodes. Split j is node j of its tree, and the leaves follow the splits."""
    n_trees, n_splits = forest.cuts.shape
    n_leaves = n_splits + 1
    n_nodes = n_splits + n_leaves
    trees = np.arange(n_trees)
    leaf_nodes = np.arange(n_splits, n_nodes)

    # A row in some leaf next meets the first later split of that leaf, so the splits are linked last first.
    next_node_of_leaf = np.tile(leaf_nodes, (n_trees, 1))
    if_moved = np.zeros((n_trees, n_nodes), int)
    if_not_moved = np.zeros((n_trees, n_nodes), int)
    for j in reversed(range(n_splits)):
        divided = forest.leaves[:, j]
        if_moved[:, j] = next_node_of_leaf[:, j + 1]
        if_not_moved[:, j] = next_node_of_leaf[trees, divided]
        next_node_of_leaf[trees, divided] = j

    # Each class has a target for each place of the digits.
    n_places = digits.shape[-1]
    targets = forest.classes[:, None].astype(int) * n_places + np.arange(n_places)
    for_leaves = ((0, 0), (0, n_leaves))
    arrays = {
        "nodes_treeids": trees.repeat(n_nodes),
        "nodes_nodeids": np.tile(np.arange(n_nodes), n_trees),
        "nodes_modes": np.tile(np.repeat(["BRANCH_GT", "LEAF"], [n_splits, n_leaves]), n_trees),
        "nodes_featureids": np.pad(forest.inputs, for_leaves),
        "nodes_values": np.pad(forest.cuts, for_leaves).astype(float),
        "nodes_truenodeids": if_moved,
        "nodes_falsenodeids": if_not_moved,
        "target_treeids": np.broadcast_to(trees[:, None, None], digits.shape),
        "target_nodeids": np.broadcast_to(leaf_nodes[:, None], digits.shape),
        "target_ids": np.broadcast_to(targets[:, None, :], digits.shape),
        "target_weights": digits,
    }
    return {name: array.ravel().tolist() for name, array in arrays.items()}


def kernel_ridge_scores(part: KernelRidge, cells: GraphCells) -> Tensor:
    coordinates = _coordinates(part.coordinates, cells)
    is_known = coordinates.is_number()
    known = is_known.as_floats()
    # The coordinates that a row has are weighted up, to make good the share of those that it lacks.
    lacking_share = (1.0 - known).times(part.shares[:, None])
    known_share = (1.0 - lacking_share).apply("Max", LEAST_KNOWN_SHARE)
    sums = _landmark_sums(part, is_known.choose(coordinates, 0.0), known * part.weights / known_share)

    estimate = sums + part.training_priors
    softened = (estimate + (estimate * estimate + KNEE**2).apply("Sqrt")) / (2 * part.training_priors)
    logs = sums * part.slopes[0] + softened.log() * part.slopes[1] + part.offsets
    return (known.sum() > 0.0).choose(logs, 0.0)


def _coordinates(mapping: Coordinates, cells: GraphCells) -> Tensor:
    """(n_rows, n_coordinates), with NaN where a row has no value."""
    blocks = []
    if len(mapping.numeric):
        blocks.append(interpolate(cells.numbers.columns(mapping.numeric), mapping.knots, mapping.heights))
    for column in mapping.categorical.tolist():
        category = cells.categories[column]
        blocks.append(category.is_known().choose(category.codes.as_floats(), np.nan))
    for column in mapping.informative.tolist():
        if_empty = cells.is_missing(column).choose(1.0, np.nan)
        blocks.append(cells.is_known(column).choose(0.0, if_empty))
    return side_by_side(blocks)


def _landmark_sums(part: KernelRidge, coordinates: Tensor, weights: Tensor) -> Tensor:
    """(n_rows, n_classes) Σ_l coefficient_lk·exp(−D(x, l)) + intercept_k, with each row's own weights."""
    is_ordered = np.arange(len(part.weights)) < len(part.coordinates.numeric)

    def of_block(rows: Tensor, weights: Tensor) -> Tensor:
        differences = (rows.with_axis(2) - part.points.T).apply("Abs")
        if not is_ordered.all():
            # Any two different codes are 1 apart.
            differences = differences.apply("Min", np.where(is_ordered, np.inf, 1.0)[:, None])
        exponents = (-weights).with_axis(1).apply("MatMul", differences).without_axis(1)
        return exponents.exp().times(part.coefficients)

    return by_blocks(of_block, part.points.size, coordinates, weights) + part.intercepts
