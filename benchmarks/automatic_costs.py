"""What the automatic model costs on many classes, gaps and many rows. Each job has a process of its own."""

import resource
import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from real_data import SHARED, log_loss
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from timing import alternate, make_rows

from discrimen import AutoDiscriminant

MEMORY_CAP = 6 * 2**30


def peak():
    return f"peak {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:,.0f} MB"


def embeddings():
    data = np.load(SHARED / "embeddings" / "clinc150_minilm.npz")
    X, new = data["X_train"], data["X_test"]
    y, truth = (np.unique(data[name], return_inverse=True)[1] for name in ("y_train", "y_test"))
    models = AutoDiscriminant(), LogisticRegression(C=300, max_iter=1000)
    ours, theirs = alternate([partial(model.fit, X, y) for model in models], 2, pause=0.2)
    losses = [log_loss(model.predict_proba(new), truth) for model in models]
    (one_row,) = alternate([partial(models[0].predict_proba, new[:1])], 200)
    with tempfile.TemporaryDirectory() as folder:
        models[0].save(path := Path(folder, "model"))
        size = path.stat().st_size
    return (
        f"fit {ours:.1f} s, {ours / theirs:.1f} times logistic regression's; loss {losses[0]:.3f} against "
        f"{losses[1]:.3f}; file {size / 1e6:.1f} MB; one row {1e3 * one_row:.2f} ms; {peak()}"
    )


def many_classes():
    n_classes = 2_500
    rng = np.random.default_rng(0)
    y = np.arange(6 * n_classes) % n_classes
    X = rng.normal(size=(len(y), 96)) + 0.6 * rng.normal(size=(n_classes, 96))[y]
    start = time.perf_counter()
    model = AutoDiscriminant().fit(X[n_classes:], y[n_classes:])
    fit = f"fit {time.perf_counter() - start:.1f} s, {peak()}"
    accuracy = model.score(X[:n_classes], y[:n_classes])
    return f"2,500 classes x 5 rows x 96 columns: {fit}; accuracy {accuracy:.3f}"


def five_percent_gaps():
    ratios = []
    for shape in ((500, 10, 3), (5_000, 20, 3), (20_000, 50, 5), (500_000, 16, 8)):
        X, y = make_rows(*shape)
        gappy = np.where(np.random.default_rng(1).random(X.shape) < 0.05, np.nan, X)
        fits = [partial(AutoDiscriminant().fit, rows, y) for rows in (gappy, X)]
        ratios.append(f"{np.divide(*alternate(fits, 3)):.1f} at {' x '.join(f'{n:,}' for n in shape)}")
    return f"fit time over that on complete rows: {'; '.join(ratios)}"


def wide_row_with_missing_values():
    ratios = []
    for n_classes in (2, 8, 20):
        rng, y = np.random.default_rng(0), np.arange(401) % n_classes
        X = rng.normal(size=(len(y), 2_400)) + 0.2 * rng.normal(size=(n_classes, 2_400))[y]
        model, row = AutoDiscriminant().fit(X[:400], y[:400]).model_, X[400:]
        incomplete = np.where(rng.random(row.shape) < 0.3, np.nan, row)
        calls = [partial(model.predict_proba, each) for each in (incomplete, row)]
        ratios.append(f"{np.divide(*alternate(calls, 5)):.0f} with {n_classes} classes")
    return f"400 x 2,400, a row with 30% missing over a complete one: {'; '.join(ratios)}"


def normal_classes():
    X, y = make_rows(10**6, 16, 8)
    models = AutoDiscriminant(), AutoDiscriminant(flexible=False), QuadraticDiscriminantAnalysis()
    ours, plain, theirs = alternate([partial(model.fit, X, y) for model in models], 3, pause=0.2)
    return f"fit at 1M x 16 x 8 over QDA's {ours / theirs:.2f}, over flexible=False {ours / plain:.2f}"


def interactions():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(150_000, 12))
    a, b, c, d, e, f = X.T[:6]
    odds = 2 * a * b + 2 * np.sin(2 * c) + 3 * ((d > 0.5) & (e < 0)) + np.abs(f) - 1.3
    y = (rng.logistic(size=len(X)) < odds).astype(int)
    found = []
    for name, model, n_rows in (
        ("ours", AutoDiscriminant(), 100_000),
        ("ours on 5,000 rows", AutoDiscriminant(), 5_000),
        ("flexible=False", AutoDiscriminant(flexible=False), 100_000),
        ("histogram boosting", HistGradientBoostingClassifier(random_state=0), 100_000),
    ):
        start = time.perf_counter()
        model.fit(X[:n_rows], y[:n_rows])
        seconds = time.perf_counter() - start
        found.append(
            f"{name} {log_loss(model.predict_proba(X[100_000:]), y[100_000:]):.3f} in {seconds:.1f} s"
        )
    truth = np.logaddexp(0, np.where(y, -odds, odds))[100_000:].mean()
    return f"log loss from 100,000 rows: {'; '.join(found)}; the truth {truth:.3f}; {peak()}"


JOBS = {
    job.__name__: job
    for job in (
        embeddings,
        many_classes,
        five_percent_gaps,
        wide_row_with_missing_values,
        normal_classes,
        interactions,
    )
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    if sys.argv[1:]:
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
        print(f"- {sys.argv[1].replace('_', ' ')}: {JOBS[sys.argv[1]]()}", flush=True)
    else:
        for name in JOBS:
            subprocess.run([sys.executable, __file__, name], check=True)
