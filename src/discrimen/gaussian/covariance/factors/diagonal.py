"""Independent columns."""

from dataclasses import dataclass

import numpy as np

from discrimen.rows.arrays import Floats, Mask
from discrimen.rows.missing_patterns import MissingPatterns


@dataclass(frozen=True)
class DiagonalFactor:
    whitener: Floats  # (p,) one over each standard deviation

    @property
    def size(self) -> int:
        return len(self.whitener)

    @property
    def log_determinant(self) -> float:
        return -2 * float(np.log(self.whitener).sum())

    def whiten(self, x: Floats) -> Floats:
        return x * self.whitener

    pull_back = whiten

    def colour(self, z: Floats) -> Floats:
        return z / self.whitener

    def whiten_observed(self, x: Floats, patterns: MissingPatterns) -> tuple[Floats, Floats]:
        return self.whiten(x), ~patterns.missing @ (-2 * np.log(self.whitener))

    def marginal(self, observed: Mask) -> "DiagonalFactor":
        return DiagonalFactor(self.whitener[observed])

    def variances(self) -> Floats:
        return self.whitener**-2

    def stretch(self, by: Floats) -> "DiagonalFactor":
        return DiagonalFactor(self.whitener / by)
