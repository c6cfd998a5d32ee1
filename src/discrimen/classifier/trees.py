"""A sum of regression trees over binned inputs.

A tree is stored as it grew. Every row starts in leaf 0, and split j moves to leaf j + 1 the rows of one
earlier leaf whose bin is over a cut. Bins are bytes, so a split tests many rows at once and never branches.

A missing value has bin 0, and never moves. To move the low values instead, a split reads the *mirror* of
its input, 256 − bin, which in a byte is still 0 for a missing value.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from discrimen.classifier.parts import Scorer
from discrimen.classifier.tree_inputs import TreeInputs
from discrimen.data.arrays import Floats, Indices
from discrimen.data.cells import Cells
from discrimen.kernels import worth_compiling
from discrimen.kernels.threads import row_blocks

Bytes = NDArray[np.uint8]

LAST_BIN = 255  # as a cut, it moves no row, and so pads a small tree
_BLOCK_ROWS = 2048
_BLOCK_BYTES = 1 << 17
_NUMPY_SECONDS_PER_SPLIT = 4e-10


def bins_of(inputs: Floats, edges: Floats) -> Bytes:
    """(n_inputs, n_rows) one more than the number of edges below each value, or 0 for NaN."""
    bins = np.empty(inputs.shape, np.uint8)
    for row, values, own in zip(bins, inputs, edges, strict=True):
        row[:] = np.where(np.isnan(values), 0, np.searchsorted(own, values) + 1)
    return bins


@dataclass(frozen=True)
class Forest:
    classes: Indices  # (n_trees,) whose score each tree adds to
    leaves: Bytes  # (n_trees, n_splits) the leaf that each split divides
    inputs: Indices  # (n_trees, n_splits) where the mirrors are counted after the inputs
    cuts: Bytes  # (n_trees, n_splits)
    values: Floats  # (n_trees, n_splits + 1)

    def sums(self, bins: Bytes, n_classes: int) -> Floats:
        """(n_classes, n_rows)."""
        sums, n_splits = np.zeros((n_classes, bins.shape[1])), self.cuts.shape[1]
        for rows in row_blocks(bins.shape[1], _BLOCK_ROWS):
            mirrored = np.concatenate([bins[:, rows], -bins[:, rows]])
            for trees in row_blocks(len(self.classes), _BLOCK_BYTES // mirrored.shape[1]):
                leaf = np.zeros((trees.stop - trees.start, mirrored.shape[1]), np.uint8)
                for j in range(n_splits):
                    moves = mirrored.take(self.inputs[trees, j], axis=0) > self.cuts[trees, j, None]
                    moves &= leaf == self.leaves[trees, j, None]
                    np.maximum(leaf, moves.view(np.uint8) * np.uint8(j + 1), out=leaf)
                found = self.values[trees].take(leaf + (n_splits + 1) * np.arange(len(leaf))[:, None])
                sums[:, rows] += (np.arange(n_classes)[:, None] == self.classes[trees]) @ found
        return sums


@dataclass(frozen=True)
class Trees(Scorer):
    """A row that tells none of the inputs gets no evidence."""

    inputs: TreeInputs
    edges: Floats  # (n_inputs, under `LAST_BIN`) ascending
    forest: Forest
    n_classes: int

    is_flexible = True

    def log_likelihoods(self, cells: Cells) -> Floats:
        inputs, forest = self.inputs(cells), self.forest
        n_rows = inputs.shape[1]
        job_rows = max(cells.job_rows, n_rows, 1)
        if worth_compiling(
            "trees", job_rows * forest.cuts.size * _NUMPY_SECONDS_PER_SPLIT, n_rows / job_rows
        ):
            from discrimen.kernels.trees import tree_sums

            arrays = forest.classes, forest.leaves, forest.inputs, forest.cuts, forest.values
            sums = tree_sums(inputs, self.edges, arrays, self.n_classes)
        else:
            sums = forest.sums(bins_of(inputs, self.edges), self.n_classes)
        sums[:, np.isnan(inputs).all(axis=0)] = 0
        return sums.T
