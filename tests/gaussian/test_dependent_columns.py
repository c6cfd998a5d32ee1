"""Columns that are combinations of others share their weight, by the least norm in standard units."""

import warnings

import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis as Reference
from support import IS_SKLEARN_1_9, assert_close, blobs

import discrimen as dn
from discrimen import LinearDiscriminantAnalysis as LDA, QuadraticDiscriminantAnalysis as QDA
from discrimen.gaussian.density.explain import split_log_ratio
from discrimen.model import classifier_of

pytestmark = pytest.mark.filterwarnings("ignore:The pooled covariance")
# scikit-learn's default LDA divided by n − K before 1.9.
THEIR_DDOF = 0 if IS_SKLEARN_1_9 else 1
MODELS = [LDA(), QDA(), QDA(pooling=0.4), LDA(predictive=True), QDA(predictive=True), LDA(rank=1)]


def sensors(n_rows, n_sensors, rank=20):
    """Rows of low rank in unequal units, their labels, and other rows from slightly moved sensors."""
    rng = np.random.default_rng(0)
    y = np.arange(n_rows) % 2
    sources = rng.normal(size=(2, n_rows, rank)) + 0.3 * y[:, None]
    mixing = rng.normal(size=(rank, n_sensors))
    moved = mixing + 0.1 * rng.normal(size=mixing.shape)
    units = 1e-12 * rng.lognormal(size=n_sensors)
    return sources[0] @ mixing * units, y, sources[1] @ moved * units


def with_dependent_columns():
    """Column 4 repeats 1, column 5 is made of 0 and 2, and column 3 is free."""
    X, y = blobs()
    return np.column_stack([X, 10 * X[:, 1], X[:, 0] + 3 * X[:, 2]]), y


@pytest.mark.parametrize(("n_rows", "n_sensors"), [(300, 60), (400, 306), (100, 306), (60, 700)])
def test_lda_matches_scikit_learn_off_the_span_at_any_width(n_rows, n_sensors):
    X, y, moved = sensors(n_rows, n_sensors)
    with pytest.warns(dn.DiscrimenWarning, match=f"share their weight. The rank is 20 of {n_sensors}"):
        model = LDA(ddof=THEIR_DDOF).fit(X, y)
    assert "near 0 or 1" not in model.model_.describe()
    assert model.dropped_features_.size == 0
    assert_close(model.predict_proba(moved), Reference().fit(X, y).predict_proba(moved))


@pytest.mark.parametrize(("n_rows", "n_sensors"), [(300, 60), (100, 306)])
@pytest.mark.parametrize("stored", ["float32", "float32, then scaled", "six digits"])
def test_rounding_does_not_hide_a_dependence(n_rows, n_sensors, stored):
    X, y, moved = sensors(n_rows, n_sensors)
    rounded = {
        "float32": X.astype(np.float32),
        "float32, then scaled": (X / 3).astype(np.float32).astype(np.float64) * 3,
        "six digits": np.char.mod("%.6g", X).astype(np.float64),
    }[stored]
    assert_close(
        LDA(ddof=THEIR_DDOF).fit(rounded, y).predict_proba(moved),
        Reference().fit(X, y).predict_proba(moved),
        1e-4,
    )


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_the_order_and_units_of_columns_change_nothing_off_the_span(model):
    X, y = with_dependent_columns()
    rows = X[:20] + np.random.default_rng(0).normal(size=(20, 6))
    order = [5, 4, 2, 0, 3, 1]
    units = [1e-120, 1, 1e7, 3, 1e120, 1]
    original = model.fit(X, y).model_
    changed = model.fit(X[:, order] * units, y).model_
    assert_close(changed.predict_proba(rows[:, order] * units), original.predict_proba(rows))
    assert_close(changed.typicality(rows[:, order] * units), original.typicality(rows))


