"""Against a game whose Shapley values are known: each term is shared equally by the columns that it needs."""

from types import SimpleNamespace

import numpy as np
import pytest
from support import assert_close

from discrimen.classifier.shapley import shapley_values
from discrimen.rows.cells import Cells


def found_and_true(n_columns, rows=slice(None)):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, n_columns))[rows]
    terms = np.array([rng.choice(n_columns, 3, replace=False) for _ in range(n_columns)])

    def log_likelihoods(cells):
        known = np.nan_to_num(cells.numbers)
        return np.outer(known.sum(axis=1) + known[:, terms].prod(axis=2).sum(axis=1), [1, 0])

    true = X + X[:, terms].prod(axis=2) @ np.eye(n_columns)[terms].mean(axis=1)
    first = np.zeros(len(X), int)
    return shapley_values(SimpleNamespace(log_likelihoods=log_likelihoods), Cells(X), first, first + 1), true


def test_few_columns_are_exact():
    assert_close(*found_and_true(9))


@pytest.mark.parametrize("n_columns", [12, 32])
def test_estimates_sum_exactly_and_find_the_top_four(n_columns):
    found, true = found_and_true(n_columns)
    assert_close(found.sum(axis=1), true.sum(axis=1))
    ours, theirs = (np.sort(np.argsort(parts)[:, -4:]) for parts in (found, true))
    assert (ours != theirs).any(axis=1).mean() <= 0.1


def test_a_row_gets_the_same_values_alone():
    assert_close(found_and_true(32, slice(7, 8))[0], found_and_true(32)[0][7:8])
