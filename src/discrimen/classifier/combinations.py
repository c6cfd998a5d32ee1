"""Scorers made of other parts."""

from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np
from numpy.typing import DTypeLike

from discrimen.classifier.parts import Scorer, Transform
from discrimen.gaussian.density.bundle import Bundle
from discrimen.gaussian.density.scoring import HUGE_SCORE, Output
from discrimen.kernels.averages import AveragePlan, MemberTerms
from discrimen.rows.arrays import Floats
from discrimen.rows.cells import Cells, check_cells


@dataclass(frozen=True)
class Sum(Scorer):
    """Σ weight·log likelihood: independent evidence, tempered where a weight is under 1."""

    scorers: tuple[Scorer, ...]
    weights: tuple[float, ...]

    def log_likelihoods(self, cells: Cells) -> Floats:
        terms = (w * s.log_likelihoods(cells) for s, w in zip(self.scorers, self.weights, strict=True))
        return reduce(np.add, terms)


@dataclass(frozen=True)
class Average(Scorer):
    """A weighted average of posteriors under the training priors, which are then divided out."""

    scorers: tuple[Scorer, ...]
    weights: tuple[float, ...]
    training_priors: Floats

    def log_likelihoods(self, cells: Cells) -> Floats:
        logs = self._from_bundle(cells)
        if logs is None:
            logs, _ = self._plan_of_scores.run(
                np.hstack([each.log_likelihoods(cells) for each in self.scorers])
            )
        logs -= np.log(self.training_priors)
        return logs

    def _from_bundle(self, cells: Cells) -> Floats | None:
        """The log of the average. None unless all members are Gaussians and no row lies very far out."""
        if self._bundle is None:
            return None
        rows = cells.numbers
        if np.isfinite(rows).all():
            logs, are_near = self._plan_of_distances.run(self._bundle.distances(rows))
        else:
            check_cells(rows, range(len(rows)), cells.allow_missing)
            logs, are_near = self._plan_of_scores.run(self._bundle.log_densities(rows))
        return logs if are_near else None

    @cached_property
    def _plan_of_scores(self) -> AveragePlan:
        return self._plan(MemberTerms.of_scores(len(self.scorers), len(self.training_priors)))

    @cached_property
    def _plan_of_distances(self) -> AveragePlan:
        assert self._bundle is not None
        return self._plan(self._bundle.terms)

    def _plan(self, terms: MemberTerms) -> AveragePlan:
        return AveragePlan(terms, np.array(self.weights), np.log(self.training_priors), HUGE_SCORE)

    @cached_property
    def _bundle(self) -> Bundle | None:
        members = [densities for scorer in self.scorers if (densities := scorer.densities_alone)]
        return Bundle.of(members) if len(members) == len(self.scorers) else None


@dataclass(frozen=True)
class Transformed(Scorer):
    transform: Transform
    scorer: Scorer

    def log_likelihoods(self, cells: Cells) -> Floats:
        return self.scorer.log_likelihoods(self.transform(cells))

    def score(
        self, cells: Cells, log_priors: Floats, output: Output, dtype: DTypeLike = np.float64
    ) -> Floats:
        def of_block(block: Cells) -> Floats:
            return self.scorer.score(self.transform(block), log_priors, output, dtype)

        return cells.by_blocks(of_block, len(log_priors))
