"""A schema reads a new cell the same way from a dict, a frame of any library and a file."""

import datetime
from dataclasses import replace
from decimal import Decimal

import ml_dtypes
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from support import assert_close, blobs

import discrimen as dn
from discrimen.rows.coded import MISSING
from discrimen.table.files import open_table
from discrimen.table.inputs import read_table, read_time
from discrimen.table.missing_values import DeclaredMissing
from discrimen.table.read_options import ReadOptions
from discrimen.table.schema import Schema

BERLIN = "Europe/Berlin"
WINTER = pd.Series(pd.date_range("2021-01-04 08:00", periods=20, freq="D", tz=BERLIN))
SUMMER = pd.Series(pd.date_range("2021-07-05 08:00", periods=20, freq="D", tz=BERLIN))


def by_every_route(schema, column):
    """The cells of a column's first row. The frames are too long for the short way in."""
    frame = pd.DataFrame({"x": column})
    assert len(frame) > 16
    for X in ({"x": frame.x.iloc[0]}, frame[:1], frame, pa.table(frame), pl.from_pandas(frame)):
        yield schema.read_frame(X).take(slice(1))
    frame.to_parquet("t.parquet")
    frame.assign(other=2).to_csv("t.csv", index=False)
    missing = schema.declared_missing.spellings if schema.declared_missing else ()
    for name in ("t.parquet", "t.csv"):
        with open_table(name, ReadOptions(missing=missing)) as table:
            yield next(table.batches(schema.names, schema.categorical, features=schema, rows=1))


@pytest.mark.parametrize(
    ("levels", "cell", "code"),
    [
        (["no", "yes"], "Yes", 1),
        (["no", "yes"], " YES\t", 1),
        (["no", "yes"], True, 1),
        (["f", "t"], False, 0),
        (["F", "M"], "f", 0),
        (["F", "M"], False, 2),
        (["hId", "hid"], "hid", 1),
        (["hId", "hid"], "HID", 2),
        (["heavy", "none"], "None", 1),
        (["heavy", "none"], "NA", MISSING),
        (["12", "2.5"], Decimal("12.00"), 0),
        (["12", "2.5"], Decimal("2.50"), 1),
        (["12", "2.5"], 12.0, 0),
        (["1.1", "1.10"], "1.10", 1),
        (["01", "1"], "01", 0),
    ],
)
def test_a_cell_finds_its_level(levels, cell, code):
    schema = Schema.named([], {"x": np.array(levels, object)})
    for cells in by_every_route(schema, [cell] * 20):
        assert schema.codes(cells)[0].tolist() == [code]


@pytest.mark.parametrize(
    ("trained", "new"),
    [
        (WINTER, SUMMER),
        (WINTER, SUMMER.dt.tz_convert("UTC")),
        (WINTER, SUMMER.dt.tz_convert("Asia/Tokyo")),
        (WINTER, SUMMER.dt.tz_localize(None)),
        (WINTER, SUMMER.dt.strftime("%d %b %Y %H:%M %z")),
        (WINTER.astype(str), SUMMER),
        (WINTER.dt.tz_localize(None), SUMMER),
        (pd.concat([WINTER, SUMMER]).astype(str), SUMMER),
    ],
)
def test_eight_in_the_morning_is_the_same_hour_all_year(trained, new):
    cells, schema = read_table(pd.DataFrame({"x": trained}))
    assert set(cells.numbers.ravel() % 86_400) == {8 * 3600}
    monday_at_eight = datetime.datetime(2021, 7, 5, 8, tzinfo=datetime.UTC).timestamp()
    for cells in by_every_route(schema, new):
        assert cells.numbers.item() == monday_at_eight


def test_a_zone_survives_saving(tmp_path):
    hours = np.arange(24 * 30)
    X = pd.DataFrame({"x": WINTER[0].normalize() + pd.to_timedelta(hours, "h")})
    is_rush = hours % 24 == 8
    dn.AutoDiscriminant(flexible=False).fit(X, is_rush).save(tmp_path / "model")
    summer = pd.DataFrame({"x": (X.x.dt.tz_localize(None) + pd.Timedelta(weeks=26)).dt.tz_localize(BERLIN)})
    with pytest.warns(dn.DiscrimenWarning, match="Far outside"):
        assert_array_equal(
            dn.load(tmp_path / "model").predict(summer.assign(x=summer.x.dt.tz_convert("UTC"))), is_rush
        )


