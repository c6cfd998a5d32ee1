"""A small sample with as equal a number of rows from each class as they allow."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from discrimen.bayes.arrays import Floats, Indices
from discrimen.bayes.coded import concatenate
from discrimen.gaussian.rows import Rows

SAMPLE_ROWS = 2_000


@dataclass(frozen=True)
class Sample:
    """The rows of each class with the lowest keys. A key depends on a row's position alone, so the sample
    is the same however the rows are chunked and whatever their units.
    """

    rows: Rows
    keys: NDArray[np.uint64]

    @classmethod
    def of(cls, rows: Rows) -> "Sample":
        positions = np.flatnonzero(rows.frequencies > 0)
        keys = _scramble((positions + rows.start).astype(np.uint64))
        chosen = _lowest(keys, rows.labels.codes[positions], SAMPLE_ROWS)
        return cls._of_chosen(rows.take(positions[chosen]), keys[chosen])

    def merge(self, other: "Sample") -> "Sample":
        first, second = self.rows, other.rows
        rows = Rows(
            np.concatenate([first.numbers, second.numbers]),
            concatenate(first.labels, second.labels),
            np.concatenate([first.frequencies, second.frequencies]),
            tuple(map(concatenate, first.categories, second.categories)),
        )
        return Sample(rows, np.concatenate([self.keys, other.keys])).at_most(SAMPLE_ROWS)

    def at_most(self, n_rows: int) -> "Sample":
        chosen = _lowest(self.keys, self.rows.labels.codes, n_rows)
        return self._of_chosen(self.rows.take(chosen), self.keys[chosen])

    def standing_for(self, class_weight: Floats) -> Floats:
        """How many of the source's rows each sampled row stands for."""
        codes, frequencies = self.rows.labels.codes, self.rows.frequencies
        return frequencies * (class_weight / np.bincount(codes, frequencies))[codes]

    @classmethod
    def _of_chosen(cls, rows: Rows, keys: NDArray[np.uint64]) -> "Sample":
        categories = tuple(column.compact() for column in rows.categories)
        numbers = rows.numbers.astype(np.float64, copy=False)
        return cls(replace(rows, numbers=numbers, labels=rows.labels.compact(), categories=categories), keys)


def removed_weight(frequencies: Floats) -> Floats:
    """The weight that leaving each row out removes.

    Whole numbers count copies, of which one leaves. Other weights say how much a row matters, and any
    part of it left behind would vouch for it.
    """
    are_counts = (np.abs(frequencies - frequencies.round()) < 1e-9).all() and (frequencies > 0.5).all()
    return np.ones(len(frequencies)) if are_counts else frequencies


def _scramble(positions: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """The SplitMix64 finaliser: one-to-one, and blind to any pattern in the order of rows."""
    keys: NDArray[np.uint64] = positions + np.uint64(0x9E3779B97F4A7C15)
    for shift, multiple in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        keys ^= keys >> np.uint64(shift)
        keys *= np.uint64(multiple)
    keys ^= keys >> np.uint64(31)
    return keys


def _lowest(keys: NDArray[np.uint64], codes: Indices, budget: int) -> Indices:
    """Positions of the sampled rows, sorted by class and key."""
    if len(keys) <= budget:
        return np.lexsort((keys, codes))
    counts = np.bincount(codes)
    quota = _quota(counts, budget)
    # Sort only rows with a real chance. The margin makes it all but certain that they hold the quota.
    chance = (2 * quota + 40) / np.maximum(counts, 1)
    candidates = np.flatnonzero(keys <= (chance * 2.0**64)[codes])
    candidates = candidates[np.lexsort((keys[candidates], codes[candidates]))]
    sorted_codes = codes[candidates]
    return candidates[np.arange(len(candidates)) - np.searchsorted(sorted_codes, sorted_codes) < quota]


def _quota(counts: Indices, budget: int) -> int:
    """The most rows per class that fit the budget, and at least 2. More rows never raise it."""
    ascending = np.sort(counts)
    left_for_rest = budget - (np.cumsum(ascending) - ascending)
    return max(2, int((left_for_rest // np.arange(len(counts), 0, -1)).max()))
