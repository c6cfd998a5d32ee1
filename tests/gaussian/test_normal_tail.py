import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from discrimen.gaussian.density.normal_tail import largest_tail


@pytest.mark.parametrize("p", [1, 2, 7, 20, 768])
@pytest.mark.parametrize("spare", [None, [1, 3.5, 40], [2e3, 5e3, 1e4]])
def test_the_table_agrees_with_the_distributions(p, spare):
    rng = np.random.default_rng(0)
    statistic = rng.uniform(0, p**0.5 + 25, (3000, 3)) ** 2
    statistic[:3] = [[0, 1, 2], [np.inf] * 3, [np.inf, p, 1e300]]
    dimensions = np.where(rng.random((3000, 1)) < 0.1, (p + 1) // 2, p)
    if spare is None:
        freedom, chances = None, stats.chi2.sf(statistic, dimensions)
    else:
        freedom = p + np.array(spare)
        rest = freedom - dimensions + 1
        chances = stats.f.sf(statistic / freedom * rest / dimensions, dimensions, rest)
    assert_allclose(largest_tail(statistic, dimensions, freedom), chances.max(axis=1), rtol=1e-10)
