"""A temperature and class offsets on top of any scorer."""

from dataclasses import dataclass

import numpy as np

from discrimen.classifier.parts import Scorer
from discrimen.rows.arrays import Floats
from discrimen.rows.cells import Cells


@dataclass(frozen=True)
class Recalibrated(Scorer):
    """log likelihood / temperature + offsets. It is only ever the root of a classifier's tree."""

    scorer: Scorer
    temperature: float
    offsets: Floats  # (n_classes,) apart from the priors, so that new priors leave them in place

    def log_likelihoods(self, cells: Cells) -> Floats:
        return self.scorer.log_likelihoods(cells) / self.temperature + self.offsets


def peeled(scorer: Scorer, n_classes: int) -> tuple[Scorer, float, Floats]:
    """The scorer as it was fitted, and the weight and the offsets that its log likelihoods now get."""
    if isinstance(scorer, Recalibrated):
        return scorer.scorer, 1 / scorer.temperature, scorer.offsets
    return scorer, 1.0, np.zeros(n_classes)
