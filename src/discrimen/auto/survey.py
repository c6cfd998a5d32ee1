"""The first pass over the rows: everything the automatic model needs that merges."""

from dataclasses import dataclass, replace

import numpy as np

from discrimen.auto.categories import LevelCounts
from discrimen.data.cells import check_cells
from discrimen.data.rows import Rows
from discrimen.data.sample import Sample
from discrimen.errors import RowError
from discrimen.gaussian.covariance.moments import Moments


@dataclass(frozen=True)
class Survey:
    tally: Moments  # of no columns: just the classes and their weights
    moments: Moments | None  # None if the rows have gaps
    sample: Sample
    levels: tuple[LevelCounts, ...]
    n_rows: int  # with any weight
    n_incomplete: int

    @classmethod
    def of(cls, rows: Rows, categorical: tuple[str, ...]) -> "Survey":
        try:
            moments, n_incomplete = Moments.of(rows, "per_class"), 0
            tally = moments.without_columns()
        except RowError:
            check_cells(rows.numbers, range(len(rows)), allow_gaps=True)
            moments, n_incomplete = None, int(np.isnan(rows.numbers).any(axis=1).sum())
            tally = Moments.of(replace(rows, numbers=rows.numbers[:, :0]), "diagonal")
        levels = (
            LevelCounts.of(name, column, rows)
            for name, column in zip(categorical, rows.categories, strict=True)
        )
        return cls(
            tally,
            moments,
            Sample.of(rows),
            tuple(levels),
            int(np.count_nonzero(rows.frequencies)),
            n_incomplete,
        )

    def merge(self, other: "Survey") -> "Survey":
        return Survey(
            self.tally.merge(other.tally),
            self.moments.merge(other.moments) if self.moments and other.moments else None,
            self.sample.merge(other.sample),
            tuple(map(LevelCounts.merge, self.levels, other.levels)),
            self.n_rows + other.n_rows,
            self.n_incomplete + other.n_incomplete,
        )
