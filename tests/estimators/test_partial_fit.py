import copy
import pickle

import numpy as np
import pytest
from support import assert_close, blobs

import discrimen as dn
from discrimen.estimators import gaussian
from discrimen.gaussian.covariance.moments import Moments

X, Y = blobs(90)
LDA = dn.LinearDiscriminantAnalysis


def row_by_row(estimator, rows, labels=Y):
    for i in range(len(rows)):
        estimator.partial_fit(rows[i : i + 1], labels[i : i + 1])
    return estimator


@pytest.mark.parametrize("most_waiting", [7, 1000])
@pytest.mark.parametrize("kind", [LDA, dn.QuadraticDiscriminantAnalysis])
def test_single_rows_from_a_reused_array_equal_one_fit(kind, most_waiting, monkeypatch):
    monkeypatch.setattr(gaussian, "_MOST_WAITING_ROWS", most_waiting)
    weights = np.arange(90.0) % 3
    estimator = kind()
    row = np.empty((1, 4))
    weight = np.empty(1)
    for i in range(90):
        row[:] = X[i]
        weight[:] = weights[i]
        estimator.partial_fit(row, Y[i : i + 1], sample_weight=None if weights[i] == 1 else weight)
        assert estimator.classes_.tolist() == np.unique(Y[: i + 1][weights[: i + 1] > 0]).tolist()
        if i == 60:
            assert_close(
                estimator.predict_proba(X), kind().fit(X[:61], Y[:61], weights[:61]).predict_proba(X)
            )
    assert_close(estimator.predict_proba(X), kind().fit(X, Y, weights).predict_proba(X))


def test_rows_are_summarised_once_and_only_when_the_model_is_used(monkeypatch):
    sizes = []
    summarise = Moments.of

    def counting(rows, *arguments, **options):
        sizes.append(len(rows))
        return summarise(rows, *arguments, **options)

    monkeypatch.setattr(Moments, "of", counting)
    estimator = row_by_row(LDA(), X[:80])
    assert not sizes
    estimator.predict(X)
    row_by_row(estimator, X[80:], Y[80:]).predict(X)
    assert sizes == [80, 10]


def test_a_bad_row_is_refused_at_once_and_leaves_no_trace():
    estimator = row_by_row(LDA(), X)
    for row, label, message in [
        ([[1, np.nan, 1, 1]], [7], "NaN in column 1"),
        ([[1.0, 1, 1, 1]], ["seven"], "mix text and numbers"),
        ([[1.0, 1, 1]], [7], "3 features"),
    ]:
        with pytest.raises(ValueError, match=message):
            estimator.partial_fit(np.array(row), label)
    assert_close(estimator.predict_proba(X), LDA().fit(X, Y).predict_proba(X))


def test_a_copy_goes_its_own_way_and_a_pickle_holds_no_row():
    estimator = row_by_row(LDA(), X[:50])
    branch = copy.copy(estimator)
    pickled = pickle.dumps(estimator)
    assert not any(value.tobytes() in pickled for value in X[:50].ravel())
    row_by_row(estimator, X[50:], Y[50:])
    assert_close(branch.predict_proba(X), LDA().fit(X[:50], Y[:50]).predict_proba(X))
    resumed = row_by_row(pickle.loads(pickled), X[50:], Y[50:])
    assert_close(resumed.predict_proba(X), estimator.predict_proba(X))


def test_it_cannot_carry_on_from_a_fit_with_groups():
    fitted = LDA().fit(X, Y, groups=Y * 10 + np.arange(90) % 7)
    with pytest.raises(dn.InputError, match="a fit with groups"):
        fitted.partial_fit(X[:1], Y[:1])
