"""The coordinates that candidates are built in: varying columns over their total standard deviation.

Within-class deviations would leak the labels into the leave-one-out loss. With more columns than rows,
the coordinates are those of the span of the rows.
"""

from dataclasses import dataclass

import numpy as np

from discrimen.auto import settings
from discrimen.data.arrays import Floats, Indices
from discrimen.data.limits import check_memory
from discrimen.gaussian.covariance.conditional import conditionals
from discrimen.gaussian.covariance.factors import DenseFactor, Factor, LowRankFactor
from discrimen.gaussian.covariance.moments import Moments
from discrimen.gaussian.covariance.scatter import RootScatter, span_of
from discrimen.gaussian.density.quadratic import squares

# A scale stays above this share of the standard deviation, so that every candidate can be factored.
_LEAST_SHARE = 1e-3


@dataclass(frozen=True)
class Standardised:
    moments: Moments
    kept: Indices
    centre: Floats  # (n_kept,)
    deviation: Floats  # (n_kept,)
    basis: Floats | None  # (n_kept, n_axes) for wide rows
    means: Floats  # (n_classes, n_axes)
    scatters: Floats  # (n_classes, n_axes, n_axes), or a single one from pooled moments

    @classmethod
    def of(
        cls, moments: Moments, among: Indices | None = None, usual: Floats | None = None
    ) -> "Standardised":
        """`usual` is each column's median deviation, which an outlier or a far class cannot inflate."""
        means = moments.mean / moments.unit
        centre = means[0] + moments.shares @ (means - means[0])
        within = moments.within_squares / moments.weight.sum()
        deviation = np.sqrt(within + moments.shares @ (means - centre) ** 2)
        kept = np.flatnonzero(deviation > moments.rounding * np.abs(centre))
        kept = kept if among is None else np.intersect1d(kept, among, assume_unique=True)
        if usual is not None:
            bound = np.maximum(settings.MOST_INFLATION * usual / moments.unit, _LEAST_SHARE * deviation)
            deviation = np.where(usual > 0, np.minimum(deviation, bound), deviation)
        centre, deviation, unit = centre[kept], deviation[kept], moments.unit[kept]
        means = (means[:, kept] - centre) / deviation
        scatters = [scatter.take(kept).stretch(1 / deviation) for scatter in moments.scatters]

        basis, roots = None, [scatter.rows for scatter in scatters if isinstance(scatter, RootScatter)]
        if len(roots) == len(scatters) and sum(map(len, roots)) + len(means) < len(kept):
            basis = span_of(np.concatenate([*roots, means]))[0]
            means, scatters = means @ basis, [RootScatter(root @ basis) for root in roots]
        check_memory(len(scatters), means.shape[1])
        matrices = np.array([scatter.dense() for scatter in scatters])
        return cls(moments, kept, centre * unit, deviation * unit, basis, means, matrices)

    def coordinates(self, rows: Floats) -> Floats:
        standard = (rows[:, self.kept] - self.centre) / self.deviation
        return standard if self.basis is None else standard @ self.basis

    def outside(self, rows: Floats) -> Floats:
        """(n_rows,) the squared length of what the coordinates of complete rows leave out."""
        return squares((rows[:, self.kept] - self.centre) / self.deviation) - squares(self.coordinates(rows))

    def filled(self, coordinates: Floats) -> Floats:
        """With missing values at their conditional means among all rows, whatever a row's class."""
        missing, filled = np.isnan(coordinates), np.nan_to_num(coordinates)
        n_rows, n_axes = self.moments.weight.sum(), self.means.shape[1]
        spread = self.scatters.sum(axis=0) / n_rows + self.means.T * self.moments.shares @ self.means
        precision = np.linalg.inv(spread + (1e-4 + n_axes / n_rows) * np.eye(n_axes) / 4)
        pulls = filled @ precision
        for given in conditionals(missing, precision[None]):
            filled[given.rows, given.columns] = given.means(given.at(pulls))[0]
        return filled

    def factors(self, covariances: Floats, ridge: float) -> tuple[Factor, ...]:
        """Factors, in the data's units, of each of the covariances plus ridge·I."""
        if self.basis is None:
            ridged = covariances + ridge * np.eye(len(self.kept))
            return tuple(DenseFactor.of_matrix(matrix).stretch(self.deviation) for matrix in ridged)
        scale = self.deviation * np.sqrt(ridge)
        return tuple(LowRankFactor(scale, self.basis, matrix / ridge) for matrix in covariances)
