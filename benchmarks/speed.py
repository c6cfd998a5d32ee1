"""Warm fit and predict_proba beside the peers and the hardware's limit. Pass --chart FILE to draw them."""

import argparse
import platform
import re
import timeit
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime
import scipy.special
import sklearn
from limits import fma_peak, memory_bandwidth
from matplotlib.figure import Figure
from scalib.modeling import LdaAcc
from skl2onnx import to_onnx
from sklearn import discriminant_analysis as peer
from threadpoolctl import threadpool_info
from timing import alternate, make_rows, print_table

import discrimen as dn
from discrimen.kernels.threads import thread_count

CELLS = ["LDA fit", "LDA predict_proba", "QDA fit", "QDA predict_proba"]
# Each shape has its odd neighbour, and the ratios over scikit-learn that both aim for.
TARGETS = {
    ((1_000_000, 16, 8), (999_983, 17, 7)): (15, 6, 10, 18),
    ((200_000, 128, 10), (200_003, 131, 11)): (6, 3, 6, 8),
    ((30_000, 768, 30), (30_011, 761, 29)): (4, 3, 6, 2.5),
}
KINDS = {
    "LDA": (dn.LinearDiscriminantAnalysis, peer.LinearDiscriminantAnalysis, ["svd", "lsqr", "eigen"]),
    "QDA": (dn.QuadraticDiscriminantAnalysis, peer.QuadraticDiscriminantAnalysis, ["svd", "eigen"]),
}
# Idle BLAS and ONNX Runtime threads spin for about this long, and would slow whoever runs next.
PAUSE = 0.25


def once(call):
    return timeit.timeit(call, number=1)


def onnx_call(fitted, X):
    session = onnxruntime.InferenceSession(
        to_onnx(fitted, X[:1], options={"zipmap": False}).SerializeToString()
    )
    return lambda: session.run(["probabilities"], {"X": X})


def scalib_call(X, y):
    """SCALib takes 16-bit integers, and this times its accumulation alone."""
    traces, labels = (1000 * X).astype(np.int16), y.astype(np.uint16)[:, None]
    return lambda: LdaAcc(nc=int(y.max()) + 1, pois=[list(range(X.shape[1]))]).fit_u(traces, labels)


def measure_kind(name, X, y):
    """Seconds for (ours, scikit-learn, another peer) at fit, then at predict_proba."""
    our_kind, their_kind, solvers = KINDS[name]
    ours, rivals = our_kind(), [their_kind(solver=solver, tol=1e-12) for solver in solvers]
    theirs = min(rivals, key=lambda rival: once(lambda: rival.fit(X, y)))
    fits = [lambda: ours.fit(X, y), lambda: theirs.fit(X, y)]
    yield alternate([*fits, scalib_call(X, y)] if name == "LDA" else fits, 5, PAUSE)
    np.testing.assert_allclose(ours.predict_proba(X[:999]), theirs.predict_proba(X[:999]), atol=1e-8)
    calls = [lambda: ours.predict_proba(X), lambda: theirs.predict_proba(X), onnx_call(theirs, X)]
    yield alternate(calls, 7 if name == "LDA" else 3, PAUSE)


def least_seconds(shape, peak, bandwidth):
    """For each cell, the larger of the time to move its bytes and to do its multiply-adds."""
    n, p, k = shape
    fit = max(8 * n * (p + 1) / bandwidth, n * p * (p + 1) / peak)
    traffic = 8 * n * (p + k) / bandwidth
    return fit, max(traffic, 2 * n * p * k / peak), fit, max(traffic, n * k * p * (p + 3) / peak)


def measure_cells(peak, bandwidth):
    for shapes, targets in TARGETS.items():
        for shape in shapes:
            X, y = make_rows(*shape)
            times = [seconds for name in KINDS for seconds in measure_kind(name, X, y)]
            label = "{:,} x {} x {}".format(*shape)
            yield from zip(
                [label] * 4, CELLS, targets, least_seconds(shape, peak, bandwidth), times, strict=True
            )


