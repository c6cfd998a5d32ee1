"""How often each level of a column, or a gap in it, occurs in each class."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from discrimen.classifier.parts import Scorer
from discrimen.data.arrays import Floats, Indices
from discrimen.data.cells import Cells
from discrimen.data.features import Features


@dataclass(frozen=True)
class Frequencies(Scorer):
    column: int  # among the categorical ones
    log_frequencies: Floats  # (n_levels, n_classes)

    def log_likelihoods(self, cells: Cells) -> Floats:
        return _look_up(self.log_frequencies, cells.categories[self.column].codes)

    def describe(self, features: Features) -> Iterator[str]:
        yield f"Frequencies of the levels of {features.categorical[self.column]!r}"


@dataclass(frozen=True)
class GapFrequencies(Scorer):
    column: int  # among all, with the numeric ones first
    log_frequencies: Floats  # (2, n_classes) of a value, and of a gap

    def log_likelihoods(self, cells: Cells) -> Floats:
        return _look_up(self.log_frequencies, cells.presence(self.column))

    def describe(self, features: Features) -> Iterator[str]:
        yield f"Frequencies of a gap in {features.columns[self.column]!r}"


def _look_up(table: Floats, codes: Indices) -> Floats:
    """``MISSING`` wraps round to the zeros."""
    return np.concatenate([table, np.zeros((1, table.shape[1]))]).T.take(codes, axis=1, mode="wrap").T
