"""The rows in the order of each class's probability, from which curves and their figures are read."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from discrimen.analysis.shares import cluster_variance, ratio
from discrimen.bayes.priors import log_of
from discrimen.data.arrays import Floats, Indices, Mask
from discrimen.errors import warn

# Rows that come in batches are kept up to these sizes, and then counted in bins.
EXACT_ROWS = 1_000_000
_EXACT_CELLS = 2**25
_MOST_BINS = 2**16
_BINNED_CELLS = 2**22
# The bins are even in arsinh(logit): fine near even odds, and reaching logits of ±11,000.
_ARSINH_RANGE = 10.0
# Logits past this one are infinite, or lie in an end bin with those that are.
CERTAIN_LOGIT = 10_000.0


class Ranking(NamedTuple):
    """One class against the rest. Side 0 is the other rows, and side 1 the class's own."""

    logits: Floats  # (n_logits,) ascending
    counts: Floats  # (2, n_logits) the rows' worths, summed
    squares: Floats  # (2, n_logits) their squares, summed
    heaviest: Floats  # (2,) the most that a row is worth
    # Each row's flat place in `counts`, its weight times its worth, and its cluster. None for bins.
    rows: tuple[Indices, Floats, Indices] | None = None
    share: float | None = None  # of the class where it is used, if not as among the rows

    @classmethod
    def of(
        cls, logits: Floats, is_own: Mask, weights: Floats, clusters: Indices, worth: Floats | None = None
    ) -> "Ranking":
        """`worth` is each row's, if it matters among the other rows."""
        levels, places = np.unique(logits, return_inverse=True)
        cells, heaviest = is_own * len(levels) + places, np.ones(2)

        def by_side(values: Floats) -> Floats:
            return np.bincount(cells, values, 2 * len(levels)).astype(np.float64).reshape(2, -1)

        if worth is None:
            counts = squares = by_side(weights)
        else:
            each, heaviest[0] = np.where(is_own, 1, worth), worth[~is_own].max(initial=0)
            counts, squares, weights = by_side(weights * each), by_side(weights * each**2), weights * each
        return cls(levels, counts, squares, heaviest, (cells, weights, clusters))

    @property
    def is_clustered(self) -> bool:
        return self.rows is not None and bool(self.rows[2].any())

    def in_use(self) -> "Ranking":
        """With the class's own rows worth its `share`. The curve is the same without."""
        if self.share is None:
            return self
        scale = np.nan_to_num(ratio(np.array([1 - self.share, self.share]), self.counts.sum(axis=1)))
        rows = self.rows and (
            self.rows[0],
            self.rows[1] * scale[self.rows[0] // len(self.logits)],
            self.rows[2],
        )
        counts, squares = self.counts * scale[:, None], self.squares * scale[:, None] ** 2
        return Ranking(self.logits, counts, squares, self.heaviest * scale, rows)

    def by_cluster(self, values: Floats) -> Floats:
        """The sums over each cluster's rows of (2, n_logits) values, times their worths."""
        if self.rows is None or not self.is_clustered:
            return np.array([np.vdot(self.counts, values)])
        cells, weights, clusters = self.rows
        return np.bincount(clusters, weights * values.ravel()[cells]).astype(np.float64)

    def variance(self, influences: Floats) -> float:
        """Of a figure that each row moves by its worth times one of (2, n_logits) influences."""
        variance = float(np.vdot(self.squares, influences**2))
        if self.is_clustered:
            residuals = self.by_cluster(influences)
            return float(np.maximum(variance, cluster_variance(residuals, len(residuals))))
        return variance


class _Block(NamedTuple):
    logits: Floats  # (n_classes, n_rows)
    truth: Indices
    weights: Floats
    clusters: Indices


@dataclass(frozen=True)
class Ranks:
    """Either the rows themselves, or their counts in fine bins."""

    blocks: tuple[_Block, ...]
    binned: Floats | None = None  # (n_classes, 2, n_bins) the other rows, and then the class's own
    room: float = 1.0  # the share of the usual memory that it may take

    @classmethod
    def of(
        cls, logs: Floats, truth: Indices, weights: Floats, clusters: Indices, room: float = 1.0
    ) -> "Ranks":
        """From (n_rows, n_classes) log probabilities."""
        return cls((_Block(np.ascontiguousarray(logits_of(logs).T), truth, weights, clusters),), room=room)

    def merge(self, other: "Ranks") -> "Ranks":
        blocks = self.blocks + other.blocks
        counted = [ranks.binned for ranks in (self, other) if ranks.binned is not None]
        n_rows = sum(len(block.truth) for block in blocks)
        if not counted and n_rows <= self.room * min(EXACT_ROWS, _EXACT_CELLS // len(blocks[0].logits)):
            return Ranks(blocks, room=self.room)
        binned = sum((_in_bins(block, self.room) for block in blocks), start=sum(counted))
        return Ranks((), np.asarray(binned), self.room)

    def ranking(self, k: int, worth: Floats | None = None) -> Ranking:
        """`worth` is what one row of each true class counts for among the rest, if they differ."""
        if self.binned is not None:
            if worth is not None:
                warn(
                    "With this many rows, each AUC is against the other classes as the rows mix them, not at "
                    "the priors. For that, evaluate fewer rows."
                )
            floors = np.sinh(np.linspace(-_ARSINH_RANGE, _ARSINH_RANGE, self.binned.shape[2], endpoint=False))
            floors[0], filled = -np.inf, self.binned[k].any(axis=0)
            return Ranking(floors[filled], self.binned[k][:, filled], self.binned[k][:, filled], np.ones(2))
        columns = zip(*((block.logits[k], *block[1:]) for block in self.blocks), strict=True)
        logits, truth, weights, clusters = map(np.concatenate, columns)
        return Ranking.of(logits, truth == k, weights, clusters, None if worth is None else worth[truth])


def logits_of(logs: Floats) -> Floats:
    """log(p / (1 − p)), which still ranks the rows whose probability has rounded to 1."""
    top = (np.arange(len(logs)), logs.argmax(axis=1))
    rest = logs.copy()
    rest[top] = -np.inf
    # The others are summed as multiples of the runner-up, since their probabilities may all underflow.
    runner_up = np.nan_to_num(rest.max(axis=1, keepdims=True))
    np.exp(np.subtract(rest, runner_up, out=rest), out=rest)
    of_top = log_of(rest.sum(axis=1)) + runner_up[:, 0]
    complements = np.log1p(np.multiply(rest, -np.exp(runner_up), out=rest), out=rest)
    complements[top] = of_top
    # Equal probabilities must stay tied, whatever rounding the other columns bring.
    return np.subtract(logs, complements, out=rest).round(10, out=rest)


def logit_bins(logits: Floats, n_bins: int) -> Indices:
    return np.clip((np.arcsinh(logits) / _ARSINH_RANGE + 1) / 2 * n_bins, 0, n_bins - 1).astype(np.intp)


def _in_bins(block: _Block, room: float) -> Floats:
    n_classes = len(block.logits)
    n_bins = int(room * min(_MOST_BINS, _BINNED_CELLS // n_classes))
    k = np.arange(n_classes)[:, None]
    cells = (2 * k + (block.truth == k)) * n_bins + logit_bins(block.logits, n_bins)
    counts = np.bincount(cells.ravel(), np.tile(block.weights, n_classes), 2 * n_classes * n_bins)
    return counts.astype(np.float64).reshape(n_classes, 2, n_bins)
