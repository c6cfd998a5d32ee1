"""Memory, scaling, wide data and the cost of the first call."""

import os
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
FIRST_CALLS = """
import timeit, discrimen as dn, timing
X, y = timing.make_rows(1_000_000, 16, 8)
model = dn.{}()
print(timeit.timeit(lambda: model.fit(X, y), number=1))
print(timeit.timeit(lambda: model.predict_proba(X), number=1))
"""
WIDE_FIT = """
import pathlib, timeit, numpy as np, discrimen as dn
X, y = np.random.default_rng(0).normal(size=(200, 50_000)), np.arange(200) % 4
model = dn.LinearDiscriminantAnalysis(shrinkage={!r})
print(timeit.timeit(lambda: model.fit(X, y), number=1))
print(pathlib.Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
"""


def in_new_process(script, **environment):
    command = [sys.executable, "-c", script]
    output = subprocess.check_output(command, cwd=Path(__file__).parent, env=os.environ | environment)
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
            small, large = alternate([partial(call, 10**6), partial(call, 10**7)], 5)
            yield f"{large / small:.1f}"


def first_call_rows(folder):
    for name, environment in [
        ("NumPy path", {"DISCRIMEN_BACKEND": "numpy"}),
        ("compiled, uncached", {}),
        ("compiled, cached", {}),
    ]:
        seconds = [
            in_new_process(
                FIRST_CALLS.format(kind.__name__), NUMBA_CACHE_DIR=str(folder / key), **environment
            )
            for key, kind in KINDS.items()
        ]
        yield name, *(f"{value:.2f} s" for pair in seconds for value in pair)


def main():
    calls = [f"{name} {call}" for name in KINDS for call in ("fit", "predict_proba")]
    with tempfile.TemporaryDirectory() as folder:
        print_table(["temporary memory over the input", *calls], list(memory_rows(Path(folder))))
        print_table(["first call in a process", *calls], list(first_call_rows(Path(folder))))
    print_table(["time", *calls], [["10,000,000 rows over 1,000,000", *scaling_row()]])
    wide = {shrinkage: in_new_process(WIDE_FIT.format(shrinkage)) for shrinkage in (0.1, "auto")}
    print_table(
        ["LDA on 200 x 50,000", "fit", "peak memory of the process"],
        [
            [f"shrinkage={key!r}", f"{seconds:.1f} s", f"{kb / 1024:.0f} MB"]
            for key, (seconds, kb) in wide.items()
        ],
    )


if __name__ == "__main__":
    main()
