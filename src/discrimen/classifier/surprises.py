"""What new rows hold that the training rows did not prepare a model for."""

from collections.abc import Callable
from itertools import compress

import numpy as np

from discrimen.classifier.classifier import Classifier
from discrimen.data.cells import Cells
from discrimen.errors import counted, listing, warn

_MOST_NAMED = 5


class Surprises:
    """Let it `see` each batch of a table, and then `warn` once."""

    def __init__(self, classifier: Classifier) -> None:
        self._features, self._ranges = classifier.features, classifier.ranges
        self._n_rows, self._empty = 0, np.ones(self._features.n_columns, bool)
        self._far: dict[int, tuple[int, int, str]] = {}  # by column: values, codes among them, and the first

    def see(self, cells: Cells, place: Callable[[int], str] = "row {}".format) -> None:
        self._n_rows += len(cells.numbers)
        for rows in (slice(1), slice(None)):  # The first row usually settles it.
            if self._empty.any():
                self._empty &= cells.take(rows).are_empty().all(axis=0)
        if (ranges := self._ranges) is None:
            return
        far = (cells.numbers < ranges.far_low) | (cells.numbers > ranges.far_high)
        if far.any():
            far &= ~ranges.are_sentinels(cells.numbers) & np.isfinite(cells.numbers)
            codes = ranges.are_codes(cells.numbers) if ranges.clips else far
            for j in np.flatnonzero(far.any(axis=0)).tolist():
                row = int(far[:, j].argmax())
                n_far, n_codes, first = self._far.get(
                    j, (0, 0, f"{cells.numbers[row, j]:.6g} in {place(row)}")
                )
                self._far[j] = n_far + far[:, j].sum(), n_codes + (codes & far)[:, j].sum(), first

    def warn(self, fewest_empty: int = 1) -> None:
        features = self._features
        if far := [(j, *found) for j, found in self._far.items() if features.names[j] not in features.unused]:
            columns = (
                f"column {features.list([j])} has {counted(n_far, 'value')}, the first {first}"
                + f" ({n_codes:,} taken as missing)" * bool(n_codes)
                for j, n_far, n_codes, first in sorted(far)[:_MOST_NAMED]
            )
            more = f"; and {len(far) - _MOST_NAMED:,} more columns" * (len(far) > _MOST_NAMED)
            held = (
                any(n_far > n_codes for _, n_far, n_codes, _ in far) and self._ranges and self._ranges.clips
            )
            warn(
                f"Far outside the training range: {'; '.join(columns)}{more}. "
                + "The model holds such a value at the edge of the range. " * bool(held)
                + "Check them for slips, other units and codes for a missing value."
            )
        if self._n_rows >= fewest_empty and self._empty.any():
            names = set(compress(features.columns, self._empty)).difference(features.unused)
            if names:
                warn(f"No row has a value in {listing(sorted(names))}, so the model did without.")
