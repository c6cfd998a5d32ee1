"""Judging every candidate by its leave-one-out log loss, and weighting the good ones."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from discrimen.auto.candidates import Family, JudgedRows, families
from discrimen.auto.tempering import temper
from discrimen.classifier.combinations import Average, Sum
from discrimen.classifier.gaussians import Gaussians
from discrimen.classifier.parts import Scorer
from discrimen.data.arrays import Floats
from discrimen.gaussian.covariance.factors import Factor
from discrimen.gaussian.density.densities import Densities, Distances
from discrimen.gaussian.density.quadratic import Profile

_TAILS = (4.0, 16.0, math.inf)
# Candidates with under 1% of the best one's weight are dropped.
_HOPELESS = math.log(100)
# Each member costs one pass over the rows at prediction.
_MOST_MEMBERS = 8


class Candidate(NamedTuple):
    loss: float
    family: Family
    shrinkage: float
    tails: float
    temperature: float
    category_weight: float
    held_out: Floats  # (n_classes, n_rows) squared distances


@dataclass(frozen=True)
class Ranking:
    rows: JudgedRows
    ranked: list[Candidate]  # best first

    @classmethod
    def of(cls, rows: JudgedRows, weights: Floats, category_scores: Floats | None) -> "Ranking":
        """`weights` is what each row stands for; `category_scores` is (n_classes, n_rows), held out."""
        standardised, columns = rows.standardised, np.arange(len(rows.codes))

        def against_truth(scores: Floats) -> Floats:
            return scores - scores[..., None, rows.codes, columns]

        log_priors = np.log(standardised.moments.frequencies)
        priors = log_priors[:, None] - log_priors[rows.codes]
        categories = None if category_scores is None else against_truth(category_scores)[None]
        candidates = []
        # With no numeric column to describe, all candidates are the same.
        for family in families(standardised)[: None if standardised.kept.size else 1]:
            distances, log_determinants = family.leave_one_out(rows)
            profiles = (_profile(rows.counts, tails, 1.0) for tails in _TAILS)
            scores = np.concatenate(
                [p.terms(log_determinants, rows.dimensions).at(distances) for p in profiles]
            )
            tempered = _temper_both(priors, against_truth(scores), categories, weights)
            shapes = [(tails, g) for tails in _TAILS for g in range(len(family.shrinkages))]
            for (tails, g), beta, alpha, loss in zip(shapes, *(a.tolist() for a in tempered), strict=True):
                candidates.append(
                    Candidate(loss, family, family.shrinkages[g], tails, beta, alpha, distances[g])
                )
        return cls(rows, sorted(candidates, key=lambda candidate: round(candidate.loss, 6)))

    @property
    def loss(self) -> float:
        return self.ranked[0].loss

    def chosen(self) -> list[tuple[Candidate, float]]:
        """The good candidates, each with its weight ∝ exp(−loss)."""
        good = [c for c in self.ranked if c.loss - self.loss < _HOPELESS]
        good = good[: _MOST_MEMBERS if self.rows.standardised.kept.size else 1]
        weights = np.exp([self.loss - candidate.loss for candidate in good])
        return list(zip(good, (weights / weights.sum()).tolist(), strict=True))

    def average(self, categories: Sequence[Scorer]) -> Average:
        candidates, weights = zip(*self.chosen(), strict=True)
        shapes = {(c.family.pooling, c.shrinkage): c for c in candidates}
        factors = {shape: c.family.factors(c.shrinkage) for shape, c in shapes.items()}

        def member(c: Candidate) -> Scorer:
            numeric = Gaussians(self._densities(c, factors[c.family.pooling, c.shrinkage]))
            multiples = (1.0, *[c.category_weight] * len(categories))
            return Sum((numeric, *categories), multiples) if categories else numeric

        return Average(tuple(map(member, candidates)), weights, self.rows.standardised.moments.frequencies)

    def reference(self) -> tuple[Densities, Distances]:
        """The best candidate, and the held-out rows' distances under it."""
        best = self.ranked[0]
        distances = Distances(best.held_out.T, np.zeros(1), self.rows.dimensions[:, None])
        return self._densities(best, best.family.factors(best.shrinkage)), distances

    def _densities(self, candidate: Candidate, factors: tuple[Factor, ...]) -> Densities:
        standardised = self.rows.standardised
        profile = _profile(standardised.moments.weight, candidate.tails, candidate.temperature)
        return Densities(standardised.moments.mean, standardised.kept, factors, profile)


def _profile(counts: Floats, tails: float, temperature: float) -> Profile:
    """An estimated mean stretches distances by (n + 1)/n, and a t's variance is ν/(ν − 2) times its scale."""
    contraction = counts / (counts + 1)
    if tails == math.inf:
        return Profile(contraction, None, temperature)
    return Profile(
        contraction / (tails - 2), np.full((len(counts),) + (1,) * (counts.ndim - 1), tails), temperature
    )


def _temper_both(
    priors: Floats, scores: Floats, categories: Floats | None, weights: Floats
) -> tuple[Floats, ...]:
    """The multiples of the numeric and the categorical scores, found by turns, and the loss."""
    if categories is None:
        beta, loss = temper(priors, scores, weights, _HOPELESS)
        return beta, np.ones_like(beta), loss
    alpha = temper(priors, categories, weights)[0]
    for _ in range(2):
        beta = temper(priors + alpha[:, None, None] * categories, scores, weights)[0]
        alpha, loss = temper(priors + beta[:, None, None] * scores, categories, weights)
    return beta, alpha, loss
