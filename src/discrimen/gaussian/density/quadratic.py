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

from discrimen.data.arrays import Floats
from discrimen.gaussian.covariance.factors import Factor
from discrimen.gaussian.covariance.factors.low_rank import LowRankFactor

_log_gamma = np.vectorize(math.lgamma, otypes=[np.float64])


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
    """A normal profile exp(−c·d/2), or with tails ν a Student-t one, (1 + c·d)^(−(ν + p)/2)."""

    contraction: Floats  # (n_classes,) c
    tails: Floats | None = None  # (n_classes,) ν
    # None for a true density. Otherwise a log score, without the constants, and multiplied by this.
    temperature: float | None = None

    def terms(self, log_determinants: Floats, dimensions: int | NDArray[Any]) -> Terms:
        offsets = -0.5 * log_determinants
        if self.tails is None:
            slopes, rates = 0.5 * self.contraction, None
        else:
            slopes, rates = 0.5 * (self.tails + dimensions), self.contraction
        if self.temperature is not None:
            return Terms(self.temperature * offsets, self.temperature * slopes, rates)
        if self.tails is None:
            return Terms(offsets + 0.5 * dimensions * np.log(self.contraction / (2 * np.pi)), slopes, rates)
        constants = _log_gamma(slopes) - _log_gamma(0.5 * self.tails)
        return Terms(offsets + constants + 0.5 * dimensions * np.log(self.contraction / np.pi), slopes, rates)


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
        if len(self.factors) == 1:
            whitened = self.factors[0].whiten(rows - self.centre)
            return np.array([squares(whitened - position) for position in self._positions]).T
        if factors := self._in_one_basis:
            # Project once for all classes, and treat the parts inside and outside the basis apart.
            inside, outside = factors[0].split(rows - self.centre)
            means = zip(factors, *factors[0].split(self.means - self.centre), strict=True)
            return np.array(
                [squares(f.core.whiten(inside - a)) + squares(outside - b) for f, a, b in means]
            ).T
        return np.array(
            [squares(f.whiten(rows - m)) for f, m in zip(self.factors, self.means, strict=True)]
        ).T

    @cached_property
    def _positions(self) -> Floats:
        return self.factors[0].whiten(self.means - self.centre)

    @cached_property
    def _in_one_basis(self) -> list[LowRankFactor]:
        low = [factor for factor in self.factors if isinstance(factor, LowRankFactor)]
        return low if all(f.basis is low[0].basis and f.scale is low[0].scale for f in low) else []


def squares(vectors: Floats) -> Floats:
    """The squared length of each vector along the last axis."""
    lengths: Floats = np.einsum("...j,...j->...", vectors, vectors)
    return lengths
