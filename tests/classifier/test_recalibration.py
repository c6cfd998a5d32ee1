import numpy as np
import onnxruntime
import pandas as pd
import pytest
from scipy.special import softmax
from support import assert_close, blobs

import discrimen as dn

X, Y = blobs(900, 3)
X = pd.DataFrame(X, columns=list("abc"))
TRAIN, NEW, LATER = X[:300], 1.6 * X[300:600] + 0.5, 1.6 * X[600:] + 0.5
LDA = dn.LinearDiscriminantAnalysis().fit(TRAIN, Y[:300]).model_


@pytest.fixture(scope="module", params=["LinearDiscriminantAnalysis", "AutoDiscriminant"])
def fitted(request):
    return getattr(dn, request.param)().fit(TRAIN, Y[:300]).model_


def test_it_is_calibrate_as_a_model_that_saves_exports_and_explains(fitted, tmp_path):
    model = fitted.recalibrate(NEW, Y[300:600])
    expected = dn.calibrate(fitted.scores(NEW), Y[300:600]).predict_proba(fitted.scores(LATER))
    assert_close(model.predict_proba(LATER), expected, 1e-6)
    before, after = (dn.evaluate(m.predict_proba(LATER), Y[600:]).log_loss for m in (fitted, model))
    assert after < 0.9 * before
    model.save(tmp_path / "model")
    assert_close(dn.load(tmp_path / "model").predict_proba(LATER), expected, 1e-6)
    model.export_onnx(tmp_path / "onnx")
    (found,) = onnxruntime.InferenceSession(tmp_path / "onnx").run(["probabilities"], {"X": LATER.to_numpy()})
    assert_close(found, expected, 1e-6)
    assert_close(model.explain(LATER[:5], 0, 2).log_odds, np.log(expected[:5, 0] / expected[:5, 2]), 1e-6)
    assert "Recalibrated on 300 rows" in model.describe()


def test_new_priors_follow_bayes_rule_from_the_shares_of_the_new_rows():
    weights = np.array([1, 2, 5])[Y[300:600]]
    model = LDA.recalibrate(NEW, Y[300:600], weights)
    assert_close(model.priors, np.bincount(Y[300:600], weights) / weights.sum())
    copies = LDA.recalibrate(NEW.to_numpy().repeat(weights, axis=0), Y[300:600].repeat(weights))
    assert_close(model.predict_proba(LATER), copies.predict_proba(LATER), 1e-6)
    expected = softmax(model.predict_log_proba(LATER) - np.log(model.priors), axis=1)
    assert_close(model.with_priors("equal").predict_proba(LATER), expected)


def test_an_earlier_recalibration_leaves_no_trace():
    once = LDA.recalibrate(NEW, Y[300:600])
    again = LDA.recalibrate(TRAIN[:100], Y[:100]).recalibrate(NEW, Y[300:600])
    assert_close(again.predict_proba(LATER), once.predict_proba(LATER))
    assert again.describe() == once.describe()


@pytest.mark.parametrize("kind", [dn.LinearDiscriminantAnalysis, dn.AutoDiscriminant, dn.Scorecard])
@pytest.mark.parametrize("priors", [[0.02, 0.49, 0.49], [0, 0.5, 0.5], "equal"])
def test_given_priors_stay(kind, priors, tmp_path):
    """The training classes are equal in size, so that equal priors cannot be told from their shares."""
    train = np.concatenate([np.flatnonzero(Y[:300] == k)[:80] for k in range(3)])
    plain = kind().fit(TRAIN.iloc[train], Y[train]).model_
    expected = plain.recalibrate(NEW, Y[300:600]).with_priors(priors)
    kind(priors=priors).fit(TRAIN.iloc[train], Y[train]).save(tmp_path / "model")
    for given in (dn.load(tmp_path / "model"), plain.with_priors(priors), expected):
        recalibrated = given.recalibrate(NEW, Y[300:600])
        assert_close(recalibrated.priors, expected.priors)
        assert_close(recalibrated.predict_proba(LATER), expected.predict_proba(LATER), 1e-7)


def test_lda_stays_linear_but_takes_no_more_rows_and_gives_no_intervals():
    model = LDA.recalibrate(NEW, Y[300:600])
    assert_close(softmax(LATER @ model.weights.T + model.intercepts, axis=1), model.predict_proba(LATER))
    assert_close(model.typicality(LATER), LDA.typicality(LATER))
    assert_close(model.to_estimator().fit(TRAIN, Y[:300]).predict_proba(NEW), LDA.predict_proba(NEW))
    for refused in (lambda: model.update(NEW, Y[300:600]), lambda: model.posterior_interval(NEW)):
        with pytest.raises(dn.InputError, match="A recalibrated model cannot"):
            refused()


@pytest.mark.parametrize(("y", "message"), [(Y[:300] + 1, "has the label 3"), (Y[:300] % 2, "class 2")])
def test_the_labels_must_be_the_models_classes(y, message):
    with pytest.raises(dn.InputError, match=message):
        LDA.recalibrate(TRAIN, y)
