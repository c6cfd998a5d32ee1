"""A few rows of a pandas frame take a short way in, which gives the cells that Arrow does."""

import numpy as np
import pandas as pd
import pytest

from discrimen.table.fields import CATEGORY, NUMBER
from discrimen.table.inputs import read_table
from discrimen.table.schema import Schema

TEXT = ["b", None, "TRUE", "e\u0301", "true", "\u00e9"] * 4


@pytest.mark.parametrize("text_type", [object, "string", "category"])
@pytest.mark.parametrize("number_type", ["float32", "float64", "int8", "bool"])
def test_both_ways_agree(text_type, number_type):
    numbers = np.arange(24).astype(number_type)
    frame = pd.DataFrame(
        {"t": pd.Series(TEXT, dtype=text_type), "x": numbers, "w": numbers[::-1], "other": 0.5}
    )
    schema = Schema.of_kinds({"w": NUMBER, "x": NUMBER, "t": CATEGORY})
    short, (column,), *_ = schema.read_frame(frame[:6])
    general, (expected,), *_ = schema.read_frame(frame)
    np.testing.assert_array_equal(short, general[:6], strict=True)
    assert column.levels.tolist() == expected.levels.tolist() == ["b", "true", "\u00e9"]
    assert column.codes.tolist() == expected.codes[:6].tolist()


def test_whole_numbers_are_codes_if_nothing_else_made_them_text():
    frame = pd.DataFrame({"code": ["1", "2", None], "size": ["1.5", "2", None], "count": ["1", "2", "?"]})
    _, features = read_table(frame)
    assert (features.numeric, features.categorical) == (("size", "count"), ("code",))
