"""Rows split by a column: by its levels, by bands of its numbers, or by periods of its dates."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Generic, Self

import numpy as np

from discrimen.analysis.lone_columns import Column, column_headings, declared_levels, read_column
from discrimen.errors import InputError, Option
from discrimen.rows.arrays import Floats, Indices, Labels
from discrimen.rows.coded import MISSING, Coded, encode
from discrimen.rows.rows import Summary

MOST_SEGMENTS = 200
NO_VALUE = "(missing)"
SECONDS_A_DAY = 86_400
_FEW_NUMBERS = 20  # so few are codes or grades, and each is a segment
_N_BANDS = 5
# The shortest period is taken of which the dates span no more than so many.
_MOST_PERIODS = {"day": 14, "week": 9, "month": 24, "quarter": 24, "year": np.inf}
_NUMPY_PERIODS = {"day": "datetime64[D]", "month": "datetime64[M]", "year": "datetime64[Y]"}
_DAYS_FROM_MONDAY = 3  # 1970 began on a Thursday.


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
            fitting = [unit for unit, most in _MOST_PERIODS.items() if np.ptp(_periods(ends, unit)) < most]
            return cls(period=fitting[0])
        distinct = np.unique(known)
        if len(distinct) <= _FEW_NUMBERS:
            return cls()

        # Edges keep two digits of the usual step between them.
        quantiles = np.arange(1, _N_BANDS) / _N_BANDS
        usual_step = np.median(np.diff(np.quantile(distinct, quantiles)))
        digits = 1 - int(np.floor(np.log10(usual_step)))
        edges = np.unique(np.quantile(known, quantiles, method="lower").round(digits))
        edges = edges[edges > distinct[0]]
        return cls(edges=tuple(edges.tolist()) or (float(distinct[1]),))

    def keys(self, column: Column) -> Coded:
        if isinstance(column, Coded):
            return column
        is_known = ~np.isnan(column)
        known: Labels = column[is_known]
        if self.period:
            known = _periods(known, self.period)
        elif self.edges:
            known = np.searchsorted(self.edges, known, "right")
        of_known = encode(known)
        codes = np.full(len(column), MISSING)
        codes[is_known] = of_known.codes
        return Coded(of_known.levels, codes)

    def in_order(self, keys: set[Any]) -> Iterator[tuple[Any, Any]]:
        """Each key with its segment's name. Declared levels and periods in between come too, though empty."""
        present = sorted(keys - {None})
        if self.period and present and present[-1] - present[0] < MOST_SEGMENTS:
            present = list(range(present[0], present[-1] + 1))
        for key in self.declared or present:
            yield key, self._name(key)
        if None in keys:
            yield None, NO_VALUE

    def _name(self, key: Any) -> Any:
        if self.period == "quarter":
            return f"{1970 + key // 4}-Q{key % 4 + 1}"
        if self.period == "week":
            return f"week of {np.datetime64(7 * key - _DAYS_FROM_MONDAY, 'D')}"
        if self.period:
            return str(np.array(key, _NUMPY_PERIODS[self.period]))
        if not self.edges:
            return int(key) if isinstance(key, float) and key.is_integer() else key

        edges = [f"{edge + 0.0:.12g}" for edge in self.edges]
        if key == 0:
            return f"under {edges[0]}"
        if key == len(edges):
            return f"{edges[-1]} or more"
        return f"{edges[key - 1]} to under {edges[key]}"


def _periods(seconds: Floats, unit: str) -> Indices:
    """Counted from that in which 1970 began. A week begins on Monday."""
    days = (seconds // SECONDS_A_DAY).astype(np.intp)
    months = days.astype("datetime64[D]").astype("datetime64[M]").astype(np.intp)
    return {
        "day": days,
        "week": (days + _DAYS_FROM_MONDAY) // 7,
        "month": months,
        "quarter": months // 3,
        "year": months // 12,
    }[unit]


def read_segments(by: Any, data: Any, n_rows: int) -> tuple[Segmenter, Coded]:
    """The segmenter and each row's key, from a column or from its name in `data`."""
    if isinstance(by, str):
        if by not in (data if isinstance(data, Mapping) else column_headings(data)):
            raise InputError(f"by names {by!r}, but there is no such column. Give the column itself.")
        by = data[by]
    if np.shape(by) != (n_rows,):
        raise InputError(f"by has shape {np.shape(by)}. Give a value for each of {n_rows:,} rows.")
    column, are_dates = read_column(by, "by")
    if isinstance(column, Coded):
        return Segmenter(declared=declared_levels(by)), column
    segmenter = Segmenter.of(column, are_dates)
    return segmenter, segmenter.keys(column)


@dataclass(frozen=True)
class BySegment(Generic[Summary]):
    """A summary of all the rows, and one of each segment under its key. Rows without a value have None."""

    whole: Summary
    parts: dict[Any, Summary]

    @classmethod
    def of(cls, whole: Summary, keys: Coded | None, summary_of: Callable[[Indices], Summary]) -> Self:
        if keys is None:
            return cls(whole, {})
        codes = np.unique(keys.codes).tolist()
        _check_count(len(codes))
        levels = [*keys.levels.tolist(), None]  # `MISSING` is −1, and so takes the last
        return cls(whole, {levels[code]: summary_of(np.flatnonzero(keys.codes == code)) for code in codes})

    def merge(self, other: Self) -> Self:
        parts = dict(self.parts)
        for key, part in other.parts.items():
            parts[key] = parts[key].merge(part) if key in parts else part
        _check_count(len(parts))
        return type(self)(self.whole.merge(other.whole), parts)


def _check_count(n_segments: int) -> None:
    if n_segments > MOST_SEGMENTS:
        raise InputError(
            Option("by"), f" makes over {MOST_SEGMENTS} segments. Give a column with fewer distinct values."
        )
