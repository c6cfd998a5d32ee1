"""The automatic model."""

from dataclasses import replace
from decimal import Decimal
from itertools import pairwise

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import optimize, special, stats
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.utils import shuffle
from support import Stream, assert_close, blobs, panel

import discrimen as dn
from discrimen.auto.automatic_fit import fit_automatic
from discrimen.auto.learners.gaussians.candidates import Family, JudgedRows, on_offer
from discrimen.auto.learners.gaussians.imputer import Imputer
from discrimen.auto.learners.gaussians.power_exponents import fit_power
from discrimen.auto.learners.gaussians.standardised import Standardised
from discrimen.auto.learners.gaussians.tempering import temper
from discrimen.gaussian.covariance.moments import Moments
from discrimen.rows.coded import encode
from discrimen.rows.rows import Rows
from discrimen.rows.sample import Sample, SampleSize
from discrimen.table.schema import Schema


def log_loss(model, X, y):
    return -model.predict_log_proba(X)[np.arange(len(y)), y].mean()


def with_gaps(X, share):
    return np.where(np.random.default_rng(1).random(X.shape) < share, np.nan, X)


def table(n_rows=300, seed=0):
    X, y = blobs(n_rows, 2, spread=0.5, seed=0)
    rng = np.random.default_rng(seed)
    colour = np.array(["red", "green", "blue"])[
        np.where(rng.random(n_rows) < 0.8, y, rng.integers(3, size=n_rows))
    ]
    return pd.DataFrame({"a": X[:, 0], "colour": colour, "b": X[:, 1], "flag": rng.random(n_rows) < 0.5}), y


@pytest.mark.parametrize("pooling", [0, 0.2, 1])
@pytest.mark.parametrize(("n_features", "share"), [(3, 0), (3, 0.2), (40, 0)], ids=["narrow", "gaps", "wide"])
def test_leave_one_out_distances_equal_refits(pooling, n_features, share):
    X, y = blobs(24, n_features)
    standard, standardised = X / X.std(axis=0), Standardised.of(Moments.of(Rows(X, encode(y)), "per_class"))
    seen = ~np.isnan(with_gaps(X, share))
    held_out = JudgedRows(
        standardised, standardised.coordinates(np.where(seen, X, np.nan)), y, np.ones(24), np.ones(24)
    )
    family = Family(standardised, pooling, on_offer(standardised)[pooling])
    distances, log_determinants = family.leave_one_out(held_out)
    for i, observed in enumerate(seen):
        groups = [standard[(y == k) & (np.arange(24) != i)][:, observed] for k in range(3)]
        scatters = [np.atleast_2d(np.cov(group.T)) * (len(group) - 1) for group in groups]
        for g, shrinkage in enumerate(family.shrinkages):
            sizes = []
            for k, group in enumerate(groups):
                blend = (1 - pooling) * scatters[k] + pooling * sum(scatters) / 3
                freedom = (1 - pooling) * (len(group) - 1) + pooling * 20 / 3
                covariance = (1 - shrinkage) * blend / freedom + shrinkage * np.eye(len(blend))
                error = standard[i, observed] - group.mean(axis=0)
                if k == y[i]:  # With gaps, a class's mean rests on the rows that have the column.
                    n_seen = seen[y == k].sum(axis=0)[observed]
                    error *= 7 / 8 * n_seen / (n_seen - 1)
                assert distances[g, k, i] == pytest.approx(
                    error @ np.linalg.solve(covariance, error), rel=1e-8
                )
                sizes.append(np.linalg.slogdet(covariance)[1])
            assert_close(np.diff(log_determinants[g, :, i]), np.diff(sizes), 1e-8)


@pytest.mark.parametrize("excess", [0.5, 3, 1e4])
def test_tempering_finds_the_least_loss(excess):
    evidence = np.random.default_rng(0).normal(0.5, 1, 500) * excess

    def loss(beta):
        return -special.log_expit(beta * evidence).sum()

    best = optimize.minimize_scalar(loss, bounds=(0, 1), options={"xatol": 1e-9})
    (beta,), (found,) = temper(np.zeros(1), np.array([[0 * evidence, -evidence]]), np.ones(500))
    assert found == pytest.approx(loss(beta))
    assert beta == pytest.approx(best.x, rel=0.04)


