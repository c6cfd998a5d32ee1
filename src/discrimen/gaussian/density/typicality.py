"""How plausible a row is under the class that fits it best, as a tail probability."""

from dataclasses import dataclass

import numpy as np

from discrimen.data.arrays import Floats
from discrimen.data.cells import Cells, check_cells
from discrimen.gaussian.density.densities import Densities, Distances
from discrimen.gaussian.density.scoring import careful_rows
from discrimen.kernels.threads import row_blocks


@dataclass(frozen=True)
class NormalLaw:
    """The law of the squared distance d of a new row from a normal class.

    With an estimated covariance c·d is Hotelling's T²; with a known one it is chi-squared.
    """

    contraction: Floats  # (n_classes,) c
    freedom: Floats | None = None  # (n_classes,) the degrees of freedom of each covariance

    def __call__(self, distances: Distances) -> Floats:
        from scipy.special import betainc, chdtrc

        statistic, dimensions = distances.squared * self.contraction, np.maximum(distances.dimensions, 1)
        if self.freedom is None:
            chances = chdtrc(dimensions, statistic)
        else:
            chances = betainc(
                (self.freedom - dimensions + 1) / 2, dimensions / 2, 1 / (1 + statistic / self.freedom)
            )
        best: Floats = chances.max(axis=1)
        return best


@dataclass(frozen=True)
class EmpiricalLaw:
    """The share of held-out training rows that lie farther from their nearest class than a row does.

    The cube root of a mean square is nearly normal with a spread ∝ 1/√p (Wilson and Hilferty), which puts
    rows with different numbers of gaps on one scale. Past the farthest training row the tail is exponential.
    """

    level: float  # the usual cube root
    knots: Floats  # ascending
    log_chances: Floats

    @classmethod
    def fit(cls, distances: Distances, weights: Floats, n_rows: float) -> "EmpiricalLaw":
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
        rate = max(1.0, -self.log_chances[-1]) / max(self.knots[-1], 0.5 * self.level, 1e-3)
        beyond = np.maximum(statistic - self.knots[-1], 0)
        chances = np.exp(np.interp(statistic, self.knots, self.log_chances, left=0.0) - rate * beyond)
        return np.where(spread > 0, chances, 1.0)


def _cube_roots(distances: Distances) -> tuple[Floats, Floats]:
    dimensions = np.broadcast_to(distances.dimensions, (len(distances.squared), 1))[:, 0]
    return np.cbrt(distances.squared.min(axis=1) / np.maximum(dimensions, 1)), np.sqrt(dimensions)


@dataclass(frozen=True)
class Typicality:
    densities: Densities
    law: NormalLaw | EmpiricalLaw

    def __call__(self, cells: Cells) -> Floats:
        result = np.empty(len(cells.numbers))
        for block in row_blocks(len(result), careful_rows(self.densities)):
            part = cells.numbers[block].astype(np.float64, copy=False)
            check_cells(part, range(block.start, block.stop), cells.allow_gaps)
            with np.errstate(all="ignore"):
                distances = self.densities.distances(part)
                # A distance that overflowed is simply very large.
                squared = np.where(np.isnan(distances.squared), np.inf, distances.squared)
                result[block] = self.law(distances._replace(squared=squared))
        return result
