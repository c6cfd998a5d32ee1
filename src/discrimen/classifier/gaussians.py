"""One normal or Student-t density per class. LDA and QDA are this part alone."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from discrimen.classifier.parts import Scorer
from discrimen.gaussian.density.densities import Densities
from discrimen.gaussian.density.scoring import Output, score_rows
from discrimen.rows.arrays import Floats
from discrimen.rows.cells import Cells


@dataclass(frozen=True)
class Gaussians(Scorer):
    densities: Densities

    def log_likelihoods(self, cells: Cells) -> Floats:
        return self.score(cells, np.zeros(len(self.densities.means)), "relative")

    def score(
        self, cells: Cells, log_priors: Floats, output: Output, dtype: DTypeLike = np.float64
    ) -> Floats:
        return score_rows(self.densities, cells, log_priors, output, dtype)

    @property
    def densities_alone(self) -> Densities:
        return self.densities
