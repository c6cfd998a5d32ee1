"""Agreement with R's MASS, e1071, klaR and mvtnorm."""

import numpy as np
import pytest
from support import REFERENCE_SETS, assert_close, reference

from discrimen import LinearDiscriminantAnalysis as LDA, QuadraticDiscriminantAnalysis as QDA

MODELS = {"lda": LDA, "qda": QDA}
CASES = [(name, kind) for name in REFERENCE_SETS for kind in MODELS if (name, kind) != ("fgl", "qda")]


def posteriors(data, estimator):
    return estimator.fit(data.X, data.y).predict_proba(data.X_shown)


@pytest.mark.parametrize(("name", "kind"), CASES)
def test_posteriors(name, kind):
    data = reference(name)
    for key, options in {
        "mle": {},
        "moment": {"ddof": 1},
        "prior": {"ddof": 1, "priors": data.expected["prior"]},
        "predictive_geisser": {"predictive": True},
    }.items():
        assert_close(posteriors(data, MODELS[kind](**options)), data.expected[kind][key])


@pytest.mark.parametrize(("name", "kind"), CASES)
def test_error_counts(name, kind):
    data = reference(name)
    model = MODELS[kind](ddof=1).fit(data.X, data.y)
    assert (model.predict(data.X) != data.y).sum() == data.expected[kind]["train_errors"]
    assert (model.predict(data.X_test) != data.y_test).sum() == data.expected[kind]["test_errors"]


@pytest.mark.parametrize(("name", "kind"), CASES)
def test_leave_one_out(name, kind):
    data = reference(name)
    held_out = MODELS[kind](ddof=1).leave_one_out(data.X, data.y)
    assert_close(held_out[data.loo_rows], data.expected[kind]["loo"])
    assert (np.unique(data.y)[held_out.argmax(axis=1)] != data.y).sum() == data.expected[kind]["loo_errors"]


@pytest.mark.parametrize("name", REFERENCE_SETS)
def test_naive_bayes_and_regularised(name):
    data = reference(name)
    if data.expected["naive_bayes"]:
        assert_close(posteriors(data, QDA(ddof=1, diagonal=True)), data.expected["naive_bayes"])
    for case in data.expected["rda"]:
        model = QDA(ddof=1, pooling=case["lambda"], shrinkage=case["gamma"])
        assert_close(posteriors(data, model), case["posterior"])


@pytest.mark.parametrize("name", REFERENCE_SETS)
def test_reduced_rank(name):
    data = reference(name)
    expected = data.expected["lda"]
    for rank in (1, 2)[: len(expected["test_errors_by_dimen"])]:
        assert_close(posteriors(data, LDA(ddof=1, rank=rank)), expected[f"dimen{rank}"])
    assert_close(
        posteriors(data, LDA(ddof=1, rank=1, priors=data.expected["prior"])), expected["prior_dimen1"]
    )


@pytest.mark.parametrize("name", REFERENCE_SETS)
def test_canonical_axes(name):
    data = reference(name)
    expected, model = data.expected["canonical"], LDA(ddof=1).fit(data.X, data.y)
    signs = np.sign((model.scalings_ * expected["scaling"]).sum(axis=0))
    assert_close(model.scalings_ * signs, expected["scaling"])
    assert_close(model.transform(data.X_shown) * signs, expected["scores"])
    assert_close(model.explained_variance_ratio_, expected["proportion_of_trace"])


def test_default_tables_of_the_book():
    data = reference("default")
    X, y = np.vstack([data.X, data.X_test]), np.concatenate([data.y, data.y_test])
    model = LDA(ddof=1).fit(X, y)
    for threshold, miss in (("0.5", 1), ("0.2", 4)):
        action = model.decide(X, [[0, miss], [1, 0]]).action
        table = [[int(((y == a) & (action == b)).sum()) for b in model.classes_] for a in model.classes_]
        assert table == data.expected["book_confusion"][threshold]
