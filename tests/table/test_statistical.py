import datetime
import importlib.util
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from table_files import read, save

from discrimen.errors import InputError, MissingExtraError
from discrimen.table.files import open_table

FRAME = pd.DataFrame({"x": [1.5, -99, 3], "y": [1, 4, 7], "class": [1, 2, 9], "site": ["é", "", "b"]})
LABELS = {"class": {1: "ill", 2: "well", 9: "refused"}, "y": {1: "never", 7: "always"}}


@pytest.fixture(params=["t.sav", "t.dta"])
def file(request):
    if request.param == "t.sav":
        missing = {"x": [-99], "class": [9]}
        pyreadstat.write_sav(FRAME, "t.sav", variable_value_labels=LABELS, missing_ranges=missing)
    else:
        frame = FRAME.assign(**{"x": [1.5, "a", 3.0], "class": [1, 2, "b"]})
        missing = {"x": ["a"], "class": ["b"]}
        pyreadstat.write_dta(frame, "t.dta", variable_value_labels=LABELS, missing_user_values=missing)
    return request.param


def test_value_labels_and_declared_gaps(file):
    rows = read(file, categories=["site"])
    assert rows[:3] == ([[1.5, 1], [None, 4], [3, 7]], ["é", None, "b"], ["ill", "well", None])
    with open_table(file) as table:
        assert [name for name in table.columns if table.is_numeric(name)] == ["x", "y"]


def test_a_labelled_column_is_read_as_the_model_needs_it(file):
    assert read(file, ["class"], ["y"], ())[:2] == ([[1], [2], [None]], ["never", "4", "always"])
    assert read(file, missing=("2",)).labels == ["ill", None, None]


def test_an_old_stata_file_with_single_precision():
    pd.DataFrame({"x": np.float32([-999.9, 0.5])}).to_stata("t.dta", version=114)
    assert read("t.dta", ["x"], labels=(), missing=("-999.9",)).numbers == [[None], [0.5]]


def test_a_cut_file_is_refused(file):
    with pytest.raises(InputError, match="not a readable"):
        read(save(Path(file).read_bytes()[:200], file))


def test_the_extra_is_named(file, monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda _: None)
    with pytest.raises(MissingExtraError, match=r"pyreadstat.*\[readstat\]"):
        read(file)


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf_8_sig", "latin-1", "L1", "iso8859_15", "mac_roman", "cp850"]
)
def test_stata_takes_pythons_names_of_codecs(encoding):
    pd.DataFrame({"site": ["#####"]}).to_stata("t.dta", version=114, write_index=False)
    text = "Malmö".encode(encoding.removesuffix("_sig"))[-5:]
    save(Path("t.dta").read_bytes().replace(b"#####", text), "t.dta")
    assert read("t.dta", (), ["site"], (), encoding=encoding).categories[0].endswith("almö")


APRIL = pd.Timestamp("2021-04-01")
SINCE_1582 = (APRIL.to_pydatetime() - datetime.datetime(1582, 10, 14)).total_seconds()
SINCE_1960 = (APRIL - pd.Timestamp("1960-01-01")).days


@pytest.mark.parametrize(
    ("write", "display_format", "stored", "kind", "seconds"),
    [
        *(
            (pyreadstat.write_sav, name, SINCE_1582, "date", APRIL.timestamp())
            for name in ("MOYR8", "QYR8", "WKYR10", "EDATE10", "DATETIME20")
        ),
        (pyreadstat.write_sav, "TIME8", 95_400, "duration", 95_400),
        (pyreadstat.write_sav, "F8.2", 95_400, "number", 95_400),
        (pyreadstat.write_dta, "%tdCCYY-NN-DD", SINCE_1960, "date", APRIL.timestamp()),
        (pyreadstat.write_dta, "%-td", SINCE_1960, "date", APRIL.timestamp()),
        (pyreadstat.write_dta, "%tcDDmonCCYY_HH:MM", SINCE_1960 * 86_400_000, "date", APRIL.timestamp()),
        (pyreadstat.write_dta, "%tm", 61 * 12 + 3, "date", APRIL.timestamp()),
        (pyreadstat.write_dta, "%tq", 61 * 4 + 1, "date", APRIL.timestamp()),
        (pyreadstat.write_dta, "%tcHH:MM", 34_200_000, "duration", 34_200),
        (pyreadstat.write_dta, "%9.0g", 5, "number", 5),
        (pyreadstat.write_xport, "DATE9.", SINCE_1960, "date", APRIL.timestamp()),
        (pyreadstat.write_xport, "DATETIME20.", SINCE_1960 * 86_400, "date", APRIL.timestamp()),
        (pyreadstat.write_xport, "TIME8.", 95_400, "duration", 95_400),
        (pyreadstat.write_xport, "BEST12.", 5, "number", 5),
    ],
)
def test_a_display_format_says_what_a_number_stands_for(write, display_format, stored, kind, seconds):
    write(pd.DataFrame({"x": [stored, np.nan]}), "t.data", variable_format={"x": display_format})
    assert read("t.data", ["x"], labels=()).numbers == [[seconds], [None]]
    with open_table("t.data") as table:
        assert table.infer(["x"]).kind_of("x").name == kind
