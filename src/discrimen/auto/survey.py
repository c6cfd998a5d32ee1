"""The first pass over the rows: everything the automatic model needs that merges."""

from dataclasses import dataclass, replace

import numpy as np

from discrimen.auto import settings
from discrimen.auto.screening.categories import LevelCounts
from discrimen.data.arrays import Floats, block_rows
from discrimen.data.cells import check_cells
from discrimen.data.limits import check_size
from discrimen.data.rows import Rows
from discrimen.data.sample import Sample, SampleSize
from discrimen.gaussian.covariance.moments import Moments
from discrimen.kernels.threads import row_blocks


@dataclass(frozen=True)
class Survey:
    tally: Moments  # of no columns: just the classes and their weights
    sample: Sample
    levels: tuple[LevelCounts, ...]
    lowest: Floats  # (n_numeric,) NaN for an empty column
    highest: Floats
    n_incomplete: int

    @classmethod
    def of(cls, rows: Rows, categorical: tuple[str, ...]) -> "Survey":
        numbers = rows.numbers
        check_size(len(rows.labels.levels), numbers.shape[1])
        if rows.weights is not None and not rows.weights.all():
            check_cells(numbers, range(len(rows)), allow_missing=True)
            numbers = numbers[rows.weights > 0]
        lowest, highest, n_incomplete = _extremes(numbers)
        if np.isinf(lowest).any() or np.isinf(highest).any():
            check_cells(rows.numbers, range(len(rows)), allow_missing=True)
        n_sampled = min(
            settings.SAMPLED_CELLS // max(1, numbers.shape[1] + len(categorical)), settings.SAMPLED_ROWS
        )
        columns = zip(categorical, rows.categories, strict=True)
        return cls(
            Moments.of(replace(rows, numbers=rows.numbers[:, :0]), "diagonal"),
            Sample.of(
                rows, SampleSize(n_sampled, max(settings.QUICK_ROWS, min(n_sampled, settings.JUDGED_ROWS)))
            ),
            tuple(LevelCounts.of(name, column, rows) for name, column in columns),
            lowest,
            highest,
            n_incomplete,
        )

    def merge(self, other: "Survey") -> "Survey":
        return Survey(
            self.tally.merge(other.tally),
            self.sample.merge(other.sample),
            tuple(map(LevelCounts.merge, self.levels, other.levels)),
            np.fmin(self.lowest, other.lowest),
            np.fmax(self.highest, other.highest),
            self.n_incomplete + other.n_incomplete,
        )


def _extremes(numbers: Floats) -> tuple[Floats, Floats, int]:
    """Each column's least and greatest value, and the number of rows with gaps."""
    lowest, highest = np.full((2, numbers.shape[1]), np.nan)
    n_incomplete = 0
    for block in row_blocks(len(numbers), block_rows(numbers.shape[1])):
        columns = np.ascontiguousarray(numbers[block].T, np.float64)  # NumPy reduces long runs far faster
        lowest, highest = (
            np.fmin(lowest, np.fmin.reduce(columns, 1)),
            np.fmax(highest, np.fmax.reduce(columns, 1)),
        )
        n_incomplete += int(np.isnan(columns).any(axis=0).sum())
    return lowest, highest, n_incomplete
