import re
import tracemalloc
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import linalg, stats
from scipy.spatial.distance import cdist
from support import REFERENCE_SETS, Stream, assert_close, blobs, reference

import discrimen as dn
from discrimen.analysis.classical.statistics import statistics_of
from discrimen.rows.labels import read_labels
from discrimen.rows.rows import Rows
from discrimen.table.schema import Schema

JOINT = {"manova", "canonical", "distances", "box_m"}


def assert_figures(result, expected):
    for key, value in expected.items():
        tolerances = {"rtol": 1e-6, "atol": 1e-300} if key == "p" else {"rtol": 1e-9, "atol": 1e-9}
        assert_allclose(getattr(result, key), value, err_msg=key, **tolerances)


def assert_same_tests(first, second, columns=slice(None), shares=1):
    for name, test in asdict(second.manova).items():
        assert_figures(getattr(first.manova, name), test)
    assert_figures(first.box_m, asdict(second.box_m))
    assert_allclose(first.univariate.F[columns], second.univariate.F, rtol=1e-9)
    assert_close(first.distances, second.distances)
    assert_close(first.canonical.structure[columns], second.canonical.structure)
    assert_close(first.canonical.standardised[columns], shares * second.canonical.standardised)


@pytest.mark.parametrize("name", REFERENCE_SETS)
def test_agrees_with_r(name):
    data = reference(name)
    found, expected = dn.statistics(data.X, data.y), data.expected
    for test, figures in expected["manova"].items():
        assert_figures(getattr(found.manova, test), figures)
    assert_figures(found.univariate, expected["univariate"])

    axes = dict(expected["canonical"])
    signs = np.sign((found.canonical.scaling * axes["scaling"]).sum(axis=0))
    assert_close(found.canonical.scaling * signs, axes.pop("scaling"))
    assert_close(
        (data.X_shown - found.canonical.centre) @ found.canonical.scaling * signs, axes.pop("scores")
    )
    assert_figures(found.canonical, axes)

    if expected["box_m"] is None:
        assert found.box_m is None
        assert list(found.unavailable) == ["box_m"]
        assert "'Tabl'" in repr(found)
    else:
        assert_figures(found.box_m, expected["box_m"])


def test_the_other_tables_follow_their_definitions():
    X, y = blobs(130, 5, 4)
    found = dn.statistics(X, y)
    residuals = X - found.means[y]
    within, total = residuals.T @ residuals, np.cov(X.T) * 129
    scores = residuals @ found.canonical.scaling
    assert_close(found.canonical.structure, np.corrcoef(residuals.T, scores.T)[:5, 5:])
    assert_close(
        found.canonical.standardised, found.canonical.scaling * residuals.std(axis=0, ddof=4)[:, None]
    )
    assert_close(found.distances, cdist(found.means, found.means, "mahalanobis", VI=linalg.inv(within / 126)))

    unexplained = linalg.eigvalsh(within, total)
    wilks = [unexplained[a:].prod() for a in range(3)]
    chi2 = -(129 - (5 + 4) / 2) * np.log(wilks)
    p = stats.chi2.sf(chi2, [15, 8, 3])
    assert_figures(found.canonical, {"wilks": wilks, "chi2": chi2, "df": [15, 8, 3], "p": p})


@pytest.mark.parametrize("units", [[1e-9, 1, 1e9, 3], [1e-200, 1e200, 1, 1]])
def test_units_and_shifts_change_nothing(units):
    X, y = blobs()
    assert_same_tests(dn.statistics((X + 1e4) * units, y), dn.statistics(X, y))


def test_empty_and_constant_columns_are_left_out_and_repeated_ones_share():
    X, y = blobs()
    found = dn.statistics(np.column_stack([X, np.full(len(X), 0.1), 3 * X[:, 0], X[:, 0] * np.nan]), y)
    assert_same_tests(found, dn.statistics(X, y), slice(4), shares=np.c_[[0.5, 1, 1, 1]])
    assert np.isnan(found.univariate.F[4])
    assert_close(found.canonical.structure[5], found.canonical.structure[0])
    assert "empty or constant: 4, 6" in found.left_out[0]
    assert "Columns 0, 5 are combinations" in found.left_out[1]


def test_weights_are_frequencies_and_chunks_merge():
    X, y = blobs()
    weights = np.arange(len(y)) % 4
    copies = dn.statistics(X.repeat(weights, axis=0), y.repeat(weights))
    assert_same_tests(dn.statistics(X, y, sample_weight=weights), copies)

    X[:5, 1] = np.nan
    rows = Rows(X, read_labels(y))
    chunks = Stream(lambda: (rows.take(part) for part in (slice(5), slice(5, 7), slice(7, None))))
    assert_same_tests(statistics_of(chunks, Schema.unnamed(4)), dn.statistics(X[5:], y[5:]))


def test_text_and_gaps_are_left_out_and_named():
    X, y = blobs()
    table = pd.DataFrame(X, columns=list("abcd")).assign(site="north")
    table.loc[y == 2, "b"] = np.nan
    found = dn.statistics(table, y)
    assert_same_tests(found, dn.statistics(X[y < 2], y[y < 2]))
    assert "'site'" in found.left_out[0]
    assert "40 rows with missing values in 'b'. That is every row of class 2." in found.left_out[1]


