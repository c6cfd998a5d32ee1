"""Rows that repeat one another, exactly or nearly, and so would vouch for each other if one were held out.

The exception is a table of counts, whose rows coincide only because there are few to choose from.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from discrimen.rows.arrays import Floats, Indices, Mask
from discrimen.rows.coded import Coded
from discrimen.rows.rows import Rows
from discrimen.rows.sample import Sample, keys_of

# The distances within which rows may be near copies: a root mean square over columns, in standard deviations.
# Noise of 0.02 in both copies stays within 0.06.
_RADII = np.array([0.015, 0.03, 0.06, 0.12])
_NEGLIGIBLE_SHARE = 0.05  # of rows whose copies make no difference
_MOST_COPIES = 100  # of one row; more are a cluster

# The radius is chosen from so many runs of so many rows.
_N_PROBES = 16
_PROBE_ROWS = 8
_BLOCK_ROWS = 64


# Exact copies.


class Copies(NamedTuple):
    """Rows that are equal in their class and in every feature."""

    first: Indices  # (n_distinct,) where each distinct row first stands, ascending
    copy_of: Indices  # (n_rows,) positions in `first`
    weights: Floats  # (n_distinct,) summed over copies
    are_counts: bool

    @classmethod
    def of(cls, rows: Rows) -> Self:
        patterns = fingerprints(rows.numbers, rows.categories)
        with_class = patterns + rows.labels.codes.astype(np.uint64)
        _, first, pattern_of = np.unique(with_class, return_index=True, return_inverse=True)
        # Number the distinct rows as they come, and not by their fingerprints.
        copy_of = np.argsort(np.argsort(first))[pattern_of]
        first = np.sort(first)

        weights = np.bincount(copy_of, rows.frequencies).astype(np.float64)
        may_be_counts = np.ptp(weights) > 0 and not (weights % 1).any()
        are_counts = may_be_counts and _would_coincide(rows.take(first), patterns[first])
        return cls(first, copy_of, weights, bool(are_counts))

    @property
    def common_factor(self) -> float:
        """How many times a smaller table seems to have been repeated to make this one; or else 1.

        It is the least count, if there are many counts, it is common among them, and it divides them all.
        """
        counts = self.weights
        least = counts.min()
        is_repeated = len(counts) >= 20 and (counts == least).mean() >= 0.2 and not (counts % least).any()
        return float(least) if is_repeated else 1.0


def cases_of(rows: Rows) -> Indices:
    """A number for each row, which it shares with its copies and near copies."""
    copies = Copies.of(rows)
    if not copies.are_counts:
        distinct = rows if len(copies.first) == len(rows) else rows.take(copies.first)
        return _near_copies(distinct)[copies.copy_of]
    cases = np.arange(len(rows))
    if rows.weights is None:
        # If the whole table was repeated, each run of so many equal rows is one case.
        equal_rows_together = np.argsort(copies.copy_of, kind="stable")
        cases[equal_rows_together] = cases // int(copies.common_factor)
    return cases


def are_many_copies(cases: Indices) -> bool:
    """Whether they would matter to a figure that takes the rows as independent."""
    return len(np.unique(cases)) < (1 - _NEGLIGIBLE_SHARE) * len(cases)


def fingerprints(numbers: Floats, categories: Sequence[Coded]) -> NDArray[np.uint64]:
    """(n_rows,) hashes that are equal for rows with equal features, and all but never for others."""
    # Equal values must have equal bits: adding 0 turns −0 into 0, and NaN has many patterns.
    numbers = np.add(numbers, 0.0, dtype=np.float64)
    cells = np.column_stack([numbers, *(column.codes for column in categories)])
    cells[np.isnan(cells)] = np.nan

    bits = cells.view(np.uint64)
    mixed = bits ^ (bits >> np.uint64(29)) ^ (bits >> np.uint64(47))
    odd_multiples = np.random.default_rng(0).integers(2**63, size=bits.shape[1], dtype=np.uint64) * 2 + 1
    return np.asarray(mixed @ odd_multiples)


def _would_coincide(distinct: Rows, patterns: NDArray[np.uint64]) -> bool:
    """Whether independent cases would often be equal: across classes they are, or by chance could be."""
    if len(np.unique(patterns)) < 0.9 * len(patterns):
        return True
    # Where a column has a name for nearly every row, equal rows are the same person or thing.
    if any(len(column.compact().levels) > max(20, 0.8 * len(distinct)) for column in distinct.categories):
        return False
    # How many of the rows would equal a given one, if the columns were independent.
    expected_twins = float(len(distinct))
    for column in chain(distinct.numbers.T, (column.codes for column in distinct.categories)):
        shares = np.unique(column, return_counts=True)[1] / len(distinct)
        expected_twins *= (shares**2).sum()
        if expected_twins < 0.5:
            return False
    return True


# One form for a table, whatever its order.


def merged(sample: Sample) -> Sample:
    """A whole table in one form, whatever the order of its rows and whether weights stand for copies."""
    rows = sample.rows
    if rows.groups or rows.time is not None or len(rows) < sample.n_source_rows:
        return sample
    copies = Copies.of(rows)
    if copies.are_counts:
        return sample
    distinct = replace(rows.take(copies.first), weights=copies.weights)
    positions = keys_by_content(distinct).view(np.intp)
    return Sample(distinct, positions, sample.size, len(distinct)).within(sample.size)


def keys_by_content(rows: Rows) -> NDArray[np.uint64]:
    """(n_rows,) random keys, which neither the units nor the order of rows or columns can change."""
    ranks = _ranks(rows)
    ranks = ranks[ranks.any(axis=1)]  # A constant column changes nothing.
    in_order = ranks[_order_by_content(ranks, rows.labels.codes)]
    return keys_of(fingerprints(in_order.T.astype(np.float64), ()).view(np.intp))


def columns_by_content(rows: Rows) -> Indices:
    """(n_columns,) positions, with numeric columns counted first, in an order that contents decide."""
    return _order_by_content(_ranks(rows), rows.labels.codes)


def _order_by_content(ranks: Indices, classes: Indices) -> Indices:
    """Two rounds of colour refinement: a row is hashed from its cells, and a column from its cells' rows.

    The hashes are sums, which no order changes. A class enters by its size, so its name does not matter.
    """
    cell_hashes = keys_of(np.arange(ranks.max(initial=0) + 2))[ranks]
    class_hashes = keys_of(np.bincount(classes))[classes]
    column_hashes = cell_hashes.sum(axis=1)
    for _ in range(2):
        row_hashes = keys_of(column_hashes.view(np.intp)) @ cell_hashes + class_hashes
        column_hashes = cell_hashes @ keys_of(row_hashes.view(np.intp))
    return np.argsort(column_hashes, kind="stable")


def _ranks(rows: Rows) -> Indices:
    """(n_columns, n_rows) each cell's rank among its column's values, or its level's code; −1 if missing.

    A column of numbers without two different values is all 0.
    """
    columns = np.ascontiguousarray(rows.numbers.T, np.float64)
    order = np.argsort(columns, axis=1)
    ordered = np.take_along_axis(columns, order, axis=1)
    ordered_ranks = np.zeros(columns.shape, np.intp)
    np.cumsum(ordered[:, 1:] > ordered[:, :-1], axis=1, out=ordered_ranks[:, 1:])
    ranks = np.empty_like(ordered_ranks)
    np.put_along_axis(ranks, order, ordered_ranks, axis=1)

    # Counting from the crowded end makes a change of sign no change.
    is_missing = np.isnan(columns)
    shrunk = np.where(is_missing, 0.0, columns) / (2 * len(rows))  # so that no sum overflows
    mean = shrunk.sum(axis=1) / np.maximum((~is_missing).sum(axis=1), 1)
    least = ordered[:, 0] / (2 * len(rows))
    greatest = np.fmax.reduce(ordered, axis=1) / (2 * len(rows))
    is_crowded_above = mean - least > (greatest - mean) * (1 + 1e-9)
    last_rank = ordered_ranks[:, -1:]
    ranks[is_crowded_above] = last_rank[is_crowded_above] - ranks[is_crowded_above]
    ranks[is_missing & (last_rank > 0)] = -1
    return np.vstack([ranks, *(column.codes for column in rows.categories)])


# Near copies.


def z_scores(numbers: Floats) -> Floats:
    """The columns that vary, with mean 0 and variance 1. A missing value becomes the mean."""
    with np.errstate(all="ignore"):
        low = np.fmin.reduce(numbers).astype(np.float64)
        span = np.fmax.reduce(numbers) - low
        varies = (span > 0) & np.isfinite(span)
        scores: Floats = (numbers.compress(varies, axis=1) - low[varies]) / span[varies]
    is_missing = np.isnan(scores)
    n_known = len(scores) - is_missing.sum(axis=0)
    scores[is_missing] = 0
    scores -= scores.sum(axis=0) / n_known
    scores[is_missing] = 0
    scores /= np.sqrt(np.einsum("ij,ij->j", scores, scores) / n_known)
    return scores


def squared_distances(first: Floats, second: Floats) -> Floats:
    """(n_first, n_second) between the rows of two arrays."""
    squared: Floats = (-2 * first) @ second.T
    squared += np.einsum("ij,ij->i", first, first)[:, None]
    squared += np.einsum("ij,ij->i", second, second)
    return squared


def _near_copies(rows: Rows) -> Indices:
    """For each of some distinct rows, one of its near copies that stands for them all, or else itself."""
    cases = np.arange(len(rows))
    scores = z_scores(rows.numbers)
    if not scores.size:
        return cases
    line = _Line.of(rows, scores)
    radius = line.radius_of_copies()
    if radius is None:
        return cases

    # Link each row to the first of its near copies, and then follow the links to their ends.
    links = np.arange(len(rows))
    for start in range(0, len(rows), _BLOCK_ROWS):
        pairs = line.pairs(slice(start, start + _BLOCK_ROWS), radius)
        has_copies, _ = line.company(pairs, radius)
        are_copies = has_copies & (pairs.distance <= radius)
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
        # Columns take their turn by their shapes, here and below, so that their own order does not matter.
        shared.sort(key=lambda column: np.bincount(column.codes + 1).tolist())
        # A stratum is the rows of one class that agree in all those categories.
        no_numbers = scores[:, :0]
        stratum_hashes = fingerprints(no_numbers, [rows.labels, *shared])
        strata = np.unique(stratum_hashes, return_inverse=True)[1]

        n_columns = scores.shape[1]
        by_shape = np.argsort(np.abs(scores).mean(axis=0).round(9), kind="stable")
        signs = np.empty(n_columns)
        signs[by_shape] = np.random.default_rng(0).choice([-1.0, 1.0], n_columns)
        scores /= np.sqrt(n_columns)
        projection = scores @ signs
        places = strata * (np.ptp(projection) + 1) + projection

        order = np.argsort(places)
        classes = rows.labels.codes
        most_copies = np.minimum(np.bincount(classes) // 3, _MOST_COPIES)[classes]
        return cls(order, places[order], scores[order], most_copies[order])

    def radius_of_copies(self) -> float | None:
        """The radius within which most rows have company that they lack just outside it, beyond chance.

        Among independent rows a shell holds at least as many as the ball inside it, in any dimension.
        """
        n_rows = len(self.order)
        starts = range(0, n_rows, max(_PROBE_ROWS, n_rows // _N_PROBES))
        probes = [self.pairs(slice(start, start + _PROBE_ROWS), _RADII[-1]) for start in starts]
        pairs = _Pairs(*map(np.concatenate, zip(*probes, strict=True)))
        once_each = pairs.row == pairs.other

        excesses = np.empty(len(_RADII))
        for i, radius in enumerate(_RADII):
            has_copies, has_neighbours = self.company(pairs, radius)
            n_inside = has_copies[once_each].sum()
            n_outside = has_neighbours[once_each].sum()
            excesses[i] = (n_inside - n_outside - 3 * np.sqrt(n_outside)) / once_each.sum()
        return float(_RADII[excesses.argmax()]) if excesses.max() > _NEGLIGIBLE_SHARE else None

    def pairs(self, block: slice, radius: float) -> _Pairs:
        """The rows within twice a radius of each row of a block, itself included."""
        places = self.places[block]
        window = 3 * radius
        low, high = self.places.searchsorted([places[0] - window, places[-1] + window])
        squared = squared_distances(self.scores[block], self.scores[low:high])
        row, other = np.divmod(np.flatnonzero(squared <= 4 * radius**2), high - low)
        is_near = abs(places[row] - self.places[low + other]) <= window
        row = row[is_near]
        other = other[is_near]
        return _Pairs(block.start + row, low + other, np.sqrt(abs(squared[row, other])))

    def company(self, pairs: _Pairs, radius: float) -> tuple[Mask, Mask]:
        """Whether each pair's row has a few copies within a radius, and whether it has rows just outside."""
        row = pairs.row - pairs.row[0]
        in_ball = np.bincount(row, pairs.distance <= radius)[row]
        in_shell = np.bincount(row, pairs.distance <= 2 * radius)[row] - in_ball
        has_copies = (in_ball > 1) & (in_ball <= self.most_copies[pairs.row]) & (in_shell <= in_ball)
        return has_copies, in_shell > 0
