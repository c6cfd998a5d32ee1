"""Rows that repeat one another, exactly or nearly, and so would vouch for each other if one were held out.

The exception is a table of counts, whose rows coincide only because there are few to choose from.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from discrimen.data.arrays import Floats, Indices, Mask
from discrimen.data.coded import Coded
from discrimen.data.rows import Rows
from discrimen.data.sample import Sample, keys_of

# The distances within which rows may be near copies: a root mean square over columns, in standard deviations.
# Noise of 0.02 in both copies stays within 0.06.
_RADII = np.array([0.015, 0.03, 0.06, 0.12])
_FEW = 0.05  # a share of rows whose copies make no difference
_MOST_COPIES = 100  # of one row; more are a cluster
_KEYED_COLUMNS = 64
_PROBES, _PROBE_ROWS, _BLOCK_ROWS = 16, 8, 64


class Copies(NamedTuple):
    """Rows that are equal in their class and in every feature."""

    first: Indices  # (n_distinct,) where each distinct row first stands, ascending
    copy_of: Indices  # (n_rows,) positions in `first`
    weights: Floats  # (n_distinct,) summed over copies
    are_counts: bool

    @classmethod
    def of(cls, rows: Rows) -> Self:
        patterns = fingerprints(rows.numbers, rows.categories)
        _, first, copy_of = np.unique(
            patterns + rows.labels.codes.astype(np.uint64), return_index=True, return_inverse=True
        )
        first, copy_of = np.sort(first), np.argsort(np.argsort(first))[copy_of]
        weights = np.bincount(copy_of, rows.frequencies).astype(np.float64)
        may_be_counts = np.ptp(weights) and not (weights % 1).any()
        return cls(
            first, copy_of, weights, bool(may_be_counts and _coincide(rows.take(first), patterns[first]))
        )

    @property
    def common_factor(self) -> float:
        """Many counts that are all multiples of their usual least one are a smaller table, repeated."""
        counts, least = self.weights, self.weights.min()
        is_repeated = len(counts) >= 20 and (counts == least).mean() >= 0.2 and not (counts % least).any()
        return float(least) if is_repeated else 1.0


def cases_of(rows: Rows) -> Indices:
    """A number for each row, which it shares with its copies and near copies."""
    copies = Copies.of(rows)
    if not copies.are_counts:
        distinct = rows if len(copies.first) == len(rows) else rows.take(copies.first)
        return _near_copies(distinct)[copies.copy_of]
    order = np.argsort(copies.copy_of, kind="stable")
    cases = np.arange(len(rows))
    if rows.weights is None:
        cases[order] = cases // int(copies.common_factor)
    return cases


def are_many_copies(cases: Indices) -> bool:
    """Whether they would matter to a figure that takes the rows as independent."""
    return len(np.unique(cases)) < (1 - _FEW) * len(cases)


def fingerprints(numbers: Floats, categories: Sequence[Coded]) -> NDArray[np.uint64]:
    """Equal for rows with equal features, and all but never for others."""
    cells = np.column_stack(
        [np.add(numbers, 0.0, dtype=np.float64), *(column.codes for column in categories)]
    )
    cells[np.isnan(cells)] = np.nan
    bits = cells.view(np.uint64)
    multiples = np.random.default_rng(0).integers(2**63, size=bits.shape[1], dtype=np.uint64) * 2 + 1
    return np.asarray((bits ^ (bits >> np.uint64(29)) ^ (bits >> np.uint64(47))) @ multiples)


def keys_by_content(rows: Rows) -> NDArray[np.uint64]:
    """Keys from the ranks of a row's values, which neither the order of rows nor the units can change."""
    varying = np.flatnonzero(np.fmin.reduce(rows.numbers) < np.fmax.reduce(rows.numbers))[:_KEYED_COLUMNS]
    ranks = np.empty((len(rows), len(varying)))
    for j, column in enumerate(rows.numbers.T[varying]):
        values, positions = np.unique(column, return_inverse=True)
        known, last = column[~np.isnan(column)] / len(column), (~np.isnan(values)).sum() - 1
        # Counting from the crowded end makes a change of sign no change.
        if known.mean() - known.min() > (known.max() - known.mean()) * (1 + 1e-9):
            positions = last - positions
        ranks[:, j] = np.where(np.isnan(column), -1, positions)
    return keys_of(fingerprints(ranks, rows.categories).view(np.intp))


def merged(sample: Sample) -> Sample:
    """A whole table in one form, whatever the order of its rows and whether weights stand for copies."""
    rows, copies = sample.rows, Copies.of(sample.rows)
    if copies.are_counts or rows.groups or rows.time is not None or len(rows) < sample.n_source_rows:
        return sample
    distinct = replace(rows.take(copies.first), weights=copies.weights)
    return Sample(distinct, keys_by_content(distinct).view(np.intp), sample.size, len(distinct)).within(
        sample.size
    )


