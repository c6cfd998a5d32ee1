"""The log ratio of two class densities, split by feature."""

import numpy as np

from discrimen.gaussian.covariance.factors import Factor, SingularFactor
from discrimen.gaussian.density.densities import Densities
from discrimen.rows.arrays import Floats
from discrimen.rows.missing_patterns import MissingPatterns


def split_log_ratio(densities: Densities, rows: Floats, first: int, second: int) -> tuple[Floats, Floats]:
    """The constant and the features' parts of log f_first − log f_second."""
    rows = densities.kept_columns(rows)
    patterns = MissingPatterns(np.isnan(rows))
    if densities.is_linear:
        means = densities.kept_columns(densities.means)
        step = means[first] - means[second]
        weights, _ = _solve(densities.factors[0], step, patterns)
        from_midpoint = np.where(patterns.missing, 0.0, rows - means[second] - step / 2)
        return np.zeros(len(rows)), densities.widen(weights * from_midpoint)
    constant, parts = _split_log_density(densities, rows, patterns, first)
    other_constant, other_parts = _split_log_density(densities, rows, patterns, second)
    return constant - other_constant, densities.widen(parts - other_parts)


def _split_log_density(
    densities: Densities, rows: Floats, patterns: MissingPatterns, k: int
) -> tuple[Floats, Floats]:
    """Class k's log density at its mean, and its fall from there, shared out as the squared distance is."""
    errors = np.where(patterns.missing, 0.0, rows - densities.means[k, densities.kept])
    solved, log_determinant = _solve(densities.factors[0 if densities.shared else k], errors, patterns)
    shares = solved * errors
    distance = shares.sum(axis=1, keepdims=True)
    terms = densities.profile.terms(log_determinant[:, None], densities.dimensions(patterns.missing))
    # Without its offsets, a score is the fall from the class's mean.
    fall_of_each_class = terms._replace(offsets=np.zeros(1)).at(distance)
    fall = fall_of_each_class[:, k, None]
    return terms.offsets[:, k], shares * (fall / np.where(distance > 0, distance, 1.0))


def _solve(factor: Factor, vectors: Floats, patterns: MissingPatterns) -> tuple[Floats, Floats]:
    """Σ⁻¹v over each row's observed columns, and the log-determinant there."""
    if isinstance(factor, SingularFactor):
        return factor.solve_observed(np.where(patterns.missing, 0.0, vectors), patterns)
    whitened, log_determinant = factor.whiten_observed(np.where(patterns.missing, 0.0, vectors), patterns)
    return factor.pull_back(whitened), log_determinant