def test_power_transform_agrees_with_scipy():
    X = np.random.default_rng(0).gamma([2, 30], size=(800, 2)) * [1, -1]
    transform = fit_power(X, np.zeros(800, np.intp), np.ones(800), X.std(axis=0), np.arange(800))
    middle = np.average(np.sort(X, axis=0)[397:403], axis=0, weights=[1, 2, 2, 2, 2, 1])
    assert_close(transform.centre, middle, 1e-12)
    for j, column in enumerate(((X - transform.centre) / X.std(axis=0)).T):
        assert_close(transform.exponent[j], stats.yeojohnson_normmax(column), 0.04)
        assert_close(transform.apply(X)[:, j], stats.yeojohnson(column, transform.exponent[j]), 1e-13)


def test_em_recovers_moments_that_imputation_would_shrink():
    X, y = blobs(6_000, 3, 2)
    # Missing at random, given the first column.
    gappy = Rows(
        np.where((X[:, :1] > 0) & (with_gaps(X, 0.7) != X) & [False, True, True], np.nan, X), encode(y)
    )
    moments, whole = (
        Imputer.fit(Sample.of(gappy, SampleSize(6_000)).rows, "per_class", wide=False).moments(gappy),
        Moments.of(Rows(X, encode(y)), "per_class"),
    )
    assert_close(moments.mean, whole.mean, 0.05)
    assert_close(moments.within.dense() / 6_000, whole.within.dense() / 6_000, 0.05)


@pytest.mark.parametrize(
    ("n_rows", "n_features", "share"), [(150, 4, 0), (150, 4, 0.1), (30, 80, 0.1), (5_000, 4, 0)]
)
def test_deterministic_and_free_of_units(n_rows, n_features, share):
    X, y = blobs(n_rows, n_features, spread=0.5)
    X = with_gaps(np.exp(X / 2), share)
    changed = (X + 100) * np.resize([1e150, -1e-150, 3, 1], n_features)
    model, other = dn.AutoDiscriminant().fit(X, y), dn.AutoDiscriminant().fit(changed, y)
    assert (model.predict_proba(X) == dn.AutoDiscriminant().fit(X, y).predict_proba(X)).all()
    assert_close(other.predict_proba(changed), model.predict_proba(X))
    assert_close(other.typicality(changed), model.typicality(X), 1e-6)
    assert_close(np.exp(model.predict_log_proba(X)), model.predict_proba(X), 1e-12)


@pytest.mark.parametrize("share", [0, 0.1])
def test_a_stream_gives_the_model_of_the_whole(share):
    X, y = blobs(5_000)
    order = np.argsort(y, kind="stable")
    rows = Rows(with_gaps(np.exp(X / 2), share)[order], encode(y[order]))
    cuts = [0, 1, 1, 1_700, 5_000]
    chunks = [replace(rows.take(slice(a, b)), start=a) for a, b in pairwise(cuts)]
    streamed = dn.Model(fit_automatic(Stream(lambda: chunks), Schema.unnamed(4)))
    whole = dn.AutoDiscriminant().fit(rows.numbers, y[order])
    assert_close(streamed.predict_proba(rows.numbers), whole.predict_proba(rows.numbers))


def test_weights_that_sum_to_one_count_as_their_rows():
    X, y = blobs()
    rows = Rows(X, encode(y), np.full(len(y), 1 / len(y)))
    streamed = dn.Model(fit_automatic(Stream(lambda: [rows]), Schema.unnamed(4)))
    assert_close(streamed.predict_proba(X), dn.AutoDiscriminant().fit(X, y).predict_proba(X))


def test_a_streamed_target_of_identifiers_is_refused():
    X, _ = blobs()
    with pytest.raises(dn.InputError, match="identifier"):
        fit_automatic(Stream(lambda: [Rows(X, encode(np.arange(len(X)) % 100))]), Schema.unnamed(4))


