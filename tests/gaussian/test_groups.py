"""Rows that come in groups: typicality, intervals, leave-one-out, and the posterior of a whole specimen."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.special import softmax
from sklearn.metrics import log_loss
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from support import Stream, assert_close

import discrimen as dn
from discrimen import LinearDiscriminantAnalysis as LDA, QuadraticDiscriminantAnalysis as QDA
from discrimen.gaussian.covariance.options import CovarianceOptions
from discrimen.gaussian.density.readings import specimen_posteriors
from discrimen.gaussian.fitting.gaussian_fit import fit_gaussian
from discrimen.model import classifier_of
from discrimen.rows.cells import Cells
from discrimen.table.inputs import read_rows, with_groups_and_time


class Laboratory:
    """The two-level normal model, with three classes."""

    def __init__(self, between=(6.0, 3.0, 4.0, 5.0), seed=0):
        self.rng = np.random.default_rng(seed)
        size = len(between)
        self.within_root = np.eye(size) + 0.3 * self.rng.normal(size=(size, size))
        self.between_root = np.sqrt(between)[:, None] * self.within_root
        self.means = 1.2 * self.rng.normal(size=(3, size)) @ self.within_root
        self.within = self.within_root.T @ self.within_root
        self.between = self.between_root.T @ self.between_root

    def draw(self, n_specimens, n_readings):
        groups = np.repeat(np.arange(n_specimens), n_readings)
        y = groups % 3
        specimens = self.rng.normal(size=(n_specimens, len(self.within))) @ self.between_root
        noise = self.rng.normal(size=(len(y), len(self.within))) @ self.within_root
        return self.means[y] + specimens[groups] + noise, y, groups


def joint_posterior(readings, means, between, within):
    """From the density of all a specimen's observed cells as one long normal vector."""
    n_readings = len(readings)
    seen = ~np.isnan(readings).ravel()
    covariance = np.kron(np.ones((n_readings, n_readings)), between) + np.kron(np.eye(n_readings), within)
    normal = stats.multivariate_normal(cov=covariance[np.ix_(seen, seen)])
    return softmax([normal.logpdf((readings - mean).ravel()[seen]) for mean in means])


def by_specimen(model, X, groups):
    classifier = classifier_of(model)
    correlation = classifier.metadata.reading_correlation()
    densities = classifier.scorer.densities_alone
    return specimen_posteriors(densities, correlation, Cells(X), groups, classifier.log_priors)


@pytest.mark.parametrize("kind", [LDA, QDA])
def test_new_specimens_are_typical_and_intervals_cover(kind):
    laboratory = Laboratory()
    truth = dn.Model.from_parameters(laboratory.means, laboratory.between + laboratory.within)
    atypical = []
    covered = []
    for _ in range(40):
        X, y, groups = laboratory.draw(24, 10)
        model = kind().fit(X, y, groups=groups).model_
        rows, classes, _ = laboratory.draw(60, 1)
        atypical.append(model.typicality(rows, per_class=True)[np.arange(60), classes] < 0.05)
        low, high = model.posterior_interval(rows[:12])
        covered.append((low <= truth.predict_proba(rows[:12])) & (truth.predict_proba(rows[:12]) <= high))
    assert 0.015 < np.mean(atypical) < 0.08
    assert 0.85 < np.mean(covered) < 0.96


def test_groups_of_one_row_change_nothing():
    X, y, groups = Laboratory().draw(60, 1)
    plain = LDA().fit(X, y)
    grouped = LDA().fit(X, y, groups=groups)
    assert_close(grouped.typicality(X), plain.typicality(X))
    assert_close(grouped.posterior_interval(X[:3]), plain.posterior_interval(X[:3]))
    assert_close(plain.leave_one_out(X, y, groups=groups), plain.leave_one_out(X, y))


@pytest.mark.parametrize("estimator", [LDA(), QDA(pooling=0.5), LDA(shrinkage="auto")], ids=repr)
def test_leave_one_out_holds_out_whole_groups(estimator):
    X, y, groups = Laboratory().draw(15, np.arange(15) % 4 + 1)
    estimator.set_params(priors=[0.2, 0.3, 0.5])
    expected = cross_val_predict(
        estimator, X, y, groups=groups, cv=LeaveOneGroupOut(), method="predict_proba"
    )
    assert_close(estimator.leave_one_out(X, y, groups=groups.astype(str)), expected)


def test_a_long_stream_of_groups_gives_what_memory_does():
    laboratory = Laboratory()
    X, y, groups = laboratory.draw(30, 300)
    rows, features = read_rows(X, y, None)
    rows = with_groups_and_time(rows, groups)
    chunks = Stream(lambda: (replace(rows.take(slice(i, i + 1000)), start=i) for i in range(0, 9000, 1000)))
    streamed = fit_gaussian(chunks, CovarianceOptions(), features)
    whole = fit_gaussian(rows, CovarianceOptions(), features)
    assert_close(streamed.grouping.readings.along_axes, whole.grouping.readings.along_axes)
    assert_close(
        streamed.typicality_model.distribution.knots, whole.typicality_model.distribution.knots, 1e-7
    )
    new, classes, _ = laboratory.draw(3000, 1)
    chances = LDA().fit(X, y, groups=groups).typicality(new, per_class=True)[np.arange(3000), classes]
    assert 0.35 < chances.mean() < 0.65


