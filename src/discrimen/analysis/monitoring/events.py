"""Each column as a few events, such as "under 3.2" or "missing", whose shares show how it has moved.

A `Watch` is made for one column, from the reference's values. It has one or more `Measure`s, such as a text's
length, and each of those sorts the rows into bins. Bin 0 is always for a missing value.
"""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from discrimen.analysis.segments import SECONDS_A_DAY
from discrimen.results.display import value_text
from discrimen.rows.arrays import Floats, Indices, Labels, Mask
from discrimen.rows.coded import MISSING, Coded
from discrimen.rows.labels import find_labels

_QUANTILES = np.array([0.05, *np.arange(1, 10) / 10, 0.95])
_SINGLE_PRECISION = 1e-7

# Dates are out of place a year before the reference's, or 50 years after. A few strays do not set its ends.
_SECONDS_A_YEAR = 365.25 * SECONDS_A_DAY
_YEARS_BEFORE = 1
_YEARS_AFTER = 50
_STRAY_SHARE = 0.005

# A word is common if it is in this share of the reference's texts, and in too many to be so by chance.
_COMMON_SHARE = 0.01
_COMMON_TEXTS = 20
_N_TRACKED_WORDS = 10
_TEXT_DISTINCT_SHARE = 0.1
_TEXT_WORDS = 3
_WORD = re.compile(r"[^\W\d_]+")  # Numbers are no words, since dates and serial numbers move on.


class Measure(ABC):
    is_ordered = False  # whether a higher bin means a higher value
    can_be_stuck = False  # whether it is a fault when all rows fall in one bin
    only_rises_count = False  # whether it is no fault when an event other than "missing" gets rarer

    @property
    @abstractmethod
    def n_bins(self) -> int: ...

    @property
    @abstractmethod
    def n_tests(self) -> int:
        """How many of its events are not nearly the same as another."""

    @abstractmethod
    def events(self, counts: Floats) -> Floats:
        """The rows in each event, from counts whose last axis runs over the bins. Event 0 is "missing"."""

    @abstractmethod
    def _wording(self, event: int) -> str: ...

    def wording(self, event: int) -> str:
        return self._wording(event) if event else "missing"


@dataclass(frozen=True)
class Quantiles(Measure):
    """A number, with a bin below, at and above each edge. Its events are "under" and "at most" an edge."""

    edges: Floats
    unit: str = ""  # follows the edge in an event's wording
    can_be_stuck: bool = False
    is_ordered = True

    @staticmethod
    def edges_of(values: Floats) -> Floats:
        known = values[np.isfinite(values)]
        return np.unique(np.quantile(known, _QUANTILES, method="lower")) if known.size else known

    def bins(self, values: Floats) -> Indices:
        # A value that was once stored in single precision is still at its edge.
        slack = _SINGLE_PRECISION * np.abs(self.edges)
        n_reached = (self.edges - slack).searchsorted(values, "right")
        n_passed = (self.edges + slack).searchsorted(values, "left")
        return np.where(np.isnan(values), 0, 1 + n_reached + n_passed)

    @property
    def n_bins(self) -> int:
        return 2 * len(self.edges) + 2

    @property
    def n_tests(self) -> int:
        return len(self.edges) + 1

    def events(self, counts: Floats) -> Floats:
        return np.concatenate([counts[..., :1], counts[..., 1:-1].cumsum(axis=-1)], axis=-1)

    def _wording(self, event: int) -> str:
        edge, is_inclusive = divmod(event - 1, 2)
        relation = "at most" if is_inclusive else "under"
        return f"{relation} {value_text(self.edges[edge])}{self.unit}"


@dataclass(frozen=True)
class Levels(Measure):
    """A category, with a bin and an event for each level, and a last one for any other."""

    levels: Labels
    can_be_stuck = True

    @property
    def n_bins(self) -> int:
        return len(self.levels) + 2

    @property
    def n_tests(self) -> int:
        return self.n_bins

    def events(self, counts: Floats) -> Floats:
        return counts

    def _wording(self, event: int) -> str:
        return str(self.levels[event - 1]) if event <= len(self.levels) else "unseen levels"


@dataclass(frozen=True)
class Condition(Measure):
    """Something that holds of a value (bin 1) or does not (bin 2)."""

    text: str
    only_rises_count: bool = False
    n_bins = 3
    n_tests = 2

    @staticmethod
    def bins(holds: Mask, is_missing: Mask) -> Indices:
        return np.where(is_missing, 0, np.where(holds, 1, 2))

    def events(self, counts: Floats) -> Floats:
        return counts[..., :2]

    def _wording(self, event: int) -> str:
        return self.text


class Watch(ABC):
    measures: Sequence[Measure]

    @abstractmethod
    def bins(self, column: Any) -> list[Indices]:
        """Each row's bin under each measure."""


class NumberWatch(Watch):
    def __init__(self, reference: Floats) -> None:
        self._values = Quantiles(Quantiles.edges_of(reference), can_be_stuck=True)
        self.measures = [self._values]

    def bins(self, column: Floats) -> list[Indices]:
        return [self._values.bins(column)]


