"""How plausible a row is under the class that fits it best, as a tail probability."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np

from discrimen.gaussian.density.densities import Densities, Distances
from discrimen.gaussian.density.normal_tail import largest_tail, tail
from discrimen.rows.arrays import EPSILON, Floats, Indices, Mask
from discrimen.rows.cells import Cells, check_cells
from discrimen.rows.coded import MISSING

# Each knot of an empirical distribution is the mean of this many rows' statistics or more. With a single
# column, a row's own statistic would give its value away.
_ROWS_PER_KNOT = 5
_LEVEL_DIGITS = 2
# A level is rare if it and all rarer ones hold at most this share of the rows. Counting commoner levels
# would give many rows one and the same typicality.
_RARE = 0.05


@dataclass(frozen=True)
class HotellingDistribution:
    """The distribution of the squared distance d of a new row from a normal class.

    With an estimated covariance c·d is Hotelling's T²; with a known one it is chi-squared.
    """

    contraction: Floats  # (n_classes,) c
    freedom: Floats | None = None  # (n_classes,) the degrees of freedom of each covariance

    def __call__(self, distances: Distances) -> Floats:
        """(n_rows,) the best chance under any class."""
        statistic = distances.squared * self.contraction
        freedom = self.freedom
        if freedom is None or not np.ptp(freedom):
            # With one distribution for all classes, the nearest is the best.
            statistic = statistic.min(axis=1, keepdims=True)
            freedom = None if freedom is None else freedom[:1]
        return largest_tail(statistic, np.maximum(distances.dimensions, 1), freedom)

    def by_class(self, distances: Distances) -> Floats:
        """(n_rows, n_classes) the chance that a member of each class lies farther out."""
        return tail(distances.squared * self.contraction, np.maximum(distances.dimensions, 1), self.freedom)


@dataclass(frozen=True)
class EmpiricalDistribution:
    """The share of held-out training rows that lie farther from their nearest class than a row does.

    The cube root of a mean square is nearly normal with a spread ∝ 1/√p (Wilson and Hilferty), which puts
    rows with different numbers of values on one scale. Past the last knot the tail is exponential.
    """

    level: float  # the usual cube root
    knots: Floats  # ascending values of the statistic (cube root − level)·√p
    log_chances: Floats  # of a larger statistic, at each knot

    @classmethod
    def fit(cls, distances: Distances, weights: Floats, n_rows: float) -> "EmpiricalDistribution":
        """`weights` is what each of `n_rows` held-out rows stands for."""
        roots, spread = (values[:, 0] for values in _cube_roots(_nearest(distances)))
        usable = (spread > 0) & (weights > 0) & np.isfinite(roots)
        if not usable.any():
            return cls(1.0, np.zeros(1), np.log([0.5]))
        roots = roots[usable]
        shares = weights[usable] / weights[usable].sum()
        ascending = np.argsort(roots)
        median = roots[ascending[np.searchsorted(np.cumsum(shares[ascending]), 0.5 - 1e-9)]]
        level = float(f"{median:.{_LEVEL_DIGITS}g}")

        # Rounding lets copies of a row tie, so that they count once towards a knot.
        statistics = ((roots - level) * spread[usable]).round(9)
        values, value_of_row = np.unique(statistics, return_inverse=True)
        share_of_value = np.bincount(value_of_row, shares)
        at_least = np.cumsum(share_of_value[::-1])[::-1]  # the share of rows at each value or beyond
        knots = _means_of_runs(values)
        log_chances = _means_of_runs(np.log(at_least * n_rows / (n_rows + 1)))
        if len(knots) == 1 or not log_chances[1] < log_chances[0] < 0:
            return cls(level, knots, log_chances)
        # The first piece is carried back to where the chance is 1.
        start = knots[0] + (knots[1] - knots[0]) * log_chances[0] / (log_chances[0] - log_chances[1])
        return cls(level, np.append(min(start, knots[0] - 1e-9), knots), np.append(0.0, log_chances))

    def __call__(self, distances: Distances) -> Floats:
        """(n_rows,) the chance under the nearest class."""
        return self.by_class(_nearest(distances))[:, 0]

    def by_class(self, distances: Distances) -> Floats:
        """(n_rows, n_classes) the chance of a larger distance than each."""
        roots, spread = _cube_roots(distances)
        statistic = (roots - self.level) * spread
        beyond = np.maximum(statistic - self.knots[-1], 0)
        chances = np.exp(np.interp(statistic, self.knots, self.log_chances, left=0.0) - self.rate * beyond)
        return np.where(spread > 0, chances, 1.0)

    @property
    def rate(self) -> float:
        """Of the exponential tail: the average rate between a usual row and the last knot."""
        return float(max(1.0, -self.log_chances[-1]) / max(self.knots[-1], 0.5 * self.level, 1e-3))


@dataclass(frozen=True)
class OwnClassDistribution:
    """Of held-out rows' distances from their own class, once each class's usual size is taken out."""

    contraction: Floats  # (n_classes,) one over that size
    pooled: EmpiricalDistribution

    @classmethod
    def fit(
        cls, own: Distances, codes: Indices, frequencies: Floats, n_classes: int
    ) -> "OwnClassDistribution":
        """`own` has one column: each held-out row's distance from its class, `codes`.

        The log sizes are random effects, so a class with few rows takes mostly that of all classes.
        """
        roots, spread = (values[:, 0] for values in _cube_roots(own))
        usable = (spread > 0) & (roots > 0) & np.isfinite(roots)
        weights = frequencies * usable
        logs = np.log(np.where(usable, roots, 1.0))
        logs -= weights @ logs / max(weights.sum(), EPSILON)

        # A one-way analysis of variance says how many rows' worth of weight the common size deserves.
        counts = np.bincount(codes, weights, n_classes)
        sums = np.bincount(codes, weights * logs, n_classes)
        means = sums / np.maximum(counts, EPSILON)
        n_seen = np.count_nonzero(counts)
        within = weights @ (logs - means[codes]) ** 2 / max(counts.sum() - n_seen, 1)
        between = (counts @ means**2 - within * (n_seen - 1)) / max(counts.sum(), 1)
        prior_rows = max(float(within), EPSILON) / max(float(between), EPSILON**2)

        # Each row is scaled by the size that the other rows give its class.
        removed = np.minimum(weights, 1)
        without_row = (sums[codes] - removed * logs) / (counts[codes] - removed + prior_rows)
        # The sizes are logs of cube roots, so three times one is the log of a factor on the distance.
        scaled = own._replace(squared=own.squared * np.exp(-3 * without_row)[:, None])
        pooled = EmpiricalDistribution.fit(scaled, frequencies, float(frequencies.sum()))
        return cls(np.exp(-3 * sums / (counts + prior_rows)), pooled)

    def __call__(self, distances: Distances) -> Floats:
        """(n_rows,) the best chance under any class."""
        return self.pooled(distances._replace(squared=distances.squared * self.contraction))

    def by_class(self, distances: Distances) -> Floats:
        """(n_rows, n_classes) the chance that a member of each class lies farther out."""
        return self.pooled.by_class(distances._replace(squared=distances.squared * self.contraction))


DistanceDistribution: TypeAlias = HotellingDistribution | EmpiricalDistribution | OwnClassDistribution


@dataclass(frozen=True)
class Rarity:
    """A level's chance is the share of training rows whose own level, without them, is at most as common."""

    counts: tuple[Floats, ...]  # for each categorical column, the training rows at each level

    def combine(self, chances: Floats, codes: Sequence[Indices]) -> Floats:
        """How often an ordinary row does as badly as each row's worst chance, from its numbers or a level.

        `chances` is (n_rows, n_any) and uniform. The code after the last level's stands for an unseen one.
        """
        for of_level, column in zip(self.level_chances, codes, strict=True):
            chances = np.minimum(chances, of_level[column][:, None])
        steps, shares = self.worst_level
        as_rare = shares[np.searchsorted(steps, chances, side="right")]
        return chances + (1 - chances) * as_rare

    @cached_property
    def level_chances(self) -> list[Floats]:
        """Per column: of each level, of an unseen one, and of a missing value."""
        tables = []
        for counts in self.counts:
            ascending = np.sort(counts)
            rows_up_to = np.append(0, ascending.cumsum())
            # Held out, a row of a level with one row more would find its level no commoner than this one.
            as_rare = np.searchsorted(ascending, np.append(counts, 0) + 1 + 1e-9)
            chances = (rows_up_to[as_rare] + 0.5) / (counts.sum() + 1)
            of_seen_levels = chances[:-1]  # a view; the last entry is for an unseen level
            of_seen_levels[of_seen_levels > _RARE] = 1
            tables.append(np.append(chances, 1.0))
        return tables

    @cached_property
    def worst_level(self) -> tuple[Floats, Floats]:
        """The step function that gives the share of rows with some level at or under a chance."""
        steps = np.unique(np.concatenate([[1.0], *self.level_chances]))[:-1]
        clear = np.ones(len(steps))
        for counts, chances in zip(self.counts, self.level_chances, strict=True):
            # Held out, the only row of a level has an unseen one.
            held_out = np.where(counts <= 1, chances[-2], chances[:-2])
            at_step = np.bincount(np.searchsorted(steps, held_out), counts, len(steps) + 1)[:-1]
            clear *= 1 - at_step.cumsum() / (counts.sum() + 1)
        return steps, np.append(0, 1 - clear)


