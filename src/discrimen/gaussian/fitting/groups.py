"""Rows that come in groups, such as the readings of one specimen: how alike they are, and what that costs.

A group here is the rows that share both a group's name and a class.
"""

import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from discrimen.errors import HoldingOutWarning, Option, warn
from discrimen.gaussian.covariance.moments import Moments
from discrimen.gaussian.covariance.scatter import span_of
from discrimen.gaussian.density.densities import Densities
from discrimen.gaussian.density.readings import ReadingCorrelation
from discrimen.kernels.threads import row_blocks
from discrimen.rows.arrays import Floats, Indices
from discrimen.rows.rows import Rows, Source, merge_all
from discrimen.rows.sample import SampleSize, keys_of, lowest_keys

_KEPT_OF_A_STREAM = SampleSize(evenly=50_000)
_BLOCK_CELLS = 2**22
# Readings that are exact copies would leave no variance within a specimen to divide by.
_MOST_CORRELATION = 1 - 1e-6


@dataclass(frozen=True)
class GroupMeans:
    """The mean of each group, and the squares of its rows about it."""

    rows: Rows  # one for each group, weighted by the rows behind it
    squares: Floats  # (n_features,) summed over all groups
    freedom: float  # of the squares

    @classmethod
    def of(cls, rows: Rows) -> Self:
        rows = replace(rows, categories=()).take(rows.frequencies > 0)
        pairs = group_codes(rows) * len(rows.labels.levels) + rows.labels.codes
        _, first_rows, group_of_row = np.unique(pairs, return_index=True, return_inverse=True)
        firsts = rows.take(first_rows).compact()
        sizes = np.bincount(group_of_row, rows.frequencies).astype(np.float64)
        # Offsets from a member keep a constant column exactly constant.
        offsets = np.subtract(rows.numbers, firsts.numbers[group_of_row], dtype=np.float64)
        shifts = set_averages(offsets, rows.frequencies[:, None], group_of_row)
        means = replace(firsts, numbers=firsts.numbers + shifts[first_rows], weights=sizes)
        return cls(means, rows.frequencies @ (offsets - shifts) ** 2, (sizes - 1).clip(min=0).sum())

    @classmethod
    def of_source(cls, source: Source, convert: Callable[[Rows], Floats]) -> Self:
        """Of the numbers that `convert` makes of the rows, a block at a time."""

        def of_chunk(rows: Rows) -> Any:
            blocks = row_blocks(len(rows), max(1, _BLOCK_CELLS // max(1, rows.numbers.shape[1])))
            parts = (rows.take(block) for block in blocks or [slice(0)])
            return merge_all(cls.of(replace(part, numbers=convert(part))) for part in parts)

        means: Self = source.summarise(of_chunk)
        return means

    def merge(self, other: Self) -> Self:
        """Past a limit it keeps the groups whose names have the lowest keys, and those whole."""
        both = self.of(self.rows.followed_by(other.rows))
        rows = both.rows
        assert rows.groups is not None
        if len(rows) > _KEPT_OF_A_STREAM.evenly:
            hashes = [zlib.crc32(repr(name).encode()) for name in rows.groups.levels.tolist()]
            keys = keys_of(np.array(hashes, np.intp))[rows.groups.codes]
            rows = rows.take(lowest_keys(keys, rows.labels.codes, _KEPT_OF_A_STREAM)).compact()
        n_joined = len(self.rows) + len(other.rows) - len(both.rows)
        squares = self.squares + other.squares + both.squares
        return type(self)(rows, squares, self.freedom + other.freedom + n_joined)

    @property
    def between_freedom(self) -> int:
        return len(self.rows) - len(self.rows.labels.levels)

    @property
    def usual_sizes(self) -> Floats:
        """(n_classes,) the size of the group that an average row is in."""
        codes = self.rows.labels.codes
        sizes = self.rows.frequencies
        return np.bincount(codes, sizes**2) / np.bincount(codes, sizes)

    def between_root(self) -> Floats:
        """Rows whose scatter is that of the groups about their classes."""
        sizes = self.rows.frequencies[:, None]
        errors = self.rows.numbers - set_averages(self.rows.numbers, sizes, self.rows.labels.codes)
        return errors * np.sqrt(sizes)

    def variance_components(self) -> tuple[Floats, Floats]:
        """Each column's variance between groups and within them, by a one-way analysis of variance.

        The first is unbiased, and so may be negative.
        """
        within = self.squares / self.freedom
        mean_square = (self.between_root() ** 2).sum(axis=0) / self.between_freedom
        size = (self.rows.frequencies.sum() - self.usual_sizes.sum()) / self.between_freedom
        return (mean_square - within) / size, within


@dataclass(frozen=True)
class Grouping:
    """How the training rows of a model hung together."""

    correlation: float  # of two rows of one group, on average over all directions
    sizes: Floats  # (n_classes,) of the group that an average row is in
    readings: ReadingCorrelation | None  # by direction, where the classes share a covariance

    @classmethod
    def of(cls, source: Source, moments: Moments, densities: Densities) -> "Grouping | None":
        """Of the rows behind a fit, in two passes. None if no group has two rows, or no class two groups."""
        in_columns = GroupMeans.of_source(source, partial(_in_units, moments, densities.kept))
        if not in_columns.freedom:
            return None
        if not in_columns.between_freedom:
            warn(
                "The fit ignored ",
                Option("groups"),
                ", since each class is one group, so it may be too sure of itself. Give rows of two or more "
                "groups for each class.",
                kind=HoldingOutWarning,
            )
            return None
        axes: Floats = np.empty((0, densities.dimension))
        if densities.shared:
            factor = densities.factors[0].stretch(1 / moments.unit[densities.kept])
            axes = span_of(factor.whiten(in_columns.between_root()))[0].T
        whitened = GroupMeans.of_source(source, partial(_whitened, moments, densities, axes))
        between, within = whitened.variance_components()
        on_axes = slice(len(axes))
        in_all = slice(len(axes), None)

        # With few groups for so many directions, the covariance has fitted their luck, and they look less
        # apart under it than new ones will. Single columns have no such bias, so they then count for more.
        by_column = float(_correlation(*in_columns.variance_components()).mean())
        doubt = densities.dimension / (densities.dimension + in_columns.between_freedom)
        measured = float(_correlation(between[in_all].sum(), within[in_all].sum()))
        correlation = (1 - doubt) * measured + doubt * by_column
        if not densities.shared:
            return cls(correlation, in_columns.usual_sizes, None)

        n_readings = 1 + in_columns.freedom / len(in_columns.rows)
        # The group means have no spread outside their own axes.
        by_direction: Floats = np.zeros(densities.dimension)
        by_direction[on_axes] = _correlation(between[on_axes], within[on_axes])
        by_direction = _shrunk(by_direction, by_column, n_readings, in_columns.between_freedom)
        readings = ReadingCorrelation(axes, by_direction[on_axes], float(by_direction[-1]))
        return cls(correlation, in_columns.usual_sizes, readings)

    def effective_rows(self, weight: Floats) -> Floats:
        """(n_classes,) how many independent rows would give as sure a mean, by Kish's design effect."""
        return weight / self._design_effects

    def scatter_distribution(self, weight: Floats, pooled: bool) -> tuple[Floats, Floats]:
        """Satterthwaite's degrees of freedom and scale, of the Wishart matrix most like each scatter."""
        n_groups = weight / self.sizes
        freedoms = np.array([n_groups - 1, weight - n_groups]).clip(min=0)
        variances = np.array([self._design_effects, np.full(len(weight), 1 - self.correlation)])
        means = (freedoms * variances).sum(axis=0)
        spreads = (freedoms * variances**2).sum(axis=0)
        if pooled:
            means = means.sum(keepdims=True)
            spreads = spreads.sum(keepdims=True)
        return means**2 / spreads, spreads / means

    @property
    def _design_effects(self) -> Floats:
        return 1 + (self.sizes - 1).clip(min=0) * self.correlation


def group_codes(rows: Rows) -> Indices:
    """Of rows that have groups."""
    assert rows.groups is not None
    return rows.groups.codes


def set_averages(values: Floats, weights: Floats, sets: Indices) -> Floats:
    """For each row, the weighted mean of its set. The sets are numbered from 0, with none left out."""
    order = np.argsort(sets, kind="stable")
    starts = np.flatnonzero(np.diff(sets[order], prepend=-1))
    sums: Floats = np.add.reduceat((weights * values)[order], starts)
    means: Floats = sums / np.add.reduceat(weights[order], starts)
    return means[sets]


def _in_units(moments: Moments, columns: Indices, rows: Rows) -> Floats:
    return rows.numbers[:, columns] / moments.unit[columns]


def _whitened(moments: Moments, densities: Densities, axes: Floats, rows: Rows) -> Floats:
    """Each row's whitened offset from its class: first along the axes, and then whole."""
    # A label without weight has no moments; whichever class it lands in, its rows count for nothing.
    positions = np.searchsorted(moments.classes, rows.labels.levels).clip(max=len(moments.classes) - 1)
    codes = rows.labels.recode(positions)
    errors = densities.kept_columns(rows.numbers - moments.mean[codes])
    whitened = np.empty((len(rows), densities.dimension))
    for k, factor in enumerate(densities.factors):
        members = (codes == k) | densities.shared
        whitened[members] = factor.whiten(errors[members])
    return np.column_stack([whitened @ axes.T, whitened])


def _correlation(between: Floats, within: Floats) -> Floats:
    """The intraclass correlation, from variance components."""
    between = np.maximum(between, 0)
    total = between + within
    return np.minimum(between / np.where(total > 0, total, 1.0), _MOST_CORRELATION)


def _shrunk(correlations: Floats, target: float, n_readings: float, freedom: int) -> Floats:
    """Move the correlations of p directions towards a target, as far as chance explains their differences.

    That is James and Stein's rule, on the log ratio of the mean squares between groups and within them. By
    chance alone, those logs have a variance of about p over the degrees of freedom between groups.
    """

    def log_ratio(correlation: Floats | float) -> Floats:
        return np.log1p(n_readings * correlation / (1 - correlation))

    logs = log_ratio(correlations)
    by_chance = len(correlations) / freedom
    amount = by_chance / max(float(logs.var()), by_chance)
    odds = np.expm1((1 - amount) * logs + amount * log_ratio(target)) / n_readings
    return odds / (1 + odds)