def test_distances_are_under_the_pseudo_inverse():
    X, y = with_dependent_columns()
    row = X[0] + [1, 0, 0, 0, -2, 0]
    errors = X - np.array([X[y == k].mean(axis=0) for k in range(3)])[y]
    scale = errors.std(axis=0)
    expected = []
    for k in range(3):
        covariance = np.cov(X[y == k].T / scale[:, None], bias=True)
        _, spreads, axes = np.linalg.svd(covariance)
        expected.append(((axes[:4] @ ((row - X[y == k].mean(axis=0)) / scale)) ** 2 / spreads[:4]).sum())
    assert_close(QDA().fit(X, y).model_.squared_distances([row])[0], expected)


@pytest.mark.parametrize("model", MODELS[:5], ids=repr)
def test_dependent_columns_count_once_in_typicality_and_leave_one_out(model):
    X, y = with_dependent_columns()
    assert_close(model.fit(X, y).typicality(X), model.fit(X[:, :4], y).typicality(X[:, :4]))
    assert_close(model.leave_one_out(X, y), model.leave_one_out(X[:, :4], y))


@pytest.mark.parametrize("model", MODELS[:3], ids=repr)
@pytest.mark.parametrize("n_rows", [1, 3, 3000])
@pytest.mark.parametrize("missing", [[1], [3], [1, 4], [0, 2], [0, 1, 3, 5], [0, 1, 2, 3, 5]], ids=str)
def test_missing_cells_equal_a_fit_without_their_columns(model, missing, n_rows, tmp_path):
    X, y = with_dependent_columns()
    rows = np.resize(X, (n_rows, 6)) + np.random.default_rng(0).normal(size=(n_rows, 6))
    rows[:, missing] = np.nan
    model.fit(X, y).save(tmp_path / "model")
    whole = dn.load(tmp_path / "model")
    narrow = model.fit(np.delete(X, missing, axis=1), y).model_
    observed = np.delete(rows, missing, axis=1)
    assert_close(whole.predict_proba(rows), narrow.predict_proba(observed))
    assert_close(whole.scores(rows), narrow.scores(observed))
    assert_close(whole.typicality(rows, per_class=True), narrow.typicality(observed, per_class=True))


@pytest.mark.parametrize("kind", [LDA, QDA])
def test_intervals_and_updates_see_the_rank(kind):
    X, y = with_dependent_columns()
    model = kind().fit(X, y).model_
    narrow = kind().fit(X[:, :4], y).model_
    assert_close(model.posterior_interval(X[:5]), narrow.posterior_interval(X[:5, :4]), 0.02)
    updated = kind().fit(X[:60], y[:60]).model_.update(X[60:], y[60:])
    assert_close(updated.predict_proba(X + 1), model.predict_proba(X + 1))


def test_a_giveaway_beside_dependent_columns_is_named_alone():
    X, y = with_dependent_columns()
    for giveaway, named in ((y == 2, "Column 6,"), (X[:, 3] + (y == 2), "Column 3, 6,")):
        rows = np.column_stack([X, giveaway])
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            model = LDA().fit(rows, y)
        assert f"{named} alone or combined" in model.model_.describe()
        assert (model.predict_proba(rows)[:, 2] == (y == 2)).all()
        assert_close(model.coef_[:, 1] / model.coef_[:, 4], 10, 1e-3)


@pytest.mark.parametrize("kind", [LDA, QDA])
@pytest.mark.parametrize("missing", [[], [1], [0, 1, 4]], ids=str)
def test_the_features_parts_add_up_to_the_log_odds(kind, missing):
    X, y = with_dependent_columns()
    rows = X[:5] + np.random.default_rng(0).normal(size=(5, 6))
    rows[:, missing] = np.nan
    model = kind().fit(X, y).model_
    constant, parts = split_log_ratio(classifier_of(model).scorer.densities_alone, rows, 0, 2)
    logs = model.predict_log_proba(rows)
    assert_close(constant + parts.sum(axis=1), logs[:, 0] - logs[:, 2])