@dataclass(frozen=True)
class TypicalityModel:
    """What a row is measured against: class densities, the distribution of distances, and level counts."""

    densities: Densities
    distribution: DistanceDistribution
    own_class: OwnClassDistribution | None = None  # where `distribution` is of the nearest class only
    rarity: Rarity | None = None

    def distances(self, cells: Cells) -> Distances:
        """Of each row from each class. They are NaN for a row that has none of the numbers that count."""
        check_cells(cells.numbers, range(len(cells.numbers)), cells.allow_missing)
        distances = self.densities.distances(cells.numbers)
        if self.densities.kept.size:
            distances.squared[_has_no_numbers(distances)] = np.nan
        return distances

    def chances(self, distances: Distances, codes: Sequence[Indices], per_class: bool = False) -> Floats:
        """(n_rows, n_classes) if `per_class`, and otherwise (n_rows,). NaN for a row with no values.

        `codes` are as `Rarity` takes them.
        """
        is_empty = _has_no_numbers(distances)
        with np.errstate(all="ignore"):
            if per_class:
                chances = (self.own_class or self.distribution).by_class(distances)
            else:
                chances = self.distribution(distances)[:, None]
        chances[is_empty] = 1.0
        if self.rarity is not None:
            chances = self.rarity.combine(chances, codes)
            for column in codes:
                is_empty = is_empty & (column == MISSING)
        # A model that measures nothing, such as one of free text alone, cannot tell an empty row.
        if self.densities.kept.size or self.rarity is not None:
            chances[is_empty] = np.nan
        return chances if per_class else chances[:, 0]


def _has_no_numbers(distances: Distances) -> Mask:
    return np.broadcast_to(distances.dimensions, (len(distances.squared), 1))[:, 0] == 0


def _nearest(distances: Distances) -> Distances:
    return distances._replace(squared=distances.squared.min(axis=1, keepdims=True))


def _cube_roots(distances: Distances) -> tuple[Floats, Floats]:
    """The cube root of each distance per dimension, and the root of the dimension (n_rows, 1)."""
    dimensions = np.broadcast_to(distances.dimensions, (len(distances.squared), 1))
    return np.cbrt(distances.squared / np.maximum(dimensions, 1)), np.sqrt(dimensions)


def _means_of_runs(values: Floats) -> Floats:
    """Of consecutive values, enough in each run for a knot. The first run takes any that are left over."""
    n_runs = max(1, len(values) // _ROWS_PER_KNOT)
    places_from_end = np.arange(len(values))[::-1]
    runs_from_end = places_from_end // _ROWS_PER_KNOT
    run_of_value = (n_runs - 1 - runs_from_end).clip(min=0)
    return np.bincount(run_of_value, values) / np.bincount(run_of_value)
