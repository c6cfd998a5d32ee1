"""The automatic model on spoiled tables, each beside its tidy twin. Losses are means over several draws."""

import warnings

import numpy as np
import pandas as pd
from real_data import PANEL, log_loss, logistic, read_tables, sure_and_wrong
from timing import print_table

from discrimen import AutoDiscriminant

DRAWS = 5
NEW_ROWS = 4_000


def classes(rng, n_rows, n_features=6):
    """Training and new rows of three overlapping normal classes with correlated columns."""
    y = rng.integers(3, size=n_rows + NEW_ROWS)
    mixing = np.eye(n_features) + 0.25 * rng.normal(size=(n_features, n_features))
    X = (rng.normal(size=(len(y), n_features)) + 0.9 * rng.normal(size=(3, n_features))[y]) @ mixing
    return X[:n_rows], y[:n_rows], X[n_rows:], y[n_rows:]


def loss(X, y, new, truth, **given):
    return log_loss(AutoDiscriminant().fit(X, y, **given).predict_proba(new), truth)


def spoiled(X, rows, value):
    X = X.copy()
    X[rows, 0] = value
    return X


def empty_in_one_class(rng):
    X, y, new, truth = classes(rng, 1_500)
    return loss(spoiled(X, y == 2, np.nan), y, new, truth), loss(X[:, 1:], y, new[:, 1:], truth)


def one_cell_of_999999(rng):
    X, y, new, truth = classes(rng, 20_000)
    return loss(spoiled(X, 77, 999_999), y, new, truth), loss(X, y, new, truth)


def minus_999_in_2_percent(rng):
    X, y, new, truth = classes(rng, 2_000)
    coded, coded_new = (spoiled(rows, rng.random(len(rows)) < 0.02, -999) for rows in (X, new))
    return loss(coded, y, coded_new, truth), loss(X, y, new, truth)


def a_slipped_decimal_in_new_rows(rng):
    X, y, new, truth = classes(rng, 1_000)
    model = AutoDiscriminant().fit(X + 10, y)
    slipped, gappy = (spoiled(new + 10, slice(None), value) for value in (10 * (new[:, 0] + 10), np.nan))
    return log_loss(model.predict_proba(slipped), truth), log_loss(model.predict_proba(gappy), truth)


def three_columns_99_percent_empty(rng):
    X, y, new, truth = classes(rng, 5_000, 9)
    sparse = np.where((rng.random(X.shape) < 0.99) & (np.arange(9) < 3), np.nan, X)
    return loss(sparse, y, new, truth), loss(X[:, 3:], y, new[:, 3:], truth)


def noise(rng, n_rows=60):
    return (
        rng.normal(size=(n_rows, 20)),
        np.arange(n_rows) % 2,
        rng.normal(size=(400, 20)),
        np.arange(400) % 2,
    )


def noise_with_each_row_5_times(rng):
    X, y, new, truth = noise(rng)
    return loss(X.repeat(5, axis=0), y.repeat(5), new, truth), loss(X, y, new, truth)


def noise_with_weights_of_100(rng):
    X, y, new, truth = noise(rng)
    return loss(X, y, new, truth, sample_weight=np.full(len(y), 100)), loss(X, y, new, truth)


def noise_with_10_rows_per_group(rng):
    X, y, new, truth = noise(rng)
    groups = np.arange(len(y)).repeat(10)
    visits = X[groups] + 0.3 * rng.normal(size=(len(groups), X.shape[1]))
    return loss(visits, y[groups], new, truth, groups=groups), loss(X, y, new, truth)


def eight_copies_of_a_weak_category(rng):
    y = rng.integers(3, size=2_000 + NEW_ROWS)
    strong, weak = (
        np.where(rng.random(len(y)) < hit, y, rng.integers(3, size=len(y))) for hit in (0.85, 0.4)
    )
    tables = (
        pd.DataFrame({"strong": strong} | {f"weak {j}": weak for j in range(copies)}, dtype="category")
        for copies in (8, 1)
    )
    return tuple(loss(table[:2_000], y[:2_000], table[2_000:], y[2_000:]) for table in tables)


def rate_given_a_gap():
    rng = np.random.default_rng(0)
    y = (rng.random(24_000) < 0.4).astype(int)
    X = rng.normal(size=(len(y), 4)) + 0.3 * y[:, None]
    gappy = rng.random(len(y)) < np.where(y, 0.4, 0.2)
    X = spoiled(X, gappy, np.nan)
    new = gappy & (np.arange(len(y)) >= 4_000)
    return AutoDiscriminant().fit(X[:4_000], y[:4_000]).predict_proba(X[new])[:, 1].mean(), y[new].mean()


def five_rows_per_class():
    ratios, claims = [], np.zeros(2, int)
    for _, X, y in read_tables(PANEL):
        if X.shape[1] > len(X) or np.bincount(y).min() < 8:
            continue
        losses = np.zeros(2)
        for seed in range(DRAWS):
            order = np.random.default_rng(seed).permutation(len(y))
            train = np.concatenate([order[y[order] == k][:5] for k in np.unique(y)])
            new = order[~np.isin(order, train)][:1_000]
            ours, theirs = (
                model.fit(X.iloc[train], y[train]).predict_proba(X.iloc[new])
                for model in (AutoDiscriminant(), logistic())
            )
            losses += log_loss(ours, y[new]), log_loss(theirs, y[new])
            claims += sure_and_wrong(ours, y[new])
        ratios.append((losses[0] / DRAWS + 0.01) / (losses[1] / DRAWS + 0.01))
    return np.exp(np.log(ratios).mean()), *claims, len(ratios)


CASES = [
    empty_in_one_class,
    one_cell_of_999999,
    minus_999_in_2_percent,
    a_slipped_decimal_in_new_rows,
    three_columns_99_percent_empty,
    noise_with_each_row_5_times,
    noise_with_weights_of_100,
    noise_with_10_rows_per_group,
    eight_copies_of_a_weak_category,
]


def main():
    warnings.simplefilter("ignore")
    lines = []
    for case in CASES:
        untidy, tidy = np.mean([case(np.random.default_rng(seed)) for seed in range(DRAWS)], axis=0)
        lines.append(
            [case.__name__.replace("_", " "), f"{untidy:.3f}", f"{tidy:.3f}", f"{untidy / tidy:.3f}"]
        )
    print_table(["table", "log loss", "of its twin", "ratio"], lines)
    print(
        "Given a telling gap, the stated rate is {:.1%} and the true one {:.1%}.".format(*rate_given_a_gap())
    )
    ratio, sure, wrong, n_sets = five_rows_per_class()
    print(
        f"With 5 rows per class, on {n_sets} sets: {ratio:.3f} times logistic regression's log loss; "
        f"{wrong} of {sure:,} claims over 99% are wrong."
    )


if __name__ == "__main__":
    main()