def test_the_tables_for_papers_follow_their_definitions():
    X, y = blobs(130, 5, 4, spread=0.2)
    found = dn.statistics(X * [1, 1e200, 1, 1, 1], y)
    assert_close(found.deviations / [1, 1e200, 1, 1, 1], pd.DataFrame(X).groupby(y).std())
    assert_close(found.correlations, pd.DataFrame(X).groupby(y).transform(lambda x: x - x.mean()).corr())
    axes = dn.statistics(X + 50, y).canonical
    scores = (X + 50) @ axes.scaling + axes.constant
    assert_close(scores.mean(axis=0), 0)
    assert_close(axes.centroids, pd.DataFrame(scores).groupby(y).mean())


def test_the_printed_function_can_be_applied_by_hand():
    data = reference("penguins")
    axes = dn.statistics(data.X, data.y).canonical
    *coefficients, constant = np.array([row[1:] for row in axes._function().rows], float)
    assert_close(data.X @ coefficients + constant, (data.X - axes.centre) @ axes.scaling, 1e-3)


def test_categories_are_tested_and_ranked_with_the_numbers():
    X, y = blobs(130, 5, 3, spread=0.2)
    site = np.where(np.arange(130) % 5, y, 7).astype(str)
    table = pd.DataFrame(X).add_prefix("x").assign(flat=1.0, site=site, side=list("lr" * 65), same="a")
    found = dn.statistics(table.assign(name=[f"n{i}" for i in range(130)]), y).univariate
    assert found.categories.features == ("site", "side", "same")
    tests = [stats.chi2_contingency(pd.crosstab(y, table[name])) for name in ("site", "side")]
    assert_close(found.categories.chi2[:2], [test.statistic for test in tests])
    q = stats.false_discovery_control([*found.p[:5], *(test.pvalue for test in tests)])
    assert_allclose([*found.q, *found.categories.q], [*q[:5], np.nan, *q[5:], np.nan], rtol=1e-9)
    assert next(found._tables()).rows[0][:2] == ["site", "Chi-squared"]


def test_wide_data_gets_no_square_matrix():
    X, y = np.random.default_rng(0).normal(size=(30, 5000)), np.arange(30) % 3
    tracemalloc.start()
    found = dn.statistics(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 5000**2 / 10
    assert set(found.unavailable) == JOINT
    assert_allclose(found.univariate.F, stats.f_oneway(*(X[y == k] for k in range(3))).statistic, rtol=1e-9)
    assert "best 30 of 5,000" in " ".join(repr(found).split())


def test_a_column_that_gives_the_label_away_is_the_reason():
    X, y = blobs()
    found = dn.statistics(np.column_stack([X, y]), y)
    assert set(found.unavailable) == JOINT
    assert "Column 4" in found.unavailable["manova"]
    assert (found.univariate.F[4], found.univariate.p[4]) == (np.inf, 0)


def test_a_flat_class_costs_only_box_m():
    X, y = blobs()
    X[y == 1, 2] = 7
    (reason,) = dn.statistics(X, y).unavailable.values()
    assert reason.endswith("column 2 is constant within it.")


def test_an_approximation_without_degrees_of_freedom_is_undefined():
    manova = dn.statistics(*blobs(7, 4, 3)).manova
    assert np.isnan([manova.hotelling_lawley.F, manova.hotelling_lawley.p]).all()
    assert 0 < manova.pillai.p < 1


@pytest.mark.parametrize(
    "X", [pd.DataFrame({"site": list("aabb")}), np.full((4, 2), np.nan), [[1, 2], [np.nan, 1]] * 2]
)
def test_nothing_to_compute_gives_reasons(X):
    found = dn.statistics(X, [0, 0, 1, 1])
    assert set(found.unavailable) >= JOINT
    assert "Not available" in repr(found)


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        ([[1], [2]], [0, 0], "only one class"),
        ([1, 2], [0, 1], "2d array"),
        ([[1], [2]], [0], "one label per row"),
        ([[1], [np.inf]], [0, 1], "Row 1 has infinity"),
    ],
)
def test_refusals(X, y, message):
    with pytest.raises(dn.InputError, match=message):
        dn.statistics(X, y)


@pytest.mark.parametrize("n_features", [1, 3])
def test_ordered_classes_keep_their_order_in_every_table_and_plot(n_features, tmp_path):
    X, y = blobs(90, n_features)
    order, lda = ["low", "mid", "high"], dn.LinearDiscriminantAnalysis()
    y = pd.Series(pd.Categorical.from_codes(y, order, ordered=True))
    dn.report(X, y, tmp_path / "page.html", estimator=lda)
    tables = (tmp_path / "page.html").read_text(encoding="utf-8").split("<article")
    ax = dn.plot_canonical(X, y, ax=Figure().add_subplot())
    names = ax.get_yticklabels() if n_features == 1 else ax.get_legend().get_texts()
    assert [name.get_text() for name in names] == order
    for title in ("Class means", "Class centroids", "Fisher&#39;s", "Confusion matrix", "Resubstitution"):
        (table,) = (table for table in tables if table.partition("<h3>")[2].startswith(title))
        assert re.findall(">(low|mid|high)", table)[:3] == order
    assert re.search("True class +low +mid +high", repr(dn.cross_validate(lda, X, y)))
    assert dn.statistics(X, y).classes.tolist() == sorted(order)
