"""The SELECT gives what Python gives, on the real engine of each dialect."""

import sqlite3
from contextlib import closing
from functools import cache, partial

import numpy as np
import pandas as pd
import pytest
from export_routes import DIALECTS, run_sql, through_onnx, through_sql
from support import applicants, assert_close, blobs

import discrimen as dn

LDA = dn.LinearDiscriminantAnalysis


@pytest.fixture(params=DIALECTS)
def dialect(request):
    return request.param


@pytest.fixture
def in_sql(dialect):
    """Put a frame in a table, and give what a model's SELECT makes of it."""
    return partial(through_sql, dialect=dialect)


def assert_agrees(found, model, frame, loss=None):
    names = ["predicted", *(f"p_{label}" for label in model.classes_)]
    assert list(found) == (names if loss is None else [*names, "action", "expected_loss"])
    assert_close(found[names[1:]].to_numpy(float), model.predict_proba(frame))
    assert found["predicted"].tolist() == model.predict(frame).tolist()
    if loss is not None:
        decision = model.decide(frame, loss)
        assert found["action"].tolist() == decision.action.tolist()
        np.testing.assert_allclose(found["expected_loss"].astype(float), decision.risk, rtol=1e-9, atol=1e-9)


def named(X):
    return pd.DataFrame(X).add_prefix("x")


@pytest.mark.parametrize(
    ("estimator", "shape", "shift"),
    [
        (LDA(), (120, 4, 2), 0),
        (LDA(rank=1), (120, 4, 3), 1e8),
        (LDA(select="stepwise"), (120, 8, 3), 0),
        (LDA(diagonal=True), (120, 2, 12), 0),
        (LDA(diagonal=True), (6, 55, 2), 0),
    ],
    ids=str,
)
def test_lda(in_sql, estimator, shape, shift):
    X, y = blobs(*shape, spread=2 / shape[1] ** 0.5)
    frame = named(X + shift)
    model = estimator.fit(frame, y)
    assert_agrees(in_sql(model, frame[:20]), model, frame[:20])


def test_close_classes_far_from_the_others_keep_their_digits(in_sql):
    model = dn.Model.from_parameters([[0.1], [1.3], [2.2], [1e7 + 0.3], [1e7 + 1.4]], [[0.7]])
    frame = named(np.array([[0.5], [1e7 + 0.7], [1e7 + 0.9]]))
    # This is also the most deeply nested query, which SQLite's parser must take.
    loss = 1 - np.eye(5)
    assert_agrees(in_sql(model, frame, loss=loss), model, frame, loss)


def test_huge_scores_and_a_prior_of_zero(in_sql):
    X, y = blobs()
    model = LDA().fit(named(X), y).model_
    frame = named(np.vstack([X[:4] * scale for scale in (100, 300, 1e6, 1e150, 1e300, 1e-300)]))
    loss = 1e-30 * (1 - np.eye(3))
    for each in (model, model.with_priors([0, 0.3, 0.7])):
        assert_agrees(in_sql(each, frame, loss=loss), each, frame, loss)


def test_a_null_gives_lda_nulls(in_sql):
    X, y = blobs(n_features=2)
    frame = named(np.array([[np.nan, 1], [1, np.inf], [1.7e308, -1.7e308], [1, 1]]))
    found = in_sql(LDA().fit(named(X), y).with_priors([0, 0.5, 0.5]), frame, loss=1 - np.eye(3))
    assert found[:3].isna().all(axis=None)
    assert found[3:].notna().all(axis=None)


def test_losses_that_name_columns_and_ties(in_sql):
    X, y = blobs(n_classes=2)
    frame = named(X).assign(amount=np.arange(len(X)) - 10)
    model = LDA().fit(named(X), y).model_
    loss = {"lend": {0: "0.6*amount", 1: "2 - 0.1*amount + x0"}, "refer": {0: 2, 1: 2}, "again": {0: 2, 1: 2}}
    found = in_sql(model, frame, loss=loss)
    assert_agrees(found, model, frame, loss)
    assert set(found["action"]) == {"lend", "refer"}
    unknown = in_sql(model, frame.assign(amount=np.nan), loss=loss)
    assert unknown[["action", "expected_loss"]].isna().all(axis=None)
    assert unknown["predicted"].notna().all()


def test_names_stay_text(in_sql):
    X, y = blobs()
    frame = pd.DataFrame(X, columns=['a"b', "it's; --", "score_0", "two\nlines %s ?"])
    labels = np.array(["O'Neil", 'say "no"', "back\\slash\n é"])
    model, loss = LDA().fit(frame, labels[y]), {"don't": dict.fromkeys(labels.tolist(), "it's; --")}
    assert_agrees(in_sql(model, frame, table='my "table"', loss=loss), model, frame, loss)


def test_an_absent_column_is_an_error(in_sql):
    X, y = blobs()
    with pytest.raises(Exception, match="x3"):
        in_sql(LDA().fit(named(X), y), named(X[:, :3]))


def test_no_name_of_a_column_is_hidden_by_one_of_the_query(dialect):
    X, y = blobs(n_features=5, n_classes=4)
    frame = pd.DataFrame(X, columns=["value_1", "x_0", "score_0", "kept_0", "odds_1"])
    model = LDA().fit(frame, y).model_
    found = run_sql(model.to_sql("new", dialect=dialect, keep=list(frame)), frame[:1], dialect)
    assert_close(found[list(frame)].to_numpy(float), X[:1], 1e-15)
    assert_agrees(found.drop(columns=list(frame)), model, frame[:1])


