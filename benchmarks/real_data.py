"""The real tables that quality is measured on, and the measures."""

import statistics
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

SHARED = Path(__file__).parents[2] / "shared"
PANEL = SHARED / "panel"
TABLES = SHARED / "tables"
MORE_TABLES = SHARED / "more-tables"
FOLDS = StratifiedKFold(5, shuffle=True, random_state=0)


def read_tables(folder):
    for path in sorted(folder.glob("*.csv.gz")):
        table = pd.read_csv(path)
        labels = np.unique(table["class"], return_inverse=True)[1]
        yield path.name.split(".")[0], table.drop(columns="class"), labels


def logistic():
    return make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))


def stopped_boosting(X, y, new):
    """Probabilities for new rows from histogram boosting with early stopping.

    It takes at most 255 levels of a category, so it gets the commonest.
    """
    for name in X.select_dtypes(exclude="number"):
        levels = X[name].value_counts().index[:255]
        X = X.assign(**{name: pd.Categorical(X[name].where(X[name].isin(levels)), levels)})
        new = new.assign(**{name: pd.Categorical(new[name].where(new[name].isin(levels)), levels)})
    filled = X.columns[X.notna().any()]
    # Its validation rows must be enough to have every class.
    n_validation = max(len(y) // 10, y.max() + 1)
    model = HistGradientBoostingClassifier(
        early_stopping=True, validation_fraction=n_validation, random_state=0
    )
    return model.fit(X[filled], y).predict_proba(new[filled])


def over(ours, theirs):
    """The geometric mean of the tables' ratios of losses, and the worst with its table's name."""
    ratios = (ours + 0.01) / (theirs + 0.01)
    return f"{statistics.geometric_mean(ratios):.3f}", f"{ratios.max():.3f} ({ratios.idxmax()})"


def log_loss(probabilities, y):
    return -np.log(probabilities[np.arange(len(y)), y].clip(1e-15)).mean()


def sure_and_wrong(probabilities, y):
    """How many claims are made with over 99%, and how many of those are wrong."""
    sure = probabilities.max(axis=1) > 0.99
    return sure.sum(), (probabilities.argmax(axis=1) != y)[sure].sum()
