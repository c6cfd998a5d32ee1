"""The range of each numeric column in training, and what becomes of a value outside it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from discrimen.classifier.parts import Transform
from discrimen.rows.arrays import Floats, Indices, Mask
from discrimen.rows.cells import Cells, check_cells

LARGEST = float(np.finfo(np.float64).max)
# What people write for a missing value. Far from the data, these are evidently no measurements.
CODES = np.outer(
    [1, -1],
    [9, 99.9, 999.9, 9999.9, 777, 7777, 888, 8888, 998, 9998, *(10**digits - 1 for digits in range(2, 13))],
).ravel()
# A value is far from the data past a gap of this many times their span.
VOID = 3.0


@dataclass(frozen=True)
class Ranges(Transform):
    """A value past its column's range is held at the edge. A sentinel, like −999, is a missing value."""

    low: Floats  # (n_numeric,) the edges
    high: Floats
    far_low: Floats  # (n_numeric,) past these, a new value gets a warning
    far_high: Floats
    sentinel_columns: Indices  # (n_sentinels,) with those that training met, which get no warning
    sentinels: Floats
    always_filled: Indices  # columns with sentinels and no empty cell in training. There, one is unknown.
    clips: bool = True  # If not, a value past an edge is unknown, as in training and in format 2.
    # (n_columns,) the share of training rows that lacked each, where that is evidence; otherwise 0
    missing_shares: Floats | None = None

    @classmethod
    def between(cls, low: Floats, high: Floats) -> "Ranges":
        """With no sentinels, and no margin before the warning."""
        none = np.empty(0, np.intp)
        return cls(low, high, low, high, none, np.empty(0), none)

    def __call__(self, cells: Cells) -> Cells:
        numbers = cells.numbers
        n_rows, n_numeric = numbers.shape
        is_outside = (numbers < self.low) | (numbers > self.high)
        is_missing = self.are_sentinels(numbers)
        is_newly_empty = np.isnan(numbers[:, self.always_filled])
        if not (is_outside.any() or is_missing.any() or is_newly_empty.any()):
            return cells
        check_cells(numbers, range(n_rows), allow_missing=True)

        is_unknown = np.zeros((n_rows, n_numeric + len(cells.categories)), bool)
        if self.clips:
            is_missing |= self.are_codes(numbers)
            numbers = np.clip(numbers, self.low, self.high)
        else:
            is_unknown[:, :n_numeric] = is_outside & ~is_missing
        is_unknown[:, self.always_filled] |= is_newly_empty
        if is_missing.any():
            numbers = np.where(is_missing, np.nan, numbers)
        cells = cells._replace(numbers=numbers)
        return cells.without(is_unknown) if is_unknown.any() else cells

    def are_sentinels(self, numbers: Floats) -> Mask:
        """The cells that hold a value which stood for a missing one in training."""
        found = np.zeros(numbers.shape, bool)
        for column, sentinel in zip(self.sentinel_columns, self.sentinels, strict=True):
            found[:, column] |= numbers[:, column] == numbers.dtype.type(sentinel)
        return found

    def are_codes(self, numbers: Floats) -> Mask:
        """The cells that hold one of `CODES`, far from the training values."""
        low, high = self.void_ends
        found: Mask = (numbers < low) | (numbers > high)
        if found.any():
            with np.errstate(over="ignore"):  # A code matches at either width.
                found[found] = np.isin(numbers[found].astype(np.float32), CODES.astype(np.float32))
        return found

    @cached_property
    def void_ends(self) -> tuple[Floats, Floats]:
        """For each column, the values below and above which a code is no measurement."""
        with np.errstate(over="ignore"):
            void = VOID * (self.high - self.low)
            return np.minimum(self.low - void, self.far_low), np.maximum(self.high + void, self.far_high)
