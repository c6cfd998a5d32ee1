"""Data and helpers that several test files use."""

import json
import os
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import sklearn

from discrimen.rows.rows import merge_all

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"
IS_SKLEARN_1_9 = tuple(map(int, sklearn.__version__.split(".")[:2])) >= (1, 9)
REFERENCE_SETS = ("iris", "crabs", "pima", "fgl", "vowel", "penguins", "default")


def shared(*parts):
    """A path under the folder of reference results and real data, which is not part of the repository."""
    if not SHARED.is_dir():
        stop = pytest.fail if os.environ.get("DISCRIMEN_REQUIRE_SHARED") else pytest.skip
        stop("../shared, with R's results and the data panel, is absent")
    return SHARED.joinpath(*parts)


def reference_folder(name):
    committed = ROOT / "tests" / "fixtures" / "reference" / name
    return committed if committed.is_dir() else shared("reference", name)


@cache
def reference(name):
    """R's results for a data set, with its complete training and test rows."""
    folder = reference_folder(name)
    expected = json.loads((folder / "expected.json").read_text())
    train, test = (pd.read_csv(folder / f"{part}.csv") for part in ("train", "test"))
    features = expected["features"]
    usable, usable_test = train.dropna(subset=features), test.dropna(subset=features)
    return SimpleNamespace(
        expected=expected,
        X=usable[features].to_numpy(float),
        y=usable["class"].to_numpy(str),
        X_test=usable_test[features].to_numpy(float),
        y_test=usable_test["class"].to_numpy(str),
        X_shown=test.loc[expected["test_rows"], features].to_numpy(float),
        loo_rows=usable.index.get_indexer(expected["loo_rows"]),
    )


def panel(name):
    table = pd.read_csv(shared("panel", f"{name}.csv.gz"))
    return table.drop(columns="class").to_numpy(float), np.unique(table["class"], return_inverse=True)[1]


def blobs(n_rows=120, n_features=4, n_classes=3, seed=0, spread=1.0):
    """Overlapping normal classes, each with correlations of its own."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(n_rows) % n_classes)
    mixing = np.eye(n_features) + rng.normal(size=(n_classes, n_features, n_features)) * 0.4 / n_features**0.5
    X = rng.normal(size=(n_rows, n_features))
    for k in range(n_classes):
        X[y == k] = X[y == k] @ mixing[k] + spread * rng.normal(size=n_features)
    return X, y


def assert_close(actual, expected, tolerance=1e-9):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance)


class Stream:
    """A source of training rows that come in chunks."""

    def __init__(self, chunks):
        self.chunks = chunks

    def summarise(self, summary_of):
        return merge_all(map(summary_of, self.chunks()))


def applicants(n_rows=1500, seed=0):
    """Risk that bends in "ratio", rises with "late", and depends on "home" and on a missing "income"."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "ratio": rng.random(n_rows).round(1),
            "late": rng.poisson(1.2, n_rows),
            "income": np.where(rng.random(n_rows) < 0.15, np.nan, rng.lognormal(10.5, 0.5, n_rows)),
            "opened": pd.Timestamp("2015") + pd.to_timedelta(rng.integers(2000, size=n_rows), "D"),
            "home": rng.choice(["own", "rent", None], n_rows, p=[0.5, 0.4, 0.1]),
        }
    )
    log_odds = 8 * (X["ratio"] - 0.5) ** 2 + X["late"] + X["income"].isna() + (X["home"] == "rent") - 3
    log_odds += 0.5 * (X["opened"] > "2018")
    return X, np.where(rng.logistic(size=n_rows) < log_odds, "bad", "good")
