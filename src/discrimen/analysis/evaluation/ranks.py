"""The rows in the order of each class's probability, from which curves and their figures are read."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from discrimen.analysis.shares import cluster_variance, ratio
from discrimen.bayes.priors import log_of
from discrimen.errors import warn
from discrimen.rows.arrays import Floats, Indices, Mask

# The two sides of a ranking.
OTHERS = 0
OWN = 1

# Rows that come in batches are kept up to these sizes, and then counted in bins.
EXACT_ROWS = 1_000_000
_EXACT_CELLS = 2**25
_MOST_BINS = 2**16
_BINNED_CELLS = 2**22
# The bins are even in arsinh(logit): fine near even odds, and reaching logits of ±11,000.
_ARSINH_RANGE = 10.0
# Logits past this one are infinite, or lie in an end bin with those that are.
CERTAIN_LOGIT = 10_000.0


class RankedRows(NamedTuple):
    cells: Indices  # each row's flat place in `Ranking.counts`
    weights: Floats  # its frequency times its sampling weight
    clusters: Indices


@dataclass(frozen=True)
class Ranking:
    """One class against the rest. The first axis runs over the two sides, `OTHERS` and `OWN`."""

    logits: Floats  # (n_logits,) distinct and ascending
    counts: Floats  # (2, n_logits) the sampling weights of the rows at each logit, summed
    squares: Floats  # (2, n_logits) their squares, summed
    largest_weights: Floats  # (2,) of a single row
    rows: RankedRows | None = None  # None if they were counted in bins
    prevalence: float | None = None  # of the class where it is used, if not as among the rows

    @classmethod
    def of(
        cls,
        logits: Floats,
        is_own: Mask,
        weights: Floats,
        clusters: Indices,
        sampling_weights: Floats | None = None,
    ) -> "Ranking":
        """`weights` are frequencies. `sampling_weights` say how the other classes mix into the rest."""
        distinct, places = np.unique(logits, return_inverse=True)
        cells = is_own * len(distinct) + places

        def by_side(values: Floats) -> Floats:
            return np.bincount(cells, values, 2 * len(distinct)).astype(np.float64).reshape(2, -1)

        if sampling_weights is None:
            counts = by_side(weights)
            return cls(distinct, counts, counts, np.ones(2), RankedRows(cells, weights, clusters))

        largest = np.array([sampling_weights[~is_own].max(initial=0), 1])
        sampling_weights = np.where(is_own, 1, sampling_weights)
        rows = RankedRows(cells, weights * sampling_weights, clusters)
        return cls(distinct, by_side(rows.weights), by_side(weights * sampling_weights**2), largest, rows)

    @property
    def is_clustered(self) -> bool:
        return self.rows is not None and bool(self.rows.clusters.any())

    @property
    def effective_sizes(self) -> Floats:
        """(2,) how many rows of equal weight would be as precise as each side: Kish's (Σw)² / Σw²."""
        totals = self.counts.sum(axis=1)
        return totals * ratio(totals, self.squares.sum(axis=1))

    def at_prevalence(self) -> "Ranking":
        """With the two sides weighted to the `prevalence`. The ROC curve is the same without."""
        if self.prevalence is None:
            return self
        shares = np.array([1 - self.prevalence, self.prevalence])
        scale = np.nan_to_num(ratio(shares, self.counts.sum(axis=1)))
        rows = self.rows
        if rows is not None:
            sides = rows.cells // len(self.logits)
            rows = rows._replace(weights=rows.weights * scale[sides])
        return Ranking(
            logits=self.logits,
            counts=self.counts * scale[:, None],
            squares=self.squares * scale[:, None] ** 2,
            largest_weights=self.largest_weights * scale,
            rows=rows,
        )

    def flagged(self) -> Floats:
        """(2, n_logits) the weight on each side at or above each logit: false alarms, and hits."""
        return self.counts[:, ::-1].cumsum(axis=1)[:, ::-1]

    def by_cluster(self, values: Floats) -> Floats:
        """The weighted sums of (2, n_logits) values over each cluster's rows."""
        if self.rows is None or not self.is_clustered:
            return np.array([np.vdot(self.counts, values)])
        of_rows = self.rows.weights * values.ravel()[self.rows.cells]
        return np.bincount(self.rows.clusters, of_rows).astype(np.float64)

    def variance(self, influences: Floats) -> float:
        """Of a figure that each row moves by its weight times one of (2, n_logits) influences."""
        variance = float(np.vdot(self.squares, influences**2))
        if not self.is_clustered:
            return variance
        residuals = self.by_cluster(influences)
        return float(np.maximum(variance, cluster_variance(residuals, len(residuals))))

    def design_effect(self, influences: Floats, independent_variance: float) -> float:
        """How many times the clusters multiply such a figure's variance: at least once."""
        if not self.is_clustered:
            return 1.0
        if independent_variance > 0:
            residuals = self.by_cluster(influences)
            return float(np.maximum(cluster_variance(residuals, len(residuals)) / independent_variance, 1))
        # A perfect ranking shows no variance, so there each cluster counts as one row.
        sizes = self.by_cluster(np.ones_like(influences))
        return float(sizes @ sizes / self.squares.sum())


