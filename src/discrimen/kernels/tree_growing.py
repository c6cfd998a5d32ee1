"""Growing regression trees on binned rows. `classifier/trees.py` explains the bins and the trees' arrays.

With G and H the sums of some rows' gradients and Hessians, a Newton step on them saves G² / (H + penalty),
up to a factor. A split's gain is what its two sides save, less what they saved together. A tree makes the
split of greatest gain among all its leaves, until it has enough leaves or no split gains.
"""

import ctypes
from ctypes import byref, c_double, c_ssize_t, c_void_p
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from discrimen.kernels.library import Floats, active, address_of, plain, pointer_to
from discrimen.kernels.tree_sums import LAST_BIN, Bytes

MOST_LEAVES = 48  # as in c/tree_growing.c


class GrownTrees(NamedTuple):
    leaves: Bytes  # (n_trees, n_leaves − 1)
    inputs: NDArray[np.intp]  # the same shape
    cuts: Bytes  # the same shape
    gains: Floats  # the same shape
    totals: Floats  # (n_trees, n_leaves, 4) each leaf's G, H and number of rows, and a zero
    leaf_of_row: Bytes  # (n_trees, n_rows)


class _Grower(ctypes.Structure):
    _fields_ = (
        ("n_inputs", c_ssize_t),
        ("n_rows", c_ssize_t),
        ("n_fitted", c_ssize_t),
        ("n_offered", c_ssize_t),
        ("n_cuts", c_ssize_t),
        ("n_leaves", c_ssize_t),
        ("fewest_rows", c_ssize_t),
        ("penalty", c_double),
        ("bins", c_void_p),
        ("bins_by_row", c_void_p),
        ("row_sums", c_void_p),
        ("rows", c_void_p),
        ("intervals", c_void_p),
        ("histograms", c_void_p),
    )


class _Offer(ctypes.Structure):
    _fields_ = (("inputs", c_void_p), ("cuts", c_void_p))


class _Tree(ctypes.Structure):
    _fields_ = tuple((name, c_void_p) for name in GrownTrees._fields)


class TreeGrower:
    """Binned rows, and the memory to grow trees on them in one thread at a time.

    Parameters
    ----------
    bins : ndarray of shape (n_inputs, n_rows)
    n_fitted : int
        The trees are fitted to the first so many rows. The others are only sorted into the leaves.
    n_offered, n_cuts : int
        How many inputs each tree may split on, and at how many cuts each.
    n_leaves, fewest_rows : int
        The most leaves in a tree, and the fewest fitted rows in a leaf.
    penalty : float
    """

    def __init__(
        self,
        bins: Bytes,
        n_fitted: int,
        *,
        n_offered: int,
        n_cuts: int,
        n_leaves: int,
        fewest_rows: int,
        penalty: float,
    ) -> None:
        n_inputs, n_rows = bins.shape
        # Rows are counted in single precision, which is exact up to 2²⁴.
        if not 0 < n_fitted <= min(n_rows, 2**24):
            raise ValueError(f"Cannot fit trees to {n_fitted} of {n_rows} rows.")
        if not (n_offered > 0 and 0 < n_cuts < LAST_BIN and 1 < n_leaves <= MOST_LEAVES):
            raise ValueError("A tree needs an input, 1 to 254 cuts and 2 to 48 leaves.")
        self._library = active()
        self._pointers = [
            pointer_to(plain(bins, n_inputs, n_rows, dtype=np.uint8)),
            pointer_to(plain(bins[:, :n_fitted].T, n_fitted, n_inputs, dtype=np.uint8)),
            pointer_to(np.empty((n_fitted, 4), np.float32)),
            pointer_to(np.empty((2, n_fitted), np.int32)),
            pointer_to(np.empty((n_offered, LAST_BIN + 1), np.uint8)),
            pointer_to(np.empty((n_leaves, n_offered, n_cuts + 2, 4), np.float32)),
        ]
        sizes = n_inputs, n_rows, n_fitted, n_offered, n_cuts, n_leaves, fewest_rows
        self._grower = _Grower(*sizes, penalty, *self._pointers)

    def grow(self, gradients: Floats, hessians: Floats, inputs: NDArray[np.intp], cuts: Bytes) -> GrownTrees:
        """A tree for each line of `gradients` and `hessians`, which are (n_trees, n_fitted).

        Each may split on its `inputs` (n_trees, n_offered), at its ascending `cuts` (n_trees, n_offered,
        n_cuts), and between missing values and all others.
        """
        grower = self._grower
        n_trees = len(gradients)
        gradients = plain(gradients, n_trees, grower.n_fitted, dtype=np.float32)
        hessians = plain(hessians, n_trees, grower.n_fitted, dtype=np.float32)
        inputs = plain(inputs, n_trees, grower.n_offered, dtype=np.intp)
        cuts = plain(cuts, n_trees, grower.n_offered, grower.n_cuts, dtype=np.uint8)
        if not 0 <= inputs.min() <= inputs.max() < grower.n_inputs:
            raise ValueError("A tree is offered an input that does not exist.")

        splits = (n_trees, grower.n_leaves - 1)
        trees = GrownTrees(
            leaves=np.zeros(splits, np.uint8),
            inputs=np.zeros(splits, np.intp),
            cuts=np.full(splits, LAST_BIN, np.uint8),
            gains=np.zeros(splits, np.float32),
            totals=np.zeros((n_trees, grower.n_leaves, 4), np.float32),
            leaf_of_row=np.zeros((n_trees, grower.n_rows), np.uint8),
        )
        offers = _Offer(address_of(inputs), address_of(cuts))
        results = _Tree(**{name: address_of(array) for name, array in trees._asdict().items()})
        self._library.c.grow_trees(
            byref(grower), n_trees, address_of(gradients), address_of(hessians), byref(offers), byref(results)
        )
        return trees
