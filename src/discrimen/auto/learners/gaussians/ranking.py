"""Judging every candidate by its held-out log loss, and averaging the good ones."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, reduce
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from discrimen.auto.cases import HeldOutCases
from discrimen.auto.learners.frequencies import Evidence
from discrimen.auto.learners.gaussians.candidates import Family, JudgedRows
from discrimen.auto.learners.gaussians.standardised import Standardised
from discrimen.auto.learners.gaussians.tempering import temper
from discrimen.bayes.posterior import log_softmax
from discrimen.classifier.combinations import Average
from discrimen.classifier.gaussians import Gaussians
from discrimen.data.arrays import Floats, Indices
from discrimen.gaussian.density.densities import Densities
from discrimen.gaussian.density.quadratic import Profile, mean_contraction

_TAILS = (4.0, 16.0, math.inf)
# Candidates with under 1% of the best one's weight are dropped.
_HOPELESS = math.log(100)
# Each member costs one pass over the rows at prediction.
_MOST_MEMBERS = 8


class Candidate(NamedTuple):
    loss: float
    pooling: float
    shrinkage: float
    tails: float
    sharpness: float
    distances: Floats  # (n_classes, n_held_out) squared
    scores: Floats  # the same shape, before tempering


@dataclass(frozen=True)
class Ranking:
    held: HeldOutCases
    priors: Floats
    dimensions: Indices  # (n_held_out,) the observed columns
    ranked: list[Candidate]  # best first

    @classmethod
    def of(
        cls,
        folds: Sequence[tuple[Indices, JudgedRows]],
        offers: dict[float, Floats],
        held: HeldOutCases,
        priors: Floats,
    ) -> "Ranking":
        """Each fold has some of the held-out rows, after their positions among them."""
        order, columns = np.argsort(np.concatenate([at for at, _ in folds])), np.arange(len(held.codes))

        def joined(parts: Iterable[Any]) -> Any:
            arrays = list(parts)
            return arrays[0] if len(arrays) == 1 else np.concatenate(arrays, axis=-1)[..., order]

        fixed, candidates = np.log(priors)[:, None] - np.log(priors)[held.codes], []
        for pooling, shrinkages in offers.items():
            judged = [_judge(rows, Family(rows.standardised, pooling, shrinkages)) for _, rows in folds]
            distances, scores = map(joined, zip(*judged, strict=True))
            scores -= scores[:, None, held.codes, columns]
            tempered = zip(*temper(fixed, scores, held.standing, _HOPELESS), scores, strict=True)
            for (tails, g), (beta, loss, own) in zip(
                product(_TAILS, range(len(shrinkages))), tempered, strict=True
            ):
                shape = pooling, float(shrinkages[g]), tails
                candidates.append(Candidate(float(loss), *shape, float(beta), distances[g], own))
        ranked = sorted(candidates, key=lambda candidate: round(candidate.loss, 6))
        return cls(held, priors, joined(rows.dimensions for _, rows in folds), ranked)

    @property
    def loss(self) -> float:
        return round(self.ranked[0].loss, 6)

    def finalists(self, most: int) -> dict[float, Floats]:
        """The best few covariances, as the shrinkages for each pooling."""
        shapes = list(dict.fromkeys((c.pooling, c.shrinkage) for c in self.ranked))[:most]
        return {pooling: np.array([g for same, g in shapes if same == pooling]) for pooling, _ in shapes}

    @cached_property
    def chosen(self) -> list[tuple[Candidate, float]]:
        """The good candidates, each with its weight ∝ exp(−loss)."""
        good = [c for c in self.ranked if c.loss - self.ranked[0].loss < _HOPELESS][:_MOST_MEMBERS]
        weights = np.exp([good[0].loss - candidate.loss for candidate in good])
        return list(zip(good, (weights / weights.sum()).tolist(), strict=True))

    def evidence(self, standardised: Standardised) -> Evidence:
        log_priors = np.log(self.priors)
        members = tuple(Gaussians(densities) for densities in self.densities(standardised, len(self.chosen)))
        terms = (log_softmax(c.sharpness * c.scores.T + log_priors) + math.log(w) for c, w in self.chosen)
        scorer = (
            Average(members, tuple(w for _, w in self.chosen), self.priors) if members[1:] else members[0]
        )
        return Evidence(scorer, reduce(np.logaddexp, terms) - log_priors)

    def densities(self, standardised: Standardised, n_best: int) -> Iterator[Densities]:
        moments = standardised.moments
        factors = cache(
            lambda pooling, shrinkage: Family(standardised, pooling, np.empty(0)).factors(shrinkage)
        )
        for c in self.ranked[:n_best]:
            profile = _profile(moments.weight, c.tails, c.sharpness)
            yield Densities(moments.mean, standardised.kept, factors(c.pooling, c.shrinkage), profile)


def _judge(rows: JudgedRows, family: Family) -> tuple[Floats, Floats]:
    """Held-out distances for each shrinkage, and scores for each of the tails and shrinkages."""
    distances, log_determinants = family.leave_one_out(rows)
    terms = (_profile(rows.counts, tails, 1.0).terms(log_determinants, rows.dimensions) for tails in _TAILS)
    return distances, np.concatenate([each.at(distances) for each in terms])


def _profile(counts: Floats, tails: float, sharpness: float) -> Profile:
    """A t's variance is ν/(ν − 2) times its scale."""
    contraction = mean_contraction(counts)
    if tails == math.inf:
        return Profile(contraction, None, sharpness)
    return Profile(
        contraction / (tails - 2), np.full((len(counts),) + (1,) * (counts.ndim - 1), tails), sharpness
    )
