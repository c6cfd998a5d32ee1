"""How plausible a row is under the class that fits it best, as a tail probability."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from discrimen.data.arrays import EPSILON, Floats, Indices
from discrimen.data.cells import Cells, check_cells
from discrimen.gaussian.density.densities import Densities, Distances
from discrimen.gaussian.density.normal_tail import largest_tail, tail
from discrimen.gaussian.density.rarity import Rarity


@dataclass(frozen=True)
class HotellingDistribution:
    """The distribution of the squared distance d of a new row from a normal class.

    With an estimated covariance c·d is Hotelling's T²; with a known one it is chi-squared.
    """

    contraction: Floats  # (n_classes,) c
    freedom: Floats | None = None  # (n_classes,) the degrees of freedom of each covariance

    def __call__(self, distances: Distances) -> Floats:
        """(n_rows,) the best chance under any class."""
        statistic, freedom = distances.squared * self.contraction, self.freedom
        if freedom is None or not np.ptp(freedom):  # With one distribution the nearest class is the best.
            statistic = statistic.min(axis=1, keepdims=True)
            freedom = None if freedom is None else freedom[:1]
        return largest_tail(statistic, np.maximum(distances.dimensions, 1), freedom)

    def by_class(self, distances: Distances) -> Floats:
        return tail(distances.squared * self.contraction, np.maximum(distances.dimensions, 1), self.freedom)


@dataclass(frozen=True)
class EmpiricalDistribution:
    """The share of held-out training rows that lie farther from their nearest class than a row does.

    The cube root of a mean square is nearly normal with a spread ∝ 1/√p (Wilson and Hilferty), which puts
    rows with different numbers of values on one scale. Past the farthest row the tail is exponential.
    """

    level: float  # the usual cube root
    knots: Floats  # ascending
    log_chances: Floats

    @classmethod
    def fit(cls, distances: Distances, weights: Floats, n_rows: float) -> "EmpiricalDistribution":
        """`weights` is what each of `n_rows` held-out rows stands for."""
        roots, spread = (values[:, 0] for values in _cube_roots(_nearest(distances)))
        usable = (spread > 0) & (weights > 0)
        if not usable.any():
            return cls(1.0, np.zeros(1), np.log([0.5]))
        shares = weights[usable] / weights[usable].sum()
        ascending = np.argsort(roots[usable])
        level = float(roots[usable][ascending][np.searchsorted(np.cumsum(shares[ascending]), 0.5 - 1e-9)])
        knots, knot_of = np.unique(((roots - level) * spread)[usable].round(9), return_inverse=True)
        at_least = np.cumsum(np.bincount(knot_of, shares)[::-1])[::-1]
        return cls(level, knots, np.log(at_least * n_rows / (n_rows + 1)))

    def __call__(self, distances: Distances) -> Floats:
        return self.by_class(_nearest(distances))[:, 0]

    def by_class(self, distances: Distances) -> Floats:
        roots, spread = _cube_roots(distances)
        statistic = (roots - self.level) * spread
        beyond = np.maximum(statistic - self.knots[-1], 0)
        chances = np.exp(np.interp(statistic, self.knots, self.log_chances, left=0.0) - self.rate * beyond)
        return np.where(spread > 0, chances, 1.0)

    @property
    def rate(self) -> float:
        """Of the exponential tail."""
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

        The sizes are random effects, so a class with few rows takes mostly that of all classes.
        """
        roots, spread = (values[:, 0] for values in _cube_roots(own))
        usable = (spread > 0) & (roots > 0) & np.isfinite(roots)
        logs, weights = np.log(np.where(usable, roots, 1.0)), frequencies * usable
        logs -= weights @ logs / max(weights.sum(), EPSILON)
        counts, sums = (np.bincount(codes, weights * power, n_classes) for power in (1, logs))
        means = sums / np.maximum(counts, EPSILON)
        within = weights @ (logs - means[codes]) ** 2 / max(counts.sum() - np.count_nonzero(counts), 1)
        between = (counts @ means**2 - within * (np.count_nonzero(counts) - 1)) / max(counts.sum(), 1)
        prior_rows = max(float(within), EPSILON) / max(float(between), EPSILON**2)  # in rows
        removed = np.minimum(weights, 1)
        without_row = (sums[codes] - removed * logs) / (counts[codes] - removed + prior_rows)
        scaled = own._replace(squared=own.squared * np.exp(-3 * without_row)[:, None])
        pooled = EmpiricalDistribution.fit(scaled, frequencies * np.isfinite(roots), float(frequencies.sum()))
        return cls(np.exp(-3 * sums / (counts + prior_rows)), pooled)

    def __call__(self, distances: Distances) -> Floats:
        return self.pooled(distances._replace(squared=distances.squared * self.contraction))

    def by_class(self, distances: Distances) -> Floats:
        return self.pooled.by_class(distances._replace(squared=distances.squared * self.contraction))


DistanceDistribution: TypeAlias = HotellingDistribution | EmpiricalDistribution | OwnClassDistribution


def _nearest(distances: Distances) -> Distances:
    return distances._replace(squared=distances.squared.min(axis=1, keepdims=True))


def _cube_roots(distances: Distances) -> tuple[Floats, Floats]:
    dimensions = np.broadcast_to(distances.dimensions, (len(distances.squared), 1))
    return np.cbrt(distances.squared / np.maximum(dimensions, 1)), np.sqrt(dimensions)


@dataclass(frozen=True)
class TypicalityModel:
    """What a row is measured against: class densities, the distribution of distances, and level counts."""

    densities: Densities
    distribution: DistanceDistribution
    own_class: OwnClassDistribution | None = None  # where `distribution` is of the nearest class only
    rarity: Rarity | None = None

    def chances(self, distances: Distances, codes: Sequence[Indices], per_class: bool = False) -> Floats:
        """(n_rows, n_classes) if `per_class`, and otherwise (n_rows,). `codes` are as `Rarity` takes them."""
        with np.errstate(all="ignore"):
            chances = (
                (self.own_class or self.distribution).by_class(distances)
                if per_class
                else self.distribution(distances)[:, None]
            )
        if self.rarity is not None:
            chances = self.rarity.combine(chances, codes)
        return chances if per_class else chances[:, 0]

    def distances(self, cells: Cells) -> Distances:
        check_cells(cells.numbers, range(len(cells.numbers)), cells.allow_missing)
        return self.densities.distances(cells.numbers)
