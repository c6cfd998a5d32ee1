"""When jobs reach the kernels. Each `Gate` stands for a new process."""

import tempfile
from pathlib import Path

import numpy as np
import pytest

import discrimen as dn
from discrimen.cli.commands.compile import compile
from discrimen.kernels import ahead, gate, ledger, moment_loops, score_loops
from discrimen.kernels.gate import COMPILE_SECONDS, Gate
from discrimen.kernels.jit import kernel


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.delenv("DISCRIMEN_BACKEND", raising=False)
    monkeypatch.setattr(gate, "GATE", Gate())
    monkeypatch.setattr(ahead, "GATE", gate.GATE)


@pytest.fixture
def nowhere_to_write(tmp_path, monkeypatch):
    """A file in each folder's place stops even the superuser."""
    for name in ("cache", "__pycache__"):
        (tmp_path / name).touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(ledger, "_HERE", tmp_path)


def first_admitted(gates, saving, share=1.0):
    return next((i for i, each in enumerate(gates) if each.admits("moments", saving, share)), None)


@pytest.mark.parametrize("saving", [0.03, 0.4, 4])
def test_repeated_jobs_compile_once_they_have_repaid_it_twice(saving):
    forgone = saving * first_admitted([Gate()] * 1000, saving)
    assert 2 * COMPILE_SECONDS["moments"] - 1e-9 <= forgone <= 2 * COMPILE_SECONDS["moments"] + saving + 1e-9


def test_repeated_processes_share_their_balance():
    assert first_admitted((Gate() for _ in range(99)), 2.0) == COMPILE_SECONDS["moments"]
    assert not Gate().admits("linear", 2.0, 1)


def test_a_long_job_compiles_at_once_and_later_processes_only_load():
    assert Gate().admits("moments", 6, 0.001)
    assert Gate().admits("moments", 0.6, 1)
    assert first_admitted((Gate() for _ in range(99)), 0.25) is None
    assert first_admitted([Gate()] * 99, 0.25) == 4


def test_the_blocks_of_a_job_count_once():
    assert first_admitted([Gate()] * 1000, 4, share=0.001) is None


def test_small_jobs_never_leave_numpy():
    gate.GATE.open("moments")
    assert first_admitted([gate.GATE] * 10_000, 0.005) is None


def test_an_upgrade_starts_again(monkeypatch):
    Gate().open("moments")
    monkeypatch.setattr("sys.version", "another")
    assert not Gate().admits("moments", 1, 1)


def test_without_a_cache_only_this_process_counts(nowhere_to_write):
    assert first_admitted([Gate()] * 99, 2.0) == COMPILE_SECONDS["moments"]
    assert first_admitted((Gate() for _ in range(99)), 2.0) is None
    with pytest.raises(dn.InputError, match="Set NUMBA_CACHE_DIR"):
        compile()


def test_a_first_fit_takes_numpy_and_one_after_the_command_the_kernel(monkeypatch, capsys):
    X = np.random.default_rng(0).normal(size=(100_000, 2))
    monkeypatch.setattr("discrimen.kernels.moments.sort_by_class", lambda *_: 1 / 0)
    dn.LinearDiscriminantAnalysis().fit(X, X[:, 0] > 0)
    monkeypatch.setattr(ahead, "SMALLEST_JOBS", {"moments": lambda: None})
    compile()
    assert "1 of 1 ready: moments" in capsys.readouterr().err
    assert Gate().admits("moments", 1, 1)
    with pytest.raises(ZeroDivisionError):
        dn.LinearDiscriminantAnalysis().fit(X, X[:, 0] > 0)


@pytest.mark.parametrize(("order", "is_admitted"), [("C", True), ("F", False)])
def test_a_stream_of_column_major_batches_loads_no_kernel(order, is_admitted, monkeypatch):
    answers, admits = [], gate.GATE.admits
    monkeypatch.setattr(gate.GATE, "admits", lambda *job: answers.append(admits(*job)))
    for name in ("moments", "softmax"):
        gate.GATE.open(name)
    batch = np.asarray(np.random.default_rng(0).normal(size=(100_000, 20)), order=order)
    dn.LinearDiscriminantAnalysis().fit(batch, batch[:, 0] > 0)
    dn.posterior(batch)
    assert sum(answers) == 2 * is_admitted


def test_every_compiled_function_is_reached_ahead_of_time(monkeypatch):
    reached = set()
    functions = [
        (module, name, function)
        for module, loops in [("moments", moment_loops), ("scores", score_loops)]
        for name, function in vars(loops).items()
        if hasattr(function, "signatures")
    ]
    for module, name, function in functions:
        spy = lambda *given, name=name, function=function: reached.add(name) or function(*given)  # noqa: E731
        monkeypatch.setattr(f"discrimen.kernels.{module}.{name}", spy)
    assert list(ahead.compile_each()) == list(ahead.SMALLEST_JOBS)
    assert reached == {name for _, name, _ in functions}


def test_tempfile_meets_only_a_folder_that_is_known_to_be_writable(tmp_path, monkeypatch):
    """On Windows it would hang in any other."""
    tried, original = [], tempfile.TemporaryFile
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda dir: tried.append(Path(dir)) or original(dir=dir))
    monkeypatch.delenv("NUMBA_CACHE_DIR")
    monkeypatch.setattr("numba.config.CACHE_DIR", "")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "user"))
    monkeypatch.setattr(ledger, "_HERE", tmp_path)
    (tmp_path / "__pycache__").touch()
    assert kernel(lambda: 1)() == 1
    assert all(tmp_path / "user" / "numba" in folder.parents for folder in tried)
    assert list((tmp_path / "user").rglob("*.nbi"))
