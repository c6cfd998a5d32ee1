"""Boosted trees and their encodings."""

import io
import multiprocessing
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from sklearn.ensemble import HistGradientBoostingClassifier
from support import assert_close

import discrimen as dn
from discrimen.auto import settings
from discrimen.auto.cases import Cases
from discrimen.auto.learners import boosted_trees
from discrimen.auto.learners.tree_design import bin_edges
from discrimen.auto.learners.value_runs import SortedValues
from discrimen.classifier.codings import Day, Pair
from discrimen.classifier.trees import Trees
from discrimen.model import classifier_of
from discrimen.rows.coded import encode
from discrimen.rows.rows import Rows
from discrimen.rows.sample import Sample

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def shops(n_rows, seed=0):
    """The table, its labels and their true log odds: a threshold, and a pair of categories."""
    rng, effects = np.random.default_rng(seed), np.random.default_rng(99).choice([-1.5, 1.5], (12, 8))
    shop, item = rng.integers(12, size=n_rows), rng.integers(8, size=n_rows)
    table = pd.DataFrame(rng.normal(size=(n_rows, 3)), columns=list("abc"))
    table["shop"], table["item"] = [f"s{i}" for i in shop], [f"i{i}" for i in item]
    odds = effects[shop, item] + 2.5 * np.sign(table["a"] - 0.3) * np.sign(table["b"])
    return table, (rng.logistic(size=n_rows) < odds).to_numpy(int), odds.to_numpy()


def loss(model, X, y):
    return -model.predict_log_proba(X)[np.arange(len(y)), y].mean()


def has_trees(model):
    return "boosted trees" in model.model_.describe()


@pytest.fixture(scope="module")
def model():
    return dn.AutoDiscriminant().fit(*shops(4_000)[:2])


def test_trees_learn_thresholds_and_pairs_of_categories(model):
    X, y, odds = shops(5_000, 1)
    assert has_trees(model)
    assert loss(model, X, y) < 1.2 * np.logaddexp(0, np.where(y, -odds, odds)).mean()


def test_trees_are_left_out_where_they_cannot_pay(monkeypatch):
    monkeypatch.setattr(boosted_trees, "_design", None)
    rng, y = np.random.default_rng(0), np.arange(8_000) % 4
    dn.AutoDiscriminant().fit(rng.normal(size=(len(y), 6)) + rng.normal(size=(4, 6))[y], y)
    dn.AutoDiscriminant().fit(*shops(80)[:2])
    dn.AutoDiscriminant(flexible=False).fit(*shops(2_000)[:2])


@pytest.mark.parametrize("n_rows", [1_000, 7_000])
def test_numbers_alone_get_trees_if_the_gaussians_miss_a_pattern(n_rows):
    X, y, _ = shops(n_rows)
    assert has_trees(dn.AutoDiscriminant().fit(X[["a", "b", "c"]].to_numpy(), y))


@pytest.mark.parametrize("column", ["a", "shop"])
def test_without_a_column_they_do_about_as_well_as_a_refit(model, column):
    (X, y, _), (new, truth, _) = shops(4_000), shops(5_000, 1)
    refit = dn.AutoDiscriminant().fit(X.drop(columns=column), y)
    blank = new.assign(**{column: np.nan})
    assert loss(model, blank, truth) < 1.05 * loss(refit, new.drop(columns=column), truth)


def test_without_a_column_they_turn_to_its_stand_in():
    X, y, _ = shops(7_000)
    X["near_a"] = X["a"] + 0.2 * np.random.default_rng(5).normal(size=len(y))
    others = X.drop(columns="a")
    model, refit = (dn.AutoDiscriminant().fit(each[:4_000], y[:4_000]) for each in (X, others))
    assert loss(model, X[4_000:].assign(a=np.nan), y[4_000:]) < 1.05 * loss(refit, others[4_000:], y[4_000:])


def test_rare_classes_are_learnt_better_than_by_plain_boosting():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(14_000, 8))
    a, b, c, d, e = X.T[:5]
    y = np.select([(a > 1.1) & (b > 1.1), (np.abs(c) < 0.2) & (d > 0.5), e > 0], [3, 2, 1])
    model = dn.AutoDiscriminant().fit(X[:4_000], y[:4_000])
    plain = HistGradientBoostingClassifier(early_stopping=True, random_state=0).fit(X[:4_000], y[:4_000])
    plain_loss = -np.log(plain.predict_proba(X[4_000:])[np.arange(10_000), y[4_000:]]).mean()
    assert loss(model, X[4_000:], y[4_000:]) < plain_loss


