"""A few rows, as records or as a data frame, read as a long data frame does."""

from collections import defaultdict

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

import discrimen as dn
from discrimen.table.fields import CATEGORY, NUMBER
from discrimen.table.frames import is_records
from discrimen.table.schema import Schema

NAMES = ("size", "count"), ("town", "flag", "code")
ROWS = [
    {"town": "Åre", "size": 1.5, "count": 3, "flag": True, "code": 7, "note": "a"},
    {"town": None, "size": None, "count": None, "flag": None, "code": None, "note": "b"},
    {"town": "Bath", "size": -2.0, "count": 4, "flag": False, "code": 10, "note": "c"},
]
FRAMES = {
    "pandas": pd.DataFrame,
    "nullable": lambda rows: pd.DataFrame(rows).convert_dtypes(),
    "categorical": lambda rows: pd.DataFrame(rows).astype({"town": "category", "code": "category"}),
    "polars": pl.DataFrame,
    "polars with NaN": lambda rows: pl.DataFrame(rows).with_columns(pl.col("code").fill_null(np.nan)),
    "arrow": pa.Table.from_pylist,
}


def read_columns(X, numeric, categorical):
    return Schema.of_kinds(dict.fromkeys(numeric, NUMBER) | dict.fromkeys(categorical, CATEGORY)).read_frame(
        X
    )[:2]


def spelled(X):
    numbers, categories = read_columns(X, *NAMES)
    texts = [
        [column.levels[code] if code >= 0 else None for code in column.codes[:3]] for column in categories
    ]
    return str((numbers[:3].tolist(), texts))


EXPECTED = "([[1.5, 3.0], [nan, nan], [-2.0, 4.0]], "
EXPECTED += "[['Åre', None, 'Bath'], ['true', None, 'false'], ['7', None, '10']])"


@pytest.mark.parametrize("kind", FRAMES)
def test_short_and_long_frames_agree(kind):
    assert spelled(FRAMES[kind](ROWS)) == spelled(FRAMES[kind](ROWS * 20)) == EXPECTED


def test_records():
    series = [row for _, row in FRAMES["nullable"](ROWS).iterrows()]
    assert spelled(ROWS) == spelled(tuple(series)) == EXPECTED
    assert spelled(ROWS[0]) == spelled(series[0]) == spelled(ROWS[:1])
    assert spelled(ROWS[0] | {"size": np.float32(1.5), "count": "3", "code": 7.0}) == spelled(ROWS[0])
    assert spelled(dict.fromkeys(ROWS[0], np.nan)) == spelled(ROWS[1])
    assert not any(map(is_records, [[], [[1.0]], pd.Series([1.0]), pd.DataFrame(ROWS), np.ones((1, 1))]))


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame({"x": [0.1]}, dtype="float32"),
        pd.DataFrame({"x": [0.1]}, dtype="Float32"),
        pd.DataFrame({"x": [0.1]}, dtype="float32[pyarrow]"),
        pl.DataFrame({"x": np.float32([0.1])}),
        pa.table({"x": np.float32([0.1])}),
    ],
)
def test_one_row_of_float32_stays_float32(frame):
    assert_array_equal(read_columns(frame, ["x"], [])[0], np.float32([[0.1]]), strict=True)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ([ROWS[0], defaultdict(float, {"size": 1})], "Row 1 lacks the column 'count'.*None"),
        ([ROWS[0], [1, 2]], "Row 1 is a list"),
        (ROWS[0] | {"size": [1, 2]}, "'size' holds a list, but a dict is one row"),
        (ROWS[0] | {"town": np.array(["a"])}, "'town' holds a ndarray"),
        (ROWS[0] | {"size": "tall"}, "column 'size': 'tall' is not a number"),
        (ROWS[0] | {"size": 10**400}, "too large"),
        (pd.Series([1, 2], ["size", "size"]), "same name"),
        (pd.DataFrame(ROWS).rename(columns={"note": "size"}), "same name"),
        (pd.DataFrame(ROWS).drop(columns="town"), "X lacks the column 'town'"),
    ],
)
def test_refusals(X, message):
    with pytest.raises(dn.InputError, match=message):
        read_columns(X, *NAMES)
