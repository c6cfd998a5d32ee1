"""How a log density falls with the squared Mahalanobis distance d."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from discrimen.bayes.arrays import Floats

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
