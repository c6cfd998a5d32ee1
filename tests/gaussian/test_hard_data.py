"""Hard data, on both paths: invariances, and the 60-digit oracle."""

import numpy as np
import oracle
import pytest
from hypothesis import given, settings, strategies as st
from numpy.testing import assert_allclose
from sklearn.datasets import load_breast_cancer
from support import assert_close, blobs, shared

import discrimen as dn
from discrimen import LinearDiscriminantAnalysis as LDA, QuadraticDiscriminantAnalysis as QDA

pytestmark = [pytest.mark.filterwarnings("ignore:The pooled covariance")]
both = pytest.mark.parametrize("kind", [LDA, QDA])
PLAIN = [LDA(), QDA(), LDA(predictive=True), QDA(predictive=True), LDA(rank=1), QDA(pooling=0.3)]
UNITLESS = [*PLAIN, LDA(diagonal=True), QDA(diagonal=True), LDA(shrinkage="auto"), QDA(shrinkage="auto")]
seeds = st.integers(0, 10_000)


def posteriors(model, X, y):
    return model.fit(X, y).predict_proba(X)


def assert_matches_oracle(kind, X, y, rows, tolerance=1e-9, priors=None):
    expected = oracle.log_posteriors(X, y, rows, shared=kind is LDA, priors=priors)
    model = kind(priors=priors).fit(X, y)
    assert_close(model.predict_proba(rows), np.exp(expected), tolerance)
    assert_allclose(model.predict_log_proba(rows), expected, rtol=tolerance, atol=tolerance)


@both
def test_scores_are_the_full_log_densities(kind):
    X, y = blobs(40)
    expected = np.array(oracle.scores(X, y, X[:5], shared=kind is LDA), dtype=float)
    assert_close(kind().fit(X, y).scores(X[:5]), expected, 1e-12)


@pytest.mark.parametrize("model", UNITLESS, ids=repr)
@settings(max_examples=12)
@given(seed=seeds, powers=st.lists(st.sampled_from([-150, -120, -9, 0, 7, 120, 150]), min_size=4, max_size=4))
def test_units_order_and_names_change_nothing(model, seed, powers):
    X, y = blobs(seed=seed)
    X = X * [1, 1e4, 1e-4, 1]
    rng = np.random.default_rng(seed)
    rows, columns = rng.permutation(len(X)), rng.permutation(4)
    changed = posteriors(
        model, (X * 10.0 ** np.array(powers))[rows][:, columns], np.array(["z", "b", "a"])[y[rows]]
    )
    assert_close(changed[:, ::-1], posteriors(model, X, y)[rows], 1e-11)


@pytest.mark.parametrize("model", [*UNITLESS, LDA(shrinkage=0.2), QDA(reg_param=0.1)], ids=repr)
def test_a_shift_costs_only_the_rounding_of_the_means(model):
    X, y = blobs()
    shifted = X + 1e8
    assert_close(posteriors(model, shifted, y), posteriors(model, shifted - 1e8, y), 5e-8)


@pytest.mark.parametrize("scale", [1e-150, 1e150])
def test_shrinkage_is_free_of_a_common_unit(scale):
    X, y = blobs()
    assert_close(posteriors(QDA(shrinkage=0.2), X * 1e4 * scale, y), posteriors(QDA(shrinkage=0.2), X, y))


def test_qda_fits_the_breast_cancer_data_in_any_units():
    X, y = load_breast_cancer(return_X_y=True)
    assert_close(posteriors(QDA(), X * 1e150, y), posteriors(QDA(), (X - X.mean(0)) / X.std(0), y))


@pytest.mark.parametrize("model", PLAIN, ids=repr)
@pytest.mark.parametrize("shift", [0, 1e4])
@settings(max_examples=8)
@given(seed=seeds)
def test_redundant_columns_change_nothing_and_only_constants_are_dropped(model, shift, seed):
    X, y = blobs(seed=seed)
    X += shift
    padded = np.column_stack([np.full(len(X), 0.1), X, X[:, 1], X[:, 0] + 3 * X[:, 2], np.zeros(len(X))])
    expected = posteriors(model, X, y)
    assert_close(posteriors(model, padded, y), expected)
    assert model.dropped_features_.tolist() == [0, 7]


