"""The first pass over the rows: what the automatic model and the statistics need that merges."""

from dataclasses import dataclass, replace

import numpy as np

from discrimen.auto import settings
from discrimen.auto.screening.categories import LevelCounts
from discrimen.gaussian.covariance.moments import Moments
from discrimen.kernels.threads import row_blocks
from discrimen.rows.arrays import Floats, Mask, block_rows
from discrimen.rows.cells import check_cells
from discrimen.rows.limits import check_size
from discrimen.rows.rows import Rows
from discrimen.rows.sample import Sample, SampleSize


@dataclass(frozen=True)
class Survey:
    totals: Moments  # of no columns: just the classes and their weights
    sample: Sample
    levels: tuple[LevelCounts, ...]
    lowest: Floats  # (n_numeric,) NaN for an empty column
    highest: Floats
    has_missing: Mask  # (n_numeric,)
    n_incomplete: int

    @classmethod
    def of(cls, rows: Rows, categorical: tuple[str, ...], size: SampleSize | None = None) -> "Survey":
        """The sample is as large as a fit wants, unless a `size` is given."""
        numbers = rows.numbers
        check_size(len(rows.labels.levels), numbers.shape[1])
        if rows.weights is not None and not rows.weights.all():
            check_cells(numbers, range(len(rows)), allow_missing=True)
            numbers = numbers[rows.weights > 0]
        lowest, highest, has_missing, n_incomplete = _extremes(numbers)
        if np.isinf(lowest).any() or np.isinf(highest).any():
            check_cells(rows.numbers, range(len(rows)), allow_missing=True)
        size = size or _sample_size(numbers.shape[1] + len(categorical))
        columns = zip(categorical, rows.categories, strict=True)
        return cls(
            Moments.of(replace(rows, numbers=rows.numbers[:, :0]), "diagonal"),
            Sample.of(rows, size),
            tuple(LevelCounts.of(name, column, rows) for name, column in columns),
            lowest,
            highest,
            has_missing,
            n_incomplete,
        )

    def merge(self, other: "Survey") -> "Survey":
        return Survey(
            self.totals.merge(other.totals),
            self.sample.merge(other.sample),
            tuple(map(LevelCounts.merge, self.levels, other.levels)),
            np.fmin(self.lowest, other.lowest),
            np.fmax(self.highest, other.highest),
            self.has_missing | other.has_missing,
            self.n_incomplete + other.n_incomplete,
        )


def _sample_size(n_columns: int) -> SampleSize:
    at_random = min(settings.SAMPLED_CELLS // max(1, n_columns), settings.SAMPLED_ROWS)
    evenly = max(settings.QUICK_ROWS, min(at_random, settings.JUDGED_ROWS))
    return SampleSize(at_random, evenly)


def _extremes(numbers: Floats) -> tuple[Floats, Floats, Mask, int]:
    """Each column's least and greatest value and whether it lacks any, and how many rows lack one."""
    lowest = np.full(numbers.shape[1], np.nan)
    highest = np.full(numbers.shape[1], np.nan)
    has_missing = np.zeros(numbers.shape[1], bool)
    n_incomplete = 0
    for block in row_blocks(len(numbers), block_rows(numbers.shape[1])):
        columns = np.ascontiguousarray(numbers[block].T, np.float64)  # NumPy reduces long runs far faster
        lowest = np.fmin(lowest, np.fmin.reduce(columns, 1))
        highest = np.fmax(highest, np.fmax.reduce(columns, 1))
        is_missing = np.isnan(columns)
        has_missing |= is_missing.any(axis=1)
        n_incomplete += int(is_missing.any(axis=0).sum())
    return lowest, highest, has_missing, n_incomplete
