"""Class labels: reading them, and matching two sets of them by name."""

import numbers
import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from discrimen.errors import InputError, listing, warn
from discrimen.rows.arrays import Floats, Indices, Labels
from discrimen.rows.coded import MISSING, Coded, encode
from discrimen.rows.labelled import Labelled


def label_array(labels: Iterable[Any]) -> Labels:
    """An array of labels in which each keeps its type: 1 beside "refer" does not become "1"."""
    items = [label.item() if isinstance(label, np.generic) else label for label in labels]
    if len({type(item) for item in items}) == 1 and isinstance(items[0], str | int | float):
        return np.array(items)
    return np.fromiter(items, dtype=object, count=len(items))


def are_bulky(labels: Sequence[Any]) -> bool:
    """Whether an array of fixed-width text would be huge, since each label takes the room of the longest."""
    return len(labels) * max((len(str(label)) for label in labels), default=0) > 2**24


def read_labels(y: ArrayLike) -> Coded:
    """Code one class label per row, refusing missing values, mixed types and measurements."""
    values = np.asarray(y)
    if hasattr(y, "filled") and np.ma.is_masked(y):
        raise InputError("Some labels are masked. Leave out the unlabelled rows.")
    if isinstance(y, list | tuple) and values.dtype.kind == "U" and not all(isinstance(v, str) for v in y):
        values = np.array(y, dtype=object)  # NumPy would have spelled NaN and numbers as text
    if values.ndim != 1:
        raise InputError(f"The labels have shape {values.shape}. Give a 1d array with one label per row.")
    try:
        labels = encode(values)
    except TypeError:
        raise InputError(
            "The labels have missing values, or mix text and numbers. "
            "Leave out the unlabelled rows and give labels of one type."
        ) from None
    for level in labels.levels if labels.levels.dtype.kind in "fO" else ():
        if isinstance(level, numbers.Real) and not isinstance(level, numbers.Integral):
            _check_whole(float(level))
    return labels


def _check_whole(label: float) -> None:
    if not np.isfinite(label):
        raise InputError("The labels contain NaN or infinity. Leave out the unlabelled rows.")
    if not label.is_integer():
        raise InputError(
            f"Unknown label type: continuous. The target holds values such as {label:g}, so it is a "
            "measurement. Give class labels, for instance by cutting it into ranges."
        )


def label_text(label: object) -> str:
    """A label as a table would spell it, so that 1, 1.0 and "1" meet but "01" stays apart."""
    if isinstance(label, float | np.floating) and float(label).is_integer():
        return str(int(label))
    text = unicodedata.normalize("NFC", str(label))
    if text.startswith(("'+", "'-", "'=", "'@")):  # as a CSV file guards what would be taken for a formula
        return text[1:]
    return text.lower() if text in ("True", "TRUE", "False", "FALSE") else text


def find_labels(wanted: Iterable[Any], among: Iterable[Any]) -> Indices:
    """The position in `among` of each wanted label, or ``MISSING``."""
    wanted = list(wanted)
    exact = {label: i for i, label in enumerate(among)}
    if all(label in exact for label in wanted):
        return np.array([exact[label] for label in wanted], dtype=np.intp)
    spelled = {label_text(label): i for label, i in exact.items()}
    spelled = {without_point(text): i for text, i in spelled.items()} | spelled

    def find(label: Any) -> int:
        text = label_text(label)
        return spelled.get(text, spelled.get(without_point(text), MISSING))

    return np.array([exact[label] if label in exact else find(label) for label in wanted], dtype=np.intp)


def without_point(text: str) -> str:
    """pandas writes 1 as 1.0 once its column has a missing value."""
    return text[:-2] if text.endswith(".0") and re.fullmatch(r"-?\d+\.0", text) else text


def match_labels(classes: Sequence[Any] | Labels, given: Sequence[Any] | Labels, what: str) -> Indices:
    """The position in `given` of each class. The two must name the same classes, once each."""
    positions = find_labels(classes, given)
    absent = [label for label, position in zip(classes, positions, strict=True) if position == MISSING]
    used = set(positions.tolist())
    extra = [label for position, label in enumerate(given) if position not in used]
    if absent or extra or len(used) < len(positions):
        faults = [f"nothing for {listing(absent)}"] if absent else []
        faults += [f"unknown or repeated {listing(extra)}"] if extra else []
        raise InputError(
            f"The labels of {what} do not fit the classes: {'; '.join(faults) or 'a class is repeated'}. "
            f"Give exactly one entry for each of {listing(classes)}."
        )
    return positions


def column_names(table: object) -> Labels | None:
    """The labels of a data frame's columns, of a series, or of an array that carries them."""
    if isinstance(table, Labelled):
        return table.classes
    header = getattr(table, "column_names", getattr(table, "columns", None))
    if header is None and hasattr(table, "keys"):
        header = table.keys()
    return None if header is None else label_array(header)


def column_classes(
    table: object, classes: Iterable[Any] | None, n_classes: int, expected: Labels | None = None
) -> Labels | None:
    """The class of each column of scores or probabilities: `classes`, or the names that the table has.

    `expected` holds the labels that the caller will match by name, or by position if this gives None.
    """
    if classes is None and expected is not None and isinstance(table, Labelled):
        return _carried(table, expected)
    header = column_names(table)
    if classes is None:
        return header if header is None or expected is None else _unless_positions(header, expected)
    names = label_array(classes)
    if len(names) != n_classes or len(set(names.tolist())) != n_classes:
        raise InputError(f"classes must name each of the {n_classes} columns once, but is {listing(names)}.")
    if header is None:
        return names
    found = find_labels(names, header)
    if MISSING not in found and (found != np.arange(n_classes)).any():
        raise InputError(
            f"classes is {listing(names)} but the columns are {listing(header)}. Leave classes out."
        )
    return names


def _unless_positions(header: Labels, expected: Labels) -> Labels | None:
    """A frame's default numbers give way to as many other labels, such as 1 and 2."""
    if not are_positions(header) or len(expected) != len(header):
        return header
    is_among = find_labels(expected, header) != MISSING
    if is_among.all():
        return header
    if is_among.any():
        _warn_of_sorted_order(header, f"are not the classes {listing(expected)}")
    return None


def _carried(table: Labelled, expected: Labels) -> Labels | None:
    """The labels that an array carries, if they can be matched. Falling back on positions gets a warning."""
    names = table.classes
    original = table.original_classes
    if names is not None and (find_labels(names, expected) != MISSING).any():
        return names
    if original is not None and not np.array_equal(find_labels(original, expected), np.arange(len(original))):
        why = "have been changed since" if names is None else f"are not the classes {listing(expected)}"
        _warn_of_sorted_order(original, why)
    return None


def _warn_of_sorted_order(names: Labels, why: str) -> None:
    warn(
        f"The columns were named {listing(names)}, but {why}, so they are taken for the classes in "
        "sorted order. Pass classes= with the class of each column."
    )


def with_column_names(values: Floats, table: object) -> Floats:
    """`values`, carrying the names of the columns of `table`."""
    names = column_names(table)
    if names is None or are_positions(names) or len(names) != values.shape[-1]:
        return values
    return Labelled.of(values, names)


def are_positions(names: Labels) -> bool:
    """Whether they are a frame's default numbers, which name nothing."""
    return bool(names.tolist() == list(range(len(names))))
