"""What the automatic model chose, in plain words."""

import math
from collections.abc import Iterator, Sequence
from itertools import compress

import numpy as np

from discrimen.auto.learners.gaussians.ranking import Candidate
from discrimen.auto.learners.gaussians.search import GaussianSearch
from discrimen.auto.screening.screen import Cleaned, identifier_note
from discrimen.auto.survey import Survey
from discrimen.data.arrays import Indices
from discrimen.errors import listing

_POOLINGS = {
    1.0: "one covariance shared by all classes, as in LDA",
    0.8: "class covariances pulled mostly towards a shared one",
    0.2: "class covariances pulled a little towards a shared one",
    0.0: "one covariance per class, as in QDA",
}
_TAILS = {4.0: "heavy tails", 16.0: "slightly heavy tails", math.inf: "normal tails"}


def describe_gaussians(search: GaussianSearch) -> Iterator[str]:
    chosen = search.ranking.chosen if search.kept.size else []
    what = f"an average of the best {len(chosen)}" if len(chosen) > 1 else "the best"
    yield f"Automatic: {what} of the candidate models, each judged by predicting rows left out of it."
    yield from (f"Weight {weight:.0%}: {_describe(candidate)}." for candidate, weight in chosen)
    if any(candidate.sharpness < 0.5 for candidate, _ in chosen):
        yield "Softening keeps the probabilities honest where many features repeat the same evidence."
    if search.must_share:
        yield "The classes have too few rows for a covariance each, so they share one."
    if search.is_transformed:
        yield "Numeric columns are first made less skewed (Yeo-Johnson), which predicted better."


def describe_evidence(cleaned: Cleaned, gaps: Sequence[int], n_landmarks: int) -> Iterator[str]:
    features = cleaned.features
    if categories := [features.categorical[j] for j in cleaned.used_categories]:
        yield (
            f"Categories ({listing(categories)}) enter by how often each level occurs in each class, each "
            "with a weight of its own."
        )
    if gaps:
        yield (
            f"Gaps in {listing(features.columns[j] for j in gaps)} tell the classes apart, so a gap there "
            "counts as evidence."
        )
    if n_landmarks:
        yield (
            f"Similarity to {n_landmarks:,} landmarks improved on that. They are training rows, so the model "
            "file holds their values. To keep rows out of it, fit with flexible=False or --no-flexible."
        )


def describe_rows(cleaned: Cleaned, survey: Survey, kept: Indices) -> Iterator[str]:
    features, cases = cleaned.features, cleaned.cases
    if cases.folds is not None:
        yield "Whole groups were held out for every choice."
    if len(cases.rows) < len(survey.sample.rows) and not cases.are_counts:
        yield "Copies of a row were held out together."
    if survey.n_incomplete:
        yield f"{survey.n_incomplete:,} of the training rows had gaps in numeric columns, and were used."
    if cleaned.wild:
        columns = features.list(dict.fromkeys(wild.column for wild in cleaned.wild))
        yield f"Left out as far from all others: a few values of {columns}."
    if cleaned.lacking.any():
        yield f"Left out as empty throughout a class: {listing(compress(features.columns, cleaned.lacking))}."
    if (constant := np.setdiff1d(np.flatnonzero(~cleaned.lacking[: features.n_numeric]), kept)).size:
        nearly = ", or nearly so" * bool((cleaned.scarce & (survey.lowest < survey.highest)).any())
        yield f"Left out as constant or empty{nearly}: {features.list(constant)}."
    if cleaned.identifiers:
        yield identifier_note(cleaned.identifiers)


def _describe(candidate: Candidate) -> str:
    amount = candidate.shrinkage
    shrinkage = (
        "almost no" if amount < 0.01 else "light" if amount < 0.1 else "some" if amount < 0.5 else "strong"
    )
    softened = (
        f"evidence softened to {100 * candidate.sharpness:.2g}%"
        if candidate.sharpness < 0.99
        else "evidence at face value"
    )
    covariance = f"{_POOLINGS[candidate.pooling]}; {shrinkage} shrinkage ({amount:g})"
    return f"{covariance}; {_TAILS[candidate.tails]}; {softened}"
