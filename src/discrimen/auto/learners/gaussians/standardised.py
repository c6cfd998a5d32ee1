"""The coordinates that candidates are built in: varying columns over their total standard deviation.

Within-class deviations would leak the labels into the leave-one-out loss. With more columns than rows,
the coordinates are those of the span of the rows.
"""

from dataclasses import dataclass

import numpy as np

from discrimen.auto import settings
from discrimen.gaussian.covariance.conditional import conditionals
from discrimen.gaussian.covariance.factors import DenseFactor, Factor, LowRankFactor
from discrimen.gaussian.covariance.moments import Moments
from discrimen.gaussian.covariance.scatter import RootScatter, span_of
from discrimen.gaussian.density.quadratic import squares
from discrimen.rows.arrays import Floats, Indices
from discrimen.rows.limits import check_memory

# A scale stays above this share of the standard deviation, so that every candidate can be factored.
_LEAST_SHARE = 1e-3


@dataclass(frozen=True)
class Standardised:
    moments: Moments
    kept: Indices  # the columns
    centre: Floats  # (n_kept,)
    deviation: Floats  # (n_kept,)
    basis: Floats | None  # (n_kept, n_axes) for wide rows
    means: Floats  # (n_classes, n_axes)
    scatters: Floats  # (n_classes, n_axes, n_axes), or a single one from pooled moments

    @classmethod
    def of(
        cls, moments: Moments, among: Indices | None = None, median_deviation: Floats | None = None
    ) -> "Standardised":
        """Keeps the columns that vary, `among` some if those are given.

        Each column's median deviation bounds its scale, which an outlier or a far class would inflate.
        """
        means = moments.mean / moments.unit
        centre = means[0] + moments.shares @ (means - means[0])
        within = moments.within_squares / moments.weight.sum()
        deviation = np.sqrt(within + moments.shares @ (means - centre) ** 2)
        kept = np.flatnonzero(deviation > moments.rounding * np.abs(centre))
        if among is not None:
            kept = np.intersect1d(kept, among, assume_unique=True)
        if median_deviation is not None:
            bound = settings.MOST_INFLATION * median_deviation / moments.unit
            bound = np.maximum(bound, _LEAST_SHARE * deviation)
            deviation = np.where(median_deviation > 0, np.minimum(deviation, bound), deviation)

        centre = centre[kept]
        deviation = deviation[kept]
        unit = moments.unit[kept]
        means = (means[:, kept] - centre) / deviation
        scatters = [scatter.take(kept).stretch(1 / deviation) for scatter in moments.scatters]

        # The basis is stored in the model. It is the rows' principal axes, which do not give the rows back.
        basis = None
        roots = [scatter.rows for scatter in scatters if isinstance(scatter, RootScatter)]
        if len(roots) == len(scatters) and sum(map(len, roots)) + len(means) < len(kept):
            basis, _ = span_of(np.concatenate([*roots, means]))
            means = means @ basis
            scatters = [RootScatter(root @ basis) for root in roots]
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
        n_rows = self.moments.weight.sum()
        n_axes = self.means.shape[1]
        within = self.scatters.sum(axis=0) / n_rows
        between = (self.means.T * self.moments.shares) @ self.means
        ridge = (1e-4 + n_axes / n_rows) / 4  # more, the fewer rows there are for each axis
        precision = np.linalg.inv(within + between + ridge * np.eye(n_axes))

        filled = np.nan_to_num(coordinates)
        times_precision = filled @ precision
        for given in conditionals(np.isnan(coordinates), precision[None]):
            filled[given.rows, given.columns] = given.means(given.at(times_precision))[0]
        return filled

    def factors(self, covariances: Floats, ridge: float) -> tuple[Factor, ...]:
        """Factors, in the data's units, of each of the covariances plus ridge·I."""
        if self.basis is None:
            ridged = covariances + ridge * np.eye(len(self.kept))
            return tuple(DenseFactor.of_matrix(matrix).stretch(self.deviation) for matrix in ridged)
        scale = self.deviation * np.sqrt(ridge)
        return tuple(LowRankFactor(scale, self.basis, matrix / ridge) for matrix in covariances)
