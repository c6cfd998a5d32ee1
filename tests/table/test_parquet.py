import datetime
import uuid
from decimal import Decimal
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from table_files import read, save

from discrimen.atomic import check_output
from discrimen.errors import InputError
from discrimen.table.files import open_table


def save_column(values, kind):
    pq.write_table(pa.table({"x": pa.array(values, kind), "y": [1] * len(values)}), "t.parquet")
    return "t.parquet"


def test_parquet_levels_are_those_that_occur():
    column = pa.DictionaryArray.from_arrays([2, 0, None], ["b", "unused", "a"])
    pq.write_table(pa.table({"class": column}), "t.parquet")
    with open_table("t.parquet") as table:
        (batch,) = table.batches(labels=["class"])
    assert batch.labels[0].levels.tolist() == ["a", "b"]
    assert batch.labels[0].codes.tolist() == [0, 1, -1]


def test_a_word_among_parquet_numbers_is_named():
    pq.write_table(pa.table({"x": ["1", "2", "oops"]}), "t.parquet")
    with open_table("t.parquet") as table:
        assert table.is_numeric("x")
        with pytest.raises(InputError, match="row 3, column 'x': 'oops'"):
            list(table.batches(["x"]))


@pytest.mark.parametrize(
    ("values", "kind", "options", "numbers"),
    [
        ([Decimal("1.234"), Decimal("0.3"), None], pa.decimal128(9, 3), {"decimal": ","}, [1.234, 0.3, None]),
        ([Decimal("1.5"), Decimal("-9")], pa.decimal256(40, 1), {"missing": ("-9",)}, [1.5, None]),
        ([-999.9, 0.5], pa.float32(), {"missing": ("-999.9",)}, [None, 0.5]),
        ([-999.9, -999.90002], pa.float64(), {"missing": ("-999,9",)}, [None, -999.90002]),
        ([1500, None], pa.duration("ms"), {}, [1.5, None]),
    ],
)
def test_typed_numbers_keep_their_value(values, kind, options, numbers):
    assert read(save_column(values, kind), ["x"], labels=(), **options).numbers == [[x] for x in numbers]
    with open_table("t.parquet") as table:
        assert table.is_numeric("x")


@pytest.mark.parametrize(
    "kind",
    [pa.string_view(), pa.binary(), pa.binary_view(), pa.dictionary(pa.int8(), pa.binary()), pa.uuid()],
)
def test_text_in_any_type_is_text(kind):
    text = str(uuid.UUID(int=7))
    try:
        save_column([uuid.UUID(text).bytes if kind == pa.uuid() else text.encode(), None], kind)
    except pa.ArrowNotImplementedError:
        pytest.skip("This pyarrow cannot write the type.")
    if pq.read_schema("t.parquet").types[0] == pa.binary(16):
        pytest.skip("This pyarrow does not know a UUID from other bytes.")
    assert read("t.parquet", ["y"], ["x"], ["x"])[1:3] == ([text, None], [text, None])
    with open_table("t.parquet") as table:
        assert next(table.batches(verbatim=["x"])).verbatim[0].to_pylist()[0] == text


@pytest.mark.parametrize(
    "write",
    [
        lambda: save_column([b"\xff"], pa.binary()),
        lambda: save_column([b"\xff\xfe"], pa.binary(2)),
        lambda: save_column([[1]], pa.list_(pa.int8())),
    ],
)
def test_other_columns_are_refused_by_name_and_only_if_used(write):
    write()
    with pytest.raises(InputError, match=r"column 'x' holds .*--ignore"):
        read("t.parquet", ["y"], ["x"], ())
    assert read("t.parquet", ["y"], labels=()).numbers == [[1]]


def test_integers_too_wide_for_arrow_are_refused_by_name():
    pl.DataFrame({"x": pl.Series([2], dtype=pl.Int128), "y": [1]}).write_parquet("t.parquet")
    with pytest.raises(InputError, match="column 'x' holds 128-bit integers"):
        read("t.parquet", ["y"], labels=())


def test_a_stored_index_is_found_but_not_offered():
    index = pd.MultiIndex.from_tuples([(7, "p")], names=["id", None])
    pd.DataFrame({"x": [1]}, index).to_parquet("t.parquet")
    with open_table("t.parquet") as table:
        assert table.columns == ["x"]
    assert read("t.parquet", ["id"], labels=["__index_level_1__"])[:3] == ([[7]], [], ["p"])


def test_a_folder_with_partitions_is_one_table():
    columns = {"x": [1, 2, 3, 4], "y": [2, 2, 10, 10], "class": ["01", "a/b c", "01", None]}
    pq.write_to_dataset(pa.table(columns), "data", partition_cols=["y", "class"])
    save("", "data/_SUCCESS")
    assert read("data")[:3] == ([[1, 2], [2, 2], [3, 10], [4, 10]], [], columns["class"])
    assert read("data", ()).labels == columns["class"]
    with open_table("data") as table:
        assert [table.is_numeric(name) for name in table.columns] == [True, True, True]
        assert table.name == "data"
        assert next(table.batches(verbatim=["y"])).verbatim[0].to_pylist() == ["2", "2", "10", "10"]
    with pytest.raises(InputError, match="in the input folder"):
        check_output(Path("data/out.parquet"), ["data"])
    save("x\n1\n", "data/more.csv")
    with pytest.raises(InputError, match=r"holds data.more\.csv"):
        read("data")


def test_sparks_timestamps_reach_the_year_9999():
    last = datetime.datetime(9999, 12, 31, tzinfo=datetime.UTC)
    table = pa.table({"x": pa.array([last], pa.timestamp("us"))})
    pq.write_table(table, "t.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    assert read("t.parquet", ["x"], labels=()).numbers == [[last.timestamp()]]
