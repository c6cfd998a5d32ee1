"""A column of labels or category levels, held as small integers."""

from typing import Any, NamedTuple

import numpy as np

from discrimen.errors import InputError, listing
from discrimen.rows.arrays import Indices, Labels

MISSING = -1
RARE = "(rare levels)"  # the level that stands for all those whose names a model does not store
_MISSING_CODE = np.array([MISSING], np.intp)
_FEW = 4096


class Coded(NamedTuple):
    """Row i holds ``levels[codes[i]]``, or nothing where its code is ``MISSING``.

    The levels are distinct and sorted as `numpy.unique` sorts them.
    """

    levels: Labels
    codes: Indices

    def take(self, rows: Any) -> "Coded":
        return Coded(self.levels, self.codes[rows])

    def recode(self, positions: Indices) -> Indices:
        """The codes after level i has moved to ``positions[i]``. Missing stays missing."""
        return np.concatenate([positions, _MISSING_CODE])[self.codes]

    def compact(self) -> "Coded":
        """The same column without the levels that no row holds."""
        used = np.bincount(self.codes + 1, minlength=len(self.levels) + 1)[1:] > 0
        return Coded(self.levels[used], self.recode(np.cumsum(used) - 1))


def encode(values: Labels) -> Coded:
    """Code a one-dimensional array without missing values, sorting only its distinct ones where possible."""
    if values.dtype.kind in "iu" and len(values):
        low = int(values.min())
        high = int(values.max())
        if high - low < len(values) and high <= np.iinfo(np.intp).max:
            return _encode_range(values, low, high)
    if values.dtype.kind == "O":
        position = {level: i for i, level in enumerate(sorted(set(values.tolist())))}
        levels = np.fromiter(position, dtype=object, count=len(position))
        return Coded(levels, np.fromiter(map(position.__getitem__, values), np.intp, len(values)))
    if len(values) > _FEW:
        levels = np.unique(values[:: len(values) // _FEW])
        codes = np.minimum(np.searchsorted(levels, values), len(levels) - 1)
        if np.array_equal(levels[codes], values):
            return Coded(levels, codes)
    return Coded(*np.unique(values, return_inverse=True))


def _encode_range(values: Labels, low: int, high: int) -> Coded:
    offsets = values.astype(np.intp, copy=False)
    if low:
        offsets = offsets - low
    # A sample usually shows every value, which saves a pass.
    present = np.bincount(offsets[:: max(len(offsets) // _FEW, 1)], minlength=high - low + 1) > 0
    if not present.all():
        present = np.bincount(offsets) > 0
    levels = (np.flatnonzero(present) + low).astype(values.dtype)
    return Coded(levels, offsets if present.all() else (np.cumsum(present) - 1)[offsets])


def concatenate(first: Coded, second: Coded) -> Coded:
    levels, mine, theirs = union_levels(first.levels, second.levels)
    return Coded(levels, np.concatenate([first.recode(mine), second.recode(theirs)]))


def union_levels(first: Labels, second: Labels) -> tuple[Labels, Indices, Indices]:
    """The sorted union of two sorted sets of labels, and where the members of each fall in it."""
    if not len(first) or not len(second):
        return first if len(first) else second, np.arange(len(first)), np.arange(len(second))
    if isinstance(first[0], str) != isinstance(second[0], str):
        raise InputError(
            f"The labels mix text and numbers: {listing(first, 3)} and {listing(second, 3)}. "
            "Give labels of one type throughout."
        )
    both = np.concatenate([first, second])
    order = np.argsort(both, kind="stable")  # which merges two sorted runs in one pass
    is_new = np.append(True, both[order[1:]] != both[order[:-1]])
    places = np.empty_like(order)
    places[order] = np.cumsum(is_new) - 1
    return both[order[is_new]], places[: len(first)], places[len(first) :]
