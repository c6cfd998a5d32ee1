"""Repeated calls of fit and predict_proba, beside the peers and the hardware's limit."""

import platform
import re
import timeit
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import scipy.special
import sklearn
from limits import fma_peak, least_seconds, memory_bandwidth
from scalib.modeling import LdaAcc
from skl2onnx import to_onnx
from sklearn import discriminant_analysis as peer
from threadpoolctl import threadpool_info
from timing import SHAPES, alternate, make_rows, print_table, shape_text

import discrimen as dn
from discrimen.kernels.library import active
from discrimen.kernels.threads import thread_count

CELLS = ["LDA fit", "LDA predict_proba", "QDA fit", "QDA predict_proba"]
# These show whether round sizes are favoured, so they need no peers.
ODD_SHAPES = [(999_983, 17, 7), (200_003, 131, 11), (30_011, 761, 29)]
KINDS = {
    "LDA": (dn.LinearDiscriminantAnalysis, peer.LinearDiscriminantAnalysis, ["svd", "lsqr", "eigen"]),
    "QDA": (dn.QuadraticDiscriminantAnalysis, peer.QuadraticDiscriminantAnalysis, ["svd", "eigen"]),
}
# Idle BLAS and ONNX Runtime threads spin for about this long, and would slow whoever runs next.
PAUSE = 0.2
# A prediction whose limit is longer than this is timed on some of the rows, and scaled up.
LONGEST_LIMIT = 0.2


def once(call):
    return timeit.timeit(call, number=1)


def onnx_call(fitted, X):
    session = onnxruntime.InferenceSession(
        to_onnx(fitted, X[:1], options={"zipmap": False}).SerializeToString()
    )
    return lambda: session.run(["probabilities"], {"X": X})


def scalib_call(X, y):
    """SCALib takes 16-bit integers, and this times its accumulation alone."""
    traces = (1000 * X).astype(np.int16)
    labels = y.astype(np.uint16)[:, None]
    return lambda: LdaAcc(nc=int(y.max()) + 1, pois=[list(range(X.shape[1]))]).fit_u(traces, labels)


def measure_kind(name, X, y, scored, with_peers):
    """Seconds for (ours, scikit-learn, another peer) at fit, then at predict_proba on the `scored` rows."""
    our_kind, their_kind, solvers = KINDS[name]
    ours = our_kind()
    fits = [partial(ours.fit, X, y)]
    predictions = [partial(ours.predict_proba, scored)]
    if with_peers:
        rivals = [their_kind(solver=solver, tol=1e-12) for solver in solvers]
        theirs = min(rivals, key=lambda rival: once(partial(rival.fit, X, y)))
        np.testing.assert_allclose(fits[0]().predict_proba(X[:99]), theirs.predict_proba(X[:99]), atol=1e-8)
        fits += [partial(theirs.fit, X, y), *([scalib_call(X, y)] if name == "LDA" else [])]
        predictions += [partial(theirs.predict_proba, scored), onnx_call(theirs, scored)]
    yield alternate(fits, 3, PAUSE)
    yield [seconds * len(X) / len(scored) for seconds in alternate(predictions, 3, PAUSE)]


def measure_cells(peak, bandwidth):
    """The shape, the call, its limit and its times."""
    for shape in sorted(SHAPES + ODD_SHAPES, key=lambda shape: shape[1]):
        X, y = make_rows(*shape)
        limits = least_seconds(shape, peak, bandwidth)
        times = []
        for name, prediction_limit in zip(KINDS, limits[1::2], strict=True):
            scored = X[: round(len(X) * LONGEST_LIMIT / prediction_limit)]
            times += measure_kind(name, X, y, scored, with_peers=shape in SHAPES)
        for call, limit, own_times in zip(CELLS, limits, times, strict=True):
            yield shape_text(shape), call, limit, own_times


def cell_row(shape, call, limit, times):
    ours, *peers = times
    leads = [f"{seconds / ours:.1f}x" for seconds in peers]
    blanks = [""] * (2 - len(leads))
    return shape, call, f"{1e3 * ours:,.0f}", f"{1e3 * limit:,.0f}", f"{ours / limit:.1f}x", *leads, *blanks


def milliseconds(calls, loops=1):
    repeated = [partial(timeit.timeit, call, number=loops) for call in calls]
    return [1e3 * seconds / loops for seconds in alternate(repeated, 3, PAUSE)]


