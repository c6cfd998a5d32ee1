"""A pandas frame's short way in gives the cells that the general one does."""

import numpy as np
import pandas as pd
import pytest

from discrimen.data import frames

TEXT = ["b", None, "TRUE", "e\u0301", "true", "\u00e9"] * 4


@pytest.mark.parametrize("text_type", [object, "string", "category"])
@pytest.mark.parametrize("number_type", ["float32", "float64", "int8", "bool"])
def test_both_ways_agree(monkeypatch, text_type, number_type):
    numbers = np.arange(24).astype(number_type)
    frame = pd.DataFrame(
        {"t": pd.Series(TEXT, dtype=text_type), "x": numbers, "w": numbers[::-1], "other": 0.5}
    )
    short, (column,) = frames._plain_pandas(frame, ["w", "x"], ["t"])
    monkeypatch.setattr(frames, "_plain_pandas", lambda *_: None)
    general, (expected,) = frames.read_columns(frame, ["w", "x"], ["t"])
    np.testing.assert_array_equal(short, general, strict=True)
    assert column.levels.tolist() == expected.levels.tolist() == ["b", "true", "\u00e9"]
    assert column.codes.tolist() == expected.codes.tolist()


def test_a_gap_spelled_as_text_does_not_make_codes_numeric():
    frame = pd.DataFrame({"code": ["1", "2", "nan"], "size": ["1.5", "2", "nan"]})
    assert frames.split_columns(frame) == (("size",), ("code",))
