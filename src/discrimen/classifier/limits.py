"""Limits on numeric cells, so that one typo or code cannot decide a row."""

from dataclasses import dataclass

import numpy as np

from discrimen.classifier.parts import Transform
from discrimen.data.arrays import Floats, Indices
from discrimen.data.cells import Cells, check_cells
from discrimen.data.features import Features


@dataclass(frozen=True)
class Limits(Transform):
    """A value past its column's limits is unknown. A marker of "missing" in training, like −999, is a gap."""

    low: Floats  # (n_numeric,)
    high: Floats
    marked_columns: Indices  # (n_markers,)
    markers: Floats

    def __call__(self, cells: Cells) -> Cells:
        numbers = cells.numbers
        outside = (numbers < self.low) | (numbers > self.high)
        if not outside.any():
            return cells
        check_cells(numbers, range(len(numbers)), allow_missing=True)
        numbers = np.where(outside, np.nan, numbers)
        for column, marker in zip(self.marked_columns, self.markers, strict=True):
            outside[:, column] &= cells.numbers[:, column] != marker
        return cells._replace(numbers=numbers).without(np.pad(outside, ((0, 0), (0, len(cells.categories)))))

    def describe(self, features: Features) -> str:
        return "With values far outside the training range taken as unknown"
