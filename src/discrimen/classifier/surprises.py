"""What new rows hold that the training rows did not prepare a model for."""

from collections.abc import Callable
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
# Where under this share of training rows lacked a column, so many new rows that all lack it have lost it.
_SELDOM = 0.2


class Surprises:
    """Let it `see` each batch of a table, and then `warn` once."""

    def __init__(self, classifier: Classifier) -> None:
        self._features, self._ranges = classifier.features, classifier.ranges
        self._n_rows, self._empty = 0, np.ones(self._features.n_columns, bool)
        shares = self._ranges.missing_shares if self._ranges else None
        self._missing_shares = np.zeros(len(self._empty)) if shares is None else shares
        self._n_lost = np.zeros(len(self._empty), np.intp)  # the first rows, which were scored without each
        # Of each column's far values: how many there were, were held at the edge and were taken as missing.
        self._far = np.zeros((3, self._features.n_numeric), np.intp)
        self._first_far: dict[int, tuple[float, str]] = {}

    def see(self, cells: Cells, place: Callable[[int], str] = "row {}".format) -> Cells:
        """The cells to score. A column that was lost on its way to the model is no evidence in them."""
        self._n_rows += len(cells.numbers)
        self._empty &= cells.take(slice(1)).are_empty().all(axis=0)  # The first row usually settles it.
        if self._empty.any():
            numeric, categorical = np.split(self._empty, [cells.numbers.shape[1]])
            suspects = Cells(cells.numbers[:, numeric], tuple(compress(cells.categories, categorical)))
            self._empty[self._empty.copy()] = suspects.are_empty().all(axis=0)
        if self._ranges is not None:
            self._count_far_values(self._ranges, cells.numbers, place)
        if self._n_rows < FEWEST_EMPTY or not self._empty.any():
            return cells
        is_lost = self._empty & (self._missing_shares > 0) & (self._missing_shares < _SELDOM)
        self._n_lost[is_lost] = self._n_rows
        return cells.without(is_lost) if is_lost.any() else cells

    def warn(self, fewest_empty: int = 1) -> None:
        features, names = self._features, self._features.columns
        if far := sorted(j for j in self._first_far if names[j] not in features.unused):
            columns = [f"column {features.list([j])} has {self._describe(j)}" for j in far[:_MOST_NAMED]]
            columns += [f"and {len(far) - _MOST_NAMED:,} more columns"] * (len(far) > _MOST_NAMED)
            warn(
                f"Far outside the training range: {'; '.join(columns)}. "
                "Check for slips, other units and codes for a missing value."
            )
        if self._n_rows >= fewest_empty and (self._empty.any() or self._n_lost.any()):
            self._warn_of_empty_columns()

    def _warn_of_empty_columns(self) -> None:
        names, is_evidence = self._features.columns, self._missing_shares > 0
        if lacking := set(compress(names, self._empty & ~is_evidence)).difference(self._features.unused):
            warn(f"No row has a value in {listing(sorted(lacking))}, so the model did without.")
        if kept := list(compress(names, self._empty & is_evidence & (self._n_lost == 0))):
            warn(f"No row has a value in {listing(kept)}. As in training, that counts as evidence.")
        for j in np.flatnonzero(self._n_lost).tolist():
            rows = "row" if self._empty[j] else f"row of the first {self._n_lost[j]:,}"
            warn(
                f"No {rows} has a value in {names[j]!r}, which training rows seldom lacked, so the model did "
                "without. To keep a missing value there as evidence, score such rows mixed with others."
            )

    def _count_far_values(self, ranges: Ranges, numbers: Floats, place: Callable[[int], str]) -> None:
        far = (numbers < ranges.far_low) | (numbers > ranges.far_high)
        if not far.any():
            return
        rows = np.flatnonzero(far.any(axis=1) & ~np.isinf(numbers).any(axis=1))  # Scoring refuses infinity.
        given = numbers[rows]
        far, used = far[rows] & ~ranges.are_sentinels(given), ranges(Cells(given)).numbers
        is_new = far.any(axis=0) & (self._far[0] == 0)
        self._far += (far & [far, np.abs(used - given) > 0, np.isnan(used)]).sum(axis=1)
        for j in np.flatnonzero(is_new).tolist():
            at = far[:, j].argmax()
            self._first_far[j] = given[at, j], place(int(rows[at]))

    def _describe(self, j: int) -> str:
        (value, where), (count, n_held, n_missing) = self._first_far[j], self._far[:, j].tolist()
        first = value_text(value, self._features.names[j] in self._features.dates)
        fates = [f"{n_held:,} held at its edge"] * bool(n_held)
        fates += [f"{n_missing:,} taken as missing"] * bool(n_missing)
        outcome = f" ({', '.join(fates)})" if fates else ""
        return f"{counted(count, 'value')}, the first {first} in {where}{outcome}"
