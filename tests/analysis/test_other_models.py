"""`monitor` and `importance` with scikit-learn's classifiers."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from support import assert_close, blobs

import discrimen as dn

WORDS = np.array(
    [
        "the",
        "parcel",
        "came",
        "on",
        "time",
        "and",
        "was",
        "late",
        "broken",
        "fine",
        "thanks",
        "never",
        "again",
    ]
)
LOSS = {"pass": {"no": 0, "yes": "0.5*amount"}, "stop": {"no": 1, "yes": 0}}


def orders(n_rows, seed, share=0.3):
    rng = np.random.default_rng(seed)
    is_yes = rng.random(n_rows) < share
    return pd.DataFrame(
        {
            "id": seed * 10_000 + np.arange(n_rows),
            "size": rng.normal(1.5 * is_yes),
            "shop": np.where(rng.random(n_rows) < 0.2 + 0.5 * is_yes, "web", "street"),
            "town": [f"t{k}" for k in rng.zipf(1.3, n_rows)],
            "note": [" ".join(rng.choice(WORDS[: 9 + 4 * yes], rng.integers(4, 14))) for yes in is_yes],
        }
    ), np.where(is_yes, "yes", "no")


@pytest.fixture(scope="module")
def pipeline():
    columns = make_column_transformer(
        ("passthrough", ["size"]),
        (OneHotEncoder(handle_unknown="ignore"), ["shop", "town"]),
        (TfidfVectorizer(), "note"),
    )
    return make_pipeline(columns, LogisticRegression()).fit(*orders(500, seed=0))


def test_the_same_model_from_either_library_is_monitored_alike():
    X, y = blobs(1500, 4, 3)
    new = X[1000:] + np.array([0, 0, 1, 0])
    ours, theirs = (
        dn.monitor(lda.fit(X[:500], y[:500]), new, X[500:1000], reference_labels=y[500:1000])
        for lda in (dn.LinearDiscriminantAnalysis(), LinearDiscriminantAnalysis(solver="lsqr"))
    )
    assert theirs.drifted == ours.drifted
    assert "x2" in theirs.drifted
    assert theirs.columns == ours.columns
    assert_close(theirs.priors, ours.priors, 1e-6)


def test_a_pipeline_is_watched_in_the_raw_columns_that_it_uses(pipeline):
    reference, labels = orders(800, seed=1)
    new, _ = orders(800, seed=2, share=0.6)
    found = dn.monitor(
        pipeline, new.assign(amount=4.0), reference.assign(amount=4.0), reference_labels=labels, loss=LOSS
    )
    assert set(found.columns) == {"size", "shop", "town", "note"}
    assert (found.drifted, found.explained_by_priors) == ([], True)
    assert found.priors_interval[1, 0] < 0.6 < found.priors_interval[1, 1]
    assert_close(found.expected.cost, np.min(pipeline.predict_proba(new) * [1, 2], axis=1).mean())
    assert "no difference to the model: 'id'" in repr(found)


@pytest.mark.parametrize("frame", [pd.DataFrame, lambda table: pl.DataFrame(table.to_dict("list"))])
def test_each_kind_of_column_can_drift_in_a_pipeline(pipeline, frame):
    reference, _ = orders(500, seed=1)
    new, _ = orders(500, seed=2)
    broken = new.assign(size=0.0, shop="app", note=new.note.str[:15])
    assert set(dn.monitor(pipeline, frame(broken), frame(reference)).drifted) == {"size", "shop", "note"}


def test_text_that_only_looks_like_dates_or_amounts_is_a_category():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"day": rng.choice(["1/03/2021", "2/03/2021"], 200), "fee": rng.choice(["$1", "$2"], 200)}
    )
    y = rng.integers(2, size=200)
    model = make_pipeline(OneHotEncoder(handle_unknown="ignore"), LogisticRegression()).fit(table, y)
    found = dn.monitor(model, table.assign(fee="free"), table)
    assert (found.drifted, found.columns["fee"].unseen_levels) == (["fee"], ["free"])
    assert set(dn.importance(model, table, y)) == {"day", "fee"}


def test_a_pipeline_of_bare_texts():
    table, y = orders(1200, seed=0)
    texts = table.note.tolist()
    model = make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(texts[:400], y[:400])
    assert not dn.monitor(model, texts[800:], texts[400:800]).drifted
    assert dn.monitor(model, table.note[800:].str[::-1], table.note[400:800]).drifted == ["note"]
    assert dn.importance(model, texts[400:], y[400:])["x0"] > 0.1


def test_importance_is_scikit_learns_permutation_importance_in_log_loss(pipeline):
    X, y = orders(1000, seed=3)
    found = dn.importance(pipeline, X.set_index(X.index[::-1]).assign(extra=1), y)
    expected = permutation_importance(pipeline, X, y, scoring="neg_log_loss", random_state=0).importances_mean
    assert [found[name] for name in X] == pytest.approx(expected, rel=0.1, abs=0.003)
    assert found["id"] == 0
    assert list(found.values()) == sorted(found.values(), reverse=True)


def test_columns_that_repeat_each_other_are_shuffled_together():
    X, y = blobs(600, 2, 2, spread=2)
    twice = np.column_stack([X, X[:, 0]])
    once = dn.importance(LogisticRegression(C=1e6).fit(X, y), X, y)
    found = dn.importance(LogisticRegression(C=1e6).fit(twice, y), sparse.csr_matrix(twice), y)
    assert [found["x0"], found["x2"]] == pytest.approx([once["x0"]] * 2, rel=0.01)


def test_a_forests_zeros_and_bare_scores_give_finite_rises():
    X, y = blobs(200, 2, 2, spread=2)
    assert np.isfinite(
        [*dn.importance(RandomForestClassifier(3, random_state=0).fit(X, y), X, y).values()]
    ).all()
    with pytest.warns(dn.DiscrimenWarning, match="no predict_proba"):
        assert max(dn.importance(RidgeClassifier().fit(X, y), X, y).values()) > 0


def test_refusals(pipeline):
    X, y = orders(50, seed=1)
    for call, message in [
        (lambda: dn.monitor(LogisticRegression(), X, X), "after its fit"),
        (lambda: dn.importance("model.file", X, y), "no fitted classifier"),
        (lambda: dn.monitor(pipeline, X.drop(columns="shop"), X), "X lacks the model's column 'shop'"),
        (lambda: dn.monitor(pipeline, X, X[:0]), "reference has no rows"),
        (lambda: dn.importance(pipeline, X, y[1:]), "one label per row"),
    ]:
        with pytest.raises(dn.InputError, match=message):
            call()
