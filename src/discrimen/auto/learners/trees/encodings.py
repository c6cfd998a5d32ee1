"""Codings as numbers for trees: the log of each class's smoothed share of a code, over its prior.

A row's own label must not reach its numbers, so training rows take theirs from the folds that may predict
them. Pairs of codings are encoded alike, where they say more than the two do apart.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np

from discrimen.auto import settings
from discrimen.classifier.codings import Coding, Pair, combine, look_up
from discrimen.classifier.tree_inputs import Encoding
from discrimen.data.arrays import Floats, Indices
from discrimen.data.coded import MISSING


@dataclass(frozen=True)
class EncodedClasses:
    """The classes that codes are measured against: the commonest, and all the others as one."""

    codes: Indices
    weights: Floats

    @classmethod
    def of(cls, codes: Indices, weights: Floats) -> "EncodedClasses":
        by_size = np.argsort(np.argsort(-np.bincount(codes, weights), kind="stable"))
        return cls(by_size.clip(max=settings.MOST_ENCODED_CLASSES - 1)[codes], weights)

    @cached_property
    def priors(self) -> Floats:
        return np.bincount(self.codes, self.weights) / self.weights.sum()

    @property
    def width(self) -> int:
        """How many numbers a code gets. Of two classes, one says it all."""
        return len(self.priors) - (len(self.priors) == 2)

    def counts(self, codes: Indices, n_codes: int, rows: Indices | slice) -> Floats:
        """(n_codes, n_classes) over some rows."""
        n_classes = len(self.priors)
        cells = (codes[rows] + 1) * n_classes + self.codes[rows]
        counts = np.bincount(cells, self.weights[rows], (n_codes + 1) * n_classes)
        return counts.astype(np.float64, copy=False).reshape(-1, n_classes)[1:]


FoldRows = Sequence[tuple[Indices, Indices]]


class Encoder(NamedTuple):
    coding: Coding
    codes: Indices  # of the cases
    target: EncodedClasses
    smoothing: float  # made-up rows, spread over the classes as all rows are
    gain: float  # the out-of-fold log loss that the code alone saves

    @classmethod
    def of(cls, coding: Coding, codes: Indices, target: EncodedClasses, folds: FoldRows) -> "Encoder":
        smoothings = np.array(settings.ENCODING_SMOOTHINGS)[:, None]
        gains = np.zeros(len(smoothings))
        for fit, judge in folds:
            counts, judge = target.counts(codes, coding.n_codes, fit), judge[codes[judge] != MISSING]
            own, totals = codes[judge], counts.sum(axis=1)
            support = counts[own, target.codes[judge]] / _shares(counts)[target.codes[judge]]
            gains += (
                np.log((support + smoothings) / (totals[own] + smoothings)) * target.weights[judge]
            ).sum(1)
        return cls(coding, codes, target, float(smoothings[gains.argmax(), 0]), float(gains.max()))

    def fitted(self, rows: Indices | slice) -> Encoding:
        """A code that these rows lack gets zeros, which favour no class."""
        counts = self.target.counts(self.codes, self.coding.n_codes, rows)
        totals = counts.sum(axis=1, keepdims=True)
        lifts = np.log((counts / _shares(counts) + self.smoothing) / (totals + self.smoothing))
        return Encoding(self.coding, lifts[:, -self.target.width :])

    def ranks(self) -> Encoding:
        """How common each code is. This owes nothing to the labels, so it tells codes apart without noise."""
        counts = np.bincount(self.codes + 1, minlength=self.coding.n_codes + 1)[1:]
        ranks = np.argsort(np.argsort(counts, kind="stable"))
        return Encoding(self.coding, np.where(counts > 1, ranks, -1.0)[:, None])

    def out_of_fold(self, folds: FoldRows) -> Floats:
        """(width, n_cases), NaN for a case that no fold judges."""
        numbers = np.full((self.target.width, len(self.codes)), np.nan)
        for fit, judge in folds:
            numbers[:, judge] = look_up(self.fitted(fit).table, self.codes[judge], np.nan).T
        return numbers


def _shares(counts: Floats) -> Floats:
    per_class = counts.sum(axis=0) + 1e-3
    return per_class / per_class.sum()


def best_pairs(encoders: Sequence[Encoder], folds: FoldRows) -> list[Encoder]:
    """The pairs that most beat what their two codings gain apart."""
    parents = sorted(encoders, key=lambda encoder: -encoder.gain)[: settings.MOST_PAIRED]
    found: list[tuple[float, Encoder]] = []
    for first, second in combinations(parents, 2):
        pair, apart = _paired(first, second, folds), max(first.gain, 0) + max(second.gain, 0)
        if pair and pair.gain > apart + settings.SURPRISE / 2:
            found = sorted([*found, (pair.gain - apart, pair)], key=lambda each: -each[0])[
                : settings.MOST_PAIRS
            ]
    return [pair for _, pair in found]


def _paired(first: Encoder, second: Encoder, folds: FoldRows) -> Encoder | None:
    """Only the commonest combinations get a code, and none that a single row has."""
    combined = combine(first.codes, second.codes, second.coding.n_codes)
    seen, codes, counts = np.unique(combined, return_inverse=True, return_counts=True)
    counts[seen == MISSING] = 0
    most = settings.MOST_PAIR_CELLS // (len(first.target.priors) + 2)
    kept = counts > max(1, np.sort(counts)[-most - 1] if len(counts) > most else 0)
    if not kept.any():
        return None
    codes = np.where(kept, np.cumsum(kept) - 1, MISSING)[codes]
    return Encoder.of(Pair(first.coding, second.coding, seen[kept]), codes, first.target, folds)
