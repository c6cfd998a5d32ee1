"""Run a function over blocks of rows on a thread pool that lasts one call."""

import os
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from discrimen.kernels import container

S = TypeVar("S")
T = TypeVar("T")

# For each thread, NumPy's BLAS, SciPy's and the allocator reserve about a quarter of this between them.
_ADDRESS_BYTES_PER_THREAD = 2**29
# A block takes 1 to 20 milliseconds: long enough to hide Python's share, short enough to balance and to stop.
_FEWEST_BLOCK_MULTIPLY_ADDS = 25_000_000
_MOST_BLOCK_MULTIPLY_ADDS = 400_000_000
_BLOCKS_PER_THREAD = 4
_UNTHREADED_MULTIPLY_ADDS = 120_000_000  # Such a job is over before a second thread has repaid its start.


def thread_count() -> int:
    """The cores this process may use, capped by its container, its address space and ``OMP_NUM_THREADS``."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    cores = min(cores, container.cores() or cores)
    if space := container.address_bytes():
        cores = min(cores, max(1, space // _ADDRESS_BYTES_PER_THREAD))
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return min(cores, int(asked)) if asked.isdecimal() and int(asked) > 0 else cores


def row_blocks(n_rows: int, block_rows: int) -> list[slice]:
    return [slice(start, min(start + block_rows, n_rows)) for start in range(0, n_rows, block_rows)]


def rows_per_block(n_rows: int, multiply_adds: int, tile_rows: int) -> int:
    """The size of block, in whole tiles, for a kernel that does so many multiply-adds for each row."""
    block_rows = n_rows
    if n_rows * multiply_adds > _UNTHREADED_MULTIPLY_ADDS:
        block_rows = n_rows // (_BLOCKS_PER_THREAD * thread_count())
        block_rows = max(block_rows, _FEWEST_BLOCK_MULTIPLY_ADDS // multiply_adds)
        block_rows = min(block_rows, _MOST_BLOCK_MULTIPLY_ADDS // multiply_adds)
    return (block_rows // tile_rows + 1) * tile_rows


def run_in_order(
    work: Callable[[S], T], tasks: Iterable[S], collect: Callable[[T], None], threads: int
) -> None:
    """Call `work` on each task in parallel, and `collect` on the results in order, in this thread.

    Only a few tasks are under way at once, which bounds the memory that their results take. After an
    error or Ctrl-C, those that have not started are dropped.
    """
    if threads <= 1:
        for task in tasks:
            collect(work(task))
        return
    pool = ThreadPoolExecutor(threads)
    pending: deque[Future[T]] = deque()
    try:
        for task in tasks:
            pending.append(pool.submit(work, task))
            if len(pending) > 2 * threads:
                collect(pending.popleft().result())
        while pending:
            collect(pending.popleft().result())
    finally:
        pool.shutdown(cancel_futures=True)


def map_blocks(work: Callable[[slice], T], n_rows: int, block_rows: int) -> list[T]:
    """Call `work` on each block of rows, in parallel, and return the results in order."""
    if 0 < n_rows <= block_rows:
        return [work(slice(0, n_rows))]
    blocks = row_blocks(n_rows, block_rows)
    results: list[T] = []
    run_in_order(work, blocks, results.append, min(thread_count(), len(blocks)))
    return results
