"""What a model remembers of how a column is read."""

from typing import NamedTuple

from discrimen.errors import Option


class Kind(NamedTuple):
    name: str  # one of `KIND_NAMES`
    unit: str = ""  # a currency sign, or % for hundredths
    thousands: str = ""  # the point or comma that groups digits, which a few new cells may not show
    order: str = ""  # one of `DATE_ORDERS`, for dates such as 01/02/2021

    @property
    def is_categorical(self) -> bool:
        return self in (CATEGORY, TICK_BOX, VERBATIM)


NUMBER = Kind("number")
DATE = Kind("date")  # in seconds since 1970 began, in UTC
DURATION = Kind("duration")  # in seconds
ONE_OR_BLANK = Kind("one or blank")  # a tick box of numbers, whose blank is 0
CATEGORY = Kind("category")
TICK_BOX = Kind("tick box")  # a category whose blank is a level
VERBATIM = Kind("verbatim")  # a category of formats 1 and 2, which take any text in a frame for a level
UNUSED = Kind("unused")  # never read

KIND_NAMES = [kind.name for kind in (NUMBER, DATE, DURATION, ONE_OR_BLANK, CATEGORY, TICK_BOX, VERBATIM)]
DATE_ORDERS = DAY_FIRST, MONTH_FIRST = "day-first", "month-first"


class BadCell(Exception):
    """A cell that does not fit its column's kind. Whoever knows its place turns this into an `InputError`."""

    def __init__(self, index: int, *complaint: str | Option) -> None:
        self.index, self.complaint = index, complaint
