"""Labelled rows that took no part in a fit, from which calibration and prediction sets are learnt."""

from numpy.typing import ArrayLike

from discrimen.data.arrays import Floats, Indices, Labels
from discrimen.data.coded import MISSING, Coded
from discrimen.data.labels import find_labels, read_labels
from discrimen.errors import InputError, listing


def read_held_out_labels(y: ArrayLike, table: Floats, n_classes: int) -> Coded:
    labels = read_labels(y)
    if table.shape != (len(labels.codes), n_classes):
        raise InputError(
            f"The held-out table has shape {table.shape}. "
            f"Give a row for each of {len(labels.codes)} labels and a column for each of {n_classes} classes."
        )
    return labels


def true_columns(labels: Coded, classes: Labels, n_classes: int) -> Indices:
    """The column of each row's true class."""
    truth = labels.recode(find_labels(labels.levels, classes))
    if len(classes) != n_classes or (truth == MISSING).any():
        raise InputError(
            f"The held-out labels ({listing(labels.levels)}) do not fit the {n_classes} columns. "
            "Pass classes= with the class of each column."
        )
    return truth
