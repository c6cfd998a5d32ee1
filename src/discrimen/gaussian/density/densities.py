"""The class densities f_k, and the arithmetic that scores rows under them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from discrimen.data.arrays import Floats, Indices
from discrimen.data.gaps import Gaps
from discrimen.gaussian.covariance.factors import DenseFactor, Factor, LowRankFactor
from discrimen.gaussian.density.linear import LinearForm
from discrimen.gaussian.density.quadratic import Profile, QuadraticForm, squares

_SMALL = 128


class Distances(NamedTuple):
    """What a profile needs to know of each row, over the columns observed in it."""

    squared: Floats  # (n_rows, n_classes)
    log_determinants: Floats  # broadcasts to (n_rows, n_classes)
    dimensions: int | NDArray[Any]  # broadcasts to (n_rows, 1)


@dataclass(frozen=True)
class Densities:
    means: Floats  # (n_classes, n_features)
    kept: Indices  # the columns that the factors cover; the others change nothing
    factors: tuple[Factor, ...]  # one shared by all classes, or one each
    profile: Profile

    @property
    def shared(self) -> bool:
        return len(self.factors) == 1

    @cached_property
    def is_linear(self) -> bool:
        return self.shared and self.profile.tails is None and bool((self.profile.contraction == 1).all())

    @cached_property
    def centre(self) -> Floats:
        ordered = np.sort(self.means, axis=0)
        middle: Floats = ordered[(len(ordered) - 1) // 2] / 2 + ordered[len(ordered) // 2] / 2
        return middle

    @cached_property
    def linear(self) -> LinearForm:
        """Centred among the class means, so that a far origin or one far class costs no digits."""
        return self.linear_about(self.centre)

    def linear_about(self, centre: Floats) -> LinearForm:
        return LinearForm.of(self.means, self.factors[0], self.kept, centre)

    @property
    def positions(self) -> Floats:
        """The class means less the centre, whitened by the shared factor."""
        return self.linear.positions

    @cached_property
    def quadratic(self) -> QuadraticForm:
        terms = self.profile.terms(self.log_determinants, len(self.kept))
        return QuadraticForm(self.kept_columns(self.means), self.factors, self.centre[self.kept], terms)

    @cached_property
    def log_determinants(self) -> Floats:
        return np.broadcast_to([factor.log_determinant for factor in self.factors], len(self.means))

    @cached_property
    def whiteners(self) -> list[Floats]:
        """The factors as plain triangles or diagonals over all columns; none if they are of low rank."""
        plain = [self.widen(f.whitener) for f in self.factors if not isinstance(f, LowRankFactor)]
        return [self.widen(whitener.T).T if whitener.ndim == 2 else whitener for whitener in plain]

    @cached_property
    def small_triangles(self) -> Floats | None:
        """Each class's own triangle in one array, where that copy costs little."""
        dense = not self.shared and isinstance(self.factors[0], DenseFactor)
        return np.array(self.whiteners) if dense and self.means.shape[1] <= _SMALL else None

    def widen(self, values: Floats) -> Floats:
        """Put zeros in the dropped columns of an array whose last axis runs over the kept ones."""
        if len(self.kept) == self.means.shape[1]:
            return values
        wide = np.zeros((*values.shape[:-1], self.means.shape[1]))
        wide[..., self.kept] = values
        return wide

    def distances(self, rows: Floats) -> Distances:
        """Distances of any rows, marginalised exactly over their gaps."""
        gaps = Gaps(np.isnan(rows[:, self.kept]))
        if not gaps.groups:
            complete = self.quadratic.squared_distances(self.kept_columns(rows))
            return Distances(complete, self.log_determinants, len(self.kept))
        rows, means = self.kept_columns(rows), self.kept_columns(self.means)
        # A shared factor takes all classes in one call, so that each pattern is solved once.
        batches = [means] if self.shared else means[:, None]
        squared: list[Floats] = []
        log_determinants = []
        for factor, batch in zip(self.factors, batches, strict=True):
            residuals = np.where(gaps.missing, 0.0, rows - batch[:, None])
            whitened, log_determinant = factor.whiten_observed(residuals, gaps)
            squared.extend(squares(whitened))
            log_determinants.append(log_determinant)
        seen = gaps.n_observed[:, None]
        return Distances(np.array(squared).T * (seen > 0), np.array(log_determinants).T * (seen > 0), seen)

    def log_densities(self, rows: Floats) -> Floats:
        squared, log_determinants, dimensions = self.distances(rows)
        return self.profile.terms(log_determinants, dimensions).at(squared)

    def kept_columns(self, rows: Floats) -> Floats:
        return rows if len(self.kept) == rows.shape[1] else rows[:, self.kept]
