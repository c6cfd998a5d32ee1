"""Typicality measured against the training rows themselves, since real classes are seldom normal."""

from dataclasses import dataclass

import numpy as np

from discrimen.bayes.arrays import Floats
from discrimen.gaussian.densities import Distances


@dataclass(frozen=True)
class EmpiricalTails:
    """The share of held-out training rows that lie farther from their nearest class than a row does.

    The cube root of a mean square is nearly normal with a spread ∝ 1/√p (Wilson and Hilferty), which puts
    rows with different numbers of gaps on one scale. Past the farthest training row the tail is exponential.
    """

    level: float  # the usual cube root
    knots: Floats  # ascending
    log_tails: Floats

    @classmethod
    def fit(cls, distances: Distances, weights: Floats, n_rows: float) -> "EmpiricalTails":
        """`weights` is what each of `n_rows` held-out rows stands for."""
        roots, spread = _cube_roots(distances)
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
        roots, spread = _cube_roots(distances)
        statistic = (roots - self.level) * spread
        rate = max(1.0, -self.log_tails[-1]) / max(self.knots[-1], 0.5 * self.level, 1e-3)
        beyond = np.maximum(statistic - self.knots[-1], 0)
        tails = np.exp(np.interp(statistic, self.knots, self.log_tails, left=0.0) - rate * beyond)
        return np.where(spread > 0, tails, 1.0)


def _cube_roots(distances: Distances) -> tuple[Floats, Floats]:
    dimensions = np.broadcast_to(distances.dimensions, (len(distances.squared), 1))[:, 0]
    return np.cbrt(distances.squared.min(axis=1) / np.maximum(dimensions, 1)), np.sqrt(dimensions)
