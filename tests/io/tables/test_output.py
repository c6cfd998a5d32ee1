import csv
import os
import stat
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from table_files import read, save

from discrimen.data.coded import Coded
from discrimen.errors import InputError
from discrimen.io.atomic import atomic_write, refuse_overwrite
from discrimen.io.tables import open_output, open_table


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


@pytest.mark.parametrize("name", ["o.csv", "o.csv.gz", "o.parquet"])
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
        ("o.xlsx", ["a"], "Cannot write"),
    ],
)
def test_refusals(path, names, message):
    with pytest.raises(InputError, match=message), open_output(path, names):
        pass


@pytest.mark.parametrize("link", [Path.symlink_to, Path.hardlink_to])
def test_an_input_is_known_through_a_link(link):
    link(Path("link.csv"), save("x\n1\n"))
    with pytest.raises(InputError, match="would overwrite the input"):
        refuse_overwrite("link.csv", ["t.csv"])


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
