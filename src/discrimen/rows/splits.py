"""Which rows are held out together, and from which rows they may be predicted. The same on every run."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Self

import numpy as np
from numpy.typing import NDArray

from discrimen.errors import HoldingOutWarning, InputError, Option, warn
from discrimen.rows.arrays import Floats, Indices, Mask
from discrimen.rows.coded import Coded, encode
from discrimen.rows.copies import cases_of
from discrimen.rows.rows import Rows
from discrimen.rows.sample import Sample

NEVER = -1
N_FOLDS = 5

# Where groups last through time, a block is judged in this many parts, each by the groups of the others.
_N_PARTS = 3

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
        cases = cases_of(rows)
        given = [name for name, value in (("groups", rows.groups), ("time", rows.time)) if value is not None]
        # Ignore as little of what was given as leaves something to judge.
        attempts = [names for n_ignored in range(len(given) + 1) for names in combinations(given, n_ignored)]
        for ignored in attempts:
            groups = None if "groups" in ignored else rows.groups
            time = None if "time" in ignored else rows.time
            splits = cls.deal(rows.labels.codes, keys, n_folds, _units(cases, groups), time)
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
            warn(
                "The fit ignored ",
                Option(name),
                ", so it may be too sure of itself. ",
                *_SHORTFALLS[name],
                kind=HoldingOutWarning,
            )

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
            if self.time is None:
                may_fit = ~judged
            else:
                may_fit = self.time < self.time[judged].min()
                if self.units is not None:
                    may_fit &= ~np.isin(self.units, self.units[judged])
            yield np.flatnonzero(may_fit), np.flatnonzero(judged)

    def fold_weights(
        self, weights: Floats, keys: NDArray[np.uint64], are_counts: bool
    ) -> tuple[Floats, Floats]:
        """Each row's weight in each fit, and in judging that fit: both (n_rows, n_folds).

        A row that counts several independent cases has them dealt among the folds.
        """
        if are_counts and self.is_independent:
            order = np.argsort(keys)
            shares = np.full(N_FOLDS, 1 / N_FOLDS)
            judged = np.empty((len(weights), N_FOLDS))
            judged[order] = np.random.default_rng(0).multinomial(weights[order].astype(int), shares)
            return weights[:, None] - judged, judged
        fitted = np.zeros((len(weights), max(self.n_folds, 1)))
        judged = np.zeros_like(fitted)
        for fold, (training, held_out) in enumerate(self):
            fitted[training, fold] = weights[training]
            judged[held_out, fold] = weights[held_out]
        return fitted, judged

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
        classes = np.unique(sample.rows.labels.codes[fitted])
        yield sample.rows.take(fitted).compact(), judged, classes


def _units(cases: Indices, groups: Coded | None) -> Indices | None:
    """Groups, joined where they share copies, unless a few shared rows would chain many groups into one."""
    if groups is None:
        has_copies = np.bincount(cases).max() > 1
        return encode(cases).codes if has_copies else None

    # Each row takes the least number among its copies, and then in its group, until nothing changes.
    joined = groups.codes
    while True:
        lowered = _least_within(groups.codes, _least_within(cases, joined))
        if np.array_equal(lowered, joined):
            break
        joined = lowered
    most_rows = max(np.bincount(groups.codes).max(), len(cases) / N_FOLDS)
    return encode(joined if np.bincount(joined).max() <= most_rows else groups.codes).codes


def _least_within(sets: Indices, values: Indices) -> Indices:
    """For each row, the least value in its set."""
    least = np.full(sets.max() + 1, values.max())
    np.minimum.at(least, sets, values)
    return least[sets]


def _folds_in_time(
    codes: Indices, keys: NDArray[np.uint64], n_folds: int, units: Indices | None, time: Floats
) -> Indices:
    """Consecutive blocks, less the rows whose class has not been seen in the rows that may predict them."""
    folds = _blocks(codes, time, n_folds)
    if units is not None and _units_last_through_time(Splits(folds, units, time), time):
        blocks = _blocks(codes, time, max(2, n_folds // _N_PARTS))
        parts = _stratified(codes, keys, _N_PARTS, units)
        folds = np.where((blocks == NEVER) | (parts == NEVER), NEVER, blocks * _N_PARTS + parts)
    for fitted, judged in list(Splits(folds, units, time)):
        seen = np.unique(codes[fitted])
        can_fit = 2 <= len(seen) < len(fitted)
        can_judge = np.isin(codes[judged], seen) & can_fit
        folds[judged[~can_judge]] = NEVER
    return _without_empty_folds(folds)


def _units_last_through_time(splits: Splits, time: Floats) -> bool:
    """Whether some block's own units take up over half of the rows before it."""
    for fitted, judged in splits:
        n_earlier = (time < time[judged].min()).sum()
        if 2 * len(fitted) < n_earlier:
            return True
    return False


