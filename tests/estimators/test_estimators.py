"""The estimators as scikit-learn users meet them."""

import inspect
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings, strategies as st
from sklearn import discriminant_analysis as peer
from sklearn.base import clone
from sklearn.covariance import OAS
from sklearn.datasets import load_digits, load_wine
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from support import IS_SKLEARN_1_9, assert_close, blobs

from discrimen import (
    AutoDiscriminant,
    LinearDiscriminantAnalysis as LDA,
    QuadraticDiscriminantAnalysis as QDA,
    Scorecard,
)

pytestmark = pytest.mark.filterwarnings("ignore:The pooled covariance")
since_1_9 = pytest.mark.skipif(not IS_SKLEARN_1_9, reason="scikit-learn changed its divisors in 1.9")
FROM_MOMENTS = [
    LDA(),
    QDA(),
    LDA(ddof=1, rank=1),
    QDA(diagonal=True),
    QDA(pooling=0.4, shrinkage=0.1, ddof=1),
    LDA(predictive=True),
    QDA(predictive=True),
    QDA(reg_param=0.2),
]
FROM_ROWS = [LDA(shrinkage="auto"), QDA(shrinkage="auto"), LDA(covariance_estimator=OAS())]


def singular_checks(estimator):
    """These checks fit singular classes, which plain QDA must refuse. Pooled QDA passes them."""
    names = [
        "check_sample_weight_equivalence_on_dense_data",
        "check_sample_weights_shape",
        "check_sample_weights_not_overwritten",
    ]
    if not IS_SKLEARN_1_9:  # these had singular classes too
        names += ["check_n_features_in_after_fitting", "check_dtype_object"]
    plain = isinstance(estimator, QDA) and not estimator.pooling
    return dict.fromkeys(names, "the check's classes are singular") if plain else {}


@parametrize_with_checks(
    [
        LDA(),
        LDA(shrinkage="auto"),
        QDA(),
        QDA(pooling=0.5),
        AutoDiscriminant(),
        Scorecard(),
        LDA(select="stepwise"),
        LDA(select="sparse"),
    ],
    expected_failed_checks=singular_checks,
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@since_1_9
@pytest.mark.parametrize("kind", [LDA, QDA])
def test_parameters_match_in_order_and_default(kind):
    theirs = inspect.signature(getattr(peer, kind.__name__)).parameters.values()
    ours = list(inspect.signature(kind).parameters.values())[: len(theirs)]
    assert [(p.name, p.default, p.kind) for p in ours] == [(p.name, p.default, p.kind) for p in theirs]


@since_1_9
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (LDA, {"store_covariance": True}),
        (LDA, {"solver": "lsqr", "shrinkage": 0.3}),
        (LDA, {"solver": "eigen", "shrinkage": "auto"}),
        (LDA, {"solver": "lsqr", "covariance_estimator": OAS()}),
        (QDA, {"store_covariance": True}),
        (QDA, {"store_covariance": True, "reg_param": 0.2}),
        (QDA, {"store_covariance": True, "solver": "eigen", "shrinkage": 0.3}),
        (QDA, {"store_covariance": True, "solver": "eigen", "shrinkage": "auto"}),
        (QDA, {"store_covariance": True, "solver": "eigen", "covariance_estimator": OAS()}),
    ],
)
def test_same_answers_as_scikit_learn(kind, options, n_classes):
    X, y = load_wine(return_X_y=True)
    X, y = X[y < n_classes], y[y < n_classes]
    ours, theirs = kind(**options).fit(X, y), getattr(peer, kind.__name__)(**options).fit(X, y)
    assert_close(ours.predict_proba(X), theirs.predict_proba(X))
    names = ["means_", "priors_", "covariance_"]
    if kind is QDA or n_classes == 2 or "solver" not in options:
        assert_close(ours.decision_function(X), theirs.decision_function(X), 1e-6)
        names += ["coef_", "intercept_"] if kind is LDA else ["scalings_"]
    for name in names:
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-7, atol=1e-9)
    other_solver = clone(ours).set_params(solver="svd").fit(X, y)
    assert (other_solver.predict_proba(X) == ours.predict_proba(X)).all()


@since_1_9
def test_same_axes_as_scikit_learn():
    X, y = load_digits(return_X_y=True)
    ours, theirs = LDA(n_components=4).fit(X, y), peer.LinearDiscriminantAnalysis(n_components=4).fit(X, y)
    assert_close(np.abs(ours.transform(X)), np.abs(theirs.transform(X)))
    assert_close(ours.explained_variance_ratio_, theirs.explained_variance_ratio_)
    assert_close(ours.xbar_, theirs.xbar_)
    qda = QDA(reg_param=0.1, store_covariance=True).fit(X, y)
    assert_close(qda.rotations_[3] * qda.scalings_[3] @ qda.rotations_[3].T, qda.covariance_[3])


@since_1_9
@pytest.mark.parametrize("kind", [LDA, QDA])
@pytest.mark.parametrize("shrinkage", [0.4, "auto"])
@pytest.mark.parametrize("n_rows", [40, 400])
def test_shrinkage_on_many_features_matches_scikit_learn(kind, shrinkage, n_rows):
    X, y = blobs(n_rows + 20, 300, spread=0.15)
    theirs = getattr(peer, kind.__name__)(solver="eigen", shrinkage=shrinkage).fit(X[:n_rows], y[:n_rows])
    ours = kind(shrinkage=shrinkage).fit(X[:n_rows], y[:n_rows])
    assert_close(ours.predict_proba(X), theirs.predict_proba(X))


