import numpy as np
import pytest

from discrimen.rows.coded import encode


@pytest.mark.parametrize("rare", [2, 3, 5, 6, 9])
def test_a_label_that_a_sample_misses_keeps_its_own_code(rare):
    values = np.random.default_rng(0).choice([3, 4, 6], 50_000)
    values[1] = rare
    for ours, expected in zip(encode(values), np.unique(values, return_inverse=True), strict=True):
        np.testing.assert_array_equal(ours, expected)
