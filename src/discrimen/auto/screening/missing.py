"""What the missing values of each column mean: evidence, too little to use, or a class never measured."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from discrimen.auto import settings
from discrimen.auto.cases import Cases
from discrimen.errors import listing, warn
from discrimen.rows.arrays import Floats, Indices, Labels, Mask
from discrimen.rows.cells import Cells
from discrimen.rows.coded import Coded
from discrimen.rows.rows import Rows
from discrimen.rows.sample import keys_of
from discrimen.table.schema import Schema

_MOST_WARNINGS = 5


def informative_columns(cells: Cells, cases: Cases) -> Indices:
    """Those whose missing values tell the class, by more than the best of so many columns would by luck."""
    incomplete = np.flatnonzero(cells.are_empty().any(axis=0))
    gains = np.array([cases.association(cells.presence(j), 2) for j in incomplete.tolist()])
    least_gain = settings.LEAST_GAIN + 1 + math.log(max(len(incomplete), 1))
    return incomplete[gains > least_gain]


def scarce_columns(cells: Cells, cases: Cases) -> Mask:
    """(n_numeric,) those with too few values to use. Whether they are filled may still count."""
    judged = cases.evenly(settings.JUDGED_ROWS)
    n_values = (~np.isnan(cells.numbers[judged])).sum(axis=0)
    return n_values < min(settings.FEWEST_VALUES * len(cases.priors), len(judged) / 4)


class _Block(NamedTuple):
    """Columns that the same classes lack."""

    is_lacking: Mask  # (n_classes,)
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

    @classmethod
    def find(cls, cells: Cells, cases: Cases) -> "Unmeasured":
        class_sizes = np.bincount(cases.codes)
        is_empty = cells.are_empty()
        incomplete = np.flatnonzero(is_empty.any(axis=0))
        columns_lacked_by: dict[tuple[bool, ...], list[int]] = {}
        for j in incomplete.tolist():
            n_filled = np.bincount(cases.codes, ~is_empty[:, j])
            is_lacking = n_filled == 0
            if is_lacking.all() or not is_lacking.any():
                continue
            # By chance a class is empty with probability rate^size, and there are many to choose from.
            empty_rate = 1 - n_filled.sum() / (class_sizes[~is_lacking].sum() + 1)
            chance = empty_rate ** class_sizes[is_lacking].sum() * len(class_sizes) * len(incomplete)
            if chance < settings.EMPTY_BY_CHANCE:
                columns_lacked_by.setdefault(tuple(is_lacking.tolist()), []).append(j)

        blocks = []
        for pattern, columns in columns_lacked_by.items():
            is_lacking = np.array(pattern)
            others = np.flatnonzero(~is_lacking[cases.codes])
            donors = others[np.argsort(cases.keys[others])[: settings.QUICK_ROWS]]
            blocks.append(_Block(is_lacking, columns, cells.take(donors)))
        return cls(cases.rows.labels.levels, blocks)

    def report(self, features: Schema) -> list[str]:
        """Warns, and returns notes."""
        notes = [
            f"Column {listing(features.columns[j] for j in block.columns)} is empty throughout class "
            f"{listing(self.classes[block.is_lacking])}, so its values only tell the other classes apart, "
            "and being filled is no evidence."
            for block in self.blocks
        ]
        remedy = "If it will be evidence in new rows too, add a column that says whether it is filled."
        for note in notes[:_MOST_WARNINGS]:
            warn(f"{note} {remedy}")
        return notes

    @property
    def columns(self) -> list[int]:
        return [j for block in self.blocks for j in block.columns]

    def filled(self, cells: Cells, codes: Indices, keys: NDArray[np.uint64]) -> Cells:
        """Columns that the same classes lack are drawn together, so that they keep their correlations."""
        if not self.blocks:
            return cells
        numbers = cells.numbers.astype(np.float64)
        n_numeric = numbers.shape[1]
        categories = [Coded(column.levels, column.codes.copy()) for column in cells.categories]
        for is_lacking, columns, donors in self.blocks:
            rows = np.flatnonzero(is_lacking[codes])
            draws = keys_of(keys[rows].view(np.intp))
            drawn = (draws % np.uint64(len(donors.numbers))).astype(np.intp)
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
        keys = keys_of(rows.start + np.arange(len(rows)))
        return self.filled(Cells(rows.numbers), codes, keys).numbers
