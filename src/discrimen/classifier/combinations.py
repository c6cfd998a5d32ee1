"""Scorers made of other parts."""

from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np
from numpy.typing import DTypeLike

from discrimen.classifier.parts import Scorer, Transform
from discrimen.data.arrays import Floats
from discrimen.data.cells import Cells
from discrimen.gaussian.density.bundle import Bundle
from discrimen.gaussian.density.scoring import Output

_TINY = 1e-290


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
        """The members are taken together, as (n_members, n_classes, n_rows)."""
        trained_under = np.log(self.training_priors)
        logs = self._bundle.log_densities(cells) if self._bundle else None
        if logs is None:
            logs = np.array([scorer.log_likelihoods(cells).T for scorer in self.scorers], order="C")
        logs += trained_under[:, None]
        logs -= logs.max(axis=1, keepdims=True)
        odds = np.exp(logs)
        shares = np.array(self.weights)[:, None] / odds.sum(axis=1)
        if (average := np.einsum("mkn,mn->kn", odds, shares)).min(initial=1) > _TINY:
            return np.log(average).T - trained_under
        # Averaging in logs keeps the tiny probabilities that new priors may bring back.
        logs += np.log(shares)[:, None]
        top = logs.max(axis=0)
        return (top + np.log(np.exp(logs - top).sum(axis=0))).T - trained_under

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
