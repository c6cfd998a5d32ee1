"""The scorecard's log loss and fitting time, beside logistic regression's and the automatic model's."""

import json
import statistics
import sys
import warnings
from functools import partial

import numpy as np
import pandas as pd
from real_data import FOLDS, SHARED, TABLES, log_loss, read_tables
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from timing import alternate, print_table

from discrimen import AutoDiscriminant, Scorecard


def tables():
    """Logistic regression's losses were recorded on the same folds."""
    peers, ratios = json.loads((TABLES / "peers.json").read_text()), {}
    for name, X, y in read_tables(TABLES):
        if y.max() == 1:
            loss = log_loss(cross_val_predict(Scorecard(), X, y, cv=FOLDS, method="predict_proba"), y)
            ratios[name] = (loss + 0.01) / (peers[name]["logistic"] + 0.01)
    ratios["geometric mean"] = statistics.geometric_mean(ratios.values())
    print_table(["set", "log loss over logistic regression's"], [[k, f"{v:.3f}"] for k, v in ratios.items()])


def raw():
    lines = []
    for name in ("card_default", "census_income"):
        X = pd.read_csv(SHARED / "raw" / f"{name}.csv.gz")
        y, cut = np.unique(X.pop("class"), return_inverse=True)[1], len(X) * 3 // 4
        ours, auto = (
            log_loss(kind().fit(X[:cut], y[:cut]).predict_proba(X[cut:]), y[cut:])
            for kind in (Scorecard, AutoDiscriminant)
        )
        lines.append([name, f"{ours:.4f}", f"{auto:.4f}", f"{ours / auto:.3f}"])
    print_table(["set", "scorecard", "automatic model", "ratio"], lines)


def time():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=1_000_000)
    X = rng.normal(size=(len(y), 20)) + np.outer(y, rng.normal(0, 0.3, 20))
    ours, peer = alternate([partial(model.fit, X, y) for model in (Scorecard(), LogisticRegression())], 3)
    print(f"Fitting 1,000,000 x 20: {ours:.2f} s, {ours / peer:.2f} times logistic regression's time.\n")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for job in (tables, raw, time):
        if job.__name__ in sys.argv[1:] or not sys.argv[1:]:
            job()