@both
def test_a_sum_rounded_to_float32_is_still_redundant(kind):
    X, y = blobs()
    X = (X + 30).astype(np.float32)
    padded = np.column_stack([X, X[:, 0] + X[:, 1]])
    for rows in (padded, padded.astype(np.float64)):
        assert_close(posteriors(kind(), rows, y), posteriors(kind(), X, y), 1e-6)


@both
@pytest.mark.filterwarnings("ignore:Columns .* nearly collinear")
def test_a_signal_in_a_tiny_difference_is_kept(kind):
    X, y = blobs(60, 3)
    X[:, 1] = X[:, 0] + 1e-5 * (X[:, 1] + y)
    assert_matches_oracle(kind, X, y, X[:6])


@both
@pytest.mark.parametrize("far", [[3], [2, 3]], ids=["one class", "a close pair"])
def test_far_classes_do_not_disturb_the_rest(kind, far):
    X, y = blobs(80, 3, 4)
    X[np.isin(y, far)] += 1e5
    assert_matches_oracle(kind, X, y, X[:12])


@both
def test_a_tiny_or_zero_prior(kind):
    X, y = blobs(60, 3)
    assert_matches_oracle(kind, X, y, X[:6], priors=[0.5, 0.5 - 1e-12, 1e-12])
    model = kind(priors=[0.5, 0.5, 0]).fit(X, y)
    assert (model.predict_log_proba(X)[:, 2] == -np.inf).all()
    assert (model.predict_proba(X)[:, 2] == 0).all()


@both
@pytest.mark.parametrize(("size", "tolerance"), [(1e6, 1e-9), (1e9, 1e-6), (1e12, 1e-3)])
@pytest.mark.filterwarnings("ignore:Columns .* nearly collinear")
def test_one_wild_row(kind, size, tolerance):
    X, y = blobs(60, 3)
    X[0] *= size
    assert_matches_oracle(kind, X, y, X[1:7], tolerance)


def test_a_row_too_wild_to_resolve_is_never_silent():
    X, y = blobs(60, 3)
    X[0] *= 1e30
    with pytest.raises(np.linalg.LinAlgError, match=f"class {y[0]}"):
        QDA().fit(X, y)
    with pytest.warns(dn.DiscrimenWarning, match="singular"):
        LDA().fit(X, y)


@both
def test_log_probabilities_far_into_the_tail(kind):
    X, y = blobs(40, 2, 2)
    rows = np.array([[9000.0, -7000], [-9000, 7000], [40, 40], [-25, 30]])
    expected = oracle.log_posteriors(X, y, rows, shared=kind is LDA)
    assert expected.min() < -1000
    assert_allclose(kind().fit(X, y).predict_log_proba(rows), expected, rtol=1e-10)


def test_extreme_rows_get_the_limit_or_an_error():
    X, y = blobs()
    row = np.array([[1.0, -2, 0.5, 1]])
    lda, qda = LDA().fit(X, y), QDA().fit(X, y)
    assert lda.predict_proba(row * 1e200).tolist() == lda.predict_proba(row * 1e6).tolist()
    assert qda.predict_proba(row * 1e100).tolist() == qda.predict_proba(row * 1e4).tolist()
    with pytest.raises(dn.InputError, match="Row 1 lies so far"):
        qda.predict_proba(np.vstack([row, row * 1e200]))
    assert qda.typicality(row * 1e200).tolist() == [0]
    # The first column cannot tell these classes apart, and at 1e20 it swamps the second, which can.
    alike = dn.Model.from_parameters([[0, 0], [0, 1]], [np.eye(2), np.diag([1, 2])])
    with pytest.raises(dn.InputError, match="cannot be told apart"):
        alike.predict_proba([[1e20, 0]])


@both
def test_float32_with_an_offset_is_as_accurate_as_float64(kind):
    X, y = blobs(400_000)
    single = (X + 1000).astype(np.float32)
    result = kind().fit(single, y).predict_proba(single[:500])
    assert result.dtype == np.float32
    exact = single.astype(np.float64) - 1000
    assert_close(result, kind().fit(exact, y).predict_proba(exact[:500]), 6e-8)


