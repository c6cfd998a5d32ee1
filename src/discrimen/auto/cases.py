"""The sampled rows as independent cases: what has to be held out together, and what each one is worth.

Copies of a row would vouch for each other, so they become one weighted row that is held out whole. The
exception is a table of counts, whose rows coincide only because there are few to choose from.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from discrimen.data.arrays import Floats, Indices, Mask
from discrimen.data.coded import Coded
from discrimen.data.rows import Rows
from discrimen.data.sample import Sample, SampleSize, keys_of, lowest_keys
from discrimen.data.splits import N_FOLDS, NEVER, deal_folds

_KEYED_COLUMNS = 64


class HeldOutCases(NamedTuple):
    """The cases on which a choice is judged."""

    positions: Indices
    codes: Indices
    standing: Floats  # how many of the source's independent cases each stands for
    weights: Floats  # in the same proportions, but summing to the number of cases that these are worth


@dataclass(frozen=True)
class Cases:
    """Distinct rows in order of class, with weights that sum to about their number unless they are counts."""

    rows: Rows
    keys: NDArray[np.uint64]
    class_weight: Floats  # of the whole source, in the units of these weights
    are_counts: bool
    folds: Indices | None  # where the rows come in groups
    # Multiplies the source's weights into these units. None if these rows stand in for the source.
    source_multiple: float | None

    @classmethod
    def of(cls, sample: Sample, class_weight: Floats) -> "Cases":
        rows, weights = sample.rows, sample.rows.frequencies
        is_whole, patterns = len(rows) == sample.n_source_rows, _fingerprints(rows.numbers, rows.categories)
        _, first, copy_of = np.unique(
            patterns + rows.labels.codes.astype(np.uint64), return_index=True, return_inverse=True
        )
        order = np.argsort(first)
        first = first[order]
        merged: Floats = np.bincount(copy_of, weights)[order].astype(np.float64)
        distinct = rows.take(first)
        are_counts = bool(np.ptp(merged) and not (merged % 1).any() and _coincide(distinct, patterns[first]))
        if rows.groups is not None and len(first) < len(rows) and are_counts:
            distinct, first, merged = rows, np.arange(len(rows)), weights  # Equal rows may differ in group.
        multiple = 1 / _common_factor(merged) if are_counts else len(merged) / merged.sum()
        distinct, keys = (
            replace(distinct, weights=merged * multiple),
            (_keys_by_content(distinct) if is_whole else sample.keys[first]),
        )
        folds = None if distinct.groups is None else deal_folds(distinct.labels.codes, distinct.groups, keys)
        # The copies of a sampled row that lie outside the sample could not be held out with it.
        if is_whole or (len(first) < 0.95 * len(rows) and not are_counts):
            own_weight = class_weight * (distinct.frequencies.sum() / class_weight.sum())
            return cls(distinct, keys, own_weight, are_counts, folds, None)
        return cls(distinct, keys, class_weight * multiple, are_counts, folds, multiple)

    @property
    def codes(self) -> Indices:
        return self.rows.labels.codes

    @cached_property
    def priors(self) -> Floats:
        shares: Floats = self.class_weight / self.class_weight.sum()
        return shares

    @cached_property
    def removed(self) -> Floats:
        """The weight that leaving each row out removes."""
        return np.ones(len(self.rows)) if self.are_counts else self.rows.frequencies

    def with_numbers(self, numbers: Floats) -> "Cases":
        return replace(self, rows=replace(self.rows, numbers=numbers))

    def evenly(self, n_rows: int) -> Indices:
        return lowest_keys(self.keys, self.codes, SampleSize(evenly=n_rows))

    def take(self, chosen: Indices) -> "Cases":
        folds = None if self.folds is None else self.folds[chosen]
        return replace(self, rows=self.rows.take(chosen), keys=self.keys[chosen], folds=folds)

    def standing(self, chosen: Indices | slice = slice(None)) -> Floats:
        """The share of the source's weight that each of some rows stands for."""
        codes, weights = self.codes[chosen], self.rows.frequencies[chosen]
        standing: Floats = weights * self.class_weight[codes] / np.bincount(codes, weights)[codes]
        return standing

    @cached_property
    def can_leave(self) -> Mask:
        """A class's only row, or its only fold, cannot be held out."""
        weights, leaving = self.rows.frequencies, self.removed
        if self.folds is not None:
            cells = self.codes * N_FOLDS + np.maximum(self.folds, 0)
            leaving = np.where(
                self.folds == NEVER, np.inf, np.bincount(cells, weights * (self.folds != NEVER))[cells]
            )
        return leaving * (1 + 1e-9) < np.bincount(self.codes, weights)[self.codes]

    def held_out(self, n_rows: int) -> HeldOutCases:
        chosen = self.evenly(n_rows)
        chosen = chosen[self.can_leave[chosen]]
        chosen = np.sort(chosen[np.argsort(self.keys[chosen])[:n_rows]])
        standing = self.standing(chosen) / self._design_effect
        each = standing * self.removed[chosen] / self.rows.frequencies[chosen]
        return HeldOutCases(
            chosen, self.codes[chosen], standing, standing * standing.sum() / max(standing @ each, 1e-300)
        )

    @cached_property
    def _design_effect(self) -> float:
        """How many rows are worth one case, by how far the labels agree within groups beyond chance."""
        if self.rows.groups is None:
            return 1.0
        groups, n_rows = self.rows.groups.codes, len(self.rows)
        both = np.unique(groups * len(self.class_weight) + self.codes, return_counts=True)[1]
        chance = (np.bincount(self.codes) ** 2).sum() / n_rows**2
        return max(
            1.0, float((both**2).sum() - chance * (np.bincount(groups) ** 2).sum()) / (n_rows * (1 - chance))
        )


