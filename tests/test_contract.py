"""The contract of `contract.py`, on seeded tables that are awkward in ordinary ways."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from contract import check_every_route
from support import ROOT, blobs

import discrimen as dn
from discrimen.classifier.parts import Scorer, Transform
from discrimen.model import classifier_of
from discrimen.model_file.codecs import CODECS

pytestmark = pytest.mark.filterwarnings("ignore::discrimen.DiscrimenWarning")

_WORDS = ["late", "broken", "refund", "thanks", "great", "parcel", "arrived", "again", "please", "order"]


def orders(n_rows, seed, n_classes=2):
    """A table, its labels, and each row's customer, time and weight."""
    rng = np.random.default_rng(seed)
    placed = pd.Timestamp("2022") + pd.to_timedelta(np.sort(rng.integers(0, 600 * 86400, n_rows)), "s")
    shop = rng.zipf(1.5, n_rows).clip(max=400)
    words = rng.choice(_WORDS, (n_rows, 6))
    X = pd.DataFrame(
        {
            "price": rng.lognormal(3, 1, n_rows).round(2),
            "items": rng.poisson(3, n_rows),
            "slant": rng.normal(size=n_rows),
            "income": np.where(rng.random(n_rows) < 0.1, np.nan, rng.lognormal(10, 0.5, n_rows)),
            "collected lately": np.where(np.arange(n_rows) < 0.8 * n_rows, np.nan, rng.normal(size=n_rows)),
            "never filled": np.nan,
            "placed": placed,
            "is member": rng.random(n_rows) < 0.4,
            "shop": [f"shop {number}" for number in shop],
            "channel": rng.choice(["web", "phone", "O'Brien's", None], n_rows, p=[0.5, 0.3, 0.1, 0.1]),
            "remark": [" ".join(row) for row in words],
        }
    )
    risk = (
        2.0 * ((X["price"] > 20) ^ (X["slant"] > 0))
        + 0.8 * X["slant"]
        + 2.0 * X["income"].isna()
        + 1.0 * (shop % 2)
        + 1.0 * (placed.weekday > 4)
        + 1.0 * (X["channel"] == "phone")
        + 1.5 * (words == "broken").any(axis=1)
        + rng.logistic(size=n_rows) / 2
    )
    y = np.array(["kept", "returned", "swapped"])[pd.qcut(risk, n_classes, labels=False)]
    return (
        X,
        y,
        {
            "groups": rng.integers(n_rows // 4, size=n_rows),
            "time": placed,
            "sample_weight": rng.integers(1, 4, n_rows),
        },
    )


def new_orders():
    """Later rows, with unseen levels, far values, a run of rows that lack a column and one with nothing."""
    X = orders(150, seed=9)[0].astype({"items": float})
    X["placed"] += pd.Timedelta(days=100)
    X.loc[:40, "income"] = np.nan
    X.loc[50:52, "price"] = [1e7, -999, np.nan]
    X.loc[53:55, "channel"] = ["post", "WEB", "phone "]
    X.loc[56, ["placed", "remark", "shop"]] = None
    X.loc[57, X.columns != "is member"] = None
    return X


def automatic(n_rows, given=(), n_classes=2, **options):
    X, y, beside = orders(n_rows, seed=n_rows, n_classes=n_classes)
    return dn.AutoDiscriminant(**options).fit(
        X, y, **{name: beside[name] for name in given}
    ).model_, new_orders()


def scorecard(n_classes):
    X, y, beside = orders(1500, seed=0, n_classes=n_classes)
    return dn.Scorecard().fit(X, y, sample_weight=beside["sample_weight"]).model_, new_orders()


def of_numbers(estimator, n_rows=200, n_features=5, n_classes=3, change=lambda X: X):
    X, y = blobs(n_rows + 60, n_features, n_classes, spread=3 / n_features**0.5)
    X = pd.DataFrame(change(X)).add_prefix("x")
    new = X[n_rows:].copy()
    new.iloc[:25, 1] = np.nan
    new.iloc[20:30, 0] = np.nan
    new.iloc[30] = np.nan
    return estimator.fit(X[:n_rows], y[:n_rows]).model_, new


def recalibrated():
    model, new = fitted("three classes")
    return model.recalibrate(*orders(300, seed=5, n_classes=3)[:2]), new


def with_unknown(name, columns):
    model, new = fitted(name)
    return model.with_unknown(columns), new


def released(name):
    path = ROOT / "tests" / "fixtures" / f"{name}.model"
    return dn.load(path), pd.DataFrame(pd.read_json(path.with_suffix(".json"), typ="series")["rows"])


CASES = {
    "trees": lambda: automatic(6000),
    "trees in time": lambda: automatic(6000, ["time"]),
    "groups and weights": lambda: automatic(1200, ["groups", "sample_weight"]),
    "three classes": lambda: automatic(900, n_classes=3),
    "not flexible": lambda: automatic(300, flexible=False),
    "skewed": lambda: of_numbers(dn.AutoDiscriminant(), 400, change=np.exp),
    "curved": lambda: of_numbers(
        dn.AutoDiscriminant(), 600, 2, change=lambda X: X + 2 * np.sin(3 * X[:, ::-1])
    ),
    "wide": lambda: of_numbers(dn.AutoDiscriminant(), 60, 300),
    "recalibrated": recalibrated,
    "unknown columns": lambda: with_unknown("three classes", ["income", "channel"]),
    "scorecard": lambda: scorecard(2),
    "scorecard of three": lambda: scorecard(3),
    "scorecard with unknown": lambda: with_unknown("scorecard", ["income"]),
    "lda": lambda: of_numbers(dn.LinearDiscriminantAnalysis()),
    "lda of dependent columns": lambda: of_numbers(
        dn.LinearDiscriminantAnalysis(), change=lambda X: np.c_[X, X[:, 2] - X[:, 3]]
    ),
    "wide lda": lambda: of_numbers(dn.LinearDiscriminantAnalysis(shrinkage="auto"), 40, 280),
    "qda": lambda: of_numbers(dn.QuadraticDiscriminantAnalysis(predictive=True)),
    "diagonal qda": lambda: of_numbers(dn.QuadraticDiscriminantAnalysis(diagonal=True)),
    "format 2 directions": lambda: released("format-2/auto-directions"),
    "format 3 trees": lambda: released("format-3/auto-level-seen-once"),
}


@cache
def fitted(name):
    return CASES[name]()


@pytest.mark.parametrize("name", CASES)
def test_a_row_has_one_answer_by_every_route(name, tmp_path):
    routes = check_every_route(*fitted(name), tmp_path)
    assert {"loaded", "one row", "batches", "command on rows.csv", "dask", "onnx"} <= set(routes)
    assert ("sqlite" in routes) == ("scorecard" in name or "lda" in name)


def test_the_cases_reach_every_kind_of_part():
    reached = {type(part) for name in CASES for part in classifier_of(fitted(name)[0]).scorer.parts()}
    kinds = {codec.part for codec in CODECS.values() if issubclass(codec.part, Scorer | Transform)}
    assert kinds - reached == set()
