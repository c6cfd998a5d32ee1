"""Dates and durations as seconds.

A date becomes the seconds since 1970 began *on its column's own clock*, so that eight in the morning is the
same hour in winter and in summer. Where the training rows named a zone, new times are converted to it.
Otherwise each time is taken as its own clock shows it, and any offset is dropped.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike

from discrimen.errors import InputError, Option
from discrimen.rows.arrays import Floats
from discrimen.table.arrow_columns import Arrow, distinct_texts, to_floats, to_mask
from discrimen.table.fields import (
    DATE,
    DATE_ORDERS,
    DAY_FIRST,
    MONTH_FIRST,
    WITH_SECONDS,
    WITHOUT_SECONDS,
    BadCell,
    Kind,
)
from discrimen.table.missing_values import missing_cells

DAY = 86_400
UTC = "UTC"
# Two dates further apart than this would be closer if one were in the other century.
HALF_CENTURY = 50

ORDER_REMEDY = (
    Option("date_order", DAY_FIRST),
    " or ",
    Option(
        "date_order",
        MONTH_FIRST,
        python="'month-first' to the estimator that you fit, or convert the column with pandas.to_datetime",
    ),
)

_EPOCH = date(1970, 1, 1).toordinal()
_PIVOT = 69  # As POSIX has it, 68 is 2068 and 69 is 1969.
_TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {
    name[:length]: number for number, name in enumerate(_MONTH_NAMES.split(), 1) for length in (3, 4, None)
}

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
_AM_OR_PM_PAST_12 = r"(?:1[3-9]|[2-9]\d|\d{3,}):[\d:.,]+\s?[ap]m"
_CLOCK = (
    rf"(?!{_AM_OR_PM_PAST_12})(?P<hours>\d+):(?P<minutes>[0-5]\d)"
    r"(?::(?P<seconds>[0-5]\d(?:[.,]\d+)?))?\s?(?P<half>[ap]m)?"
)
_ZONE = r"(?P<utc>z|utc|gmt)?(?:(?P<sign>[+-])(?P<zone_hours>\d\d):?(?P<zone_minutes>\d\d)?)?"
# Letters such as CST name several zones, so they only say that the time is local.
_ZONE_LETTERS = r"(?P<zone_letters> (?!utc|gmt)[a-z]{1,3}[sdet]t)?"
_TIME_OF_DATE = re.compile(rf"(?<=\d)(?:t|,? +|:){_CLOCK}{_ZONE_LETTERS} ?{_ZONE}$")
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6}[.,]* +")
_LAP_TIME = re.compile(r"(?P<minutes>\d+):(?P<seconds>[0-5]\d[.,]\d+)")
_DURATION = re.compile(rf"(?:(?P<days>-?\d+) days?,? \+?|(?P<minus>-))?{_CLOCK}|(?P<days_alone>-?\d+) days?")
_ISO_OFFSET = r"[+-]\d\d(:?\d\d)?$"


class WrittenDate(NamedTuple):
    """A date as its text gives it."""

    readings: dict[str, float]  # seconds on its own clock, by each order that it fits; by "" if it needs none
    year: int
    has_short_year: bool
    zone: str  # `UTC`, an offset such as +01:00, or nothing
    has_zone_letters: bool = False  # such as EST, with no offset


class WrittenDuration(NamedTuple):
    seconds: float
    is_short: bool  # as 59:30 is, which could be hours and minutes or minutes and seconds


def parse_date(text: str) -> WrittenDate | None:
    """From trimmed text in lower case. None if it is no date."""
    seconds = 0.0
    zone = ""
    has_zone_letters = False
    text = _WEEKDAY.sub("", text)
    if time := _TIME_OF_DATE.search(text):
        text = text[: time.start()]
        seconds = _clock_seconds(time)
        if time["sign"]:
            zone = f"{time['sign']}{time['zone_hours']}:{time['zone_minutes'] or '00'}"
        elif time["utc"]:
            zone = UTC
        has_zone_letters = bool(time["zone_letters"]) and not zone
    day = _parse_day(text)
    if day is None or seconds > DAY:
        return None
    readings = {order: midnight + seconds for order, midnight in day.readings.items()}
    return WrittenDate(readings, day.year, day.has_short_year, zone, has_zone_letters)


@lru_cache(2**14)
def _parse_day(text: str) -> WrittenDate | None:
    match = next(filter(None, (calendar.fullmatch(text) for calendar in _CALENDARS)), None)
    if match is None:
        return None
    year = int(match["year"])
    has_short_year = len(match["year"]) == 2
    if has_short_year:
        year += 2000 if year < _PIVOT else 1900
    if "first" in match.groupdict():
        orders = {DAY_FIRST: match.group("second", "first"), MONTH_FIRST: match.group("first", "second")}
    else:
        orders = {"": match.group("month", "day")}
    readings: dict[str, float] = {}
    for order, (month, day) in orders.items():
        with suppress(ValueError):
            ordinal = date(year, int(_MONTHS.get(month, month)), int(day)).toordinal()
            readings[order] = (ordinal - _EPOCH) * DAY
    return WrittenDate(readings, year, has_short_year, "") if readings else None


def parse_duration(text: str) -> WrittenDuration | None:
    """From 26:30:00, from a time of day, or from 1 day, 2:30:00 as Python and pandas write it."""
    if lap := _LAP_TIME.fullmatch(text):  # Only seconds have a fraction, as in 1:23.4.
        seconds = 60 * int(lap["minutes"]) + float(lap["seconds"].replace(",", "."))
        return WrittenDuration(seconds, is_short=False)
    match = _DURATION.fullmatch(text)
    if match is None:
        return None
    if match["days_alone"]:
        return WrittenDuration(int(match["days_alone"]) * DAY, is_short=False)
    seconds = -_clock_seconds(match) if match["minus"] else _clock_seconds(match)
    is_short = not (match["seconds"] or match["half"] or match["days"])
    return WrittenDuration(int(match["days"] or 0) * DAY + seconds, is_short)


def _clock_seconds(match: re.Match[str]) -> float:
    hours = int(match["hours"])
    if match["half"]:
        hours = hours % 12 + (12 if match["half"] == "pm" else 0)
    seconds = float((match["seconds"] or "0").replace(",", "."))
    return 3600 * hours + 60 * int(match["minutes"]) + seconds


def is_zone(text: str) -> bool:
    """Whether it has the shape of an offset or of a zone's name."""
    return re.fullmatch(r"[+-]\d\d:\d\d|[A-Za-z][\w/+-]*", text) is not None


