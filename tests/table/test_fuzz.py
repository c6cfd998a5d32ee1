import csv
import io
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import example, given, settings, strategies as st
from table_files import read, save, save_workbook

from discrimen.errors import InputError
from discrimen.scoring.loss_file import read_loss_cells
from discrimen.table.files import open_table
from discrimen.table.read_options import ReadOptions

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=200)
PIECES = [
    *',,,;;\t|\n\n\n\r"" .-#01',
    "x",
    "y",
    "1,234",
    "2.5",
    "NA",
    "ND",
    "<",
    "Total",
    "sep=",
    "action",
    "é",
    "\ufeff",
]


def read_everything(path, **options):
    with suppress(InputError), open_table(path, ReadOptions(**options)) as table:
        numeric = [name for name in table.columns if table.is_numeric(name)]
        for batch in table.batches(numeric, table.columns, table.columns, table.columns):
            batch.place(len(batch) - 1)
    with suppress(InputError):
        read_loss_cells(path)


@settings(seeded, max_examples=400)
@given(st.lists(st.sampled_from(PIECES), max_size=40).map("".join) | st.binary(max_size=40))
def test_any_text_is_read_or_refused(content):
    read_everything(save(content))


@seeded
@given(
    st.lists(st.sampled_from(PIECES), max_size=40).map("".join),
    st.sampled_from([None, 0, 2]),
    st.sampled_from([None, "spaces"]),
    st.booleans(),
)
def test_any_text_is_read_or_refused_in_any_layout(content, header_line, delimiter, transpose):
    options = {"header_line": header_line, "delimiter": delimiter, "transpose": transpose}
    read_everything(save(content), below_limit="half", **options)


@pytest.mark.parametrize("name", ["t.parquet", "t.xlsx"])
def test_damaged_files_are_read_or_refused(name):
    pq.write_table(pa.table({"x": [1.5, None], "class": ["a", "b"]}), "t.parquet")
    save_workbook({"Data": [["x", "class"], [1.5, "a"]]})
    whole = Path(name).read_bytes()

    @seeded
    @given(st.integers(0, len(whole) - 1), st.binary(min_size=1, max_size=3))
    def check(at, noise):
        read_everything(save(whole[:at] + noise + whole[at + len(noise) :], name))

    check()


@seeded
@given(
    st.lists(
        st.tuples(
            st.floats(allow_nan=False, allow_infinity=False),
            st.integers(-9999, 9999),
            st.text('ab ,;\t"\n', max_size=6),
        ),
        min_size=1,
        max_size=6,
    ),
    st.sampled_from(",\t|"),
)
@example([(0.0, 0, ";\n;\n;")], ",")
def test_what_the_csv_module_writes_comes_back(rows, delimiter):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([("x", "y", "class"), *rows])
    result = read(save(text.getvalue()))
    assert result.numbers == [[x, y] for x, y, _ in rows]
    assert result.labels == [label.strip() or None for *_, label in rows]
