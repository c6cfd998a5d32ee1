"""The linear score, of normal classes that share a covariance Σ.

    g_k(x) = w_k·(x − c) + w_k0 + log π_k,    w_k = Σ⁻¹(μ_k − c),    w_k0 = −½ (μ_k − c)ᵀΣ⁻¹(μ_k − c)

The centre c changes only a term that all classes share. The textbook has c = 0.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from discrimen.gaussian.covariance.factors import DenseFactor, Factor
from discrimen.kernels.scores import Plan, linear_plan, products
from discrimen.rows.arrays import Floats, Indices, Mask, widen

# Scores of this size still round to better than 1e-10.
_LARGE_SCORE = 1e5


@dataclass(frozen=True)
class LinearForm:
    centre: Floats  # (p,)
    weights: Floats  # (n_classes, p)
    means: Floats  # (n_classes, p)
    positions: Floats  # (n_classes, n_kept) the means less the centre, whitened

    @classmethod
    def of(cls, means: Floats, factor: Factor, kept: Indices, centre: Floats) -> "LinearForm":
        differences = (means - centre)[:, kept]
        weights = np.zeros(means.shape)
        if isinstance(factor, DenseFactor):
            positions = products(differences, factor.whitener)
            weights[:, kept] = products(positions, factor.whitener.T)
        else:
            positions = factor.whiten(differences)
            weights[:, kept] = factor.pull_back(positions)
        return cls(centre, weights, means, positions)

    @cached_property
    def offsets(self) -> Floats:
        return _half_squares(self.positions)

    @cached_property
    def is_stiff(self) -> bool:
        """Whether two classes lie near each other and far from the centre.

        Their scores are then large and nearly equal, and no single centre serves every row.
        """
        for k in np.flatnonzero(self.offsets < -_LARGE_SCORE).tolist():
            if np.count_nonzero(self.offsets_around(k) > 1e-3 * self.offsets[k]) > 1:
                return True
        return False

    @cached_property
    def plan(self) -> Plan | None:
        """The kernel for w_k·(x − c). None if there is no column, or no single centre that serves."""
        if self.is_stiff or not self.centre.size:
            return None
        return linear_plan(self.centre, self.weights)

    def plan_among(self, observed: Mask) -> Plan:
        """The kernel for wider rows, of which these are the `observed` columns and the rest are empty."""
        columns = np.flatnonzero(observed)
        centre = widen(self.centre, columns, len(observed))
        weights = widen(self.weights, columns, len(observed))
        return linear_plan(centre, weights, empty=np.flatnonzero(~observed))

    def offsets_around(self, k: int) -> Floats:
        """The offsets when the centre is the mean of class k and the weights are relative to its own."""
        return _half_squares(self.positions - self.positions[k])

    def scores(self, rows: Floats, log_priors: Floats) -> Floats:
        """The careful form, less the log priors. Stiff scores are taken again about each row's winner."""
        scores: Floats = (rows - self.centre) @ self.weights.T + self.offsets
        if self.is_stiff:
            winners = (scores + log_priors).argmax(axis=1)
            for k in np.unique(winners):
                won = winners == k
                relative = (rows[won] - self.means[k]) @ (self.weights - self.weights[k]).T
                scores[won] = relative + self.offsets_around(k)
        return scores


def _half_squares(positions: Floats) -> Floats:
    return -0.5 * np.einsum("kj,kj->k", positions, positions)
