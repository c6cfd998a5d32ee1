import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from discrimen.kernels.marginals import MOST_MISSING, MarginalPlan

pytestmark = [pytest.mark.filterwarnings("error"), pytest.mark.usefixtures("each_build")]


def random_covariances(rng, count, size):
    roots = rng.normal(size=(count, size, size))
    return roots @ roots.mT / size + np.eye(size)


def marginalised(means, whiteners, rows):
    fill = means.mean(axis=0)
    residuals = np.where(np.isnan(rows), fill, rows) - means[:, None]
    squared = np.ascontiguousarray(((residuals @ whiteners.mT) ** 2).sum(axis=2).T)
    log_determinants = np.tile(-2 * np.linalg.slogdet(whiteners)[1], (len(rows), 1))
    MarginalPlan(means, list(whiteners), fill, 1e4).run(rows, squared, log_determinants)
    return squared, log_determinants


@pytest.mark.parametrize("is_shared", [True, False])
@pytest.mark.parametrize(("n_features", "n_classes"), [(1, 2), (6, 3), (7, 17), (41, 9)])
def test_each_row_gets_the_density_of_its_own_columns(rng, n_features, n_classes, is_shared):
    covariances = random_covariances(rng, 1 if is_shared else n_classes, n_features)
    means = rng.normal(size=(n_classes, n_features))
    rows = rng.normal(size=(12, n_features))
    rows[rng.random(rows.shape) < np.linspace(0, 1, 12)[:, None]] = np.nan
    squared, log_determinants = marginalised(means, np.linalg.inv(np.linalg.cholesky(covariances)), rows)
    for i, row in enumerate(rows):
        seen = ~np.isnan(row)
        blocks = covariances[:, seen][:, :, seen]
        residuals = (row - means)[:, seen, None]
        expected = (residuals * np.linalg.solve(blocks, residuals)).sum(axis=(1, 2))
        assert_allclose(squared[i], expected, rtol=0, atol=1e-12)
        assert_allclose(log_determinants[i], np.linalg.slogdet(blocks)[1], rtol=0, atol=1e-12)


@pytest.mark.parametrize("n_factors", [1, 2])
def test_a_row_that_lost_its_digits_is_marked(n_factors):
    """Column 1 is column 0 but for 1e-8, and column 2 is independent."""
    whiteners = np.tile([[1, 0, 0], [-1e8, 1e8, 0], [0, 0, 1]], (n_factors, 1, 1))
    rows = np.array([[np.nan, np.nan, 0.5], [0.25, np.nan, 0.5], [0.25, 0.25, np.nan]])
    squared, _ = marginalised(np.array([[0.0, 0, 0], [1, 1, 2]]), whiteners, rows)
    assert_array_equal(np.isnan(squared).any(axis=1), [True, True, False])


def test_a_row_that_lacks_too_much_is_marked():
    size = MOST_MISSING + 2
    rows = np.where(np.arange(size) < [[MOST_MISSING], [MOST_MISSING + 1]], np.nan, 1.0)
    squared, _ = marginalised(np.zeros((2, size)), np.eye(size)[None], rows)
    assert_array_equal(squared[:, 0], [2, np.nan])


def test_wrong_shapes_are_refused():
    plan = MarginalPlan(np.zeros((2, 3)), [np.eye(3)], np.zeros(3), 1e4)
    with pytest.raises(ValueError, match="shape"):
        plan.run(np.zeros((4, 3)), np.zeros((4, 2)), np.zeros((4, 2)))
    with pytest.raises(ValueError, match="shape"):
        MarginalPlan(np.zeros((3, 3)), [np.eye(3)] * 2, np.zeros(3), 1e4)
