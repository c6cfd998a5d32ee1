"""A scorecard: each column's bins, and the points of each bin."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from discrimen.classifier.codings import OfColumn, look_up
from discrimen.classifier.parts import Scorer
from discrimen.classifier.ranges import Ranges
from discrimen.data.arrays import Floats, Indices, Labels
from discrimen.data.cells import Cells, check_cells
from discrimen.data.coded import MISSING
from discrimen.data.features import Features


class Bins(OfColumn):
    """A coding whose last code is for a missing value. An unknown, such as an unseen level, has none."""

    def __call__(self, cells: Cells) -> Indices:
        codes = self.of_values(cells)
        codes[cells.is_empty(self.column)] = self.n_codes - 1
        if cells.unknown is not None:
            codes[cells.unknown[:, self.column]] = MISSING
        return codes

    def of_values(self, cells: Cells) -> Indices:
        raise NotImplementedError

    def describe(self, features: Features) -> str:
        return f"the bins of {features.columns[self.column]!r}"


@dataclass(frozen=True)
class Intervals(Bins):
    """A value's code is the number of edges that it reaches."""

    edges: Floats  # ascending, and under 256 of them

    @cached_property
    def thresholds(self) -> Floats:
        """The edges, lowered so that 0.7 reaches 0.7 even as a float32, which is a little less."""
        narrow = self.edges.clip(-1e38, 1e38).astype(np.float32)
        is_short = narrow.astype(str).astype(np.float64) == self.edges
        return np.where(is_short & (self.edges % 1 > 0), np.minimum(narrow, self.edges), self.edges)

    def of_values(self, cells: Cells) -> Indices:
        # For so few edges this is several times faster than a binary search.
        reached = np.ascontiguousarray(cells.numbers[:, self.column], np.float64) >= self.thresholds[:, None]
        return reached.view(np.uint8).sum(axis=0, dtype=np.uint8).astype(np.intp)

    @property
    def n_codes(self) -> int:
        return len(self.edges) + 2


@dataclass(frozen=True)
class LevelSets(Bins):
    of_level: Indices  # (n_levels,) the code of each of the model's levels

    def of_values(self, cells: Cells) -> Indices:
        return cells.categories[self.column - cells.numbers.shape[1]].recode(self.of_level)

    @property
    def n_codes(self) -> int:
        return int(self.of_level.max(initial=MISSING)) + 2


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

    def log_likelihoods(self, cells: Cells) -> Floats:
        check_cells(cells.numbers, range(len(cells.numbers)), allow_missing=True)
        return sum(self.terms(cells), np.tile(self.base[:, None], len(cells.numbers)).T)

    def terms(self, cells: Cells) -> Iterator[Floats]:
        """(n_rows, n_classes) for each column on the card."""
        return (look_up(table, bins(cells)) for bins, table in zip(self.bins, self.tables, strict=True))

    def rising(self, features: Features, classes: Labels) -> dict[str, Any]:
        """`monotone` as it was given."""
        return {
            features.names[j]: classes.item(int(self.monotone[j] > 0)) for j in np.flatnonzero(self.monotone)
        }
