"""The automatic model's likelihood: a weighted average of its members' posteriors."""

from dataclasses import dataclass
from functools import reduce

import numpy as np
from numpy.typing import DTypeLike

from discrimen.auto.power import PowerTransform
from discrimen.auto.tails import EmpiricalTails
from discrimen.bayes.arrays import Floats, block_rows
from discrimen.bayes.posterior import log_softmax, softmax
from discrimen.errors import RowError
from discrimen.gaussian.classifier import Classifier
from discrimen.gaussian.densities import Densities
from discrimen.gaussian.features import Cells
from discrimen.gaussian.scoring import Output, check_cells, score_rows
from discrimen.gaussian.typicality import typicality
from discrimen.kernels.threads import row_blocks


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
        (n_rows, n_features), n_classes = cells.numbers.shape, len(classifier.classes)
        codes = classifier.features.codes(cells)
        # A missing level's code, −1, picks the row of zeros.
        tables = [np.vstack([table, np.zeros(n_classes)]) for table in self.log_frequencies]
        shift = classifier.log_priors - np.log(self.training_priors)
        # Averaging plain probabilities is far faster, and safe when nothing reweights the ones that underflow.
        plain = output == "posterior" and not tables and not shift.any()
        result = np.empty((n_rows, n_classes), dtype=dtype)
        for block in row_blocks(n_rows, max(4096, 4 * block_rows(max(n_features, n_classes)))):
            rows = cells.numbers[block]
            try:
                if self.transform is not None:
                    check_cells(rows, range(len(rows)), allow_gaps)
                    rows = self.transform(rows)
                if plain:
                    result[block] = sum(
                        m.weight * self._score(m, rows, "posterior", n_rows) for m in self.members
                    )
                else:
                    evidence = sum(table[column[block]] for table, column in zip(tables, codes, strict=True))
                    scores = self._log_average(rows, evidence, n_rows) + shift
                    result[block] = softmax(scores) if output == "posterior" else log_softmax(scores)
            except RowError as error:
                raise RowError(block.start + error.row, error.problem) from None
        return result

    def typicality(self, cells: Cells, allow_gaps: bool) -> Floats:
        return typicality(self.reference, self.tails, cells.numbers, allow_gaps)

    def _score(self, member: Member, rows: Floats, output: Output, job_rows: int) -> Floats:
        return score_rows(member.densities, rows, np.log(self.training_priors), output, job_rows=job_rows)

    def _log_average(self, rows: Floats, evidence: Floats | int, job_rows: int) -> Floats:
        terms = (
            np.log(m.weight)
            + log_softmax(self._score(m, rows, "relative", job_rows) + m.category_weight * evidence)
            for m in self.members
        )
        return reduce(np.logaddexp, terms)
