"""How often each code, such as a level of a column, occurs in each class."""

from dataclasses import dataclass

from discrimen.classifier.codings import Coding, look_up
from discrimen.classifier.parts import Scorer
from discrimen.rows.arrays import Floats
from discrimen.rows.cells import Cells


@dataclass(frozen=True)
class Frequencies(Scorer):
    coding: Coding
    log_frequencies: Floats  # (n_codes, n_classes)

    def log_likelihoods(self, cells: Cells) -> Floats:
        return look_up(self.log_frequencies, self.coding(cells))
