"""Rounding that hides a cell's value, and that a change of units leaves alone.

A column's least and greatest values are each one row's cell, so a model may not store them. Rounding to a few
digits would hide them, but would give one model in metres and another in feet. So values are rounded to a
grid that the column itself lays out.
"""

from typing import NamedTuple

import numpy as np

from discrimen.auto import settings
from discrimen.classifier.ranges import LARGEST
from discrimen.rows.arrays import Floats


class Grid(NamedTuple):
    """For each column, even steps from its mean, four to a mean absolute deviation."""

    mean: Floats  # (n_columns,)
    deviation: Floats  # (n_columns,) 0 for a constant or empty column, whose values stay as they are

    @classmethod
    def of(cls, numbers: Floats) -> "Grid":
        """From (n_rows, n_columns) numbers, of which any may be NaN."""
        n_values = np.maximum((~np.isnan(numbers)).sum(axis=0), 1)
        shares = numbers / n_values  # Dividing first keeps the sums from overflowing.
        mean = np.nansum(shares, axis=0)
        return cls(mean, np.nansum(np.abs(shares - mean / n_values), axis=0))

    def above(self, values: Floats) -> Floats:
        """The next point of each column's grid that is greater than its value."""
        step = self.deviation / settings.STEPS_PER_DEVIATION
        with np.errstate(all="ignore"):
            # A value that is on the grid must move on whichever way its last digit was rounded.
            n_steps = np.floor((values - self.mean) / step + 1e-6) + 1
            points = np.clip(self.mean + n_steps * step, values, LARGEST)
        return np.where(step > 0, points, values)

    def below(self, values: Floats) -> Floats:
        """The next point of each column's grid that is less than its value."""
        return -Grid(-self.mean, self.deviation).above(-values)
