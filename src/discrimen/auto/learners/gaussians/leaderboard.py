"""Judging every candidate by its held-out log loss, and averaging the good ones."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from discrimen.auto import settings
from discrimen.auto.cases import HeldOut
from discrimen.auto.learners.gaussians.candidates import Family, JudgedRows
from discrimen.auto.learners.gaussians.standardised import Standardised
from discrimen.auto.learners.gaussians.tempering import temper
from discrimen.bayes.posterior import log_softmax
from discrimen.classifier.combinations import Average
from discrimen.classifier.gaussians import Gaussians
from discrimen.classifier.parts import Scorer
from discrimen.gaussian.density.densities import Densities
from discrimen.gaussian.density.quadratic import Profile, mean_contraction
from discrimen.rows.arrays import Floats, Indices


class Candidate(NamedTuple):
    loss: float
    pooling: float
    shrinkage: float
    degrees_of_freedom: float
    inverse_temperature: float
    distances: Floats  # (n_classes, n_held_out) squared
    scores: Floats  # the same shape, before tempering

    def describe(self) -> str:
        if self.pooling == 1:
            covariances = "one covariance, as in LDA"
        elif self.pooling == 0:
            covariances = "a covariance for each class, as in QDA"
        else:
            covariances = f"class covariances pooled by {self.pooling:g}"
        tails = "normal"
        if self.degrees_of_freedom < math.inf:
            tails = f"Student-t, {self.degrees_of_freedom:g} df"
        temperature = 1 / self.inverse_temperature
        return f"{covariances}; shrinkage {self.shrinkage:g}; {tails}; temperature {temperature:,.3g}"


@dataclass(frozen=True)
class Leaderboard:
    held: HeldOut
    dimensions: Indices  # (n_held_out,) the observed columns
    ranked: list[Candidate]  # best first

    @classmethod
    def of(
        cls, folds: Sequence[tuple[Indices, JudgedRows]], offers: dict[float, Floats], held: HeldOut
    ) -> "Leaderboard":
        """Each fold is a pair: the positions of its rows among the held-out ones, and those rows.

        `offers` has the shrinkages to try for each pooling.
        """
        order = np.argsort(np.concatenate([positions for positions, _ in folds]))

        def joined(of_folds: Sequence[NDArray[Any]]) -> NDArray[Any]:
            return of_folds[0] if len(folds) == 1 else np.concatenate(of_folds, axis=-1)[..., order]

        # Tempering takes everything relative to each row's true class.
        log_priors = held.log_priors[:, None] - held.log_priors[held.codes]
        hopeless = -math.log(settings.LEAST_MEMBER)
        candidates = []
        for pooling, shrinkages in offers.items():
            judged = [_judge(rows, Family(rows.standardised, pooling, shrinkages)) for _, rows in folds]
            distances = joined([distances for distances, _ in judged])
            scores = joined([scores for _, scores in judged])
            scores -= scores[:, None, held.codes, np.arange(len(held.codes))]
            inverse_temperatures, losses = temper(log_priors, scores, held.sampling_weights, hopeless)
            for i, (freedom, j) in enumerate(product(settings.DEGREES_OF_FREEDOM, range(len(shrinkages)))):
                candidate = Candidate(
                    loss=float(losses[i]),
                    pooling=pooling,
                    shrinkage=float(shrinkages[j]),
                    degrees_of_freedom=freedom,
                    inverse_temperature=float(inverse_temperatures[i]),
                    distances=distances[j],
                    scores=scores[i],
                )
                candidates.append(candidate)
        # Rounded, so that the last digits of the data decide no choice.
        ranked = sorted(candidates, key=lambda candidate: round(candidate.loss, 6))
        return cls(held, joined([rows.dimensions for _, rows in folds]), ranked)

    @property
    def loss(self) -> float:
        return round(self.ranked[0].loss, 6)

    def finalists(self, most: int) -> dict[float, Floats]:
        """The best few covariances, as the shrinkages for each pooling."""
        covariances = dict.fromkeys((candidate.pooling, candidate.shrinkage) for candidate in self.ranked)
        offers: dict[float, list[float]] = {}
        for pooling, shrinkage in list(covariances)[:most]:
            offers.setdefault(pooling, []).append(shrinkage)
        return {pooling: np.array(shrinkages) for pooling, shrinkages in offers.items()}

    @cached_property
    def chosen(self) -> list[tuple[Candidate, float]]:
        """The good candidates, each with its weight ∝ exp(−loss)."""
        best = self.ranked[: settings.MOST_MEMBERS]
        if self.held.codes.size and not best[0].distances.any():
            best = best[:1]  # With no column to use, all are alike.
        weights = np.exp([best[0].loss - candidate.loss for candidate in best])
        weights = weights[weights >= settings.LEAST_MEMBER * weights.sum()]
        return list(zip(best, (weights / weights.sum()).tolist(), strict=False))

    def average(self, standardised: Standardised) -> tuple[Scorer, Floats]:
        """The scorer that averages the chosen candidates' posteriors, and its out-of-fold scores."""
        log_priors = self.held.log_priors
        weights = tuple(weight for _, weight in self.chosen)
        members = tuple(Gaussians(densities) for densities in self.densities(standardised, len(weights)))
        scorer = members[0] if len(members) == 1 else Average(members, weights, np.exp(log_priors))
        weighted_log_posteriors = (
            log_softmax(candidate.inverse_temperature * candidate.scores.T + log_priors) + math.log(weight)
            for candidate, weight in self.chosen
        )
        return scorer, reduce(np.logaddexp, weighted_log_posteriors) - log_priors

    def notes(self) -> Iterator[str]:
        if len(self.chosen) == 1:
            yield f"Gaussian classes ({self.ranked[0].describe()})"
            return
        yield f"Gaussian classes, as an average of {len(self.chosen)} shapes"
        for candidate, weight in self.chosen:
            yield f"Share {weight:.0%}: {candidate.describe()}."

    def densities(self, standardised: Standardised, n_best: int) -> Iterator[Densities]:
        """Those of the best few candidates. Any that differ only in their tails share their factors."""
        moments = standardised.moments
        factors = {}
        for candidate in self.ranked[:n_best]:
            covariance = (candidate.pooling, candidate.shrinkage)
            if covariance not in factors:
                family = Family(standardised, candidate.pooling, np.empty(0))
                factors[covariance] = family.factors(candidate.shrinkage)
            profile = _profile(moments.weight, candidate.degrees_of_freedom, candidate.inverse_temperature)
            yield Densities(moments.mean, standardised.kept, factors[covariance], profile)


def _judge(rows: JudgedRows, family: Family) -> tuple[Floats, Floats]:
    """Held-out distances for each shrinkage, and scores for each of the degrees of freedom and shrinkages."""
    distances, log_determinants = family.leave_one_out(rows)
    scores = []
    for freedom in settings.DEGREES_OF_FREEDOM:
        profile = _profile(rows.counts, freedom, 1.0)
        scores.append(profile.terms(log_determinants, rows.dimensions).at(distances))
    return distances, np.concatenate(scores)


def _profile(counts: Floats, freedom: float, inverse_temperature: float) -> Profile:
    """How the density falls with distance. `counts` has the classes first."""
    contraction = mean_contraction(counts)
    if freedom == math.inf:
        return Profile(contraction, None, inverse_temperature)
    # A t's variance is ν/(ν − 2) times its scale.
    shape = (len(counts),) + (1,) * (counts.ndim - 1)
    return Profile(contraction / (freedom - 2), np.full(shape, freedom), inverse_temperature)
