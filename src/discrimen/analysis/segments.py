"""Rows split by a column: by its levels, by bands of its numbers, or by periods of its dates."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from numbers import Number
from typing import Any, Generic, Self

import numpy as np

from discrimen.data.arrays import Floats, Indices, Labels
from discrimen.data.coded import MISSING, Coded, encode
from discrimen.data.columns.dates import DAY
from discrimen.data.columns.fetching import header_of
from discrimen.data.columns.frames import as_seconds, numeric_kind
from discrimen.data.columns.kinds import DATE, NUMBER
from discrimen.data.inputs import read_optional_labels
from discrimen.data.rows import Summary
from discrimen.errors import InputError, Option

MOST_SEGMENTS = 200
NO_VALUE = "(missing)"
_FEW_NUMBERS = 20  # so few are codes or grades, and each is a segment
_BANDS = 5
# The shortest period is taken of which the dates span no more than so many.
_MOST_PERIODS = {"day": 14, "week": 9, "month": 24, "quarter": 24, "year": np.inf}


@dataclass(frozen=True)
class Segmenter:
    """Gives each row a key, which sorts as its segment should. By default that is the row's own value."""

    period: str | None = None
    edges: tuple[float, ...] = ()
    declared: tuple[Any, ...] = ()  # the levels of a categorical column, in their order

    @classmethod
    def of(cls, values: Floats, are_dates: bool) -> Self:
        """For numbers like these, or seconds since 1970 began."""
        known = values[np.isfinite(values)]
        if are_dates and known.size:
            ends = np.array([known.min(), known.max()])
            return cls(
                next(unit for unit, most in _MOST_PERIODS.items() if np.ptp(_periods(ends, unit)) < most)
            )
        if len(distinct := np.unique(known)) <= _FEW_NUMBERS:
            return cls()
        inner = np.arange(1, _BANDS) / _BANDS
        # Edges keep two digits of the usual step between them.
        digits = 1 - int(np.floor(np.log10(np.median(np.diff(np.quantile(distinct, inner))))))
        edges = np.unique(np.quantile(known, inner, method="lower").round(digits))
        return cls(edges=tuple(edges[edges > distinct[0]].tolist()) or (float(distinct[1]),))

    def keys(self, column: Floats | Coded) -> Coded:
        if isinstance(column, Coded):
            return column
        is_known, codes = ~np.isnan(column), np.full(len(column), MISSING)
        known: Labels = column[is_known]
        if self.period:
            known = _periods(known, self.period)
        elif self.edges:
            known = np.searchsorted(self.edges, known, "right")
        levels, codes[is_known] = encode(known)
        return Coded(levels, codes)

    def in_order(self, keys: set[Any]) -> Iterator[tuple[Any, Any]]:
        """Each key with its segment's name. Declared levels and periods in between come too, though empty."""
        present = sorted(keys - {None})
        if self.period and present and present[-1] - present[0] < MOST_SEGMENTS:
            present = list(range(present[0], present[-1] + 1))
        yield from ((key, self._name(key)) for key in self.declared or present)
        if None in keys:
            yield None, NO_VALUE

    def _name(self, key: Any) -> Any:
        if self.period == "quarter":
            return f"{1970 + key // 4}-Q{key % 4 + 1}"
        if self.period == "week":
            return f"week of {np.datetime64(7 * key - 3, 'D')}"
        if self.period:
            return str(np.array(key, f"datetime64[{self.period[0].upper()}]"))
        if not self.edges:
            return int(key) if isinstance(key, float) and key.is_integer() else key
        edges = [f"{edge + 0.0:.12g}" for edge in self.edges]
        if key == len(edges):
            return f"{edges[-1]} or more"
        return f"{edges[key - 1]} to " * (key > 0) + f"under {edges[key]}"


def _periods(seconds: Floats, unit: str) -> Indices:
    """Counted from that in which 1970 began. A week begins on Monday."""
    days = (seconds // DAY).astype(np.intp)
    months = days.astype("datetime64[D]").astype("datetime64[M]").astype(np.intp)
    return {
        "day": days,
        "week": (days + 3) // 7,
        "month": months,
        "quarter": months // 3,
        "year": months // 12,
    }[unit]


def read_segments(by: Any, data: Any, n_rows: int) -> tuple[Segmenter, Coded]:
    """From a column, or from its name in `data`."""
    if isinstance(by, str):
        columns = data if isinstance(data, Mapping) else header_of(data)
        if by not in (columns or ()):
            raise InputError(f"by names {by!r}, but there is no such column. Give the column itself.")
        by = data[by]
    if np.shape(by) != (n_rows,):
        raise InputError(f"by has shape {np.shape(by)}. Give a value for each of {n_rows:,} rows.")
    if np.iterable(declared := getattr(getattr(by, "dtype", None), "categories", None)):
        return Segmenter(declared=tuple(declared)), read_optional_labels(np.asarray(by, object))
    kind, values = numeric_kind(by), np.asarray(by)
    types = set(map(type, values)) if values.dtype.kind == "O" else set()
    has_numbers = any(issubclass(each, Number) for each in types) and not types & {str, bool}
    if kind == NUMBER and not (has_numbers or values.dtype.kind in "iuf"):
        return Segmenter(), read_optional_labels(by)
    numbers = as_seconds(by, "by")
    segmenter = Segmenter.of(numbers, kind.name == DATE.name)
    return segmenter, segmenter.keys(numbers)


@dataclass(frozen=True)
class BySegment(Generic[Summary]):
    """A summary of all the rows, and one of each segment under its key. Rows without a value have None."""

    whole: Summary
    parts: dict[Any, Summary]

    @classmethod
    def of(cls, whole: Summary, keys: Coded | None, summary_of: Callable[[Indices], Summary]) -> Self:
        if keys is None:
            return cls(whole, {})
        codes, levels = np.unique(keys.codes).tolist(), [*keys.levels.tolist(), None]
        _check_count(len(codes))
        return cls(whole, {levels[code]: summary_of(np.flatnonzero(keys.codes == code)) for code in codes})

    def merge(self, other: Self) -> Self:
        later = {
            key: self.parts[key].merge(part) if key in self.parts else part
            for key, part in other.parts.items()
        }
        _check_count(len(self.parts | later))
        return type(self)(self.whole.merge(other.whole), self.parts | later)


def _check_count(n_segments: int) -> None:
    if n_segments > MOST_SEGMENTS:
        raise InputError(
            Option("by"), f" makes over {MOST_SEGMENTS} segments. Give a column with fewer distinct values."
        )