def test_a_specimens_posterior_is_as_good_as_the_true_models(tmp_path):
    laboratory = Laboratory(between=(4.0, 1.0, 0.0, 0.3))
    laboratory.means /= 3
    X, y, groups = laboratory.draw(1500, np.arange(1500) % 7 + 2)
    LDA(priors="equal").fit(X, y, groups=groups).save(tmp_path / "model")
    model = dn.load(tmp_path / "model")
    X, y, groups = laboratory.draw(3000, 8)
    truth = dn.Model.from_parameters(laboratory.means, laboratory.between + laboratory.within / 8)
    best = log_loss(y[::8], truth.predict_proba(X.reshape(3000, 8, 4).mean(axis=1)))
    multiplied = softmax(model.predict_log_proba(X).reshape(3000, 8, 3).sum(axis=1), axis=1)
    assert (
        log_loss(y, by_specimen(model, X, groups)) < 1.02 * best < 1.3 * best < log_loss(y[::8], multiplied)
    )


@pytest.mark.parametrize("options", [{}, {"shrinkage": 0.2}, {"diagonal": True}], ids=str)
@pytest.mark.parametrize("share_missing", [0, 0.3])
def test_a_specimens_posterior_is_that_of_the_joint_normal(options, share_missing):
    laboratory = Laboratory()
    X, y, groups = laboratory.draw(6, 5)
    fitted = LDA(store_covariance=True, **options).fit(X, y, groups=groups)
    classifier = classifier_of(fitted)
    correlation = classifier.metadata.reading_correlation()
    root = classifier.scorer.densities_alone.factors[0].colour(np.eye(4))
    within_root = np.linalg.inv(correlation.whiten_within(np.eye(4))) @ root
    within = within_root.T @ within_root

    X, _, groups = laboratory.draw(12, np.arange(12) % 6 + 1)
    X[laboratory.rng.random(X.shape) < share_missing] = np.nan
    order = laboratory.rng.permutation(len(X))
    expected = np.array(
        [
            joint_posterior(X[groups == g], fitted.means_, fitted.covariance_ - within, within)
            for g in range(12)
        ]
    )
    assert_close(by_specimen(fitted, X[order], groups[order]), expected[groups[order]])


@pytest.mark.filterwarnings("ignore:The pooled covariance")
@pytest.mark.parametrize("width", ["dependent", "wide"])
def test_a_lone_reading_has_its_ordinary_posterior(width):
    laboratory = Laboratory(between=np.ones(4 if width == "dependent" else 300))
    X, y, groups = laboratory.draw(12, 4)
    X = np.column_stack([X, X[:, 0] + X[:, 1]])
    model = LDA(shrinkage=0.5 if width == "wide" else None).fit(X, y, groups=groups).model_
    X[laboratory.rng.random(X.shape) < 0.3] = np.nan
    X[0] = np.nan
    assert_close(by_specimen(model, X, np.arange(len(X))), model.predict_proba(X))


def test_models_that_have_not_learnt_from_groups_are_refused():
    X, y, groups = Laboratory().draw(24, 10)
    for fitted in (LDA().fit(X, y), QDA().fit(X, y, groups=groups)):
        with pytest.raises(dn.InputError, match=r"cannot combine the readings.*groups"):
            by_specimen(fitted, X, groups)
    with pytest.raises(dn.InputError, match="groups, which needs the earlier rows"):
        LDA().fit(X, y, groups=groups).model_.update(X, y)


def test_one_group_for_each_class_is_ignored_with_a_warning():
    X, y, _ = Laboratory().draw(24, 3)
    with pytest.warns(dn.DiscrimenWarning, match="ignored groups, since each class is one group"):
        LDA().fit(X, y, groups=y)


def test_a_long_stream_may_have_a_class_of_one_group():
    rng = np.random.default_rng(0)
    groups = np.arange(60_000) % 21
    y = np.where(groups == 20, 2, groups % 2)
    X = rng.normal(size=(len(y), 2)) + rng.normal(size=(21, 2))[groups] + 3 * y[:, None]
    model = dn.LinearDiscriminantAnalysis().fit(X, y, groups=groups)
    assert (model.typicality(X) < 0.05).mean() < 0.07


def test_a_robust_fit_keeps_clean_specimens_and_finds_wild_readings():
    rng = np.random.default_rng(0)
    groups = np.arange(24).repeat(10)
    y = groups % 3
    set_aside = []
    for _ in range(8):
        X = rng.normal(size=(24, 4))[groups] + y[:, None] + 0.3 * rng.normal(size=(240, 4))
        X[::40, 0] += 25
        outliers = dn.LinearDiscriminantAnalysis(robust=True).fit(X, y, groups=groups).outliers_
        assert outliers[::40].all()
        set_aside.append(np.delete(outliers, np.s_[::40]).mean())
    assert np.mean(set_aside) < 0.03