def _fingerprints(numbers: Floats, categories: Sequence[Coded]) -> NDArray[np.uint64]:
    """Equal for rows with equal features, and all but never for others."""
    cells = np.column_stack([numbers + 0.0, *(column.codes for column in categories)])
    bits = np.where(np.isnan(cells), np.nan, cells).view(np.uint64)
    multiples = np.random.default_rng(0).integers(2**63, size=bits.shape[1], dtype=np.uint64) * 2 + 1
    return np.asarray((bits ^ (bits >> np.uint64(29)) ^ (bits >> np.uint64(47))) @ multiples)


def _keys_by_content(rows: Rows) -> NDArray[np.uint64]:
    """Keys from the ranks of a row's values, which neither the order of rows nor the units can change."""
    varying = np.flatnonzero(np.fmin.reduce(rows.numbers) < np.fmax.reduce(rows.numbers))[:_KEYED_COLUMNS]
    ranks = np.empty((len(rows), len(varying)))
    for j, column in enumerate(rows.numbers.T[varying]):
        values, positions = np.unique(column, return_inverse=True)
        known, last = column[~np.isnan(column)] / len(column), (~np.isnan(values)).sum() - 1
        # Counting from the crowded end makes a change of sign no change.
        if known.mean() - known.min() > (known.max() - known.mean()) * (1 + 1e-9):
            positions = last - positions
        ranks[:, j] = np.where(np.isnan(column), -1, positions)
    return keys_of(_fingerprints(ranks, rows.categories).view(np.intp))


def _coincide(distinct: Rows, patterns: NDArray[np.uint64]) -> bool:
    """Whether independent cases would often be equal: across classes they are, or by chance could be."""
    if len(np.unique(patterns)) < 0.9 * len(patterns):
        return True
    expected_twins = float(len(distinct))
    for column in chain(distinct.numbers.T, (column.codes for column in distinct.categories)):
        expected_twins *= ((np.unique(column, return_counts=True)[1] / len(distinct)) ** 2).sum()
        if expected_twins < 0.5:
            return False
    return True


def _common_factor(counts: Floats) -> float:
    """Many counts that are all multiples of their usual least one are a smaller table, repeated."""
    least = counts.min()
    is_repeated = len(counts) >= 20 and (counts == least).mean() >= 0.2 and not (counts % least).any()
    return float(least) if is_repeated else 1.0
