"""A column's bins, narrow at first and then merged, and the shapes expected of their points."""

from typing import NamedTuple

import numpy as np

from discrimen.classifier.points import Bins, Intervals, LevelSets
from discrimen.data.arrays import Floats, Indices
from discrimen.scorecard.edges import round_edges

# Edges are laid at these counts of bins, and a coarser set's are rounder. The finest is only for values that
# recur, as tariffs do, and so may each have an effect of their own.
_GRIDS, _RECURRING = (8, 32, 128), 32
_MOST_BINS, _MOST_LEVELS = 10, 100
_RARE_ROWS, _RARE_SHARE = 10, 0.05  # A level is rare if it has under both.


class Binned(NamedTuple):
    """The points are `shapes` @ z, where a priori each z is normal with one common deviation."""

    bins: Bins
    shapes: Floats  # (n_codes, n_shapes)
    direction: float = 0.0  # as in `Points.monotone`
    grids: Floats = np.empty(0)  # (n_edges,) the coarsest of `_GRIDS` that has each


def bin_numbers(column: int, numbers: Floats, weights: Floats, is_date: bool, direction: float) -> Binned:
    """The shapes are a line in the ranks, and a random walk from bin to bin."""
    known = ~np.isnan(numbers)
    values, which = np.unique(numbers[known], return_inverse=True)
    shares = np.bincount(which, weights[known]) / weights[known].sum()
    # Ranks count rows and distinct values alike, so that a column of mostly zeros has bins for the rest.
    ranks = np.cumsum(shares + 1 / max(len(values), 1))[:-1] / 2
    sizes = _GRIDS if len(which) >= _RECURRING * len(values) else _GRIDS[:-1]
    sets = [round_edges(values, ranks, size, is_date) for size in sizes]
    edges, grids = np.concatenate(sets), np.repeat(np.array(sizes, float), list(map(len, sets)))
    starts, kept = np.unique(np.searchsorted(values, Intervals(column, edges).thresholds), return_index=True)
    starts, kept = starts[starts > 0], kept[starts > 0]  # so that no bin is empty
    middles = np.convolve([0, *ranks[starts - 1], 1], [0.5, 0.5], "valid")
    walk = np.tri(len(middles))[:, 1:] * np.sqrt(np.diff(middles))
    in_bins = np.bincount(np.searchsorted(starts, np.arange(len(values)), "right"), shares, len(middles))
    shapes = _with_missing(np.column_stack([middles * 12**0.5, walk]), in_bins)
    return Binned(Intervals(column, edges[kept]), shapes, direction, grids[kept])


def bin_levels(column: int, codes: Indices, n_levels: int, weights: Floats) -> Binned:
    """Each common level has points of its own, and the rare ones share theirs."""
    counts = np.bincount(codes + 1, weights, n_levels + 1)[1:]
    n_common = min(_MOST_LEVELS, (counts >= min(_RARE_ROWS, _RARE_SHARE * weights.sum())).sum())
    of_level = np.full(n_levels, n_common)
    of_level[np.sort(np.argsort(-counts, kind="stable")[:n_common])] = np.arange(n_common)
    shares = np.bincount(of_level, counts) / (counts.sum() or 1)
    return Binned(LevelSets(column, of_level), _with_missing(np.eye(len(shares)), shares))


def _with_missing(shapes: Floats, shares: Floats | Indices) -> Floats:
    """A missing value has a shape of its own, about the points of the average value."""
    padded = np.pad(shapes - shares @ shapes, (0, 1))
    padded[-1, -1] = 1
    return padded


def merge_bins(binned: Binned, points: Floats, weights: Floats, allowance: float) -> tuple[Bins, Floats]:
    """Ward's method on neighbours, until they are few and more would lose over `allowance` in squared points.

    Round edges go last. Neighbours in the wrong order for a monotone column go first, which is isotonic
    regression by pooling adjacent violators.
    """
    if not isinstance(binned.bins, Intervals):
        return binned.bins, points
    starts, weights = np.arange(len(points) - 1), weights[:-1] + 1e-9
    while True:
        sizes = np.add.reduceat(weights, starts)
        means = np.add.reduceat(points[:-1] * weights[:, None], starts) / sizes[:, None]
        if len(starts) == 1:
            break
        steps = np.diff(means, axis=0)
        costs = (steps**2).sum(axis=1) / (1 / sizes[1:] + 1 / sizes[:-1])
        costs[binned.direction * (steps[:, -1] - steps[:, 0]) < 0] = 0
        at = (costs / binned.grids[starts[1:] - 1]).argmin()
        allowance -= costs[at]
        if costs[at] > 0 > allowance and len(starts) <= _MOST_BINS:
            break
        starts = np.delete(starts, at + 1)
    return Intervals(binned.bins.column, binned.bins.edges[starts[1:] - 1]), np.vstack([means, points[-1]])
