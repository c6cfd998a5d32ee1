"""A saved model that takes more rows equals one fit to them all."""

import numpy as np
import pandas as pd
import pytest
from sklearn.covariance import OAS
from support import ROOT, assert_close, blobs

import discrimen as dn

LDA, QDA = dn.LinearDiscriminantAnalysis, dn.QuadraticDiscriminantAnalysis

pytestmark = pytest.mark.filterwarnings("ignore::discrimen.DiscrimenWarning")


def saved(model, tmp_path):
    model.save(tmp_path / "model")
    return dn.load(tmp_path / "model")


def assert_updates(estimator, X, y, tmp_path, n_first=None):
    """In two steps, of which the first brings a new class."""
    order = np.argsort(y == 0, kind="stable")
    first, second, third = np.split(order, [n_first or len(y) // 2, len(y) - 5])
    weights = np.random.default_rng(0).uniform(0.5, 3, len(y))
    model = estimator.fit(X[first], y[first], weights[first]).model_
    for part in (second, third):
        model = saved(model, tmp_path).update(X[part], y[part], weights[part])
    rows = np.vstack([X[::2] / 2 + X[1::2] / 2, X[:2]])
    estimator.fit(X, y, weights)
    assert_close(model.predict_proba(rows), estimator.predict_proba(rows))
    np.testing.assert_allclose(model.squared_distances(rows), estimator.squared_distances(rows), rtol=1e-9)


@pytest.mark.parametrize(
    "estimator",
    [
        LDA(),
        LDA(ddof=np.int64(1), rank=1),
        LDA(shrinkage=0.3),
        LDA(shrinkage=1),
        LDA(diagonal=np.True_, shrinkage=0.2),
        LDA(predictive=True),
        QDA(),
        QDA(diagonal=True, ddof=1),
        QDA(shrinkage=0.2, reg_param=0.3),
        QDA(pooling=0.5),
        QDA(pooling=1),
    ],
    ids=repr,
)
def test_an_update_equals_one_fit(estimator, tmp_path):
    X, y = blobs()
    assert_updates(estimator, X * [1, 3, 0.5, 2] + 100, y, tmp_path)


@pytest.mark.parametrize(
    "estimator", [LDA(shrinkage=0.3), QDA(reg_param=0.1), QDA(shrinkage=0.1, pooling=0.3)], ids=repr
)
def test_wide_data_updates(estimator, tmp_path):
    assert_updates(estimator, *blobs(60, 300, spread=0.1), tmp_path)


@pytest.mark.parametrize("estimator", [LDA(), QDA(), LDA(shrinkage=0.1)], ids=repr)
@pytest.mark.parametrize(
    "case", ["constant at first", "collinear at first", "collinear", "huge", "mixed units"]
)
def test_awkward_columns_update(estimator, case, tmp_path):
    X, y = blobs()
    early = np.argsort(y == 0, kind="stable")[:60]
    if case == "constant at first":
        X[early, 1] = 7
    elif "collinear" in case:
        rows = early if case.endswith("first") else slice(None)
        X[rows, 2] = X[rows, 0] - X[rows, 1]
    else:
        X *= 1e200 if case == "huge" else [1e-8, 1, 1e8, 1]
    assert_updates(estimator, X, y, tmp_path)


def test_too_few_rows_at_first_leave_no_trace(tmp_path):
    assert_updates(LDA(), *blobs(600, 260, spread=0.1), tmp_path, n_first=20)


@pytest.mark.parametrize("estimator", [LDA(), LDA(shrinkage=0.1), QDA(), QDA(reg_param=0.1)], ids=repr)
def test_the_file_holds_each_matrix_once(estimator, tmp_path):
    estimator.fit(*blobs(400, 100)).save(tmp_path / "model")
    n_matrices = 1 if isinstance(estimator, LDA) else 3
    assert (tmp_path / "model").stat().st_size < (n_matrices + 0.3) * 8 * 100**2


def test_given_priors_stay_and_a_new_class_needs_its_own(tmp_path):
    X, y = blobs()
    old, priors = y < 2, {0: 0.2, 1: 0.3, 2: 0.5}
    for model in (LDA(priors=[0.5, 0.5]).fit(X[old], y[old]), LDA().fit(X[old], y[old]).with_priors("equal")):
        model = saved(model, tmp_path)
        assert_close(model.update(X[y == 0], y[y == 0]).priors, [0.5, 0.5])
        with pytest.raises(dn.InputError, match=r"new class 2\. Give priors"):
            model.update(X[~old], y[~old])
        updated = model.update(X[~old], y[~old], priors=priors)
        assert_close(updated.predict_proba(X), LDA(priors=priors).fit(X, y).predict_proba(X))
        assert model.classes_.tolist() == [0, 1]


def test_columns_and_labels_are_matched_by_name():
    X, y = blobs()
    frame = pd.DataFrame(X, columns=list("abcd"))
    model = LDA().fit(frame[y < 2], y[y < 2].astype(str)).model_
    updated = model.update(frame[list("dcba")].assign(other="text"), y.astype(float))
    assert updated.classes_.tolist() == ["0", "1", "2"]
    assert_close(updated.predict_proba(frame), LDA().fit(X, y, 1 + (y < 2)).predict_proba(X))
    assert model.update(frame.iloc[0], ["1"]).priors[1] == 41 / 81
    with pytest.raises(dn.InputError, match="differs in type"):
        LDA().fit(X, y).model_.update(X[:1], ["new"])
    with pytest.raises(dn.InputError, match="NaN"):
        model.update(X * np.nan, y)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda X, y: dn.AutoDiscriminant().fit(X, y), "automatic"),
        (lambda X, y: LDA(shrinkage="auto").fit(X, y), "shrinkage='auto'"),
        (lambda X, y: LDA(select="stepwise").fit(X, y), "select"),
        (lambda X, y: QDA(covariance_estimator=OAS()).fit(X, y), "covariance_estimator"),
        (lambda X, y: dn.Model.from_parameters(X[:3], np.eye(4)), "parameters"),
        (lambda X, y: dn.load(ROOT / "tests/fixtures/format-1/lda.model"), "format 1"),
    ],
)
def test_a_model_that_cannot_be_updated_says_why(make, cause, tmp_path):
    X, y = blobs()
    with pytest.raises(dn.InputError, match=cause):
        saved(make(X, y), tmp_path).update(X, y)


def test_a_new_class_that_looks_like_an_old_one_is_pointed_out():
    X, y = blobs()
    model = dn.LinearDiscriminantAnalysis().fit(X, np.array(["ash", "elm", "oak"])[y]).model_
    with pytest.warns(dn.DiscrimenWarning, match="'Oak' and 'oak'"):
        model.update(X[:5], ["Oak"] * 5)


def test_partial_fit_refuses_a_class_without_a_prior_and_takes_it_once_it_has_one():
    X, y = blobs()
    lda = dn.LinearDiscriminantAnalysis(priors={0: 0.5, 1: 0.5}).partial_fit(X[y < 2], y[y < 2])
    with pytest.raises(dn.InputError, match="nothing for 2"):
        lda.partial_fit(X[y == 2], y[y == 2])
    lda.set_params(priors="equal").partial_fit(X[y == 2], y[y == 2])
    assert_close(
        lda.predict_proba(X), dn.LinearDiscriminantAnalysis(priors="equal").fit(X, y).predict_proba(X)
    )