def z_scores(numbers: Floats) -> Floats:
    """The columns that vary, with mean 0 and variance 1. A missing value becomes the mean."""
    with np.errstate(all="ignore"):
        low, high = np.fmin.reduce(numbers).astype(np.float64), np.fmax.reduce(numbers)
        varies = (low < high) & np.isfinite(high - low)
        scores: Floats = (numbers.compress(varies, axis=1) - low[varies]) / (high - low)[varies]
    missing = np.isnan(scores)
    scores[missing], n_known = 0, len(scores) - missing.sum(axis=0)
    scores -= scores.sum(axis=0) / n_known
    scores[missing] = 0
    scores /= np.sqrt(np.einsum("ij,ij->j", scores, scores) / n_known)
    return scores


def squared_distances(first: Floats, second: Floats) -> Floats:
    squared: Floats = (-2 * first) @ second.T
    squared += np.einsum("ij,ij->i", first, first)[:, None]
    squared += np.einsum("ij,ij->i", second, second)
    return squared


def _coincide(distinct: Rows, patterns: NDArray[np.uint64]) -> bool:
    """Whether independent cases would often be equal: across classes they are, or by chance could be."""
    if len(np.unique(patterns)) < 0.9 * len(patterns):
        return True
    expected_twins = float(len(distinct))
    for column in chain(distinct.numbers.T, (column.codes for column in distinct.categories)):
        expected_twins *= ((np.unique(column, return_counts=True)[1] / len(distinct)) ** 2).sum()
        if expected_twins < 0.5:
            return False
    return True


def _near_copies(rows: Rows) -> Indices:
    """For each of some distinct rows, one of its near copies that stands for them all, or else itself."""
    cases, scores = np.arange(len(rows)), z_scores(rows.numbers)
    if not scores.size or (radius := (line := _Line.of(rows, scores)).radius_of_copies()) is None:
        return cases
    links = cases.copy()
    for start in range(0, len(rows), _BLOCK_ROWS):
        pairs = line.pairs(slice(start, start + _BLOCK_ROWS), radius)
        are_copies = line.tally(pairs, radius)[0] & (pairs.distance <= radius)
        np.minimum.at(links, pairs.row[are_copies], pairs.other[are_copies])
    while (links[links] != links).any():
        links = links[links]
    cases[line.order] = line.order[links]
    return cases


class _Pairs(NamedTuple):
    row: Indices  # a position on the line
    other: Indices
    distance: Floats


@dataclass(frozen=True)
class _Line:
    """Rows sorted along a projection, on which near copies are close and other classes and levels are far."""

    order: Indices
    places: Floats
    scores: Floats
    most_copies: Indices

    @classmethod
    def of(cls, rows: Rows, scores: Floats) -> Self:
        # A column that names each row would hide all copies.
        shared = [column for column in rows.categories if len(column.levels) < 0.9 * len(rows)]
        strata = np.unique(fingerprints(scores[:, :0], [rows.labels, *shared]), return_inverse=True)[1]
        scores /= np.sqrt(scores.shape[1])
        along = scores @ np.random.default_rng(0).choice([-1.0, 1.0], scores.shape[1])
        places = strata * (np.ptp(along) + 1) + along
        order, codes = np.argsort(places), rows.labels.codes
        most_copies = np.minimum(np.bincount(codes) // 3, _MOST_COPIES)[codes]
        return cls(order, places[order], scores[order], most_copies[order])

    def radius_of_copies(self) -> float | None:
        """The radius within which most rows have company that they lack just outside it, beyond chance.

        Among independent rows a shell holds at least as many as the ball inside it, in any dimension.
        """
        n_rows = len(self.order)
        starts = range(0, n_rows, max(_PROBE_ROWS, n_rows // _PROBES))
        found = (self.pairs(slice(start, start + _PROBE_ROWS), _RADII[-1]) for start in starts)
        pairs = _Pairs(*map(np.concatenate, zip(*found, strict=True)))
        probed = np.array([self.tally(pairs, radius) for radius in _RADII])[..., pairs.row == pairs.other]
        inside, outside = probed.sum(axis=2).T
        excess = (inside - outside - 3 * np.sqrt(outside)) / probed.shape[2]
        return float(_RADII[excess.argmax()]) if excess.max() > _FEW else None

    def pairs(self, block: slice, radius: float) -> _Pairs:
        """The rows within twice a radius of each row of a block, itself included."""
        places, window = self.places[block], 3 * radius
        low, high = self.places.searchsorted([places[0] - window, places[-1] + window])
        squared = squared_distances(self.scores[block], self.scores[low:high])
        row, other = np.divmod(np.flatnonzero(squared <= 4 * radius**2), high - low)
        near = abs(places[row] - self.places[low + other]) <= window
        return _Pairs(block.start + row[near], low + other[near], np.sqrt(abs(squared[row, other][near])))

    def tally(self, pairs: _Pairs, radius: float) -> tuple[Mask, Mask]:
        """Whether each pair's row has a few copies within a radius, and whether it has rows just outside."""
        row = pairs.row - pairs.row[0]
        ball, both = (np.bincount(row, pairs.distance <= r)[row] for r in (radius, 2 * radius))
        return (ball > 1) & (ball <= self.most_copies[pairs.row]) & (both <= 2 * ball), both > ball
