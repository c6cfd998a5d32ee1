"""The real tables that quality is measured on, and the measures."""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

SHARED = Path(__file__).parents[2] / "shared"
PANEL, TABLES = SHARED / "panel", SHARED / "tables"
FOLDS = StratifiedKFold(5, shuffle=True, random_state=0)


def read_tables(folder):
    for path in sorted(folder.glob("*.csv.gz")):
        table = pd.read_csv(path)
        labels = np.unique(table["class"], return_inverse=True)[1]
        yield path.name.split(".")[0], table.drop(columns="class"), labels


def logistic():
    return make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))


def log_loss(probabilities, y):
    return -np.log(probabilities[np.arange(len(y)), y].clip(1e-15)).mean()


def sure_and_wrong(probabilities, y):
    """How many claims are made with over 99%, and how many of those are wrong."""
    sure = probabilities.max(axis=1) > 0.99
    return sure.sum(), (probabilities.argmax(axis=1) != y)[sure].sum()
