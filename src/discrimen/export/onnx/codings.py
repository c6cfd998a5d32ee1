"""Each kind of coding as graph nodes, which give (n_rows, 1) integer codes."""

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
from discrimen.classifier.points import Intervals, LevelSets
from discrimen.data.arrays import Floats
from discrimen.data.coded import MISSING
from discrimen.export.onnx.cells import GraphCells
from discrimen.export.onnx.graph import ML_DOMAIN, Tensor


def look_up_nodes(table: Floats, coding: Coding, cells: GraphCells, otherwise: float = 0.0) -> Tensor:
    """``MISSING`` counts from the end, where a row of `otherwise` is added."""
    rows = np.pad(table, ((0, 1), (0, 0)), constant_values=otherwise)
    return _codes(coding, cells).without_axis(1).pick_from(rows)


def _codes(coding: Coding, cells: GraphCells) -> Tensor:
    return CODING_EMITTERS[type(coding)](coding, cells)


def _level(coding: Level, cells: GraphCells) -> Tensor:
    category = cells.categories[coding.column - cells.n_numeric]
    return category.is_known().choose(category.codes, MISSING)


def _presence(coding: Presence, cells: GraphCells) -> Tensor:
    return cells.is_known(coding.column).choose(0, cells.is_missing(coding.column).choose(1, MISSING))


def _bins(coding: Intervals | LevelSets, cells: GraphCells) -> Tensor:
    if isinstance(coding, Intervals):
        thresholds = np.append(coding.thresholds, np.nan)  # so that there is one
        codes = (cells.numbers.columns(coding.columns) >= thresholds).as_floats().sum().as_integers()
    else:
        codes = cells.categories[coding.column - cells.n_numeric].codes.pick_from(
            np.append(coding.of_level, 0)
        )
    otherwise = cells.is_missing(coding.column).choose(coding.n_codes - 1, MISSING)
    return cells.is_known(coding.column).choose(codes, otherwise)


def _of_dates(coding: CalendarPart | Day, cells: GraphCells) -> Tensor:
    seconds = cells.numbers.columns(coding.columns)
    codes = (coding if isinstance(coding, Day) else CALENDAR[coding.part]).of_seconds(seconds)
    has_code: Tensor = (seconds.apply("Abs") < LAST_SECOND) & (codes >= 0.0) & (codes < float(coding.n_codes))
    return has_code.choose(codes, float(MISSING)).as_integers()


def _pair(coding: Pair, cells: GraphCells) -> Tensor:
    first, second = _codes(coding.first, cells), _codes(coding.second, cells)
    combined = ((first > MISSING) & (second > MISSING)).choose(
        first * coding.second.n_codes + second, MISSING
    )
    table: dict[str, Any] = {
        "keys_int64s": coding.combinations.tolist(),
        "values_int64s": list(range(coding.n_codes)),
    }
    return combined.apply("LabelEncoder", domain=ML_DOMAIN, default_int64=MISSING, **table)


CODING_EMITTERS: dict[type, Callable[[Any, GraphCells], Tensor]] = {
    Level: _level,
    Presence: _presence,
    CalendarPart: _of_dates,
    Day: _of_dates,
    Pair: _pair,
    Intervals: _bins,
    LevelSets: _bins,
}
