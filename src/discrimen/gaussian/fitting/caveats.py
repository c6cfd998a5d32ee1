"""What a user should know of a covariance that could be fitted, but only just."""

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np

from discrimen.errors import Option, listing
from discrimen.gaussian.density.densities import Densities
from discrimen.gaussian.fitting.estimate import REGULARISE, Estimation
from discrimen.gaussian.fitting.screening import Screening

# A sentence for the model's description, and then the pieces of a remedy for the warning.
Caveat: TypeAlias = tuple[Any, ...]

_LEAST_TOLERANCE = 1e-4
_PARTNER_TOLERANCE = 1e-2  # under which a column is named too


def singularities(estimation: Estimation, screening: Screening) -> Iterator[Caveat]:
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


def near_collinearity(estimation: Estimation, densities: Densities, screening: Screening) -> Iterator[Caveat]:
    """A column's tolerance, 1 / (Σ_jj·Σ⁻¹_jj), is the share of its variance that others leave unexplained."""
    moments, options, kept = estimation.moments, estimation.options, densities.kept
    if options.adds_ridge or options.diagonal or screening.floor.any():
        return
    inflation = np.array([c.variances()[kept] * inverse for c, inverse in estimation.precisions(densities)])
    affected = (inflation * _LEAST_TOLERANCE > 1).any(axis=1)
    if affected.any():
        where = "classes" if densities.shared else f"class {listing(moments.classes[affected])}"
        columns = kept[(inflation[affected] * _PARTNER_TOLERANCE > 1).any(axis=0)]
        yield (
            f"Columns {estimation.features.list(columns)} are nearly collinear within {where} "
            f"(tolerance {1 / inflation.max():.1e}), so their weights mean little.",
            " Unless one outlier is the cause, leave out those that repeat the others, or use ",
            Option("shrinkage", "auto"),
            ".",
        )
