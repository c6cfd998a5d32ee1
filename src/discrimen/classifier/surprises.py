"""Warnings of what new rows hold that the training rows did not prepare a model for.

They only describe. A row's answer never depends on the rows that come with it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import compress

import numpy as np

from discrimen.classifier.classifier import Classifier
from discrimen.classifier.ranges import Ranges
from discrimen.errors import Option, as_flag_value, counted, listing, warn
from discrimen.results.display import value_text
from discrimen.rows.arrays import Floats
from discrimen.rows.cells import Cells

FEWEST_EMPTY = 20  # rows, for a call from Python. A few rows may all lack a column by chance.
_MOST_NAMED = 5


@dataclass
class _FarValues:
    """Those of one column."""

    first: float
    first_place: str
    count: int = 0
    n_held: int = 0  # at the edge of the range
    n_missing: int = 0  # taken for codes


class Surprises:
    """Let it `see` each batch of a table, and then `warn` once."""

    def __init__(self, classifier: Classifier) -> None:
        self._features = classifier.features
        self._ranges = classifier.ranges
        self._n_rows = 0
        self._is_empty = np.ones(self._features.n_columns, bool)
        self._far: dict[int, _FarValues] = {}

    def see(self, cells: Cells, place: Callable[[int], str] = "row {}".format) -> None:
        self._n_rows += len(cells.numbers)
        self._find_empty_columns(cells)
        if self._ranges is not None:
            self._count_far_values(self._ranges, cells.numbers, place)

    def warn(self, fewest_empty: int = 1) -> None:
        """Empty columns are named only if there were at least `fewest_empty` rows."""
        self._warn_of_far_values()
        if self._n_rows >= fewest_empty and self._is_empty.any():
            self._warn_of_empty_columns()

    def _find_empty_columns(self, cells: Cells) -> None:
        # The first row usually settles it.
        self._is_empty &= cells.take(slice(1)).are_empty().all(axis=0)
        if self._is_empty.any():
            numeric, categorical = np.split(self._is_empty, [cells.numbers.shape[1]])
            suspects = Cells(cells.numbers[:, numeric], tuple(compress(cells.categories, categorical)))
            empty_so_far = np.flatnonzero(self._is_empty)
            self._is_empty[empty_so_far] = suspects.are_empty().all(axis=0)

    def _warn_of_empty_columns(self) -> None:
        names = self._features.columns
        is_empty = self._is_empty & ~np.isin(names, self._features.unused)
        shares = None if self._ranges is None else self._ranges.missing_shares
        is_evidence = np.zeros(len(names), bool) if shares is None else shares > 0
        if lacking := sorted(compress(names, is_empty & ~is_evidence)):
            warn(f"No row has a value in {listing(lacking)}, so the model did without.")
        for name in compress(names, is_empty & is_evidence):
            warn(
                f"No row has a value in {name!r}. As in training, that counts as evidence. "
                "If the column was lost on its way here, score with ",
                Option("unknown", as_flag_value([name]), python=f"model.with_unknown([{name!r}])"),
                ".",
            )

    def _count_far_values(self, ranges: Ranges, numbers: Floats, place: Callable[[int], str]) -> None:
        is_far = (numbers < ranges.far_low) | (numbers > ranges.far_high)
        if not is_far.any():
            return
        # Scoring will refuse a row with infinity.
        rows = np.flatnonzero(is_far.any(axis=1) & ~np.isinf(numbers).any(axis=1))
        given = numbers[rows]
        is_far = is_far[rows] & ~ranges.are_sentinels(given)
        used = ranges(Cells(given)).numbers
        for column in np.flatnonzero(is_far.any(axis=0)).tolist():
            at = np.flatnonzero(is_far[:, column])
            if column not in self._far:
                self._far[column] = _FarValues(given[at[0], column], place(int(rows[at[0]])))
            far = self._far[column]
            far.count += len(at)
            far.n_held += int((np.abs(used[at, column] - given[at, column]) > 0).sum())
            far.n_missing += int(np.isnan(used[at, column]).sum())

    def _warn_of_far_values(self) -> None:
        features = self._features
        columns = sorted(column for column in self._far if features.names[column] not in features.unused)
        if not columns:
            return
        phrases = [self._describe(column) for column in columns[:_MOST_NAMED]]
        if len(columns) > _MOST_NAMED:
            phrases.append(f"and {len(columns) - _MOST_NAMED:,} more columns")
        warn(
            f"Far outside the training range: {'; '.join(phrases)}. "
            "Check for slips, other units and codes for a missing value."
        )

    def _describe(self, column: int) -> str:
        features = self._features
        far = self._far[column]
        first = value_text(far.first, features.names[column] in features.dates)
        phrase = (
            f"column {features.list([column])} has {counted(far.count, 'value')}, "
            f"the first {first} in {far.first_place}"
        )
        outcomes = []
        if far.n_held:
            outcomes.append(f"{far.n_held:,} held at its edge")
        if far.n_missing:
            outcomes.append(f"{far.n_missing:,} taken as missing")
        return f"{phrase} ({', '.join(outcomes)})" if outcomes else phrase
