"""A weighted sum of scorers, whose weights follow the columns that a row has."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike

from discrimen.classifier.parts import Scorer
from discrimen.gaussian.density.scoring import Output
from discrimen.rows.arrays import Floats, Indices, Mask
from discrimen.rows.cells import Cells


@dataclass(frozen=True)
class Stack(Scorer):
    """Σ weight·log likelihood + offsets.

    A row that lacks a calibrated column takes the weights and offsets of the first that it lacks. As it lacks
    more, those give way to the fallback, by the square of the share of the other columns that it has.
    """

    scorers: tuple[Scorer, ...]
    weights: Floats  # (1 + n_calibrated, n_scorers) for a complete row, then without each calibrated column
    offsets: Floats  # (1 + n_calibrated, n_classes)
    calibrated: Indices  # columns, the most needed first
    fallback: Floats  # (n_scorers,) weights, of only those that integrate any columns out
    column_shares: Floats  # (n_columns,) how much each is needed, summing to 1
    informative: Indices  # the columns in which a missing value is evidence, and so no lack

    def log_likelihoods(self, cells: Cells) -> Floats:
        lacking = self._lacking(cells)
        if lacking.any():
            weights, total = self._mixed(lacking)
        else:
            weights = self.weights[:1]
            total = self.offsets[:1]
        for scorer, weight in zip(self.scorers, weights.T, strict=True):
            if weight.any():
                # Transposed, NumPy keeps the scores' Fortran order and works along the rows.
                total = (scorer.log_likelihoods(cells).T * weight + total.T).T
        return np.broadcast_to(total, (len(lacking), total.shape[1]))

    def score(
        self, cells: Cells, log_priors: Floats, output: Output, dtype: DTypeLike = np.float64
    ) -> Floats:
        """A lone scorer may have a faster way of its own with complete rows."""
        is_lone = self.weights[0].tolist() == [1] and not self.offsets[0].any()
        if is_lone and output == "posterior" and not self._lacking(cells).any():
            return self.scorers[0].score(cells, log_priors, output, dtype)
        return super().score(cells, log_priors, output, dtype)

    @cached_property
    def other_shares(self) -> Floats:
        """(1 + n_calibrated,) the share of the columns that each set of weights counts on."""
        return np.maximum(1 - np.append(0, self.column_shares[self.calibrated]), 1e-6)

    def _lacking(self, cells: Cells) -> Mask:
        """(n_rows, n_columns) the cells that tell nothing: empty and no evidence, or declared unknown."""
        lacking = cells.are_empty()
        # In an informative column an empty cell is evidence, so only an unknown one is lacking.
        if cells.unknown is None:
            lacking[:, self.informative] = False
        else:
            lacking[:, self.informative] = cells.unknown[:, self.informative]
        return lacking

    def _mixed(self, lacking: Mask) -> tuple[Floats, Floats]:
        """Each row's weights and offsets."""
        # With a False in front, the first True is the row's set of weights, or else 0 for a complete row's.
        lacks_calibrated = np.pad(lacking[:, self.calibrated], ((0, 0), (1, 0)))
        chosen = lacks_calibrated.argmax(axis=1)
        present_share = ~lacking @ self.column_shares
        # The chosen weights already allow for their own column, so only the other lacks count against them.
        known_share = present_share / self.other_shares[chosen]
        trust = known_share[:, None] ** 2
        weights = trust * self.weights[chosen] + (1 - trust) * self.fallback
        return weights, trust * self.offsets[chosen]
