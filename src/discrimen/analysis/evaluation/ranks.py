"""How well each class's probability ranks its rows above the rest: the ROC curve and the area under it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from discrimen.analysis.shares import Z, cluster_variance, ratio
from discrimen.bayes.posterior import logit, sigmoid
from discrimen.bayes.priors import log_of
from discrimen.data.arrays import Floats, Indices
from discrimen.errors import warn

# Rows that come in batches are kept up to these sizes, and then counted in bins.
_EXACT_ROWS = 1_000_000
_EXACT_CELLS = 2**25
_MOST_BINS = 2**16
_BINNED_CELLS = 2**22
# The bins are even in arsinh(logit): fine near even odds, and reaching logits of ±11,000.
_REACH = 10.0
_QUANTILES = np.linspace(0, 1, 61)
# A curve keeps the points that answer for these thresholds exactly.
THRESHOLDS = np.concatenate([np.geomspace(1e-4, 0.01, 20, endpoint=False), np.arange(1, 100) / 100])
_JUST_UNDER = 1 - 1e-9
_THRESHOLD_LOGITS = logit(THRESHOLDS * _JUST_UNDER)


@dataclass(frozen=True, eq=False)
class Roc:
    """Points of one class's ROC curve, which flags the rows whose probability reaches a threshold.

    Attributes
    ----------
    thresholds, sensitivity, specificity : ndarray of shape (n_points,)
        From flagging every row to flagging none, at an infinite threshold.
    """

    thresholds: Floats
    sensitivity: Floats
    specificity: Floats

    def reaching(self, thresholds: Floats) -> Indices:
        """The points that flag the rows whose probability is at least each threshold."""
        return np.searchsorted(self.thresholds, thresholds * _JUST_UNDER)


class Ranked(NamedTuple):
    auc: float
    interval: tuple[float, float]
    roc: Roc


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

    @classmethod
    def of(cls, logs: Floats, truth: Indices, weights: Floats, clusters: Indices) -> "Ranks":
        """From (n_rows, n_classes) log probabilities."""
        return cls((_Block(np.ascontiguousarray(_logits(logs).T), truth, weights, clusters),))

    def merge(self, other: "Ranks") -> "Ranks":
        blocks = self.blocks + other.blocks
        counted = [ranks.binned for ranks in (self, other) if ranks.binned is not None]
        n_rows = sum(len(block.truth) for block in blocks)
        if not counted and n_rows <= min(_EXACT_ROWS, _EXACT_CELLS // len(blocks[0].logits)):
            return Ranks(blocks)
        return Ranks((), np.asarray(sum(map(_in_bins, blocks), start=sum(counted))))

    def by_class(self, worth: Floats | None = None) -> Iterator[Ranked]:
        """`worth` is what one row of each true class counts for among the rest, if they differ."""
        if self.binned is not None:
            if worth is not None:
                warn(
                    "With this many rows, each AUC is against the other classes as the rows mix them, not at "
                    "the priors. For that, evaluate fewer rows."
                )
            floors = np.sinh(np.linspace(-_REACH, _REACH, self.binned.shape[2], endpoint=False))
            yield from (_ranked(floors, counts, counts) for counts in self.binned)
            return
        logits, truths, frequencies, memberships = zip(*self.blocks, strict=True)
        truth, weights, clusters = map(np.concatenate, (truths, frequencies, memberships))
        for k in range(len(logits[0])):
            levels, places = np.unique(np.concatenate([part[k] for part in logits]), return_inverse=True)
            cells = (truth == k) * len(levels) + places
            if worth is None:
                weighed = weights
                counts = squares = _by_side(cells, weights, len(levels))
            else:
                each = np.where(truth == k, 1, worth[truth])
                weighed = weights * each
                counts, squares = (_by_side(cells, w, len(levels)) for w in (weighed, weights * each**2))
            yield _ranked(levels, counts, squares, (cells, weighed, clusters) if clusters.any() else None)


def _by_side(cells: Indices, weights: Floats, n_levels: int) -> Floats:
    """(2, n_levels) sums over the other rows, and over the class's own."""
    return np.bincount(cells, weights, 2 * n_levels).astype(np.float64).reshape(2, -1)


def _logits(logs: Floats) -> Floats:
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
    logits: Floats = np.subtract(logs, complements, out=rest).round(10, out=rest)
    return logits


def _in_bins(block: _Block) -> Floats:
    n_classes = len(block.logits)
    n_bins = min(_MOST_BINS, _BINNED_CELLS // n_classes)
    bins = np.clip((np.arcsinh(block.logits) / _REACH + 1) / 2 * n_bins, 0, n_bins - 1).astype(np.intp)
    k = np.arange(n_classes)[:, None]
    cells = (2 * k + (block.truth == k)) * n_bins + bins
    counts = np.bincount(cells.ravel(), np.tile(block.weights, n_classes), 2 * n_classes * n_bins)
    return counts.astype(np.float64).reshape(n_classes, 2, n_bins)


def _ranked(
    logits: Floats, counts: Floats, squares: Floats, rows: tuple[Indices, Floats, Indices] | None = None
) -> Ranked:
    """From the counts at ascending logits. The variance is DeLong's, and over clusters Obuchowski's.

    `counts` (2, n_logits) sums the worth of the other rows and of the class's own, and `squares` its square.
    `rows` gives each row's flat place in them, its weight and its cluster.
    """
    running = np.zeros((2, len(logits) + 1))
    counts.cumsum(axis=1, out=running[:, 1:])
    totals = running[:, -1:]
    below = ratio(running, totals)
    # The share of the opposite side that a row is rightly ranked against, with ties as half.
    placements = (below[::-1, :-1] + below[::-1, 1:]) / 2
    placements[0] = 1 - placements[0]
    auc = float(np.clip(ratio(counts[1] @ placements[1], totals[1, 0]), 0, 1))
    influences = ratio(placements - auc, totals)
    sizes = totals[:, 0] * ratio(totals[:, 0], squares.sum(axis=1))  # as so many rows of one worth
    variance = np.einsum("sl,sl,sl->s", squares, influences, influences) @ ratio(sizes, sizes - 1)
    if rows is not None:
        cells, weights, clusters = rows
        residuals = np.bincount(clusters, weights * influences.ravel()[cells]).astype(np.float64)
        variance = np.maximum(variance, cluster_variance(residuals, len(np.unique(clusters))))
    reach = Z * np.sqrt(variance) * np.array([-1, 1])
    low, high = np.clip(auc + reach, 0, 1).tolist()
    if rows is not None and 0 < auc < 1 and variance > 0:
        # Clusters are often few, and a high AUC then errs far more one way. The logit scale allows for that.
        far_low, far_high = np.asarray(sigmoid(logit(auc) + reach / (auc * (1 - auc)))).tolist()
        low, high = min(low, far_low), max(high, far_high)

    return Ranked(auc, (low, high), _thinned_roc(logits, below))


def _thinned_roc(logits: Floats, below: Floats) -> Roc:
    """`below` holds the shares of the other rows, and of the class's own, under each logit and in all."""
    spread = [np.searchsorted(side, _QUANTILES) for side in below]
    kept = np.unique(np.concatenate([*spread, np.searchsorted(logits, _THRESHOLD_LOGITS), [len(logits)]]))
    return Roc(np.append(sigmoid(logits[kept[:-1]]), np.inf), 1 - below[1, kept], below[0, kept])
