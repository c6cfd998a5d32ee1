"""What the missing values of each column mean: evidence, too little to use, or a class never measured."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from discrimen.auto import settings
from discrimen.auto.cases import Cases
from discrimen.data.arrays import Floats, Indices, Labels, Mask
from discrimen.data.cells import Cells
from discrimen.data.coded import Coded
from discrimen.data.features import Features
from discrimen.data.rows import Rows
from discrimen.data.sample import keys_of
from discrimen.errors import listing, warn


def informative_columns(cells: Cells, cases: Cases) -> Indices:
    """Those whose missing values tell the class, by more than the best of so many columns would by luck."""
    columns = np.flatnonzero(cells.are_empty().any(axis=0))
    needed = settings.LEAST_GAIN + 1 + math.log(max(len(columns), 1))
    return columns[np.array([cases.association(cells.presence(j), 2) for j in columns.tolist()]) > needed]


def scarce_columns(cells: Cells, cases: Cases) -> Mask:
    """(n_numeric,) those with too few values to use. Whether they are filled may still count."""
    judged = cases.evenly(settings.JUDGED_ROWS)
    n_values = (~np.isnan(cells.numbers[judged])).sum(axis=0)
    return n_values < min(settings.FEWEST_VALUES * len(cases.priors), len(judged) / 4)


class _Block(NamedTuple):
    lacking: Mask  # (n_classes,)
    columns: list[int]
    donors: Cells  # some cases of the other classes


@dataclass(frozen=True)
class Unmeasured:
    """Columns that are empty throughout some classes, which comes from how the data was collected.

    Those cells are filled with draws from the other classes. The values then tell those others apart, and
    being filled tells nothing.
    """

    classes: Labels
    blocks: list[_Block]
    notes: list[str]

    @classmethod
    def find(cls, cells: Cells, cases: Cases, features: Features) -> "Unmeasured":
        sizes, empty, classes = np.bincount(cases.codes), cells.are_empty(), cases.rows.labels.levels
        incomplete, found = np.flatnonzero(empty.any(axis=0)), dict[bytes, list[int]]()
        for j in incomplete.tolist():
            present = np.bincount(cases.codes, ~empty[:, j])
            if (lacking := present == 0).any() and not lacking.all():
                rate = 1 - present.sum() / (sizes[~lacking].sum() + 1)
                # By chance a class is empty with probability rate^size, and there are many to choose from.
                if rate ** sizes[lacking].sum() * len(sizes) * len(incomplete) < 0.01:
                    found.setdefault(lacking.tobytes(), []).append(j)
        blocks, notes = [], []
        for pattern, columns in found.items():
            lacking = np.frombuffer(pattern, bool)
            others = np.flatnonzero(~lacking[cases.codes])
            donors = others[np.argsort(cases.keys[others])[: settings.QUICK_ROWS]]
            blocks.append(_Block(lacking, columns, cells.take(donors)))
            notes.append(
                f"Column {listing(features.columns[j] for j in columns)} is empty throughout class "
                f"{listing(classes[lacking])}, so its values only tell the other classes apart, and being "
                "filled is no evidence."
            )
        for note in notes[:5]:
            warn(
                f"{note} If it will be evidence in new rows too, add a column that says whether it is filled."
            )
        return cls(classes, blocks, notes)

    @property
    def columns(self) -> list[int]:
        return [j for block in self.blocks for j in block.columns]

    def filled(self, cells: Cells, codes: Indices, keys: NDArray[np.uint64]) -> Cells:
        """Columns that the same classes lack are drawn together, so that they keep their correlations."""
        if not self.blocks:
            return cells
        numbers, n_numeric = cells.numbers.astype(np.float64), cells.numbers.shape[1]
        categories = [Coded(levels, column.copy()) for levels, column in cells.categories]
        for lacking, columns, donors in self.blocks:
            rows = np.flatnonzero(lacking[codes])
            drawn = (keys_of(keys[rows].view(np.intp)) % np.uint64(len(donors.numbers))).astype(np.intp)
            for j in columns:
                if j < n_numeric:
                    numbers[rows, j] = donors.numbers[drawn, j]
                elif categories:
                    categories[j - n_numeric].codes[rows] = donors.categories[j - n_numeric].codes[drawn]
        return cells._replace(numbers=numbers, categories=tuple(categories))

    def filled_rows(self, rows: Rows) -> Floats:
        """The numbers of a chunk of the source."""
        if not self.blocks:
            return rows.numbers
        # A class of weight 0 is none of the model's, and its rows count for nothing.
        codes = rows.labels.recode(np.searchsorted(self.classes[:-1], rows.labels.levels))
        return self.filled(Cells(rows.numbers), codes, keys_of(rows.start + np.arange(len(rows)))).numbers