def is_named_zone(zone: str) -> bool:
    return bool(zone) and zone[0] not in "+-"


def _offset_seconds(zone: str) -> int:
    """Of `UTC` or of an offset such as +01:00."""
    if zone == UTC:
        return 0
    seconds = 3600 * int(zone[1:3]) + 60 * int(zone[4:6])
    return -seconds if zone[0] == "-" else seconds


def loses_clock_in_utc(kind: Kind) -> bool:
    """An offset does not say when summer time begins, so it cannot turn UTC into the column's clock."""
    return bool(kind.zone) and not is_named_zone(kind.zone) and _offset_seconds(kind.zone) != 0


def _in_utc_complaint(kind: Kind) -> str:
    return (
        f"is in UTC, but the column's times are local ({kind.zone}), and their hours may matter. Convert it "
        "to local time, with its offset or its zone."
    )


def typed_seconds(column: Arrow) -> Floats:
    """Arrow's dates, times or durations to the microsecond, with NaN for nulls. Zones are not applied."""
    if pa.types.is_date(column.type):
        column = column.cast(pa.timestamp("ms"))
    ticks = column.view(pa.int32() if column.type.bit_width == 32 else pa.int64())
    if column.type.unit == "ns":
        return to_floats(pc.divide(ticks, 1000)) / _TICKS_PER_SECOND["us"]
    return to_floats(ticks) / _TICKS_PER_SECOND[column.type.unit]


