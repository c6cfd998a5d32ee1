"""The automatic model's likelihood: a weighted average of its members' posteriors."""

import math
from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np
from numpy.typing import DTypeLike

from discrimen.auto.power import PowerTransform
from discrimen.auto.tails import EmpiricalTails
from discrimen.bayes.arrays import Floats
from discrimen.bayes.coded import MISSING
from discrimen.bayes.posterior import log_softmax, softmax
from discrimen.gaussian.classifier import Classifier
from discrimen.gaussian.densities import Densities
from discrimen.gaussian.features import Cells
from discrimen.gaussian.scoring import Output, check_cells, score_rows
from discrimen.gaussian.typicality import typicality


@dataclass(frozen=True)
class Member:
    densities: Densities
    weight: float
    category_weight: float


@dataclass(frozen=True)
class Ensemble:
    members: tuple[Member, ...]
    training_priors: Floats  # the members' posteriors are averaged under these, then moved to the model's
    transform: PowerTransform | None
    log_frequencies: tuple[Floats, ...]  # (n_levels, n_classes) for each categorical column
    # Typicality looks at untransformed columns, since a transform can pull a wild value back in.
    reference: Densities
    tails: EmpiricalTails

    def score(
        self, cells: Cells, classifier: Classifier, output: Output, dtype: DTypeLike, allow_gaps: bool
    ) -> Floats:
        def of_block(block: Cells) -> Floats:
            return self._score_block(block, classifier, output).astype(dtype, copy=False)

        return cells.by_blocks(of_block, len(classifier.classes))

    def typicality(self, cells: Cells, allow_gaps: bool) -> Floats:
        return typicality(self.reference, self.tails, cells.numbers, allow_gaps)

    def _score_block(self, cells: Cells, classifier: Classifier, output: Output) -> Floats:
        if self.transform is not None:
            check_cells(cells.numbers, range(len(cells.numbers)), allow_gaps=True)
            cells = cells._replace(numbers=self.transform(cells.numbers))
        trained_under = np.log(self.training_priors)
        shift = classifier.log_priors - trained_under
        # Averaging plain probabilities is far faster, and safe if nothing reweights those that underflow.
        if output == "posterior" and not self.log_frequencies and not shift.any():
            shares = (m.weight * score_rows(m.densities, cells, trained_under, output) for m in self.members)
            average: Floats = reduce(add, shares)
            return average.clip(max=1)  # the weights' sum may round above 1
        evidence = np.zeros((len(cells.numbers), len(shift)))
        for table, codes in zip(self.log_frequencies, classifier.features.codes(cells), strict=True):
            evidence += np.where(codes[:, None] == MISSING, 0.0, table[codes]) if len(table) else 0.0

        def weighted_logs(member: Member) -> Floats:
            scores = score_rows(member.densities, cells, trained_under, "relative")
            return log_softmax(scores + member.category_weight * evidence) + math.log(member.weight)

        scores = reduce(np.logaddexp, map(weighted_logs, self.members)) + shift
        return softmax(scores) if output == "posterior" else log_softmax(scores)
