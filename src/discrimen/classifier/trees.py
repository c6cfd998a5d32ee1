"""A sum of regression trees over binned inputs.

A tree is stored as it grew. Every row starts in leaf 0, and split j moves to leaf j + 1 the rows of one
earlier leaf whose bin is over a cut. Bins are bytes, so a split tests many rows at once and never branches.

A missing value has bin 0, and never moves. To move the low values instead, a split reads the *mirror* of
its input, 256 − bin, which in a byte is still 0 for a missing value.
"""

from dataclasses import dataclass

import numpy as np

from discrimen.classifier.parts import Scorer
from discrimen.classifier.tree_inputs import TreeInputs
from discrimen.kernels.tree_sums import LAST_BIN, Bytes, bins_of, tree_sums
from discrimen.rows.arrays import Floats, Indices
from discrimen.rows.cells import Cells

__all__ = ["LAST_BIN", "Bytes", "Forest", "Trees", "bins_of"]


@dataclass(frozen=True)
class Forest:
    classes: Indices  # (n_trees,) whose score each tree adds to
    leaves: Bytes  # (n_trees, n_splits) the leaf that each split divides
    inputs: Indices  # (n_trees, n_splits) where the mirrors are counted after the inputs
    cuts: Bytes  # (n_trees, n_splits)
    values: Floats  # (n_trees, n_splits + 1)

    def sums(self, bins: Bytes, n_classes: int) -> Floats:
        """(n_classes, n_rows) the sum of each class's trees, for bins (n_inputs, n_rows)."""
        return tree_sums(bins, n_classes, self.classes, self.leaves, self.inputs, self.cuts, self.values)


@dataclass(frozen=True)
class Trees(Scorer):
    """A row that tells none of the inputs gets no evidence."""

    inputs: TreeInputs
    edges: Floats  # (n_inputs, under `LAST_BIN`) ascending
    forest: Forest
    n_classes: int

    is_flexible = True

    def log_likelihoods(self, cells: Cells) -> Floats:
        inputs = self.inputs(cells)
        sums = self.forest.sums(bins_of(inputs, self.edges), self.n_classes)
        sums[:, np.isnan(inputs).all(axis=0)] = 0
        return sums.T