def test_declaring_time_costs_little_where_nothing_drifts():
    """The inputs follow the seasons and the weather, but what they mean stays the same."""
    rng = np.random.default_rng(0)
    hour = np.arange(9_000)
    X = lfilter([0.44], [1, -0.9], rng.normal(size=(len(hour), 4)), axis=0)
    X[:, 0] += 2 * np.sin(hour / 900)
    a, b, c, _ = X.T
    y = (rng.logistic(size=len(hour)) < 4 * np.sin(2 * a) * (b > 0) + 3 * b * c - 2).astype(int)
    with_time = dn.AutoDiscriminant().fit(X[:6_000], y[:6_000], time=hour[:6_000])
    without = dn.AutoDiscriminant().fit(X[:6_000], y[:6_000])
    assert loss(with_time, X[6_000:], y[6_000:]) < 1.04 * loss(without, X[6_000:], y[6_000:])


def test_saving_and_onnx_keep_the_numbers(model, tmp_path):
    runtime, new = pytest.importorskip("onnxruntime"), shops(300, 1)[0]
    new.loc[::7, "a"], new.loc[::5, "shop"] = np.nan, "new"
    model.save(tmp_path / "model")
    expected = model.predict_proba(new)
    assert np.array_equal(dn.load(tmp_path / "model").predict_proba(new), expected)
    model.model_.export_onnx(tmp_path / "model.onnx")
    feed = {name: new[[name]].to_numpy() for name in new}
    (found,) = runtime.InferenceSession(tmp_path / "model.onnx").run(["probabilities"], feed)
    assert_close(found, expected, 1e-5)


