"""A saved Gaussian model gives none of its rows back."""

import io
import zipfile

import numpy as np
import pytest
from support import assert_close, blobs

import discrimen as dn
from discrimen import LinearDiscriminantAnalysis as LDA, QuadraticDiscriminantAnalysis as QDA
from discrimen.gaussian.density.densities import Distances
from discrimen.gaussian.density.typicality import EmpiricalDistribution

pytestmark = pytest.mark.filterwarnings("ignore::discrimen.DiscrimenWarning")


def saved_arrays(estimator, X, y, path):
    estimator.fit(X, y).save(path)
    with zipfile.ZipFile(path) as archive:
        return [
            np.load(io.BytesIO(archive.read(name))) for name in archive.namelist() if name.endswith(".npy")
        ]


def mixed_within_classes(X, y):
    """Other rows with the same mean and scatter in each class."""
    rng = np.random.default_rng(1)
    mixed = X.copy()
    for k in np.unique(y):
        n_rows = np.count_nonzero(y == k)
        first, second = (
            np.linalg.qr(np.column_stack([np.ones(n_rows), rng.normal(size=(n_rows, n_rows - 1))]))[0][:, 1:]
            for _ in range(2)
        )
        mixed[y == k] = X[y == k].mean(axis=0) + first @ second.T @ X[y == k]
    return mixed


@pytest.mark.parametrize("n_features", [50, 300])
@pytest.mark.parametrize(
    "estimator", [LDA(), LDA(shrinkage=0.3), QDA(reg_param=0.2), QDA(pooling=0.5, shrinkage=0.1)], ids=repr
)
def test_other_rows_of_the_same_scatter_give_the_same_arrays(estimator, n_features, tmp_path):
    X, y = blobs(30, n_features)
    original = saved_arrays(estimator, X, y, tmp_path / "model")
    mixed = saved_arrays(estimator, mixed_within_classes(X, y), y, tmp_path / "model")
    matrices = [(a, b) for a, b in zip(original, mixed, strict=True) if a.ndim == 2]
    assert len(matrices) > 1
    for a, b in matrices:
        assert_close(a, b, 1e-5 * np.abs(a).max())


@pytest.mark.parametrize("estimator", [LDA(shrinkage="auto"), dn.AutoDiscriminant(flexible=False)], ids=repr)
def test_no_saved_direction_is_that_of_a_row(estimator, tmp_path):
    X, y = blobs(60, 300)
    offsets = X - np.array([X[y == k].mean(axis=0) for k in range(3)])[y]
    arrays = saved_arrays(estimator, X, y, tmp_path / "model")
    bases = [array for array in arrays if array.ndim == 2 and array.shape[0] == 300]
    assert bases
    for basis in bases:
        assert np.abs(np.corrcoef(offsets, basis.T)[:60, 60:]).max() < 0.9


def test_no_knot_is_one_rows_distance():
    squared = np.random.default_rng(0).chisquare(1, (203, 1))
    distribution = EmpiricalDistribution.fit(Distances(squared, np.zeros(1), 1), np.ones(203), 203)
    knots = (distribution.knots + distribution.level) ** 3
    assert len(knots) == 41
    assert np.abs(knots / squared - 1).min() > 1e-6