def fit_and_predict(kind, X, y):
    return kind().fit(X, y).predict(X)


def measure_others():
    X, y = make_rows(1_000_000, 16, 8)
    small = X[:150, :4].copy(), y[:150] % 3
    scores = X[:, :10].copy()

    def compare(what, ours, theirs, loops=1):
        mine, others = milliseconds([ours, theirs], loops)
        return what, f"{mine:.4g}", f"{others:.4g}", f"{others / mine:.1f}x"

    for name, (our_kind, their_kind, solvers) in KINDS.items():
        fits = [partial(their_kind(solver=solver).fit, *small) for solver in solvers]
        fastest = min(fits, key=lambda fit: timeit.timeit(fit, number=20))
        yield compare(f"{name}, 150-row fit", partial(our_kind().fit, *small), fastest, 50)
    calls = (partial(fit_and_predict, kind, *make_rows(200, 32, 2)) for kind in KINDS["LDA"][:2])
    yield compare("LDA, fit and predict on 200 x 32", *calls, 50)
    automatic = dn.AutoDiscriminant().fit(X, y)
    theirs = peer.QuadraticDiscriminantAnalysis().fit(X, y)
    calls = (partial(model.predict_proba, X[:200_000]) for model in (automatic, theirs))
    yield compare("automatic predict_proba on 200,000 rows, beside QDA", *calls)
    calls = partial(dn.posterior, scores), partial(scipy.special.softmax, scores, axis=1)
    yield compare("posterior, beside SciPy's softmax", *calls)


def single_rows():
    """A name, a model and one row for it."""
    X, y = make_rows(2_000, 16, 8)
    for name, (kind, *_) in KINDS.items():
        yield f"{name}, 16 features", kind().fit(X, y).model_, X[:1]
    penguins = pd.read_csv(Path(__file__).parent.parent / "examples" / "penguins.csv")
    features = penguins.drop(columns="species")
    model = dn.AutoDiscriminant().fit(features, penguins["species"]).model_
    row = features.head(1).assign(**{model.features[0]: np.nan})
    yield "automatic, penguins with text and a gap: data frame", model, row
    yield "the same as a dict", model, row.iloc[0].to_dict()
    for n_features, n_classes in [(384, 150), (128, 3_000)]:
        X, y = make_rows(10 * n_classes, n_features, n_classes)
        model = dn.LinearDiscriminantAnalysis(predictive=True).fit(X, y).model_
        name = f"predictive LDA, {n_features} features, {n_classes:,} classes"
        yield name, model, X[:1]
        yield "the same with a gap", model, np.where(np.arange(n_features), X[:1], np.nan)


def measure_single_rows():
    X, y = make_rows(2_000, 16, 8)
    yardstick = partial(peer.LinearDiscriminantAnalysis().fit(X, y).predict_proba, X[:1])
    for name, model, row in single_rows():
        ours, theirs = milliseconds([partial(model.predict_proba, row), yardstick], 200)
        yield name, f"{ours:.3f}", f"{ours / theirs:.2f}x"


def describe_machine(peak, bandwidth):
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    blas = {f"{p['internal_api']} {p['architecture']}" for p in threadpool_info() if "architecture" in p}
    return (
        f"{named[1] if named else platform.processor()}, {thread_count()} threads, "
        f"{active().name} kernels, BLAS {', '.join(blas)}, "
        f"scikit-learn {sklearn.__version__}, ONNX Runtime {onnxruntime.__version__}. "
        f"Measured limits: {peak / 1e9:.0f} Gflop/s and {bandwidth / 1e9:.0f} GB/s.\n"
    )


def main():
    peak = fma_peak()
    bandwidth = memory_bandwidth()
    print(describe_machine(peak, bandwidth), flush=True)
    cells = list(measure_cells(peak, bandwidth))
    header = ["shape", "call", "ours, ms", "limit, ms", "over the limit", "lead on scikit-learn"]
    print_table([*header, "lead on SCALib or ONNX Runtime"], [cell_row(*cell) for cell in cells])
    print_table(["call", "ours, ms", "peer, ms", "lead"], list(measure_others()))
    print_table(["one row", "ms", "over scikit-learn's LDA on an array"], list(measure_single_rows()))


if __name__ == "__main__":
    main()
