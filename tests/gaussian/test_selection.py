"""Choosing features: against R, against brute force, and on data whose truth is known."""

import json
from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import REFERENCE_SETS, Stream, assert_close, blobs, panel, reference, reference_folder

import discrimen as dn
from discrimen import stepwise
from discrimen.gaussian.covariance.options import CovarianceOptions
from discrimen.gaussian.fitting.gaussian_fit import fit_gaussian
from discrimen.gaussian.fitting.sparse_ranking import _decorrelated
from discrimen.rows.labels import read_labels
from discrimen.rows.rows import Rows
from discrimen.table.schema import Schema

LDA = dn.LinearDiscriminantAnalysis
METHODS = ["stepwise", "sparse"]


def markers(n_rows=90, n_features=3000, n_markers=12, shift=1.5, seed=0):
    """Three classes. Each of the first columns is raised in one of them."""
    X, y = np.random.default_rng(seed).normal(size=(n_rows, n_features)), np.arange(n_rows) % 3
    X[:, :n_markers] += shift * (y[:, None] == np.arange(n_markers) % 3)
    return X, y


def wilks(X, y, columns):
    within = sum(np.atleast_2d(np.cov(X[y == k][:, columns].T, ddof=0)) * (y == k).sum() for k in set(y))
    return np.linalg.det(within) / np.linalg.det(np.atleast_2d(np.cov(X[:, columns].T, ddof=0)) * len(y))


def by_brute_force(X, y, enter, remove):
    inside, steps, df1 = [], [], len(set(y)) - 1

    def test(column, others):
        df2 = len(y) - df1 - 1 - len(others)
        F = ((wilks(X, y, others) if others else 1) / wilks(X, y, [*others, column]) - 1) * df2 / df1
        return F, stats.f.sf(F, df1, df2), column

    while True:
        F, p, column = min((test(j, [i for i in inside if i != j]) for j in inside), default=(0, 0, 0))
        if p <= remove:
            outside = (test(j, inside) for j in range(X.shape[1]) if j not in inside)
            F, p, column = max(outside, default=(0, 1, 0))
            if p > enter:
                return inside, steps
        inside = [j for j in inside if j != column] if column in inside else [*inside, column]
        steps.append((wilks(X, y, inside), F, p))


@pytest.mark.parametrize("name", [name for name in REFERENCE_SETS if name != "default"])
def test_forward_steps_match_r(name):
    data, expected = (
        reference(name),
        json.loads((reference_folder(name) / "selection.json").read_text())["forward"],
    )
    result = stepwise(pd.DataFrame(data.X, columns=data.expected["features"]), data.y, remove=None)
    assert result.selected == expected["selected"]
    assert_close(result.wilks, expected["wilks"])
    np.testing.assert_allclose(result.F, expected["F"], rtol=1e-9)


@pytest.mark.parametrize("n_rows", [200, 40])
def test_removal_matches_brute_force(n_rows):
    n_removed = 0
    for seed in range(3):
        X, y = markers(n_rows, 15, 3, 2.0, seed)
        X[:, 3] += 2 * X[:, 0] - 2 * X[:, 1]  # the best at first, and redundant once its parts are in
        X[:, 4] += 2 * X[:, 0] + 2 * X[:, 1] - 3 * X[:, 2]
        result, (inside, steps) = stepwise(X, y, enter=0.1, tolerance=1e-9), by_brute_force(X, y, 0.1, 0.1)
        assert result.selected == [f"x{j}" for j in inside]
        np.testing.assert_allclose(np.column_stack([result.wilks, result.F, result.p]), steps, rtol=1e-7)
        n_removed += (~result.entered).sum()
    assert n_removed
    assert "Removed" in repr(result)


