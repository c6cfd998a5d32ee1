"""What trees split on: numbers as they are, and codes through a table."""

from dataclasses import dataclass

import numpy as np

from discrimen.classifier.codings import Coding, look_up
from discrimen.rows.arrays import Floats, Indices
from discrimen.rows.cells import Cells


@dataclass(frozen=True)
class Encoding:
    """A few numbers for each code, such as how much it favours each class."""

    coding: Coding
    table: Floats  # (n_codes, width)

    def __call__(self, cells: Cells) -> Floats:
        return look_up(self.table, self.coding(cells), np.nan)


@dataclass(frozen=True)
class TreeInputs:
    numeric: Indices
    encodings: tuple[Encoding, ...]

    def __call__(self, cells: Cells) -> Floats:
        """(n_inputs, n_rows), NaN where a row does not tell."""
        encoded = (encoding(cells).T for encoding in self.encodings)
        return np.concatenate([cells.numbers.T[self.numeric], *encoded], dtype=np.float64)

    @property
    def columns(self) -> list[tuple[int, ...]]:
        """For each input, the columns that it comes from."""
        return [
            *((column,) for column in self.numeric.tolist()),
            *(encoding.coding.columns for encoding in self.encodings for _ in encoding.table.T),
        ]
