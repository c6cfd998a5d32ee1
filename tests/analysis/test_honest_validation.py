"""Tables whose rows are not independent, through `report` and `cross_validate` together."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from scipy.signal import lfilter
from sklearn import config_context
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import assert_close, blobs

import discrimen as dn
from discrimen.analysis.report import page

LDA = dn.LinearDiscriminantAnalysis


@pytest.fixture(autouse=True)
def _quick_reports(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(page, "pictures", lambda _: [])


def report(X, y, **options):
    dn.report(X, y, "page.html", json="figures.json", **options)
    return json.loads(Path("figures.json").read_text())


def weak_signal(X, rng):
    return (rng.logistic(size=len(X)) < 0.7 * X[:, 0]).astype(int)


def test_copies_of_noise_are_no_better_than_chance():
    X, y = np.random.default_rng(0).normal(size=(60, 40)), np.arange(60) % 2
    found = report(np.tile(X, (3, 1)), np.tile(y, 3))
    assert found["cross_validation"]["evaluation"]["error_rate"] > 0.35


def test_near_copies_neither_mislead_the_fit_nor_flatter_it():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3200, 8))
    y, case = weak_signal(X, rng), rng.permutation(np.arange(400) // 2)
    rows = X[case] + 0.01 * rng.normal(size=(400, 8))
    ours, peer = (model.fit(rows, y[case]) for model in (dn.AutoDiscriminant(), LogisticRegression()))
    assert log_loss(y[200:], ours.predict_proba(X[200:])) < 1.1 * log_loss(
        y[200:], peer.predict_proba(X[200:])
    )
    claimed = dn.cross_validate(ours, rows, y[case]).evaluation.error_rate
    assert abs(claimed - (1 - ours.score(X[200:], y[200:]))) < 0.1


def test_a_series_is_warned_of_and_judged_by_its_time():
    series = lfilter([0.1**0.5], [1, -0.95], np.random.default_rng(0).normal(size=(7000, 9)), axis=0)
    X, y = series[:, :8], 0.4 * series[:, 0] + series[:, 8] > 0
    with pytest.warns(dn.DiscrimenWarning, match="give time"):
        dn.AutoDiscriminant(flexible=False).fit(X[:1000], y[:1000])
    model = dn.AutoDiscriminant().fit(X[:1000], y[:1000], time=np.arange(1000))
    claimed = dn.cross_validate(model, X[:1000], y[:1000], time=np.arange(1000)).evaluation.error_rate
    assert abs(claimed - (1 - model.score(X[1000:], y[1000:]))) < 0.1


@pytest.mark.parametrize("estimator", [LDA(), LDA(select="sparse"), dn.AutoDiscriminant(), dn.Scorecard()])
@pytest.mark.parametrize(
    "given",
    [{"groups": np.arange(90) // 45}, {"groups": np.arange(90) % 14, "time": np.arange(90) * 7 % 40}],
    ids=["two sites", "groups and time"],
)
def test_the_report_and_cross_validate_agree(estimator, given):
    X, y = blobs(90, 4, 2)
    found = report(X, y, estimator=estimator, **given)["cross_validation"]["evaluation"]
    expected = dn.cross_validate(estimator, X, y, **given).evaluation
    assert found["confusion"] == expected.confusion.tolist()
    for name in ("log_loss", "error_rate", "error_interval"):
        assert_close(found[name], getattr(expected, name), 1e-9)


def test_replicates_make_no_feature_significant():
    rng, groups = np.random.default_rng(0), np.arange(100) // 5
    X = rng.normal(size=(20, 300))[groups] + 0.5 * rng.normal(size=(100, 300))
    found = report(X, groups % 2, estimator=LDA(diagonal=True), groups=groups)
    assert min(found["univariate"]["q"]) > 0.05
    assert "20 means" in Path("page.html").read_text(encoding="utf-8")


def test_a_model_made_into_an_estimator_is_reported_as_what_it_is():
    X, y = blobs()
    assert report(X, y, estimator=LDA().fit(X, y).model_.to_estimator()) == report(X, y, estimator=LDA())


@pytest.mark.parametrize("priors", [None, "equal", [0.1, 0.9]])
def test_the_cutting_score_is_on_the_canonical_axis_of_the_same_page(priors):
    X, y = blobs(60, 2, 2, spread=1)
    y[:10] = 0 if priors else y[:10]
    found, model = report(X, y, estimator=LDA(priors=priors)), LDA(priors=priors).fit(X, y)
    cut, canonical = found["fisher"]["cut"], found["canonical"]
    assert [cut["constant"]] == canonical["constant"]
    above = X @ cut["coefficients"] + cut["constant"] > cut["score"]
    assert (model.predict(X) == np.where(above, *np.argsort(cut["centroids"])[::-1])).all()
    assert not re.search(r"score is \S+e-1", Path("page.html").read_text(encoding="utf-8"))


def test_metadata_routing_carries_groups():
    (X, y), groups = blobs(), np.arange(120) // 6
    pipeline = make_pipeline(StandardScaler(), LDA())
    search = GridSearchCV(LDA(), {"ddof": [0]}, cv=GroupKFold(2))

    def figures(**passed):
        held_out = (
            dn.cross_validate(model, X, y, groups=groups).probabilities for model in (pipeline, search)
        )
        return np.concatenate(
            [cross_val_score(LDA(), X, y, cv=GroupKFold(3), **passed), *held_out], axis=None
        )

    with config_context(enable_metadata_routing=True):
        routed = figures(params={"groups": groups})
    assert_close(routed, figures(groups=groups))
