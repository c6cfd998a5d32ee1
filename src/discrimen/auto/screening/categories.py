"""What a column of words is: a category with levels to count, free text, or an identifier."""

import re
from dataclasses import dataclass

import numpy as np

from discrimen.auto import settings
from discrimen.data.arrays import Floats, Labels, Mask
from discrimen.data.coded import MISSING, Coded, union_levels
from discrimen.data.rows import Rows

_MOST_CELLS = 50_000_000
_READ_LEVELS = 500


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
        known = (column.codes != MISSING) & (rows.frequencies > 0)
        (levels, codes), classes = column.take(known).compact(), rows.labels.levels
        labels, weights = rows.labels.codes[known], rows.frequencies[known]
        if len(levels) > settings.MOST_LEVELS and len(levels) > 0.99 * len(codes):
            return cls(name, classes[:0], levels[:0], None, 0, False)
        kept = _commonest(np.bincount(codes, weights).astype(float), len(classes))
        places = Coded(levels, codes).recode(np.where(kept, np.cumsum(kept), 0))  # 0 for all the others
        counts = np.bincount(places * len(classes) + labels, weights, (kept.sum() + 1) * len(classes))
        table = counts.astype(float).reshape(-1, len(classes))[1:].T
        return cls(name, classes, levels[kept], table, len(codes), bool(kept.all()))

    def merge(self, other: "LevelCounts") -> "LevelCounts":
        if self.counts is None or other.counts is None:
            return self if self.counts is None else other
        classes, my_classes, their_classes = union_levels(self.classes, other.classes)
        levels, my_levels, their_levels = union_levels(self.levels, other.levels)
        n_rows, is_whole = self.n_rows + other.n_rows, self.is_whole and other.is_whole
        if len(levels) > settings.MOST_LEVELS and len(levels) > 0.99 * n_rows:
            return LevelCounts(self.name, classes[:0], levels[:0], None, 0, False)
        counts = np.zeros((len(classes), len(levels)))
        counts[np.ix_(my_classes, my_levels)] = self.counts
        counts[np.ix_(their_classes, their_levels)] += other.counts
        kept = _commonest(counts.sum(axis=0), len(classes))
        is_whole &= bool(kept.all())
        return LevelCounts(self.name, classes, levels[kept], counts[:, kept], n_rows, is_whole)

    @property
    def is_identifier(self) -> bool:
        return self.counts is None or len(self.levels) >= max(8, 0.8 * self.n_rows)

    @property
    def totals(self) -> Floats:
        """(n_levels,) for typicality. Where levels were dropped, a new one is no surprise: all count as 1."""
        return (
            self.counts.sum(axis=0)
            if self.is_whole and self.counts is not None
            else np.ones(len(self.levels))
        )


def _commonest(totals: Floats, n_classes: int) -> Mask:
    kept = np.zeros(len(totals), bool)
    kept[
        np.argsort(-totals, kind="stable")[: min(settings.MOST_LEVELS, _MOST_CELLS // max(1, n_classes))]
    ] = True
    return kept


def is_free_text(column: Coded) -> bool:
    """Whether a sampled column holds remarks or names, whose words say more than its levels would."""
    counts = np.bincount(column.codes + 1)[1:]
    if len(counts) < settings.FEWEST_TEXTS:
        return False
    texts = list(map(str, column.levels[:: 1 + len(counts) // _READ_LEVELS].tolist()))
    lengths, wordings = np.array([len(text) for text in texts]), [re.sub(r"\d", "", text) for text in texts]
    n_words = np.mean([len(text.split()) for text in texts])
    # Codes differ in their digits, or are single words of one length.
    is_code = 2 * len(set(wordings)) < len(texts) or 3 * sum(map(len, wordings)) < 2 * lengths.sum()
    if is_code or (n_words == 1 and not np.ptp(lengths)):
        return bool(n_words >= settings.WORDS_IN_A_SENTENCE)
    is_open = (counts == 1).sum() >= max(settings.SHARE_SEEN_ONCE * counts.sum(), settings.FEWEST_TEXTS)
    return bool(is_open or n_words >= settings.WORDS_IN_A_SENTENCE)