def test_a_model_with_levels_seen_once_loads(tmp_path):
    X, y, _ = shops(2_000)
    X["region"] = [f"r{i}" for i in np.minimum(np.arange(len(y)) // 200, 7)]
    X.loc[0, "region"] = "once"
    model = dn.AutoDiscriminant().fit(X, y)
    assert has_trees(model)
    model.save(tmp_path / "model")
    assert np.array_equal(dn.load(tmp_path / "model").predict_proba(X), model.predict_proba(X))


@pytest.mark.parametrize("kind", ["collected lately", "measured at one site", "names the group"])
def test_an_input_may_be_all_missing_in_a_fold(kind):
    X, y, _ = shops(2_000)
    new, truth, odds = shops(2_000, 1)
    row = np.arange(len(y))
    site = row % 10
    if kind == "collected lately":
        X["extra"] = X["c"].where(row >= 1_900) ** 2
        given = {"time": row}
    elif kind == "measured at one site":
        X["extra"] = X["c"].where(site == 0) ** 2
        given = {"groups": site}
    else:
        X["extra"] = [f"site {i}" for i in site]
        given = {"groups": site}
    model = dn.AutoDiscriminant().fit(X, y, **given)
    assert has_trees(model)
    best_possible = np.logaddexp(0, np.where(truth, -odds, odds)).mean()
    assert loss(model, new.assign(extra=X["extra"]), truth) < 1.4 * best_possible


def fitted_probabilities(_=None):
    X, y, _ = shops(1_600)
    model = dn.AutoDiscriminant().fit(X, y)
    assert has_trees(model)
    return model.predict_proba(X)


def test_threads_and_forks_give_the_same_model(monkeypatch):
    monkeypatch.setattr(boosted_trees, "thread_count", lambda: 1)
    expected = fitted_probabilities()
    monkeypatch.setattr(boosted_trees, "thread_count", lambda: 3)
    with ThreadPoolExecutor(2) as pool:
        found = list(pool.map(fitted_probabilities, range(2)))
    if sys.platform == "linux":
        with multiprocessing.get_context("fork").Pool(1) as pool:
            found.append(pool.apply_async(fitted_probabilities).get(120))
    for each in found:
        assert_close(each, expected, 1e-12)


@pytest.mark.parametrize("kind", ["levels", "copies", "groups", "time"])
def test_no_label_leaks_through_a_category(kind):
    """New rows' labels owe nothing to their levels, whatever the training rows suggest."""
    rng, n_rows, given = np.random.default_rng(0), 3_000, {}
    level, y, x = rng.integers(600, size=n_rows), rng.integers(2, size=n_rows), rng.normal(size=n_rows)
    if kind == "copies":
        level, y, x = (np.tile(each[:1_600], 3) for each in (level, y, x))
    elif kind != "levels":  # Rows of one visit share their level and label.
        visit = np.arange(n_rows) // 5
        level, y, given = level[visit], y[visit], {kind: visit}
    model = dn.AutoDiscriminant().fit(pd.DataFrame({"x": x, "level": [f"L{i}" for i in level]}), y, **given)
    new = pd.DataFrame({"x": rng.normal(size=len(y)), "level": [f"L{i}" for i in level]})
    assert loss(model, new, rng.integers(2, size=len(y))) < 0.71


def test_trees_see_more_rows_than_the_other_learners(monkeypatch):
    monkeypatch.setattr(settings, "SAMPLED_ROWS", 2_000)
    monkeypatch.setattr(settings, "TREE_ROWS", 6_000)
    (X, y, _), (new, truth, odds) = shops(9_000), shops(5_000, 1)
    model = dn.AutoDiscriminant().fit(X.assign(id=[f"r{i}" for i in range(len(y))]), y)
    assert "grown on 6,000 rows" in model.model_.describe()
    assert loss(model, new, truth) < 1.15 * np.logaddexp(0, np.where(truth, -odds, odds)).mean()


def edges_of(values, groups=None):
    rows = Rows(values[:, None], encode(np.arange(len(values)) % 2), groups=groups)
    cases = Cases.of(Sample.of(rows), np.bincount(rows.labels.codes))
    return bin_edges(SortedValues.of(cases.rows.numbers[:, 0], cases), 254, seed=0)


def test_a_far_tail_gets_a_bin_of_its_own():
    rng = np.random.default_rng(0)
    ordinary = rng.lognormal(4, 0.5, 30_000)
    far = rng.normal(8_000, 300, 41)
    edges = edges_of(np.append(ordinary, far))
    assert ((edges > ordinary.max()) & (edges < far.min())).any()


@pytest.mark.parametrize("n_rows", [23, 200, 3_000])
def test_every_bin_holds_five_cases(n_rows):
    values = np.random.default_rng(0).standard_cauchy(n_rows)
    edges = edges_of(values)
    assert len(edges) >= min(n_rows // 5 - 1, 200)
    assert np.bincount(edges.searchsorted(values)).min() >= 5


def test_a_person_with_many_values_counts_once_in_a_bin():
    person = np.arange(600) // 20
    values = person + np.random.default_rng(0).random(len(person))
    bins = edges_of(values, encode(person)).searchsorted(values)
    assert bins.max() >= 4
    assert pd.Series(person).groupby(bins).nunique().min() >= 5


def test_encodings_say_nothing_of_a_code_that_under_five_cases_have():
    X, y, _ = shops(700)
    day = np.random.default_rng(0).geometric(0.05, len(y))
    X["date"] = pd.Timestamp("2020-03-01") + pd.to_timedelta(day, "D")
    y = np.where(day % 3 == 0, 1, y)
    classifier = classifier_of(dn.AutoDiscriminant().fit(X, y))
    cells = classifier.features.in_own_levels(classifier.features.read(X))
    (trees,) = (part for part in classifier.scorer.parts() if isinstance(part, Trees))
    assert {Day, Pair} <= {type(encoding.coding) for encoding in trees.inputs.encodings}
    for encoding in trees.inputs.encodings:
        codes = encoding.coding(cells)
        is_rare = np.bincount(codes[codes >= 0], minlength=encoding.coding.n_codes) < 5
        if isinstance(encoding.coding, Pair):
            assert not is_rare.any()
        elif isinstance(encoding.coding, Day):
            assert len(np.unique(encoding.table[is_rare])) == 1


def test_a_terminal_shows_progress_and_ctrl_c_stops_every_fit(monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    add = boosted_trees._Progress.add
    calls = []

    def interrupted(self, n_trees):
        calls.append(n_trees)
        if len(calls) == 12:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        add(self, n_trees)

    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    monkeypatch.setattr(boosted_trees, "_QUIET_SECONDS", 0)
    monkeypatch.setattr(boosted_trees._Progress, "add", interrupted)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A suite in the background starts deaf to it.
    with pytest.raises(KeyboardInterrupt):
        dn.AutoDiscriminant().fit(*shops(4_000)[:2])
    assert "Growing trees" in terminal.getvalue()
    assert len(calls) < 40


def test_the_order_of_rows_and_columns_and_the_units_change_nothing(model):
    (X, y, _), new = shops(4_000), shops(200, 1)[0]
    order = np.random.default_rng(0).permutation(len(y))
    other = dn.AutoDiscriminant().fit(X.assign(a=5 - 1_000 * X["a"]).iloc[order, ::-1], y[order])
    assert_close(other.predict_proba(new.assign(a=5 - 1_000 * new["a"])), model.predict_proba(new), 1e-6)


def test_a_count_is_spread_over_the_folds():
    """Held out whole, a cell's count would be predicted from the other class's count of the same cell."""
    rng, effects = np.random.default_rng(0), np.random.default_rng(1).normal(size=(5, 5, 5))
    levels = rng.integers(5, size=(20_000, 5))
    odds = 1.5 * effects[*levels.T[:3]]
    X, y = (
        pd.DataFrame(np.array(list("vwxyz"))[levels], columns=list("abcde")),
        rng.logistic(size=20_000) < odds,
    )
    model = dn.AutoDiscriminant().fit(X[:12_000], y[:12_000])
    truth = np.logaddexp(0, np.where(y, -odds, odds))[12_000:].mean()
    assert loss(model, X[12_000:], y[12_000:].astype(int)) < 1.05 * truth
