"""The cell of a loss table: a constant plus multiples of columns, as in ``20 - 0.15*amount``.

A cell is parsed, and never evaluated as code.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from discrimen.errors import InputError, RowError, listing
from discrimen.rows.arrays import Floats, as_floats
from discrimen.table.frames import has_names, is_records
from discrimen.table.inputs import numeric_columns_of

CELL_FORMS = "A loss is a number, a column's name, or a sum of their multiples such as 20 - 0.15*amount."

# A number that stands by itself in a cell and has a point or a comma, which a file's style may explain.
MARKED_NUMBER = re.compile(r"(?<![\w.,])(?:\d*[.,])+\d+(?:[eE][+-]?\d+)?(?![\w.,])")

_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"
_MULTIPLE_FIRST = re.compile(rf"(?P<multiple>[+-]?{_NUMBER})\s*[*×]\s*(?P<name>.+)", re.DOTALL)
_MULTIPLE_LAST = re.compile(rf"(?P<name>.+?)\s*[*×]\s*(?P<multiple>[+-]?{_NUMBER})", re.DOTALL)
_SIGN = re.compile(r"[+−-]")
# What a column's name is unlikely to hold, and a sum is likely to.
_ARITHMETIC = re.compile(r"[*×]|\s[+−-]|[+−-]\s|^[+−-]")
_COMMA_MULTIPLE = re.compile(r"\d,\d+\s*[*×]|[*×]\s*\d+,\d")
_MOST_SIGNS = 100

IsColumn = Callable[[str], bool]


class Term(NamedTuple):
    multiple: Any  # a number, which the loss table checks
    column: str = ""  # empty for a constant


def has_letters(text: str) -> bool:
    """Without any, a cell is a badly written number and not a name."""
    return any(map(str.isalpha, text))


def read_cell(cell: Any, is_column: IsColumn | None = None) -> tuple[Term, ...]:
    """The terms whose sum is the loss.

    ``loan-fee`` may be one column or the difference of two. `is_column` settles that where the data is
    known. Otherwise a sign belongs to a name, unless a space or a multiple stands beside it.
    """
    if not isinstance(cell, str):
        return (Term(cell),)
    with suppress(ValueError):
        return (Term(float(cell)),)
    if has_letters(cell) and not _COMMA_MULTIPLE.search(cell) and len(_SIGN.findall(cell)) <= _MOST_SIGNS:
        # As a last resort any text is a name, which the data will then have or lack.
        for is_name in filter(None, (is_column, _looks_like_name, has_letters)):
            if terms := _split_sum(cell.strip(), is_name):
                return terms
    raise InputError(f"The loss table holds {cell!r}. {CELL_FORMS} Write numbers with a decimal point.")


def _looks_like_name(text: str) -> bool:
    return has_letters(text) and not _ARITHMETIC.search(text)


def _split_sum(text: str, is_column: IsColumn) -> tuple[Term, ...] | None:
    """Each term is the longest that leaves a sum behind it. None if the text is no sum."""
    possible_ends = [len(text), *reversed([sign.start() for sign in _SIGN.finditer(text)])]

    @cache
    def terms_from(start: int) -> tuple[Term, ...] | None:
        if start == len(text):
            return ()
        for end in possible_ends:
            term = _read_term(text[start:end].strip(), is_column) if end > start else None
            later_terms = None if term is None else terms_from(end)
            if term is not None and later_terms is not None:
                return (term, *later_terms)
        return None

    return terms_from(0)


def _read_term(text: str, is_column: IsColumn) -> Term | None:
    """A number, a column or a multiple of one, with or without a sign."""
    sign = -1.0 if text.startswith(("-", "−")) else 1.0
    unsigned = text[1:].strip() if _SIGN.match(text) else text
    if re.fullmatch(_NUMBER, unsigned):
        return Term(sign * float(unsigned))
    for form in (_MULTIPLE_FIRST, _MULTIPLE_LAST):
        product = form.fullmatch(unsigned)
        if product and is_column(product["name"]):
            return Term(sign * float(product["multiple"]), product["name"])
    return Term(sign, unsigned) if is_column(unsigned) else None


def write_cell(terms: Sequence[Term]) -> float | str:
    """The inverse of `read_cell`."""
    if not any(term.column for term in terms):
        return sum(float(term.multiple) for term in terms)
    written = [f"{multiple}*{column}" if column else str(multiple) for multiple, column in terms]
    return " + ".join(written).replace(" + -", " - ")


def columns_of(data: Any) -> list[Any]:
    """The names that a data frame, a mapping or records have; none for anything else."""
    if isinstance(data, Mapping):
        return list(data)
    if is_records(data):
        first = data[0] if isinstance(data, list | tuple) else data
        return list(first.keys())
    return list(getattr(data, "column_names", data.columns)) if has_names(data) else []


def read_amounts(data: Any, names: Sequence[str]) -> Floats:
    """(n_rows, n_names) from a data frame, a mapping or records, with a finite number in every cell."""
    present = columns_of(data)
    if not present and not isinstance(data, Mapping):
        raise InputError(
            f"The loss table names {listing(names)}. Pass data= with a data frame or a mapping that has "
            f"such a column. {CELL_FORMS}"
        )
    if absent := [name for name in names if name not in present]:
        raise InputError(
            f"The loss table names {listing(absent)}, but the data has {listing(present)}. {CELL_FORMS}"
        )
    if not isinstance(data, Mapping):
        data = numeric_columns_of(data, names)

    columns = [np.atleast_1d(as_floats(data[name], f"The values of column {name!r}")) for name in names]
    for name, values in zip(names, columns, strict=True):
        if values.shape != (len(columns[0]),):
            raise InputError(f"Column {name!r} has shape {values.shape}. Give one number for each row.")
        is_finite = np.isfinite(values)
        if not is_finite.all():
            raise RowError(
                int(is_finite.argmin()),
                f"has no finite value in {name!r}, which the losses need. Fill it in or leave the row out.",
            )
    return np.column_stack(columns)
