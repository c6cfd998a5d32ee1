"""The arrays and data frames that the public functions are given."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from discrimen.data.arrays import as_real
from discrimen.data.cells import Cells, check_cells
from discrimen.data.coded import MISSING, Coded
from discrimen.data.columns.frames import Frame, has_names, names_of
from discrimen.data.features import Features, Subset
from discrimen.data.labels import label_array, read_labels
from discrimen.data.rows import Rows, read_weights
from discrimen.errors import InputError


def read_rows(X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> tuple[Rows, Features]:
    """The columns of X, missing values and all, with their labels."""
    cells, features = read_table(X)
    weights = read_weights(sample_weight, len(cells.numbers))
    features = features.with_target(y)
    return Rows(cells.numbers, read_labels(y), weights, cells.categories), features


def read_table(X: Any) -> tuple[Cells, Features]:
    if has_names(X):
        cells, features = read_training_frame(X)
    else:
        cells = Cells(as_real(X, "X"))
        if cells.numbers.ndim != 2:
            raise InputError(f"X has shape {cells.numbers.shape}. Give a 2d array of rows × features.")
        features = Features(cells.numbers.shape[1])
    check_cells(cells.numbers, range(len(cells.numbers)), allow_missing=True)
    return cells, features


def read_training_frame(X: Any, numbers_only: bool = False) -> tuple[Cells, Features]:
    """Decide the kinds of a data frame's columns, and read them. LDA and QDA take `numbers_only`."""
    header = names_of(X) or ()
    frame = Frame.of(X, header)
    if not frame.n_rows:
        raise InputError("X has no rows. Give one for each case.")
    names = header[frame.starts_with_row_numbers :]
    features = Features.of_kinds(frame.kinds(names, numbers_only))
    if len(names) < len(header) and not features.categorical:  # An array may then have every column.
        features = replace(features, subset=Subset(len(header), tuple(range(1, len(header)))))
    return features.cells_of(frame), features


def read_optional_labels(y: ArrayLike) -> Coded:
    """None, NaN, pandas' NA and a mask mean that a row has no label."""
    y = y.tolist() if isinstance(y, np.ma.MaskedArray) else y
    # As objects, a list's NaN is not turned into the text "nan".
    values = np.asarray(y, dtype=None if hasattr(y, "dtype") else object)
    if values.ndim != 1 or values.dtype.kind not in "fO":
        return read_labels(values)
    present = np.fromiter(map(_is_label, values.tolist()), bool, len(values))
    codes = np.full(len(values), MISSING, dtype=np.intp)
    levels, codes[present] = read_labels(values[present])
    return Coded(label_array(levels), codes)


def _is_label(value: object) -> bool:
    same = value == value
    return value is not None and isinstance(same, bool | np.bool_) and bool(same)