def test_rows_keep_their_order_when_the_clocks_go_back():
    times = pd.Series(pd.date_range("2021-10-31 00:00", periods=6, freq="40min", tz="UTC")).dt.tz_convert(
        BERLIN
    )
    for column in (times, times.astype(str)):
        assert set(np.diff(read_time(column, 6))) == {2400}


@pytest.mark.parametrize(
    ("trained", "cell"),
    [
        (WINTER.dt.tz_localize(None), "9999-12-31"),
        (WINTER.dt.tz_localize(None), "31 Dec 9999"),
        (WINTER.dt.tz_localize(None), datetime.date(9999, 12, 31)),
        (WINTER, datetime.date(9999, 12, 31)),
        (WINTER, "9999-12-31T00:00:00Z"),
    ],
)
def test_a_date_that_was_called_missing_is_so_by_every_route(trained, cell):
    _, schema = read_table(pd.DataFrame({"x": trained}))
    schema = replace(schema, declared_missing=DeclaredMissing(("9999-12-31",), ()))
    as_array = schema.read([[datetime.datetime(9999, 12, 31, tzinfo=datetime.UTC).timestamp()]])
    for cells in (as_array, *by_every_route(schema, [cell] * 20)):
        assert np.isnan(cells.numbers.item())


@pytest.mark.parametrize("n_rows", [3, 30])
def test_newer_types_of_arrow_and_polars(n_rows):
    towns = ["Bath", None, "Oslo"] * (n_rows // 3)
    views = pa.array(towns, pa.string_view())
    for X in (
        pa.table({"size": range(n_rows), "town": pa.chunked_array([views[:2], views[2:]])}),
        pl.DataFrame({"size": pl.Series(range(n_rows), dtype=pl.Int128), "town": towns}),
        pl.DataFrame({"size": range(n_rows), "town": pl.Series(towns, dtype=pl.Categorical)}),
    ):
        trained, schema = read_table(X)
        for cells in (trained, schema.read_frame(X)):
            assert cells.numbers.ravel().tolist() == list(range(n_rows))
            assert cells.categories[0].codes.tolist() == [0, MISSING, 1] * (n_rows // 3)


def test_a_column_of_lists_is_refused_by_name():
    with pytest.raises(dn.InputError, match="Column 'tags' holds"):
        read_table(pl.DataFrame({"tags": [["a"], ["b"]]}))


def test_a_typed_fraction_stays_one_among_decimal_commas():
    cells, _ = read_table(pd.DataFrame({"x": [1.234, "41,4", "7,25"]}))
    assert cells.numbers.ravel().tolist() == [1.234, 41.4, 7.25]


def test_an_empty_column_of_dates_is_just_empty():
    cells, _ = read_table(pd.DataFrame({"x": pd.to_datetime([None, None])}))
    assert np.isnan(cells.numbers).all()


class TensorOfBfloat16:
    """As PyTorch's, which NumPy cannot take."""

    dtype = "torch.bfloat16"

    def __init__(self, values):
        self.float = lambda: values.astype(np.float32)

    def __array__(self, *args, **options):
        raise TypeError("Got unsupported ScalarType BFloat16")


@pytest.mark.parametrize("wrap", [np.asarray, TensorOfBfloat16])
def test_bfloat16_is_read_exactly(wrap):
    X, y = blobs()
    X = X.astype(ml_dtypes.bfloat16)
    expected = dn.LinearDiscriminantAnalysis().fit(X.astype(float), y).predict_proba(X.astype(float))
    fitted = dn.LinearDiscriminantAnalysis().fit(wrap(X), y)
    for predictor in (fitted, fitted.model_):
        assert_close(predictor.predict_proba(wrap(X)), expected, 1e-6)


def test_an_unused_column_keeps_only_its_name():
    _, schema = read_table(pd.DataFrame({"when": WINTER, "fee": "$5", "town": "Bath"}))
    schema = schema.with_categories({"town": np.array(["Bath"], object)}).with_stand_ins({"fee": 2.5})
    bare = repr(schema.with_unused(schema.columns))
    assert not any(detail in bare for detail in (BERLIN, "2020", "$", "2.5", "Bath"))
