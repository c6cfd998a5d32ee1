"""Codings as numbers for trees: the log of each class's smoothed share of a code, over its prior.

A row's own label must not reach its numbers, so training rows take theirs from the folds that may predict
them. Pairs of codings are encoded alike, where they say more than the two do apart.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import TypeAlias

import numpy as np

from discrimen.auto import settings
from discrimen.auto.cases import Cases
from discrimen.classifier.codings import Coding, Pair, combine, look_up
from discrimen.classifier.tree_inputs import Encoding
from discrimen.rows.arrays import Floats, Indices, Mask
from discrimen.rows.coded import MISSING

# For each fold, the rows to fit and the rows to judge.
Folds: TypeAlias = Sequence[tuple[Indices, Indices]]


@dataclass(frozen=True)
class EncodingTarget:
    """The classes that codes are measured against: the commonest, and all the others as one."""

    cases: Cases

    @cached_property
    def classes(self) -> Indices:
        """(n_rows,) numbered from the commonest."""
        class_weight = np.bincount(self.cases.codes, self.cases.rows.frequencies)
        ranks = np.argsort(np.argsort(-class_weight, kind="stable"))
        return ranks.clip(max=settings.MOST_ENCODED_CLASSES - 1)[self.cases.codes]

    @cached_property
    def weights(self) -> Floats:
        return self.cases.rows.frequencies

    @cached_property
    def folds(self) -> Folds:
        return list(self.cases.splits)

    @cached_property
    def n_classes(self) -> int:
        return int(self.classes.max()) + 1

    @property
    def width(self) -> int:
        """How many numbers a code gets. Of two classes, one says it all."""
        return 1 if self.n_classes == 2 else self.n_classes

    def counts(self, codes: Indices, n_codes: int, rows: Indices | slice) -> Floats:
        """(n_codes, n_classes) the weight of some rows. Those without a code do not count."""
        cells = (codes[rows] + 1) * self.n_classes + self.classes[rows]
        counts = np.bincount(cells, self.weights[rows], (n_codes + 1) * self.n_classes)
        return counts.astype(np.float64, copy=False).reshape(-1, self.n_classes)[1:]


@dataclass(frozen=True)
class TargetEncoder:
    """Encodes one coding. A code of under five cases gets zeros, or its numbers would tell their classes."""

    coding: Coding
    codes: Indices  # (n_rows,)
    is_shared: Mask  # (n_codes,) by five cases or more
    target: EncodingTarget
    smoothing: float  # made-up rows, spread over the classes as all rows are
    gain: float  # the out-of-fold log loss that the code alone saves

    @classmethod
    def of(cls, coding: Coding, codes: Indices, target: EncodingTarget) -> "TargetEncoder":
        """With the smoothing that predicts best out of fold."""
        is_shared = target.cases.count_cases(codes, coding.n_codes) >= settings.FEWEST_SHARING
        is_encoded = (codes != MISSING) & is_shared[codes]
        smoothings = np.array(settings.ENCODING_SMOOTHINGS)
        gains = np.zeros(len(smoothings))
        for fitted, judged in target.folds:
            counts = target.counts(codes, coding.n_codes, fitted)
            rows = judged[is_encoded[judged]]
            of_own_class = _over_priors(counts)[codes[rows], target.classes[rows]]
            totals = counts.sum(axis=1)[codes[rows]]
            gains += _log_lift(of_own_class, totals, smoothings[:, None]) @ target.weights[rows]
        best = gains.round(6).argmax()
        return cls(coding, codes, is_shared, target, float(smoothings[best]), float(gains[best]))

    def fitted(self, rows: Indices | slice) -> Encoding:
        """A code that these rows lack gets zeros too, which favour no class."""
        counts = self.target.counts(self.codes, self.coding.n_codes, rows)
        lifts = _log_lift(_over_priors(counts), counts.sum(axis=1, keepdims=True), self.smoothing)
        lifts[~self.is_shared] = 0
        return Encoding(self.coding, lifts[:, -self.target.width :])

    def out_of_fold(self, folds: Folds) -> Floats:
        """(width, n_rows), NaN for a row that no fold judges."""
        numbers = np.full((self.target.width, len(self.codes)), np.nan)
        for fitted, judged in folds:
            numbers[:, judged] = look_up(self.fitted(fitted).table, self.codes[judged], np.nan).T
        return numbers

    def ranks(self) -> Encoding:
        """How common each code is. This owes nothing to the labels, so it tells codes apart without noise."""
        counts = np.bincount(self.codes[self.codes != MISSING], minlength=self.coding.n_codes)
        ranks = np.argsort(np.argsort(counts, kind="stable"))
        return Encoding(self.coding, np.where(self.is_shared, ranks, -1.0)[:, None])


def _over_priors(counts: Floats) -> Floats:
    """(n_codes, n_classes) counts, each divided by its class's share of them all."""
    class_weight = counts.sum(axis=0) + 1e-3  # A fold may lack a class.
    scaled: Floats = counts * (class_weight.sum() / class_weight)
    return scaled


def _log_lift(counts_over_priors: Floats, totals: Floats, smoothing: Floats | float) -> Floats:
    return np.log((counts_over_priors + smoothing) / (totals + smoothing))


def best_pairs(encoders: Sequence[TargetEncoder]) -> list[TargetEncoder]:
    """The pairs that most beat what their two codings gain apart."""
    parents = sorted(encoders, key=lambda encoder: -encoder.gain)[: settings.MOST_PAIRED]
    found: list[tuple[float, TargetEncoder]] = []
    for first, second in combinations(parents, 2):
        pair = _paired(first, second)
        if pair is None:
            continue
        excess = pair.gain - max(first.gain, 0) - max(second.gain, 0)
        if excess > settings.SURPRISE / 2:
            found.append((excess, pair))
            found.sort(key=lambda each: -each[0])
            del found[settings.MOST_PAIRED :]  # at once, since each holds a code for every row
    return [pair for _, pair in found]


def _paired(first: TargetEncoder, second: TargetEncoder) -> TargetEncoder | None:
    """Only the commonest combinations get a code, and none that under five cases share."""
    target = first.target
    combined = combine(first.codes, second.codes, second.coding.n_codes)
    seen, codes = np.unique(combined, return_inverse=True)
    n_cases = target.cases.count_cases(codes, len(seen))
    is_kept = (seen != MISSING) & (n_cases >= settings.FEWEST_SHARING)
    most_codes = settings.MOST_PAIR_CELLS // (target.n_classes + 2)
    if is_kept.sum() > most_codes:
        is_kept &= n_cases > np.sort(n_cases[is_kept])[-most_codes - 1]
    if not is_kept.any():
        return None
    new_codes = np.where(is_kept, np.cumsum(is_kept) - 1, MISSING)
    return TargetEncoder.of(Pair(first.coding, second.coding, seen[is_kept]), new_codes[codes], target)
