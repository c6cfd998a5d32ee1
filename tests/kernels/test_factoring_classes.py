import numpy as np
import pytest

import discrimen as dn


@pytest.fixture
def rows(rng):
    y = np.arange(1500) % 5
    return rng.normal(size=(1500, 203)) + 0.01 * y[:, None], y


@pytest.mark.parametrize("options", [{}, {"reg_param": 0.1}, {"pooling": 0.5}])
def test_any_number_of_threads_gives_lapacks_model(rows, options, monkeypatch):
    def scores(threads):
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        return dn.QuadraticDiscriminantAnalysis(**options).fit(*rows).decision_function(rows[0][:20])

    by_kernel = scores("2")
    np.testing.assert_array_equal(scores("1"), by_kernel)
    monkeypatch.setattr("discrimen.gaussian.covariance.factors.dense._LARGE", 0)
    np.testing.assert_allclose(by_kernel, scores("1"), rtol=1e-11)


def test_a_singular_class_is_named(rows):
    X, y = rows
    X[y == 3, 7] = 1.0
    with pytest.raises(dn.InputError, match=r"class .?3.? is singular"):
        dn.QuadraticDiscriminantAnalysis().fit(X, y)
