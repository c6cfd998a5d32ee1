"""The folds of a validation. `cross_validate` and the report share them, and so give the same figures."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from discrimen.errors import listing
from discrimen.results.display import rows_text
from discrimen.rows.arrays import Floats, Indices
from discrimen.rows.coded import Coded, encode
from discrimen.rows.copies import are_many_copies
from discrimen.rows.file_order import warn_about_file_order
from discrimen.rows.rows import Rows
from discrimen.rows.sample import keys_of
from discrimen.rows.splits import N_FOLDS, NEVER, Splits
from discrimen.specification import Additive, Automatic, Specification
from discrimen.table.schema import Schema

# More folds keep more of a small table for fitting; a large one can spare a fifth.
_SMALL_CELLS = 20_000


def as_the_fit_sees(rows: Rows, positions: Indices, features: Schema, specification: Specification) -> Rows:
    """The rows to deal into folds. An identifier that the fit leaves out may hide copies, or name groups."""
    if not isinstance(specification, Automatic | Additive):
        return rows
    from discrimen.auto.screening.identifiers import without_identifiers

    not_identifiers = () if specification.not_identifiers is None else specification.not_identifiers
    return without_identifiers(rows, positions, features, not_identifiers)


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
    def of(cls, rows: Rows, positions: Indices, n_cells: int, n_folds: int | None = None) -> Self:
        """`rows` are in the order of their `positions` in the file."""
        if n_folds is None:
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
        classes, codes = self.rows.labels
        known = slice(None) if self.splits.time is None else fold.fitted
        of_all_classes = np.bincount(codes[known], weights[known]) if given is None else given
        shares = of_all_classes[fold.classes] / of_all_classes[fold.classes].sum()
        return dict(zip(classes[fold.classes].tolist(), shares.tolist(), strict=True))

    @property
    def clusters(self) -> Coded | None:
        """The rows that an interval may not take as independent: groups, or else copies if they are many."""
        units = self.splits.units
        if self.rows.groups is None and units is not None and are_many_copies(units):
            return encode(units)
        return self.rows.groups

    @property
    def never_judged(self) -> str | None:
        """A sentence on the rows that no fold holds, if there are any besides the earliest."""
        classes, codes = self.rows.labels
        time = self.splits.time
        is_judged = self.splits.folds != NEVER
        is_lost = ~is_judged
        why = "a class would have no rows left to fit"
        if time is not None:
            is_lost &= (time >= time[is_judged].min()) | ~np.isin(codes, codes[is_judged])
            why = "too few earlier rows have the class"
        if not is_lost.any():
            return None
        which = f"{rows_text(is_lost.sum())} of {listing(classes[np.unique(codes[is_lost])])}"
        return f"Never held out, since {why}: {which}. The figures leave them out."
