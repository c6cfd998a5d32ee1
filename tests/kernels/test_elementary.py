import math

import mpmath
import numpy as np
from numpy.testing import assert_array_equal

from discrimen.kernels.library import pointer_to


def on_arrays(build, loop):
    def call(x):
        strips = np.array(x, float).repeat(build.width).reshape(-1, build.width)
        loop(pointer_to(strips), len(strips))
        return strips[:, -1]

    return call


def worst_ulps(found, x, true_function):
    with mpmath.workprec(120):
        truths = [true_function(mpmath.mpf(each)) for each in x]
        return max(abs(truth - value) / math.ulp(truth) for truth, value in zip(truths, found, strict=True))


def test_exp(rng, each_build):
    function = on_arrays(each_build, each_build.c.apply_exp)
    halfway = -(np.arange(1075) + 0.5) * np.log(2)
    subnormal = rng.uniform(-760, -700, 1000)
    x = np.concatenate([-np.logspace(-20, 3, 1000), rng.uniform(-40, 0, 3000), halfway, subnormal])
    assert worst_ulps(function(x), x, mpmath.exp) <= 2
    assert_array_equal(function([0, -745, -746, -1e300, -np.inf, np.nan]), [1, 5e-324, 0, 0, 0, np.nan])


def test_log1p(rng, each_build):
    function = on_arrays(each_build, each_build.c.apply_log1p)
    extremes = [5e-324, np.sqrt(2) - 1, 2.0**53, np.finfo(float).max]
    x = np.concatenate(
        [np.logspace(-300, 308, 1000), np.logspace(-18, 18, 2000), rng.uniform(0, 3, 3000), extremes]
    )
    assert worst_ulps(function(x), x, mpmath.log1p) <= 2
    assert_array_equal(function([0, np.inf, np.nan]), [0, np.nan, np.nan])


def test_expm1(rng, each_build):
    function = on_arrays(each_build, each_build.c.apply_expm1)
    tiny = np.logspace(-300, 0, 300)
    x = np.concatenate([tiny, -tiny, rng.uniform(-3, 3, 2000), rng.uniform(-700, 700, 300)])
    assert worst_ulps(function(x), x, mpmath.expm1) <= 3
    assert_array_equal(function([0, -1e300, -np.inf, np.nan]), [0, -1, -1, np.nan])
