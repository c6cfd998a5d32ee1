"""Measure what the hardware can do, to set beside the timings. The loops are in kernels/c/machine.c."""

import timeit

from discrimen.kernels.library import active, pointer_to
from discrimen.kernels.threads import map_blocks, thread_count

REPEATS = 15
CHAINS = 6  # the strips on which `repeat_multiply_adds` works
STEPS = 5_000_000
STREAMED_BYTES = 2**30  # well beyond any cache


def best_seconds(loop, strips_by_thread, count):
    """Run `loop` on all cores at once, each on its own strips."""

    def run_one(block):
        loop(pointer_to(strips_by_thread[block.start]), count)

    return min(timeit.repeat(lambda: map_blocks(run_one, len(strips_by_thread), 1), number=1, repeat=REPEATS))


def fma_peak():
    """Float64 operations per second on all cores, counting a multiply-add as two."""
    library = active()
    strips_by_thread = [library.zero_strips(CHAINS) for _ in range(thread_count())]
    operations = 2 * len(strips_by_thread) * STEPS * CHAINS * library.width
    return operations / best_seconds(library.c.repeat_multiply_adds, strips_by_thread, STEPS)


def memory_bandwidth():
    """Bytes per second that all cores together read from main memory."""
    library = active()
    n_strips = STREAMED_BYTES // (thread_count() * library.width * 8)
    strips_by_thread = [library.zero_strips(n_strips) for _ in range(thread_count())]
    for strips in strips_by_thread:
        strips.fill(1.0)  # Untouched pages would all be one page of zeros.
    n_bytes = sum(strips.nbytes for strips in strips_by_thread)
    return n_bytes / best_seconds(library.c.read_four_streams, strips_by_thread, n_strips)


def least_seconds(shape, peak, bandwidth):
    """For LDA's fit and prediction, then QDA's: the longer of moving the bytes and of the multiply-adds."""
    n, p, k = shape
    fit = max(8 * n * (p + 1) / bandwidth, n * p * (p + 1) / peak)
    traffic = 8 * n * (p + k) / bandwidth
    return fit, max(traffic, 2 * n * p * k / peak), fit, max(traffic, n * k * p * (p + 3) / peak)


if __name__ == "__main__":
    print(f"{fma_peak() / 1e9:.1f} Gflop/s, {memory_bandwidth() / 1e9:.1f} GB/s")