def measure_others():
    X, y = make_rows(1_000_000, 16, 8)
    row, small, scores = X[:1], (X[:150, :4].copy(), y[:150] % 3), X[:, :10].copy()

    def compare(what, target, ours, theirs, loops=1):
        calls = [lambda call=call: timeit.timeit(call, number=loops) for call in (ours, theirs)]
        mine, others = (seconds / loops for seconds in alternate(calls, 5, PAUSE))
        return what, f"{1e3 * mine:.3g}", f"{1e3 * others:.3g}", f"{others / mine:.1f}x", f"{target}x"

    for name, (our_kind, their_kind, solvers) in KINDS.items():
        model, theirs = our_kind().fit(X, y).model_, their_kind().fit(X[:9999], y[:9999])
        yield compare(
            f"{name}, one row",
            8,
            partial(model.predict_proba, row),
            partial(theirs.predict_proba, row),
            10_000,
        )
        fits = [partial(their_kind(solver=solver).fit, *small) for solver in solvers]
        fastest = min(fits, key=lambda fit: timeit.timeit(fit, number=100))
        yield compare(f"{name}, 150-row fit", 1, partial(our_kind().fit, *small), fastest, 200)
    automatic = dn.AutoDiscriminant().fit(X, y)
    yield compare(
        "automatic predict_proba, beside QDA",
        1,
        partial(automatic.predict_proba, X),
        partial(theirs.predict_proba, X),
    )
    yield compare(
        "posterior, beside SciPy's softmax",
        4,
        partial(dn.posterior, scores),
        partial(scipy.special.softmax, scores, axis=1),
    )


def describe_machine(peak, bandwidth):
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    blas = {f"{p['internal_api']} {p['architecture']}" for p in threadpool_info() if "architecture" in p}
    return (
        f"{named[1] if named else platform.processor()}, {thread_count()} threads, BLAS {', '.join(blas)}, "
        f"scikit-learn {sklearn.__version__}, ONNX Runtime {onnxruntime.__version__}. "
        f"Measured limits: {peak / 1e9:.0f} Gflop/s and {bandwidth / 1e9:.0f} GB/s.\n"
    )


def draw(cells, path):
    figure = Figure(figsize=(9, 2.8), layout="constrained")
    round_shapes = [cells[start : start + 4] for start in range(0, len(cells), 8)]
    for axes, group in zip(figure.subplots(1, 3, sharex=True, sharey=True), round_shapes, strict=True):
        ratios = [times[1] / times[0] for *_, times in group]
        axes.bar_label(axes.barh(CELLS, ratios, color="#0072B2"), fmt="%.1fx", padding=3)
        axes.set(title=group[0][0], yinverted=True, xmargin=0.18)
        axes.spines[["top", "right"]].set_visible(False)
    figure.supxlabel(
        "times as fast as scikit-learn's fastest solver (rows x features x classes)", size="medium"
    )
    figure.savefig(path, dpi=110)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--chart")
    chart, peak, bandwidth = parser.parse_args().chart, fma_peak(), memory_bandwidth()
    print(describe_machine(peak, bandwidth), flush=True)
    cells, rows = list(measure_cells(peak, bandwidth)), []
    for shape, cell, target, limit, (ours, theirs, *other) in cells:
        ratio = f"{theirs / ours:.1f}x" if theirs / ours >= target else f"**{theirs / ours:.1f}x**"
        milliseconds = [f"{1e3 * seconds:,.0f}" for seconds in (ours, limit, theirs)]
        rows.append(
            [shape, cell, *milliseconds, ratio, f"{target}x", f"{other[0] / ours:.1f}x" if other else ""]
        )
    header = [
        "shape",
        "call",
        "ours, ms",
        "limit, ms",
        "scikit-learn, ms",
        "ratio",
        "aim",
        "over SCALib or ONNX Runtime",
    ]
    print_table(header, rows)
    print_table(["call", "ours, ms", "peer, ms", "ratio", "aim"], list(measure_others()))
    if chart:
        draw(cells, chart)


if __name__ == "__main__":
    main()
