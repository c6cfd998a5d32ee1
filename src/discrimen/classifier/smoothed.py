"""A floor under every posterior, for a scorer that should never be certain."""

from dataclasses import dataclass

import numpy as np

from discrimen.bayes.posterior import softmax
from discrimen.classifier.parts import Scorer
from discrimen.rows.arrays import Floats
from discrimen.rows.cells import Cells


@dataclass(frozen=True)
class Smoothed(Scorer):
    """log(P/π + floors) under the training priors π. Equal floors smooth the posterior P towards π."""

    scorer: Scorer
    floors: Floats  # (n_classes,)
    training_priors: Floats

    def log_likelihoods(self, cells: Cells) -> Floats:
        posteriors = softmax(self.scorer.log_likelihoods(cells) + np.log(self.training_priors))
        return np.log(posteriors / self.training_priors + self.floors)
