"""Kernel ridge regression on some Nyström landmarks, for interactions and clusters.

    s_k(x) = Σ_l coefficient_lk·exp(−D(x, l)) + intercept_k,    D(x, l) = Σ_j weight_j·|u_j(x) − u_j(l)|

A coordinate that a row lacks is left out of D, and the others are weighted up to make good its share.
Complete rows share their weights, so they need no exponential for each landmark:

    exp(−|u − v|) = exp(−u)·exp(−v)·min(exp(2u), exp(2v))
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from discrimen.classifier.parts import Scorer
from discrimen.kernels.landmarks import LandmarkPlan, interpolate
from discrimen.rows.arrays import Floats, Indices
from discrimen.rows.cells import Cells
from discrimen.rows.coded import MISSING

# The others make good at most this much, so that a nearly empty row is not blown up.
LEAST_KNOWN_SHARE = 0.2
# Where the link's logarithm turns into a slow slope, as a probability.
KNEE = 0.05
_LARGEST_EXPONENT = 300  # Two factors of this size do not overflow.


@dataclass(frozen=True)
class Coordinates:
    """The coordinates u. Ordered ones come first; on the others, any two different codes are 1 apart."""

    numeric: Indices  # the columns that give one each, by straight lines between knots
    knots: Floats  # (n_ordered, n_knots) ascending
    heights: Floats  # the same shape
    categorical: Indices  # among the categorical columns
    informative: Indices  # among all columns: those whose missing values are evidence

    def __call__(self, cells: Cells) -> Floats:
        """(n_rows, n_coordinates), with NaN where a row has no value."""
        codes = [cells.categories[j].codes for j in self.categorical]
        codes += [cells.presence(j) for j in self.informative]
        coordinates = np.empty((len(self.numeric) + len(codes), len(cells.numbers)))
        coordinates[: len(self.numeric)] = interpolate(
            cells.numbers.T[self.numeric], self.knots, self.heights
        )
        if codes:
            coordinates[len(self.numeric) :] = np.where(np.equal(codes, MISSING), np.nan, codes)
        return coordinates.T


class Metric(NamedTuple):
    weights: Floats  # (n_coordinates,)
    shares: Floats  # (n_coordinates,) each coordinate's part of the usual distance between two rows
    n_ordered: int

    def weighted(self, coordinates: Floats) -> tuple[Floats, Floats]:
        """The coordinates with zeros for missing values, and each row's own weights."""
        lacking = np.isnan(coordinates)
        known_share = np.maximum(1 - lacking @ self.shares, LEAST_KNOWN_SHARE)
        known_weights = ~lacking * self.weights
        return np.where(lacking, 0.0, coordinates), known_weights / known_share[:, None]

    def differences(self, rows: Floats, points: Floats) -> Floats:
        """Along each coordinate, for arrays that broadcast and have the coordinates second."""
        sizes = rows - points
        np.abs(sizes, out=sizes)
        np.minimum(sizes[:, self.n_ordered :], 1.0, out=sizes[:, self.n_ordered :])
        return sizes

    def similarities(self, coordinates: Floats, points: Floats) -> Floats:
        """(n_rows, n_landmarks)."""
        return LandmarkPlan(points, self.n_ordered).run(np.hstack(self.weighted(coordinates)))


def link_terms(sums: Floats, training_priors: Floats) -> Floats:
    """(2, n_rows, n_classes) what the link mixes: s, which estimates P − π, and a soft log P/π."""
    estimate = sums + training_priors
    # A regression may estimate P below 0. This is a smooth 2·max(P, 0), which always has a logarithm.
    twice_positive_part = estimate + np.sqrt(estimate**2 + KNEE**2)
    soft_log_ratio = np.log(twice_positive_part / (2 * training_priors))
    return np.stack([sums, soft_log_ratio])


@dataclass(frozen=True)
class KernelRidge(Scorer):
    is_flexible = True

    coordinates: Coordinates
    weights: Floats  # (n_coordinates,)
    shares: Floats  # (n_coordinates,)
    points: Floats  # (n_landmarks, n_coordinates) the landmarks, which are means of several rows
    coefficients: Floats  # (n_landmarks, n_classes)
    intercepts: Floats  # (n_classes,)
    slopes: tuple[float, ...]  # of the two `link_terms`
    offsets: Floats  # (n_classes,)
    training_priors: Floats

    def log_likelihoods(self, cells: Cells) -> Floats:
        coordinates = self.coordinates(cells)
        return self.link(self._sums(coordinates) + self.intercepts, coordinates)

    def link(self, sums: Floats, coordinates: Floats) -> Floats:
        """From the regression's predictions to log likelihoods. A row with no coordinate has none."""
        straight, curved = link_terms(sums, self.training_priors)
        logs: Floats = self.slopes[0] * straight + self.slopes[1] * curved + self.offsets
        logs[np.isnan(coordinates).all(axis=1)] = 0
        return logs

    def _sums(self, coordinates: Floats) -> Floats:
        """(n_rows, n_classes) Σ_l coefficient_lk·exp(−D(x, l))."""
        sums = np.empty((len(coordinates), len(self.intercepts)), order="F")
        needs_distances = np.isnan(coordinates).any(axis=1) | (self._by_product is None)
        if self._by_product is not None and not needs_distances.all():
            powers, scales = self._as_powers(coordinates)
            self._by_product.run(powers, out=sums)
            sums *= scales[:, None]
        if needs_distances.any():
            with_weights = np.hstack(self._metric.weighted(coordinates[needs_distances]))
            sums[needs_distances] = self._by_distance.run(with_weights)
        return sums

    def _as_powers(self, coordinates: Floats) -> tuple[Floats, Floats]:
        """exp(2u) for each ordered coordinate, weighted and from its lowest, and the product of exp(−u)."""
        lowest, _ = self._extent
        powers = coordinates.copy("F")
        ordered = powers[:, : len(lowest)]
        ordered -= lowest
        ordered *= 2 * self.weights[: len(lowest)]
        scales = np.exp(-0.5 * ordered.sum(axis=1))
        np.exp(ordered, out=ordered)
        return powers, scales

    @cached_property
    def _extent(self) -> tuple[Floats, Floats]:
        """The lowest value of each ordered coordinate, and its range."""
        values = np.hstack([self.coordinates.heights, self.points.T[: len(self.coordinates.numeric)]])
        return values.min(axis=1), np.ptp(values, axis=1)

    @cached_property
    def _metric(self) -> Metric:
        return Metric(self.weights, self.shares, len(self.coordinates.numeric))

    @cached_property
    def _by_distance(self) -> LandmarkPlan:
        return LandmarkPlan(self.points, self._metric.n_ordered, self.coefficients)

    @cached_property
    def _by_product(self) -> LandmarkPlan | None:
        """None if the products could overflow."""
        n_ordered = self._metric.n_ordered
        _, ranges = self._extent
        if ranges @ self.weights[:n_ordered] > _LARGEST_EXPONENT:
            return None
        powers, scales = self._as_powers(self.points)
        return LandmarkPlan(
            powers, n_ordered, self.coefficients * scales[:, None], unlike=np.exp(-self.weights)
        )
