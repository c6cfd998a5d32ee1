"""What the automatic model chose, in plain words."""

import math

import numpy as np

from discrimen.auto.ranking import Candidate, Ranking
from discrimen.auto.survey import Survey
from discrimen.data.features import Features
from discrimen.errors import listing

_POOLINGS = {
    1.0: "one covariance shared by all classes, as in LDA",
    0.8: "class covariances pulled mostly towards a shared one",
    0.2: "class covariances pulled a little towards a shared one",
    0.0: "one covariance per class, as in QDA",
}
_TAILS = {4.0: "heavy tails", 16.0: "slightly heavy tails", math.inf: "normal tails"}


def describe(ranking: Ranking, transformed: bool, survey: Survey, features: Features) -> tuple[str, ...]:
    chosen, kept = ranking.chosen(), ranking.rows.standardised.kept
    what = f"an average of the best {len(chosen)}" if len(chosen) > 1 else "the best"
    notes = [f"Automatic: {what} of the candidate models, each judged by predicting rows left out of it."]
    if kept.size:
        notes += [f"Weight {weight:.0%}: {_describe(candidate)}." for candidate, weight in chosen]
    if kept.size and any(candidate.temperature < 0.5 for candidate, _ in chosen):
        notes.append("Softening keeps the probabilities honest where many features repeat the same evidence.")
    if transformed:
        notes.append("Numeric columns are first made less skewed (Yeo-Johnson), which predicted better.")
    if features.categorical:
        strength = sum(weight * candidate.category_weight for candidate, weight in chosen)
        notes.append(
            f"Categories ({listing(features.categorical)}) enter by how often each level occurs in each "
            f"class, at {strength:.0%} of their face value."
        )
    if survey.n_incomplete:
        notes.append(
            f"{survey.n_incomplete:,} of the training rows had gaps in numeric columns, and were used."
        )
    if len(kept) < features.n_numeric:
        constant = np.setdiff1d(np.arange(features.n_numeric), kept)
        notes.append(f"Left out as constant or empty: {features.list(constant)}.")
    return tuple(notes)


def _describe(candidate: Candidate) -> str:
    amount = candidate.shrinkage
    shrinkage = (
        "almost no" if amount < 0.01 else "light" if amount < 0.1 else "some" if amount < 0.5 else "strong"
    )
    softened = (
        f"evidence softened to {100 * candidate.temperature:.2g}%"
        if candidate.temperature < 0.99
        else "evidence at face value"
    )
    covariance = f"{_POOLINGS[candidate.family.pooling]}; {shrinkage} shrinkage ({amount:g})"
    return f"{covariance}; {_TAILS[candidate.tails]}; {softened}"
