"""The quality of AutoDiscriminant's probabilities on real data, beside CatBoost and scikit-learn's models."""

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
from real_data import FOLDS, PANEL, TABLES, log_loss, logistic, read_tables, sure_and_wrong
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


def held_out(X, y, flexible):
    """Out-of-fold probabilities of the rows as they are, and with a tenth of their cells removed."""
    gappy = X.mask(np.random.default_rng(0).random(X.shape) < 0.1)
    found = np.empty((2, len(y), y.max() + 1))
    for train, new in FOLDS.split(X, y):
        model = AutoDiscriminant(flexible=flexible).fit(X.iloc[train], y[train])
        found[:, new] = [model.predict_proba(table.iloc[new]) for table in (X, gappy)]
    return found


def measure(name, X, y):
    print(name, file=sys.stderr)
    (ours, gappy), (plain, plain_gappy) = (held_out(X, y, flexible) for flexible in (True, False))
    probabilities = {"auto": ours, "not flexible": plain, "gaps": gappy, "gaps, not flexible": plain_gappy}
    sure, wrong = sure_and_wrong(ours, y)
    return {"set": name, "sure": sure, "wrong": wrong} | {k: log_loss(p, y) for k, p in probabilities.items()}


def peer_loss(model, X, y):
    try:
        return log_loss(cross_val_predict(model, X, y, cv=FOLDS, method="predict_proba"), y)
    except ValueError:  # scikit-learn's QDA refuses many of the sets
        return np.nan


def over(sets, ours, theirs):
    ratios = (sets[ours] + 0.01) / (sets[theirs] + 0.01)
    return f"{statistics.geometric_mean(ratios):.3f}", f"{ratios.max():.3f} ({ratios.idxmax()})"


def summarise(sets, peers):
    losses = sets[["auto", "not flexible", *peers]].map("{:.3f}".format)
    print_table(["set", *losses], losses.reset_index().to_numpy().tolist())
    narrow, wrong, sure = sets.drop(index=WIDE, errors="ignore"), sets["wrong"].sum(), sets["sure"].sum()
    print_table(
        ["measure", "result", "worst set"],
        [
            *([f"log loss over {peer}", *over(narrow, "auto", peer)] for peer in peers),
            [f"flexible=False over {peers[0]}", *over(narrow, "not flexible", peers[0])],
            ["10% of new cells removed, over flexible=False", *over(narrow, "gaps", "gaps, not flexible")],
            ["wrong among claims over 99%", f"{wrong / sure:.2%} ({wrong} of {sure:,})", ""],
        ],
    )


def tables():
    """The peers' losses were recorded on the same folds."""
    peers = json.loads((TABLES / "peers.json").read_text())
    sets = pd.DataFrame(measure(*table) | peers[table[0]] for table in read_tables(TABLES))
    summarise(sets.set_index("set"), ["release_2", "catboost", "logistic", "boosting", "forest"])


def panel():
    def peers(name, X, y):
        models = GAUSSIANS[:1] if name in WIDE else GAUSSIANS
        best = np.nanmin([peer_loss(model, X, y) for model in models])
        return {"best Gaussian": best, "logistic": peer_loss(logistic(), X, y)}

    sets = pd.DataFrame(measure(*table) | peers(*table) for table in read_tables(PANEL))
    summarise(sets.set_index("set"), ["best Gaussian", "logistic"])


def noise():
    losses = []
    for seed in range(30):
        rng = np.random.default_rng(seed)
        model = AutoDiscriminant().fit(rng.normal(size=(40, 2000)), np.arange(40) % 2)
        losses.append(log_loss(model.predict_proba(rng.normal(size=(400, 2000))), np.arange(400) % 2))
    print(f"Pure noise, 40 x 2,000: log loss {statistics.mean(losses):.3f}.\n")


def times():
    """On the first fold of each table."""
    ratios = {}
    for name, X, y in read_tables(TABLES):
        train, new = next(FOLDS.split(X, y))
        text = list(X.select_dtypes(exclude="number"))
        peer = CatBoostClassifier(
            cat_features=text, thread_count=thread_count(), verbose=0, allow_writing_files=False
        )
        ours, filled = (
            AutoDiscriminant(),
            X.astype(dict.fromkeys(text, object)).fillna(dict.fromkeys(text, "")),
        )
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