def typed_dates(column: Arrow, kind: Kind) -> Floats:
    """Arrow's dates as seconds on the clock of a column of this kind."""
    own_zone = getattr(column.type, "tz", None)
    if own_zone is None:
        return typed_seconds(column)
    if own_zone == UTC and loses_clock_in_utc(kind) and column.null_count < len(column):
        raise BadCell(int(to_mask(column.is_valid()).argmax()), f"the time {_in_utc_complaint(kind)}")
    return _on_clock(column, kind.zone if is_named_zone(kind.zone) else own_zone)


def _on_clock(instants: Arrow, zone: str) -> Floats:
    if zone == UTC:
        return typed_seconds(instants)
    if not is_named_zone(zone):
        return typed_seconds(instants) + _offset_seconds(zone)
    try:
        return typed_seconds(pc.local_timestamp(instants.cast(pa.timestamp(instants.type.unit, zone))))
    except pa.ArrowInvalid as error:
        raise InputError(
            f"The time zone {zone!r} is not known here ({error}). Install the system's time zone data, or "
            "give local times without a zone."
        ) from None


def utc_on_clock(seconds: ArrayLike, zone: str) -> Floats:
    """Seconds since 1970 began in UTC, as the seconds that the clock of a zone then shows."""
    if zone == UTC:
        return np.array(seconds, np.float64)
    microseconds = np.round(np.multiply(seconds, 1e6)).astype(np.int64)
    return _on_clock(pa.array(microseconds, pa.timestamp("us", UTC)), zone)


def missing_dates(spellings: Sequence[str], kind: Kind) -> list[float]:
    """The dates among the user's missing values, such as 9999-12-31, as seconds on the column's clock."""
    seconds: list[float] = []
    for written in filter(None, (parse_date(text.strip().lower()) for text in spellings)):
        readings = written.readings
        meant = [readings[kind.order]] if kind.order in readings else list(readings.values())
        seconds += meant
        if is_named_zone(kind.zone):  # A database may have stored the date as midnight in UTC.
            offset = _offset_seconds(written.zone or UTC)
            seconds += utc_on_clock([reading - offset for reading in meant], kind.zone).tolist()
    return sorted(set(seconds))


def seconds_from_column(cells: Arrow, kind: Kind, missing: Sequence[str]) -> Floats:
    """As `seconds_from_texts`, for an Arrow column of text."""
    if kind.name == DATE.name and (seconds := _iso_dates(cells, kind)) is not None:
        return seconds
    texts, indices = distinct_texts([cells])
    try:
        seconds = seconds_from_texts(texts, kind, missing)
    except BadCell as bad:
        raise BadCell(int((indices == bad.index).argmax()), *bad.complaint) from None
    return np.append(seconds, np.nan)[indices]


def _iso_dates(cells: Arrow, kind: Kind) -> Floats | None:
    """ISO 8601 throughout, which Arrow reads far faster than Python. None for any other column."""
    cells = pc.if_else(pc.equal(cells, ""), None, cells)
    first = next((cell.as_py() for cell in cells.drop_null()[:1]), "")
    written = parse_date(first.lower())
    with suppress(pa.ArrowInvalid):
        if written is None or not written.zone:
            return typed_seconds(cells.cast(pa.timestamp("us")))
        instants = cells.cast(pa.timestamp("us", UTC))
        if is_named_zone(kind.zone):
            return _on_clock(instants, kind.zone)
        return typed_seconds(pc.replace_substring_regex(cells, _ISO_OFFSET, "").cast(pa.timestamp("us")))
    return None


