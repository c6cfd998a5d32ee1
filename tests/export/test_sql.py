"""The SELECT gives what Python gives, on three real databases."""

import os
import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import pandas as pd
import psycopg
import pytest
from support import applicants, assert_close, blobs

import discrimen as dn

LDA = dn.LinearDiscriminantAnalysis
TYPES = {"f": "DOUBLE PRECISION", "i": "BIGINT", "b": "BOOLEAN", "M": "TIMESTAMP"}


def connect(dialect):
    if dialect != "postgres":
        return (sqlite3 if dialect == "sqlite" else duckdb).connect(":memory:")
    if not (address := os.environ.get("DISCRIMEN_TEST_POSTGRES")):
        stop = pytest.fail if os.environ.get("DISCRIMEN_REQUIRE_POSTGRES") else pytest.skip
        stop("no PostgreSQL: run the tests through .ci/with-postgres")
    return psycopg.connect(address, cursor_factory=psycopg.RawCursor)


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


@pytest.fixture(params=["sqlite", "duckdb", "postgres"])
def in_sql(request):
    """Put a frame in a table, and give what a model's SELECT makes of it."""
    dialect = request.param

    def in_sql(model, frame, table="new", **options):
        frame = frame.assign(id=range(len(frame)))
        columns = [f"{quoted(name)} {TYPES.get(kind.kind, 'TEXT')}" for name, kind in frame.dtypes.items()]
        marks = [f"${i + 1}" if dialect == "postgres" else "?" for i in range(len(columns))]
        frame = (
            frame.astype(dict.fromkeys(frame.select_dtypes("datetime"), str))
            .astype(object)
            .where(frame.notna(), None)
        )
        with closing(connect(dialect)) as database:
            cursor = database.cursor()
            cursor.execute(f"CREATE TEMPORARY TABLE {quoted(table)} ({', '.join(columns)})")
            cursor.executemany(
                f"INSERT INTO {quoted(table)} VALUES ({', '.join(marks)})", frame.to_numpy().tolist()
            )
            cursor.execute(model.to_sql(table, dialect=dialect, keep=["id"], **options))
            found = pd.DataFrame(cursor.fetchall(), columns=[column[0] for column in cursor.description])
        return found.set_index("id").sort_index()

    return in_sql


def assert_agrees(found, model, frame, loss=None):
    names = ["predicted", *(f"p_{label}" for label in model.classes_)]
    assert list(found) == names + ["action", "expected_loss"] * (loss is not None)
    assert_close(found[names[1:]].to_numpy(float), model.predict_proba(frame))
    assert found["predicted"].tolist() == model.predict(frame).tolist()
    if loss is not None:
        decision = model.decide(frame, loss)
        assert found["action"].tolist() == decision.action.tolist()
        np.testing.assert_allclose(found["expected_loss"], decision.risk, rtol=1e-9, atol=1e-9)


def named(X):
    return pd.DataFrame(X).add_prefix("x")


@pytest.mark.parametrize(
    ("estimator", "shape", "shift"),
    [
        (LDA(), (120, 4, 2), 0),
        (LDA(rank=1), (120, 4, 3), 1e8),
        (LDA(select="stepwise"), (120, 8, 3), 0),
        (LDA(diagonal=True), (120, 2, 12), 0),
        (LDA(diagonal=True), (6, 110, 2), 0),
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
    assert_agrees(in_sql(model, frame), model, frame)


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
    loss = {"lend": {0: "0.6*amount", 1: "-0.1*amount"}, "refer": {0: 2, 1: 2}, "again": {0: 2, 1: 2}}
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
    assert_agrees(in_sql(model, frame, 'my "table"', loss=loss), model, frame, loss)


def test_an_absent_column_is_an_error(in_sql):
    X, y = blobs()
    with pytest.raises((sqlite3.Error, duckdb.Error, psycopg.Error), match="x3"):
        in_sql(LDA().fit(named(X), y), named(X[:, :3]))


def test_sqlite_reads_numbers_held_as_text_and_never_takes_words_for_zero():
    model = dn.Model.from_parameters([[0], [1]], [[1]])
    with closing(connect("sqlite")) as database:
        database.executescript("CREATE TABLE new (x0 TEXT); INSERT INTO new VALUES ('0.5'), (''), ('NA')")
        found = database.execute(model.to_sql("main.new", dialect="sqlite")).fetchall()
    assert found == [(0, 0.5, 0.5), (None,) * 3, (None,) * 3]


def test_refusals():
    X, y = blobs()
    for other in (dn.QuadraticDiscriminantAnalysis(), LDA(predictive=True), dn.AutoDiscriminant()):
        with pytest.raises(dn.InputError, match="Fit with Scorecard, or export this model as ONNX"):
            other.fit(X, y).to_sql("new", dialect="sqlite")
    model = LDA().fit(X, y)
    with pytest.raises(dn.InputError, match="no SQL dialect 'excel'"):
        model.to_sql("new", dialect="excel")
    with pytest.raises(dn.InputError, match="two columns called 'predicted'"):
        model.to_sql("new", dialect="sqlite", keep=["predicted"])
    with pytest.raises(dn.InputError, match="as a table"):
        model.to_sql("", dialect="sqlite")


def test_recalibrated_lda(in_sql):
    X, y = blobs()
    frame = pd.DataFrame(X, columns=list("abcd"))
    model = LDA().fit(frame, y).model_.recalibrate(2 * frame + 0.5, y)
    assert_agrees(in_sql(model, frame), model, frame)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_scorecard_with_nulls_unseen_levels_and_quotes(in_sql, n_classes):
    X, y = applicants()
    X = X.assign(home=X["home"].replace("rent", "it's \\ %s"), sure=X["late"] > 1).rename(
        columns={"late": 'a"b'}
    )
    y = np.where((n_classes == 3) & (X["income"] > 50_000), "rich", y)
    model = dn.Scorecard().fit(X, y).model_
    new = X[:80].assign(home=["boat", " own ", "NA", None, *X["home"][4:80]])
    new.loc[5:6, "income"] = 1e300, -1e300
    loss = {
        "lend": dict.fromkeys(model.classes_, 0) | {"bad": "9*ratio"},
        "no": dict.fromkeys(model.classes_, 1),
    }
    for each in (
        model,
        model.with_priors([0, *[1 / (n_classes - 1)] * (n_classes - 1)]),
        model.recalibrate(X[:300], y[:300]),
    ):
        with pytest.warns(dn.DiscrimenWarning, match="home=boat"):
            assert_agrees(in_sql(each, new, loss=loss), each, new, loss)
    assert in_sql(model, X[:3].assign(ratio=np.inf)).isna().all(axis=None)


def test_a_short_card_reads_only_its_columns(in_sql):
    X, y = applicants()
    model = dn.Scorecard(max_features=1).fit(X, y)
    assert_agrees(in_sql(model, X[["late"]][:30]), model, X[:30])


def test_a_card_without_columns_gives_the_priors(in_sql):
    frame = pd.DataFrame({"constant": [1.0] * 40})
    model = dn.Scorecard().fit(frame, [0, 1, 1, 1] * 10)
    assert_close(in_sql(model, frame)["p_1"].to_numpy(float), 0.75, 1e-3)
