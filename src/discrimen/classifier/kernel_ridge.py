"""Kernel ridge regression on some training rows, the Nyström landmarks, for interactions and clusters.

    s_k(x) = Σ_l coefficient_lk·exp(−D(x, l)) + intercept_k,    D(x, l) = Σ_j weight_j·|u_j(x) − u_j(l)|

An axis that a row lacks is left out of D, and the others are weighted up to make good its share.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from discrimen.classifier.parts import Scorer
from discrimen.data.arrays import Floats, Indices, block_rows
from discrimen.data.cells import Cells
from discrimen.data.coded import MISSING
from discrimen.kernels.gate import worth_compiling
from discrimen.kernels.threads import map_blocks, row_blocks

if TYPE_CHECKING:
    from discrimen.kernels.scores import Plan

# The others make good at most this much, so that a nearly empty row is not blown up.
LEAST_KNOWN_SHARE = 0.2
# Where the link's logarithm turns into a slow slope, as a probability.
KNEE = 0.05
_BLOCK_CELLS = 1 << 16
_NUMPY_SECONDS_PER_CELL = 1.2e-9
_CELLS_PER_EXP = 5


@dataclass(frozen=True)
class Coordinates:
    """The coordinates u. Ordered axes come first; on the others, any two different codes are 1 apart."""

    numeric: Indices  # the columns that give an axis each, by straight lines between knots
    knots: Floats  # (n_ordered, n_knots) ascending
    heights: Floats  # the same shape
    categorical: Indices  # among the categorical columns
    informative: Indices  # among all columns: those whose missing values are evidence

    def __call__(self, cells: Cells) -> Floats:
        """(n_rows, n_axes), with NaN where a row has no value."""
        codes = [cells.categories[j].codes for j in self.categorical] + [
            cells.presence(j) for j in self.informative
        ]
        coordinates = np.empty((len(self.numeric) + len(codes), len(cells.numbers)))
        for axis, line in enumerate(
            zip(cells.numbers.T[self.numeric], self.knots, self.heights, strict=True)
        ):
            coordinates[axis] = np.interp(*line)
        if codes:
            coordinates[len(self.numeric) :] = np.where(np.equal(codes, MISSING), np.nan, codes)
        return coordinates.T


class Metric(NamedTuple):
    weights: Floats  # (n_axes,)
    shares: Floats  # (n_axes,) each axis's part of the usual distance between two rows
    n_ordered: int

    def weighted(self, coordinates: Floats) -> tuple[Floats, Floats]:
        """The coordinates with zeros in their gaps, and each row's own weights."""
        lacking = np.isnan(coordinates)
        known_share = np.maximum(1 - lacking @ self.shares, LEAST_KNOWN_SHARE)
        return np.where(lacking, 0.0, coordinates), ~lacking * self.weights / known_share[:, None]

    def differences(self, rows: Floats, points: Floats) -> Floats:
        """Along each axis, for arrays that broadcast and have the axes second."""
        sizes = rows - points
        np.abs(sizes, out=sizes)
        np.minimum(sizes[:, self.n_ordered :], 1.0, out=sizes[:, self.n_ordered :])
        return sizes

    def similarities(self, coordinates: Floats, points: Floats) -> Floats:
        """(n_rows, n_landmarks)."""
        (rows, weights), by_axis = self.weighted(coordinates), np.ascontiguousarray(points.T)
        result = np.empty((len(rows), len(points)))

        def fill(part: slice) -> None:
            for block in row_blocks(part.stop - part.start, max(1, _BLOCK_CELLS // points.size)):
                sizes = self.differences(rows[part][block, :, None], by_axis)
                np.matmul(-weights[part][block, None], sizes, out=result[part][block, None])
            np.exp(result[part], out=result[part])

        map_blocks(fill, len(rows), max(1, 64 * _BLOCK_CELLS // points.size))
        return result


def link_terms(sums: Floats, training_priors: Floats) -> Floats:
    """(2, n_rows, n_classes) what the link mixes: s, which estimates P − π, and a soft log P/π."""
    estimate = sums + training_priors
    return np.array([sums, np.log((estimate + np.hypot(estimate, KNEE)) / (2 * training_priors))])


@dataclass(frozen=True)
class KernelRidge(Scorer):
    is_flexible = True

    coordinates: Coordinates
    weights: Floats  # (n_axes,)
    shares: Floats  # (n_axes,)
    points: Floats  # (n_landmarks, n_axes) the coordinates of training rows
    coefficients: Floats  # (n_landmarks, n_classes)
    intercepts: Floats  # (n_classes,)
    slopes: tuple[float, ...]  # of the two `link_terms`
    offsets: Floats  # (n_classes,)
    training_priors: Floats

    def log_likelihoods(self, cells: Cells) -> Floats:
        coordinates = self.coordinates(cells)
        straight, bent = link_terms(self._sums(coordinates, cells.job_rows), self.training_priors)
        logs: Floats = self.slopes[0] * straight + self.slopes[1] * bent + self.offsets
        logs[np.isnan(coordinates).all(axis=1)] = 0
        return logs

    def _sums(self, coordinates: Floats, job_rows: int) -> Floats:
        n_rows, (n_landmarks, n_axes) = len(coordinates), self.points.shape
        job_rows = max(job_rows, n_rows, 1)
        saving = job_rows * n_landmarks * (n_axes + _CELLS_PER_EXP) * _NUMPY_SECONDS_PER_CELL
        if worth_compiling("landmarks", saving, n_rows / job_rows):
            return self._plan.run(np.hstack(self._metric.weighted(coordinates)), self.intercepts)[0]
        sums = np.empty((n_rows, len(self.intercepts)))
        for block in row_blocks(n_rows, 16 * block_rows(n_landmarks)):
            sums[block] = self._metric.similarities(coordinates[block], self._by_axis.T) @ self.coefficients
        return sums + self.intercepts

    @cached_property
    def _metric(self) -> Metric:
        return Metric(self.weights, self.shares, len(self.coordinates.numeric))

    @cached_property
    def _by_axis(self) -> Floats:
        return np.ascontiguousarray(self.points.T)

    @cached_property
    def _plan(self) -> "Plan":
        from discrimen.kernels.landmarks import landmark_plan

        return landmark_plan(self.points, len(self.coordinates.numeric), self.coefficients)
