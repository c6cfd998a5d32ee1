"""A scorecard: each column's bins, and the points of each bin."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from discrimen.classifier.codings import OfColumn, look_up
from discrimen.classifier.parts import Scorer
from discrimen.classifier.ranges import Ranges
from discrimen.rows.arrays import Floats, Indices, Labels, Mask
from discrimen.rows.cells import Cells, check_cells
from discrimen.rows.coded import MISSING
from discrimen.table.schema import Schema


class Bins(OfColumn):
    """A coding whose last code is for a missing value. An unknown, such as an unseen level, has none."""

    def __call__(self, cells: Cells) -> Indices:
        codes = self.of_values(cells)
        codes[cells.is_empty(self.column)] = self.n_codes - 1
        if cells.unknown is not None:
            codes[cells.unknown[:, self.column]] = MISSING
        return codes

    def of_values(self, cells: Cells) -> Indices:
        """(n_rows,) the codes, which may be anything where a cell is empty."""
        raise NotImplementedError

    def describe(self, features: Schema) -> str:
        return f"the bins of {features.columns[self.column]!r}"


@dataclass(frozen=True)
class Intervals(Bins):
    """A number's code is the count of edges that it reaches. The special values' codes follow those."""

    edges: Floats  # ascending, and under 256 of them
    special: Floats = field(default_factory=lambda: np.empty(0))  # ascending; each has a bin of its own

    @property
    def n_intervals(self) -> int:
        return len(self.edges) + 1

    @property
    def n_codes(self) -> int:
        return self.n_intervals + len(self.special) + 1

    @cached_property
    def thresholds(self) -> Floats:
        """The edges, lowered so that 0.7 reaches 0.7 even as a float32, which is a little less."""
        return np.minimum(self.edges, _as_in_float32(self.edges))

    @cached_property
    def exact_codes(self) -> dict[float, int]:
        """The code of each special value, in both widths. These come before any threshold."""
        codes = range(self.n_intervals, self.n_codes - 1)
        narrow = dict(zip(_as_in_float32(self.special).tolist(), codes, strict=True))
        return narrow | dict(zip(self.special.tolist(), codes, strict=True))

    def are_special(self, values: Floats) -> Mask:
        return np.isin(values, list(self.exact_codes))

    def of_values(self, cells: Cells) -> Indices:
        values = np.ascontiguousarray(cells.numbers[:, self.column], np.float64)
        # For so few edges, counting in bytes is several times faster than a binary search.
        reached = values >= self.thresholds[:, None]
        codes: Indices = reached.view(np.uint8).sum(axis=0, dtype=np.uint8).astype(np.intp)
        for value, code in self.exact_codes.items():
            codes[values == value] = code
        return codes


def _as_in_float32(values: Floats) -> Floats:
    """What each short decimal, such as 0.7, becomes in a float32 column. Other numbers stay as they are."""
    narrow = values.clip(-1e38, 1e38).astype(np.float32)
    reads_back = narrow.astype(str).astype(np.float64) == values
    has_fraction = values % 1 > 0
    return np.where(reads_back & has_fraction, narrow, values)


@dataclass(frozen=True)
class LevelSets(Bins):
    """Each level of a categorical column belongs to one bin."""

    of_level: Indices  # (n_levels,) the code of each of the model's levels

    def of_values(self, cells: Cells) -> Indices:
        n_numeric = cells.numbers.shape[1]
        return cells.categories[self.column - n_numeric].recode(self.of_level)

    @property
    def n_codes(self) -> int:
        n_sets = int(self.of_level.max(initial=-1)) + 1
        return n_sets + 1


@dataclass(frozen=True)
class Points(Scorer):
    """The base plus one entry from each column's table. Each table's mean over the training rows is 0."""

    bins: tuple[Bins, ...]  # of the columns on the card
    tables: tuple[Floats, ...]  # each (n_codes, n_classes)
    counts: tuple[Floats, ...]  # each (n_codes,) the training rows in each bin
    base: Floats  # (n_classes,)
    # What the fit was asked for. 1 where the second class was to rise with a column, -1 the first, or 0.
    monotone: Floats  # (n_numeric,)
    max_features: int | None
    ranges: Ranges | None = None  # only for the warning of far values
    # (n_special, 2) the column and value of each special code that the fit was given, on the card or not
    special: Floats = field(default_factory=lambda: np.empty((0, 2)))

    def log_likelihoods(self, cells: Cells) -> Floats:
        n_rows = len(cells.numbers)
        check_cells(cells.numbers, range(n_rows), allow_missing=True)
        totals = np.empty((n_rows, len(self.base)), order="F")  # as the terms are
        totals[:] = self.base
        for term in self.terms(cells):
            totals += term
        return totals

    def terms(self, cells: Cells) -> Iterator[Floats]:
        """(n_rows, n_classes) for each column on the card."""
        for bins, table in zip(self.bins, self.tables, strict=True):
            yield look_up(table, bins(cells))

    def rising(self, features: Schema, classes: Labels) -> dict[str, Any]:
        """The option `monotone` as it was given: the class that rises with each constrained column."""
        first, last = classes[[0, -1]].tolist()
        return {
            name: last if direction > 0 else first
            for name, direction in zip(features.names, self.monotone, strict=True)
            if direction
        }

    def special_codes(self, features: Schema) -> dict[str, list[float]]:
        """The option `special` as it was given."""
        codes: dict[str, list[float]] = {}
        for column, value in self.special.tolist():
            codes.setdefault(features.names[int(column)], []).append(value)
        return codes
