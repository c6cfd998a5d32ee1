"""How to read trees, their inputs and free text. The kernel trusts every position that is checked here."""

import numpy as np

from discrimen.classifier.codings import Coding
from discrimen.classifier.tree_inputs import Encoding, TreeInputs
from discrimen.classifier.trees import LAST_BIN, Forest, Trees
from discrimen.classifier.words import HASH_BITS, Words
from discrimen.data.arrays import Indices
from discrimen.io.model_file.archive import require
from discrimen.io.model_file.entry import Codec, Entry


def _words(entry: Entry) -> Words:
    features, terms = entry.features, entry.columns("terms", 2**HASH_BITS)
    column = int(entry.number("column", features.n_columns - 1))
    require(terms.size and features.columns[column] in features.texts, "its words are of no free text")
    n_ratios = entry.n_classes - 1
    return Words(
        column, terms, entry.array("coefficients", len(terms), n_ratios), entry.array("intercepts", n_ratios)
    )


def _encoding(entry: Entry) -> Encoding:
    coding = entry.part("coding", Coding)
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
    n_trees, n_splits = shape = len(values), values.shape[1] - 1
    require(n_trees and 0 < n_splits <= LAST_BIN, "its trees are empty or too large")
    return Forest(
        _positions(entry, "classes", (n_trees,), entry.n_classes),
        _positions(entry, "leaves", shape, np.arange(n_splits) + 1).astype(np.uint8),
        _positions(entry, "inputs", shape, 2**31),
        _positions(entry, "cuts", shape, LAST_BIN + 1).astype(np.uint8),
        values,
    )


def _trees(entry: Entry) -> Trees:
    inputs, forest = entry.part("inputs", TreeInputs), entry.part("forest", Forest)
    edges = entry.array("edges", len(inputs.columns), None)
    in_order = 0 < edges.shape[1] < LAST_BIN and (edges[:, 1:] >= edges[:, :-1]).all()
    require(in_order, "its bins are out of order")
    fits = forest.inputs.max() < 2 * len(edges) and entry.take("n_classes") == entry.n_classes
    require(fits, "its trees do not fit their inputs or its classes")
    return Trees(inputs, edges, forest, entry.n_classes)


TREE_CODECS = {
    "words": Codec(Words, "column terms coefficients intercepts", _words),
    "encoding": Codec(Encoding, "coding table", _encoding),
    "tree_inputs": Codec(TreeInputs, "numeric encodings", _inputs),
    "forest": Codec(Forest, "classes leaves inputs cuts values", _forest),
    "trees": Codec(Trees, "inputs edges forest n_classes", _trees),
}
