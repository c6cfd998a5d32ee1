"""The forms that a cell of text can take. The patterns are for trimmed text in lower case."""

import re

from discrimen.data.columns.below_limit import BELOW_LIMIT
from discrimen.data.columns.dates import date_seconds, duration_seconds
from discrimen.data.columns.missing import MISSING_NUMBERS

SPACERS = " '\u2019\u00a0\u2009\u202f"
CURRENCY = "(?:[a-z]{0,2}[$]|[¢-¥฿\u20a0-\u20c0])"


def _written_with(mark: str, other: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}(?:[{other}{SPACERS}]\d{{3}})+|[1-9]\d?(?:[{other}]\d\d)+[{other}]\d{{3}}"
    return rf"^[+-]?(?:(?:\d+|{grouped})(?:[{mark}]\d*)?|[{mark}]\d+)(?:e[+-]?\d+)?$|^[+-]?inf(?:inity)?$"


# Both Python and Arrow match these.
WITH_POINT = _written_with(".", ",")
WITH_COMMA = _written_with(",", ".")
EITHER_WAY = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"
# Wider than what is read, so that a column of "4.1 mm" is refused, not taken for categories.
LIKE_A_NUMBER = (
    rf"^[(<>$€£¥ +-]*(?:[.,]?\d[\d.,{SPACERS}]*(?:e[+-]?\d+)?|inf(?:inity)?)[ %$€£¥)]*$"
    r"|^-?\d+(?:[.,]\d+ ?[a-zµ°/²³]{2,6}|(?:[.,]\d+)? [a-zµ°/²³]{1,3})$"
)
# What a spreadsheet's formats put around an amount, in the order that they are undone.
ACCOUNTING = (("^\\((.*)\\)$", "-\\1"), ("^-?-$", "0"))


def around(unit: str) -> str:
    """A pattern for a unit and the spaces beside it."""
    return rf"[{SPACERS}]*(?:{unit})[{SPACERS}]*"


_UNIT = re.compile(around(f"({CURRENCY}|%)"))
_NUMBER = re.compile(f"{WITH_POINT}|{WITH_COMMA}", re.ASCII)
_BELOW_LIMIT = re.compile(BELOW_LIMIT)
_LIKE_A_NUMBER = re.compile(LIKE_A_NUMBER)


def form_of(cell: str) -> str:
    """One of missing, number, limit, duration, quantity and word; a unit; or "date" and its order."""
    if cell in MISSING_NUMBERS:
        return "missing"
    if _NUMBER.match(cell := cell.replace("−", "-")):
        return "number"
    if _BELOW_LIMIT.match(cell):
        return "limit"
    if unit := _UNIT.search(cell):
        bare = _UNIT.sub("", cell, count=1)
        for pattern, replacement in ACCOUNTING:
            bare = re.sub(pattern, replacement, bare)
        if _NUMBER.match(bare):
            return unit[1].upper()
    if fits := date_seconds(cell):
        return f"date {'either' if len(fits) > 1 else next(iter(fits))}".strip()
    if duration_seconds(cell) is not None:
        return "duration"
    return "quantity" if _LIKE_A_NUMBER.match(cell) else "word"


def is_unit(form: str) -> bool:
    return not form[-1].isalpha()
