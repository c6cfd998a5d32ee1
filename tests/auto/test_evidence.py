"""A value is distrusted only where the data gives a reason, and the user is always told."""

import warnings

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from scipy import special
from support import ROOT, assert_close, blobs

import discrimen as dn

pytestmark = pytest.mark.filterwarnings("error")
SEEDS = [0, 1]


def loss(model, X, y):
    return -model.predict_log_proba(X)[np.arange(len(y)), y].mean()


def risk(model, **columns):
    return model.predict_proba(pd.DataFrame(columns))[:, 1]


def payments(seed, n_rows, frauds):
    """Near 55, with 1% fraud, and then some larger ones that are all fraud."""
    rng = np.random.default_rng(seed)
    amounts = np.r_[rng.normal(55, 15, n_rows).round(2), frauds]
    y = np.r_[rng.random(n_rows) < 0.01, np.ones(len(frauds))].astype(int)
    order = rng.permutation(len(y))
    return pd.DataFrame({"amount": amounts[order], "hour": rng.uniform(0, 24, len(y))}), y[order]


def patients(seed, n_rows=600):
    rng = np.random.default_rng(seed)
    y = (rng.random(n_rows) < 0.3).astype(int)
    return pd.DataFrame({"level": rng.normal(100 + 60 * y, 20), "age": rng.normal(55 + 9 * y, 9)}), y


@pytest.mark.parametrize(("seed", "n_rows", "n_frauds"), [(0, 30_000, 41), (1, 2_000, 12)])
@pytest.mark.parametrize("flexible", [False, True])
def test_a_far_tail_that_tells_the_class_is_learnt(seed, n_rows, n_frauds, flexible):
    X, y = payments(seed, n_rows, np.random.default_rng(seed).normal(8_000, 600, n_frauds))
    model = dn.AutoDiscriminant(flexible=flexible).fit(X, y)
    assert risk(model, amount=[7_500, 8_000], hour=12).min() > 0.8
    assert risk(model, amount=[40, 55, 70], hour=12).max() < 0.03


def test_a_stray_value_beside_such_a_tail_does_no_harm():
    X, y = payments(0, 5_000, np.linspace(7_000, 9_000, 41))
    X.loc[np.flatnonzero(y == 0)[0], "amount"] = 999_999
    with pytest.warns(dn.DiscrimenWarning, match="'amount' holds 999999,"):
        model = dn.AutoDiscriminant().fit(X, y)
    assert risk(model, amount=[8_000], hour=12) > 0.8


@pytest.mark.parametrize(("seed", "n_rows"), [(0, 10_000), (1, 2_000)])
def test_round_amounts_are_no_codes(seed, n_rows):
    model = dn.AutoDiscriminant().fit(*payments(seed, n_rows, np.resize([2_000, 5_000, 9_500], 42)))
    assert risk(model, amount=[2_000, 2_001, 3_500, 5_000, 9_499, 9_500], hour=12).min() > 0.8


@pytest.mark.parametrize("seed", SEEDS)
def test_a_far_value_is_held_at_the_edge_with_one_warning(seed):
    X, y = patients(seed)
    model = dn.AutoDiscriminant().fit(X, y)
    with pytest.warns(dn.DiscrimenWarning) as caught:
        found = risk(model, level=[100, X["level"].max(), 5_000, -999, 400], age=60)
    (warning,) = caught
    assert "'level' has 3 values, the first 5000 in row 2 (2 held at its edge, 1 taken" in str(
        warning.message
    )
    assert found[1] > 0.95
    assert_close(found[2], found[4])
    assert_close(found[2], found[1], 1e-3)  # The edge is rounded outwards.
    assert_close(found[3], risk(model, level=[np.nan], age=60))


@pytest.mark.parametrize("draw", ["normal", "lognormal", "exponential", "poisson"])
@pytest.mark.parametrize("n_rows", [60, 1_000])
def test_ordinary_new_rows_get_no_warning(draw, n_rows):
    X = getattr(np.random.default_rng(0), draw)(size=(2 * n_rows, 5)) + 0.0
    y = (X[:, 0] + X[:, 1] + np.random.default_rng(1).normal(size=len(X)) > 2 * X.mean()).astype(int)
    with warnings.catch_warnings(record=True, action="always") as caught:
        dn.AutoDiscriminant().fit(X[:n_rows], y[:n_rows]).predict_proba(X[n_rows:])
    assert not caught


@pytest.mark.parametrize("seed", SEEDS)
def test_a_lower_grade_than_any_seen_has_no_more_risk(seed):
    rng = np.random.default_rng(seed)
    grade, size = rng.integers(2, 4, 800), rng.normal(size=800)
    y = rng.random(800) < special.expit(2 * grade - 6 + size)
    model = dn.AutoDiscriminant().fit(pd.DataFrame({"grade": grade, "size": size}), y)
    with pytest.warns(dn.DiscrimenWarning, match="'grade' has 1 value"):
        first, second, third = risk(model, grade=[1, 2, 3], size=0)
    assert first <= second < third


