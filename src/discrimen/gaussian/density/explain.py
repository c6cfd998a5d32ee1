"""The log ratio of two class densities, split by feature."""

import numpy as np

from discrimen.data.arrays import Floats
from discrimen.data.missing_patterns import MissingPatterns
from discrimen.gaussian.density.densities import Densities


def split_log_ratio(densities: Densities, rows: Floats, first: int, second: int) -> tuple[Floats, Floats]:
    """The constant and the features' parts of log f_first − log f_second."""
    rows, means = rows[:, densities.kept], densities.means[:, densities.kept]
    patterns = MissingPatterns(np.isnan(rows))

    def solve(k: int, vectors: Floats) -> tuple[Floats, Floats]:
        factor = densities.factors[0 if densities.shared else k]
        whitened, log_determinant = factor.whiten_observed(np.where(patterns.missing, 0.0, vectors), patterns)
        return factor.pull_back(whitened), log_determinant

    if densities.is_linear:
        step = means[first] - means[second]
        parts = solve(0, step)[0] * np.where(patterns.missing, 0.0, rows - means[second] - step / 2)
        return np.zeros(len(rows)), densities.widen(parts)

    def split_density(k: int) -> tuple[Floats, Floats]:
        solved, log_determinant = solve(k, rows - means[k])
        shares = solved * np.where(patterns.missing, 0.0, rows - means[k])
        distance = shares.sum(axis=1, keepdims=True)
        terms = densities.profile.terms(log_determinant[:, None], densities.dimensions(patterns.missing))
        fall = terms._replace(offsets=np.zeros(1)).at(distance)[:, k, None]
        return terms.offsets[:, k], shares * (fall / np.where(distance > 0, distance, 1.0))

    (constant, parts), (other_constant, other_parts) = split_density(first), split_density(second)
    return constant - other_constant, densities.widen(parts - other_parts)
