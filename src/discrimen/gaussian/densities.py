"""The class densities f_k, and the arithmetic that scores rows under them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from discrimen.bayes.arrays import Floats, Indices
from discrimen.gaussian.factors import DenseFactor, Factor, LowRankFactor
from discrimen.gaussian.gaps import Gaps
from discrimen.gaussian.linear import LinearForm
from discrimen.gaussian.profile import Profile, Terms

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
    def positions(self) -> Floats:
        """The class means less the centre, whitened by the shared factor."""
        return self.factors[0].whiten((self.means - self.centre)[:, self.kept])

    @cached_property
    def linear(self) -> LinearForm:
        weights = self.widen(self.factors[0].pull_back(self.positions))
        return LinearForm(self.centre, weights, self.means, self.positions)

    @cached_property
    def log_determinants(self) -> Floats:
        return np.broadcast_to([factor.log_determinant for factor in self.factors], len(self.means))

    @cached_property
    def terms(self) -> Terms:
        """The profile's terms for complete rows."""
        return self.profile.terms(self.log_determinants, len(self.kept))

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

    def solve(self, vectors: Floats, k: int = 0) -> Floats:
        """Σ⁻¹v for each row v, under factor k."""
        factor = self.factors[k]
        return self.widen(factor.pull_back(factor.whiten(vectors[..., self.kept])))

    def squared_distances(self, rows: Floats) -> Floats:
        """(n_rows, n_classes) for complete rows."""
        rows = self._kept_columns(rows)
        if self.shared:
            whitened = self.factors[0].whiten(rows - self.centre[self.kept])
            return _stack([squares(whitened - position) for position in self.positions])
        if self._shares_basis:
            return self._distances_in_span(rows)
        means = self._kept_columns(self.means)
        return _stack([squares(f.whiten(rows - mean)) for f, mean in zip(self.factors, means, strict=True)])

    def distances(self, rows: Floats) -> Distances:
        """Distances of any rows, marginalised exactly over their gaps."""
        gaps = Gaps(np.isnan(rows[:, self.kept]))
        if not gaps.groups:
            known = np.where(np.isnan(rows), self.centre, rows)
            return Distances(self.squared_distances(known), self.log_determinants, len(self.kept))
        rows, means = self._kept_columns(rows), self._kept_columns(self.means)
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
        return Distances(_stack(squared) * (seen > 0), _stack(log_determinants) * (seen > 0), seen)

    def log_densities(self, rows: Floats) -> Floats:
        squared, log_determinants, dimensions = self.distances(rows)
        return self.profile.terms(log_determinants, dimensions).at(squared)

    def _kept_columns(self, rows: Floats) -> Floats:
        return rows if len(self.kept) == rows.shape[1] else rows[:, self.kept]

    @cached_property
    def _shares_basis(self) -> bool:
        first = self.factors[0]
        return isinstance(first, LowRankFactor) and all(
            isinstance(f, LowRankFactor) and f.basis is first.basis and f.scale is first.scale
            for f in self.factors
        )

    def _distances_in_span(self, rows: Floats) -> Floats:
        """Project once for all classes, and treat the parts inside and outside the basis apart."""
        factors = [factor for factor in self.factors if isinstance(factor, LowRankFactor)]
        centre = self.centre[self.kept]
        inside, outside = factors[0].split(rows - centre)
        means = zip(factors, *factors[0].split(self._kept_columns(self.means) - centre), strict=True)
        return _stack([squares(f.core.whiten(inside - a)) + squares(outside - b) for f, a, b in means])


def squares(vectors: Floats) -> Floats:
    """The squared length of each vector along the last axis."""
    lengths: Floats = np.einsum("...j,...j->...", vectors, vectors)
    return lengths


def _stack(columns: list[Floats]) -> Floats:
    return np.array(columns).T
