"""Dealing rows to the folds of a cross-validation: stratified, by whole groups, and the same on every run."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from discrimen.data.arrays import Floats, Indices
from discrimen.data.coded import Coded
from discrimen.data.rows import Rows
from discrimen.data.sample import Sample
from discrimen.errors import InputError, Option

NEVER = -1
N_FOLDS = 5

# More folds keep more of a small table for fitting; a large one can spare a fifth.
_SMALL_CELLS = 20_000


@dataclass(frozen=True)
class Splits:
    """Which rows are held out together, and from which rows they may be predicted."""

    folds: Indices  # (n_rows,) the fold in which each row is held out, or `NEVER`
    units: Indices | None = None  # rows of one number are held out together; None if each stands alone
    time: Floats | None = None

    @classmethod
    def of(cls, rows: Rows, keys: NDArray[np.uint64], n_folds: int = N_FOLDS) -> "Splits":
        folds = deal_folds(rows.labels.codes, rows.groups, keys, n_folds)
        return cls(folds, rows.groups and rows.groups.codes)

    @property
    def is_independent(self) -> bool:
        """Whether any row may be predicted from all the others, as closed forms for leave-one-out do."""
        return self.units is None and self.time is None

    def __iter__(self) -> Iterator[tuple[Indices, Indices]]:
        """For each fold, the positions of the rows to fit and of the rows to judge."""
        for fold in range(self.folds.max() + 1):
            yield np.flatnonzero(self.folds != fold), np.flatnonzero(self.folds == fold)

    def take(self, rows: Indices) -> "Splits":
        return Splits(*(None if part is None else part[rows] for part in vars(self).values()))  # type: ignore[arg-type]


def folds_to_validate(n_cells: int) -> int:
    return 2 * N_FOLDS if n_cells <= _SMALL_CELLS else N_FOLDS


def split_sample(sample: Sample) -> Iterator[tuple[Rows, Indices]]:
    """For each fold, if any: the other rows, which have every class, and its own rows' positions."""
    rows = sample.rows
    try:
        folds = deal_folds(rows.labels.codes, rows.groups, sample.keys)
    except InputError:
        return
    for fold in range(folds.max() + 1):
        yield rows.take(folds != fold).compact(), np.flatnonzero(folds == fold)


def deal_folds(
    codes: Indices, groups: Coded | None, keys: NDArray[np.uint64], n_folds: int = N_FOLDS
) -> Indices:
    """Each row's fold, given its class and its random key. Without groups, each row is one.

    Groups are dealt in turn, a class at a time and largest first. A group is `NEVER` held out if that
    would leave a class without rows to fit.
    """
    by_key = np.argsort(keys)
    members = np.arange(len(codes)) if groups is None else groups.compact().codes
    # A group goes with its rarest class. Classes and groups take their turn by their lowest key, so that
    # renaming one changes nothing.
    class_turn, group_turn = (np.unique(of[by_key], return_index=True)[1] for of in (codes, members))
    by_rarity = np.lexsort((class_turn[codes], np.bincount(codes)[codes]))
    group_class = codes[by_rarity[np.unique(members[by_rarity], return_index=True)[1]]]
    dealt = np.lexsort((group_turn, -np.bincount(members), class_turn[group_class]))
    dealt = dealt[~np.isin(dealt, members[_confined(codes, members)])]
    if len(dealt) < 2:
        raise _too_few(groups)
    of_group = np.full(len(group_class), NEVER)
    of_group[dealt] = np.arange(len(dealt)) % n_folds
    # Groups that were dealt with other classes can bring all of one class into one fold.
    together = by_key[_confined(codes, of_group[members])[by_key]]
    of_group[members[together[np.unique(codes[together], return_index=True)[1]]]] = NEVER
    held = of_group != NEVER
    of_group[held] = np.unique(of_group[held], return_inverse=True)[1]
    return of_group[members]


def _confined(codes: Indices, places: Indices) -> NDArray[np.bool_]:
    """The rows of the classes that lie in a single place."""
    somewhere = np.zeros(codes.max() + 1, np.intp)
    somewhere[codes] = places
    confined: NDArray[np.bool_] = ~np.isin(codes, codes[places != somewhere[codes]])
    return confined


def _too_few(groups: Coded | None) -> InputError:
    if groups is None:
        return InputError("Each class has a single row, so none can be held out.")
    return InputError(
        "Too few groups can be held out without losing a class. Give rows of two or more groups for each "
        "class, or check that ",
        Option("groups"),
        " names the people or batches.",
    )
