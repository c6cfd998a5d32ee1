"""What a model remembers of one column: its name, its kind, and what that kind needs."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from discrimen.errors import Option
from discrimen.rows.arrays import Labels
from discrimen.table.levels import KnownLevels

DAY_FIRST = "day-first"
MONTH_FIRST = "month-first"
DATE_ORDERS = (DAY_FIRST, MONTH_FIRST)

WITHOUT_SECONDS = "h:mm"
WITH_SECONDS = "h:mm:ss"
CLOCKS = (WITHOUT_SECONDS, WITH_SECONDS)


class Kind(NamedTuple):
    """How a column is read. The details are what a few new cells may not show by themselves."""

    name: str  # one of `KIND_NAMES`
    unit: str = ""  # of numbers: a currency sign, or % for hundredths
    thousands: str = ""  # of numbers: the point or comma that groups digits
    order: str = ""  # of dates such as 01/02/2021: one of `DATE_ORDERS`
    zone: str = ""  # of dates: a zone's name, an offset such as +01:00, or nothing
    decade: int = 0  # of dates: that of the middle one, against which a year of two digits is checked
    clock: str = ""  # of durations: `WITH_SECONDS` or `WITHOUT_SECONDS`, if the cells showed which

    @property
    def is_categorical(self) -> bool:
        return self.name in ("category", "tick box")

    @property
    def is_temporal(self) -> bool:
        return self.name in ("date", "duration")


NUMBER = Kind("number")
DATE = Kind("date")  # in seconds since 1970 began, on the column's own clock
DURATION = Kind("duration")  # in seconds
ONE_OR_BLANK = Kind("one or blank")  # a tick box of numbers, whose blank is 0
CATEGORY = Kind("category")
TICK_BOX = Kind("tick box")  # a category whose blank is a level
UNUSED = Kind("unused")  # what `Schema.kind_of` calls a column that is never read

KIND_NAMES = [kind.name for kind in (NUMBER, DATE, DURATION, ONE_OR_BLANK, CATEGORY, TICK_BOX)]


@dataclass(frozen=True)
class Field:
    """One column of a `Schema`."""

    name: str
    kind: Kind = NUMBER
    levels: Labels | None = None  # of a category, once a fit has found them
    is_text: bool = False  # whether it is free text, of which a model keeps no levels
    is_used: bool = True
    is_unknown: bool = False  # whether the user has declared it so, and its being unread is no evidence
    stand_in: float | None = None  # the number that a mark such as ND stands for

    @cached_property
    def known_levels(self) -> KnownLevels | None:
        """None where any text is taken as it comes: in a fit, and in free text."""
        if self.levels is None or self.is_text:
            return None
        return KnownLevels(self.levels)


class BadCell(Exception):
    """A cell that does not fit its column's kind. Whoever knows its place turns this into an `InputError`."""

    def __init__(self, index: int, *complaint: str | Option) -> None:
        self.index = index
        self.complaint = complaint
