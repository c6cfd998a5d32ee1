"""A column's bins, narrow at first and then merged, and the shapes expected of their points."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from discrimen.classifier.points import Bins, Intervals, LevelSets
from discrimen.rows.arrays import Floats, Indices
from discrimen.scorecard.edges import Distribution, Rounding, narrow_edges

_MOST_INTERVALS = 10
_MOST_LEVELS = 100
# A level is too rare for points of its own if it has under both.
_RARE_ROWS = 10
_RARE_SHARE = 0.05


class Binned(NamedTuple):
    """The points are `shapes` @ z, where a priori each z is normal with one common deviation."""

    bins: Bins
    shapes: Floats  # (n_codes, n_shapes)
    direction: float = 0.0  # as in `Points.monotone`
    grids: Floats = np.empty(0)  # (n_edges,) the number of bins of the coarsest grid that has each

    @property
    def rises(self) -> Floats:
        """(n_steps, n_codes) the steps from bin to bin, signed so that `direction` wants none negative."""
        if not (isinstance(self.bins, Intervals) and self.direction):
            return np.zeros((0, self.bins.n_codes))
        ordered = np.eye(self.bins.n_intervals, self.bins.n_codes)
        return self.direction * np.diff(ordered, axis=0)

    def straightened(self, *, with_line: bool) -> "Binned":
        """Of intervals: with no direction, and with points that lie on a line in the ranks, or are level."""
        assert isinstance(self.bins, Intervals)
        # The line is the first shape, and the walk has one for each further interval.
        dropped = slice(1 if with_line else 0, self.bins.n_intervals)
        return self._replace(shapes=np.delete(self.shapes, dropped, axis=1), direction=0.0)


def bin_numbers(uncut: Intervals, column: Distribution, roundest: Rounding, direction: float) -> Binned:
    """Narrow intervals, whose shapes are a line in the ranks and a random walk from bin to bin.

    `uncut` names the column and its special values, which `column` leaves out.
    """
    edges, grids = narrow_edges(column, roundest)
    starts = column.starts(edges)
    bounds = np.concatenate([[0], column.ranks[starts - 1], [1]])
    middles = (bounds[:-1] + bounds[1:]) / 2
    line = middles * np.sqrt(12)  # which gives uniform ranks a variance of 1
    walk = np.tri(len(middles))[:, 1:] * np.sqrt(np.diff(middles))

    bin_of_value = np.searchsorted(starts, np.arange(len(column.values)), "right")
    shares = np.bincount(bin_of_value, column.shares, len(middles))
    shapes = _with_bins_apart(np.column_stack([line, walk]), shares, len(uncut.special) + 1)
    return Binned(replace(uncut, edges=edges), shapes, direction, grids)


def bin_levels(column: int, codes: Indices, n_levels: int, weights: Floats) -> Binned:
    """Each common level has points of its own, and the rare ones share theirs."""
    is_known = codes >= 0
    counts = np.bincount(codes[is_known], weights[is_known], n_levels)
    is_common = counts >= min(_RARE_ROWS, _RARE_SHARE * weights.sum())
    n_common = min(_MOST_LEVELS, int(is_common.sum()))
    commonest = np.argsort(-counts, kind="stable")[:n_common]

    of_level = np.full(n_levels, n_common)
    of_level[np.sort(commonest)] = np.arange(n_common)
    shares = np.bincount(of_level, counts) / (counts.sum() or 1)
    return Binned(LevelSets(column, of_level), _with_bins_apart(np.eye(len(shares)), shares, 1))


def _with_bins_apart(shapes: Floats, shares: Floats | Indices, n_apart: int) -> Floats:
    """Special and missing values each get a shape of their own, about the points of the average value."""
    n_bins, n_shapes = shapes.shape
    padded = np.pad(shapes - shares @ shapes, (0, n_apart))
    padded[n_bins:, n_shapes:] = np.eye(n_apart)
    return padded


def merge_bins(binned: Binned, points: Floats, weights: Floats, allowance: float) -> tuple[Bins, Floats]:
    """Fewer bins and their points, by Ward's method on neighbouring intervals.

    It stops when they are few, and more merging would lose over `allowance` in weighted squared points.
    Round edges go last. Neighbours in the wrong order for a monotone column go first, which is isotonic
    regression by pooling adjacent violators.
    """
    bins = binned.bins
    if not isinstance(bins, Intervals):
        return bins, points
    ordered, apart = np.split(points, [bins.n_intervals])
    weights = weights[: bins.n_intervals] + 1e-9  # A bin of certain rows has no curvature.

    starts = np.arange(bins.n_intervals)  # the first narrow bin of each merged one
    while True:
        sizes = np.add.reduceat(weights, starts)
        means = np.add.reduceat(ordered * weights[:, None], starts) / sizes[:, None]
        kept_edges = starts[1:] - 1
        if not len(kept_edges):
            break
        steps = np.diff(means, axis=0)
        costs = (steps**2).sum(axis=1) / (1 / sizes[1:] + 1 / sizes[:-1])
        is_out_of_order = binned.direction * (steps[:, -1] - steps[:, 0]) < 0
        costs[is_out_of_order] = 0

        cheapest = (costs / binned.grids[kept_edges]).argmin()
        allowance -= costs[cheapest]
        is_too_dear = costs[cheapest] > 0 and allowance < 0
        if is_too_dear and len(starts) <= _MOST_INTERVALS:
            break
        starts = np.delete(starts, cheapest + 1)
    return replace(bins, edges=bins.edges[kept_edges]), np.vstack([means, apart])