@pytest.mark.parametrize(("n_features", "share"), [(2_000, 0), (20, 0), (20, 0.4), (500, 0.3)])
def test_noise_gives_no_false_confidence(n_features, share):
    rng, y = np.random.default_rng(0), np.arange(140) % 2
    draws = (with_gaps(rng.normal(size=(140, n_features)), share) for _ in range(8))
    assert (
        np.mean([log_loss(dn.AutoDiscriminant().fit(X[:40], y[:40]), X[40:], y[40:]) for X in draws]) < 0.78
    )


def test_it_nears_the_truth_on_normal_classes():
    X, y = blobs(6_000)
    truth = dn.QuadraticDiscriminantAnalysis().fit(X[600:], y[600:])
    assert log_loss(dn.AutoDiscriminant().fit(X[:600], y[:600]), X[600:], y[600:]) < 1.1 * log_loss(
        truth, X[600:], y[600:]
    )


@pytest.mark.parametrize("name", ["breast_cancer", "fgl", "ionosphere", "shuttle"])
def test_it_beats_lda_on_real_data(name):
    X, y = panel(name)
    ours, lda = (
        kind().fit(X[::2], y[::2])
        for kind in (dn.AutoDiscriminant, lambda: dn.LinearDiscriminantAnalysis(shrinkage=1e-9))
    )
    assert log_loss(ours, X[1::2], y[1::2]) < 0.9 * log_loss(lda, X[1::2], y[1::2])


def test_learning_from_gaps_beats_mean_imputation():
    X, y = blobs(2_000, 6)
    X = with_gaps(X + 3 * np.random.default_rng(0).normal(size=(2_000, 1)), 0.1)
    ours, imputed = dn.AutoDiscriminant(), make_pipeline(SimpleImputer(), dn.AutoDiscriminant())
    ours, imputed = (log_loss(model.fit(X[:500], y[:500]), X[500:], y[500:]) for model in (ours, imputed))
    assert ours < 0.85 * imputed


@pytest.mark.parametrize("share", [0, 0.2])
@pytest.mark.parametrize("sizes", [(1, 30, 30), (2, 30, 30), (1, 2, 40), (2, 2, 2), (1, 1, 1)])
def test_tiny_classes(sizes, share):
    y = np.repeat([0, 1, 2], sizes)
    X = np.random.default_rng(0).normal(size=(len(y), 5)) + 12 * np.eye(3, 5)[y] + 12 * np.eye(3, 5, 2)[y]
    model = dn.AutoDiscriminant().fit(with_gaps(X, share), y)
    assert model.score(X, y) > (0.6 if share else 0.99)
    assert ((model.typicality(X) >= 0) & (model.typicality(X) <= 1)).all()


def test_constant_and_empty_columns_change_nothing():
    X, y = blobs()
    X = with_gaps(X, 0.1)
    padded = np.column_stack([X, np.full(len(y), np.nan), with_gaps(np.full(len(y), 0.1), 0.3)])
    model = dn.AutoDiscriminant().fit(padded, y)
    assert_close(model.predict_proba(padded), dn.AutoDiscriminant().fit(X, y).predict_proba(X))
    assert "Left out as constant, empty or nearly empty: 4, 5" in model.model_.describe()


def test_categories_count_and_frames_match_by_name():
    frame, y = table()
    model = dn.AutoDiscriminant().fit(frame, y)
    expected = model.predict_proba(frame)
    assert log_loss(model, frame, y) < 0.7 * log_loss(
        dn.AutoDiscriminant().fit(frame[["a", "b"]], y), frame, y
    )
    polars = pl.DataFrame({name: frame[name].tolist() for name in frame})
    for other in (
        frame.iloc[:, ::-1].assign(extra=1),
        frame.astype({"colour": "category", "a": "Float64"}),
        polars,
    ):
        assert_close(model.predict_proba(other), expected, 1e-14)
    assert_close(dn.AutoDiscriminant().fit(polars, y).predict_proba(frame), expected, 1e-14)
    with pytest.raises(dn.InputError, match="lacks the column 'b'"):
        model.predict(frame.drop(columns="b"))


