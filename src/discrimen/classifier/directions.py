"""What a class's own spread adds to a shared covariance, for classes with far fewer rows than columns.

To first order, a covariance Σ + ε·S_k raises the score by ½ε·uᵀΣ⁻¹S_kΣ⁻¹u, with u = x − μ_k. That is a sum
of as many squares as S_k has rank, so no class needs a p × p matrix.
"""

from dataclasses import dataclass

import numpy as np

from discrimen.classifier.parts import Scorer
from discrimen.gaussian.density.quadratic import squares
from discrimen.kernels.threads import row_blocks
from discrimen.rows.arrays import Floats, Indices, Mask, block_rows
from discrimen.rows.cells import Cells


@dataclass(frozen=True)
class Directions(Scorer):
    """‖B_k(x − centre) − b_k‖². A missing value is put at the centre, and makes the score fade."""

    columns: Indices  # (p,)
    centre: Floats  # (p,)
    directions: Floats  # (n_classes, rank, p) B
    positions: Floats  # (n_classes, rank) b

    def log_likelihoods(self, cells: Cells) -> Floats:
        offsets = cells.numbers[:, self.columns] - self.centre
        known = ~np.isnan(offsets)
        offsets[~known] = 0
        result = np.empty((len(offsets), len(self.positions)))
        flat = self.directions.reshape(-1, len(self.centre))
        for block in row_blocks(len(offsets), 4 * block_rows(len(flat))):
            along = (offsets[block] @ flat.T).reshape(-1, *self.positions.shape)
            result[block] = squares(along - self.positions)
        return result * fading(known)


def fading(known: Mask) -> Floats:
    """(n_rows, 1) the squared share of each row's cells that it has."""
    share: Floats = known.mean(axis=1, keepdims=True)
    return share**2
