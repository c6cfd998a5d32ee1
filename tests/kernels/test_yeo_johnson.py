import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from discrimen.kernels.yeo_johnson import yeo_johnson

pytestmark = [pytest.mark.filterwarnings("error"), pytest.mark.usefixtures("each_build")]


@pytest.mark.parametrize(("n_rows", "n_columns"), [(1, 1), (70, 9), (35, 131)])
def test_it_is_scipys_transform(rng, n_rows, n_columns):
    rows = rng.standard_cauchy((n_rows, n_columns))
    centre = rng.normal(size=n_columns)
    scale = rng.uniform(0.1, 10, n_columns)
    exponent = rng.uniform(-1, 3, n_columns)
    standard = (rows - centre) / scale
    expected = [stats.yeojohnson(column, own) for column, own in zip(standard.T, exponent, strict=True)]
    assert_allclose(yeo_johnson(rows, centre, scale, exponent).T, expected, rtol=1e-13)


def test_missing_and_huge_values():
    rows = np.array([[np.nan, 0, 1e308, -1e308, 1e308, -1e308]])
    found = yeo_johnson(rows, np.zeros(6), np.full(6, 1e-5), np.array([1, 1, 2.5, -1, -0.5, 2.5]))
    assert_array_equal(found, [[np.nan, 0, 1e300, -1e300, 2, -2]])


def test_a_wrong_shape_is_refused():
    with pytest.raises(ValueError, match="shape"):
        yeo_johnson(np.ones((2, 3)), np.ones(3), np.ones(2), np.ones(3))
