"""A floor under every posterior, for a model that has seen too few rows to be certain."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from discrimen.bayes.posterior import softmax
from discrimen.classifier.parts import Scorer, indented
from discrimen.data.arrays import Floats
from discrimen.data.cells import Cells
from discrimen.data.features import Features


@dataclass(frozen=True)
class Hedged(Scorer):
    """(1 − doubt)·posterior + doubt·priors, under the training priors."""

    scorer: Scorer
    doubt: float
    training_priors: Floats

    def log_likelihoods(self, cells: Cells) -> Floats:
        posteriors = softmax(self.scorer.log_likelihoods(cells) + np.log(self.training_priors))
        logs: Floats = np.log(posteriors * ((1 - self.doubt) / self.training_priors) + self.doubt)
        return logs

    def describe(self, features: Features) -> Iterator[str]:
        yield f"Mixed with {100 * self.doubt:.2g}% of the priors, since the training rows leave doubt"
        yield from indented(self.scorer.describe(features))
