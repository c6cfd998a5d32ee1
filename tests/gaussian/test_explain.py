import numpy as np
import pytest
from support import assert_close, blobs

import discrimen as dn

LDA, QDA = dn.LinearDiscriminantAnalysis, dn.QuadraticDiscriminantAnalysis


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize(
    ("estimator", "n_features"),
    [
        (LDA(priors=[0.7, 0.2, 0.1]), 4),
        (LDA(rank=1), 4),
        (LDA(predictive=True), 4),
        (LDA(shrinkage=0.5), 300),
        (QDA(), 4),
        (QDA(diagonal=True), 4),
        (QDA(pooling=0.5), 4),
        (QDA(predictive=True), 4),
    ],
    ids=str,
)
def test_the_parts_sum_to_the_log_odds(estimator, n_features, gaps):
    X, y = blobs(100, n_features)
    model, rows = estimator.fit(X, y).model_, X[:30]
    if gaps:
        rows[np.random.default_rng(0).random(rows.shape) < 0.3] = rows[0] = np.nan
    why, logs = model.explain(rows, 2, 0), model.predict_log_proba(rows)
    assert_close(why.prior + why.constant + why.parts.sum(axis=1), logs[:, 2] - logs[:, 0])
    assert_close(why.prior, np.log(model.priors[2] / model.priors[0]), 1e-12)
    assert not why.parts[np.isnan(rows)].any()


def test_parts_in_closed_form():
    model = dn.Model.from_parameters([[0, 0], [2, 4]], np.diag([1, 4]), classes=["a", "b"])
    assert_close(model.explain([[3, 1]], "b", "a").parts, [[2 * (3 - 1), 1 * (1 - 2)]], 1e-12)


def test_refusals():
    X, y = blobs()
    with pytest.raises(dn.InputError, match="Pick two of"):
        LDA().fit(X, y).explain(X, 0, 7)


def test_reasons_in_closed_form():
    """Each part is the weight (2, 1 or −1) times the offset from the midpoint (1, 2 or 0)."""
    model = dn.Model.from_parameters([[0, 0, 0.5], [2, 4, -0.5]], np.diag([1, 4, 1]), classes=["a", "b"])
    rows = [[1.5, 7, 0.25], [-1, np.nan, 0.25]]
    assert model.explain(rows).reasons(3).tolist() == [["x1=7", "x0=1.5", ""], ["x0=-1", "x2=0.25", ""]]
    assert model.explain(rows, second="b").reasons().tolist()[0] == ["x2=0.25", "", "", ""]


@pytest.mark.parametrize("estimator", [LDA(priors=[0.6, 0.3, 0.1]), QDA(), dn.AutoDiscriminant()], ids=str)
def test_classes_that_are_not_named_are_the_most_probable(estimator):
    X, y = blobs()
    model = estimator.fit(X, y).model_
    logs = model.predict_log_proba(X)
    ordered = np.sort(logs)
    why = model.explain(X)
    assert_close(why.log_odds, ordered[:, -1] - ordered[:, -2])
    assert (why.classes[0] == model.predict(X)).all()
    assert_close(why.parts[7], model.explain(X[7:8], why.classes[0][7], why.classes[1][7]).parts[0])
    assert_close(model.explain(X, second=0).log_odds, logs[:, 1:].max(axis=1) - logs[:, 0])
    assert_close(model.explain(X, first=2).log_odds, logs[:, 2] - logs[:, :2].max(axis=1))
