"""Estimators at the edges of scikit-learn: loaded models, sparse rows, records and declared classes."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.inspection import permutation_importance
from support import assert_close, blobs

import discrimen as dn
from discrimen.model import classifier_of

LDA, QDA = dn.LinearDiscriminantAnalysis, dn.QuadraticDiscriminantAnalysis


def table():
    X, y = blobs()
    return pd.DataFrame(X, columns=list("abcd")), y


@pytest.mark.parametrize("name", ["coef_", "intercept_"])
def test_editing_the_weights_raises(name):
    fitted = LDA().fit(*blobs())
    with pytest.raises(ValueError, match="read-only"):
        getattr(fitted, name)[0] += 1
    with pytest.raises(AttributeError):
        setattr(fitted, name, 0)


@pytest.mark.parametrize(
    "estimator", [LDA(priors="equal"), QDA(shrinkage=0.2), dn.AutoDiscriminant()], ids=repr
)
def test_a_loaded_model_works_in_scikit_learn(estimator, tmp_path):
    X, y = table()
    if isinstance(estimator, dn.AutoDiscriminant):
        X.insert(0, "site", np.where(y == 0, "north", "south"))
    estimator.fit(X, y).save(tmp_path / "model")
    loaded = dn.load(tmp_path / "model").to_estimator()
    ours, theirs = (permutation_importance(e, X, y, n_repeats=1, random_state=0) for e in (loaded, estimator))
    assert_close(ours.importances, theirs.importances)
    assert CalibratedClassifierCV(FrozenEstimator(loaded), cv=2).fit(X, y).score(X, y) > 0.7
    refitted = clone(loaded).fit(X[:70], y[:70])
    assert_close(refitted.predict_proba(X), estimator.fit(X[:70], y[:70]).predict_proba(X))


def test_a_model_without_a_recipe_is_not_fitted_again():
    X, y = blobs()
    with pytest.raises(dn.InputError, match="FrozenEstimator"):
        dn.Model.from_parameters(X[:3], np.eye(4)).to_estimator().fit(X, y)


@pytest.mark.parametrize("method", ["predict", "predict_proba", "predict_log_proba", "decision_function"])
@pytest.mark.parametrize("kind", [sparse.csc_matrix, sparse.coo_array])
def test_lda_takes_sparse_rows(method, kind):
    X, y = blobs()
    call, rows = getattr(LDA().fit(X, y), method), X * (X > 0)
    assert_close(call(kind(rows)), call(rows))


def test_sparse_rows_are_never_all_dense():
    X, y = np.random.default_rng(0).normal(size=(30, 5000)), np.arange(30) % 3
    fitted, rows = LDA(diagonal=True).fit(X, y), sparse.eye(2000, 5000, format="csr")
    tracemalloc.start()
    fitted.predict_proba(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 2000 * 5000 / 2
    rows.data[1500] = np.nan
    with pytest.raises(dn.InputError, match="Row 1500 "):
        fitted.predict(rows)


@pytest.mark.parametrize("estimator", [LDA(), dn.AutoDiscriminant()], ids=repr)
def test_records_are_rows(estimator):
    X, y = table()
    if isinstance(estimator, dn.AutoDiscriminant):
        X = X.assign(site=np.where(y == 0, "north", "south"), a=X.a.mask(X.index == 0))
    expected, records = estimator.fit(X, y).predict_proba(X[:3]), X[:3][X.columns[::-1]].to_dict("records")
    for predictor in (estimator, estimator.model_):
        assert_close(predictor.predict_proba(records), expected)
        assert_close(predictor.predict_proba(records[0]), expected[:1])
        assert_close(predictor.predict_proba(X.iloc[1]), expected[1:2])


@pytest.mark.parametrize("estimator", [LDA(priors="equal"), QDA(priors="equal")], ids=repr)
def test_equal_priors(estimator):
    X, y = blobs(100)
    assert_close(estimator.fit(X, y).priors_, 1 / 3)
    assert_close(clone(estimator).partial_fit(X, y).priors_, 1 / 3)


@pytest.mark.parametrize("estimator", [LDA(), LDA(shrinkage=0.1)], ids=repr)
def test_a_categorical_target_is_never_an_identifier(estimator):
    X, y = np.random.default_rng(0).normal(size=(60, 3)), np.arange(60) % 50
    with pytest.raises(dn.InputError, match="identifier"):
        estimator.fit(X, y)
    assert len(estimator.fit(X, pd.Categorical(y)).classes_) == 50


@pytest.mark.parametrize(("kind", "where"), [(LDA, "classes"), (QDA, "class 0, 1, 2")])
def test_nearly_collinear_columns_are_named_and_the_remedy_works(kind, where, recwarn):
    X, y = table()
    noise = np.random.default_rng(1).normal(size=len(y))
    with pytest.warns(
        dn.DiscrimenWarning, match=f"'a', 'b', 'e' are nearly collinear within {where} .*'auto'"
    ):
        kind().fit(X.assign(e=1e6 * (X.a + X.b + 0.003 * noise)), y)
    kind(shrinkage="auto").fit(X.assign(e=1e6 * (X.a + X.b + 0.003 * noise)), y)
    kind().fit(X.assign(e=X.a + X.b + 0.03 * noise), y)
    assert not recwarn


@pytest.mark.parametrize("estimator", [dn.LinearDiscriminantAnalysis(), dn.AutoDiscriminant()])
def test_without_names_in_the_fit_a_series_is_read_by_position(estimator):
    X, y = blobs()
    fitted, frame = clone(estimator).fit(X, y), pd.DataFrame(X, columns=list("dcba"))
    for model in (fitted, fitted.model_):
        assert_close(model.predict_proba([frame.iloc[0], frame.iloc[1]]), fitted.predict_proba(X[:2]))
        assert_close(model.predict_proba(frame.iloc[0]), fitted.predict_proba(X[:1]))


def test_records_hold_the_amounts_of_a_loss_table():
    X, y = blobs()
    frame = pd.DataFrame(X, columns=list("abcd"))
    model, rows = dn.LinearDiscriminantAnalysis().fit(frame, y).model_, frame[:3].assign(amount=[1, 50, 900])
    loss = {"pay": {0: "amount", 1: "2*amount", 2: 0}, "review": {0: 5, 1: 5, 2: 5}}
    expected = model.decide(rows, loss).risks
    assert_close(model.decide(rows.to_dict("records"), loss).risks, expected)
    assert_close(model.decide(rows.iloc[1], loss).risks, expected[1:2])


def test_a_loaded_model_claims_no_order_of_columns_that_it_does_not_know():
    X, y = blobs()
    frame = pd.DataFrame({"site": np.where(X[:, 0] > 0, "north", "south"), "size": X[:, 1]})
    estimator = dn.AutoDiscriminant().fit(frame, y).model_.to_estimator()
    assert list(getattr(estimator, "feature_names_in_", frame)) == list(frame)


@pytest.mark.parametrize("flexible", [False, True])
def test_a_refit_is_flexible_only_if_the_model_was(flexible):
    X = np.random.default_rng(0).uniform(-1, 1, size=(300, 2))
    y = np.sin(6 * X).prod(axis=1) > 0
    model = dn.AutoDiscriminant(flexible=flexible).fit(X, y).model_
    refitted = clone(model.to_estimator()).fit(X, y)
    assert classifier_of(refitted).scorer.has_flexible_part == flexible


def test_an_array_cannot_bring_back_a_column_that_was_left_out():
    X, y = blobs()
    frame = pd.DataFrame({"id": [str(1000 + i) for i in range(len(y))], "size": X[:, 0]})
    with pytest.warns(dn.DiscrimenWarning, match="'id'"):
        fitted = dn.AutoDiscriminant().fit(frame, y)
    with pytest.raises(dn.InputError, match="rows of 1 feature"):
        fitted.predict_proba(frame.to_numpy())
    assert_close(fitted.predict_proba(X[:, :1]), fitted.predict_proba(frame))


def test_weighted_rows_of_many_classes_are_not_an_identifier():
    X, y = np.random.default_rng(0).normal(size=(35, 2)), np.arange(35) % 25
    assert len(dn.AutoDiscriminant().fit(X, y, np.full(35, 10)).classes_) == 25