@pytest.mark.parametrize("model", [LDA(), LDA(diagonal=True), QDA(pooling=1), QDA(pooling=0.5)], ids=repr)
def test_a_column_that_gives_the_class_away_is_used(model):
    X, y = blobs(spread=0.2)
    padded = np.column_stack([X, 0.1 * (y == 2)])
    with pytest.warns(dn.DiscrimenWarning, match="singular.*Column 4.*shrinkage"):
        result = posteriors(model, padded, y)
    assert (result[:, 2] == (y == 2)).all()
    assert_close(
        result[y < 2],
        posteriors(model, X, y)[y < 2, :2]
        @ np.eye(2, 3)
        / posteriors(model, X, y)[y < 2, :2].sum(axis=1, keepdims=True),
    )


def test_a_combination_that_gives_the_class_away_is_used():
    X, y = blobs(spread=0.2)
    with pytest.warns(dn.DiscrimenWarning, match="Column 1, 4, alone or combined"):
        assert (
            LDA().fit(np.column_stack([X, X[:, 1] + y]), y).predict(np.column_stack([X, X[:, 1] + y])) == y
        ).all()


@pytest.mark.parametrize("n_features", [30, 400])
def test_wide_lda_fits_whatever_the_order_of_columns(n_features):
    X, y = blobs(40, n_features, spread=1.0)
    with pytest.warns(dn.DiscrimenWarning, match="singular"):
        model = LDA().fit(X[:24], y[:24])
    assert model.score(X[24:], y[24:]) > 0.8
    reordered = LDA().fit(X[:24, ::-1], y[:24])
    assert_allclose(reordered.decision_function(X[:, ::-1]), model.decision_function(X), rtol=1e-5)


def singular_classes():
    X, y = blobs()
    constant, collinear = X.copy(), X.copy()
    constant[y == 1, 2] = 0.1
    collinear[y == 1, 3] = X[y == 1, 0] - X[y == 1, 1]
    few = (y != 1) | (np.cumsum(y == 1) <= 3)
    single = (y != 1) | (np.cumsum(y == 1) <= 1)
    yield constant, y, "class 1 .* 40 rows, and column 2 is constant"
    yield collinear, y, "class 1 .* columns 0, 1, 3 are collinear"
    yield X[few], y[few], "class 1 .* 3 rows.* 4 features"
    yield X[single], y[single], "class 1 .* 1 row,"
    yield np.column_stack([X, y]), y, "class 0 .* column 4 is constant"
    yield *blobs(30, 400), "class 0 .* 10 rows.* 400 features"


@pytest.mark.parametrize("ddof", [0, 1])
@pytest.mark.parametrize(("X", "y", "message"), list(singular_classes()), ids=range(6))
def test_a_singular_class_names_remedies_that_work(X, y, message, ddof):
    with pytest.raises(np.linalg.LinAlgError, match=f"{message}.*pooling=0.5.*AutoDiscriminant"):
        QDA(ddof=ddof).fit(X, y)
    for remedy in (QDA(ddof=ddof, pooling=0.5), dn.AutoDiscriminant()):
        assert remedy.fit(X, y).score(X, y) > 0.7


def bad_fits():
    X, y = blobs()
    infinite, gappy = X.copy(), X.copy()
    infinite[7, 1], gappy[9, 2] = np.inf, np.nan
    yield {"priors": [-0.2, 0.6, 0.6]}, (X, y), "non-negative"
    yield {"priors": [np.nan, 0.5, 0.5]}, (X, y), "finite"
    yield {}, (infinite, y), "Row 7 has infinity in column 1"
    yield {}, (gappy, y), "Row 9 has NaN in column 2"
    yield {}, (X, X[:, 0]), "continuous"
    yield {}, (X, y[1:]), "one label per row"
    yield {}, (X, np.array([None, *"ab" * 59, "a"], dtype=object)), "missing values"
    yield {}, (X, [np.nan, *"ab" * 59, "a"]), "missing values"
    yield {"shrinkage": 2}, (X, y), "'shrinkage' parameter"
    yield {"predictive": True, "diagonal": True}, (X, y), "cannot be combined"


