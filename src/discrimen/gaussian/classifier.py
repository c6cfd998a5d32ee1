"""A fitted classifier as immutable data: classes, priors, columns, and a likelihood apart from the priors."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
from numpy.typing import DTypeLike

from discrimen.bayes.arrays import Floats, Labels
from discrimen.bayes.priors import log_of
from discrimen.gaussian.densities import Densities
from discrimen.gaussian.features import Cells, Features
from discrimen.gaussian.scoring import Output, score_rows
from discrimen.gaussian.typicality import NormalTails, typicality


class Likelihood(Protocol):
    def score(
        self, cells: Cells, classifier: "Classifier", output: Output, dtype: DTypeLike, allow_gaps: bool
    ) -> Floats: ...

    def typicality(self, cells: Cells, allow_gaps: bool) -> Floats: ...


@dataclass(frozen=True)
class Gaussians:
    """The likelihood of LDA and QDA: one density per class."""

    densities: Densities
    tails: NormalTails

    def score(
        self, cells: Cells, classifier: "Classifier", output: Output, dtype: DTypeLike, allow_gaps: bool
    ) -> Floats:
        return score_rows(self.densities, cells, classifier.log_priors, output, dtype, allow_gaps=allow_gaps)

    def typicality(self, cells: Cells, allow_gaps: bool) -> Floats:
        return typicality(self.densities, self.tails, cells.numbers, allow_gaps)


@dataclass(frozen=True)
class Classifier:
    classes: Labels
    priors: Floats
    features: Features
    likelihood: Likelihood
    counts: Floats | None  # the training rows in each class; None for a model built from parameters
    notes: tuple[str, ...]  # what was fitted and what was left out, in plain words

    @cached_property
    def log_priors(self) -> Floats:
        return log_of(self.priors)

    def score(
        self, cells: Cells, output: Output, dtype: DTypeLike = np.float64, *, allow_gaps: bool = True
    ) -> Floats:
        return self.likelihood.score(cells, self, output, dtype, allow_gaps)
