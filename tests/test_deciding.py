"""A model's rejection of atypical rows, priors for each row, and images."""

import itertools
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2, multivariate_normal
from support import assert_close, blobs

import discrimen as dn
from discrimen.rows import images

MEANS = np.array([[0.0, 0.0], [2.0, 1.0]])
MODEL = dn.Model.from_parameters(MEANS, np.eye(2), [0.7, 0.3], ["ill", "well"])
ROWS = np.random.default_rng(0).normal(1, 2, size=(200, 2))
DENSITIES = np.column_stack([multivariate_normal(mean).pdf(ROWS) for mean in MEANS])
LOSS = {"treat": {"ill": 0, "well": 5}, "wait": {"ill": 20, "well": 0}, "refer": {"ill": 2, "well": 2}}


def are_far(rows, level):
    squared = ((rows[:, None] - MEANS) ** 2).sum(axis=2).min(axis=1)
    return squared > chi2.isf(level, 2)


def test_without_a_loss_every_error_costs_one():
    decision = MODEL.decide(ROWS)
    assert decision.action.tolist() == MODEL.predict(ROWS).tolist()
    assert_close(decision.risk, 1 - MODEL.predict_proba(ROWS).max(axis=1))


def test_rows_of_no_class_are_rejected():
    is_far = are_far(ROWS, 0.01)
    decision = MODEL.decide(ROWS, LOSS, reject=0.01)
    assert 20 < is_far.sum() < 100
    assert decision.action.tolist() == np.where(is_far, "none", MODEL.decide(ROWS, LOSS).action).tolist()
    assert np.isnan(decision.risk).tolist() == is_far.tolist()


def test_a_rejected_row_may_get_one_of_the_tables_actions():
    decision = MODEL.decide(ROWS, LOSS, reject=0.01, reject_as="refer")
    is_far = are_far(ROWS, 0.01)
    assert set(decision.action[is_far]) == {"refer"}
    assert_close(decision.risk[is_far], 2)


def test_classes_keep_their_type_beside_a_rejection():
    model = dn.Model.from_parameters(MEANS, np.eye(2))
    assert model.decide([[0, 0], [2, 1], [50, 50]], reject=0.01).action.tolist() == [0, 1, "none"]


