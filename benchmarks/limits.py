"""Measure what the hardware can do, to set beside the timings."""

import timeit
from collections.abc import Callable

import numba
from discrimen.kernels.strips import WIDTH, Floats, broadcast, fma, load, new_strips, store

from discrimen.kernels.threads import map_blocks, thread_count

_REPEATS = 15
_CHAINS = 4
_STEPS = 10_000_000
_STREAMED_BYTES = 2**30  # well beyond any cache


def _multiply_add(strips: Floats) -> None:
    """Enough independent chains to fill the pipelines, and no memory traffic."""
    a, b, c, d = load(strips, 0), load(strips, 1), load(strips, 2), load(strips, 3)
    for _ in range(_STEPS):
        a, b, c, d = fma(a, 0.5, 1.0), fma(b, 0.5, 1.0), fma(c, 0.5, 1.0), fma(d, 0.5, 1.0)
    store(strips, 0, a + b + c + d)


def _read(strips: Floats) -> None:
    """Sum four stretches side by side: one stream alone does not keep the memory busy."""
    quarter = len(strips) // 4
    total = broadcast(0.0)
    for i in range(quarter):
        first_half = load(strips, i) + load(strips, quarter + i)
        total = total + (first_half + load(strips, 2 * quarter + i) + load(strips, 3 * quarter + i))
    store(strips, 0, total)


def _best_seconds(loop: Callable[[Floats], None], strips: Floats) -> float:
    """Run `loop` on all cores at once, each on its own entry of `strips`."""
    compiled = numba.njit(nogil=True)(loop)

    def run() -> None:
        map_blocks(lambda block: compiled(strips[block.start]), len(strips), 1)

    return min(timeit.repeat(run, number=1, repeat=_REPEATS))


def fma_peak() -> float:
    """Float64 operations per second on all cores, counting a multiply-add as two."""
    threads = thread_count()
    return 2 * threads * _STEPS * _CHAINS * WIDTH / _best_seconds(_multiply_add, new_strips(threads, _CHAINS))


def memory_bandwidth() -> float:
    """Bytes per second that all cores together read from main memory."""
    threads = thread_count()
    strips = new_strips(threads, _STREAMED_BYTES // (threads * WIDTH * 8))
    strips.fill(1.0)  # untouched pages would all be one page of zeros
    return strips.nbytes / _best_seconds(_read, strips)


if __name__ == "__main__":
    print(f"{fma_peak() / 1e9:.1f} Gflop/s, {memory_bandwidth() / 1e9:.1f} GB/s")
