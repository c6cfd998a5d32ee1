"""What new rows hold that the training rows did not prepare a model for."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import compress

import numpy as np

from discrimen.classifier.classifier import Classifier
from discrimen.classifier.ranges import Ranges
from discrimen.data.arrays import Floats
from discrimen.data.cells import Cells
from discrimen.errors import counted, listing, warn
from discrimen.results.display import value_text

_MOST_NAMED = 5
FEWEST_EMPTY = 20  # rows, for a call from Python. A few rows may all lack a column by chance.


@dataclass
class _FarValues:
    first: str
    count: int = 0
    n_missing: int = 0
    n_held: int = 0

    def describe(self) -> str:
        fates = [f"{self.n_held:,} held at its edge"] * bool(self.n_held)
        fates += [f"{self.n_missing:,} taken as missing"] * bool(self.n_missing)
        outcome = f" ({', '.join(fates)})" if fates else ""
        return f"{counted(self.count, 'value')}, the first {self.first}{outcome}"


class Surprises:
    """Let it `see` each batch of a table, and then `warn` once."""

    def __init__(self, classifier: Classifier) -> None:
        self._features, self._ranges = classifier.features, classifier.ranges
        self._n_rows, self._empty = 0, np.ones(self._features.n_columns, bool)
        self._far: dict[int, _FarValues] = {}

    def see(self, cells: Cells, place: Callable[[int], str] = "row {}".format) -> None:
        self._n_rows += len(cells.numbers)
        self._empty &= cells.take(slice(1)).are_empty().all(axis=0)  # The first row usually settles it.
        if self._empty.any():
            numeric, categorical = np.split(self._empty, [cells.numbers.shape[1]])
            suspects = Cells(cells.numbers[:, numeric], tuple(compress(cells.categories, categorical)))
            self._empty[self._empty.copy()] = suspects.are_empty().all(axis=0)
        if self._ranges is not None:
            self._count_far_values(self._ranges, cells.numbers, place)

    def warn(self, fewest_empty: int = 1) -> None:
        features = self._features
        if far := sorted(j for j in self._far if features.names[j] not in features.unused):
            columns = [
                f"column {features.list([j])} has {self._far[j].describe()}" for j in far[:_MOST_NAMED]
            ]
            columns += [f"and {len(far) - _MOST_NAMED:,} more columns"] * (len(far) > _MOST_NAMED)
            warn(
                f"Far outside the training range: {'; '.join(columns)}. "
                "Check for slips, other units and codes for a missing value."
            )
        empty = compress(features.columns, self._empty) if self._n_rows >= fewest_empty else ()
        if names := set(empty).difference(features.unused):
            warn(f"No row has a value in {listing(sorted(names))}, so the model did without.")

    def _count_far_values(self, ranges: Ranges, numbers: Floats, place: Callable[[int], str]) -> None:
        far = (numbers < ranges.far_low) | (numbers > ranges.far_high)
        if not far.any():
            return
        rows = np.flatnonzero(far.any(axis=1) & ~np.isinf(numbers).any(axis=1))  # Scoring refuses infinity.
        given = numbers[rows]
        far, used = far[rows] & ~ranges.are_sentinels(given), ranges(Cells(given)).numbers
        for j in np.flatnonzero(far.any(axis=0)).tolist():
            (at,) = np.nonzero(far[:, j])
            is_date = self._features.names[j] in self._features.dates
            first = f"{value_text(given[at[0], j], is_date)} in {place(int(rows[at[0]]))}"
            values = self._far.setdefault(j, _FarValues(first))
            values.count += len(at)
            values.n_missing += int(np.isnan(used[at, j]).sum())
            values.n_held += int((np.abs(used[at, j] - given[at, j]) > 0).sum())
