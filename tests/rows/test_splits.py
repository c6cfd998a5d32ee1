import warnings

import numpy as np
import pytest
from scipy.signal import lfilter

from discrimen import DiscrimenWarning, InputError
from discrimen.rows.file_order import warn_about_file_order
from discrimen.rows.labels import read_labels
from discrimen.rows.rows import Rows
from discrimen.rows.sample import Sample, SampleSize, keys_of
from discrimen.rows.splits import NEVER, Splits


def splits_of(X, y, groups=None, time=None):
    rows = Rows(X, read_labels(y), groups=None if groups is None else read_labels(groups), time=time)
    return Splits.of(rows, keys_of(np.arange(len(y))), 5)


def noise(n_rows, n_columns=8, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(n_rows, n_columns)), rng.integers(2, size=n_rows), rng


@pytest.mark.parametrize("jitter", [0, 0.002, 0.02])
@pytest.mark.parametrize("copies", [2, 15])
def test_copies_and_near_copies_share_a_fold_in_any_order(jitter, copies):
    X, y, rng = noise(100)
    X[:, 0] = X[:, 0] > 0
    case = rng.permutation(np.repeat(np.arange(100), copies))
    found = splits_of((X[case] + jitter * X.std(0) * rng.normal(size=(len(case), 8))) * 1e200, y[case])
    assert len(set(found.units)) >= 100
    assert len(set(zip(case, found.folds, strict=True))) <= 102


def test_an_oversampled_class_is_found():
    X, y, rng = noise(500)
    case = np.append(np.arange(500), np.repeat(np.flatnonzero(y)[:20], 5))
    found = splits_of(X[case] + 0.01 * rng.normal(size=(600, 8)), y[case])
    assert len(set(zip(case, found.units, strict=True))) == len(set(found.units)) == 500


@pytest.mark.parametrize("n_columns", [1, 2, 5])
@pytest.mark.parametrize("n_rows", [30, 300, 3000])
def test_independent_rows_stand_alone_however_close(n_rows, n_columns):
    X, y, rng = noise(n_rows, n_columns)
    tight = 0.01 * X + rng.normal(size=(2, n_columns))[y]
    for table in (X, np.exp(3 * X), tight, X @ rng.normal(size=(n_columns, 20))):
        assert splits_of(table, y).is_independent


def test_rows_of_a_table_of_counts_stand_alone():
    X, y, _ = noise(400, 3)
    assert splits_of(np.sign(X), y).is_independent


def test_one_shared_row_does_not_join_two_sites():
    X, y, _ = noise(60)
    X[-1], y[-1] = X[0], y[0]
    assert splits_of(X, y, np.arange(60) // 30).n_folds == 2


@pytest.mark.parametrize("groups", [None, np.arange(200) % 12, np.arange(200) // 7])
def test_rows_are_judged_by_strictly_earlier_rows_of_other_groups(groups):
    X, y, rng = noise(200)
    y[90::4], order = 2, rng.permutation(200)
    X, y, time, groups = X[order], y[order], order // 3 * 1.0, groups if groups is None else groups[order]
    found = splits_of(X, y, groups, time)
    assert not found.ignored
    assert (found.folds[time < 30] == NEVER).all()
    assert (found.folds != NEVER).sum() > 80
    for fitted, judged in found:
        assert time[fitted].max() < time[judged].min()
        assert set(y[judged]) <= set(y[fitted])
        assert len(set(y[fitted])) == 3 if groups is None else not set(groups[fitted]) & set(groups[judged])


@pytest.mark.parametrize("given", [{"groups": np.zeros(40, int)}, {"time": np.ones(40)}])
def test_a_fit_falls_back_with_a_warning_where_validation_refuses(given):
    X, y, _ = noise(40)
    found, (name,) = splits_of(X, y, **given), given
    assert (found.n_folds, found.is_independent) == (5, True)
    with pytest.warns(DiscrimenWarning, match=f"ignored {name}"):
        found.warn()
    with pytest.raises(InputError, match=f"check that {name}"):
        found.require()


def is_warned(X, y, n_sampled=10**6):
    sample = Sample.of(Rows(X, read_labels(y)), SampleSize(n_sampled))
    with warnings.catch_warnings(record=True, action="always") as caught:
        warn_about_file_order(sample.rows, sample.positions)
    return any("time" in str(each.message) and "groups" in str(each.message) for each in caught)


def test_a_series_and_replicates_are_warned_of_even_in_a_sparse_sample():
    X, y, rng = noise(40_000)
    series = lfilter([1], [1, -0.95], X, axis=0)
    assert is_warned(np.column_stack([series[:300], np.arange(300)]), y[:300])
    assert is_warned(series, y, n_sampled=2_000)
    assert is_warned(X[:50].repeat(2, axis=0) + 0.3 * rng.normal(size=(100, 8)), y[:50].repeat(2))
    assert not is_warned(rng.permutation(series), y)


@pytest.mark.parametrize("n_columns", [1, 2, 8])
def test_sorting_raises_no_warning(n_columns):
    X, y, _ = noise(300, n_columns)
    X = np.exp(X[:, :1] + 0.1 * X + y[:, None])
    for order in (np.argsort(y), np.argsort(-X[:, 0]), np.lexsort((X[:, 0], y))):
        assert not is_warned(X[order], y[order])


@pytest.mark.parametrize("n_levels", [2, 5])
def test_a_sorted_table_of_counts_raises_no_warning(n_levels):
    _, y, rng = noise(300)
    X = rng.integers(n_levels, size=(300, 2)) * 1.0
    order = np.lexsort((*X.T, y))
    assert not is_warned(X[order], y[order])
