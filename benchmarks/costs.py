"""Memory, scaling, missing values and wide data."""

import subprocess
import sys
import tempfile
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
from timing import alternate, make_rows, print_table

import discrimen as dn

KINDS = {"LDA": dn.LinearDiscriminantAnalysis, "QDA": dn.QuadraticDiscriminantAnalysis}
WIDE_FIT = """
X, y = np.random.default_rng(0).normal(size=(200, 50_000)), np.arange(200) % 4
model = dn.LinearDiscriminantAnalysis(shrinkage={!r})
print(timeit.timeit(lambda: model.fit(X, y), number=1))
"""
EMPTY_COLUMN = """
X, y = timing.make_rows(20_000, 64, 1_000)
model, gappy = dn.LinearDiscriminantAnalysis().fit(X, y).model_, np.where(np.arange(64), X, np.nan)
print(*timing.alternate([lambda: model.predict_proba(X), lambda: model.predict_proba(gappy)], 3))
"""
PROCESS = """
import pathlib, timeit, numpy as np, discrimen as dn, timing
{}
print(int(pathlib.Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024)
"""


def in_new_process(script):
    """The numbers that a script prints, then its peak memory in MB."""
    command = [sys.executable, "-c", PROCESS.format(script)]
    output = subprocess.check_output(command, cwd=Path(__file__).parent)
    return [float(number) for number in output.split()]


def temporary_share(call, X):
    """The peak of memory less what the call keeps (its output or its model), over the input's size."""
    call()
    tracemalloc.start()
    result = call()
    kept, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    del result
    return f"{(peak - kept) / X.nbytes:.1%}"


def memory_rows(folder):
    X, y = make_rows(1_000_000, 16, 8)
    np.save(folder / "X.npy", X)
    layouts = {
        "float64": X,
        "float32": X.astype(np.float32),
        "Fortran order": np.asfortranarray(X),
        "memory-mapped": np.load(folder / "X.npy", mmap_mode="r"),
    }
    for name, rows in layouts.items():
        models = [kind() for kind in KINDS.values()]
        calls = [call for m in models for call in (partial(m.fit, rows, y), partial(m.predict_proba, rows))]
        yield name, *(temporary_share(call, rows) for call in calls)
    X, y = make_rows(100_000, 768, 1_000)
    yield "100,000 x 768 x 1,000", temporary_share(partial(KINDS["LDA"]().fit, X, y), X), "", "", ""


def scaling_row():
    X, y = make_rows(10_000_000, 16, 8)
    for kind in KINDS.values():
        model = kind()
        for call in (lambda n, m=model: m.fit(X[:n], y[:n]), lambda n, m=model: m.predict_proba(X[:n])):
            small, large = alternate([partial(call, 10**6), partial(call, 10**7)], 3)
            yield f"{large / small:.1f}"


def gap_rows():
    rng = np.random.default_rng(0)
    for name, estimator, (n_rows, n_features, n_classes) in [
        ("LDA", KINDS["LDA"](), (100_000, 16, 8)),
        ("QDA", KINDS["QDA"](), (100_000, 16, 8)),
        ("QDA", KINDS["QDA"](), (5_000, 128, 10)),
        ("predictive LDA", KINDS["LDA"](predictive=True), (2_000, 384, 150)),
    ]:
        X, y = make_rows(n_rows, n_features, n_classes)
        model = estimator.fit(X, y).model_
        columns = np.arange(n_features)
        draws = rng.random(X.shape)
        masks = [False, columns == 0, columns % 2 == 0, draws < 0.05, draws < 0.1]
        complete, *others = alternate(
            [partial(model.predict_proba, np.where(m, np.nan, X)) for m in masks], 3
        )
        ratios = (f"{seconds / complete:.1f}x" for seconds in others)
        yield f"{name}, {n_rows:,} x {n_features} x {n_classes}", f"{1e3 * complete:.1f} ms", *ratios


def main():
    calls = [f"{name} {call}" for name in KINDS for call in ("fit", "predict_proba")]
    with tempfile.TemporaryDirectory() as folder:
        print_table(["temporary memory over the input", *calls], list(memory_rows(Path(folder))))
    print_table(["time", *calls], [["10,000,000 rows over 1,000,000", *scaling_row()]])
    gaps = ["one empty column", "half the columns empty", "5% of cells missing", "10% missing"]
    print_table(["predict_proba", "complete", *gaps], list(gap_rows()))
    complete, gappy, megabytes = in_new_process(EMPTY_COLUMN)
    print_table(
        ["predict_proba", "complete", gaps[0], "peak memory of the process"],
        [
            [
                "LDA, 20,000 x 64 x 1,000",
                f"{complete:.2f} s",
                f"{gappy / complete:.1f}x",
                f"{megabytes:.0f} MB",
            ]
        ],
    )
    wide = {shrinkage: in_new_process(WIDE_FIT.format(shrinkage)) for shrinkage in (0.1, "auto")}
    print_table(
        ["LDA on 200 x 50,000", "fit", "peak memory of the process"],
        [[f"shrinkage={key!r}", f"{seconds:.1f} s", f"{mb:.0f} MB"] for key, (seconds, mb) in wide.items()],
    )


if __name__ == "__main__":
    main()
