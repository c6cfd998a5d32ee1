"""What a user should know of a covariance that could be fitted, but only just."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from discrimen.errors import Option, listing
from discrimen.gaussian.covariance.factors import DenseFactor
from discrimen.gaussian.density.densities import Densities
from discrimen.gaussian.fitting.estimate import REGULARISE, Estimation
from discrimen.gaussian.fitting.rank import RankScreening

_LEAST_TOLERANCE = 1e-4
_PARTNER_TOLERANCE = 1e-2  # under which a column is named too


class Caveat(NamedTuple):
    note: str  # a sentence for the model's description
    remedy: tuple[str | Option, ...] = ()  # what the warning adds


def singularities(estimation: Estimation, screening: RankScreening) -> Iterator[Caveat]:
    """What the screening of rank has found."""
    features = estimation.features
    if screening.dropped.size:
        yield Caveat(
            f"Left out as constant: {features.list(screening.dropped)}. "
            "Removing them from the data changes nothing."
        )
    if screening.span is not None:
        yield Caveat(
            f"Columns {features.list(screening.dependent)} are combinations of one another, so they share "
            f"their weight. The rank is {screening.rank:,} of {len(screening.kept):,}."
        )
    if screening.separating.any():
        yield Caveat(
            f"Column {features.list(np.flatnonzero(screening.separating))}, alone or combined, has no spread "
            "within classes but differs between them, so probabilities will be near 0 or 1.",
            (" If it does not simply give the label away, use ", *REGULARISE),
        )


def near_collinearity(
    estimation: Estimation, densities: Densities, screening: RankScreening
) -> Iterator[Caveat]:
    """A column's tolerance, 1 / (Σ_jj·Σ⁻¹_jj), is the share of its variance that others leave unexplained."""
    is_dense = isinstance(densities.factors[0], DenseFactor)
    if not is_dense or estimation.options.adds_ridge or screening.floor.any():
        return
    tolerances = np.array(
        [
            1 / (covariance.variances()[densities.kept] * precisions)
            for covariance, precisions in estimation.precisions(densities)
        ]
    )
    is_affected = (tolerances < _LEAST_TOLERANCE).any(axis=1)
    if not is_affected.any():
        return
    where = "classes" if densities.shared else f"class {listing(estimation.moments.classes[is_affected])}"
    columns = densities.kept[(tolerances[is_affected] < _PARTNER_TOLERANCE).any(axis=0)]
    yield Caveat(
        f"Columns {estimation.features.list(columns)} are nearly collinear within {where} "
        f"(tolerance {tolerances.min():.1e}), so their weights mean little.",
        (
            " Unless one outlier is the cause, leave out those that repeat the others, or use ",
            Option("shrinkage", "auto"),
            ".",
        ),
    )