class CategoryWatch(Watch):
    def __init__(self, levels: Labels) -> None:
        self._levels = levels
        self.measures = [Levels(levels)]

    def bins(self, column: Coded) -> list[Indices]:
        positions = find_labels(column.levels.tolist(), self._levels.tolist())
        positions[positions == MISSING] = len(self._levels)
        return [column.recode(positions) + 1]

    def unseen_levels(self, column: Coded) -> list[str]:
        present = column.compact().levels
        return [
            str(level) for level in present[find_labels(present.tolist(), self._levels.tolist()) == MISSING]
        ]


class DateWatch(Watch):
    """Dates move on, so only those are watched that no passing of time would bring."""

    def __init__(self, reference: Floats) -> None:
        self._known = np.sort(reference[np.isfinite(reference)])
        ends = [_STRAY_SHARE, 1 - _STRAY_SHARE]
        first, last = np.quantile(self._known, ends) if self._known.size else (-np.inf, np.inf)
        self._earliest = first - _YEARS_BEFORE * _SECONDS_A_YEAR
        self._latest = last + _YEARS_AFTER * _SECONDS_A_YEAR
        faults = [
            "on 1970-01-01",  # which is what a time of 0 becomes
            f"before {_day_text(self._earliest)}",
            f"after {_day_text(self._latest)}",
        ]
        # Plain dates in a time zone have two times of day in UTC, one for summer and one for winter.
        if len(np.unique(self._known % SECONDS_A_DAY)) > 2:
            faults.append("with no time of day")
        self.measures = [Condition(fault, only_rises_count=True) for fault in faults]

    def bins(self, column: Floats) -> list[Indices]:
        with np.errstate(invalid="ignore"):
            conditions = [
                np.abs(column) < SECONDS_A_DAY,
                column < self._earliest,
                column > self._latest,
                column % SECONDS_A_DAY == 0,
            ]
        return [Condition.bins(holds, np.isnan(column)) for holds in conditions[: len(self.measures)]]

    def is_past(self, date: float) -> bool:
        """Whether the reference reaches beyond a date."""
        return bool(self._known.size and date < self._known[-1])

    def n_on(self, date: float) -> int:
        """The reference's rows with just that date."""
        return int(np.count_nonzero(self._known == date))


class TextWatch(Watch):
    """Free text: its length, how much of it is in the reference's vocabulary, and the most common words."""

    def __init__(self, reference: Coded) -> None:
        texts, codes = reference.compact()
        n_rows = np.bincount(codes[codes != MISSING], minlength=len(texts))
        n_texts_with = Counter[str]()
        for text, n_copies in zip(texts.tolist(), n_rows.tolist(), strict=True):
            n_texts_with.update(dict.fromkeys(_words(text), n_copies))
        least = max(_COMMON_SHARE * n_rows.sum(), _COMMON_TEXTS)
        common = [word for word, n_texts in n_texts_with.most_common() if n_texts >= least]
        self._common = set(common)
        self._tracked = common[:_N_TRACKED_WORDS]

        lengths, percent_common, *_ = self._features(reference).T
        self._length = Quantiles(Quantiles.edges_of(lengths), " characters")
        self._vocabulary = Quantiles(Quantiles.edges_of(percent_common), "% common words")
        of_words = [Condition(f"has the word “{word}”") for word in self._tracked]
        self.measures = [self._length, self._vocabulary, *of_words]

    def bins(self, column: Coded) -> list[Indices]:
        lengths, percent_common, *has_words = self._features(column).T
        of_words = [Condition.bins(has_word == 1, np.isnan(has_word)) for has_word in has_words]
        return [self._length.bins(lengths), self._vocabulary.bins(percent_common), *of_words]

    def _features(self, column: Coded) -> Floats:
        """(n_rows, n_measures), with NaN for a row without text. Each distinct text is read once."""
        texts, codes = column.compact()
        features = np.full((len(texts) + 1, 2 + len(self._tracked)), np.nan)
        for i, text in enumerate(texts.tolist()):
            words = _words(text)
            n_common = sum(word in self._common for word in words)
            percent_common = round(100 * n_common / max(len(words), 1))
            features[i] = len(str(text)), percent_common, *(word in words for word in self._tracked)
        return features[codes]  # `MISSING` is −1, and so takes the last row


def looks_like_text(column: Coded) -> bool:
    """Whether another library's column has several words to a cell, and a new value in many of its rows."""
    if len(column.levels) <= _TEXT_DISTINCT_SHARE * np.count_nonzero(column.codes != MISSING):
        return False
    return bool(np.mean([len(_words(level)) for level in column.levels.tolist()]) >= _TEXT_WORDS)


def _words(text: object) -> list[str]:
    return _WORD.findall(str(text).casefold())


def _day_text(seconds: float) -> str:
    return value_text(
        seconds // SECONDS_A_DAY * SECONDS_A_DAY if np.isfinite(seconds) else seconds, is_date=True
    )