def test_forced_features_stay_and_the_rest_are_tested_as_if_they_entered():
    X, y = markers(90, 8, 3)
    found = stepwise(X, y, force=["x7", 6])
    inside = [int(name[1:]) for name in found.selected]
    assert inside[:2] == [7, 6]
    assert found.p[:2].min() > 0.1
    rest = [int(name[1:]) for name in found.left_out.features]
    assert sorted(inside + rest) == list(range(8))
    df2 = 90 - 3 - len(inside)
    F = np.array([wilks(X, y, inside) / wilks(X, y, [*inside, j]) - 1 for j in rest]) * df2 / 2
    assert_close([found.left_out.F, found.left_out.p], [F, stats.f.sf(F, 2, df2)], 1e-9)
    assert "F to enter" in repr(found)
    for force in (["x9"], [-1], [0, 8]):
        with pytest.raises(dn.InputError, match="Cannot force"):
            stepwise(np.column_stack([X, 2 * X[:, 0]]), y, force=force)


def test_tolerance_keeps_out_a_near_copy():
    X, y = markers(300, 2, 2)
    X = np.column_stack([X, X[:, 0] + 0.005 * (y + np.random.default_rng(1).normal(size=300))])
    assert len(stepwise(X, y, remove=None).selected) == 2
    assert len(stepwise(X, y, remove=None, tolerance=1e-7).selected) == 3


def test_stepwise_says_what_it_passed_over():
    X, y = markers(60, 2, 2)
    frame = pd.DataFrame({"a": X[:, 0] * 1e200, "b": X[:, 1], "flat": 1.0, "label": y, "site": "north"})
    frame.loc[0, "b"] = np.nan
    with pytest.warns(dn.DiscrimenWarning) as caught:
        assert sorted(stepwise(frame, y).selected) == ["a", "b"]
    assert all(word in str(w.message) for word, w in zip(["'site'", "1 row", "'label'"], caught, strict=True))


@pytest.mark.parametrize("options", [{"enter": 3.84}, {"enter": 0.2}, {"tolerance": 0}, {"remove": "no"}])
def test_stepwise_refuses_bad_thresholds(options):
    with pytest.raises(dn.InputError, match="must be"):
        stepwise(*blobs(), **options)


def test_decorrelation_is_the_inverse_root_of_the_shrunken_correlations():
    rng = np.random.default_rng(0)
    residuals, scores = rng.normal(size=(12, 20)) + rng.normal(size=(12, 1)), rng.normal(size=(2, 20))
    z, apart = residuals / np.linalg.norm(residuals, axis=0), ~np.eye(20, dtype=bool)
    error = (z[:, :, None] * z[:, None]).var(axis=0) * 12**2 / (12 - 2 - 1)
    amount = error[apart].sum() / ((z.T @ z)[apart] ** 2).sum()
    values, vectors = np.linalg.eigh((1 - amount) * z.T @ z + amount * np.eye(20))
    assert 0.05 < amount < 0.95
    assert_close(_decorrelated(scores, residuals, 2), scores @ vectors / np.sqrt(values) @ vectors.T)


@pytest.mark.parametrize("shift", [1.5, 3.0])
def test_sparse_finds_the_markers(shift):
    X, y = markers(shift=shift)
    X[:, 0] *= 1e-6
    selected = LDA(select="sparse").fit(X, y).selected_features_
    assert len(set(selected) & set(range(12))) >= 10
    assert len(selected) <= 40
    assert 0 in selected


def test_sparse_needs_few_genes_on_khan():
    X, y = panel("khan")
    test = np.arange(len(y)) % 3 == 0
    sparse, full = (
        LDA(**options).fit(X[~test], y[~test]) for options in ({"select": "sparse"}, {"shrinkage": "auto"})
    )
    assert len(sparse.selected_features_) < 100
    assert sparse.score(X[test], y[test]) >= full.score(X[test], y[test])


@pytest.mark.filterwarnings("ignore::discrimen.DiscrimenWarning")
def test_leave_one_out_repeats_the_selection():
    X, y = np.random.default_rng(0).normal(size=(60, 400)), np.arange(60) % 2
    estimator = LDA(select="stepwise", priors="equal")
    posteriors = estimator.leave_one_out(X, y)
    assert estimator.fit(X, y).score(X, y) == 1
    assert (posteriors.argmax(axis=1) == y).mean() < 0.65
    assert_close(posteriors[:1], estimator.fit(X[1:], y[1:]).predict_proba(X[:1]))


