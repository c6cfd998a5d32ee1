"""The user's own spellings of a gap, such as -999, which a model remembers from ``--missing``."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from discrimen.data.cells import Cells
from discrimen.data.coded import MISSING, Coded
from discrimen.data.labels import find_labels


class DeclaredGaps(NamedTuple):
    spellings: tuple[str, ...]
    numbers: tuple[float, ...]  # what those of them that are numbers meant in the training file

    def blank_texts(self, values: NDArray[Any]) -> NDArray[Any]:
        """A numeric column that holds text, with None for these spellings in any letter case."""
        if values.dtype.kind not in "OUT":
            return values
        words = {spelling.strip().lower() for spelling in self.spellings}
        is_gap = [isinstance(cell, str) and cell.strip().lower() in words for cell in values.tolist()]
        return np.where(is_gap, np.array(None), values.astype(object))

    def blank_cells(self, cells: Cells) -> Cells:
        numbers = blank_numbers(cells.numbers, self.numbers, single=cells.numbers.dtype == np.float32)
        return cells._replace(numbers=numbers, categories=tuple(map(self._blank_levels, cells.categories)))

    def _blank_levels(self, column: Coded) -> Coded:
        is_gap = find_labels(column.levels, self.spellings) != MISSING
        return Coded(column.levels, column.recode(np.where(is_gap, MISSING, np.arange(len(is_gap)))))


def blank_numbers(values: NDArray[Any], codes: Sequence[float], single: bool) -> NDArray[Any]:
    """With NaN for the codes. `single` values are or were float32, so the codes are rounded as they were."""
    if not codes:
        return values
    with np.errstate(over="ignore"):
        return np.where(np.isin(values, np.array(codes, np.float32 if single else float)), np.nan, values)