def test_categories_alone_give_their_frequencies():
    frame, y = table(6_000)
    model = dn.AutoDiscriminant().fit(frame[["colour"]], y)
    shares = pd.crosstab(frame["colour"], y, normalize="index")
    assert_close(model.predict_proba(pd.DataFrame({"colour": shares.index})), shares, 0.015)


def test_an_unseen_level_counts_as_missing_with_one_warning():
    frame, y = table()
    model = dn.AutoDiscriminant().fit(frame, y)
    with pytest.warns(dn.DiscrimenWarning, match="colour=pink") as caught:
        unseen = model.predict_proba(frame.assign(colour="pink"))
    assert len(caught) == 1
    assert_close(unseen, model.predict_proba(frame.assign(colour=None)), 0)


@pytest.mark.parametrize("n_rows", [300, 60_000])
def test_an_identifier_is_left_out(n_rows):
    frame, y = table(n_rows)
    model, without = (dn.AutoDiscriminant(flexible=n_rows < 1_000) for _ in range(2))
    with pytest.warns(dn.DiscrimenWarning, match="identifier.*'id'"):
        model.fit(frame.assign(id=[f"p{i}" for i in range(n_rows)]), y)
    assert_close(model.predict_proba(frame[:99]), without.fit(frame, y).predict_proba(frame[:99]), 0)


def test_frames_that_cannot_be_used():
    frame, y = table()
    for column, message in [
        (frame["a"].astype(str).mask(frame.index == 5, "pending"), "'pending'"),
        (frame["a"].mask(frame.index == 5, np.inf), "Row 5 has infinity"),
    ]:
        with pytest.raises(dn.InputError, match=message):
            dn.AutoDiscriminant().fit(frame.assign(a=column), y)


@pytest.mark.parametrize("name", ["penguins", "vehicle", "breast_cancer"])
def test_typicality_on_real_rows(name):
    X, y = shuffle(*panel(name), random_state=0)
    model, rows = dn.AutoDiscriminant().fit(X[::2], y[::2]), X[1::2].copy()
    assert stats.kstest(model.typicality(rows), "uniform").statistic < 0.15
    rows[:, 0] *= 1000
    assert model.typicality(rows).max() < 1e-6


def test_balancing_weights_do_not_let_a_row_vouch_for_itself():
    X, y = blobs(2_400, 20, 2, spread=0.2)
    train = np.flatnonzero((np.arange(len(y)) < 400) & ((y == 0) | (np.cumsum(y) <= 10)))
    weights = len(train) / (2 * np.bincount(y[train]))[y[train]]
    assert log_loss(dn.AutoDiscriminant().fit(X[train], y[train], weights), X[400:], y[400:]) < 0.8


def test_a_far_class_or_a_wild_row_leaves_the_rest_apart():
    X, y = blobs(1_200, spread=0.6)
    clean = log_loss(dn.AutoDiscriminant().fit(X[:150], y[:150]), X[150:], y[150:])
    far = dn.AutoDiscriminant().fit(np.r_[X[:150], X[:40] + 1e5], np.r_[y[:150], [3] * 40])
    assert log_loss(far, X[150:], y[150:]) < 1.15 * clean
    wild = dn.AutoDiscriminant().fit(np.r_[X[:150], np.full((1, 4), -9999)], np.r_[y[:150], 0])
    assert log_loss(wild, X[150:], y[150:]) < (clean + np.log(3)) / 2


@pytest.mark.parametrize("convert", [Decimal, str])
def test_numbers_held_as_objects_are_numbers(convert):
    frame, y = table()
    converted = frame.assign(a=frame["a"].map(convert))
    expected = dn.AutoDiscriminant().fit(frame, y).predict_proba(frame)
    assert_close(dn.AutoDiscriminant().fit(converted, y).predict_proba(converted), expected)
