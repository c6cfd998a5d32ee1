"""How often each level of a categorical column occurs in each class."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from discrimen.classifier.parts import Scorer
from discrimen.data.arrays import Floats
from discrimen.data.cells import Cells
from discrimen.data.features import Features


@dataclass(frozen=True)
class Frequencies(Scorer):
    column: int  # among the categorical ones
    log_frequencies: Floats  # (n_levels, n_classes)

    def log_likelihoods(self, cells: Cells) -> Floats:
        return self._with_missing[cells.categories[self.column].codes]

    def describe(self, features: Features) -> Iterator[str]:
        yield f"Frequencies of the levels of {features.categorical[self.column]!r}"

    @cached_property
    def _with_missing(self) -> Floats:
        return np.pad(self.log_frequencies, ((0, 1), (0, 0)))
