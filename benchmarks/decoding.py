"""Decoding beside MNE with scikit-learn, the permutation test's false alarms, and one-row `partial_fit`.

Name the parts to run: speed, alarms, rows. By default all run.
"""

import sys
from functools import partial

import numpy as np
from scipy.stats import binomtest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import KFold, LeaveOneOut, StratifiedKFold
from timing import alternate, print_table

import discrimen as dn


def make_epochs(n_trials=200, n_channels=64, n_times=100):
    """Correlated channels, with a response in the middle that differs between two classes."""
    rng = np.random.default_rng(0)
    y = np.arange(n_trials) % 2
    mixing = np.eye(n_channels) + rng.normal(size=(n_channels, n_channels)) / n_channels**0.5
    X = mixing @ rng.normal(size=(n_trials, n_channels, n_times))
    response = np.exp(-(np.linspace(-4, 4, n_times) ** 2))
    X[y == 1] += 0.3 * np.outer(rng.normal(size=n_channels), response)
    return X, y


def speed():
    import mne
    from mne.decoding import GeneralizingEstimator, SlidingEstimator, cross_val_multiscore

    mne.set_log_level("error")
    X, y = make_epochs()
    cv = StratifiedKFold(5)
    lda = LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto")
    lines = []
    for name, kind in (("sliding", SlidingEstimator), ("generalising", GeneralizingEstimator)):
        theirs = partial(cross_val_multiscore, kind(lda, scoring="roc_auc"), X, y, cv=cv)
        ours = partial(dn.decode, X, y, cv=cv, generalize=kind is GeneralizingEstimator)
        (their_time,) = alternate([theirs], 1)
        (our_time,) = alternate([ours], 9, pause=0.2)
        lines.append([name, f"{their_time:.2f} s", f"{our_time:.3f} s", f"{their_time / our_time:.0f}"])
    print_table(["200 trials × 64 channels × 100 times", "MNE", "ours", "times as fast"], lines)

    plain, tested = alternate([partial(dn.decode, X, y, permutations=n) for n in (0, 1000)], 3, pause=0.2)
    line = [f"{plain:.3f} s", f"{tested:.3f} s", f"{tested / plain:.1f}"]
    print_table(["one run", "with 1,000 permutations", "ratio"], [line])


def null_designs(rng):
    """Rows that say nothing of their class, in ways that could mislead a test."""
    X = rng.normal(size=(48, 6, 8)).cumsum(axis=2)
    y = np.arange(48) % 2
    people = np.arange(48) // 4
    with_people = X + 3 * rng.normal(size=(12, 6, 1))[people]
    # Each person has mostly one class, so a person's offset predicts it.
    mostly = (people + (np.arange(48) % 4 == 0)) % 2
    return {
        "two classes": (X, y, {}),
        "three unequal classes": (X, np.repeat([0, 1, 2], [30, 12, 6]), {}),
        "more features than rows": (rng.normal(size=(20, 40, 4)), y[:20], {}),
        "each row twice": (X[np.arange(48) // 2], np.arange(48) // 2 % 2, {}),
        "a class for each person": (with_people, people % 2, {"groups": people}),
        "classes within people": (with_people, mostly, {"groups": people}),
        "the same, with people in every fold": (
            with_people,
            mostly,
            {"groups": people, "cv": list(KFold(4, shuffle=True, random_state=0).split(X))},
        ),
        "sorted classes, StratifiedKFold": (X, np.sort(y), {"cv": StratifiedKFold(8)}),
        "sorted classes, KFold": (X, np.sort(y), {"cv": KFold(4)}),
        "leave one out": (X[:12], y[:12], {"cv": LeaveOneOut()}),
    }


def alarms(n_studies=2000):
    rng = np.random.default_rng(0)
    counts = {}
    for study in range(n_studies):
        for name, (X, y, options) in null_designs(rng).items():
            found = dn.decode(X, y, permutations=99, random_state=study, **options)
            counts[name] = counts.get(name, 0) + int(found.p_values.min() <= 0.05)
    lines = []
    for name, count in counts.items():
        low, high = binomtest(count, n_studies).proportion_ci()
        lines.append([name, f"{count / n_studies:.1%}", f"{low:.1%} to {high:.1%}"])
    print_table([f"{n_studies:,} studies without an effect", "any slice at 5%", "95% interval"], lines)


def rows(n_rows=3000, n_features=384, n_classes=150):
    """At the size of sentence embeddings. Our time includes building the model and using it once."""
    rng = np.random.default_rng(0)
    y = rng.integers(n_classes, size=n_rows)
    X = rng.normal(size=(n_rows, n_features)) + rng.normal(size=(n_classes, n_features))[y]
    X = X.astype(np.float32)

    def rank_one_updates():
        counts = np.zeros(n_classes)
        means = np.zeros((n_classes, n_features), X.dtype)
        scatter = np.zeros((n_features, n_features), X.dtype)
        for row, k in zip(X, y, strict=True):
            step = row - means[k]
            counts[k] += 1
            means[k] += step / counts[k]
            scatter += np.outer(step, row - means[k])

    def ours():
        lda = dn.LinearDiscriminantAnalysis(shrinkage=0.1)
        for i in range(n_rows):
            lda.partial_fit(X[i : i + 1], y[i : i + 1])
        lda.predict(X[:1])

    their_time, our_time = alternate([rank_one_updates, ours], 3)
    line = [f"{their_time:.2f} s", f"{our_time:.2f} s", f"{our_time / their_time:.2f}"]
    print_table([f"{n_rows:,} rank-one updates in NumPy", "partial_fit", "ratio"], [line])


if __name__ == "__main__":
    parts = {"speed": speed, "alarms": alarms, "rows": rows}
    for part in sys.argv[1:] or parts:
        parts[part]()
