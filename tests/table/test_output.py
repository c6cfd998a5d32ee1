import csv
import os
import pty
import stat
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from table_files import read, save

from discrimen.atomic import atomic_write, check_output
from discrimen.errors import InputError
from discrimen.rows.coded import Coded
from discrimen.table.files import open_table
from discrimen.table.output.choosing_writer import open_output


@pytest.mark.parametrize("name", ["o.csv", "o.tsv", "o.csv.gz", "o.parquet"])
def test_round_trip_is_exact(name):
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=(4, 2)) * 10.0 ** rng.integers(-300, 300, (4, 2))
    labels = Coded(np.array(['a,"b"', "c\td\ne"]), np.array([1, 0, -1, 0]))
    with open_output(name, ["x", "y", "class"]) as output:
        for _ in range(2):
            output.write([*numbers.T, labels])
    rows = read(name)
    assert rows.numbers == numbers.tolist() * 2
    assert rows.labels == ["c\td\ne", 'a,"b"', None, 'a,"b"'] * 2


def test_standard_output_with_kept_cells_untouched(capfd):
    with open_table(save("id,x\n007,1\n NA ,\n")) as table, open_output(None, ["id", "x"]) as output:
        for batch in table.batches(["x"], verbatim=["id"]):
            output.write([*batch.verbatim, batch.numbers[:, 0]])
    assert capfd.readouterr().out == "id,x\n007,1\n NA ,\n"


def test_no_rows_still_gives_a_header():
    for name in ("o.csv", "o.parquet"):
        with open_output(name, ["a", "b"]):
            pass
    assert Path("o.csv").read_text() == "a,b\n"
    assert pq.read_schema("o.parquet").names == ["a", "b"]


@pytest.mark.parametrize(("verbatim", "guard"), [(False, "'"), (True, "")])
def test_formulas_are_guarded(verbatim, guard):
    formulas, harmless = ["=1+1", "+A1", "-2+3", "@x", "\tx", " =x"], ["+", "-", "-1.5e-3", "+7", "a=b"]
    with open_output("o.csv", ["=name"], verbatim=verbatim) as output:
        output.write([pa.array(formulas + harmless)])
    cells = [cell for (cell,) in csv.reader(Path("o.csv").read_text().splitlines())]
    assert cells == [guard + text for text in ["=name", *formulas]] + harmless


@pytest.mark.parametrize("name", ["o.csv", "o.csv.gz", "o.parquet", "o.xlsx"])
def test_an_interrupted_run_leaves_the_old_file(name):
    def interrupted():
        with open_output(name, ["x"]) as output:
            output.write([np.ones(3)])
            raise KeyboardInterrupt

    save("old", name)
    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert {path.name: path.read_text() for path in Path().iterdir()} == {name: "old"}


@pytest.mark.parametrize(
    ("path", "names", "message"),
    [
        ("o.csv", ["a", "a"], "two columns named 'a'"),
        ("o.xlsx.gz", ["a"], "Cannot write"),
        ("o.xlsx", list(map(str, range(16_385))), "16,384 columns"),
    ],
)
def test_refusals(path, names, message):
    with pytest.raises(InputError, match=message), open_output(path, names):
        pass


def sheet_columns(names, columns, table=None):
    with open_output("o.xlsx", names, table=table) as output:
        output.write(columns)
    cells = list(openpyxl.load_workbook("o.xlsx").active.iter_cols())
    assert all(cell.data_type in "sn" and not cell.hyperlink for column in cells for cell in column)
    return {name.value: [cell.value for cell in column] for name, *column in cells}


