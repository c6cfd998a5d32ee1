import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from table_files import read, save, save_workbook

from discrimen.errors import InputError
from discrimen.table.files import open_table

COLUMNS = {"x": [0.1, None, 3.0], "y": [1, 2, 3], "ok": [True, None, False], "class": [1.0, 2.5, None]}
ROWS = [list(COLUMNS), *zip(*COLUMNS.values(), strict=True)]


@pytest.fixture
def files():
    pq.write_table(pa.table(COLUMNS | {"__index_level_0__": [7, 8, 9]}), "t.parquet", row_group_size=2)
    text = "CLASS,ok,y,x\n1,TRUE,1,0.1\n2.5,NA,2,\n,false,3,3\n"
    return [save(text), "t.parquet", save_workbook({"Data": [[], ["Title"], *ROWS]})]


def test_every_format_gives_the_same_values(files):
    for file in files:
        assert read(file, categories=["ok"])[:3] == (
            [[0.1, 1], [None, 2], [3, 3]],
            ["true", None, "false"],
            ["1", "2.5", None],
        )
        with open_table(file) as table:
            assert [name for name in table.columns if not table.is_numeric(name)] == ["ok"]
            assert len(table.columns) == 4


def test_batches_run_across_files(files):
    rows = read(files, rows=2)
    assert rows.labels == ["1", "2.5", None] * 3
    assert rows.places[2::3] == ["t.csv, line 4", "t.parquet, row 3", "t.xlsx, sheet 'Data', row 6"]
    with open_table(files) as table:
        batches = list(table.batches(["y"], verbatim=["y"], rows=4))
    assert [len(batch) for batch in batches] == [4, 4, 1]
    assert 0 < batches[0].done < batches[1].done <= batches[2].done == 1
    assert batches[0].verbatim[0].to_pylist() == ["1", "2", "3", "1"]


def test_a_later_file_must_have_the_columns(files):
    with pytest.raises(InputError, match=r"u\.csv has no column 'y'"):
        read([*files, save("x,class\n1,a\n", "u.csv")])


def test_labels_stay_as_typed_and_categories_have_gaps():
    cells = ["01", "1", "hid", "hId", "NA", "None", "-"]
    save("x,class\n" + "".join(f"1,{cell}\n" for cell in cells))
    rows = read("t.csv", ["x"], ["class"])
    assert rows.labels == cells
    assert rows.categories == ["01", "1", "hid", "hId", None, "None", "-"]
    assert read("t.csv", ["x"], missing=("NA",)).labels[4:6] == [None, "None"]


def test_one_column_never_serves_two_names():
    with pytest.raises(InputError, match="for both 'hid' and 'hId'"):
        read(save("hid,x\n1,2\n"), ["hid", "hId"], labels=())


def test_infinity_can_be_allowed():
    with open_table(save("0,1,2\n-Inf,0.5,1\n")) as table:
        (batch,) = table.batches(table.columns, allow_infinite=True)
    assert batch.numbers.tolist() == [[float("-inf"), 0.5, 1]]


def test_cut_files_are_refused(files):
    for file in files[1:]:
        with pytest.raises(InputError, match="not a readable"):
            read(save(Path(file).read_bytes()[:-40], file))


def test_only_what_is_needed_is_imported(files):
    script = """
import sys
from discrimen.table.output.choosing_writer import open_output
from discrimen.table.files import open_table

def copy(source, target):
    with open_table(source) as table, open_output(target, ["a", "b", "c"]) as output:
        for batch in table.batches(["x"], ["ok"], ["class"], ["ok"]):
            output.write([batch.numbers[:, 0], *batch.labels, *batch.verbatim])

copy("t.csv", "out.csv")
assert not {"pyarrow.parquet", "python_calamine"} & set(sys.modules)
copy(sys.argv[1:], "out.parquet")
"""
    subprocess.run([sys.executable, "-c", script, *files], check=True)


def test_no_file_is_left_open_by_a_pass_that_was_abandoned(files):
    with open_table("t.csv") as table:
        batches = table.batches(["x"], rows=1)
        next(batches)
    assert next(batches, None) is None
