"""The quadratic score, of classes with a covariance each.

    g_k(x) = −½ d_k − ½ log|Σ_k| − ½ p·log 2π + log π_k,    d_k = (x − μ_k)ᵀΣ_k⁻¹(x − μ_k)

`QuadraticForm` finds the squared distances d, and `Profile` says how the score falls with them: as above,
or more slowly for a class with heavy tails.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from discrimen.gaussian.covariance.factors import Factor, LowRankFactor, SingularFactor
from discrimen.kernels.scores import Plan, diagonal_plan, products, shared_plan, triangular_plan
from discrimen.kernels.threads import row_blocks
from discrimen.rows.arrays import Floats, Indices, block_rows, widen

# Up to this many residuals, NumPy's time goes on calls and not on arithmetic.
_FEW_CELLS = 8192
# |z|² − 2z·m + |m|² is trusted while |z|² is at most this many times the result.
_CANCELLATION = 128


class Terms(NamedTuple):
    """score = offset − slope·d, or with rates, offset − slope·log(1 + rate·d)."""

    offsets: Floats
    slopes: Floats
    rates: Floats | None

    def at(self, distances: Floats) -> Floats:
        falls = distances if self.rates is None else np.log1p(self.rates * distances)
        return self.offsets - self.slopes * falls


@dataclass(frozen=True)
class Profile:
    """A normal profile exp(−c·d/2), or with ν degrees of freedom a Student-t, (1 + c·d)^(−(ν + p)/2)."""

    contraction: Floats  # (n_classes,) c
    degrees_of_freedom: Floats | None = None  # (n_classes,) ν
    # None for a true density. Otherwise a log score, without the constants, and multiplied by this.
    inverse_temperature: float | Floats | None = None  # one, or one for each class

    @property
    def is_normal(self) -> bool:
        """And neither contracted nor tempered."""
        is_untempered = self.inverse_temperature is None or np.all(self.inverse_temperature == 1)
        return bool(is_untempered and (self.contraction == 1).all() and self.degrees_of_freedom is None)

    def terms(self, log_determinants: Floats, dimensions: int | NDArray[Any]) -> Terms:
        offsets = -0.5 * log_determinants
        if self.degrees_of_freedom is None:
            slopes = 0.5 * self.contraction
            rates = None
        else:
            slopes = 0.5 * (self.degrees_of_freedom + dimensions)
            rates = self.contraction
        if self.inverse_temperature is not None:
            return Terms(self.inverse_temperature * offsets, self.inverse_temperature * slopes, rates)
        if self.degrees_of_freedom is None:
            return Terms(offsets + 0.5 * dimensions * np.log(self.contraction / (2 * np.pi)), slopes, rates)
        if isinstance(dimensions, int):
            return Terms(offsets + self._student_constants(dimensions), slopes, rates)
        sizes, of_row = np.unique(dimensions.ravel(), return_inverse=True)
        constants = np.reshape(
            [self._student_constants(size) for size in sizes.tolist()], (-1, len(self.contraction))
        )
        return Terms(offsets + constants[of_row], slopes, rates)

    def _student_constants(self, dimensions: int) -> Floats:
        distinct, of_class = self._distinct_degrees
        ratios = np.array([math.lgamma((nu + dimensions) / 2) - math.lgamma(nu / 2) for nu in distinct])
        return ratios[of_class] + 0.5 * dimensions * self._log_rates

    @cached_property
    def _distinct_degrees(self) -> tuple[list[float], Indices]:
        degrees_of_freedom, of_class = np.unique(np.asarray(self.degrees_of_freedom), return_inverse=True)
        return degrees_of_freedom.tolist(), of_class

    @cached_property
    def _log_rates(self) -> Floats:
        return np.log(self.contraction / np.pi)


@dataclass(frozen=True)
class QuadraticForm:
    """For complete rows of the columns that the factors cover."""

    means: Floats  # (n_classes, p)
    factors: tuple[Factor, ...]  # one shared by all classes, or one each
    centre: Floats  # (p,) among the means
    terms: Terms

    def scores(self, rows: Floats) -> Floats:
        return self.terms.at(self.squared_distances(rows))

    def squared_distances(self, rows: Floats) -> Floats:
        """(n_rows, n_classes) d. One that overflows is infinite or NaN."""
        if self._plan is not None:
            squared, _ = self._plan.run(rows)
            return squared
        if len(self.factors) == 1:
            return self.from_whitened(self.factors[0].whiten(rows - self.centre))
        by_class: list[Floats] = []
        if factors := self.in_one_basis:
            # Project once for all classes, and treat the parts inside and outside the basis apart.
            inside, outside = factors[0].split(rows - self.centre)
            for factor, mean_inside, mean_outside in zip(factors, *self._split_means, strict=True):
                within_basis = squares(factor.core.whiten(inside - mean_inside))
                by_class.append(within_basis + squares(outside - mean_outside))
        else:
            for own_factor, mean in zip(self.factors, self.means, strict=True):
                by_class.append(squares(own_factor.whiten(rows - mean)))
        return np.array(by_class).T

    def plan_among(self, kept: Indices, n_features: int) -> Plan | None:
        """The kernel for d in wider rows, of which these are the `kept` columns. The rest get zero weight."""
        return self._plan if len(kept) == n_features else self._new_plan(kept, n_features)

    @cached_property
    def _plan(self) -> Plan | None:
        return self._new_plan(np.arange(len(self.centre)), len(self.centre))

    def _new_plan(self, kept: Indices, n_features: int) -> Plan | None:
        """None if there is no column, and for factors of low rank, whose products BLAS does well."""
        if isinstance(self.factors[0], SingularFactor) and self.factors[0].is_wide:
            return None
        whiteners = [factor.whitener for factor in self.factors if not isinstance(factor, LowRankFactor)]
        if len(whiteners) < len(self.factors) or not len(kept):
            return None

        def widened(values: Floats) -> Floats:
            return widen(values, kept, n_features)

        if whiteners[0].ndim == 1:
            return diagonal_plan(widened(self.means), [widened(diagonal) for diagonal in whiteners])
        triangles = whiteners
        if len(kept) < n_features:
            triangles = [widened(widened(whitener).T).T for whitener in whiteners]
        if len(triangles) > 1:
            return triangular_plan(widened(self.means), triangles)
        positions = products(self.means - self.centre, whiteners[0])
        return shared_plan(widened(self.centre), triangles[0], widened(positions))

    def from_whitened(self, whitened: Floats) -> Floats:
        """The squared distances of rows that are centred and whitened by a shared factor."""
        if len(whitened) * self.means.size <= _FEW_CELLS:
            residuals = whitened[:, None] - self.positions
            return np.vecdot(residuals, residuals)
        lengths = squares(whitened)
        # NumPy is fastest along the longer axis, so that one is made contiguous.
        tall = len(whitened) > len(self.means)
        squared: Floats = (
            (self.positions @ (-2 * whitened.T)).T if tall else (-2 * whitened) @ self.positions.T
        )
        squared += self._position_lengths
        squared += lengths[:, None]
        # A row near a class and far from the centre has lost digits there, so it is measured directly.
        least_trusted = lengths / _CANCELLATION - 1
        if not (least_trusted <= squared.min(axis=1)).all():
            is_trusted = least_trusted[:, None] <= squared  # NaN is not
            rows, classes = np.nonzero(~is_trusted)
            for block in row_blocks(len(rows), block_rows(whitened.shape[1])):
                at = rows[block], classes[block]
                squared[at] = squares(whitened[at[0]] - self.positions[at[1]])
        return squared

    @cached_property
    def positions(self) -> Floats:
        """The class means less the centre, whitened by a shared factor."""
        return self.factors[0].whiten(self.means - self.centre)

    @cached_property
    def _position_lengths(self) -> Floats:
        return squares(self.positions)

    @cached_property
    def _split_means(self) -> tuple[Floats, Floats]:
        return self.in_one_basis[0].split(self.means - self.centre)

    @cached_property
    def in_one_basis(self) -> list[LowRankFactor]:
        low = [factor for factor in self.factors if isinstance(factor, LowRankFactor)]
        return low if all(f.basis is low[0].basis and f.scale is low[0].scale for f in low) else []


def downdate(uu: Floats, ue: Floats, ee: Floats, step: Floats) -> tuple[Floats, Floats]:
    """The distance uᵀ(A − step·eeᵀ)⁻¹u and the ratio |A − step·eeᵀ| / |A|, from inner products under A⁻¹."""
    remainder = 1 - step * ee
    return uu + step * ue**2 / remainder, remainder


def squares(vectors: Floats) -> Floats:
    """The squared length of each vector along the last axis."""
    return np.einsum("...j,...j->...", vectors, vectors)


def mean_contraction(weight: Floats) -> Floats:
    """Takes out of a squared distance the error in a mean of so many rows."""
    return weight / (weight + 1)
