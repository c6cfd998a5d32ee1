import os
import shutil
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

from discrimen.kernels import library

# sanitised.py points this at builds of its own.
OTHER_FOLDER = os.environ.get("DISCRIMEN_TEST_KERNELS")
BUILDS = library.runnable_builds(Path(OTHER_FOLDER or library.FOLDER))
EMULATED = [] if OTHER_FOLDER or "NEON" in BUILDS else ["emulated NEON"]


@pytest.fixture(scope="session")
def emulator(tmp_path_factory):
    if not shutil.which("qemu-aarch64"):
        give_up = pytest.fail if os.environ.get("DISCRIMEN_REQUIRE_QEMU") else pytest.skip
        give_up("NEON's loops need qemu-aarch64, from Debian's qemu-user")
    from emulation import Emulator

    with Emulator(tmp_path_factory.mktemp("neon")) as running:
        yield running


@pytest.fixture(params=[*BUILDS, *EMULATED])
def each_build(request, monkeypatch):
    """Runs a test on each build that this machine can run or emulate."""
    if request.param in BUILDS:
        build = library.Library.load(request.param, BUILDS[request.param])
    else:
        if request.node.get_closest_marker("large"):
            pytest.skip("too large to emulate")
        build = request.getfixturevalue("emulator").as_library(monkeypatch)
    monkeypatch.setattr(library, "_active", build)
    return build


def pytest_configure(config):
    config.addinivalue_line("markers", "large: a test of size or memory, which is not emulated")


def _memory_mapped(X, folder):
    np.save(folder / "X.npy", X)
    return np.load(folder / "X.npy", mmap_mode="r")


def _unaligned(X):
    return np.frombuffer(b"\0" + X.tobytes(), X.dtype, offset=1).reshape(X.shape)


def _integers(X, dtype):
    """Values from both ends of the type, so that a wrong sign or width shows."""
    info = np.iinfo(dtype)
    return np.random.default_rng(0).integers(info.min, info.max, X.shape, dtype, endpoint=True)


LAYOUTS = {
    "fortran": lambda X, _: np.asfortranarray(X),
    "float32": lambda X, _: X.astype(np.float32),
    "float32 fortran": lambda X, _: X.astype(np.float32, order="F"),
    "strided": lambda X, _: X.repeat(2, axis=0).repeat(3, axis=1)[::2, ::3],
    "reversed": lambda X, _: X[::-1, ::-1],
    "broadcast": lambda X, _: np.broadcast_to(X[:, :1], X.shape),
    "unaligned": lambda X, _: _unaligned(X),
    "memory-mapped": _memory_mapped,
    "bool": lambda X, _: X > 0,
    "float16": lambda X, _: X.astype(np.float16),
    "swapped bytes": lambda X, _: X.astype(X.dtype.newbyteorder()),
} | {
    f"{sign}int{bits}": lambda X, _, dtype=f"{sign}int{bits}": _integers(X, dtype)
    for sign in ("", "u")
    for bits in (8, 16, 32, 64)
}


@pytest.fixture(params=LAYOUTS)
def in_layout(request, tmp_path):
    """Turns a float64 matrix into one of another type or layout."""
    return lambda X: LAYOUTS[request.param](X, tmp_path)


@pytest.fixture
def rng():
    return np.random.default_rng(2718)


@pytest.fixture
def peak_bytes(monkeypatch):
    """Measures the memory that a call takes on two threads, beyond what it returns."""
    monkeypatch.setenv("OMP_NUM_THREADS", "2")

    def measure(call):
        call()
        tracemalloc.start()
        try:
            results = call()
            return tracemalloc.get_traced_memory()[1] - sum(result.nbytes for result in results)
        finally:
            tracemalloc.stop()

    return measure
