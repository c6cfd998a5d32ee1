"""Why this row? The log odds between two classes, split into parts that sum exactly."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from discrimen.data.arrays import Floats
from discrimen.data.gaps import Gaps
from discrimen.gaussian.density.densities import Densities


@dataclass(frozen=True)
class Explanation:
    """log P(first class | x) − log P(second | x) = prior + constant + the sum of the features' parts.

    Attributes
    ----------
    classes : tuple
        The two classes. A positive part favours the first.
    features : tuple of str
    prior : float
        The log of the ratio of the two priors.
    constant : ndarray of shape (n_rows,)
        What the sizes of the two covariances add. It is zero for LDA, and differs between rows only where
        they have different gaps.
    parts : ndarray of shape (n_rows, n_features)
        For LDA, the feature's weight times its offset from the midpoint of the two means. Otherwise its
        share of the two squared distances, with each cross term split evenly. A gap adds nothing.
    """

    classes: tuple[Any, Any]
    features: tuple[str, ...]
    prior: float
    constant: Floats
    parts: Floats

    @property
    def log_odds(self) -> Floats:
        """The sum, of shape (n_rows,)."""
        total: Floats = self.prior + self.constant + self.parts.sum(axis=1)
        return total


def split_log_ratio(densities: Densities, rows: Floats, first: int, second: int) -> tuple[Floats, Floats]:
    """The constant and the features' parts of log f_first − log f_second."""
    rows, means = rows[:, densities.kept], densities.means[:, densities.kept]
    gaps = Gaps(np.isnan(rows))

    def solve(k: int, vectors: Floats) -> tuple[Floats, Floats]:
        factor = densities.factors[0 if densities.shared else k]
        whitened, log_determinant = factor.whiten_observed(np.where(gaps.missing, 0.0, vectors), gaps)
        return factor.pull_back(whitened), log_determinant

    if densities.is_linear:
        step = means[first] - means[second]
        parts = solve(0, step)[0] * np.where(gaps.missing, 0.0, rows - means[second] - step / 2)
        return np.zeros(len(rows)), densities.widen(parts)

    def split_density(k: int) -> tuple[Floats, Floats]:
        solved, log_determinant = solve(k, rows - means[k])
        shares = solved * np.where(gaps.missing, 0.0, rows - means[k])
        distance = shares.sum(axis=1, keepdims=True)
        terms = densities.profile.terms(log_determinant[:, None], gaps.n_observed[:, None])
        fall = terms._replace(offsets=np.zeros(1)).at(distance)[:, k, None]
        return terms.offsets[:, k], shares * (fall / np.where(distance > 0, distance, 1.0))

    (constant, parts), (other_constant, other_parts) = split_density(first), split_density(second)
    return constant - other_constant, densities.widen(parts - other_parts)