@pytest.mark.parametrize(
    "model",
    [LDA(), LDA(shrinkage=0.1, rank=1), LDA(shrinkage="auto"), QDA(shrinkage=0.1), AutoDiscriminant()],
    ids=repr,
)
def test_wide_data_builds_no_square_matrix(model):
    X, y = np.random.default_rng(0).normal(size=(30, 8_000)), np.arange(30) % 3
    tracemalloc.start()
    model.fit(X, y).predict_proba(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 8_000**2 / 10


@pytest.mark.parametrize("model", [*FROM_MOMENTS, *FROM_ROWS, AutoDiscriminant()], ids=repr)
def test_weights_are_frequencies(model):
    X, y = blobs(n_classes=4)
    weights = np.random.default_rng(0).integers(4, size=len(y)) * (y != 1)
    weighted = clone(model).fit(X, y, sample_weight=weights)
    repeated = clone(model).fit(X.repeat(weights, axis=0), y.repeat(weights))
    assert_close(weighted.predict_proba(X), repeated.predict_proba(X))
    assert_close(weighted.typicality(X), repeated.typicality(X), 1e-8)


@pytest.mark.parametrize("model", FROM_MOMENTS, ids=repr)
@settings(max_examples=8)
@given(cuts=st.sets(st.integers(1, 119), max_size=12), scale=st.sampled_from([1, 1e-150, 1e150]))
def test_any_chunking_equals_one_fit(model, cuts, scale):
    X, y = blobs()
    order = np.argsort(-y, kind="stable")
    X, y = X[order] * (1 if getattr(model, "reg_param", 0) else scale), y[order]
    X[:3, 0] = 0
    chunked = clone(model)
    for rows in np.split(np.arange(len(y)), sorted(cuts | {1, 2})):
        chunked.partial_fit(X[rows], y[rows])
    assert_close(chunked.predict_proba(X), clone(model).fit(X, y).predict_proba(X), 1e-11)


@pytest.mark.parametrize("kind", [LDA, QDA])
def test_partial_fit_continues_a_fit(kind):
    X, y = blobs(6_000, 150)
    X = np.column_stack([X, X[:, 0] - X[:, 5]])
    chunked = kind().fit(X[:900], y[:900]).partial_fit(X[900:], y[900:])
    assert_close(chunked.predict_log_proba(X[:50]), kind().fit(X, y).predict_log_proba(X[:50]))


@pytest.mark.parametrize("model", [*FROM_MOMENTS, *FROM_ROWS[:2]], ids=repr)
@pytest.mark.parametrize("outlier", [1, 1e7])
def test_leave_one_out_equals_refitting(model, outlier):
    X, y = blobs(45, 3)
    X[4] *= outlier
    refit = clone(model).set_params(priors=np.bincount(y) / len(y))
    expected = [
        refit.fit(np.delete(X, i, 0), np.delete(y, i)).predict_proba(X[[i]])[0] for i in range(len(y))
    ]
    assert_close(clone(model).leave_one_out(X, y), expected, 1e-8)


def test_leaving_out_the_only_row_of_a_class():
    X, y = blobs(40, 3, 2)
    y[0] = 2
    held_out = LDA().leave_one_out(X, y)
    assert held_out[0, 2] == 0
    assert_close(held_out.sum(axis=1), 1)


@pytest.mark.parametrize("library", [pd, pl])
def test_pipelines_searches_and_frames(library):
    X, y = blobs()
    frame, labels = (
        library.DataFrame(dict(zip("abcd", X.T, strict=True))),
        library.Series(np.array(list("xyz"))[y]),
    )
    reducer = LDA().set_output(transform=library.__name__)
    grid = {"quadraticdiscriminantanalysis__pooling": [0, 0.5]}
    search = GridSearchCV(
        make_pipeline(StandardScaler(), reducer, QDA()), grid, n_jobs=2, error_score="raise"
    )
    restored = pickle.loads(pickle.dumps(search.fit(frame, labels)))
    assert (restored.predict_proba(frame) == search.predict_proba(frame)).all()
    assert search.best_score_ > 0.7
    scores = reducer.fit(frame, labels).transform(frame)
    assert list(scores.columns) == ["lineardiscriminantanalysis0", "lineardiscriminantanalysis1"]
    assert_close(reducer.model_.predict_proba(frame[list("dcba")]), reducer.predict_proba(frame), 1e-14)


@pytest.mark.parametrize(
    "labels",
    [
        np.array([-3, 7, 120], np.int8),
        np.array([5, 2**40, 2**41]),
        np.array([1.0, 2, 5]),
        np.array(["a", "b", "c"]),
    ],
    ids=lambda labels: labels.dtype.name,
)
def test_many_labels_of_any_type_keep_their_classes(labels):
    X, y = blobs(9_000, n_classes=2)
    y[4_001] = 2
    model = LDA().fit(X, labels[y])
    assert model.classes_.dtype == labels.dtype
    assert (model.classes_ == labels).all()
    assert (model.predict(X) == labels[LDA().fit(X, y).predict(X)]).all()


@pytest.mark.parametrize(("dtype", "kind"), [("boolean", "b"), ("Int64", "i")])
def test_nullable_labels_keep_their_type(dtype, kind):
    X, y = blobs(n_classes=2)
    assert LDA().fit(X, pd.Series(y).astype(dtype)).classes_.dtype.kind == kind


def test_a_notebook_shows_an_estimator_without_building_anything():
    X, y = blobs()
    assert (
        "LinearDiscriminantAnalysis"
        in LDA().partial_fit(X[:1], y[:1]).partial_fit(X[:0], y[:0])._repr_html_()
    )
    assert "rotations_" not in QDA().fit(X, y)._repr_html_()
