"""A row's answer depends on that row alone, and a lost column can be declared unknown."""

import numpy as np
import pandas as pd
import pytest
from support import assert_close, blobs

import discrimen as dn


@pytest.fixture(scope="module")
def patients():
    """A test is seldom missing, and mostly for the ill."""
    rng = np.random.default_rng(0)
    ill = rng.random(2000) < 0.3
    is_lacking = rng.random(2000) < np.where(ill, 0.3, 0.02)
    X = pd.DataFrame({"age": rng.normal(50 + 3 * ill, 10), "test": rng.normal(size=2000)})
    X.loc[is_lacking, "test"] = np.nan
    return X, ill


@pytest.fixture(scope="module", params=[dn.AutoDiscriminant, dn.Scorecard])
def model(request, patients):
    return request.param().fit(*patients).model_


def test_an_empty_column_is_evidence_in_a_call_of_any_size(model, patients):
    lost = patients[0].assign(test=np.nan)
    alone = model.predict_proba(lost[:1])
    assert alone[0, 1] > 0.7
    with pytest.warns(dn.DiscrimenWarning, match=r"counts as evidence.*model.with_unknown\(\['test'\]\)"):
        assert_close(model.predict_proba(lost)[:1], alone)


@pytest.mark.filterwarnings("error")
def test_an_unknown_column_is_no_evidence(model, patients, tmp_path):
    X, ill = patients
    without = model.with_unknown(["test"])
    probabilities = without.predict_proba(X.assign(test=np.nan))
    assert abs(probabilities[:, 1].mean() - ill.mean()) < 0.06
    without.save(tmp_path / "model")
    for same in (without, dn.load(tmp_path / "model"), model.with_unknown("test")):
        assert_close(same.predict_proba(X), probabilities)
        assert_close(same.predict_proba(X[["age"]]), probabilities)
        assert_close(same.predict_proba(X.to_numpy()), probabilities)
        assert_close(same.predict_proba({"age": X["age"][0]}), probabilities[:1])


def test_lda_without_a_column_is_lda_fitted_without_it():
    X, y = blobs()
    expected = dn.LinearDiscriminantAnalysis().fit(X[:, 1:], y).predict_proba(X[:, 1:])
    assert_close(
        dn.LinearDiscriminantAnalysis().fit(X, y).model_.with_unknown("x0").predict_proba(X), expected
    )


def test_only_the_models_columns_can_be_unknown(model):
    with pytest.raises(dn.InputError, match=r"no column 'tset'.*'age', 'test'"):
        model.with_unknown(["tset"])
