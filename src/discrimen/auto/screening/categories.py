"""What a column of words is: a category with levels to count, or free text."""

import re
from dataclasses import dataclass

import numpy as np

from discrimen.auto import settings
from discrimen.rows.arrays import Floats, Labels, Mask
from discrimen.rows.coded import MISSING, Coded, union_levels
from discrimen.rows.rows import Rows

_MOST_COUNTS = 50_000_000  # classes × levels of one column
_READ_LEVELS = 500  # to tell free text from codes


@dataclass(frozen=True)
class LevelCounts:
    """How often each level occurs in each class, over all rows."""

    name: str
    classes: Labels
    levels: Labels
    counts: Floats | None  # (n_classes, n_levels); None once a column of identifiers has grown too large
    n_rows: int
    # If not, these are the commonest levels, and a chunk in which one was rare may have gone uncounted.
    is_whole: bool = True

    @classmethod
    def of(cls, name: str, column: Coded, rows: Rows) -> "LevelCounts":
        is_counted = (column.codes != MISSING) & (rows.frequencies > 0)
        column = column.take(is_counted).compact()
        classes = rows.labels.levels
        n_rows = len(column.codes)
        if _are_too_many_to_count(column.levels, n_rows):
            return cls(name, classes[:0], column.levels[:0], None, 0, False)

        weights = rows.frequencies[is_counted]
        is_kept = _commonest(np.bincount(column.codes, weights).astype(np.float64), len(classes))
        # Line 0 of the table takes the levels that are not kept.
        lines = column.recode(np.where(is_kept, np.cumsum(is_kept), 0))
        places = lines * len(classes) + rows.labels.codes[is_counted]
        table = np.bincount(places, weights, (is_kept.sum() + 1) * len(classes)).astype(np.float64)
        counts = table.reshape(-1, len(classes))[1:].T
        return cls(name, classes, column.levels[is_kept], counts, n_rows, bool(is_kept.all()))

    def merge(self, other: "LevelCounts") -> "LevelCounts":
        if self.counts is None:
            return self
        if other.counts is None:
            return other
        classes, my_classes, their_classes = union_levels(self.classes, other.classes)
        levels, my_levels, their_levels = union_levels(self.levels, other.levels)
        n_rows = self.n_rows + other.n_rows
        if _are_too_many_to_count(levels, n_rows):
            return LevelCounts(self.name, classes[:0], levels[:0], None, 0, False)

        counts = np.zeros((len(classes), len(levels)))
        counts[np.ix_(my_classes, my_levels)] = self.counts
        counts[np.ix_(their_classes, their_levels)] += other.counts
        is_kept = _commonest(counts.sum(axis=0), len(classes))
        is_whole = self.is_whole and other.is_whole and bool(is_kept.all())
        return LevelCounts(self.name, classes, levels[is_kept], counts[:, is_kept], n_rows, is_whole)

    @property
    def is_identifier(self) -> bool:
        """Whether nearly every row has a level of its own."""
        fewest_levels = max(settings.FEWEST_CODES, settings.CODES_PER_ROW * self.n_rows)
        return self.counts is None or len(self.levels) >= fewest_levels


def _are_too_many_to_count(levels: Labels, n_rows: int) -> bool:
    return len(levels) > settings.MOST_LEVELS and len(levels) > settings.NEARLY_UNIQUE * n_rows


def _commonest(totals: Floats, n_classes: int) -> Mask:
    """As many levels as memory allows."""
    most_levels = min(settings.MOST_LEVELS, _MOST_COUNTS // max(1, n_classes))
    is_kept = np.zeros(len(totals), bool)
    is_kept[np.argsort(-totals, kind="stable")[:most_levels]] = True
    return is_kept


def is_free_text(column: Coded) -> bool:
    """Whether a sampled column holds remarks or names, whose words say more than its levels would."""
    counts = np.bincount(column.codes + 1)[1:]
    if len(counts) < settings.FEWEST_TEXTS:
        return False
    if is_sentences(column):
        return True
    n_seen_once = (counts == 1).sum()
    is_open_ended = n_seen_once >= max(settings.SHARE_SEEN_ONCE * counts.sum(), settings.FEWEST_TEXTS)
    return bool(is_open_ended) and not _are_codes(_some_texts(column))


def is_sentences(column: Coded) -> bool:
    """Whether a column's values are as long as sentences, on average."""
    n_words = [len(text.split()) for text in _some_texts(column)]
    return bool(np.mean(n_words) >= settings.WORDS_IN_A_SENTENCE)


def _some_texts(column: Coded) -> list[str]:
    step = 1 + len(column.levels) // _READ_LEVELS
    return [str(level) for level in column.levels[::step].tolist()]


def _are_codes(texts: list[str]) -> bool:
    """Codes differ only in their digits, or are a third digits, or are single words of one length."""
    wordings = [re.sub(r"\d", "", text) for text in texts]
    if 2 * len(set(wordings)) < len(texts):
        return True
    if 3 * sum(map(len, wordings)) < 2 * sum(map(len, texts)):
        return True
    return all(len(text.split()) == 1 and len(text) == len(texts[0]) for text in texts)
