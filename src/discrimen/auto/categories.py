"""How often each level of a categorical column occurs in each class, counted over all rows."""

from dataclasses import dataclass

import numpy as np

from discrimen.data.arrays import Floats, Labels
from discrimen.data.coded import MISSING, Coded, union_levels
from discrimen.data.rows import Rows
from discrimen.errors import InputError

MAX_LEVELS = 50_000
_MAX_CELLS = 50_000_000


@dataclass(frozen=True)
class LevelCounts:
    name: str
    classes: Labels
    levels: Labels
    counts: Floats | None  # (n_classes, n_levels); None once a column of identifiers has grown too large
    n_rows: int

    @classmethod
    def of(cls, name: str, column: Coded, rows: Rows) -> "LevelCounts":
        known = (column.codes != MISSING) & (rows.frequencies > 0)
        (levels, codes), classes = column.take(known).compact(), rows.labels.levels
        if _too_large(name, len(classes), len(levels), len(codes)):
            return cls(name, classes[:0], levels[:0], None, 0)
        cells = rows.labels.codes[known] * len(levels) + codes
        counts = np.bincount(cells, rows.frequencies[known], minlength=len(classes) * len(levels))
        return cls(name, classes, levels, counts.astype(float).reshape(len(classes), len(levels)), len(codes))

    def merge(self, other: "LevelCounts") -> "LevelCounts":
        if self.counts is None or other.counts is None:
            return self if self.counts is None else other
        classes, my_classes, their_classes = union_levels(self.classes, other.classes)
        levels, my_levels, their_levels = union_levels(self.levels, other.levels)
        n_rows = self.n_rows + other.n_rows
        if _too_large(self.name, len(classes), len(levels), n_rows):
            return LevelCounts(self.name, classes[:0], levels[:0], None, 0)
        counts = np.zeros((len(classes), len(levels)))
        counts[np.ix_(my_classes, my_levels)] = self.counts
        counts[np.ix_(their_classes, their_levels)] += other.counts
        return LevelCounts(self.name, classes, levels, counts, n_rows)

    @property
    def is_identifier(self) -> bool:
        return self.counts is None or _nearly_unique(len(self.levels), self.n_rows)


def _nearly_unique(n_levels: int, n_rows: int) -> bool:
    return n_levels >= max(8, 0.8 * n_rows)


def _too_large(name: str, n_classes: int, n_levels: int, n_rows: int) -> bool:
    """Identifiers past the limit are no longer counted. Any other column past it is refused."""
    limit = min(MAX_LEVELS, _MAX_CELLS // max(1, n_classes))
    if n_levels > limit and not _nearly_unique(n_levels, n_rows):
        raise InputError(
            f"Column {name!r} has over {limit:,} levels, the limit. Group them or leave the column out."
        )
    return n_levels > limit
