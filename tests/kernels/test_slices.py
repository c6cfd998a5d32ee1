import numpy as np
import pytest
from support import assert_close

from discrimen.kernels.slices import SliceStack


@pytest.mark.parametrize("n_features", [1, 3, 8, 13])
def test_each_lane_is_numpys_answer_and_a_singular_one_disturbs_no_other(each_build, rng, n_features):
    width = each_build.width
    numbers = rng.normal(size=(40, n_features, width)) + 5
    numbers[:, 0, 0] = 0.1
    multiples = rng.random((2, width))
    ridge = rng.random((n_features, width))
    ridge[:, 0] = 0
    sides = rng.normal(size=(3, n_features, width))

    stack = SliceStack(numbers)
    for members in np.split(rng.permutation(40), [23]), np.split(rng.permutation(40), [9]):
        pooled = np.zeros((width, n_features, n_features))
        for k, rows in enumerate(members):
            sums = stack.summarise(rows)
            stack.pool(multiples[k], is_first=k == 0)
            centred = (numbers[rows] - numbers[rows].mean(axis=0)).transpose(2, 0, 1)
            pooled += multiples[k][:, None, None] * centred.mT @ centred
            z = centred[1:] / centred[1:].std(axis=1, keepdims=True)
            assert sums.squares[0, 0] == 0
            assert_close(sums.mean, numbers[rows].mean(axis=0))
            assert_close(sums.squares, (centred**2).sum(axis=1).T)
            assert_close(sums.squared_norm[1:], ((z.mT @ z / len(rows)) ** 2).sum(axis=(1, 2)))
            assert_close(sums.fourth_powers[1:], ((z**2).sum(axis=2) ** 2).sum(axis=1))

        stack.factor(ridge)
        inverses = np.linalg.inv(pooled[1:] + ridge.T[1:, None] * np.eye(n_features))
        solved = stack.solve(sides)
        assert not np.isfinite(solved[:, 0, 0]).any()
        assert_close(solved.T[1:], inverses @ sides.T[1:])
        assert_close(stack.inverse_diagonal().T[1:], inverses.diagonal(axis1=1, axis2=2))


@pytest.mark.parametrize("rows", [[], [-1], [4], [0] * 5])
def test_positions_are_checked(rows):
    with pytest.raises(ValueError, match="positions"):
        SliceStack(np.zeros((4, 2, 1))).summarise(np.array(rows, np.intp))
