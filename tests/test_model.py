"""The immutable model: parameters, priors, gaps and typicality."""

import subprocess
import sys

import numpy as np
import pytest
from scipy import stats
from support import assert_close, blobs

import discrimen as dn
from discrimen import LinearDiscriminantAnalysis as LDA, QuadraticDiscriminantAnalysis as QDA
from discrimen.gaussian.covariance.covariance import Covariance
from discrimen.gaussian.covariance.scatter import DenseScatter, DiagonalScatter, RootScatter

MEANS = np.array([[0.0, 1], [2, -1], [1, 3]])
COVARIANCES = np.array([[[2, 0.5], [0.5, 1]], [[1, -0.3], [-0.3, 3]], [[1, 0], [0, 1]]])


def with_gaps(X, share=0.3, seed=0):
    return np.where(np.random.default_rng(seed).random(X.shape) < share, np.nan, X)


def test_from_parameters_keeps_each_class_with_its_own():
    rows, priors = blobs(n_features=2)[0], [0.2, 0.3, 0.5]
    model = dn.Model.from_parameters(MEANS, COVARIANCES, priors, classes=["c", "a", "b"])
    expected = [
        np.log(priors[k]) + stats.multivariate_normal(MEANS[k], COVARIANCES[k]).logpdf(rows)
        for k in (1, 2, 0)
    ]
    assert model.classes_.tolist() == ["a", "b", "c"]
    assert_close(model.scores(rows), np.transpose(expected), 1e-12)
    assert_close(model.scores(rows[:1]), np.transpose(expected)[:1], 1e-12)


def test_priors_move_only_the_intercepts():
    even = dn.Model.from_parameters(MEANS, COVARIANCES[0])
    skewed = even.with_priors({2: 0.7, 0: 0.1, 1: 0.2})
    assert_close(even.weights, MEANS @ np.linalg.inv(COVARIANCES[0]))
    assert_close(even.intercepts, np.log(1 / 3) - (even.weights * MEANS).sum(axis=1) / 2)
    assert (skewed.weights == even.weights).all()
    assert_close(skewed.intercepts - even.intercepts, np.log([0.3, 0.6, 2.1]))
    assert not hasattr(dn.Model.from_parameters(MEANS, COVARIANCES), "weights")


def test_two_classes_give_a_sigmoid():
    X, y = blobs(n_classes=2)
    model = LDA().fit(X, y).model_
    w, w0 = np.diff(model.weights, axis=0)[0], np.diff(model.intercepts)[0]
    assert_close(model.predict_proba(X)[:, 1], dn.sigmoid(X @ w + w0), 1e-13)


@pytest.mark.parametrize("kind", [LDA, QDA, dn.AutoDiscriminant])
def test_with_priors_is_bayes_rule(kind):
    X, y = blobs(100)
    fitted, priors = kind().fit(X, y), np.array([0.9, 0.0, 0.1])
    before = fitted.predict_proba(X)
    expected = before * priors / fitted.priors_
    expected /= expected.sum(axis=1, keepdims=True)
    for changed in (
        fitted.with_priors(priors),
        fitted.model_.with_priors(priors),
        kind(priors=priors).fit(X, y),
    ):
        assert_close(changed.predict_proba(X), expected, 1e-12)
    assert (fitted.predict_proba(X) == before).all()


def test_a_model_shares_no_array_with_its_user():
    means = MEANS.copy()
    model = dn.Model.from_parameters(means, COVARIANCES[0])
    means[:], model.priors[:], model.classes_[:] = 0, 0, 9
    assert model.predict(MEANS).tolist() == [0, 1, 2]


def test_ties_and_bare_losses():
    model = dn.Model.from_parameters([[-1], [1]], [[1]], classes=["a", "b"])
    assert model.predict([[0]]).tolist() == ["a"]
    assert model.decide([[0], [3]], [[0, 1], [1, 0]]).action.tolist() == ["a", "b"]
    assert model.decide([[0], [3]], [[0, 1], [1, 0], [0.1, 0.1]]).action.tolist() == [2, 1]
    assert model.predict_proba(np.empty((0, 1))).shape == (0, 2)


@pytest.mark.parametrize(
    ("covariance", "message"),
    [
        ([[1, 2], [2, 1]], "not positive definite"),
        ([[0.1, 0.3], [0.3, 0.9]], "not positive definite"),
        ([[1, 0.5], [0, 1]], "not symmetric"),
        ([np.eye(2), np.zeros((2, 2)), np.eye(2)], "class 1 is not positive definite"),
        (np.eye(3), "shape"),
    ],
)
def test_bad_covariances_are_refused(covariance, message):
    with pytest.raises(dn.InputError, match=message):
        dn.Model.from_parameters(MEANS, covariance)


