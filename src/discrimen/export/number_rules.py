"""What the reader does to numbers and dates, as tables that an export can hold."""

from functools import cache
from typing import NamedTuple

import numpy as np

from discrimen.rows.arrays import Floats
from discrimen.table.dates import DAY, is_named_zone, utc_on_clock
from discrimen.table.missing_values import at_both_widths
from discrimen.table.schema import Schema

# The years over which a zone's changes are listed. Outside them the nearest offset holds.
_FIRST_DAY = np.datetime64("1850-01-01", "s")
_LAST_DAY = np.datetime64("2200-01-01", "s")


class ZoneOffsets(NamedTuple):
    """How many seconds a zone's clock is ahead of UTC."""

    changes: Floats  # (n,) ascending Unix times, each the first second of a new offset
    offsets: Floats  # (n + 1,) before the first change, and then after each


def missing_codes(features: Schema, name: str) -> list[float]:
    """The numbers that the user has declared to mean a missing value in a column."""
    if not features.declared_missing:
        return []
    return sorted({*at_both_widths(features.declared_missing.numbers), *features.missing_numbers(name)})


def named_zones(features: Schema) -> dict[str, str]:
    """The zone of each column of dates that has one by name."""
    zones = {name: features.kind_of(name).zone for name in features.dates}
    return {name: zone for name, zone in zones.items() if is_named_zone(zone)}


@cache
def zone_offsets(zone: str) -> ZoneOffsets:
    """Found from the reader's own conversion: first the days with a change, then its second by bisection."""

    def offset_at(seconds: Floats) -> Floats:
        return utc_on_clock(seconds, zone) - seconds

    days = np.arange(_FIRST_DAY, _LAST_DAY, DAY).astype(np.float64)
    daily_offsets = offset_at(days)
    changing = np.flatnonzero(np.diff(daily_offsets))

    before = days[changing]
    after = days[changing + 1]
    while (after - before > 1).any():
        middle = (before + after) // 2
        has_changed = offset_at(middle) != daily_offsets[changing]
        before = np.where(has_changed, before, middle)
        after = np.where(has_changed, middle, after)
    return ZoneOffsets(after, np.append(daily_offsets[0], daily_offsets[changing + 1]))
