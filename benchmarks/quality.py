"""The quality of AutoDiscriminant's probabilities on the data panel, beside scikit-learn's models."""

import statistics
import sys
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis as LDA
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis as QDA
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from timing import alternate, make_rows, print_table

from discrimen import AutoDiscriminant

PANEL = Path(__file__).parents[2] / "shared" / "panel"
WIDE = ["khan", "nci60"]
FOLDS = StratifiedKFold(5, shuffle=True, random_state=0)
OTHER_GAUSSIANS = [
    LDA(solver="lsqr", shrinkage="auto"),
    QDA(),
    QDA(solver="eigen", shrinkage="auto"),
    GaussianNB(),
]


def held_out(model, X, y):
    return cross_val_predict(model, X, y, cv=FOLDS, method="predict_proba")


def log_loss(probabilities, y):
    return -np.log(probabilities[np.arange(len(y)), y].clip(1e-15)).mean()


def peer_loss(model, X, y):
    try:
        return log_loss(held_out(model, X, y), y)
    except ValueError:  # scikit-learn's QDA refuses many of the sets
        return np.nan


def fit_time_ratio(X, y, repeats):
    # These settings change none of the work of scikit-learn's QDA, and keep it from refusing any set.
    models = AutoDiscriminant(), QDA(tol=0, reg_param=1e-9)
    ours, theirs = alternate([partial(model.fit, X, y) for model in models], repeats)
    return ours / theirs


def measure(path):
    table = pd.read_csv(path)
    X, y = table.drop(columns="class").to_numpy(float), np.unique(table["class"], return_inverse=True)[1]
    name, ours = path.name.split(".")[0], held_out(AutoDiscriminant(), X, y)
    sure = ours.max(axis=1) > 0.99
    row = {
        "set": name,
        "auto": log_loss(ours, y),
        "LDA": peer_loss(LDA(), X, y),
        "logistic": peer_loss(make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000)), X, y),
        "sure": sure.sum(),
        "sure and wrong": (ours.argmax(axis=1) != y)[sure].sum(),
    }
    if name not in WIDE:
        gappy = np.where(np.random.default_rng(0).random(X.shape) < 0.1, np.nan, X)
        row["best Gaussian"] = np.nanmin([row["LDA"], *(peer_loss(model, X, y) for model in OTHER_GAUSSIANS)])
        row["gaps: auto"] = log_loss(held_out(AutoDiscriminant(), gappy, y), y)
        row["gaps: imputed"] = log_loss(
            held_out(make_pipeline(SimpleImputer(), AutoDiscriminant()), gappy, y), y
        )
        row["fit time"] = fit_time_ratio(X, y, repeats=7)
    print(name, file=sys.stderr)
    return row


def noise_loss():
    losses = []
    for seed in range(30):
        rng = np.random.default_rng(seed)
        model = AutoDiscriminant().fit(rng.normal(size=(40, 2000)), np.arange(40) % 2)
        losses.append(log_loss(model.predict_proba(rng.normal(size=(400, 2000))), np.arange(400) % 2))
    return statistics.mean(losses)


def main():
    warnings.simplefilter("ignore")
    sets = pd.DataFrame(map(measure, sorted(PANEL.glob("*.csv.gz")))).set_index("set")
    narrow = sets.drop(index=WIDE)

    def ratios(ours, theirs):
        return (narrow[ours] + 0.01) / (narrow[theirs] + 0.01)

    def ratio(ours, theirs):
        return f"{statistics.geometric_mean(ratios(ours, theirs)):.3f}"

    columns = ["auto", "best Gaussian", "LDA", "logistic", "gaps: auto", "gaps: imputed"]
    losses = sets[columns].map(lambda loss: "" if np.isnan(loss) else f"{loss:.3f}")
    print_table(["set", *columns], losses.reset_index().to_numpy().tolist())
    worst, wrong, sure = ratios("auto", "LDA"), sets["sure and wrong"].sum(), sets["sure"].sum()
    print_table(
        ["measure", "result", "target"],
        [
            ["log loss over the best Gaussian", ratio("auto", "best Gaussian"), "0.70"],
            ["over logistic regression", ratio("auto", "logistic"), "0.62"],
            ["over default LDA", ratio("auto", "LDA"), "0.58"],
            ["worst set over default LDA", f"{worst.max():.3f} ({worst.idxmax()})", "1.2"],
            ["sets that fail", int(sets["auto"].isna().sum()), "0"],
            ["wrong among predictions over 99%", f"{wrong / sure:.2%} ({wrong} of {sure:,})", "0.4%"],
            ["pure noise, 40 x 2,000", f"{noise_loss():.3f}", "0.78"],
            ["10% gaps, over mean imputation", ratio("gaps: auto", "gaps: imputed"), "below 1"],
            ["median fit time over QDA's", f"{narrow['fit time'].median():.1f}", "25"],
            ["fit time at 1,000,000 x 16 x 8", f"{fit_time_ratio(*make_rows(10**6, 16, 8), 5):.2f}", "3"],
        ],
    )


if __name__ == "__main__":
    main()
