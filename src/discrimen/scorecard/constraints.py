"""What a user asks of a card's numeric columns: monotone directions and special codes."""

import math
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np

from discrimen.errors import InputError, Option, listing, warn
from discrimen.rows.arrays import Floats, Labels
from discrimen.rows.coded import MISSING
from discrimen.rows.labels import find_labels
from discrimen.table.schema import Schema

_MONOTONE = Option("monotone")
_SPECIAL = Option("special")
_MOST_SPECIAL = 100  # codes in one column, each of which is a line of the card


def read_directions(monotone: Mapping[Any, Any], features: Schema, classes: Labels) -> Floats:
    """(n_numeric,) 1 where the second class is to rise with a column, -1 where the first is, or else 0."""
    if monotone and len(classes) > 2:
        raise InputError(
            _MONOTONE, f" needs two classes, not {listing(classes)}. Leave it out, or merge some."
        )
    directions = np.zeros(features.n_numeric)
    for name, label in monotone.items():
        column = _find_column(name, features, _MONOTONE)
        (rising,) = find_labels([label], classes)
        if rising == MISSING:
            raise InputError(
                _MONOTONE, f" gives {name!r} the unknown class {label!r}. Use {listing(classes)}."
            )
        directions[column] = 1 if rising == 1 else -1
    return directions


def warn_of_direction(column: int, directions: Floats, features: Schema, classes: Labels) -> None:
    """Say that the rows contradict a column's direction."""
    in_order = classes.tolist()
    other, asked = in_order if directions[column] > 0 else in_order[::-1]
    name = features.names[column]
    key = column if features.numeric is None else name
    warn(
        f"The rows run clearly against the monotone direction of column {key!r}: as it rises, {other!r} gets "
        f"more probable, not {asked!r}. So the card makes little or no use of it. If the direction is "
        "backwards, use ",
        Option("monotone", f"{name}={other}", python=f"monotone={{{key!r}: {other!r}}}"),
        ". If the column holds codes that are no measurements, give them to ",
        _SPECIAL,
        ".",
    )


def read_special(special: Mapping[Any, Any], features: Schema) -> dict[int, Floats]:
    """The ascending codes of each numeric column that has any."""
    by_column: dict[int, Floats] = {}
    for name, given in special.items():
        column = _find_column(name, features, _SPECIAL)
        codes = _read_codes(name, given)
        _check_not_missing(name, codes, features)
        by_column[column] = np.union1d(by_column.get(column, []), codes)
    return by_column


def _read_codes(name: Any, given: Any) -> list[float]:
    is_list = isinstance(given, Iterable) and not isinstance(given, str | Mapping)
    codes = list(given) if is_list else [given]
    if not all(isinstance(code, Real) and math.isfinite(code) for code in codes):
        raise InputError(
            _SPECIAL,
            f" gives {name!r} the codes {given!r}. Give finite numbers, such as -7. A missing value has a "
            "bin of its own already.",
        )
    if len(codes) > _MOST_SPECIAL:
        raise InputError(
            _SPECIAL,
            f" gives {name!r} {len(codes):,} codes. Give at most {_MOST_SPECIAL}, or make it a column of "
            "categories.",
        )
    return [float(code) for code in codes]


def _check_not_missing(name: Any, codes: list[float], features: Schema) -> None:
    declared = features.declared_missing.numbers if features.declared_missing else ()
    for code in codes:
        if code in declared:
            raise InputError(
                _SPECIAL,
                f" gives {name!r} the code {code:g}, which is also given to ",
                Option("missing"),
                " and so is read as an empty cell. Give it to only one of them.",
            )


def _find_column(name: Any, features: Schema, option: Option) -> int:
    """The position of a numeric column."""
    column = features.find(name)
    if column is None or column >= features.n_numeric:
        raise InputError(
            option, f" names {name!r}, which is no numeric column. Use {listing(features.names)}."
        )
    return column