@both
@pytest.mark.parametrize("method", ["fit", "partial_fit"])
@pytest.mark.parametrize(("options", "data", "message"), list(bad_fits()), ids=range(10))
def test_a_refused_fit_leaves_the_earlier_one_whole(kind, method, options, data, message):
    X, y = blobs(seed=1, n_features=4 if method == "partial_fit" else 3)
    model = kind().fit(X, y)
    before = model.predict_proba(X)
    with pytest.raises(dn.InputError, match=message):
        getattr(model.set_params(**options), method)(*data)
    assert (model.predict_proba(X) == before).all()


@both
def test_other_refusals(kind):
    X, y = blobs()
    for call, message in [
        (lambda: kind().fit(X, y, sample_weight=y - 1), "negative"),
        (lambda: kind().fit(X, y * 0), "one class"),
        (lambda: kind().fit(X, np.arange(len(X))), "identifier"),
        (lambda: kind(priors=[0.5, 0.5]).fit(X, y), "2 priors for 3 classes"),
        (lambda: kind(priors={0: 0.5, 1: 0.3, 5: 0.2}).fit(X, y), "nothing for 2"),
        (lambda: kind().fit(X * 0, y), "Every feature is constant"),
        (lambda: kind(shrinkage="auto").partial_fit(X, y), "cannot be combined"),
        (lambda: kind().fit(np.c_[X, X[:, 0]], y).predict([[0, 0, 0, 0, np.nan]]), "NaN in column 4"),
        (lambda: kind().fit(X, y).predict_proba(np.ma.masked_greater(X, 2)), "NaN"),
    ]:
        with pytest.raises(dn.InputError, match=message):
            call()


def test_sizes_past_the_limits_are_refused_before_allocating():
    huge = np.broadcast_to(np.zeros(1), (200_000, 20_000))
    with pytest.raises(dn.InputError, match=r"GiB of memory.*LDA"):
        QDA().fit(huge, np.arange(len(huge)) % 5_000)
    with pytest.raises(dn.InputError, match="over 10,000 classes"):
        LDA().fit(huge, np.arange(len(huge)) % 20_000)


@pytest.mark.parametrize(
    "options", [{}, {"shrinkage": 0.5}, {"shrinkage": "auto"}, {"priors": [0.5, 0.5, 0, 0]}], ids=repr
)
@pytest.mark.parametrize("layout", ["plain", "collinear means", "one real column"])
def test_transform_keeps_every_axis(options, layout):
    X, y = blobs(n_classes=4)
    if layout == "collinear means":
        X = X - np.array([X[y == k].mean(axis=0) for k in range(4)])[y] + y[:, None]
    if layout == "one real column":
        X = X[:, [0, 0, 0, 0]]
    model = LDA(**options).fit(X, y)
    assert model.transform(X).shape[1] == len(model.get_feature_names_out()) == 3
    assert (model.explained_variance_ratio_ >= 0).all()
    assert_close(model.explained_variance_ratio_.sum(), 1)


@settings(max_examples=15)
@given(seed=seeds)
def test_canonical_signs_ignore_names_order_and_units(seed):
    X, y = blobs(seed=seed)
    changed = X[::-1, ::-1] * [1e150, 1, 1e-150, 5]
    assert_close(LDA().fit(changed, 2 - y[::-1]).transform(changed)[::-1], LDA().fit(X, y).transform(X))


@both
@pytest.mark.parametrize("n_features", [20, 384])
def test_automatic_shrinkage_fits_two_rows_a_class(kind, n_features):
    rng = np.random.default_rng(0)
    y = np.arange(400) % 10
    X = rng.normal(size=(400, n_features)) + 5 * rng.normal(size=(10, n_features))[y] / n_features**0.4
    fixed = LDA(shrinkage=0.9).fit(X[:20], y[:20]).score(X[20:], y[20:])
    assert kind(shrinkage="auto").fit(X[:20], y[:20]).score(X[20:], y[20:]) > fixed - 0.1 > 0.7


def test_automatic_shrinkage_fits_two_embeddings_a_class():
    data = np.load(shared("embeddings", "clinc150_minilm.npz"))
    labels = data["y_train"]
    pairs = np.concatenate([np.flatnonzero(labels == label)[:2] for label in np.unique(labels)])
    model = LDA(shrinkage="auto").fit(data["X_train"][pairs], labels[pairs])
    assert model.score(data["X_test"], data["y_test"]) > 0.77
