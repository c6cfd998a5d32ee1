"""Each kind of coding as graph nodes, which give (n_rows, 1) integer codes, or ``MISSING``."""

from collections.abc import Callable
from typing import Any

import numpy as np

from discrimen.classifier.codings import (
    CALENDAR,
    LAST_SECOND,
    CalendarPart,
    Coding,
    Day,
    Level,
    Pair,
    Presence,
)
from discrimen.classifier.points import Bins, Intervals, LevelSets
from discrimen.export.onnx.graph import ML_DOMAIN, Tensor
from discrimen.export.onnx.graph_cells import GraphCells
from discrimen.rows.arrays import Floats
from discrimen.rows.coded import MISSING


def look_up_nodes(table: Floats, coding: Coding, cells: GraphCells, otherwise: float = 0.0) -> Tensor:
    """Each row's line of the table, or a line of `otherwise` if the row has no code."""
    # ``MISSING`` is −1, and so picks the line that is added at the end.
    lines = np.pad(table, ((0, 1), (0, 0)), constant_values=otherwise)
    return _codes(coding, cells).without_axis(1).pick_from(lines)


def _codes(coding: Coding, cells: GraphCells) -> Tensor:
    return CODING_EMITTERS[type(coding)](coding, cells)


def _level(coding: Level, cells: GraphCells) -> Tensor:
    category = cells.categories[coding.column - cells.n_numeric]
    return category.is_known().choose(category.codes, MISSING)


def _presence(coding: Presence, cells: GraphCells) -> Tensor:
    if_empty = cells.is_missing(coding.column).choose(1, MISSING)
    return cells.is_known(coding.column).choose(0, if_empty)


def _intervals(coding: Intervals, cells: GraphCells) -> Tensor:
    values = cells.numbers.columns(coding.columns)
    # No value reaches NaN, which keeps the array from being empty.
    thresholds = np.append(coding.thresholds, np.nan)
    codes = (values >= thresholds).as_floats().sum().as_integers()
    for special, code in coding.exact_codes.items():
        codes = values.equals(special).choose(code, codes)
    return _with_bin_for_missing(codes, coding, cells)


def _level_sets(coding: LevelSets, cells: GraphCells) -> Tensor:
    category = cells.categories[coding.column - cells.n_numeric]
    # An unseen level needs an entry too, though it is then overruled.
    codes = category.codes.pick_from(np.append(coding.of_level, 0))
    return _with_bin_for_missing(codes, coding, cells)


def _with_bin_for_missing(codes: Tensor, coding: Bins, cells: GraphCells) -> Tensor:
    if_empty = cells.is_missing(coding.column).choose(coding.n_codes - 1, MISSING)
    return cells.is_known(coding.column).choose(codes, if_empty)


def _of_dates(coding: CalendarPart | Day, cells: GraphCells) -> Tensor:
    seconds = cells.numbers.columns(coding.columns)
    of_seconds = coding.of_seconds if isinstance(coding, Day) else CALENDAR[coding.part].of_seconds
    codes: Tensor = of_seconds(seconds)
    is_date = seconds.apply("Abs") < LAST_SECOND
    has_code = is_date & (codes >= 0.0) & (codes < float(coding.n_codes))
    return has_code.choose(codes, float(MISSING)).as_integers()


def _pair(coding: Pair, cells: GraphCells) -> Tensor:
    first = _codes(coding.first, cells)
    second = _codes(coding.second, cells)
    has_both = (first > MISSING) & (second > MISSING)
    combined = has_both.choose(first * coding.second.n_codes + second, MISSING)
    return combined.apply(
        "LabelEncoder",
        domain=ML_DOMAIN,
        keys_int64s=coding.combinations.tolist(),
        values_int64s=list(range(coding.n_codes)),
        default_int64=MISSING,
    )


CODING_EMITTERS: dict[type, Callable[[Any, GraphCells], Tensor]] = {
    Level: _level,
    Presence: _presence,
    CalendarPart: _of_dates,
    Day: _of_dates,
    Pair: _pair,
    Intervals: _intervals,
    LevelSets: _level_sets,
}
