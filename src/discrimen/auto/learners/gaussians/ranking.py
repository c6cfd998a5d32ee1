"""Judging every candidate by its held-out log loss, and averaging the good ones."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, reduce
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from discrimen.auto import settings
from discrimen.auto.cases import HeldOut
from discrimen.auto.learners.gaussians.candidates import Family, JudgedRows
from discrimen.auto.learners.gaussians.standardised import Standardised
from discrimen.auto.learners.gaussians.tempering import temper
from discrimen.bayes.posterior import log_softmax
from discrimen.classifier.combinations import Average
from discrimen.classifier.gaussians import Gaussians
from discrimen.classifier.parts import Scorer
from discrimen.data.arrays import Floats, Indices
from discrimen.gaussian.density.densities import Densities
from discrimen.gaussian.density.quadratic import Profile, mean_contraction


class Candidate(NamedTuple):
    loss: float
    pooling: float
    shrinkage: float
    degrees_of_freedom: float
    inverse_temperature: float
    distances: Floats  # (n_classes, n_held_out) squared
    scores: Floats  # the same shape, before tempering

    def describe(self) -> str:
        shapes = {1: "one covariance, as in LDA", 0: "a covariance for each class, as in QDA"}
        shape = shapes.get(self.pooling, f"class covariances pooled by {self.pooling:g}")  # type: ignore[call-overload]
        tails = (
            f"Student-t, {self.degrees_of_freedom:g} df" if self.degrees_of_freedom < math.inf else "normal"
        )
        return (
            f"{shape}; shrinkage {self.shrinkage:g}; {tails}; temperature {1 / self.inverse_temperature:,.3g}"
        )


@dataclass(frozen=True)
class Leaderboard:
    held: HeldOut
    dimensions: Indices  # (n_held_out,) the observed columns
    ranked: list[Candidate]  # best first

    @classmethod
    def of(
        cls, folds: Sequence[tuple[Indices, JudgedRows]], offers: dict[float, Floats], held: HeldOut
    ) -> "Leaderboard":
        """Each fold has some of the held-out rows, after their positions among them."""
        order, columns = np.argsort(np.concatenate([at for at, _ in folds])), np.arange(len(held.codes))

        def joined(parts: Iterable[Any]) -> Any:
            arrays = list(parts)
            return arrays[0] if len(arrays) == 1 else np.concatenate(arrays, axis=-1)[..., order]

        fixed, candidates = held.log_priors[:, None] - held.log_priors[held.codes], []
        for pooling, shrinkages in offers.items():
            judged = [_judge(rows, Family(rows.standardised, pooling, shrinkages)) for _, rows in folds]
            distances, scores = map(joined, zip(*judged, strict=True))
            scores -= scores[:, None, held.codes, columns]
            tempered = temper(fixed, scores, held.sampling_weights, -math.log(settings.LEAST_MEMBER))
            shapes = product(settings.DEGREES_OF_FREEDOM, range(len(shrinkages)))
            for (freedom, g), beta, loss, own in zip(shapes, *tempered, scores, strict=True):
                shape = pooling, float(shrinkages[g]), freedom
                candidates.append(Candidate(float(loss), *shape, float(beta), distances[g], own))
        ranked = sorted(candidates, key=lambda candidate: round(candidate.loss, 6))
        return cls(held, joined(rows.dimensions for _, rows in folds), ranked)

    @property
    def loss(self) -> float:
        return round(self.ranked[0].loss, 6)

    def finalists(self, most: int) -> dict[float, Floats]:
        """The best few covariances, as the shrinkages for each pooling."""
        shapes = list(dict.fromkeys((c.pooling, c.shrinkage) for c in self.ranked))[:most]
        return {pooling: np.array([g for same, g in shapes if same == pooling]) for pooling, _ in shapes}

    @cached_property
    def chosen(self) -> list[tuple[Candidate, float]]:
        """The good candidates, each with its weight ∝ exp(−loss). With no column to use, all are alike."""
        best = self.ranked[
            : settings.MOST_MEMBERS if self.ranked[0].distances.any() or not self.held.codes.size else 1
        ]
        weights = np.exp([best[0].loss - candidate.loss for candidate in best])
        weights = weights[weights >= settings.LEAST_MEMBER * weights.sum()]
        return list(zip(best, (weights / weights.sum()).tolist(), strict=False))

    def average(self, standardised: Standardised) -> tuple[Scorer, Floats]:
        """The scorer, and its out-of-fold scores."""
        log_priors, weights = self.held.log_priors, tuple(weight for _, weight in self.chosen)
        members = tuple(Gaussians(densities) for densities in self.densities(standardised, len(weights)))
        terms = (
            log_softmax(candidate.inverse_temperature * candidate.scores.T + log_priors) + math.log(weight)
            for candidate, weight in self.chosen
        )
        scorer = Average(members, weights, np.exp(log_priors)) if members[1:] else members[0]
        return scorer, reduce(np.logaddexp, terms) - log_priors

    def notes(self) -> Iterator[str]:
        if len(self.chosen) == 1:
            yield f"Gaussian classes ({self.ranked[0].describe()})"
        else:
            yield f"Gaussian classes, as an average of {len(self.chosen)} shapes"
            yield from (f"Share {weight:.0%}: {candidate.describe()}." for candidate, weight in self.chosen)

    def densities(self, standardised: Standardised, n_best: int) -> Iterator[Densities]:
        moments = standardised.moments
        factors = cache(
            lambda pooling, shrinkage: Family(standardised, pooling, np.empty(0)).factors(shrinkage)
        )
        for c in self.ranked[:n_best]:
            profile = _profile(moments.weight, c.degrees_of_freedom, c.inverse_temperature)
            yield Densities(moments.mean, standardised.kept, factors(c.pooling, c.shrinkage), profile)


def _judge(rows: JudgedRows, family: Family) -> tuple[Floats, Floats]:
    """Held-out distances for each shrinkage, and scores for each of the degrees of freedom and shrinkages."""
    distances, log_determinants = family.leave_one_out(rows)
    profiles = (_profile(rows.counts, freedom, 1.0) for freedom in settings.DEGREES_OF_FREEDOM)
    scores = [profile.terms(log_determinants, rows.dimensions).at(distances) for profile in profiles]
    return distances, np.concatenate(scores)


def _profile(counts: Floats, freedom: float, inverse_temperature: float) -> Profile:
    """A t's variance is ν/(ν − 2) times its scale."""
    contraction = mean_contraction(counts)
    if freedom == math.inf:
        return Profile(contraction, None, inverse_temperature)
    by_class = np.full((len(counts),) + (1,) * (counts.ndim - 1), freedom)
    return Profile(contraction / (freedom - 2), by_class, inverse_temperature)