@pytest.mark.parametrize(
    ("estimator", "n_features"),
    [(LDA(), 6), (QDA(), 6), (QDA(diagonal=True), 6), (LDA(shrinkage=0.3), 300), (QDA(shrinkage=0.3), 300)],
    ids=repr,
)
def test_gaps_are_marginalised_exactly(estimator, n_features):
    X, y = blobs(90, n_features)
    estimator.set_params(store_covariance=True).fit(X, y)
    covariances = np.broadcast_to(estimator.covariance_, (3, n_features, n_features))
    rows = with_gaps(X[: 60 if n_features < 10 else 4])
    rows[1], rows[2] = X[1], np.where(np.isnan(rows[0]), np.nan, X[2])
    for row, scores in zip(rows, estimator.model_.scores(rows), strict=True):
        seen = ~np.isnan(row)
        normals = [
            stats.multivariate_normal(m[seen], c[np.ix_(seen, seen)])
            for m, c in zip(estimator.means_, covariances, strict=True)
        ]
        assert_close(scores, np.log(estimator.priors_) + [normal.logpdf(row[seen]) for normal in normals])


def test_predictive_gaps_give_the_marginal_t():
    X, y = blobs()
    row = np.array([[0.3, np.nan, -1.0, np.nan]])
    for k, score in enumerate(QDA(predictive=True).fit(X, y).model_.scores(row)[0]):
        own = X[y == k][:, [0, 2]]
        n, freedom = len(own), len(own) - 4
        shape = np.cov(own.T) * (n - 1) * (n + 1) / (n * freedom)
        assert_close(
            score, np.log(1 / 3) + stats.multivariate_t(own.mean(0), shape, freedom).logpdf([0.3, -1])
        )


@pytest.mark.parametrize(
    "estimator", [LDA(), QDA(predictive=True), LDA(rank=1), dn.AutoDiscriminant()], ids=repr
)
def test_a_row_of_nothing_gets_the_priors(estimator):
    X, y = blobs(100)
    model = estimator.fit(X, y).model_.with_priors([0.2, 0.7, 0.1])
    rows = np.vstack([X[:3], np.full(4, np.nan)])
    assert_close(model.predict_proba(rows)[3], [0.2, 0.7, 0.1], 1e-14)
    assert np.isnan(model.typicality(rows)[3])


def test_typicality_of_known_classes_is_chi_squared():
    model = dn.Model.from_parameters([[0, 0], [50, 50]], np.eye(2))
    assert_close(model.typicality([[3, 4], [51, np.nan]]), [stats.chi2.sf(25, 2), stats.chi2.sf(1, 1)], 1e-14)


@pytest.mark.parametrize(
    "estimator",
    [LDA(), QDA(), QDA(pooling=0.5, ddof=1), QDA(reg_param=1e-3), dn.AutoDiscriminant()],
    ids=repr,
)
@pytest.mark.parametrize("share", [0, 0.2])
def test_typicality_is_uniform_even_after_few_rows(estimator, share):
    rng, y, values = np.random.default_rng(0), np.arange(100) % 2, []
    for _ in range(60):
        X = rng.normal(size=(100, 8)) + 9 * y[:, None]
        values.extend(estimator.fit(X[:40], y[:40]).model_.typicality(with_gaps(X[40:], share)))
    assert stats.kstest(values, "uniform").statistic < 0.06


def test_small_jobs_import_nothing_heavy():
    script = """if True:
        import sys, discrimen as dn
        model = dn.Model.from_parameters([[0], [1]], [[1]])
        dn.decide(model.predict_proba([[0.2]]), [[0, 1], [1, 0]])
        assert not {"sklearn", "scipy", "pandas"} & set(sys.modules)
    """
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("n_features", [5, 300])
@pytest.mark.parametrize("shape", ["dense", "root", "diagonal"])
def test_every_factor_agrees_with_its_dense_form(shape, n_features):
    rng = np.random.default_rng(0)
    root, vectors = RootScatter(rng.normal(size=(20, n_features))), rng.normal(size=(3, n_features))
    scatter = {
        "dense": DenseScatter(root.dense()),
        "root": root,
        "diagonal": DiagonalScatter(root.diagonal()),
    }
    covariance, units = (
        Covariance(scatter[shape], rng.uniform(1, 2, n_features)),
        rng.uniform(1, 3, n_features),
    )
    factor, dense = covariance.factor().stretch(units), covariance.dense() * np.outer(units, units)
    assert_close(factor.pull_back(factor.whiten(vectors)), np.linalg.solve(dense, vectors.T).T, 1e-12)
    assert_close(factor.colour(factor.whiten(vectors)), vectors, 1e-12)
    assert_close(factor.variances(), dense.diagonal())
    assert_close(factor.log_determinant, np.linalg.slogdet(dense)[1])
