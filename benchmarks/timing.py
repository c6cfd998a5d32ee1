"""What the benchmarks share: data, fair timing and tables."""

import statistics
import time

import numpy as np

# Rows, features and classes.
SHAPES = [(1_000_000, 16, 8), (200_000, 128, 10), (30_000, 768, 30)]


def shape_text(shape):
    return " x ".join(f"{size:,}" for size in shape)


def make_rows(n_rows, n_features, n_classes, seed=0):
    """Overlapping classes with correlated features, in random order."""
    rng = np.random.default_rng(seed)
    y = rng.integers(n_classes, size=n_rows)
    mixing = np.eye(n_features) + 0.5 * rng.normal(size=(n_features, n_features)) / n_features**0.5
    X = rng.normal(size=(n_rows, n_features)) @ mixing
    X += (2 * rng.normal(size=(n_classes, n_features)) / n_features**0.5)[y]
    return X, y


def alternate(calls, repeats, pause=0.0):
    """The median seconds of each call, run in turns after one warm-up of each.

    The pause lets the idle threads of one library stop spinning before the next is timed.
    """
    times = [[] for _ in calls]
    for _ in range(repeats + 1):
        for call, seconds in zip(calls, times, strict=True):
            time.sleep(pause)
            start = time.perf_counter()
            call()
            seconds.append(time.perf_counter() - start)
    return [statistics.median(seconds[1:]) for seconds in times]


def print_table(header, rows):
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(map(str, row)), "|")
    print(flush=True)
