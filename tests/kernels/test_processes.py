"""The kernels among threads and processes, on other processors, and with and without their cache."""

import multiprocessing
import os
import platform
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import joblib
import numpy as np
import pytest

import discrimen.kernels
from discrimen.kernels.moments import class_moments
from discrimen.kernels.scores import linear_plan
from discrimen.kernels.target import GEOMETRY, find_geometry

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")


def python(code, *arguments, folder=None, **environment):
    command = [sys.executable, "-c", code, *arguments]
    done = subprocess.run(command, cwd=folder, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


@pytest.fixture
def job():
    def fit_and_score():
        X = np.random.default_rng(0).normal(size=(250_000, 3))
        _, means, scatter = class_moments(X, np.arange(len(X)) % 4, 4, None, "pooled")
        out, _ = linear_plan(means[0], means).run(X, np.zeros(4), normalise=True)
        return joblib.hash((scatter, out))

    return fit_and_score


def test_calls_from_several_threads(job):
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(lambda _: job(), range(8))) == {job()}


@posix_only
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_call_after_fork(job):
    expected = job()
    child = multiprocessing.get_context("fork").Process(
        target=lambda: sys.exit(job() != expected), daemon=True
    )
    child.start()
    child.join(120)
    assert child.exitcode == 0


def test_calls_in_joblib_workers(job):
    assert [job()] * 2 == joblib.Parallel(2)(joblib.delayed(job)() for _ in range(2))


ENDLESS_FIT = """
import signal
import numpy as np
from discrimen.kernels import moments

def announce(*arguments, merge=moments.merge_subtotal):
    merge(*arguments)
    print(flush=True)

moments.merge_subtotal = announce
signal.signal(signal.SIGINT, signal.default_int_handler)
X = np.broadcast_to(np.ones(1000), (4 * 10**8, 1000))
moments.class_moments(X, np.broadcast_to(0, len(X)), 1, None, "pooled")
"""


@posix_only
def test_ctrl_c_stops_a_long_call():
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", ENDLESS_FIT], **pipes) as child:
        try:
            child.stdout.readline()
            child.send_signal(signal.SIGINT)
            assert b"KeyboardInterrupt" in child.communicate(timeout=120)[1]
        finally:
            child.kill()


def test_choosing_a_path_does_not_import_numba():
    assert python("import sys, discrimen.kernels.threads; print('numba' in sys.modules)") == "False"


# A kernel whose callee is in another file. It prints its result and how often it was found in the cache.
CACHE_PROBE = """
from discrimen.kernels.caller import answer
print(answer(), sum(answer.stats.cache_hits.values()))
"""
CALLER = """
from discrimen.kernels.callee import value
from discrimen.kernels.jit import kernel
@kernel
def answer(): return value()
"""
CALLEE = """
from discrimen.kernels.jit import subroutine
@subroutine
def value(): return {}
"""


@pytest.fixture
def package_copy(tmp_path):
    folder = tmp_path / "discrimen" / "kernels"
    shutil.copytree(
        Path(discrimen.kernels.__file__).parent, folder, ignore=shutil.ignore_patterns("__pycache__")
    )
    (folder.parent / "__init__.py").touch()
    (folder / "caller.py").write_text(CALLER)
    (folder / "callee.py").write_text(CALLEE.format(1))
    return folder


def test_the_cache_is_used_but_never_stale(package_copy, tmp_path):
    def probe(**environment):
        return python(CACHE_PROBE, folder=tmp_path, NUMBA_CACHE_DIR=str(tmp_path / "cache"), **environment)

    assert [probe(), probe()] == ["1 0", "1 1"]
    (package_copy / "callee.py").write_text(CALLEE.format(22))
    assert probe() == "22 0"
    assert probe(NUMBA_CPU_NAME="generic", NUMBA_CPU_FEATURES="") == "22 0"


@posix_only
def test_no_writable_cache_folder(package_copy, tmp_path):
    # A file in the folder's place stops even the superuser.
    blocked = package_copy / "__pycache__"
    blocked.touch()
    homes = dict.fromkeys(["NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "HOME"], str(blocked))
    assert python(CACHE_PROBE, folder=tmp_path, **homes) == "1 0"


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("is_writable", [True, False])
def test_a_damaged_cache_costs_only_time(package_copy, tmp_path, suffix, is_writable):
    probe = partial(python, CACHE_PROBE, folder=tmp_path, NUMBA_CACHE_DIR=str(tmp_path / "cache"))
    probe()
    (entry,) = tmp_path.glob(f"cache/*/*.{suffix}")
    entry.write_bytes(entry.read_bytes()[:40])
    if not is_writable:  # A folder in the file's place stops even the superuser.
        entry.unlink()
        entry.mkdir()
    assert [probe(), probe()] == ["1 0", f"1 {int(is_writable)}"]


def test_without_the_compiler_a_large_fit_takes_numpy():
    code = """
import numpy as np, discrimen as dn
y = np.arange(100) % 2
X = np.random.default_rng(0).normal(size=(100, 2)) + 20 * y[:, None]
print(dn.LinearDiscriminantAnalysis().fit(X, y).score(X, y))
"""
    assert python(code, NUMBA_DISABLE_JIT="1", DISCRIMEN_BACKEND="compiled") == "1.0"


def test_a_second_process_compiles_nothing(job):
    job()
    code = """
import numpy as np
from discrimen.kernels.scores import linear_block, linear_plan
for X in (np.ones((1, 1)), np.ones((9, 2), np.int8, order="F")[:, :1]):
    linear_plan([0], np.eye(2, 1)).run(X, [0, 0], limit=1, dtype=np.float32)
print(len(linear_block.stats.cache_hits), len(linear_block.stats.cache_misses))
"""
    assert python(code) == "1 0"


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="names x86 processors")
@pytest.mark.parametrize(
    ("name", "features", "lanes"),
    [("generic", "", 2), ("haswell", "", 4), ("skylake-avx512", "", 8), ("skylake-avx512", "-avx512f", 4)],
)
def test_vectors_follow_the_target(name, features, lanes):
    assert find_geometry(name, features).lanes == lanes


def test_the_answers_hold_on_other_processors():
    """The strips of AVX-512, AVX2 and NEON, which LLVM splits to fit any processor, and SSE without FMA."""
    here = Path(__file__).parent
    files = [str(here / f"test_{name}.py") for name in ("elementary", "moments", "scores", "whitener")]
    arguments = [*files, "-q", "-p", "no:cacheprovider", "-k", "not (copied or thread or wide or keeps)"]
    run = "import sys, pytest; sys.exit(pytest.main(sys.argv[1:]))"
    reshape = "from discrimen.kernels import target; target.GEOMETRY = target.Geometry{}; "
    shapes = {(8, 3), (4, 3), (2, 4)} - {GEOMETRY}
    with ThreadPoolExecutor() as pool:
        runs = [pool.submit(python, reshape.format(shape) + run, *arguments) for shape in shapes]
        runs.append(pool.submit(python, run, *arguments, NUMBA_CPU_NAME="generic", NUMBA_CPU_FEATURES=""))
    assert all("passed" in done.result() for done in runs)
