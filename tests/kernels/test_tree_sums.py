import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from discrimen.kernels.tree_sums import LAST_BIN, bins_of, tree_sums

pytestmark = pytest.mark.usefixtures("each_build")


def random_forest(rng, n_trees, n_splits, n_inputs, n_classes):
    cuts = rng.integers(LAST_BIN, size=(n_trees, n_splits), dtype=np.uint8)
    cuts[rng.random(cuts.shape) < 0.3] = LAST_BIN
    return {
        "classes": rng.integers(n_classes, size=n_trees),
        "leaves": rng.integers(1 + np.arange(n_splits), size=cuts.shape).astype(np.uint8),
        "inputs": rng.integers(2 * n_inputs, size=cuts.shape),
        "cuts": cuts,
        "values": rng.normal(size=(n_trees, n_splits + 1)),
    }


def reference_sums(bins, n_classes, classes, leaves, inputs, cuts, values):
    mirrored = np.concatenate([bins, (256 - bins.astype(int)) % 256])
    sums = np.zeros((n_classes, bins.shape[1]))
    for tree, k in enumerate(classes):
        leaf = np.zeros(bins.shape[1], int)
        for split in range(cuts.shape[1]):
            is_over = mirrored[inputs[tree, split]] > cuts[tree, split]
            leaf[is_over & (leaf == leaves[tree, split])] = split + 1
        sums[k] += values[tree, leaf]
    return sums


@pytest.mark.parametrize("n_edges", [0, 1, 2, 7, 64, 254])
def test_bins_count_the_edges_below(rng, n_edges):
    edges = np.sort(rng.integers(-40, 40, size=(3, n_edges)), axis=1).astype(float)
    edges[0, n_edges // 2 :] = np.inf
    values = rng.choice([*np.arange(-45, 45, 0.5), np.nan, np.inf, -np.inf], size=(3, 1003))
    expected = np.array([np.searchsorted(own, line) + 1 for own, line in zip(edges, values, strict=True)])
    assert_array_equal(bins_of(values, edges), np.where(np.isnan(values), 0, expected))


@pytest.mark.parametrize(
    ("n_rows", "n_trees", "n_splits"),
    [(0, 2, 3), (1, 5, 1), (257, 40, 9), (700, 3, 255), (5, 0, 4), (5, 2, 0)],
)
def test_sums_match_the_reference(rng, n_rows, n_trees, n_splits):
    forest = random_forest(rng, n_trees, n_splits, 5, 3)
    bins = rng.integers(256, size=(5, n_rows), dtype=np.uint8)
    assert_allclose(tree_sums(bins, 3, **forest), reference_sums(bins, 3, **forest), rtol=0, atol=1e-13)


def test_blocks_of_rows_change_no_bit(rng, monkeypatch):
    forest = random_forest(rng, 10, 6, 4, 2)
    bins = rng.integers(256, size=(4, 1000), dtype=np.uint8)
    whole = tree_sums(bins, 2, **forest)
    monkeypatch.setattr("discrimen.kernels.tree_sums._BLOCK_SPLITS", 1)
    assert_array_equal(tree_sums(bins, 2, **forest), whole)


@pytest.mark.parametrize(("name", "value"), [("classes", 3), ("classes", -1), ("inputs", 10), ("inputs", -1)])
def test_an_index_out_of_range_is_refused(rng, name, value):
    forest = random_forest(rng, 4, 3, 5, 3)
    forest[name][-1] = value
    with pytest.raises(ValueError, match="does not exist"):
        tree_sums(np.zeros((5, 2), np.uint8), 3, **forest)


def test_too_few_values_are_refused(rng):
    forest = random_forest(rng, 4, 3, 5, 3) | {"values": np.zeros((4, 3))}
    with pytest.raises(ValueError, match="shape"):
        tree_sums(np.zeros((5, 2), np.uint8), 3, **forest)
