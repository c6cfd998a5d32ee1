"""Where a column has two plausible readings it is refused, from a file and from a frame alike."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import discrimen as dn
from discrimen.errors import DiscrimenWarning, InputError
from discrimen.table import inference
from discrimen.table.files import open_table
from discrimen.table.inputs import as_seconds, read_table
from discrimen.table.read_options import ReadOptions

DAYS = pd.Series(pd.date_range("1995-01-01", periods=60, freq="67D"))
ISO = DAYS.dt.strftime("%Y-%m-%d").tolist()
MINUTES = [f"{minute}:30" for minute in range(20, 60)]
COUNTS = [str(count % 7) for count in range(300)]


def seconds(dates):
    return ((pd.to_datetime(pd.Series(dates)) - pd.Timestamp(0)) / pd.Timedelta(seconds=1)).to_numpy()


def from_file(cells, **options):
    pd.DataFrame({"x": cells, "other": 2}).to_csv("t.csv", index=False)
    with open_table("t.csv", ReadOptions(**options)) as table:
        schema = table.infer(["x"])
        (batch,) = table.batches(schema.names, schema.categorical, features=schema)
    return batch.numbers.ravel(), schema


def from_frame(cells):
    cells, schema = read_table(pd.DataFrame({"x": cells}))
    return cells.numbers.ravel(), schema


@pytest.fixture(params=[from_file, from_frame])
def read(request):
    return request.param


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([*ISO, "pending"], "'pending'.* among its dates"),
        ([*ISO, "2021-02-30"], "'2021-02-30'.* among its dates"),
        ([*ISO, "2021-03-31 25:00 pm"], "25:00 pm.* among its dates"),
        ([*ISO * 40, "pending"], "'pending'.* among its dates"),
        (["01/02/2021", "03/04/2021"], "could be day-first or month-first"),
        (["13/02/2021", "02/13/2021"], "both day-first and month-first"),
        (["13/02/2021", "2021-01-02"], "could be day-first or month-first"),
        (["14/03/35", "15/06/48", "20/01/62"], "century is unclear"),
        (["14/03/58", "15/06/75", "20/01/99"], "century is unclear"),
        (["15/06/75", "20/01/99"] * 600 + ["14/03/58"], "century is unclear"),
        ([*MINUTES, "1:02:10"], "'20:30', '1:02:10'.* h:mm or mm:ss"),
        ([*MINUTES * 30, "1:02:10"], "h:mm or mm:ss"),
        ([*(f"1:{cell}" for cell in MINUTES), "DNF"], "'DNF'.* among its dates or times"),
        (["1.234", "998", "12.500"], "thousands or decimal fractions"),
        ([str(count) for count in range(2, 700)] * 2 + ["1.234"], "thousands or decimal fractions"),
        (["about 7", "", "NA", *map(str, range(60))], "'about 7'.* not a number"),
        ([f"about {n}" if n % 4 == 0 else str(n) for n in range(60)], "'about 0'.* not a number"),
        ([*COUNTS, "*"], r"'\*'.* not a number"),
    ],
)
def test_refused_by_name(read, cells, message):
    with pytest.raises(InputError, match=f"Column 'x'.*{message}"):
        read(cells)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (DAYS.dt.strftime("%d/%m/%y"), seconds(DAYS)),  # 95 to 05 can only be 1995 to 2005
        (["01/02/2021"] * 1500 + ["13/02/2021"], seconds(["2021-02-01"] * 1500 + ["2021-02-13"])),
        (["9:30", "23:05"], [34_200, 83_100]),
        (["1.234", "998", "0.5"], [1.234, 998, 0.5]),
        (["1.234", "5.678"], [1.234, 5.678]),
        (["1.234", "998", "1.234.567"], [1234, 998, 1_234_567]),
    ],
)
def test_what_has_one_reading_is_read(read, cells, expected):
    assert_array_equal(read(cells)[0], expected)


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        ([*ISO, "pending"], {"missing": ("pending",)}, [*seconds(ISO), np.nan]),
        (["01/02/2021"], {"date_order": "month-first"}, seconds(["2021-01-02"])),
        (["13/02/2021", "2021-01-02"], {"date_order": "day-first"}, seconds(["2021-02-13", "2021-01-02"])),
        (["1.234", "998"], {"decimal": ","}, [1234, 998]),
        (["1.234", "998"], {"decimal": "."}, [1.234, 998]),
    ],
)
def test_the_remedies_work(cells, options, expected):
    assert_array_equal(from_file(cells, **options)[0], expected)


@pytest.mark.parametrize(
    ("cell", "plain"),
    [
        ("Mon, 04 Mar 2019", "2019-03-04"),
        ("Monday, March 04, 2019", "2019-03-04"),
        ("2019-03-04 10:00:00 EST", "2019-03-04 10:00"),
        ("Mon, 04 Mar 2019 10:00:00 CEST", "2019-03-04 10:00"),
        ("1:23.4", "0:01:23.4"),
    ],
)
def test_weekdays_zone_letters_and_lap_times(cell, plain):
    assert as_seconds([cell], "x").tolist() == as_seconds([plain], "x").tolist()


def test_a_model_remembers_which_sign_groups_thousands():
    _, schema = from_file(["1.234", "998"], decimal=",")
    assert schema.read({"x": "2.500"}).numbers.item() == 2500


@pytest.mark.parametrize("code", ["WEB {}", "98115-{}"])
def test_codes_among_whole_numbers_make_a_category(read, code):
    with pytest.warns(DiscrimenWarning, match="has codes among its numbers"):
        _, schema = read([code.format(n) if n % 4 == 0 else str(n) for n in range(1000, 1100)])
    assert schema.categorical == ("x",)


def test_a_common_word_among_few_numbers_is_a_level(read):
    with pytest.warns(DiscrimenWarning, match="read as a category"):
        assert read([*COUNTS, *["many"] * 30])[1].categorical == ("x",)


@pytest.mark.parametrize(
    ("trained", "new", "message"),
    [
        (pd.to_timedelta([100, 4000], "s"), 0.046, "'0.046' is not a duration"),
        (pd.to_timedelta([100, 4000], "s"), "59:30", "could be hours and minutes, or minutes and seconds"),
        (MINUTES, "1:02:10", "has seconds"),
        (["15/06/75", "20/01/99"], "14/03/58", "would be in 2058"),
        (["2021-01-04 08:00+01:00"], "2021-07-05T06:00:00Z", "is in UTC"),
        (["2021-01-04 08:00+01:00"], pd.Timestamp("2021-07-05 06:00", tz="UTC"), "is in UTC"),
    ],
)
def test_a_new_cell_that_the_model_could_misread_is_refused(trained, new, message):
    _, schema = from_frame(trained)
    frame = pd.DataFrame({"x": [new] * 20})
    for rows in ({"x": new}, frame):
        with pytest.raises(InputError, match=f"column 'x'.*{message}"):
            schema.read(rows)
    frame.to_parquet("t.parquet")
    with open_table("t.parquet") as table, pytest.raises(InputError, match=f"row 1, column 'x'.*{message}"):
        next(table.batches(["x"], features=schema))


def test_a_misfit_past_the_head_is_refused_when_it_is_read(monkeypatch):
    monkeypatch.setattr("discrimen.table.formats.delimited.CHUNK_CHARACTERS", 500)
    pd.DataFrame({"x": [*ISO * 30, "pending"]}).to_csv("t.csv", index=False)
    monkeypatch.setattr(inference, "HEAD_CELLS", 100)
    with open_table("t.csv") as table:
        schema = table.infer(["x"])
        with pytest.raises(InputError, match="line 1802, column 'x': 'pending' is not a date"):
            next(table.batches(["x"], features=schema))


def test_one_stray_spelling_of_a_label_is_refused_until_it_is_declared():
    X = np.random.default_rng(0).normal(size=(41, 2))
    y = pd.Series(["good", "bad"] * 20 + ["GOOD"])
    with pytest.raises(InputError, match=r"'GOOD' is in 1 row.*pandas categorical"):
        dn.LinearDiscriminantAnalysis().fit(X, y)
    assert len(dn.LinearDiscriminantAnalysis().fit(X, y.astype("category")).classes_) == 3
    with pytest.warns(DiscrimenWarning, match="kept as separate"):
        assert len(dn.LinearDiscriminantAnalysis().fit(X[:40], ["hid", "hId"] * 20).classes_) == 2
