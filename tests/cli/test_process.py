"""What shows only in a real process or on a terminal."""

import os
import signal
import sys
import time
from pathlib import Path

import pytest
from support import assert_close

import discrimen as dn
from discrimen.atomic import atomic_write
from discrimen.kernels.library import active
from discrimen.table import training

LIST_MODULES = """
import atexit, sys
from discrimen.cli import main
atexit.register(lambda: print(*sys.modules, file=sys.stderr))
main()
"""
STALL_AFTER_WRITING = """
import time
from discrimen.cli import main
from discrimen.cli.display import results
write = results.Results.write
results.Results.write = lambda *arguments: (write(*arguments), time.sleep(60))
main()
"""
SLOW = {"sklearn", "scipy.stats", "dask", "matplotlib"}


@pytest.fixture
def terminal(run, monkeypatch):
    def run_on_terminal(line):
        monkeypatch.setenv("COLUMNS", "80")
        for stream in (sys.stdout, sys.stderr):
            monkeypatch.setattr(stream, "isatty", lambda: True)
        return run(line)

    return run_on_terminal


def test_version(run):
    assert run("--version").out == f"discrimen {dn.__version__} with {active().name} kernels\n"


@pytest.mark.parametrize(
    ("line", "unwanted"),
    [
        ("--help", {"numpy", "pyarrow", "rich"}),
        ("fit penguins.csv --target species -o other", SLOW | {"scipy"}),
        ("predict model new-penguins.csv --loss penguin-loss.csv --keep tag", SLOW),
    ],
)
def test_small_jobs_import_nothing_slow(start, model, line, unwanted):
    process = start(line, python=("-c", LIST_MODULES))
    modules = set(process.communicate()[1].split())
    assert process.returncode == 0
    assert "typer" in modules
    assert not modules & unwanted


def test_standard_input(start):
    assert start("decide - --from scores").communicate("a,b\n0,0\n") == ("predicted,p_a,p_b\na,0.5,0.5\n", "")


def test_an_ascii_locale_is_no_obstacle(start):
    dn.Model.from_parameters([[0], [1]], [[1]], classes=["é", "猫"]).save("model")
    assert r"\u732b" in start("show model", env=os.environ | {"PYTHONIOENCODING": "ascii"}).communicate()[0]


def test_a_closed_pipe_ends_quietly(start, model):
    reader, writer = os.pipe()
    os.close(reader)
    assert start("predict model penguins.csv", stdout=writer).communicate()[1] == ""
    os.close(writer)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_no_partial_file(start, model, folder, number):
    (folder / "out.csv").write_text("old")
    line, stall = "predict model penguins.csv -o out.csv", ("-c", STALL_AFTER_WRITING)
    process = start(line, stall, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL))
    while process.poll() is None and not any(part.stat().st_size for part in folder.glob(".*.part")):
        time.sleep(0.01)
    process.send_signal(number)
    assert "Traceback" not in process.communicate()[1]
    assert process.returncode > 0
    assert (folder / "out.csv").read_text() == "old"
    assert not list(folder.glob(".*"))


def test_a_model_written_to_redirected_standard_output_opens(start, model, folder, penguins):
    with (folder / "copy").open("wb") as file:
        assert start("fit penguins.csv --target species -o /dev/stdout", stdout=file).wait() == 0
    assert_close(dn.load("copy").predict_proba(penguins), model.predict_proba(penguins))


def test_an_output_is_closed_before_it_replaces_a_file(folder, monkeypatch):
    closed = []
    monkeypatch.setattr(Path, "replace", lambda *_: closed.append(file.closed))
    with atomic_write("out") as file:
        file.write(b"new")
    assert closed == [True]


def test_running_out_of_memory_is_one_line(refusal, monkeypatch):
    def fail(*_):
        raise MemoryError

    monkeypatch.setattr(training.Training, "fit", fail)
    assert "Out of memory" in refusal("fit penguins.csv --target species -o model")


def test_a_terminal_gets_the_first_rows_and_a_bar(terminal, model, small_batches):
    outcome = terminal("predict model penguins.csv")
    assert len(outcome.out.splitlines()) == 42
    assert "p_Chinstrap" in outcome.out
    assert "Predicting" in outcome.err
    assert "first 40 of 344 rows" in outcome.err


def test_a_terminal_shows_text_as_it_is_and_fits_many_classes(terminal, folder):
    classes = ",".join(f"c{k}" for k in range(30))
    (folder / "table.csv").write_text(f"[red]id,{classes}\n[/b]:smile:\x1b[2J{',0' * 29},9\n")
    outcome = terminal("decide table.csv --from scores --keep [red]id")
    assert "[red]id" in outcome.out
    assert outcome.out.split()[-3:] == [r"[/b]:smile:\x1b[2J", "c29", "0.9964"]
    assert "probability alone" in outcome.err