def _blocks(codes: Indices, time: Floats, n_blocks: int) -> Indices:
    """Blocks of about equal size that share no time. The earliest rows, two blocks' worth, are only fitted.

    So are any more that it takes to see each class twice, but for classes that come in the last fifth.
    """
    n_rows = len(time)
    order = np.argsort(time)
    times = time[order]

    by_class = np.argsort(codes[order], kind="stable")
    counts = np.bincount(codes)
    class_starts = np.cumsum(counts) - counts
    second_rows = by_class[class_starts[counts > 1] + 1]
    rows_to_see_twice = times.searchsorted(times[second_rows], "right")
    is_early = rows_to_see_twice <= 0.8 * n_rows
    n_only_fitted = rows_to_see_twice[is_early].max(initial=2 * n_rows // (n_blocks + 2))

    first_rows = np.linspace(n_only_fitted, n_rows, n_blocks, endpoint=False).astype(np.intp)
    starts = np.unique(times[first_rows])
    starts = starts[starts > times[0]]
    return starts.searchsorted(time, "right") - 1


def _stratified(codes: Indices, keys: NDArray[np.uint64], n_folds: int, groups: Indices | None) -> Indices:
    """Each row's fold, given its class and its random key. Without groups, each row is one.

    Groups are dealt in turn, a class at a time and largest first. A group is `NEVER` held out if that
    would leave a class without rows to fit.
    """
    group_of = np.arange(len(codes)) if groups is None else encode(groups).codes
    # Classes and groups take their turn by their lowest key, so that renaming one changes nothing.
    by_key = np.argsort(keys)
    class_turn = _first_of_each(codes[by_key])
    group_turn = _first_of_each(group_of[by_key])
    # A group goes with its rarest class.
    by_rarity = np.lexsort((class_turn[codes], np.bincount(codes)[codes]))
    group_class = codes[by_rarity[_first_of_each(group_of[by_rarity])]]

    dealt = np.lexsort((group_turn, -np.bincount(group_of), class_turn[group_class]))
    holds_a_whole_class = np.isin(dealt, group_of[_class_lies_in_one(codes, group_of)])
    dealt = dealt[~holds_a_whole_class]
    if len(dealt) < 2:
        return np.full(len(codes), NEVER)
    fold_of_group = np.full(len(group_class), NEVER)
    fold_of_group[dealt] = np.arange(len(dealt)) % n_folds

    # Groups that were dealt with other classes can bring all of one class into one fold. One stays in.
    in_one_fold = _class_lies_in_one(codes, fold_of_group[group_of])
    stranded = by_key[in_one_fold[by_key]]
    one_for_each_class = stranded[_first_of_each(codes[stranded])]
    fold_of_group[group_of[one_for_each_class]] = NEVER
    return _without_empty_folds(fold_of_group)[group_of]


def _first_of_each(values: Indices) -> Indices:
    """Where each distinct value first stands, in order of value."""
    return np.unique(values, return_index=True)[1]


def _class_lies_in_one(codes: Indices, places: Indices) -> Mask:
    """The rows of the classes that lie in a single place."""
    some_place = np.zeros(codes.max() + 1, np.intp)
    some_place[codes] = places
    spread_out = codes[places != some_place[codes]]
    return ~np.isin(codes, spread_out)


def _without_empty_folds(folds: Indices) -> Indices:
    """The same folds, numbered from 0 with no gap."""
    is_held_out = folds != NEVER
    renumbered = folds.copy()
    renumbered[is_held_out] = np.unique(folds[is_held_out], return_inverse=True)[1]
    return renumbered
