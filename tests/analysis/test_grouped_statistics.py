"""`statistics(groups=)` against SciPy's tests of the groups' means, and against chance."""

from operator import attrgetter

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import Stream, assert_close

import discrimen as dn
from discrimen.analysis.classical.statistics import statistics_of
from discrimen.gaussian.fitting import groups as group_means
from discrimen.rows.labels import read_labels
from discrimen.rows.rows import Rows
from discrimen.rows.sample import SampleSize
from discrimen.table.schema import Schema


def replicates(sizes, n_features, between=1.0, seed=0):
    rng, groups = np.random.default_rng(seed), np.arange(len(sizes)).repeat(sizes)
    X = between * rng.normal(size=(len(sizes), n_features))[groups]
    return X + rng.normal(size=X.shape), groups


@pytest.mark.parametrize(("size", "unit"), [(1, 1), (4, 1), (4, 1e200)])
def test_groups_of_one_size_are_tested_as_their_means(size, unit):
    X, groups = replicates([size] * 30, 3)
    found = dn.statistics(X * unit, groups % 3, groups=groups)
    means = dn.statistics(X.reshape(30, size, 3).mean(axis=1), np.arange(30) % 3)
    for figure in ("univariate.p", "manova.wilks.p", "manova.roy.F", "canonical.p", "box_m.p"):
        assert_close(attrgetter(figure)(found), attrgetter(figure)(means), 1e-9)
    assert_close(found.canonical.eigenvalues, dn.statistics(X, groups % 3).canonical.eigenvalues, 1e-9)


def test_pairs_are_compared_within_their_groups():
    X, groups = replicates([2] * 12, 2, between=5)
    found, steps = dn.statistics(X, np.arange(24) % 2, groups=groups), X[1::2] - X[::2]
    assert_close(found.univariate.p, stats.ttest_rel(X[::2], X[1::2]).pvalue)
    hotelling = 12 * steps.mean(axis=0) @ np.linalg.solve(np.cov(steps.T), steps.mean(axis=0))
    assert_close(found.manova.wilks.p, stats.f.sf(hotelling * 10 / (2 * 11), 2, 10))


@pytest.mark.parametrize("between", [0, 0.3, 3])
def test_chance_holds_where_group_sizes_differ_by_class(between):
    X, groups = replicates([1] * 12 + [10] * 40, 1000, between)
    assert 0.025 < (dn.statistics(X, groups < 12, groups=groups).univariate.p < 0.05).mean() < 0.085


@pytest.mark.parametrize("paired", [False, True])
def test_a_column_that_the_design_fixes_costs_no_other_its_test(paired):
    X, groups = replicates([3] * 15, 1)
    visits = np.random.default_rng(0).permuted(np.tile([0.1, 0.2, 0.7], (15, 1)), axis=1).ravel()
    fixed, y = (0.1 * groups, np.arange(45) % 3) if paired else (visits, groups % 3)
    found, plain = (dn.statistics(table, y, groups=groups) for table in (np.column_stack([X, fixed]), X))
    assert np.isnan(found.univariate.p[1])
    assert_close([found.manova.wilks.p, found.canonical.p[0]], [plain.manova.wilks.p, plain.canonical.p[0]])
    assert "compared: 1" in found.left_out[0]


def test_a_category_of_whole_groups_is_tested_by_groups():
    level, y = np.random.default_rng(0).choice(["a", "b", "c"], 40), np.arange(40) % 2
    found = dn.statistics(pd.DataFrame({"c": level.repeat(5)}), y.repeat(5), groups=np.arange(200) // 5)
    assert_close(found.univariate.categories.p, [stats.chi2_contingency(pd.crosstab(y, level)).pvalue])


@pytest.mark.parametrize("n_groups", [1, 2])
def test_too_few_groups_leave_the_description_and_no_joint_test(n_groups):
    X, groups = replicates([40] * n_groups, 3)
    found = dn.statistics(X, np.arange(len(X)) % 2, groups=groups)
    assert "groups are too few" in found.unavailable["manova"]
    assert np.isnan(found.canonical.p).all()
    assert "Class centroids" in repr(found)


def test_a_stream_equals_memory_and_keeps_a_bounded_number_of_whole_groups(monkeypatch):
    X, groups = replicates(np.arange(60) % 4 + 1, 3)
    order = np.random.default_rng(0).permutation(len(X))
    rows = Rows(X, read_labels(groups % 2), groups=read_labels(groups)).take(order)
    stream = Stream(lambda: [rows.take(slice(i, i + 40)).compact() for i in range(0, len(X), 40)])
    assert_close(*(statistics_of(source, Schema.unnamed(3)).univariate.F for source in (stream, rows)))
    monkeypatch.setattr(group_means, "_KEPT_OF_A_STREAM", SampleSize(evenly=20))
    kept = stream.summarise(group_means.GroupMeans.of).rows
    assert_close(kept.weights, kept.groups.levels[kept.groups.codes] % 4 + 1)
    assert len(kept) == 20
