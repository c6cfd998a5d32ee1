"""What a user should know of a covariance that could be fitted, but only just."""

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np

from discrimen.errors import Option, listing
from discrimen.gaussian.density.densities import Densities
from discrimen.gaussian.fitting.estimate import REGULARISE, Estimation
from discrimen.gaussian.fitting.screening import Screening

# A sentence for the model's description, and then the pieces of a remedy for the warning.
Doubt: TypeAlias = tuple[Any, ...]

_LEAST_TOLERANCE = 1e-4


def singularities(estimation: Estimation, screening: Screening) -> Iterator[Doubt]:
    features = estimation.features
    if len(screening.kept) < len(screening.floor):
        yield (
            "Left out as constant or a combination of other columns: "
            f"{features.list(screening.dropped)}. Removing them from the data changes nothing.",
        )
    if screening.floor.any():
        yield (
            f"Column {features.list(np.flatnonzero(screening.floor))}, alone or combined, has no spread "
            "within classes but differs between them, so probabilities will be near 0 or 1.",
            " If it does not simply give the label away, use ",
            *REGULARISE,
        )


def near_collinearity(estimation: Estimation, densities: Densities, screening: Screening) -> Iterator[Doubt]:
    """A column's tolerance, 1 / (Σ_jj·Σ⁻¹_jj), is the share of its variance that others leave unexplained."""
    moments, rule, kept = estimation.moments, estimation.rule, densities.kept
    if rule.adds_ridge or rule.diagonal or screening.floor.any():
        return
    inflation = [c.variances()[kept] * precisions for c, precisions in estimation.precisions(densities)]
    collinear = np.array(inflation) * _LEAST_TOLERANCE > 1
    if collinear.any():
        where = "classes" if densities.shared else f"class {listing(moments.classes[collinear.any(axis=1)])}"
        columns = estimation.features.list(kept[collinear.any(axis=0)])
        yield (
            f"Column {columns} is nearly collinear with others within {where} "
            f"(tolerance {1 / np.max(inflation):.1e}), so the weights mean little.",
            " Leave out those that repeat the others, or use ",
            Option("shrinkage", "auto"),
            ".",
        )
