"""Which rows are held out together, and from which rows they may be predicted. The same on every run."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from discrimen.data.arrays import Floats, Indices
from discrimen.data.coded import Coded, encode
from discrimen.data.copies import cases_of
from discrimen.data.rows import Rows
from discrimen.data.sample import Sample
from discrimen.errors import InputError, Option, warn

NEVER = -1
N_FOLDS = 5

# Where groups last through time, a block is judged in this many parts, each by the groups of the others.
_PARTS = 3

_SHORTFALLS: dict[str, tuple[str | Option, ...]] = {
    "groups": (
        "Too few groups can be held out without losing a class. Give rows of two or more groups for each "
        "class, or check that ",
        Option("groups"),
        " names the people or batches.",
    ),
    "time": (
        "No rows can be judged by earlier rows of two or more classes. Give rows of more times, or check "
        "that ",
        Option("time"),
        " says when each row arose.",
    ),
}


@dataclass(frozen=True)
class Splits:
    """Folds that keep copies, near copies and groups together, and that follow time where it is given."""

    folds: Indices  # (n_rows,) the fold in which each row is held out, or `NEVER`
    units: Indices | None = None  # rows of one number are held out together; None if each stands alone
    time: Floats | None = None
    ignored: tuple[str, ...] = ()  # "groups" or "time", where they were given but left nothing to judge

    @classmethod
    def of(cls, rows: Rows, keys: NDArray[np.uint64], n_folds: int = N_FOLDS) -> Self:
        """It never fails, so follow it with `warn` or `require`. In a tiny table all may be `NEVER`."""
        cases, codes = cases_of(rows), rows.labels.codes
        given = [name for name in _SHORTFALLS if getattr(rows, name) is not None]
        for ignored in dict.fromkeys([(), *((name,) for name in given), tuple(given)]):
            units = _units(cases, None if "groups" in ignored else rows.groups)
            splits = cls.deal(codes, keys, n_folds, units, None if "time" in ignored else rows.time)
            if splits.n_folds:
                break
        return replace(splits, ignored=ignored)

    @classmethod
    def deal(
        cls,
        codes: Indices,
        keys: NDArray[np.uint64],
        n_folds: int,
        units: Indices | None = None,
        time: Floats | None = None,
    ) -> Self:
        """Folds for rows of these classes, whose units are known already."""
        if time is None:
            return cls(_stratified(codes, keys, n_folds, units), units)
        return cls(_folds_in_time(codes, keys, n_folds, units, time), units, time)

    def require(self) -> None:
        """Refuse what a fit would make do with, since figures from such folds would mislead."""
        if self.ignored:
            raise InputError(*_SHORTFALLS[self.ignored[0]])
        if not self.n_folds:
            raise InputError("Each class has a single row, or copies of one, so none can be held out.")

    def warn(self) -> None:
        for name in self.ignored:
            warn("The fit ignored ", Option(name), ", so it may be too sure of itself. ", *_SHORTFALLS[name])

    @property
    def n_folds(self) -> int:
        return int(self.folds.max(initial=NEVER)) + 1

    @property
    def is_independent(self) -> bool:
        """Whether any row may be predicted from all the others, as closed forms for leave-one-out do."""
        return self.units is None and self.time is None

    def __iter__(self) -> Iterator[tuple[Indices, Indices]]:
        """For each fold that has rows, the positions of the rows to fit and of the rows to judge.

        The rows to fit have the class of every row to judge. Only with time may they lack another class.
        """
        for fold in np.unique(self.folds[self.folds != NEVER]):
            judged = self.folds == fold
            may_fit = ~judged if self.time is None else self.time < self.time[judged].min()
            if self.time is not None and self.units is not None:
                may_fit &= ~np.isin(self.units, self.units[judged])
            yield np.flatnonzero(may_fit), np.flatnonzero(judged)

    def take(self, rows: Indices) -> Self:
        return replace(
            self,
            folds=self.folds[rows],
            units=None if self.units is None else self.units[rows],
            time=None if self.time is None else self.time[rows],
        )


def split_sample(sample: Sample) -> Iterator[tuple[Rows, Indices, Indices]]:
    """For each fold, the rows to fit, the positions of the rows to judge, and the classes fitted."""
    for fitted, judged in Splits.of(sample.rows, sample.keys):
        yield sample.rows.take(fitted).compact(), judged, np.unique(sample.rows.labels.codes[fitted])


def _units(cases: Indices, groups: Coded | None) -> Indices | None:
    """Groups, joined where they share copies, unless a few shared rows would chain many groups into one."""
    if groups is None:
        return encode(cases).codes if np.bincount(cases).max() > 1 else None
    joined, before = groups.codes, groups.codes[:0]
    while not np.array_equal(joined, before):
        before = joined
        for shared in (cases, groups.codes):
            least = np.full(shared.max() + 1, joined.max())
            np.minimum.at(least, shared, joined)
            joined = least[shared]
    largest = max(np.bincount(groups.codes).max(), len(cases) / N_FOLDS)
    return encode(joined if np.bincount(joined).max() <= largest else groups.codes).codes


def _folds_in_time(
    codes: Indices, keys: NDArray[np.uint64], n_folds: int, units: Indices | None, time: Floats
) -> Indices:
    """Consecutive blocks, less the rows whose class has not been seen in the rows that may predict them."""
    folds = _blocks(codes, time, n_folds)
    if units is not None and any(
        2 * len(fitted) < (time < time[judged].min()).sum() for fitted, judged in Splits(folds, units, time)
    ):
        blocks = _blocks(codes, time, max(2, n_folds // _PARTS))
        parts = _stratified(codes, keys, _PARTS, units)
        folds = np.where((blocks == NEVER) | (parts == NEVER), NEVER, blocks * _PARTS + parts)
    for fitted, judged in list(Splits(folds, units, time)):
        seen = np.unique(codes[fitted])
        can_fit = 2 <= len(seen) < len(fitted)
        folds[judged[~(np.isin(codes[judged], seen) & can_fit)]] = NEVER
    held = folds != NEVER
    folds[held] = np.unique(folds[held], return_inverse=True)[1]
    return folds


def _blocks(codes: Indices, time: Floats, n_blocks: int) -> Indices:
    """Blocks of about equal size that share no time. The earliest rows, two blocks' worth, are only fitted.

    So are any more that it takes to see each class twice, but for classes that come in the last fifth.
    """
    order = np.argsort(time)
    ordered, by_class = time[order], np.argsort(codes[order], kind="stable")
    counts = np.bincount(codes)
    seconds = by_class[(np.cumsum(counts) - counts + 1)[counts > 1]]
    seen_twice = ordered.searchsorted(ordered[seconds], "right")
    first = seen_twice[seen_twice <= 0.8 * len(time)].max(initial=2 * len(time) // (n_blocks + 2))
    starts = np.unique(ordered[np.linspace(first, len(time), n_blocks, endpoint=False).astype(np.intp)])
    return starts[starts > ordered[0]].searchsorted(time, "right") - 1


def _stratified(codes: Indices, keys: NDArray[np.uint64], n_folds: int, groups: Indices | None) -> Indices:
    """Each row's fold, given its class and its random key. Without groups, each row is one.

    Groups are dealt in turn, a class at a time and largest first. A group is `NEVER` held out if that
    would leave a class without rows to fit.
    """
    by_key = np.argsort(keys)
    members = np.arange(len(codes)) if groups is None else encode(groups).codes
    # A group goes with its rarest class. Classes and groups take their turn by their lowest key, so that
    # renaming one changes nothing.
    class_turn, group_turn = (np.unique(of[by_key], return_index=True)[1] for of in (codes, members))
    by_rarity = np.lexsort((class_turn[codes], np.bincount(codes)[codes]))
    group_class = codes[by_rarity[np.unique(members[by_rarity], return_index=True)[1]]]
    dealt = np.lexsort((group_turn, -np.bincount(members), class_turn[group_class]))
    dealt = dealt[~np.isin(dealt, members[_confined(codes, members)])]
    if len(dealt) < 2:
        return np.full(len(codes), NEVER)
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
    return ~np.isin(codes, codes[places != somewhere[codes]])
