import io
import shlex
import shutil
import signal
import subprocess
import sys
from dataclasses import dataclass

import pandas as pd
import pytest
from support import ROOT

from discrimen.cli.app import app
from discrimen.table import files as table


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def table(self):
        return pd.read_csv(io.StringIO(self.out))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The working folder, which holds the example files."""
    shutil.copytree(ROOT / "examples", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def run(folder, capsys):
    """Run a command line in this process, and check its exit status."""

    def run(line, status=0):
        with pytest.raises(SystemExit) as stop:
            app(shlex.split(line), prog_name="discrimen")
        outcome = Outcome(stop.value.code, *capsys.readouterr())
        assert outcome.status == status, outcome.err
        return outcome

    return run


@pytest.fixture
def refusal(run):
    """The one line of error from a command that must fail and print no data."""

    def refusal(line):
        outcome = run(line, status=1)
        assert not outcome.out
        (error,) = (line for line in outcome.err.splitlines() if not line.startswith("Warning: "))
        assert error.startswith("Error: ")
        return error

    return refusal


@pytest.fixture
def start(folder):
    """Start a command line as a process of its own."""
    processes = []

    def start(line, python=("-m", "discrimen"), **options):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        command = [sys.executable, *python, *shlex.split(line)]
        # A suite started in the background would pass on its deafness to Ctrl-C.
        options.setdefault("preexec_fn", lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
        processes.append(subprocess.Popen(command, text=True, **pipes | options))
        return processes[-1]

    yield start
    for process in processes:
        with process:
            process.kill()


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(table, "MAX_BATCH_ROWS", 50)


@pytest.fixture(params=["one batch", "streamed"])
def any_batches(request):
    if request.param == "streamed":
        request.getfixturevalue("small_batches")


@pytest.fixture
def penguins(folder):
    return pd.read_csv("penguins.csv")


@pytest.fixture
def model(run):
    """The automatic model of the penguins, in the file "model"."""
    from discrimen import load

    run("fit penguins.csv --target species -o model")
    return load("model")


@pytest.fixture
def write(folder):
    """Write rows and their labels as a table with the columns a, b, … and y."""

    def write(X, y, name="train.csv", **more):
        frame = pd.DataFrame(X, columns=list("abcdefghij")[: X.shape[1]]).assign(y=y, **more)
        (frame.to_parquet if name.endswith(".parquet") else frame.to_csv)(name, index=False)
        return frame

    return write
