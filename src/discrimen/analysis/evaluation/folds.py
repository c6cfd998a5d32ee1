"""The folds of a validation. `cross_validate` and the report share them, and so give the same figures."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from discrimen.data.arrays import Floats, Indices
from discrimen.data.coded import Coded, encode
from discrimen.data.copies import are_many_copies
from discrimen.data.file_order import warn_about_file_order
from discrimen.data.rows import Rows
from discrimen.data.sample import keys_of
from discrimen.data.splits import N_FOLDS, NEVER, Splits
from discrimen.errors import listing
from discrimen.results.display import rows_text

# More folds keep more of a small table for fitting; a large one can spare a fifth.
_SMALL_CELLS = 20_000


class Fold(NamedTuple):
    fitted: Indices
    judged: Indices
    classes: Indices  # those of the fitted rows, which with time may not be all


@dataclass(frozen=True)
class Folds:
    rows: Rows
    splits: Splits
    has_alike_neighbours: bool

    @classmethod
    def of(cls, rows: Rows, positions: Indices, n_cells: int) -> Self:
        """`rows` are in the order of their `positions` in the file."""
        n_folds = 2 * N_FOLDS if n_cells <= _SMALL_CELLS and rows.time is None else N_FOLDS
        splits = Splits.of(rows, keys_of(np.arange(len(rows))), n_folds)
        splits.require()
        return cls(rows, splits, warn_about_file_order(rows, positions))

    def __iter__(self) -> Iterator[Fold]:
        for fitted, judged in self.splits:
            yield Fold(fitted, judged, np.unique(self.rows.labels.codes[fitted]))

    def priors(self, fold: Fold, weights: Floats, given: Floats | None) -> dict[Any, float]:
        """A fold's own class shares lean against the rows held out of it, so all rows' shares serve.

        With time that would be a look ahead. `weights` say how many rows each one stands for.
        """
        levels, codes = self.rows.labels
        known = slice(None) if self.splits.time is None else fold.fitted
        shares = (np.bincount(codes[known], weights[known]) if given is None else given)[fold.classes]
        return dict(zip(levels[fold.classes].tolist(), (shares / shares.sum()).tolist(), strict=True))

    @property
    def clusters(self) -> Coded | None:
        """The rows that an interval may not take as independent: groups, or else copies if they are many."""
        units = self.splits.units
        if self.rows.groups is None and units is not None and are_many_copies(units):
            return encode(units)
        return self.rows.groups

    @property
    def never_judged(self) -> str:
        """The rows that no fold holds, other than the earliest, in words; or nothing."""
        (levels, codes), time, lost = self.rows.labels, self.splits.time, self.splits.folds == NEVER
        if time is not None:
            lost &= (time >= time[~lost].min()) | ~np.isin(codes, codes[~lost])
        why = (
            "a class would have no rows left to fit"
            if time is None
            else "too few earlier rows have the class"
        )
        which = f"{rows_text(lost.sum())} of {listing(levels[np.unique(codes[lost])])}"
        return f"Never held out, since {why}: {which}. The figures leave them out." if lost.any() else ""
