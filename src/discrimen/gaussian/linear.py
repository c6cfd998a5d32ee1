"""Scores of classes that share a covariance, up to a constant per row: w_k·(x − centre) + offset_k."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from discrimen.bayes.arrays import Floats

# Scores of this size still round to better than 1e-10.
_LARGE_SCORE = 1e5


@dataclass(frozen=True)
class LinearForm:
    centre: Floats  # (p,) among the class means, so that a far origin or one far class costs no digits
    weights: Floats  # (n_classes, p)
    means: Floats  # (n_classes, p)
    positions: Floats  # (n_classes, n_kept) the means less the centre, whitened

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

    def offsets_around(self, k: int) -> Floats:
        """The offsets when the centre is the mean of class k and the weights are relative to its own."""
        return _half_squares(self.positions - self.positions[k])

    def about_centre(self, rows: Floats) -> Floats:
        scores: Floats = (rows - self.centre).dot(self.weights.T)
        scores += self.offsets
        return scores

    def scores(self, rows: Floats, log_priors: Floats) -> Floats:
        scores = self.about_centre(rows)
        if self.is_stiff:
            winners = (scores + log_priors).argmax(axis=1)
            for k in np.unique(winners):
                won = winners == k
                relative = (rows[won] - self.means[k]) @ (self.weights - self.weights[k]).T
                scores[won] = relative + self.offsets_around(k)
        return scores


def _half_squares(positions: Floats) -> Floats:
    halves: Floats = -0.5 * np.einsum("kj,kj->k", positions, positions)
    return halves