def test_sparse_holds_groups_out_whole():
    rng = np.random.default_rng(0)
    person = np.arange(120) // 5
    X = rng.normal(size=(24, 100))[person] + 0.3 * rng.normal(size=(120, 100))
    by_row, by_person = (LDA(select="sparse").fit(X, person % 2, groups=groups) for groups in (None, person))
    assert len(by_person.selected_features_) <= 3 < 20 < len(by_row.selected_features_)


@pytest.mark.parametrize("method", METHODS)
def test_a_stream_selects_as_memory_does(method):
    X, y = markers(90, 40, 6)
    rows = Rows(X, read_labels(y))
    chunks = [Rows(X[i : i + 25], read_labels(y[i : i + 25]), start=i) for i in range(0, 90, 25)]
    whole, streamed = (
        fit_gaussian(s, CovarianceOptions(select=method), Schema.unnamed(40))
        for s in (rows, Stream(lambda: chunks))
    )
    assert streamed.selection.columns.tolist() == whole.selection.columns.tolist()
    assert_close(streamed.densities.linear.weights, whole.densities.linear.weights)
    assert_close(streamed.held_out.own_class.pooled.knots, whole.held_out.own_class.pooled.knots, 1e-7)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("named", [True, False])
def test_a_selecting_estimator_is_lda_on_its_columns(tmp_path, method, named):
    X, y = markers(90, 30, 4)
    X = X[:, ::-1]
    frame = pd.DataFrame(X).add_prefix("g")
    fitted = LDA(select=method).fit(given := frame if named else X, y)
    positions = [int(str(feature).lstrip("g")) for feature in fitted.selected_features_]
    plain = LDA(shrinkage="auto" if method == "sparse" else None).fit(X[:, positions], y)
    fitted.save(tmp_path / "model")
    for predictor in (fitted, dn.load(tmp_path / "model"), fitted.model_.to_estimator()):
        for rows in [given, frame[fitted.selected_features_]] if named else [given]:
            assert_close(predictor.predict_proba(rows), plain.predict_proba(X[:, positions]))
    assert_close(fitted.decision_function(given), X @ fitted.coef_.T + fitted.intercept_)
    assert_close(fitted.transform(given), (X - fitted.xbar_) @ fitted.scalings_)
    assert f"Selected {len(positions)} of 30 features" in fitted.model_.describe()
    assert not hasattr(fitted, "partial_fit")


@pytest.mark.parametrize("method", METHODS)
def test_one_feature_is_kept_when_none_tells(method):
    X, y = np.tile(np.random.default_rng(0).normal(size=(10, 4)), (3, 1)), np.arange(30) // 10
    with pytest.warns(dn.DiscrimenWarning, match="No feature") if method == "stepwise" else nullcontext():
        fitted = LDA(select=method).fit(X, y)
    assert len(fitted.selected_features_) == 1
    assert fitted.transform(X).shape == (30, 2)
    assert_close(fitted.predict_proba(X), 1 / 3)


@pytest.mark.parametrize("method", METHODS)
def test_only_the_selected_columns_of_new_rows_are_checked(method):
    X, y = markers(90, 30, 4)
    fitted, new = LDA(select=method).fit(X, y), X.copy()
    new[::2, np.setdiff1d(range(30), fitted.selected_features_)] = np.nan
    assert_close(fitted.predict_proba(new), fitted.predict_proba(X))
    for bad in (np.nan, np.inf):
        new[0, fitted.selected_features_[0]] = bad
        for use in (fitted.predict, lambda rows: LDA(select=method).fit(rows, y)):
            with pytest.raises(ValueError, match=r"NaN|inf"):
                use(new)