class _Block(NamedTuple):
    logits: Floats  # (n_classes, n_rows)
    truth: Indices
    weights: Floats
    clusters: Indices


@dataclass(frozen=True)
class Ranks:
    """What gives the `Ranking` of any class: the rows themselves, or their counts in fine bins."""

    blocks: tuple[_Block, ...]
    binned: Floats | None = None  # (n_classes, 2, n_bins)
    memory_share: float = 1.0  # of the usual limits above

    @classmethod
    def of(
        cls, logs: Floats, truth: Indices, weights: Floats, clusters: Indices, memory_share: float = 1.0
    ) -> "Ranks":
        """From (n_rows, n_classes) log probabilities."""
        logits = np.ascontiguousarray(logits_of(logs).T)
        return cls((_Block(logits, truth, weights, clusters),), memory_share=memory_share)

    def merge(self, other: "Ranks") -> "Ranks":
        blocks = self.blocks + other.blocks
        counts = [ranks.binned for ranks in (self, other) if ranks.binned is not None]
        if not counts and self._has_memory_for(blocks):
            return replace(self, blocks=blocks)
        binned = sum(counts)
        for block in blocks:
            binned = binned + self._in_bins(block)
        return replace(self, blocks=(), binned=np.asarray(binned))

    def ranking(self, k: int, class_weights: Floats | None = None) -> Ranking:
        """`class_weights` are the sampling weights of each true class among the rest, if they differ."""
        if self.binned is not None:
            if class_weights is not None:
                warn(
                    "With this many rows, each AUC is against the other classes as the rows mix them, not at "
                    "the priors. For that, evaluate fewer rows."
                )
            return _ranking_of_bins(self.binned[k])
        truth = np.concatenate([block.truth for block in self.blocks])
        return Ranking.of(
            logits=np.concatenate([block.logits[k] for block in self.blocks]),
            is_own=truth == k,
            weights=np.concatenate([block.weights for block in self.blocks]),
            clusters=np.concatenate([block.clusters for block in self.blocks]),
            sampling_weights=None if class_weights is None else class_weights[truth],
        )

    def _has_memory_for(self, blocks: tuple[_Block, ...]) -> bool:
        n_rows = sum(len(block.truth) for block in blocks)
        n_classes = len(blocks[0].logits)
        return n_rows <= self.memory_share * min(EXACT_ROWS, _EXACT_CELLS // n_classes)

    def _in_bins(self, block: _Block) -> Floats:
        n_classes = len(block.logits)
        n_bins = int(self.memory_share * min(_MOST_BINS, _BINNED_CELLS // n_classes))
        classes = np.arange(n_classes)[:, None]
        sides = block.truth == classes
        cells = (2 * classes + sides) * n_bins + logit_bins(block.logits, n_bins)
        counts = np.bincount(cells.ravel(), np.tile(block.weights, n_classes), 2 * n_classes * n_bins)
        return counts.astype(np.float64).reshape(n_classes, 2, n_bins)


def _ranking_of_bins(counts: Floats) -> Ranking:
    """The rows of a bin are tied at its lower edge."""
    edges = np.sinh(np.linspace(-_ARSINH_RANGE, _ARSINH_RANGE, counts.shape[1], endpoint=False))
    edges[0] = -np.inf
    is_filled = counts.any(axis=0)
    return Ranking(edges[is_filled], counts[:, is_filled], counts[:, is_filled], np.ones(2))


def logit_bins(logits: Floats, n_bins: int) -> Indices:
    from_0_to_1 = (np.arcsinh(logits) / _ARSINH_RANGE + 1) / 2
    return np.clip(from_0_to_1 * n_bins, 0, n_bins - 1).astype(np.intp)


def logits_of(logs: Floats) -> Floats:
    """log(p / (1 − p)) from log p. It still ranks the rows whose probability has rounded to 1."""
    winners = (np.arange(len(logs)), logs.argmax(axis=1))
    losers = logs.copy()
    losers[winners] = -np.inf

    # A winner's 1 − p is the sum of the losers. They may all underflow, so they are taken over the runner-up.
    runner_up = np.nan_to_num(losers.max(axis=1, keepdims=True))
    losers -= runner_up
    np.exp(losers, out=losers)
    winners_complement = log_of(losers.sum(axis=1)) + runner_up[:, 0]

    # A loser has at most 1/2, so its 1 − p loses no digits.
    losers *= -np.exp(runner_up)
    complements = np.log1p(losers, out=losers)
    complements[winners] = winners_complement

    # Equal probabilities must stay tied, whatever rounding the other columns bring.
    logits = np.subtract(logs, complements, out=complements)
    return logits.round(10, out=logits)
