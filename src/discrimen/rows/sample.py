"""The one sampler: the rows with the lowest keys, overall and within each class.

A key depends on a row's position alone, so a sample is the same however the rows are chunked and whatever
their units.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from discrimen.rows.arrays import Floats, Indices
from discrimen.rows.rows import Rows


class SampleSize(NamedTuple):
    """How many rows to draw. A row may serve both purposes."""

    at_random: int = 0
    evenly: int = 0  # with as equal a number from each class as the classes allow, and at least 2


SMALL = SampleSize(evenly=2_000)
_STREAM_CELLS = 2**22
_LEAST_STREAM_ROWS = 2_000


@dataclass(frozen=True)
class Sample:
    """Rows of positive weight, in order of class and key."""

    rows: Rows
    positions: Indices
    size: SampleSize
    n_source_rows: int

    @classmethod
    def of(cls, rows: Rows, size: SampleSize = SMALL) -> "Sample":
        among = np.arange(len(rows)) if rows.weights is None else np.flatnonzero(rows.weights > 0)
        chosen = among[lowest_keys(keys_of(among + rows.start), rows.labels.codes[among], size)]
        some = rows.take(chosen).compact()
        numbers = some.numbers.astype(np.float64, copy=False)
        return cls(replace(some, numbers=numbers), chosen + rows.start, size, len(among))

    @property
    def keys(self) -> NDArray[np.uint64]:
        return keys_of(self.positions)

    def merge(self, other: "Sample") -> "Sample":
        rows = self.rows.followed_by(other.rows)
        positions = np.append(self.positions, other.positions)
        return Sample(rows, positions, self.size, self.n_source_rows + other.n_source_rows).within(self.size)

    def within(self, size: SampleSize) -> "Sample":
        chosen = lowest_keys(self.keys, self.rows.labels.codes, size)
        return Sample(self.rows.take(chosen).compact(), self.positions[chosen], size, self.n_source_rows)

    def sampling_weights(self, class_weight: Floats) -> Floats:
        """How many of the source's rows each sampled row stands for."""
        codes = self.rows.labels.codes
        frequencies = self.rows.frequencies
        return frequencies * (class_weight / np.bincount(codes, frequencies))[codes]


def sample_stream(chunks: Iterable[Rows], n_cells: int | None = None) -> Sample | None:
    """As many of some consecutive chunks' rows as a fixed memory holds, drawn at random."""
    sample = None
    start = 0
    for rows in chunks:
        width = rows.numbers.shape[1] + len(rows.categories)
        size = SampleSize(max((n_cells or _STREAM_CELLS) // width, _LEAST_STREAM_ROWS))
        latest = Sample.of(replace(rows, start=start), size)
        sample = latest if sample is None else sample.merge(latest)
        start += len(rows)
    return sample


@dataclass(frozen=True)
class Supplement:
    """More rows for a sample. Chunks are joined last, since one growing array would fragment the heap."""

    pieces: tuple[Sample, ...]

    @classmethod
    def of(cls, taken: Indices, share: float, size: SampleSize, rows: Rows) -> "Supplement":
        """From other positions than those taken, with which they make up `share` of the source."""
        positions = rows.start + np.arange(len(rows))
        # The margin makes it all but certain that enough rows pass.
        has_chance = (keys_of(positions) < 1.05 * share * 2.0**64) & ~np.isin(positions, taken)
        return cls((Sample.of(replace(rows, weights=rows.frequencies * has_chance), size),))

    def merge(self, other: "Supplement") -> "Supplement":
        return Supplement(self.pieces + other.pieces)

    def joined(self) -> Sample:
        """Merged by halves, so that each row is copied only a few times."""
        if len(self.pieces) == 1:
            return self.pieces[0]
        half = len(self.pieces) // 2
        first = Supplement(self.pieces[:half]).joined()
        second = Supplement(self.pieces[half:]).joined()
        return first.merge(second)


def keys_of(positions: Indices) -> NDArray[np.uint64]:
    """The SplitMix64 finaliser: one-to-one, and blind to any pattern in the order of rows."""
    keys: NDArray[np.uint64] = positions.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    for shift, multiple in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        keys ^= keys >> np.uint64(shift)
        keys *= np.uint64(multiple)
    keys ^= keys >> np.uint64(31)
    return keys


def lowest_keys(keys: NDArray[np.uint64], codes: Indices, size: SampleSize) -> Indices:
    """Positions of the sampled rows, sorted by class and key."""
    if len(keys) <= max(size):
        return np.lexsort((keys, codes))
    counts = np.bincount(codes)
    quota = _quota(counts, size.evenly)
    cutoff = np.partition(keys, size.at_random)[size.at_random] if size.at_random else 0
    # Sort only rows with a real chance. The margin makes it all but certain that they hold the quota.
    chance = (2 * quota + 40) / np.maximum(counts, 1)
    candidates = np.flatnonzero((keys <= (chance * 2.0**64)[codes]) | (keys < cutoff))
    candidates = candidates[np.lexsort((keys[candidates], codes[candidates]))]
    rank_in_class = np.arange(len(candidates)) - np.searchsorted(codes[candidates], codes[candidates])
    return candidates[(rank_in_class < quota) | (keys[candidates] < cutoff)]


def _quota(counts: Indices, budget: int) -> int:
    """The most rows per class that fit the budget, and at least 2. More rows never raise it."""
    ascending = np.sort(counts)
    # Take the k smallest classes whole, and share what is left equally among the rest. The best k wins.
    taken_whole = np.cumsum(ascending) - ascending
    n_other_classes = np.arange(len(counts), 0, -1)
    equal_shares = (budget - taken_whole) // n_other_classes
    return max(2, int(equal_shares.max()))
