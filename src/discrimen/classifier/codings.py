"""Ways to sort rows into a few kinds: by a level, by a missing value, by the calendar, or by two at once."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from discrimen.rows.arrays import Floats, Indices
from discrimen.rows.cells import Cells
from discrimen.rows.coded import MISSING
from discrimen.table.schema import Schema

SECONDS_A_DAY = 86_400.0
# Three million years from 1970. Beyond, a number is no date.
LAST_SECOND = 1e14


class Coding(ABC):
    """Maps cells to codes. Columns are counted with the numeric ones first."""

    @abstractmethod
    def __call__(self, cells: Cells) -> Indices:
        """(n_rows,) from 0 to `n_codes` − 1, or ``MISSING`` where the row does not tell."""

    @property
    @abstractmethod
    def n_codes(self) -> int: ...

    @property
    @abstractmethod
    def columns(self) -> tuple[int, ...]:
        """Those that it reads."""

    @abstractmethod
    def describe(self, features: Schema) -> str:
        """Words to follow "Frequencies of"."""


@dataclass(frozen=True)
class OfColumn(Coding):
    column: int

    @property
    def columns(self) -> tuple[int, ...]:
        return (self.column,)


@dataclass(frozen=True)
class Level(OfColumn):
    """The level of a categorical column, in cells that have the model's own levels."""

    n_levels: int

    def __call__(self, cells: Cells) -> Indices:
        return cells.categories[self.column - cells.numbers.shape[1]].codes

    @property
    def n_codes(self) -> int:
        return self.n_levels

    def describe(self, features: Schema) -> str:
        return f"the levels of {features.columns[self.column]!r}"


@dataclass(frozen=True)
class Presence(OfColumn):
    """0 for a value and 1 for a missing value. An unknown has no code."""

    def __call__(self, cells: Cells) -> Indices:
        return cells.presence(self.column)

    @property
    def n_codes(self) -> int:
        return 2

    def describe(self, features: Schema) -> str:
        return f"a missing value in {features.columns[self.column]!r}"


@dataclass(frozen=True)
class CalendarPart(OfColumn):
    """A part of a date in UTC, counted from 0: January, the 1st, Monday or midnight."""

    part: str  # a key of `CALENDAR`

    def __call__(self, cells: Cells) -> Indices:
        return _of_dates(cells.numbers[:, self.column], CALENDAR[self.part].of_seconds, self.n_codes)

    @property
    def n_codes(self) -> int:
        return CALENDAR[self.part].n_codes

    def describe(self, features: Schema) -> str:
        return f"the {self.part} of {features.columns[self.column]!r}"


@dataclass(frozen=True)
class Day(OfColumn):
    """The day itself, among `n_days` that follow one another."""

    first: int  # in days since 1970 began
    n_days: int

    def __call__(self, cells: Cells) -> Indices:
        return _of_dates(cells.numbers[:, self.column], self.of_seconds, self.n_days)

    def of_seconds(self, seconds: Any) -> Any:
        return seconds // SECONDS_A_DAY - float(self.first)

    @property
    def n_codes(self) -> int:
        return self.n_days

    def describe(self, features: Schema) -> str:
        return f"the days of {features.columns[self.column]!r}"


@dataclass(frozen=True)
class Pair(Coding):
    """Two codings at once. Most combinations never occur, so only those listed have a code."""

    first: Coding
    second: Coding
    combinations: Indices  # ascending, and not empty: first code × `second.n_codes` + second code

    def __call__(self, cells: Cells) -> Indices:
        combined = combine(self.first(cells), self.second(cells), self.second.n_codes)
        # Without the last entry, a search that runs off the end still gives a valid position.
        found = np.searchsorted(self.combinations[:-1], combined)
        return np.where(self.combinations[found] == combined, found, MISSING)

    @property
    def n_codes(self) -> int:
        return len(self.combinations)

    @property
    def columns(self) -> tuple[int, ...]:
        return tuple(sorted({*self.first.columns, *self.second.columns}))

    def describe(self, features: Schema) -> str:
        return f"{self.first.describe(features)} with {self.second.describe(features)}"


def combine(first: Indices, second: Indices, n_second: int) -> Indices:
    """One code for each pair of codes, or ``MISSING`` where either is."""
    return np.where((first == MISSING) | (second == MISSING), MISSING, first * n_second + second)


def look_up(table: Floats, codes: Indices, otherwise: float = 0.0) -> Floats:
    """Each code's row of the table, in Fortran order. ``MISSING`` wraps round to a row of `otherwise`."""
    rows = np.concatenate([table, np.full((1, table.shape[1]), otherwise)])
    return rows.T.take(codes, axis=1, mode="wrap").T


def _of_dates(seconds: Floats, code: Callable[[Floats], Floats], n_codes: int) -> Indices:
    is_date = np.abs(seconds) < LAST_SECOND
    codes = code(np.where(is_date, seconds, 0).astype(np.float64))
    return np.where(is_date & (codes >= 0) & (codes < n_codes), codes, MISSING).astype(np.intp)


def _month_and_day(seconds: Any) -> tuple[Any, Any]:
    """The Gregorian calendar, in years that begin in March so that a leap day comes last."""
    days = seconds // SECONDS_A_DAY + 719_468.0  # since 1 March of the year 0
    of_century = (days * 4.0 + 3.0) % 146_097.0 // 4.0
    of_year = (of_century * 4.0 + 3.0) % 1461.0 // 4.0
    fifths = of_year * 5.0 + 2.0  # every five months from March have 153 days
    return (fifths // 153.0 + 2.0) % 12.0, fifths % 153.0 // 5.0


class _Cycle(NamedTuple):
    n_codes: int
    of_seconds: Callable[[Any], Any]  # plain arithmetic, which serves arrays and ONNX tensors alike


CALENDAR = {
    "month": _Cycle(12, lambda seconds: _month_and_day(seconds)[0]),
    "day of the month": _Cycle(31, lambda seconds: _month_and_day(seconds)[1]),
    "weekday": _Cycle(7, lambda seconds: (seconds // SECONDS_A_DAY + 3.0) % 7.0),
    "hour": _Cycle(24, lambda seconds: seconds // 3600.0 % 24.0),
}
