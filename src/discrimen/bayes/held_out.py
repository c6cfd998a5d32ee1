"""Labelled rows that took no part in a fit, from which calibration and prediction sets are learnt."""

from collections.abc import Iterable
from typing import Any

from discrimen.errors import InputError, RowError, listing
from discrimen.rows.arrays import Floats, Indices, Labels, Mask
from discrimen.rows.coded import MISSING, Coded
from discrimen.rows.labels import column_classes, find_labels


def check_held_out_shape(table: Floats, labels: Coded, n_classes: int) -> None:
    if table.shape != (len(labels.codes), n_classes):
        raise InputError(
            f"The held-out table has shape {table.shape}. "
            f"Give a row for each of {len(labels.codes)} labels and a column for each of {n_classes} classes."
        )


def true_columns(labels: Coded, classes: Labels, n_classes: int) -> Indices:
    """The column of each row's true class."""
    truth = labels.recode(find_labels(labels.levels, classes))
    if len(classes) != n_classes or (truth == MISSING).any():
        raise InputError(
            f"The held-out labels ({listing(labels.levels)}) do not fit the {n_classes} columns. "
            "Pass classes= with the class of each column."
        )
    return truth


def true_positions(labels: Coded, classes: Labels, needed: Mask | bool = True) -> Indices:
    """The same where the classes are known, so that a label which is none of them is its row's fault."""
    truth = labels.recode(find_labels(labels.levels, classes))
    if (faulty := (truth == MISSING) & needed).any():
        row = int(faulty.argmax())
        code = labels.codes[row]
        found = "no label" if code == MISSING else f"the label {listing([labels.levels[code]])}"
        raise RowError(
            row, f"has {found}, and the classes are {listing(classes)}. Correct or remove the row."
        )
    return truth


def pair_classes(classes: Iterable[Any] | None, labels: Labels) -> Labels:
    """The two classes behind a single column, which is about the second."""
    names = labels if classes is None else column_classes(None, classes, 2)
    assert names is not None
    if len(names) != 2:
        raise InputError(
            f"A single column is for the second of two classes, but the labels are {listing(labels)}. "
            "Give a column for each class, or pass classes= with the two."
        )
    return names
