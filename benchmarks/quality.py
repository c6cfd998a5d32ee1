"""The quality of AutoDiscriminant's probabilities on real data, beside CatBoost and scikit-learn's models.

Name measures to run only those: ``quality.py tables times``.
"""

import json
import statistics
import sys
import time
import timeit
import warnings
from functools import partial

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier
from real_data import (
    FOLDS,
    MORE_TABLES,
    PANEL,
    TABLES,
    log_loss,
    logistic,
    over,
    read_tables,
    stopped_boosting,
    sure_and_wrong,
)
from sklearn.discriminant_analysis import (
    LinearDiscriminantAnalysis as LDA,
    QuadraticDiscriminantAnalysis as QDA,
)
from sklearn.model_selection import cross_val_predict
from sklearn.naive_bayes import GaussianNB
from timing import alternate, print_table

from discrimen import AutoDiscriminant
from discrimen.kernels.threads import thread_count

WIDE = ["khan", "nci60"]
GAUSSIANS = [
    LDA(),
    LDA(solver="lsqr", shrinkage="auto"),
    QDA(),
    QDA(solver="eigen", shrinkage="auto"),
    GaussianNB(),
]


def held_out(X, y, flexible=True):
    """Out-of-fold probabilities of the rows as they are, and with a tenth of their cells removed."""
    gappy = X.mask(np.random.default_rng(0).random(X.shape) < 0.1)
    found = np.empty((2, len(y), y.max() + 1))
    for train, new in FOLDS.split(X, y):
        model = AutoDiscriminant(flexible=flexible).fit(X.iloc[train], y[train])
        found[:, new] = [model.predict_proba(table.iloc[new]) for table in (X, gappy)]
    return found


def measure(name, X, y):
    whole, gappy = held_out(X, y)
    sure, wrong = sure_and_wrong(whole, y)
    found = {"auto": log_loss(whole, y), "gaps": log_loss(gappy, y), "sure": sure, "wrong": wrong}
    print(f"{name}: {found['auto']:.4f}", file=sys.stderr)
    return found


def stopped_boosting_loss(X, y):
    probabilities = np.empty((len(y), y.max() + 1))
    for train, new in FOLDS.split(X, y):
        probabilities[new] = stopped_boosting(X.iloc[train], y[train], X.iloc[new])
    return log_loss(probabilities, y)


def peer_loss(model, X, y):
    try:
        return log_loss(cross_val_predict(model, X, y, cv=FOLDS, method="predict_proba"), y)
    except ValueError:  # scikit-learn's QDA refuses many of the sets
        return np.nan


def summarise(found, peers, more_ratios=()):
    """`found` has each table's figures by its name. `more_ratios` are pairs of figures to compare."""
    sets = pd.DataFrame.from_dict(found, orient="index")
    losses = sets[["auto", *peers]].map("{:.3f}".format)
    print_table(["set", *losses], losses.reset_index().to_numpy().tolist())
    narrow = sets.drop(index=WIDE, errors="ignore")
    pairs = [*(("auto", peer) for peer in peers), *more_ratios]
    lines = [
        [f"log loss: {ours} over {theirs}", *over(narrow[ours], narrow[theirs])] for ours, theirs in pairs
    ]
    wrong = sets["wrong"].sum()
    sure = sets["sure"].sum()
    lines.append(["wrong among claims over 99%", f"{wrong / sure:.2%} ({wrong} of {sure:,})", ""])
    print_table(["measure", "result", "worst set"], lines)


def tables():
    """The forty small tables. Most peers' losses were recorded, on the same folds."""
    found = {}
    for folder in (TABLES, MORE_TABLES):
        recorded = json.loads((folder / "peers.json").read_text())
        for name, X, y in read_tables(folder):
            found[name] = measure(name, X, y) | recorded[name]
            found[name]["stopped boosting"] = stopped_boosting_loss(X, y)
    summarise(found, ["release_3", "catboost", "logistic", "boosting", "stopped boosting", "forest"])


def panel():
    """The classic numeric tables, also with `flexible=False`."""
    found = {}
    for name, X, y in read_tables(PANEL):
        plain, plain_gappy = held_out(X, y, flexible=False)
        gaussians = GAUSSIANS[:1] if name in WIDE else GAUSSIANS
        found[name] = measure(name, X, y) | {
            "not flexible": log_loss(plain, y),
            "gaps, not flexible": log_loss(plain_gappy, y),
            "best Gaussian": np.nanmin([peer_loss(model, X, y) for model in gaussians]),
            "logistic": peer_loss(logistic(), X, y),
        }
    more_ratios = [("not flexible", "best Gaussian"), ("gaps", "gaps, not flexible")]
    summarise(found, ["best Gaussian", "logistic"], more_ratios)


def noise():
    losses = []
    for seed in range(30):
        rng = np.random.default_rng(seed)
        model = AutoDiscriminant().fit(rng.normal(size=(40, 2000)), np.arange(40) % 2)
        losses.append(log_loss(model.predict_proba(rng.normal(size=(400, 2000))), np.arange(400) % 2))
    print(f"Pure noise, 40 x 2,000: log loss {statistics.mean(losses):.3f}.\n")


def times():
    """On the first fold of each of `more-tables/`."""
    ratios = {}
    for name, X, y in read_tables(MORE_TABLES):
        train, new = next(FOLDS.split(X, y))
        text = list(X.select_dtypes(exclude="number"))
        peer = CatBoostClassifier(
            cat_features=text, thread_count=thread_count(), verbose=0, allow_writing_files=False
        )
        ours = AutoDiscriminant()
        filled = X.astype(dict.fromkeys(text, object)).fillna(dict.fromkeys(text, ""))
        start = time.perf_counter()
        peer.fit(filled.iloc[train], y[train])
        peer_seconds = time.perf_counter() - start
        (seconds,) = alternate([partial(ours.fit, X.iloc[train], y[train])], 1, pause=0.2)
        calls = partial(ours.predict_proba, X.iloc[new]), partial(peer.predict_proba, filled.iloc[new])
        bursts = [partial(timeit.timeit, call, number=20) for call in calls]
        ratios[name] = seconds / peer_seconds, np.divide(*alternate(bursts, 7, pause=0.2))
    ratios["median"] = np.median(list(ratios.values()), axis=0)
    lines = [[name, f"{fit:.3f}", f"{score:.2f}"] for name, (fit, score) in ratios.items()]
    print_table(["time over CatBoost's", "fit", "predict_proba"], lines)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for job in (tables, panel, noise, times):
        if job.__name__ in sys.argv[1:] or not sys.argv[1:]:
            job()
