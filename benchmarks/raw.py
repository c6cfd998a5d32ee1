"""The automatic model on large tables as they come, beside AutoGluon, CatBoost and LightGBM.

Name measures or tables to run only those: ``raw.py losses blanks letters``.
"""

import json
import statistics
import sys
import tempfile
import time
import warnings
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from files import run
from real_data import SHARED, log_loss, over, stopped_boosting, sure_and_wrong
from timing import print_table

from discrimen import AutoDiscriminant
from discrimen.kernels.threads import thread_count

RAW = SHARED / "raw"
PEERS = json.loads((RAW / "peers.json").read_text())
IN_TIME_ORDER = {"flight_delays_later": "time_hour", "hotel_guests": "arrival_date"}
DATES = {"date", "time_hour", "arrival_date", "license_issue_date"}  # for CatBoost; we find them ourselves
BLANK_ROWS = 8_000


def split(name, most_rows=None):
    """The first three quarters, or the last so many of those, and the rest."""
    X = pd.read_csv(RAW / f"{name}.csv.gz")
    y, cut = np.unique(X.pop("class"), return_inverse=True)[1], 3 * len(X) // 4
    first = slice(max(0, cut - (most_rows or cut)), cut)
    known = np.isin(y[cut:], y[first])
    classes = np.unique(y[first])
    return X[first], classes.searchsorted(y[first]), X[cut:][known], classes.searchsorted(y[cut:][known])


def fit(name, X, y, times=None):
    column = IN_TIME_ORDER.get(name)
    return AutoDiscriminant().fit(X, y, time=column and (X if times is None else times)[column])


@cache
def fitted(name):
    """The model, and its CPU seconds."""
    X, y, *_ = split(name)
    start = time.process_time()
    return fit(name, X, y), time.process_time() - start


def losses(names):
    found = {}
    for name in names:
        model, _ = fitted(name)
        X, y, new, truth = split(name)
        probabilities = model.predict_proba(new)
        with tempfile.TemporaryDirectory() as folder:
            model.save(path := Path(folder, "model"))
            size = path.stat().st_size / 1e6
        sure, wrong = sure_and_wrong(probabilities, truth)
        found[name] = {"ours": log_loss(probabilities, truth), **PEERS[name]}
        found[name]["stopped boosting"] = log_loss(stopped_boosting(X, y, new), truth)
        found[name] |= {"sure": sure, "wrong": wrong, "MB": size}
    found = pd.DataFrame(found).T
    print_table(["table", *found], found.map("{:.4g}".format).reset_index().to_numpy().tolist())
    wrong, sure = found["wrong"].sum(), found["sure"].sum()
    peers = [*PEERS[names[0]], "stopped boosting"]
    lines = [[f"log loss over {peer}", *over(found["ours"], found[peer])] for peer in peers]
    lines.append(["wrong among claims over 99%", f"{wrong / max(sure, 1):.2%} of {sure:,.0f}", ""])
    print_table(["measure", "result", "worst table"], lines)


def most_important(model, new, truth):
    """The three columns that cost most when shuffled."""
    new, truth = new[:2_000], truth[:2_000]
    shuffled = new.sample(frac=1, random_state=0).set_axis(new.index)
    return sorted(new, key=lambda c: -log_loss(model.predict_proba(new.assign(**{c: shuffled[c]})), truth))[
        :3
    ]


def blanks(names):
    found = {}
    for name in names:
        X, y, new, truth = split(name, BLANK_ROWS)
        model, priors = fit(name, X, y), np.tile(np.bincount(y) / len(y), (len(new), 1))
        for column in most_important(model, new, truth):
            blank = model.predict_proba(new.assign(**{column: new[column].mask(np.ones(len(new), bool))}))
            refit = fit(name, X.drop(columns=column), y, X).predict_proba(new.drop(columns=column))
            each = {"blank": blank, "refit": refit, "priors": priors}
            found[f"{name}: {column}"] = {key: log_loss(p, truth) for key, p in each.items()} | {
                "points": 100 * abs(blank.mean(axis=0) - refit.mean(axis=0)).max()
            }
    found = pd.DataFrame(found).T
    print_table(["column", *found], found.map("{:.3f}".format).reset_index().to_numpy().tolist())
    lines = [[f"log loss over {key}", *over(found["blank"], found[key])] for key in ("refit", "priors")]
    points = found["points"]
    lines.append(
        ["points from a refit's mean", f"{points.mean():.1f}", f"{points.max():.1f} ({points.idxmax()})"]
    )
    print_table([f"an important column blank, {BLANK_ROWS:,} training rows", "result", "worst"], lines)


