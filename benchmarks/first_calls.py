"""The first `fit` and `predict_proba` of a new process, beside scikit-learn's and CatBoost's.

Importing a library and reading the data come before the clock starts.
"""

import argparse
import multiprocessing
import statistics
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from timing import SHAPES, make_rows, print_table, shape_text

CALLS = ["LDA fit", "LDA predict_proba", "QDA fit", "QDA predict_proba"]
# scikit-learn's quickest solvers on these shapes.
PEER_SOLVERS = {"LinearDiscriminantAnalysis": "lsqr", "QuadraticDiscriminantAnalysis": "eigen"}
# QDA scores only as many rows as take this many multiply-adds.
MOST_MULTIPLY_ADDS = 1e11


def in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def seconds(call, *arguments):
    start = time.perf_counter()
    call(*arguments)
    return time.perf_counter() - start


def fit_and_predict(is_ours, kind, path):
    """The seconds of each."""
    if is_ours:
        import discrimen

        model = getattr(discrimen, kind)()
    else:
        from sklearn import discriminant_analysis

        model = getattr(discriminant_analysis, kind)(solver=PEER_SOLVERS[kind])
    X, y = np.load(path).values()
    n_scored = len(X)
    if kind.startswith("Quadratic"):
        n_scored = round(MOST_MULTIPLY_ADDS / ((y.max() + 1) * X.shape[1] ** 2))
    return seconds(model.fit, X, y), seconds(model.predict_proba, X[:n_scored])


def gaussian_times(shape, repeats):
    """(2, 4) the median seconds of each of `CALLS`: ours, and then scikit-learn's."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows.npz")
        np.savez(path, *make_rows(*shape))
        rounds = [
            in_new_process(fit_and_predict, is_ours, kind, path)
            for _ in range(repeats)
            for is_ours in (True, False)
            for kind in PEER_SOLVERS
        ]
    return np.median(np.reshape(rounds, (repeats, 2, len(CALLS))), axis=0)


def draw(leads, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 2.8), layout="constrained")
    panels = figure.subplots(1, len(leads), sharex=True, sharey=True)
    for axes, (shape, own_leads) in zip(panels, leads.items(), strict=True):
        axes.bar_label(axes.barh(CALLS, own_leads, color="#0072B2"), fmt="%.1fx", padding=3)
        axes.set(title=shape_text(shape), yinverted=True, xmargin=0.18)
        axes.spines[["top", "right"]].set_visible(False)
    label = "times as fast as scikit-learn, on the first call (rows x features x classes)"
    figure.supxlabel(label, size="medium")
    figure.savefig(path, dpi=110)


def gaussians(repeats, chart):
    lines = []
    leads = {}
    for shape in SHAPES:
        ours, theirs = gaussian_times(shape, repeats)
        leads[shape] = theirs / ours
        for call, own, peer in zip(CALLS, ours, theirs, strict=True):
            lines.append([shape_text(shape), call, f"{own:.3f}", f"{peer:.3f}", f"{peer / own:.1f}x"])
    print_table(["shape", "first call", "ours, s", "scikit-learn, s", "lead"], lines)
    every_lead = np.ravel(list(leads.values()))
    print(f"Geometric mean {statistics.geometric_mean(every_lead):.1f}x, worst {every_lead.min():.1f}x.\n")
    if chart:
        draw(leads, chart)


def first_predictions(X, y):
    """Fit both models to the first fold of a table, and time the first prediction of each."""
    from catboost import CatBoostClassifier
    from real_data import FOLDS

    from discrimen import AutoDiscriminant
    from discrimen.kernels.threads import thread_count

    warnings.simplefilter("ignore")
    train, new = next(FOLDS.split(X, y))
    text = list(X.select_dtypes(exclude="number"))
    filled = X.astype(dict.fromkeys(text, object)).fillna(dict.fromkeys(text, ""))
    peer = CatBoostClassifier(
        cat_features=text, thread_count=thread_count(), verbose=0, allow_writing_files=False
    )
    times = []
    for model, table in ((AutoDiscriminant(), X), (peer, filled)):
        model.fit(table.iloc[train], y[train])
        times.append(seconds(model.predict_proba, table.iloc[new]))
    return times


def automatic():
    from real_data import MORE_TABLES, read_tables

    lines = []
    ratios = []
    for name, X, y in read_tables(MORE_TABLES):
        ours, theirs = in_new_process(first_predictions, X, y)
        ratios.append(ours / theirs)
        lines.append([name, f"{1e3 * ours:.1f}", f"{1e3 * theirs:.1f}", f"{ours / theirs:.2f}"])
    print_table(["first predict_proba", "automatic model, ms", "CatBoost, ms", "ratio"], lines)
    print(f"Median {statistics.median(ratios):.2f}, worst {max(ratios):.2f}.\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["gaussians", "automatic"])
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--chart", help="a file in which to draw the leads on scikit-learn")
    arguments = parser.parse_args()
    if arguments.only != "automatic":
        gaussians(arguments.repeats, arguments.chart)
    if arguments.only != "gaussians":
        automatic()


if __name__ == "__main__":
    main()