@pytest.mark.parametrize("seed", SEEDS)
def test_measurements_that_three_species_lack_still_tell_the_others_apart(seed):
    rng = np.random.default_rng(seed)
    y = rng.integers(18, size=3_000)
    X = rng.normal(size=(3_000, 4)) + (rng.normal(size=(18, 4)) * [9, 9, 1, 1])[y]
    X[y < 3, :2] = np.nan
    with pytest.warns(dn.DiscrimenWarning, match="'x0', 'x1' is empty throughout class 0, 1, 2"):
        model = dn.AutoDiscriminant().fit(X[:2_000], y[:2_000])
    dropped, measured = dn.AutoDiscriminant().fit(X[:2_000, 2:], y[:2_000]), y[2_000:] >= 3
    new, truth = X[2_000:][measured], y[2_000:][measured]
    assert loss(model, new, truth) < 0.25 * loss(dropped, new[:, 2:], truth)
    # The remedy that the warning gives.
    marked = np.column_stack([X, np.isnan(X[:, 0])])
    with pytest.warns(dn.DiscrimenWarning):
        remedied = dn.AutoDiscriminant().fit(marked[:2_000], y[:2_000])
    assert remedied.predict_proba(marked[2_000:])[~measured, :3].sum(axis=1).min() > 0.9


@pytest.mark.parametrize("disagreeing", [0, 0.005])
@pytest.mark.parametrize(("n_rows", "share"), [(400, 0.5), (5_000, 0.1)])
def test_a_measured_column_that_gives_the_label_away_is_named(disagreeing, n_rows, share):
    rng = np.random.default_rng(0)
    y = rng.random(n_rows) < share
    seen = y ^ (rng.permutation(n_rows) < disagreeing * n_rows)
    X = pd.DataFrame(rng.normal(size=(n_rows, 3)) + 0.4 * y[:, None], columns=list("abc"))
    with pytest.warns(dn.DiscrimenWarning, match="'paid' alone gives the label away.*leak") as caught:
        dn.AutoDiscriminant().fit(X.assign(paid=np.where(seen, rng.gamma(9, 50, n_rows).round(), 0)), y)
    assert len(caught) == 1


def test_classes_that_are_simply_far_apart_are_no_leak():
    X, y = blobs(300, spread=9)
    assert dn.AutoDiscriminant().fit(X, y).score(X, y) == 1


@pytest.mark.parametrize(("seed", "n_rows"), [(0, 1_000), (2, 1_000), (0, 8_000)])
def test_without_a_column_of_an_interaction_it_claims_no_certainty(seed, n_rows):
    X = np.random.default_rng(seed).normal(size=(n_rows + 2_000, 4))
    y = (X[:, 0] * X[:, 1] > 0) ^ (X[:, 2] > 1)
    model, new = dn.AutoDiscriminant().fit(X[:n_rows], y[:n_rows]), X[n_rows:] * [1, 1, np.nan, 1]
    with pytest.warns(dn.DiscrimenWarning, match="No row has a value in 'x2'"):
        found = model.predict_proba(new)
    # Without x2, the best answer is right in 84% of rows.
    assert (found.max(axis=1) > 0.99).mean() < 0.01
    assert -np.log(found[np.arange(2_000), y[n_rows:] * 1]).mean() < 1.2 * special.entr([0.841, 0.159]).sum()


def test_saving_new_priors_and_onnx_agree(tmp_path):
    warnings.simplefilter("ignore", dn.DiscrimenWarning)
    X, y = payments(0, 3_000, np.resize([2_000, 5_000, 9_500], 42))
    X["hour"] = (X["hour"] + 6 * y).mask(X.index % 50 == 0, -99)
    model = dn.AutoDiscriminant().fit(X, y).model_
    values = [55, 2_001, 9_500, 1e6, -999, 99_999, -99, np.nan]
    new = pd.MultiIndex.from_product([values, values], names=list(X)).to_frame(index=False)
    odds = model.predict_proba(new) / model.priors
    even = model.with_priors("equal")
    assert_close(even.predict_proba(new), odds / odds.sum(axis=1, keepdims=True))
    even.save(tmp_path / "model")
    assert_close(dn.load(tmp_path / "model").predict_proba(new), even.predict_proba(new), 1e-14)
    even.export_onnx(tmp_path / "onnx", inputs="columns")
    feed = {name: new[[name]].to_numpy() for name in new}
    (exported,) = onnxruntime.InferenceSession(tmp_path / "onnx").run(["probabilities"], feed)
    assert_close(exported, even.predict_proba(new), 1e-6)


@pytest.mark.parametrize(
    "path",
    sorted(ROOT.glob("tests/fixtures/format-[12]/auto*.model")),
    ids=lambda path: f"{path.parent.name}-{path.stem}",
)
def test_released_automatic_models_gain_the_warning(path):
    model = dn.load(path)
    means, features = model._classifier.typicality_model.densities.means, model._classifier.features
    rows = pd.DataFrame(means, columns=features.names).assign(**dict.fromkeys(features.categorical))
    model.predict_proba(rows if model.features else means)
    with pytest.warns(dn.DiscrimenWarning, match="Far outside the training range"):
        model.predict_proba(rows.assign(**{features.names[0]: 1e9}) if model.features else means + 1e9)


def test_without_a_column_the_shares_of_unequal_classes_stay_right():
    rng = np.random.default_rng(0)
    y = rng.choice(3, 30_000, p=[0.8, 0.15, 0.05])
    X = rng.exponential(size=(len(y), 2)) + y[:, None] * [1.5, 0.3]
    model = dn.AutoDiscriminant(flexible=False).fit(X, y)
    with pytest.warns(dn.DiscrimenWarning, match="No row has a value"):
        assert_close(model.predict_proba(X * [np.nan, 1]).mean(axis=0), np.bincount(y) / len(y), 0.03)
