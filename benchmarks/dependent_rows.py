"""Copies and series: the automatic model's loss, and its validation beside the error on new rows."""

import warnings

import numpy as np
import pandas as pd
from real_data import PANEL, SHARED, TABLES, log_loss, logistic, read_tables
from scipy.signal import lfilter
from timing import print_table

import discrimen as dn

DRAWS, NEW_ROWS = 5, 10_000


def near_copies(rng):
    X, case = rng.normal(size=(200 + NEW_ROWS, 8)), rng.permutation(np.arange(400) // 2)
    y = (rng.logistic(size=len(X)) < 0.6 * X[:, 0]).astype(int)
    return X[case] + 0.01 * rng.normal(size=(400, 8)), y[case], X[200:], y[200:], None


def oversampled(rng):
    X = rng.normal(size=(300 + NEW_ROWS, 8))
    y = (rng.logistic(size=len(X)) < 0.6 * X[:, 0]).astype(int)
    case = rng.permutation(np.append(np.arange(300), rng.integers(300, size=300)))
    return X[case] + 0.02 * rng.normal(size=(600, 8)), y[case], X[300:], y[300:], None


def series(rng):
    """The class depends on one column, and on a hidden series that drifts as slowly."""
    walks = lfilter([(1 - 0.95**2) ** 0.5], [1, -0.95], rng.normal(size=(1_000 + NEW_ROWS, 9)), axis=0)
    X, y = walks[:, :8], (0.4 * walks[:, 0] + walks[:, 8] > 0).astype(int)
    return X[:1_000], y[:1_000], X[1_000:], y[1_000:], np.arange(1_000)


def errors(model, X, y, new, truth, time):
    return dn.cross_validate(model, X, y, time=time).evaluation.error_rate, 1 - model.score(new, truth)


def simulated(make):
    found = []
    for seed in range(DRAWS):
        X, y, new, truth, time = make(np.random.default_rng(seed))
        model, peer = dn.AutoDiscriminant().fit(X, y, time=time), logistic().fit(X, y)
        ratio = log_loss(model.predict_proba(new), truth) / log_loss(peer.predict_proba(new), truth)
        claimed, true = errors(model, X, y, new, truth, time)
        found.append([ratio, claimed, true, abs(claimed - true)])
    (ratio, claimed, true, _), (worst, _, _, gap) = np.median(found, axis=0), np.max(found, axis=0)
    return [make.__name__, f"{ratio:.2f}", f"{worst:.2f}", *(f"{x:.1%}" for x in (claimed, true, gap))]


def hotel():
    X = pd.read_csv(SHARED / "raw" / "hotel_guests.csv.gz")
    y, n, time = X.pop("class"), 3 * len(X) // 4, pd.to_datetime(X["arrival_date"])
    model = dn.AutoDiscriminant().fit(X[:n], y[:n], time=time[:n])
    claimed, true = errors(model, X[:n], y[:n], X[n:], y[n:], time[:n])
    return ["hotel_guests", "", "", *(f"{x:.1%}" for x in (claimed, true, abs(claimed - true)))]


def is_warned_of(X, y):
    with warnings.catch_warnings(record=True, action="always") as caught:
        dn.AutoDiscriminant(flexible=False).fit(X, y)
    return any("next to each other" in str(each.message) for each in caught)


if __name__ == "__main__":
    warnings.simplefilter("ignore", dn.DiscrimenWarning)
    print_table(
        ["rows", "loss over logistic: median", "worst", "error: validated", "on new rows", "largest gap"],
        [*map(simulated, (near_copies, oversampled, series)), hotel()],
    )
    tables = [*read_tables(PANEL), *read_tables(TABLES)]
    print(f"Of {len(tables)} tables, warned of:", [name for name, X, y in tables if is_warned_of(X, y)])