def test_a_sheet_keeps_numbers_as_numbers_and_text_as_text():
    texts = ["=1+1", "{=A1}", "<r>&</r>", "mailto:a"]
    columns = {
        "=text": (pa.array(texts), texts),
        "float": (np.array([0.1, np.nan, -np.inf, 1e-300]), [0.1, None, "-inf", 1e-300]),
        "float32": (pa.array([0.1, None, 2, 3], pa.float32()), [0.1, None, 2, 3]),
        "id": (pa.array([2**62 + 1, 1, 2, None]), [str(2**62 + 1), "1", "2", None]),
        "decimal": (pa.array([Decimal("1.50"), None, 2, 3], pa.decimal128(5, 2)), [1.5, None, 2, 3]),
        "day": (pa.array([0, 1, None, 0], pa.date32()), ["1970-01-01", "1970-01-02", None, "1970-01-01"]),
        "flag": (pa.array([True, False, None, True]), ["True", "False", None, "True"]),
        "number label": (Coded(np.array([3, 7]), np.array([1, 0, -1, 0])), [7, 3, None, 3]),
        "text label": (Coded(np.array(["3", "7"]), np.array([1, 0, -1, 0])), ["7", "3", None, "3"]),
    }
    written = sheet_columns(list(columns), [column for column, _ in columns.values()])
    assert written == {name: expected for name, (_, expected) in columns.items()}


def test_kept_text_becomes_numbers_in_a_sheet_only_where_nothing_is_lost():
    with open_table(save("id;amount;grouped;sign;lab\n007;1,25;1.234;-;2\n12;NA;5;?;ND\n")) as table:
        (batch,) = table.batches(verbatim=table.columns)
        written = sheet_columns(table.columns, batch.verbatim, table)
    assert written == {
        "id": ["007", "12"],
        "amount": [1.25, None],
        "grouped": ["1.234", "5"],
        "sign": ["-", "?"],
        "lab": ["2", "ND"],
    }


def test_a_sheet_cuts_no_text_short():
    with pytest.raises(InputError, match="Row 2 of column 'note' is too long"):
        sheet_columns(["note"], [pa.array(["x" * 32_768])])


def test_control_characters_reach_a_file_but_no_terminal():
    ours, theirs = pty.openpty()
    for path in (os.ttyname(theirs), "o.csv"):
        with open_output(path, ["a\x1b[2J"], verbatim=True) as output:
            output.write([pa.array(["é\x07\x9b\r"])])
    shown = b""
    while shown.count(b"\n") < 2:
        shown += os.read(ours, 99)
    os.close(ours), os.close(theirs)
    assert shown.decode().split() == [r"a\x1b[2J", r"é\x07\x9b\r"]
    assert Path("o.csv").read_bytes().decode() == 'a\x1b[2J\n"é\x07\x9b\r"\n'


def test_a_full_disk_is_an_error_in_every_format():
    for name in ("o.csv", "o.parquet", "o.xlsx"):
        Path(name).symlink_to("/dev/full")
        with pytest.raises(OSError, match="No space"), open_output(name, ["x"]) as output:
            output.write([np.random.default_rng(0).random(2000)])


@pytest.mark.parametrize("link", [Path.symlink_to, Path.hardlink_to])
def test_an_input_is_known_through_a_link(link):
    link(Path("link.csv"), save("x\n1\n"))
    with pytest.raises(InputError, match="would overwrite the input"):
        check_output("link.csv", ["t.csv"])


def test_replacing_keeps_the_mode_and_the_link():
    target = Path(save("old"))
    target.chmod(0o600)
    Path("link").symlink_to(target)
    with atomic_write("link") as file:
        file.write(b"new")
    assert (target.read_text(), stat.S_IMODE(target.stat().st_mode)) == ("new", 0o600)


def test_a_missing_folder_is_named():
    with pytest.raises(FileNotFoundError, match=r"No such folder.*'nowhere'"), atomic_write("nowhere/o.csv"):
        pass


def test_pipes_and_open_descriptors_are_written_in_place():
    os.mkfifo("pipe")
    with os.fdopen(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
        with atomic_write("pipe") as file:
            file.write(b"through")
        assert pipe.read() == b"through"
    with Path(save("old ")).open("ab") as log, atomic_write(f"/dev/fd/{log.fileno()}") as file:
        file.write(b"new")
    assert Path("t.csv").read_text() == "old new"
