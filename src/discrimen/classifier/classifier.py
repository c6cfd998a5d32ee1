"""A fitted classifier as immutable data. Priors stand apart from the tree of parts, so they can change."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike

from discrimen.bayes.posterior import log_softmax
from discrimen.bayes.priors import log_of
from discrimen.classifier.gaussians import Gaussians
from discrimen.classifier.parts import Scorer
from discrimen.data.arrays import Floats, Labels
from discrimen.data.cells import Cells
from discrimen.data.features import Features
from discrimen.gaussian.density.scoring import Output
from discrimen.gaussian.density.typicality import Typicality
from discrimen.gaussian.fitting.fit import Fit


@dataclass(frozen=True)
class Classifier:
    classes: Labels
    priors: Floats
    features: Features
    scorer: Scorer
    yardstick: Typicality
    counts: Floats | None  # the training rows in each class; None for a model built from parameters
    notes: tuple[str, ...]  # what was fitted and what was left out, in plain words

    @classmethod
    def of_fit(cls, fit: Fit) -> "Classifier":
        moments, features = fit.estimation.moments, fit.estimation.features
        parts = Gaussians(fit.scoring), Typicality(fit.scoring, fit.estimation.law(len(fit.screening.kept)))
        return cls(moments.classes, fit.priors, features, *parts, moments.weight, fit.notes)

    @cached_property
    def log_priors(self) -> Floats:
        return log_of(self.priors)

    def score(self, cells: Cells, output: Output, dtype: DTypeLike = np.float64) -> Floats:
        if cells.categories:
            cells = self.features.in_own_levels(cells)
        return self.scorer.score(cells, self.log_priors, output, dtype)

    def log_posteriors(self, cells: Cells, dtype: DTypeLike = np.float64) -> Floats:
        def of_block(block: Cells) -> Floats:
            return log_softmax(self.score(block, "relative")).astype(dtype, copy=False)

        with np.errstate(over="ignore"):
            return cells.by_blocks(of_block, len(self.classes))

    def squared_distances(self, cells: Cells) -> Floats:
        """(n_rows, n_classes), over the numeric cells that each row has."""
        return self.yardstick.distances(cells).squared

    def typicality(self, cells: Cells, per_class: bool = False) -> Floats:
        """(n_rows,), or (n_rows, n_classes) if `per_class`."""

        def of_block(block: Cells) -> Floats:
            codes = self.features.codes(block)
            return self.yardstick.chances(self.yardstick.distances(block), codes, per_class)

        return cells.by_blocks(of_block, len(self.classes))

    def posteriors_and_typicality(self, cells: Cells) -> tuple[Floats, Floats]:
        return self.score(cells, "posterior"), self.typicality(cells)
