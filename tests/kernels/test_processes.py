"""The kernels among threads and processes."""

import multiprocessing
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest

from discrimen.kernels.moment_sums import class_moments
from discrimen.kernels.scores import linear_plan

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")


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
from discrimen.kernels import moment_sums as moments

def announce(*arguments, sort=moments._sort_by_class):
    print(flush=True)
    return sort(*arguments)

moments._sort_by_class = announce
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