def catboost_seconds(name, **options):
    from catboost import CatBoostClassifier

    X, y, *_ = split(name)
    for column in DATES.intersection(X):
        dates = pd.to_datetime(X[column], utc=True)
        parts = {f"{column}_{part}": getattr(dates.dt, part) for part in ("month", "day", "weekday", "hour")}
        X = X.assign(**parts, **{column: (dates - dates.min()).dt.total_seconds()})
    text = list(X.select_dtypes(exclude="number"))
    options |= {"max_ctr_complexity": 1} if y.max() >= 5 else {}
    peer = CatBoostClassifier(
        cat_features=text, thread_count=thread_count(), verbose=0, allow_writing_files=False, **options
    )
    start = time.process_time()
    peer.fit(X.astype(dict.fromkeys(text, object)).fillna(dict.fromkeys(text, "")), y)
    return time.process_time() - start


def times(names):
    seconds = {name: (fitted(name)[1], catboost_seconds(name)) for name in names}
    lines = [
        [name, f"{ours:.1f}", f"{theirs:.1f}", f"{ours / theirs:.2f}"]
        for name, (ours, theirs) in seconds.items()
    ]
    lines.append(
        ["median", "", "", f"{statistics.median(ours / theirs for ours, theirs in seconds.values()):.2f}"]
    )
    print_table(["CPU seconds to fit", "ours", "CatBoost", "ratio"], lines)


def write_parquet(path, n_rows, is_mixed):
    """Twenty columns with a pattern for the trees. If mixed: categories, a date and free text among them."""
    words, writer = (
        np.array([f"{a}{b}{c}" for a in "bdfgklmp" for b in ("an", "er", "ilo") for c in "nst"]),
        None,
    )
    for start in range(0, n_rows, 250_000):
        rng = np.random.default_rng(start)
        X = rng.normal(size=(20, 250_000))
        odds, columns = 2 * X[0] * X[1] + X[2], {f"x{j}": column for j, column in enumerate(X)}
        if is_mixed:
            for j, n_levels in enumerate((3, 10, 50, 1_000, 20_000, 100_000), 12):
                levels = rng.integers(n_levels, size=len(odds))
                columns[f"x{j}"], odds = np.char.add("L", levels.astype(str)), odds + np.sin(levels) / 2
            columns["x18"] = rng.integers(1.5e9, 1.6e9, len(odds)).astype("datetime64[s]")
            said = rng.integers(len(words), size=(len(odds), 5))
            columns["x19"], odds = list(map(" ".join, words[said].tolist())), odds + np.sin(said[:, 0])
        table = pa.table(columns | {"class": (rng.logistic(size=len(odds)) < odds).astype(int)})
        writer = writer or pq.ParquetWriter(path, table.schema)
        writer.write_table(table)
    writer.close()


def memory(_):
    lines = []
    for kind in ("numeric", "mixed"):
        for n_rows in (10**6, 10**7):
            with tempfile.TemporaryDirectory() as folder:
                write_parquet(table := Path(folder, "table.parquet"), n_rows, kind == "mixed")
                command = "fit", table, "--target", "class", "-o", Path(folder, "model")
                seconds, peak = run([sys.executable, "-m", "discrimen", *command])
            lines.append([f"{n_rows:,} x 20, {kind}", f"{peak:,.0f}", f"{seconds:.0f}"])
    print_table(["fit from Parquet", "peak MB", "seconds"], lines)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    measures = {each.__name__: each for each in (memory, losses, blanks, times)}
    if unknown := set(sys.argv[1:]).difference(measures, PEERS):
        sys.exit(f"There is no {', '.join(unknown)}. Choose among {', '.join([*measures, *PEERS])}.")
    for measure in [name for name in measures if name in sys.argv] or measures:
        measures[measure]([name for name in PEERS if name in sys.argv] or list(PEERS))