@pytest.mark.parametrize("reject_as", ["refer", "none"])
def test_rejection_within_a_capacity_has_the_least_loss(reject_as):
    rows = np.array([[1, 0.5], [1.6, 0.9], [9, -20], [1.9, 0.9], [1.3, 1], [2.2, 1.1]])
    decision = MODEL.decide(rows, LOSS, reject=0.01, reject_as=reject_as, capacity={"refer": 2})
    accepted = np.delete(decision.risks, 2, axis=0)
    n_places = 1 if reject_as == "refer" else 2
    plans = [plan for plan in itertools.product(range(3), repeat=5) if plan.count(2) <= n_places]
    assert decision.action[2] == reject_as
    assert (decision.action == "refer").sum() == 2
    assert_close(np.delete(decision.risk, 2).sum(), min(accepted[range(5), plan].sum() for plan in plans))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reject": 5}, "from 0 to 1"),
        ({"reject": True}, "from 0 to 1"),
        ({"reject_as": "refer"}, "reject=0.01"),
        ({"reject": 0.01, "reject_as": "refer", "capacity": {"refer": 1}}, "too few for"),
        ({"priors": np.full((3, 2), 0.5)}, r"shape \(200, 2\)"),
        ({"priors": {"ill": np.full(200, 40.0)}}, "Row 0 has the priors 40.0, -39.0"),
        ({"priors": {"ill": np.r_[0.1, np.full(199, np.nan)]}}, "Row 1 has the priors nan"),
        ({"priors": {"sick": np.full(200, 0.1)}}, "unknown or repeated 'sick'"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(dn.InputError, match=message):
        MODEL.decide(ROWS, LOSS, **options)


PRETEST = np.r_[0, 1, np.random.default_rng(1).random(198)]
BY_ROW = np.c_[PRETEST, 1 - PRETEST]


@pytest.mark.parametrize(
    "priors",
    [BY_ROW, BY_ROW.tolist(), pd.DataFrame({"well": 1 - PRETEST, "ill": PRETEST}), {"ill": PRETEST}],
    ids=["array", "list", "frame", "mapping"],
)
def test_priors_for_each_row_follow_bayes_rule(priors):
    joint = BY_ROW * DENSITIES
    expected = joint / joint.sum(axis=1, keepdims=True)
    assert_close(MODEL.predict_proba(ROWS, priors=priors), expected)
    assert_close(dn.posterior(pd.DataFrame(np.log(DENSITIES), columns=["ill", "well"]), priors), expected)
    assert MODEL.predict(ROWS, priors=priors).tolist() == MODEL.classes_[expected.argmax(axis=1)].tolist()
    assert_close(MODEL.decide(ROWS, LOSS, priors=priors).risks, dn.decide(expected, LOSS).risks)


def test_a_class_that_the_model_rules_out_returns_with_a_prior():
    without = MODEL.with_priors([0, 1])
    assert_close(without.predict_proba(ROWS, priors=[0.7, 0.3]), MODEL.predict_proba(ROWS))


def test_the_automatic_model_takes_priors_for_each_row():
    X, y = blobs()
    model = dn.AutoDiscriminant().fit(X, y).model_
    priors = np.random.default_rng(0).dirichlet(np.ones(3), 5)
    one_by_one = [model.with_priors(row).predict_proba(X[[i]])[0] for i, row in enumerate(priors)]
    assert_close(model.predict_proba(X[:5], priors=priors), one_by_one)


@pytest.mark.parametrize("block_cells", [2, 14, 60, 10**6])
@pytest.mark.parametrize("method", ["predict", "predict_proba", "scores", "typicality", "squared_distances"])
def test_an_image_gives_the_results_of_its_pixels(method, block_cells, monkeypatch):
    monkeypatch.setattr(images, "_BLOCK_CELLS", block_cells)
    image = np.ma.masked_greater(ROWS.reshape(2, 10, 10, 2), 4)[:, 1:8, ::2]
    expected = getattr(MODEL, method)(image.filled(np.nan).reshape(-1, 2))
    found = getattr(MODEL, method)(image)
    assert found.shape == (2, 7, 5, *expected.shape[1:])
    if method == "predict":
        assert found.ravel().tolist() == expected.tolist()
    else:
        assert_close(found.reshape(expected.shape), expected)


def test_an_image_is_decided_with_maps_of_priors_and_amounts(monkeypatch):
    monkeypatch.setattr(images, "_BLOCK_CELLS", 100)
    loss = LOSS | {"wait": {"ill": "1 + value", "well": 0}}
    value = np.arange(200.0)
    flat = MODEL.decide(ROWS, loss, data={"value": value}, priors=BY_ROW, reject=0.01)
    maps = {"data": {"value": value.reshape(20, 10)}, "priors": {"ill": PRETEST.reshape(20, 10)}}
    decision = MODEL.decide(ROWS.reshape(20, 10, 2), loss, **maps, reject=0.01)
    assert decision.action.tolist() == flat.action.reshape(20, 10).tolist()
    assert_close(decision.risks, flat.risks.reshape(20, 10, 3))


def test_an_image_keeps_float32_and_may_be_empty():
    assert MODEL.predict_proba(np.ma.zeros((3, 4, 2), np.float32)).dtype == np.float32
    assert MODEL.predict_proba(np.zeros((3, 0, 2))).shape == (3, 0, 2)


def test_an_image_with_its_bands_first_is_refused_with_the_remedy():
    bands = ROWS.T.reshape(2, 20, 10)
    with pytest.raises(dn.InputError, match=r"np.moveaxis\(X, 0, -1\)"):
        MODEL.predict(bands)
    assert MODEL.predict(np.moveaxis(bands, 0, -1)).ravel().tolist() == MODEL.predict(ROWS).tolist()


def test_an_image_is_not_copied_whole(monkeypatch):
    monkeypatch.setattr(images, "_BLOCK_CELLS", 2**15)
    model = dn.Model.from_parameters(np.eye(2, 40), np.eye(40))
    crop = np.ma.masked_array(np.zeros((400, 400, 40), np.int16), False)[10:, 10:]
    model.predict(crop[:1])
    tracemalloc.start()
    model.predict(crop)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < crop.nbytes / 3
