"""How to read trees and their inputs."""

import numpy as np

from discrimen.classifier.codings import Coding
from discrimen.classifier.tree_inputs import Encoding, TreeInputs
from discrimen.classifier.trees import LAST_BIN, Forest, Trees
from discrimen.model_file.archive import require
from discrimen.model_file.entry import Codec, Entry
from discrimen.rows.arrays import Indices


def _encoding(entry: Entry) -> Encoding:
    coding = entry.part("coding", Coding)
    # Release 3 wrote NaN for a level seen once, which its trees take as a missing value.
    return Encoding(coding, entry.array("table", coding.n_codes, None, allow_nan=True))


def _inputs(entry: Entry) -> TreeInputs:
    numeric = entry.columns("numeric", entry.features.n_numeric)
    return TreeInputs(numeric, entry.parts("encodings", Encoding))


def _positions(entry: Entry, key: str, shape: tuple[int, ...], among: int | Indices) -> Indices:
    values = entry.array(key, *shape)
    require(((values % 1 == 0) & (values >= 0) & (values < among)).all(), f"{key!r} is out of range")
    return values.astype(np.intp)


def _forest(entry: Entry) -> Forest:
    values = entry.array("values", None, None)
    n_trees, n_leaves = values.shape
    require(n_trees and 1 < n_leaves <= LAST_BIN + 1, "its trees are empty or too large")
    shape = (n_trees, n_leaves - 1)
    leaves_before_split = np.arange(1, n_leaves)
    return Forest(
        _positions(entry, "classes", (n_trees,), entry.n_classes),
        _positions(entry, "leaves", shape, leaves_before_split).astype(np.uint8),
        _positions(entry, "inputs", shape, 2**31),
        _positions(entry, "cuts", shape, LAST_BIN + 1).astype(np.uint8),
        values,
    )


def _trees(entry: Entry) -> Trees:
    inputs = entry.part("inputs", TreeInputs)
    forest = entry.part("forest", Forest)
    edges = entry.array("edges", len(inputs.columns), None)
    in_order = 0 < edges.shape[1] < LAST_BIN and (edges[:, 1:] >= edges[:, :-1]).all()
    require(in_order, "its bins are out of order")
    fits = forest.inputs.max() < 2 * len(edges) and entry.take("n_classes") == entry.n_classes
    require(fits, "its trees do not fit their inputs or its classes")
    return Trees(inputs, edges, forest, entry.n_classes)


TREE_CODECS = {
    "encoding": Codec(Encoding, "coding table", _encoding),
    "tree_inputs": Codec(TreeInputs, "numeric encodings", _inputs),
    "forest": Codec(Forest, "classes leaves inputs cuts values", _forest),
    "trees": Codec(Trees, "inputs edges forest n_classes", _trees),
}