def test_a_table_within_a_schema():
    model = dn.Model.from_parameters([[0], [1]], [[1]])
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript("CREATE TABLE new (x0 REAL); INSERT INTO new VALUES (0.5)")
        assert database.execute(model.to_sql("main.new", dialect="sqlite")).fetchall() == [(0, 0.5, 0.5)]


@pytest.mark.parametrize(
    "name", ["tsql", "snowflake", "bigquery", "spark", "oracle", "redshift", "excel", ""]
)
def test_a_dialect_that_is_not_tested_is_refused(name):
    model = dn.Model.from_parameters([[0], [1]], [[1]])
    with pytest.raises(dn.InputError, match=f"no SQL dialect '{name}'") as refusal:
        model.to_sql("new", dialect=name)
    assert str(refusal.value).count("'") == 2 + 2 * len(DIALECTS)
    assert all(repr(dialect) in str(refusal.value) for dialect in DIALECTS)


def test_refusals():
    X, y = blobs()
    for other in (dn.QuadraticDiscriminantAnalysis(), LDA(predictive=True), dn.AutoDiscriminant()):
        with pytest.raises(dn.InputError, match="Fit with Scorecard, or export this model as ONNX"):
            other.fit(X, y).to_sql("new", dialect="sqlite")
    model = LDA().fit(X, y)
    with pytest.raises(dn.InputError, match="two columns called 'predicted'"):
        model.to_sql("new", dialect="sqlite", keep=["predicted"])
    with pytest.raises(dn.InputError, match="as a table"):
        model.to_sql("", dialect="sqlite")


def test_recalibrated_lda(in_sql):
    X, y = blobs()
    frame = pd.DataFrame(X, columns=list("abcd"))
    model = LDA().fit(frame, y).model_.recalibrate(2 * frame + 0.5, y)
    assert_agrees(in_sql(model, frame), model, frame)


@cache
def card_with_awkward_names(n_classes):
    """A scorecard, and rows for it with gaps, an unseen level and huge values."""
    X, y = applicants(800)
    X = X.assign(home=X["home"].replace("rent", "it's \\ %s"), sure=X["late"] > 1)
    X = X.rename(columns={"late": 'a"b'})
    if n_classes == 3:
        y = np.where(X["income"] > 50_000, "rich", y)
    model = dn.Scorecard().fit(X, y).model_
    if n_classes == 3:
        model = model.recalibrate(X[:300], y[:300]).with_priors([0, 0.5, 0.5])
    new = X[:40].assign(home=["boat", " own ", "NA", None, *X["home"][4:40]])
    new.loc[5:6, "income"] = 1e300, -1e300
    return model, new


@pytest.mark.parametrize("n_classes", [2, 3])
def test_scorecard_with_nulls_unseen_levels_and_quotes(in_sql, n_classes):
    model, new = card_with_awkward_names(n_classes)
    loss = {
        "lend": dict.fromkeys(model.classes_, 0) | {"bad": "9*ratio"},
        "no": dict.fromkeys(model.classes_, 1),
    }
    unreadable = new[:1].assign(ratio=np.inf)
    found = in_sql(model, pd.concat([new, unreadable]), loss=loss)
    with pytest.warns(dn.DiscrimenWarning, match="home=boat"):
        assert_agrees(found[:-1], model, new, loss)
    assert found[-1:].isna().all(axis=None)


def test_special_codes_have_bins_of_their_own(in_sql):
    rng = np.random.default_rng(0)
    months = rng.choice([-7, -8.1, *range(8)], 600)
    y = rng.random(600) < np.select([months == -7, months == -8.1], [0.05, 0.9], 0.1 * months)
    model = dn.Scorecard(special={"months": [-7, -8.1]}).fit(pd.DataFrame({"months": months}), y)
    new = pd.DataFrame({"months": [-7, -8.1, np.float32(-8.1), -7.5, 0, 7, np.nan]})
    assert_agrees(in_sql(model, new), model, new)
    assert_close(through_onnx(model, new)["probabilities"], model.predict_proba(new))


def test_a_column_declared_unknown_need_not_be_in_the_table(in_sql):
    card, rows = card_with_awkward_names(2)
    lda = LDA().fit(rows[["ratio", 'a"b']], card.predict(rows.assign(home="own"))).model_
    new = rows.drop(columns=['a"b', "home"])
    for model in card.with_unknown(['a"b', "home"]), lda.with_unknown('a"b'):
        assert_agrees(in_sql(model, new), model, new)
        assert_close(through_onnx(model, new)["probabilities"], model.predict_proba(new))


def test_a_short_card_reads_only_its_columns(in_sql):
    X, y = applicants(400)
    model = dn.Scorecard(max_features=1).fit(X, y)
    assert_agrees(in_sql(model, X[["late"]][:30]), model, X[:30])


def test_a_card_without_columns_gives_the_priors(in_sql):
    frame = pd.DataFrame({"constant": [1.0] * 40})
    model = dn.Scorecard().fit(frame, [0, 1, 1, 1] * 10)
    assert_close(in_sql(model, frame)["p_1"].to_numpy(float), 0.75, 1e-3)
