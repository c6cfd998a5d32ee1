import signal
import threading

import pytest

from discrimen.kernels.threads import map_blocks, run_in_order, thread_count


def test_omp_num_threads_caps_the_threads(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    cores = thread_count()
    for setting, expected in [("1", 1), ("1,4", 1), ("100000", cores), ("0", cores), ("many", cores)]:
        monkeypatch.setenv("OMP_NUM_THREADS", setting)
        assert thread_count() == expected


def test_one_thread_means_the_calling_thread(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert set(map_blocks(lambda _: threading.get_ident(), 10, 1)) == {threading.get_ident()}


def test_results_come_in_order_and_few_wait():
    started, collected = [], []

    def collect(task):
        collected.append(task)
        assert len(started) - len(collected) <= 6

    run_in_order(lambda task: started.append(task) or task, range(100), collect, threads=3)
    assert collected == list(range(100))


@pytest.mark.parametrize("threads", [1, 3])
def test_ctrl_c_drops_the_remaining_tasks_and_leaves_no_thread(threads):
    started, threads_before = [], threading.active_count()

    def work(task):
        started.append(task)
        if task == 20:
            signal.raise_signal(signal.SIGINT)

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            run_in_order(work, range(10_000), lambda _: None, threads)
    finally:
        signal.signal(signal.SIGINT, previous)
    assert len(started) < 50
    assert threading.active_count() == threads_before
