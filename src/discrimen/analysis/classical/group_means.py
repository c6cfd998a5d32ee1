"""The mean of each group's rows of each class, which are the cases of a test where rows come in groups."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from discrimen.data.arrays import Floats, Indices
from discrimen.data.rows import Rows


@dataclass(frozen=True)
class GroupMeans:
    rows: Rows  # whose weights are the numbers of rows behind them
    squares: Floats  # (n_features,) of those rows about their means

    @classmethod
    def of(cls, rows: Rows) -> Self:
        assert rows.groups is not None
        cells = rows.groups.codes * len(rows.labels.levels) + rows.labels.codes
        used = np.flatnonzero(rows.frequencies)
        _, first, cell = np.unique(cells[used], return_index=True, return_inverse=True)
        means, weights = rows.take(used[first]).compact(), rows.frequencies[used]
        # Offsets from a member keep a constant column exactly constant.
        offsets = np.subtract(rows.numbers[used], means.numbers[cell], dtype=np.float64)
        shifts = _averages(offsets, weights[:, None], cell)
        sizes = np.bincount(cell, weights).astype(np.float64)
        means = replace(means, numbers=means.numbers + shifts, weights=sizes, categories=())
        return cls(means, weights @ (offsets - shifts[cell]) ** 2)

    def merge(self, other: Self) -> Self:
        merged = self.of(self.rows.followed_by(other.rows))
        return replace(merged, squares=merged.squares + self.squares + other.squares)

    @cached_property
    def weights(self) -> Floats:
        """One over the variance of each mean of each feature, scaled to average 1 down each column.

        A mean of m rows varies by between + within / m, and both are estimated by their moments.
        """
        sizes, (classes, codes) = self.rows.frequencies[:, None], self.rows.labels
        errors = self.rows.numbers - _averages(self.rows.numbers, np.ones_like(sizes), codes)[codes]
        within = self.squares / max(sizes.sum() - len(sizes), 1)
        between = (errors**2).sum(axis=0) / max(len(sizes) - len(classes), 1) - within * (1 / sizes).mean()
        variances = between.clip(min=0) + within / sizes
        weights = 1 / np.where(variances > 0, variances, 1)
        scaled: Floats = weights / weights.mean(axis=0)
        return scaled

    def explained_odds(self) -> Floats:
        """Each feature's weighted squares between classes over those within."""
        means, codes, weights = self.rows.numbers - self.rows.numbers[0], self.rows.labels.codes, self.weights
        fitted = _averages(means, weights, codes)[codes]
        between = weights * (fitted - (weights * means).mean(axis=0)) ** 2
        with np.errstate(all="ignore"):
            odds: Floats = between.sum(axis=0) / (weights * (means - fitted) ** 2).sum(axis=0)
        return odds

    def design_effects(self) -> Floats:
        """For each class, how many rows are worth one case if those of a group are all alike."""
        codes, sizes = self.rows.labels.codes, self.rows.frequencies
        return np.bincount(codes, sizes**2) / np.bincount(codes, sizes)


def _averages(values: Floats, weights: Floats, cell: Indices) -> Floats:
    order = np.argsort(cell, kind="stable")
    starts = np.flatnonzero(np.diff(cell[order], prepend=-1))
    return np.add.reduceat((weights * values)[order], starts) / np.add.reduceat(weights[order], starts)
