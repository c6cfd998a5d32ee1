"""Kernel ridge regression, and the stack that it joins."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial import distance
from support import assert_close, blobs

import discrimen as dn
from discrimen.auto import automatic_fit as fit
from discrimen.auto.cases import Cases
from discrimen.auto.learners.nystrom import learn_kernel_ridge
from discrimen.auto.learners.nystrom_landmarks import Landmarks
from discrimen.auto.learners.nystrom_regression import Ridge
from discrimen.classifier.kernel_ridge import KernelRidge, Metric
from discrimen.model import classifier_of
from discrimen.rows.coded import encode
from discrimen.rows.rows import Rows
from discrimen.rows.sample import Sample


def chequered(n_rows, seed=0):
    """Classes that no Gaussian tells apart: the colour flips the meaning of a threshold."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(n_rows, 4)), columns=list("abcd"))
    table["colour"] = rng.choice(["red", "green"], n_rows)
    return table, ((table["a"] > 0.2) ^ (table["colour"] == "red") ^ (rng.random(n_rows) < 0.05)).to_numpy(
        int
    )


@pytest.fixture(autouse=True, scope="module")
def _without_trees():
    """They would take the kernel's place on these tables."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fit, "FLEXIBLE_LEARNERS", (learn_kernel_ridge,))
        yield


def kernel_of(model):
    parts = classifier_of(model).scorer.parts()
    return next((part for part in parts if isinstance(part, KernelRidge)), None)


@pytest.fixture(scope="module")
def model():
    return dn.AutoDiscriminant().fit(*chequered(500))


def loss(model, X, y):
    return -model.predict_log_proba(X)[np.arange(len(y)), y].mean()


@pytest.mark.parametrize("grouped", [False, True])
def test_held_out_predictions_equal_refits(grouped):
    X, y = blobs(40, 3)
    rng = np.random.default_rng(0)
    rows = Rows(X, encode(y), rng.uniform(0.5, 2, 40), groups=encode(np.arange(40) // 4) if grouped else None)
    cases = Cases.of(Sample.of(rows), np.bincount(y, rows.weights))
    X = cases.rows.numbers
    targets = np.eye(3)[cases.codes]
    metric = Metric(np.array([0.3, 0.5, 0.2]), np.full(3, 1 / 3), 3)
    solution = Ridge(metric, X[:12], X, cases, cases.held_out(40)).solve(0.3)
    found, elsewhere = solution.held_out, solution.held_out_at(X[::-1], np.arange(40))
    similar = np.exp(-distance.cdist(X, X[:12], "cityblock", w=metric.weights))
    terms, penalty = np.c_[similar, np.ones(40)], 0.3 * np.pad(similar[:12] + 1e-6 * np.eye(12), (0, 1))
    folds = cases.splits.folds if grouped else np.arange(40)
    for i in range(40):
        weights = cases.rows.weights * (folds != folds[i])
        solved = np.linalg.solve(terms.T * weights @ terms + penalty, terms.T * weights @ targets)
        assert_close(found[i], terms[i] @ solved - weights @ targets / weights.sum(), 1e-8)
        assert_close(elsewhere[i], terms[39 - i] @ solved - weights @ targets / weights.sum(), 1e-8)


def test_it_learns_an_interaction(model):
    plain = dn.AutoDiscriminant(flexible=False).fit(*chequered(500))
    assert loss(model, *chequered(2_000, 1)) < 0.5 * loss(plain, *chequered(2_000, 1))
    assert kernel_of(model) is not None
    assert kernel_of(plain) is None


@pytest.mark.parametrize("rows_per_person", [1, 4])
def test_each_landmark_is_a_mean_of_five_cases_and_no_row_is_in_two(rows_per_person):
    """Each row has a coordinate of its own, which shows its share in every landmark."""
    person = np.arange(120) // rows_per_person
    rows = Rows(np.random.default_rng(0).normal(person)[:, None], encode(person % 2), groups=encode(person))
    cases = Cases.of(Sample.of(rows), np.bincount(person % 2))
    coordinates = np.column_stack([cases.rows.numbers, np.eye(120)])
    metric = Metric(np.full(121, 0.1), np.full(121, 1 / 121), 121)
    shares = Landmarks(coordinates, cases, metric, np.arange(121)).first(20)[:, 1:]
    assert_close(np.unique(shares), [0, 0.2], 1e-15)
    assert (np.count_nonzero(shares, axis=0) <= 1).all()
    assert [len(set(cases.rows.groups.codes[members])) for members in shares > 0] == [5] * 20


def test_it_holds_no_row_and_no_cell(model):
    table, _ = chequered(500)
    kernel = kernel_of(model)
    features = classifier_of(model).features
    rows = kernel.coordinates(features.in_own_levels(features.read(table)))
    assert distance.cdist(kernel.points, rows).min() > 0.01
    assert not np.isin(kernel.coordinates.knots, table[list("abcd")]).any()


def test_landmarks_do_not_find_a_signal_in_noise():
    """Means taken within each class would, since a held-out row has drawn one of its class towards it."""
    y = np.arange(300) % 2
    tables = np.random.default_rng(0).normal(size=(8, len(y), 10))
    assert sum(kernel_of(dn.AutoDiscriminant().fit(X, y)) is not None for X in tables) <= 2


@pytest.mark.parametrize("n_rows", [200, 3_000])
def test_normal_classes_do_without_it(n_rows):
    X, y = blobs(n_rows, 5, 4)
    assert kernel_of(dn.AutoDiscriminant().fit(X, y)) is None


def test_it_is_free_of_units_and_of_the_order_of_rows_and_columns(model):
    table, y = chequered(500)
    changed = table.assign(a=(table["a"] + 50) * -1e120, b=table["b"] * 1e-120)
    assert_close(dn.AutoDiscriminant().fit(changed, y).predict_proba(changed), model.predict_proba(table))
    shuffled = dn.AutoDiscriminant().fit(table.iloc[::-1, ::-1], y[::-1])
    assert_close(shuffled.predict_proba(table), model.predict_proba(table))


def test_without_the_column_that_matters_it_claims_little(model):
    table, y = chequered(2_000, 1)
    assert loss(model, table.assign(a=np.nan), y) < 1.03 * np.log(2)


def test_shapley_values_sum_exactly_and_find_the_columns_that_matter(model):
    table = chequered(30, 1)[0]
    explanation, logs = model.explain(table, 1, 0), model.predict_log_proba(table)
    assert_close(explanation.log_odds, logs[:, 1] - logs[:, 0])
    sizes = dict(zip(explanation.features, np.abs(explanation.parts).mean(axis=0), strict=True))
    assert min(sizes["a"], sizes["colour"]) > 3 * max(sizes["b"], sizes["c"], sizes["d"])


def test_sampled_shapley_values_of_independent_categories_are_their_own_terms():
    rng, y = np.random.default_rng(0), np.arange(400) % 2
    table = pd.DataFrame({f"c{j}": rng.random(400) < 0.3 + 0.04 * j * y for j in range(10)})
    model = dn.AutoDiscriminant(flexible=False).fit(table, y)
    parts = model.explain(table[:5], 1, 0).parts
    for j, name in enumerate(table):
        logs = model.predict_log_proba(table[:5].assign(**dict.fromkeys(table.columns.drop(name))))
        assert_close(parts[:, j], logs[:, 1] - logs[:, 0])