def seconds_from_texts(texts: Sequence[str], kind: Kind, missing: Sequence[str]) -> Floats:
    """Dates or durations, with NaN where one is missing. Raises `BadCell` at the first that does not fit."""
    blanks = missing_cells(missing)
    cells = {index: cell for index, text in enumerate(texts) if (cell := text.strip().lower()) not in blanks}
    seconds = np.full(len(texts), np.nan)
    try:
        if kind.name == DATE.name:
            seconds[list(cells)] = _dates(cells, kind)
        else:
            seconds[list(cells)] = [_duration(index, cell, kind) for index, cell in cells.items()]
    except BadCell as bad:
        raise BadCell(bad.index, f"{texts[bad.index].strip()[:60]!r} ", *bad.complaint) from None
    return seconds


def _dates(cells: dict[int, str], kind: Kind) -> Floats:
    dates = []
    for index, cell in cells.items():
        written = parse_date(cell)
        if written is None:
            remedy = "Write it as 2021-03-31; or, if it marks a missing value, use "
            raise BadCell(index, f"is not a date. {remedy}", Option("missing", cell[:60], python="NaN"), ".")
        dates.append(written)
    # Where the training rows needed no order, these dates must show theirs.
    # A date such as 31/01/2021 does so by having a single reading.
    unambiguous = (written for written in dates if len(written.readings) == 1)
    shown = (order for written in unambiguous for order in written.readings if order)
    order = kind.order or next(shown, "")
    seconds = np.array([_reading(*each, order, kind) for each in zip(cells, dates, strict=True)])

    if is_named_zone(kind.zone) and (zoned := [at for at, written in enumerate(dates) if written.zone]):
        instants = [seconds[at] - _offset_seconds(dates[at].zone) for at in zoned]
        seconds[zoned] = utc_on_clock(instants, kind.zone)
    return seconds


def _reading(index: int, written: WrittenDate, order: str, kind: Kind) -> float:
    """The one thing that a date can mean in its column."""
    # Only the column's decade is known, so measure from its middle and allow five years more.
    middle_year = kind.decade + 5
    is_far = abs(written.year - middle_year) > HALF_CENTURY + 5
    if written.has_short_year and kind.decade and is_far:
        raise BadCell(
            index,
            f"would be in {written.year}, far from the column's dates, which are from around {kind.decade}. "
            "Write its year with four digits.",
        )
    if written.zone == UTC and loses_clock_in_utc(kind):
        raise BadCell(index, _in_utc_complaint(kind))
    if written.has_zone_letters and is_named_zone(kind.zone):
        raise BadCell(
            index, f"cannot be moved to {kind.zone} by those letters. Give an offset, such as -05:00."
        )
    readings = written.readings
    if order in readings:
        return readings[order]
    if "" in readings or (not order and len(set(readings.values())) == 1):
        return next(iter(readings.values()))
    cause = f"is not {order}, as the column's dates are" if order else f"could be {' or '.join(DATE_ORDERS)}"
    if order:
        remedy = Option("date_order", next(iter(readings)), python="dates from pandas.to_datetime")
        raise BadCell(index, f"{cause}. Correct the cell, or pass ", remedy, ".")
    raise BadCell(index, f"{cause}. Write it as 2021-03-31, or pass ", *ORDER_REMEDY, ".")


def _duration(index: int, cell: str, kind: Kind) -> float:
    written = parse_duration(cell)
    if written is None:
        raise BadCell(
            index,
            "is not a duration. Write it as 26:30:00: a bare number could be seconds, or days as in a "
            "spreadsheet. There, give the cells the format [h]:mm:ss; in pandas, use "
            "to_timedelta(column, unit='D') for days, or unit='s' for seconds.",
        )
    if written.is_short and kind.clock == WITH_SECONDS:
        raise BadCell(index, "could be hours and minutes, or minutes and seconds. Write it as h:mm:ss.")
    if kind.clock == WITHOUT_SECONDS and written.seconds % 60:
        raise BadCell(
            index,
            "has seconds, but the column's other cells have two parts, read as hours and minutes. Write it "
            "as h:mm; or, if those are minutes and seconds, write them all as h:mm:ss and fit again.",
        )
    return written.seconds
