"""Which levels a model may store.

A column of many levels may hold names or addresses. It keeps only the levels that five cases share. The rest
become the one level `RARE`, which then stands for any name that the model does not list.
"""

import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from discrimen.auto import settings
from discrimen.auto.cases import Cases
from discrimen.auto.screening.categories import LevelCounts
from discrimen.rows.arrays import Floats, Indices, Labels, Mask
from discrimen.rows.coded import MISSING, RARE, Coded
from discrimen.rows.copies import are_many_copies, fingerprints
from discrimen.rows.rows import Rows, Source


@dataclass(frozen=True)
class StoredLevels:
    """The levels that a model keeps of one column."""

    levels: Labels
    counts: Floats | None  # (n_classes, n_levels) over the source, if every level could be counted
    classes: Labels  # of those counts
    is_pooled: bool  # whether the column had levels that are not among these

    @classmethod
    def none(cls, counted: LevelCounts) -> "StoredLevels":
        """For free text, which is read by its words."""
        return cls(counted.levels[:0], None, counted.classes, is_pooled=False)

    @property
    def totals(self) -> Floats:
        """(n_levels,) the rows with each, for typicality. Without counts no level is to seem rare."""
        return np.ones(len(self.levels)) if self.counts is None else self.counts.sum(axis=0)


def stored_levels(
    counted: Mapping[int, LevelCounts], cases: Cases, source: Source
) -> dict[int, StoredLevels]:
    """For some categorical columns, by their positions in the rows of `cases` and of `source` alike."""
    n_cases = {}
    for j, column in counted.items():
        if len(column.levels) > settings.FEW_LEVELS or not column.is_whole:
            n_cases[j] = cases.count_cases(
                _codes_among(cases.rows.categories[j], column.levels), len(column.levels)
            )
    for j, in_source in _cases_in_source(counted, n_cases, cases, source).items():
        n_cases[j] = np.maximum(n_cases[j], in_source)

    stored = {}
    for j, column in counted.items():
        is_common = n_cases[j] >= settings.FEWEST_SHARING if j in n_cases else None
        if is_common is None or (is_common.all() and column.is_whole):
            stored[j] = StoredLevels(column.levels, column.counts, column.classes, is_pooled=False)
        else:
            stored[j] = _pooled(column, is_common, cases.rows.categories[j], cases)
    return stored


def _pooled(counted: LevelCounts, is_common: Mask, sampled: Coded, cases: Cases) -> StoredLevels:
    """The common levels, and `RARE` if enough cases share it. If not, those few rows count as unknown."""
    is_common = is_common & (counted.levels != RARE)
    levels = counted.levels[is_common].astype(object)
    all_counts = counted.counts if counted.is_whole else None
    counts = None if all_counts is None else all_counts[:, is_common]

    is_rare = (sampled.codes != MISSING) & (_codes_among(sampled, levels) == MISSING)
    if cases.count_among(is_rare) >= settings.FEWEST_SHARING:
        place = int(np.searchsorted(levels, RARE))
        levels = np.insert(levels, place, RARE)
        if all_counts is not None and counts is not None:
            counts = np.insert(counts, place, all_counts[:, ~is_common].sum(axis=1), axis=1)
    return StoredLevels(levels, counts, counted.classes, is_pooled=True)


def _codes_among(column: Coded, levels: Labels) -> Indices:
    """Each row's position among some other levels, or ``MISSING``."""
    position = {level: i for i, level in enumerate(levels.tolist())}
    return column.recode(
        np.array([position.get(level, MISSING) for level in column.levels.tolist()], np.intp)
    )


# A level may have five cases in a large source, and fewer in its sample.


def _cases_in_source(
    counted: Mapping[int, LevelCounts], in_sample: Mapping[int, Floats], cases: Cases, source: Source
) -> dict[int, Floats]:
    """For some columns, how many cases each level has at least. It may take a pass over the source."""
    if cases.source_multiple is None:
        return {}  # The cases are all the rows, or stand in for them.
    totals = {j: counts.sum(axis=0) for j in in_sample if (counts := counted[j].counts) is not None}
    if not cases.groups_are_cases:
        if cases.are_counts:
            return {j: total * cases.source_multiple for j, total in totals.items()}
        if are_many_copies(cases.case_ids):
            return {}  # A pass could not find near copies.

    in_doubt = {}
    for j, total in totals.items():
        # With weights, a total says little of the number of rows.
        may_have_enough = (total >= settings.FEWEST_SHARING) | (total % 1 > 0)
        is_in_doubt = may_have_enough & (in_sample[j] < settings.FEWEST_SHARING)
        if is_in_doubt.any():
            in_doubt[j] = is_in_doubt
    if not in_doubt:
        return {}

    levels = {j: counted[j].levels[is_in_doubt] for j, is_in_doubt in in_doubt.items()}
    case_of = _group_hashes if cases.groups_are_cases else _row_hashes
    found = source.summarise(partial(_FirstCases.of, levels, case_of))
    n_cases: dict[int, Floats] = {}
    for j, is_in_doubt in in_doubt.items():
        n_cases[j] = np.zeros(len(is_in_doubt))
        n_cases[j][is_in_doubt] = np.bincount(found.pairs[j] >> _HASH_BITS, minlength=len(levels[j]))
    return n_cases


_HASH_BITS = 32


@dataclass(frozen=True)
class _FirstCases:
    """Up to five different cases of each level. Two cases with one hash count as one, which is safe."""

    pairs: dict[int, Indices]  # for each column, ascending: a level's position, and then the bits of a hash

    @classmethod
    def of(
        cls, levels: Mapping[int, Labels], case_of: Callable[[Rows], Indices], rows: Rows
    ) -> "_FirstCases":
        pairs = {}
        for j, wanted in levels.items():
            codes = _codes_among(rows.categories[j], wanted)
            has_one = (codes != MISSING) & (rows.frequencies > 0)
            pairs[j] = _first_five([(codes[has_one] << _HASH_BITS) | case_of(rows.take(has_one))])
        return cls(pairs)

    def merge(self, other: "_FirstCases") -> "_FirstCases":
        return _FirstCases({j: _first_five([mine, other.pairs[j]]) for j, mine in self.pairs.items()})


def _first_five(pieces: Sequence[Indices]) -> Indices:
    pairs = np.unique(np.concatenate(pieces))
    levels = pairs >> _HASH_BITS
    rank_in_level = np.arange(len(pairs)) - np.searchsorted(levels, levels)
    return pairs[rank_in_level < settings.FEWEST_SHARING]


def _group_hashes(rows: Rows) -> Indices:
    assert rows.groups is not None
    return _by_name(rows.groups).codes


def _row_hashes(rows: Rows) -> Indices:
    hashes = fingerprints(rows.numbers, [_by_name(column) for column in (rows.labels, *rows.categories)])
    return (hashes >> np.uint64(64 - _HASH_BITS)).astype(np.intp)


def _by_name(column: Coded) -> Coded:
    """With hashes of the levels for codes, which are the same in every chunk."""
    column = column.compact()
    hashes = [zlib.crc32(repr(level).encode()) for level in column.levels.tolist()]
    return Coded(column.levels, column.recode(np.array(hashes, np.intp)))
