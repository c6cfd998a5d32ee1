"""What is said of one row: distances, typicality by class, intervals and canonical scores."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.covariance import OAS
from support import assert_close, blobs, panel, shared

import discrimen as dn
from discrimen.gaussian.density.typicality import Rarity
from discrimen.rows.cells import Cells

LDA, QDA = dn.LinearDiscriminantAnalysis, dn.QuadraticDiscriminantAnalysis


def test_distances_and_chances_by_class_match_the_formulas():
    X, y = blobs()
    model, row = QDA(ddof=1).fit(X, y).model_, X[0] * [1, np.nan, 1, 1]
    offsets = [(row - X[y == k].mean(axis=0))[[0, 2, 3]] for k in range(3)]
    squared = np.array(
        [u @ np.linalg.solve(np.cov(X[y == k][:, [0, 2, 3]].T), u) for k, u in enumerate(offsets)]
    )
    assert_close(model.squared_distances([row])[0], squared)
    assert_close(
        model.typicality([row], per_class=True)[0], stats.f.sf(squared * 40 / 41 * 37 / (39 * 3), 3, 37)
    )
    assert_close(model.typicality(X), model.typicality(X, per_class=True).max(axis=1))


@pytest.mark.filterwarnings("ignore::discrimen.DiscrimenWarning")
@pytest.mark.parametrize(
    "estimator",
    [
        LDA(shrinkage=0.3),
        LDA(shrinkage="auto"),
        LDA(diagonal=True),
        LDA(covariance_estimator=OAS()),
        LDA(select="stepwise"),
        QDA(diagonal=True),
        QDA(shrinkage="auto"),
        QDA(reg_param=0.2, pooling=0.5),
    ],
    ids=repr,
)
def test_typicality_by_class_is_calibrated_on_wide_data(estimator):
    own = []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        y = np.arange(360) % 3
        X = rng.normal(size=(360, 130)) + rng.normal(size=(360, 3)) @ rng.normal(size=(3, 130)) * 0.3
        X = X * (1 + 0.1 * y[:, None]) + rng.normal(size=(3, 130))[y] * 0.3
        own.extend(estimator.fit(X[:75], y[:75]).typicality(X[75:], per_class=True)[np.arange(285), y[75:]])
    assert np.mean(np.less(own, 0.05)) < 0.1
    assert 0.35 < np.mean(own) < 0.65
    assert "only ranks" not in estimator.model_.describe()


@pytest.mark.parametrize(
    "estimator", [LDA(shrinkage=0.5), LDA(shrinkage="auto"), LDA(diagonal=True)], ids=repr
)
def test_typicality_is_calibrated_on_khan(estimator, tmp_path):
    X, y = panel("khan")
    chances = []
    for fold in range(3):
        test = np.arange(len(y)) % 3 == fold
        estimator.fit(X[~test], y[~test]).save(tmp_path / "model")
        chances.extend(dn.load(tmp_path / "model").typicality(X[test]))
    assert np.mean(np.less(chances, 0.01)) <= 0.05
    assert estimator.typicality(X + 3).max() < 0.01


def test_typicality_holds_groups_out_whole():
    rng, person = np.random.default_rng(0), np.arange(600) // 5
    X = rng.normal(size=(120, 100))[person] + 0.3 * rng.normal(size=(600, 100))
    fitted = LDA(shrinkage=0.2).fit(X[:200], person[:200] % 2, groups=person[:200])
    assert (fitted.typicality(X[200:]) < 0.01).mean() < 0.05


def test_typicality_without_rows_is_called_a_ranking():
    assert "only ranks" in LDA(shrinkage=0.3).partial_fit(*blobs()).model_.describe()
    assert "only ranks" not in LDA().partial_fit(*blobs()).model_.describe()


def test_rare_levels_lower_typicality_and_leave_it_uniform():
    rng = np.random.default_rng(0)
    shares = [np.array([0.6, 0.4]), *[np.append(0.96, np.full(10, 0.004))] * 5]
    rarity = Rarity(tuple(rng.multinomial(3000, p).astype(float) for p in shares))
    codes = [rng.choice(len(p), 20_000, p=p) for p in shares]
    assert (
        stats.kstest(rarity.combine(rng.uniform(size=(20_000, 1)), codes)[:, 0], "uniform").statistic < 0.04
    )
    usual, gap, rare, unseen = rarity.combine(
        np.full((4, 1), 0.8), [np.array([0, -1, 0, 2]), np.array([0, -1, 1, 0]), *[np.zeros(4, int)] * 4]
    )
    assert unseen < 0.001 < rare < 0.3 < usual == gap


def test_rarity_is_saved_and_sees_an_unseen_level(tmp_path):
    X, y = blobs()
    frame = pd.DataFrame(X).add_prefix("x").assign(site=["north", "south"] * 60)
    classifier = dn.AutoDiscriminant().fit(frame, y)._classifier
    typicality_model = replace(classifier.typicality_model, rarity=Rarity((np.array([60.0, 60.0]),)))
    dn.Model(replace(classifier, typicality_model=typicality_model)).save(tmp_path / "model")
    with pytest.warns(dn.DiscrimenWarning, match="site=moon"):
        assert dn.load(tmp_path / "model").typicality(frame.assign(site="moon"), per_class=True).max() < 0.01


@pytest.mark.parametrize(
    ("estimator", "spreads"),
    [
        (LDA(), [1, 1, 1]),
        (QDA(), [1, 1.3, 0.8]),
        (LDA(diagonal=True), [1, 1, 1]),
        (QDA(diagonal=True), [1, 1.3, 0.8]),
    ],
    ids=repr,
)
def test_intervals_cover_the_true_posterior(estimator, spreads):
    rng, y, priors = np.random.default_rng(0), np.repeat([0, 1, 2], [25, 40, 60]), [0.2, 0.3, 0.5]
    means, spreads = rng.normal(size=(3, 6)) * 0.6, np.array(spreads)
    truth = dn.Model.from_parameters(means, np.eye(6) * spreads[:, None, None] ** 2, priors)
    covered = []
    for _ in range(80):
        X = means[y] + rng.normal(size=(2, 125, 6)) * spreads[y, None]
        rows = X[1, ::16]
        rows[0, :2] = np.nan
        low, high = estimator.fit(X[0], y).model_.with_priors(priors).posterior_interval(rows)
        covered.append((low <= truth.predict_proba(rows)) & (truth.predict_proba(rows) <= high))
    assert 0.86 < np.mean(covered) < 0.95


@pytest.mark.parametrize("estimator", [LDA(), QDA(predictive=True)], ids=repr)
def test_intervals_nest_and_survive_saving_and_batching(estimator, tmp_path):
    X, y = blobs(n_features=2, n_classes=4)
    estimator.fit(X, y).save(tmp_path / "model")
    rows = np.vstack([X[:5], [np.nan, np.nan]])
    low, high = estimator.model_.posterior_interval(rows)
    assert_close(dn.load(tmp_path / "model").posterior_interval(rows[3:]), (low[3:], high[3:]), 1e-12)
    narrow_low, narrow_high = estimator.model_.posterior_interval(rows, 0.5)
    assert (low <= narrow_low).all()
    assert (narrow_high - narrow_low < high - low)[:5].all()
    assert_close([low[5], high[5]], [estimator.priors_] * 2)


@pytest.mark.parametrize(
    ("estimator", "level", "cause"),
    [
        (LDA(), 90, "between 0 and 1"),
        (LDA(shrinkage=0.1), 0.9, "shrinkage"),
        (dn.AutoDiscriminant(), 0.9, "automatic"),
    ],
)
def test_intervals_are_refused_with_a_cause(estimator, level, cause):
    X, y = blobs()
    with pytest.raises(dn.InputError, match=cause):
        estimator.fit(X, y).posterior_interval(X, level)


@pytest.mark.parametrize("options", [{}, {"rank": 1, "priors": [0.6, 0.3, 0.1]}, {"diagonal": True}], ids=str)
def test_a_loaded_model_gives_the_canonical_scores_of_its_fit(tmp_path, options):
    X, y = blobs()
    fitted = LDA(store_covariance=True, **options).fit(X, y)
    fitted.with_priors("equal").save(tmp_path / "model")
    classifier = dn.load(tmp_path / "model")._classifier
    assert_close(classifier.canonical_scores(Cells(X)), fitted.transform(X))
    covariance, filled = fitted.covariance_, X.copy()
    filled[:, 0] = fitted.xbar_[0] + (X - fitted.xbar_)[:, 1:] @ np.linalg.solve(
        covariance[1:, 1:], covariance[1:, 0]
    )
    assert_close(classifier.canonical_scores(Cells(X * [np.nan, 1, 1, 1])), fitted.transform(filled))


@pytest.mark.parametrize("estimator", [LDA(), QDA(), QDA(shrinkage=0.1)], ids=repr)
def test_one_pass_gives_what_two_do(estimator, tmp_path):
    X, y = blobs()
    estimator.fit(X, y).save(tmp_path / "model")
    model = dn.load(tmp_path / "model")
    X[::7, 1] = np.nan
    assert model._classifier.scorer.densities_alone is model._classifier.typicality_model.densities
    posteriors, typicality = model._classifier.posteriors_and_typicality(Cells(X))
    assert_close(posteriors, model.predict_proba(X))
    assert_close(typicality, model.typicality(X))


@pytest.mark.parametrize(
    "estimator", [LDA(), QDA(shrinkage=0.2), dn.AutoDiscriminant(flexible=False)], ids=repr
)
def test_a_row_with_no_values_has_no_typicality_and_no_distance(estimator):
    X, y = blobs()
    model = estimator.fit(X, y).model_
    rows = np.array([[np.nan] * 4, [1.0, np.nan, np.nan, np.nan], X[0]])
    for answer in (
        model.typicality(rows),
        model.typicality(rows, per_class=True),
        model.squared_distances(rows),
    ):
        assert np.isnan(answer[0]).all()
        assert np.isfinite(answer[1:]).all()
    assert np.isnan(model.typicality(rows[:1])).all()


def test_one_diffuse_class_does_not_claim_the_stray_rows():
    rng = np.random.default_rng(0)
    means = rng.normal(size=(20, 60))
    y = np.arange(1600) % 20
    X = means[y] + rng.normal(size=(1600, 60)) * np.where(y == 0, 3.0, 1.0)[:, None]
    model = LDA(shrinkage=0.5).fit(X[:600], y[:600])
    strays = 1.5 * rng.normal(size=(300, 60))
    assert (model.typicality(strays) < 0.1).mean() > 0.9
    assert 0.07 < (model.typicality(X[600:]) < 0.1).mean() < 0.13


@pytest.mark.parametrize("shrinkage", [0.5, "auto"])
def test_out_of_scope_requests_are_atypical(shrinkage):
    data = np.load(shared("embeddings", "clinc150_minilm.npz"))
    model = LDA(shrinkage=shrinkage).fit(data["X_train"], data["y_train"])
    assert (model.typicality(data["X_oos"]) < 0.05).mean() > 0.65
    assert (model.typicality(data["X_test"]) < 0.05).mean() <= 0.07
