"""The tree grower, against a search that tries every split on the rows themselves."""

import numpy as np
import pytest

from discrimen.classifier.trees import LAST_BIN, Forest
from discrimen.kernels.tree_growing import TreeGrower

N_FITTED = 300
N_LEAVES = 9
FEWEST_ROWS = 5
PENALTY = 1.5


def problem(seed):
    """Bins with missing values, a constant input and an empty one, and gradients for two trees."""
    rng = np.random.default_rng(seed)
    bins = rng.integers(1, 256, (6, N_FITTED + 37)).astype(np.uint8)
    bins[1, rng.random(bins.shape[1]) < 0.3] = 0
    bins[2] = bins[2] % 4
    bins[3] = 7
    bins[4] = 0
    gradients = rng.normal(size=(2, N_FITTED)) + (bins[1, :N_FITTED] < 90)
    hessians = rng.uniform(0.1, 1, (2, N_FITTED))
    inputs = np.array([[0, 1, 2, 3, 4], [4, 5, 1, 2, 3]])
    cuts = np.sort(rng.integers(1, 255, (2, 5, 6)), axis=2)
    cuts[:, :, 0] = 1
    return bins, gradients, hessians, inputs, cuts


def grower(bins, n_leaves=N_LEAVES):
    return TreeGrower(
        bins, N_FITTED, n_offered=5, n_cuts=6, n_leaves=n_leaves, fewest_rows=FEWEST_ROWS, penalty=PENALTY
    )


def gains_by_search(bins, gradients, hessians, inputs, cuts):
    def saving(rows):
        return gradients[rows].sum() ** 2 / (hessians[rows].sum() + PENALTY)

    sides = []
    for column, own_cuts in zip(bins[inputs, :N_FITTED], cuts, strict=True):
        for cut in [0, *own_cuts]:
            sides += [column > cut, (column > cut) | (column == 0)]
    leaves = [np.ones(N_FITTED, bool)]
    while len(leaves) < N_LEAVES:
        splits = [
            (saving(leaf & side) + saving(leaf & ~side) - saving(leaf), number, side)
            for number, leaf in enumerate(leaves)
            for side in sides
            if min((leaf & side).sum(), (leaf & ~side).sum()) >= FEWEST_ROWS
        ]
        gain, number, side = max(splits, key=lambda split: split[0])
        leaf = leaves.pop(number)
        leaves += [leaf & side, leaf & ~side]
        yield gain


@pytest.mark.parametrize("seed", range(3))
def test_each_split_is_the_best_and_the_forest_scores_as_it_grew(each_build, seed):
    bins, gradients, hessians, inputs, cuts = problem(seed)
    trees = grower(bins).grow(gradients, hessians, inputs, cuts)
    for t in range(2):
        expected = list(gains_by_search(bins, gradients[t], hessians[t], inputs[t], cuts[t]))
        np.testing.assert_allclose(trees.gains[t], expected, rtol=1e-4)
        leaf = trees.leaf_of_row[t, :N_FITTED]
        totals = [np.bincount(leaf, each) for each in (gradients[t], hessians[t], None)]
        np.testing.assert_allclose(trees.totals[t, :, :3].T, totals, atol=1e-4)

    leaf_numbers = np.tile(np.arange(float(N_LEAVES)), (2, 1))
    forest = Forest(np.arange(2), trees.leaves, trees.inputs, trees.cuts, leaf_numbers)
    assert np.array_equal(forest.sums(bins, 2), trees.leaf_of_row)


def test_a_tree_with_nothing_to_gain_is_one_leaf():
    bins, gradients, hessians, inputs, cuts = problem(0)
    trees = grower(bins).grow(0 * gradients, hessians, inputs, cuts)
    assert (trees.cuts == LAST_BIN).all()
    assert not trees.leaf_of_row.any()


def test_what_the_loops_would_trust_is_checked():
    bins, gradients, hessians, inputs, cuts = problem(0)
    with pytest.raises(ValueError, match="does not exist"):
        grower(bins).grow(gradients, hessians, inputs + 1, cuts)
    with pytest.raises(ValueError, match="shape"):
        grower(bins).grow(gradients[:, 1:], hessians, inputs, cuts)
    with pytest.raises(ValueError, match="Cannot fit"):
        grower(bins[:, :100])
    with pytest.raises(ValueError, match="leaves"):
        grower(bins, 49)
