"""Dates and durations as seconds. A date without a time zone is taken to be in UTC."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from discrimen.data.columns.kinds import DATE_ORDERS, DAY_FIRST, DURATION, MONTH_FIRST, BadCell, Kind
from discrimen.data.columns.missing import MISSING_NUMBERS
from discrimen.errors import Option

ORDER_OPTION = Option("date_order", python="dates from pandas.to_datetime, with dayfirst=True or False")

DAY = 86_400
_EPOCH = date(1970, 1, 1).toordinal()
_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:n]: k for k, name in enumerate(_MONTH_NAMES.split(), 1) for n in (3, 4, None)}

# These are matched against trimmed text in lower case.
_YEAR = r"(?P<year>\d{4}|\d\d)"
_CALENDARS = [
    re.compile(pattern)
    for pattern in (
        r"(?P<year>\d{4})([-/.])(?P<month>\d\d?|[a-z]{3})\2(?P<day>\d\d?)",
        rf"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?[-/ ]?(?P<month>[a-z]{{3,9}})[.,]?[-/ ]?{_YEAR}",
        rf"(?P<month>[a-z]{{3,9}})\.?[- ](?P<day>\d\d?)(?:st|nd|rd|th)?,?[- ]{_YEAR}",
        # 1.2.13 is more often a version than a date.
        rf"(?!\d\.\d+\.\d\d$|\d+\.\d\.\d\d$)(?P<first>\d\d?)([-/.])(?P<second>\d\d?)\2{_YEAR}",
    )
]
_CLOCK = r"(\d+):([0-5]\d)(?::([0-5]\d(?:[.,]\d+)?))? ?([ap]m)?"
_TIME_OF_DATE = re.compile(rf"(?<=\d)(?:t|,? +|:){_CLOCK} ?(?:z|utc|gmt)?(?:([+-])(\d\d):?(\d\d)?)?$")
_DURATION = re.compile(rf"(?:(-?\d+) days?,? \+?|(-))?{_CLOCK}|(-?\d+) days?")


def typed_seconds(values: NDArray[Any]) -> NDArray[np.float64]:
    """From NumPy's dates or durations, to the microsecond, with NaN for NaT."""
    microseconds = values.astype(f"{values.dtype.kind}8[us]")
    return np.where(np.isnat(values), np.nan, microseconds.astype(np.int64) / 1e6)


def without_dates(seconds: NDArray[np.float64], missing: Sequence[str]) -> NDArray[np.float64]:
    """With NaN for the dates that the user has called missing, such as 9999-12-31."""
    named = [value for text in missing for value in date_seconds(text.strip().lower()).values()]
    return np.where(np.isin(seconds, named), np.nan, seconds)


def duration_seconds(text: str) -> float | None:
    """From 26:30:00, from a time of day, or from 1 day, 2:30:00 as Python and pandas write it."""
    if not (match := _DURATION.fullmatch(text)):
        return None
    days, minus, *clock, days_alone = match.groups()
    seconds = _clock_seconds(*clock) if clock[0] else 0.0
    return int(days or days_alone or 0) * DAY + (-seconds if minus else seconds)


def date_seconds(text: str) -> dict[str, float]:
    """What a date could mean, by each order that it fits; or by "" if it has no need of one."""
    seconds = 0.0
    if time := _TIME_OF_DATE.search(text):
        *clock, sign, zone_hours, zone_minutes = time.groups()
        text, seconds = text[: time.start()], _clock_seconds(*clock)
        if seconds > DAY:
            return {}
        if sign:
            seconds -= int(sign + "1") * (3600 * int(zone_hours) + 60 * int(zone_minutes or 0))
    return {order: days * DAY + seconds for order, days in _days(text)}


def _clock_seconds(hours: str, minutes: str, seconds: str | None, half: str | None) -> float:
    hour = int(hours) % 12 + 12 * (half == "pm") if half else int(hours)
    return 3600 * hour + 60 * int(minutes) + float((seconds or "0").replace(",", "."))


@lru_cache(2**14)
def _days(text: str) -> tuple[tuple[str, int], ...]:
    if not (match := next(filter(None, (form.fullmatch(text) for form in _CALENDARS)), None)):
        return ()
    parts, year = match.groupdict(), int(match["year"])
    if len(match["year"]) == 2:
        year += 2000 if year < 69 else 1900  # as POSIX has it
    if "first" in parts:
        readings = {DAY_FIRST: match.group("second", "first"), MONTH_FIRST: match.group("first", "second")}
    else:
        readings = {"": match.group("month", "day")}
    days = []
    for order, (month, day) in readings.items():
        with suppress(ValueError):
            days.append((order, date(year, int(_MONTHS.get(month, month)), int(day)).toordinal() - _EPOCH))
    return tuple(days)


def read_seconds(texts: Sequence[str], kind: Kind, missing: Sequence[str] = ()) -> NDArray[np.float64]:
    """Dates or durations, with NaN where one is missing. If the kind has no order, the dates must show it."""
    blanks = MISSING_NUMBERS.union(text.strip().lower() for text in missing)
    cells = {at: cell for at, text in enumerate(texts) if (cell := text.strip().lower()) not in blanks}
    seconds = np.full(len(texts), np.nan)
    if kind == DURATION:
        for at, cell in cells.items():
            seconds[at] = _duration(at, cell)
        return seconds
    readings = {at: date_seconds(cell) for at, cell in cells.items()}
    shown = (order for fits in readings.values() if len(fits) == 1 for order in fits if order)
    order = kind.order or next(shown, "")
    for at, fits in readings.items():
        if len(values := {fits[order]} if order in fits else set(fits.values())) != 1 or (
            order and fits.keys().isdisjoint([order, ""])
        ):
            raise BadCell(at, repr(texts[at].strip()[:60]), *_complaint(bool(fits), order))
        seconds[at] = values.pop()
    return seconds


def _duration(at: int, cell: str) -> float:
    with suppress(ValueError):
        return float(cell) if (seconds := duration_seconds(cell)) is None else seconds
    raise BadCell(at, f"{cell[:60]!r} is not a duration. Write it as 26:30:00, or as a number of seconds.")


def _complaint(is_date: bool, order: str) -> tuple[str | Option, ...]:
    if not is_date:
        missing = Option("missing", python="NaN")
        return " is not a date. Write it as 2021-03-31; or, if it marks a missing value, use ", missing, "."
    cause = f"is not {order}, as the column's dates are" if order else f"could be {' or '.join(DATE_ORDERS)}"
    return f" {cause}. Correct the cell, or pass ", ORDER_OPTION, "."
