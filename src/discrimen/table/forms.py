"""The forms that a cell of text can take. The patterns are for trimmed text in lower case.

Both Python and Arrow match them, so they keep to the syntax that the two share.
"""

import re
from enum import StrEnum

from discrimen.table.dates import WrittenDate, parse_date, parse_duration
from discrimen.table.fields import DAY_FIRST, MONTH_FIRST
from discrimen.table.missing_values import MISSING_NUMBERS

SPACERS = " '\u2019\u00a0\u2009\u202f"
CURRENCY = "(?:[a-z]{0,2}[$]|[¢-¥฿\u20a0-\u20c0])"


def _number_with(mark: str, separator: str) -> str:
    in_thousands = rf"[1-9]\d{{0,2}}(?:[{separator}{SPACERS}]\d{{3}})+"
    in_lakhs = rf"[1-9]\d?(?:[{separator}]\d\d)+[{separator}]\d{{3}}"
    digits = rf"(?:\d+|{in_thousands}|{in_lakhs})(?:[{mark}]\d*)?|[{mark}]\d+"
    return rf"^[+-]?(?:{digits})(?:e[+-]?\d+)?$|^[+-]?inf(?:inity)?$"


WITH_POINT = _number_with(".", ",")
WITH_COMMA = _number_with(",", ".")
EITHER_WAY = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"
# Wider than what is read, so that a column of "4.1 mm" is refused, not taken for categories.
LIKE_A_NUMBER = (
    rf"^[(<>$€£¥ +-]*(?:[.,]?\d[\d.,{SPACERS}]*(?:e[+-]?\d+)?|inf(?:inity)?)[ %$€£¥)]*$"
    r"|^-?\d+(?:[.,]\d+ ?[a-zµ°/²³]{2,6}|(?:[.,]\d+)? [a-zµ°/²³]{1,3})$"
)
# What a spreadsheet's formats put around an amount, in the order that they are undone.
ACCOUNTING = ((r"^\((.*)\)$", r"-\1"), ("^-?-$", "0"))

# Laboratory results below a detection limit: one that names it, as <0.01 does, and a bare mark such as ND.
LESS_THAN = r"^(?:<=?|≤) *([.,]?\d)"
BARE_MARK = (
    r"^(?:n\.? ?d\.?|n/d|no[nt][ -]?detect(?:ed)?|b\.?d\.?l\.?|bl?(?:oq|od|q)|bql"
    r"|(?:< *|below )?(?:l?lo[dq]|m?dl|[mr]?rl|l[dq]|detection limit))$"
)
BELOW_LIMIT = rf"{LESS_THAN}[\d.,]*(?:e[+-]?\d+)?$|{BARE_MARK}"


def around(unit: str) -> str:
    """A pattern for a unit and the spaces beside it."""
    return rf"[{SPACERS}]*(?:{unit})[{SPACERS}]*"


_UNIT = re.compile(around(f"({CURRENCY}|%)"))
_NUMBER = re.compile(f"{WITH_POINT}|{WITH_COMMA}", re.ASCII)
_BELOW_LIMIT = re.compile(BELOW_LIMIT)
_LIKE_A_NUMBER = re.compile(LIKE_A_NUMBER)
_CODE = re.compile(r"[^\W\d_].*\d|\d{3,}[-/]\d{3,}")


class Form(StrEnum):
    MISSING = "missing"
    NUMBER = "number"
    AMOUNT = "amount"  # $5 or 5%
    QUANTITY = "quantity"  # 4.1 mm, 1.2.3 or >6, which are like numbers but cannot be read
    BELOW_LIMIT = "below limit"
    DATE = "date"  # one that needs no order, as 2021-03-31
    DAY_FIRST_DATE = DAY_FIRST
    MONTH_FIRST_DATE = MONTH_FIRST
    UNCLEAR_DATE = "unclear date"  # 01/02/2021
    DURATION = "duration"  # 1:02:10
    SHORT_DURATION = "short duration"  # 59:30
    CODE = "code"  # WEB 7668 or 98115-4820
    WORD = "word"


DATE_FORMS = (Form.DATE, Form.DAY_FIRST_DATE, Form.MONTH_FIRST_DATE, Form.UNCLEAR_DATE)
DURATION_FORMS = (Form.DURATION, Form.SHORT_DURATION)


def form_of(cell: str) -> Form:
    if cell in MISSING_NUMBERS:
        return Form.MISSING
    cell = cell.replace("−", "-")
    if _NUMBER.match(cell):
        return Form.NUMBER
    if _BELOW_LIMIT.match(cell):
        return Form.BELOW_LIMIT
    if unit_of(cell):
        return Form.AMOUNT
    if written := parse_date(cell):
        return _form_of_date(written)
    if duration := parse_duration(cell):
        return Form.SHORT_DURATION if duration.is_short else Form.DURATION
    if _LIKE_A_NUMBER.match(cell):
        return Form.QUANTITY
    return Form.CODE if _CODE.match(cell) else Form.WORD


def unit_of(cell: str) -> str:
    """The currency sign or % of an amount, or "" for any other cell."""
    unit = _UNIT.search(cell)
    if unit is None:
        return ""
    bare = _UNIT.sub("", cell.replace("−", "-"), count=1)
    for pattern, replacement in ACCOUNTING:
        bare = re.sub(pattern, replacement, bare)
    return unit[1].upper() if _NUMBER.match(bare) else ""


def _form_of_date(written: WrittenDate) -> Form:
    if len(written.readings) > 1:
        return Form.UNCLEAR_DATE
    (order,) = written.readings
    return Form(order) if order else Form.DATE
