"""How plausible a row is under the class that fits it best, as a tail probability."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from discrimen.bayes.arrays import Floats
from discrimen.gaussian.densities import Densities, Distances
from discrimen.gaussian.scoring import careful_rows, check_cells
from discrimen.kernels.threads import row_blocks


@dataclass(frozen=True)
class NormalTails:
    """The law of the squared distance d of a new row from a normal class.

    With an estimated covariance c·d is Hotelling's T²; with a known one it is chi-squared.
    """

    contraction: Floats  # (n_classes,) c
    freedom: Floats | None = None  # (n_classes,) the degrees of freedom of each covariance

    def __call__(self, distances: Distances) -> Floats:
        from scipy.special import betainc, chdtrc

        statistic, dimensions = distances.squared * self.contraction, np.maximum(distances.dimensions, 1)
        if self.freedom is None:
            tails = chdtrc(dimensions, statistic)
        else:
            tails = betainc(
                (self.freedom - dimensions + 1) / 2, dimensions / 2, 1 / (1 + statistic / self.freedom)
            )
        best: Floats = tails.max(axis=1)
        return best


def typicality(
    densities: Densities, tails: Callable[[Distances], Floats], rows: Floats, allow_gaps: bool
) -> Floats:
    result = np.empty(len(rows))
    for block in row_blocks(len(rows), careful_rows(densities)):
        part = rows[block].astype(np.float64, copy=False)
        check_cells(part, range(block.start, block.stop), allow_gaps)
        with np.errstate(all="ignore"):
            distances = densities.distances(part)
            # A distance that overflowed is simply very large.
            squared = np.where(np.isnan(distances.squared), np.inf, distances.squared)
            result[block] = tails(distances._replace(squared=squared))
    return result
