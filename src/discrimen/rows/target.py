"""What a column really holds: classes, integers, a measurement or a count of the rows."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from discrimen.errors import InputError, listing
from discrimen.rows.arrays import Floats, Indices, Labels
from discrimen.rows.coded import MISSING, Coded
from discrimen.rows.labels import find_labels, label_text
from discrimen.rows.limits import FEW_CLASSES, check_not_identifier, check_size, declare_classes

_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_NUMBER = re.compile(r"[+-]?[0-9]*[.,]?[0-9]+([eE][+-]?[0-9]+)?")
_RARE_SHARE = 0.05


def are_integers(labels: Coded) -> bool:
    """Whether each label is spelled as Python spells an integer, so that converting it loses nothing."""
    return all(map(_INTEGER.fullmatch, labels.levels))


def as_integers(labels: Coded) -> Coded:
    levels, positions = np.unique(labels.levels.astype(np.int64), return_inverse=True)
    return Coded(levels, labels.recode(positions))


def is_categorical(y: object) -> bool:
    """Whether the labels have pandas' or Polars' categorical type, which declares that they are classes."""
    return type(getattr(y, "dtype", None)).__name__ in ("CategoricalDtype", "Categorical", "Enum")


def class_order(y: Any) -> tuple[str, ...]:
    """The classes of an ordered categorical of pandas, Polars or Arrow, as text. Empty for other labels."""
    kind = getattr(y, "dtype", getattr(y, "type", None))
    if type(kind).__name__ != "Enum" and getattr(kind, "ordered", False) is not True:
        return ()
    if hasattr(kind, "categories"):
        return tuple(map(label_text, kind.categories.to_list()))  # type: ignore[union-attr]
    import pyarrow as pa

    chunks = y.chunks if isinstance(y, pa.ChunkedArray) else [y if isinstance(y, pa.Array) else pa.array(y)]
    return tuple(
        dict.fromkeys(label_text(label) for chunk in chunks for label in chunk.dictionary.to_pylist())
    )


def in_order(classes: Labels, order: Sequence[str]) -> Indices:
    """The positions of the classes in their own `order`. Those that it lacks come last, as they are."""
    ranks = find_labels(classes.tolist(), order)
    return np.argsort(np.where(ranks == MISSING, len(order), ranks), kind="stable")


def check_target(name: str, labels: Coded, *, declared: bool, weighted: bool) -> None:
    """Refuse an identifier or a measurement, unless the user has `declared` that its values are classes."""
    check_size(len(labels.levels), 0)
    if declared:
        return
    if not weighted:
        check_not_identifier(len(labels.levels), len(labels.codes), name)
    if _is_measurement(labels):
        raise InputError(
            f"The target {name!r} has {len(labels.levels):,} different numbers, such as "
            f"{listing(labels.levels[:3])}, so it looks like a measurement. ",
            *declare_classes(name),
        )


def row_counters(names: Sequence[str], numbers: Floats) -> list[str]:
    """The columns that go up by one in each of the first rows, as an identifier does."""
    steps = np.diff(np.nan_to_num(numbers[:100], posinf=0, neginf=0), axis=0)
    if len(steps) < 4:  # So few rows could go up by one by chance.
        return []
    is_counter = (steps == 1).all(axis=0)
    return [names[j] for j in np.flatnonzero(is_counter).tolist()]


def _is_measurement(labels: Coded) -> bool:
    """Many fractions; or many integers that are not numbered from 0 or 1, and thin out to single rows."""
    if len(labels.levels) < 3 or not all(map(_NUMBER.fullmatch, labels.levels)):
        return False
    values = np.array([float(level.replace(",", ".")) for level in labels.levels])
    single = (np.bincount(labels.codes) == 1).mean()
    if (values != values.round()).any():
        return bool(len(values) > FEW_CLASSES or single > 0.5)
    is_numbered = values.min() >= 0 and values.max() < 1.25 * len(values)
    return bool(len(values) > FEW_CLASSES and not is_numbered and single > _RARE_SHARE)
