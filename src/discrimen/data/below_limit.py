"""Laboratory results below a detection limit, written as ``<0.01`` or as a bare mark such as ``ND``.

``<x`` stands for x/2. A bare mark stands for half the smallest value measured in its column of the training
rows, which a model keeps as that column's *stand-in*.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from discrimen.errors import InputError, listing

StandIns: TypeAlias = Mapping[str, float]  # by column

SHARE = 0.5
# Both are matched against trimmed text in lower case, by Python and by Arrow.
LESS_THAN = r"^(?:<=?|≤) *([.,]?\d)"
BARE_MARK = (
    r"^(?:n\.? ?d\.?|n/d|no[nt][ -]?detect(?:ed)?|b\.?d\.?l\.?|bl?(?:oq|od|q)|bql"
    r"|(?:< *|below )?(?:l?lo[dq]|m?dl|[mr]?rl|l[dq]|detection limit))$"
)


def stand_ins_of(smallest: Mapping[str, float]) -> StandIns:
    """From each column's smallest measured value, or NaN. Half of a negative one would not lie below it."""
    return {name: SHARE * float(np.nan_to_num(value)) for name, value in smallest.items() if not value < 0}


def renamed(stand_ins: StandIns | None, old: Sequence[str], new: Sequence[str]) -> StandIns | None:
    """For the same columns, as another table spells them."""
    names = dict(zip(old, new, strict=True))
    return stand_ins and {names[name]: value for name, value in stand_ins.items() if name in names}


def no_stand_in(mark: str) -> str:
    return (
        f"{mark!r} names no limit, and no value is known for it: that takes a model fitted with "
        "--below-limit half, to a column without negative values. Write the limit, as in <0.01."
    )


def refuse_marks(name: str, levels: Collection[object]) -> None:
    """Stop at a data frame's column of results with some below a limit, which is no category."""
    marks = sorted(level for level in levels if isinstance(level, str) and _is_mark(level))
    n_numbers = sum(as_number(level) is not None for level in levels)
    if marks and n_numbers >= len(levels) - len(marks) - n_numbers:
        raise InputError(
            f"Column {name!r} holds results below a detection limit, such as {listing(marks, 3)}. Replace "
            "those with numbers, such as half the limit, and convert the column; or, if its values are "
            "categories, give it a categorical type."
        )


def replace_marks(name: str, values: NDArray[Any], stand_ins: StandIns | None) -> NDArray[Any]:
    """A data frame's column with numbers for its marks, if the model was fitted to read them."""
    if stand_ins is None or values.dtype.kind not in "OUT":
        return values

    def value_of(cell: object) -> object:
        if not (isinstance(cell, str) and _is_mark(cell)):
            return cell
        if (limit := _limit(cell)) is not None:
            return SHARE * limit
        if name not in stand_ins:
            raise InputError(f"Column {name!r}: {no_stand_in(cell)}")
        return stand_ins[name]

    cells = values.tolist()
    meanings = {cell: value_of(cell) for cell in set(cells)}
    return np.fromiter(map(meanings.get, cells), object, len(cells))


def _is_mark(cell: str) -> bool:
    return _limit(cell) is not None or bool(re.match(BARE_MARK, cell.strip().lower()))


def _limit(cell: str) -> float | None:
    digits, is_limit = re.subn(LESS_THAN, r"\1", cell.strip())
    return as_number(digits) if is_limit else None


def as_number(value: Any) -> float | None:
    try:
        return float(value)
    except (TypeError, ValueError):
        return None
