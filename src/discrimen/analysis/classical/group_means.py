"""Tests where rows come in groups. Their cases are the means of each group's rows of each class."""

import zlib
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from discrimen.data.arrays import EPSILON, Floats, Indices, Mask
from discrimen.data.rows import Rows, Source
from discrimen.data.sample import SampleSize, keys_of, lowest_keys
from discrimen.errors import InputError

_KEPT_OF_A_STREAM = SampleSize(evenly=50_000)


@dataclass(frozen=True)
class GroupMeans:
    rows: Rows  # whose weights are the numbers of rows behind them
    squares: Floats  # (n_features,) of those rows about their means
    freedom: float  # of the squares

    @classmethod
    def of(cls, rows: Rows) -> Self:
        rows = replace(rows, categories=()).take(rows.frequencies > 0)
        cells = _groups(rows) * len(rows.labels.levels) + rows.labels.codes
        _, first, cell = np.unique(cells, return_index=True, return_inverse=True)
        firsts, sizes = rows.take(first).compact(), np.bincount(cell, rows.frequencies).astype(np.float64)
        # Offsets from a member keep a constant column exactly constant.
        offsets = np.subtract(rows.numbers, firsts.numbers[cell], dtype=np.float64)
        shifts = _averages(offsets, rows.frequencies[:, None], cell)
        means = replace(firsts, numbers=firsts.numbers + shifts[first], weights=sizes)
        return cls(means, rows.frequencies @ (offsets - shifts) ** 2, (sizes - 1).clip(min=0).sum())

    @classmethod
    def in_units(cls, source: Source, unit: Floats) -> Self:
        """Of a whole source, in units that can be squared."""
        return source.summarise(lambda rows: cls.of(replace(rows, numbers=rows.numbers / unit)))

    def merge(self, other: Self) -> Self:
        """Past a limit it keeps the groups whose names have the lowest keys, and those whole."""
        both = self.of(self.rows.followed_by(other.rows))
        assert both.rows.groups is not None
        names, groups = both.rows.groups
        keys = keys_of(np.array([zlib.crc32(repr(name).encode()) for name in names.tolist()], np.intp))
        rows = both.rows.take(lowest_keys(keys[groups], both.rows.labels.codes, _KEPT_OF_A_STREAM)).compact()
        n_joined = len(self.rows) + len(other.rows) - len(both.rows)
        squares = self.squares + other.squares + both.squares
        return type(self)(rows, squares, self.freedom + other.freedom + n_joined)

    @property
    def note(self) -> str:
        return (
            f"The tests take as their cases {len(self.rows):,} means, each of one group's rows of one class."
            + " They compare classes within groups." * (self._blocked_design is not None)
        )

    @property
    def error_freedom(self) -> float:
        n_blocks = 1 if self._blocked_design is None else int(_groups(self.rows).max()) + 1
        return len(self.rows) - n_blocks - (len(self.rows.labels.levels) - 1.0)

    @cached_property
    def is_testable(self) -> Mask:
        """Not a column such as the number of a visit, or an age among pairs, in which no two cases differ."""
        means = self.rows.numbers
        effects, errors = self._parts(means, np.ones((len(means), 1)))
        whole = self.squares + ((means - means[0]) ** 2).sum(axis=0)
        return (effects**2).sum(axis=0) + (errors**2).sum(axis=0) > EPSILON * whole

    def explained_odds(self) -> Floats:
        """Each feature's squares between classes over those within."""
        effects, errors = self._parts(self.rows.numbers, self._variances())
        with np.errstate(all="ignore"):
            return np.where(self.is_testable, (effects**2).sum(axis=0) / (errors**2).sum(axis=0), np.nan)

    def eigenvalues(self, columns: Indices) -> Floats:
        """Of W⁻¹B for some testable columns, largest first."""
        if 0 < len(columns) <= self.error_freedom:
            variances = self._variances()[:, columns].mean(axis=1, keepdims=True)
            effects, errors = self._parts(self.rows.numbers[:, columns], variances)
            scale = np.linalg.norm(errors, axis=0) + np.linalg.norm(effects, axis=0)
            _, lengths, axes = np.linalg.svd(errors / scale, full_matrices=False)
            if lengths[-1] > 1e-10:
                roots = np.linalg.svd(effects / scale @ axes.T / lengths, compute_uv=False)
                return roots[: len(self.rows.labels.levels) - 1] ** 2
        raise InputError(f"The groups are too few, or too alike, to test {len(columns):,} features at once.")

    def _variances(self) -> Floats:
        """Of each mean of each feature, scaled to average 1 down each column.

        A mean of m rows varies by between + within / m, and both are estimated by their moments.
        """
        sizes, (classes, codes) = self.rows.frequencies[:, None], self.rows.labels
        errors = self.rows.numbers - _averages(self.rows.numbers, np.ones_like(sizes), codes)
        within = self.squares / max(self.freedom, 1)
        between = (errors**2).sum(axis=0) / max(len(sizes) - len(classes), 1) - within * (1 / sizes).mean()
        variances = between.clip(min=0) + within / sizes
        variances[variances == 0] = 1
        return variances / variances.mean(axis=0)

    @cached_property
    def _blocked_design(self) -> Floats | None:
        """Where most groups hold several classes, an orthonormal basis of class contrasts within groups."""
        (classes, codes), groups = self.rows.labels, _groups(self.rows)
        if (np.bincount(groups) > 1).mean() <= 0.5:
            return None
        indicators = (codes[:, None] == np.arange(1, len(classes))).astype(np.float64)
        contrasts = indicators - _averages(indicators, np.ones((len(codes), 1)), groups)
        basis, lengths, _ = np.linalg.svd(contrasts, full_matrices=False)
        # Some classes may never meet, even by way of others.
        return basis if lengths[-1] > 1e-6 else None

    def _parts(self, means: Floats, variances: Floats) -> tuple[Floats, Floats]:
        """What the classes explain and what is left, by randomised blocks or by weighted least squares."""
        means, basis = means - means[0], self._blocked_design
        if basis is not None:
            within = means - _averages(means, np.ones((len(means), 1)), _groups(self.rows))
            return basis.T @ within, within - basis @ (basis.T @ within)
        fitted = _averages(means, 1 / variances, self.rows.labels.codes)
        overall = _averages(means, 1 / variances, np.zeros(len(means), np.intp))
        return (fitted - overall) / np.sqrt(variances), (means - fitted) / np.sqrt(variances)


def design_effects(source: Source) -> dict[object, float]:
    """For each class, how many rows are worth one case if those of a group are all alike (Kish)."""
    cells = source.summarise(lambda rows: GroupMeans.of(replace(rows, numbers=rows.numbers[:, :0]))).rows
    (classes, codes), sizes = cells.labels, cells.frequencies
    return dict(zip(classes.tolist(), np.bincount(codes, sizes**2) / np.bincount(codes, sizes), strict=True))


def _groups(rows: Rows) -> Indices:
    assert rows.groups is not None
    return rows.groups.codes


def _averages(values: Floats, weights: Floats, sets: Indices) -> Floats:
    """For each row, the weighted mean of its set. The sets are numbered from 0, with none left out."""
    order = np.argsort(sets, kind="stable")
    starts = np.flatnonzero(np.diff(sets[order], prepend=-1))
    means: Floats = np.add.reduceat((weights * values)[order], starts) / np.add.reduceat(
        weights[order], starts
    )
    return means[sets]
