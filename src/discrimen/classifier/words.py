"""Free text as a bag of hashed terms, each with a coefficient for each class.

The terms of a text are its words, its pairs of neighbouring words, its runs of three and four letters, and
the whole of it. Only their hashes are kept, so a model holds no sentence.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from discrimen.classifier.codings import look_up
from discrimen.classifier.parts import Scorer
from discrimen.errors import RowError
from discrimen.rows.arrays import Floats, Indices, Mask
from discrimen.rows.cells import Cells
from discrimen.rows.coded import Coded
from discrimen.rows.sample import keys_of

# These are part of the model file's format.
HASH_BITS = 40
_RUNS = (3, 4)
_BASE = 0x100000001B3
_WORD = re.compile(r"\w+|\S")

LONGEST_TEXT = 1_000_000  # letters, which is a long book
_BLOCK_LETTERS = 200_000


class Bags(NamedTuple):
    """The distinct terms of some texts, in order of text."""

    texts: Indices  # the position of the text that each is in
    terms: Indices  # its hash
    values: Floats  # 1/√(the text's number of terms), so that long and short texts weigh alike

    @classmethod
    def by_blocks(cls, texts: Sequence[str]) -> Iterator[tuple[slice, "Bags"]]:
        """A few texts at a time, which bounds memory."""
        letters_so_far = np.cumsum([len(text) + 2 for text in texts])
        starts = np.unique(letters_so_far // _BLOCK_LETTERS, return_index=True)[1].tolist()
        for start, stop in zip(starts, [*starts[1:], len(texts)], strict=False):
            yield slice(start, stop), cls.of(texts[start:stop])

    @classmethod
    def of(cls, texts: Sequence[str]) -> "Bags":
        # All the texts become one array of letters, with one space on each side of every word.
        spaced = [f" {' '.join(_words(text))} " for text in texts]
        letters = np.frombuffer("".join(spaced).encode("utf-32-le", "replace"), "<u4")
        lengths = np.array([len(text) for text in spaced])
        text_of_letter = np.arange(len(texts)).repeat(lengths)

        # A term is a span of that array, from its first letter to its last.
        spaces = np.flatnonzero(letters == ord(" "))
        ends = np.cumsum(lengths)
        everywhere = np.arange(len(letters))
        spans = [
            (spaces[:-1], spaces[1:]),  # words
            (spaces[:-2], spaces[2:]),  # pairs of words
            (ends - lengths, ends - 1),  # whole texts
            *((everywhere[: 1 - n], everywhere[n - 1 :]) for n in _RUNS),
        ]
        first, last = np.concatenate(spans, axis=1)
        is_in_one_text = text_of_letter[first] == text_of_letter[last]
        first = first[is_in_one_text]
        last = last[is_in_one_text]

        # With the text in the high bits and the hash in the low ones, one sort finds the repeats.
        packed = np.sort(text_of_letter[first] << HASH_BITS | _hashes(letters, first, last))
        packed = packed[np.diff(packed, prepend=-1) > 0]
        holders = packed >> HASH_BITS
        n_terms = np.bincount(holders)
        return cls(holders, packed & (2**HASH_BITS - 1), (n_terms**-0.5)[holders])


def _words(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


def _hashes(letters: NDArray[np.uint32], first: Indices, last: Indices) -> Indices:
    """Rabin and Karp's hash of each span, Σ letter·base^offset modulo 2⁶⁴, from running sums; then mixed."""
    powers = np.cumprod(np.full(len(letters), _BASE, np.uint64))
    inverse_powers = np.cumprod(np.full(len(letters), pow(_BASE, -1, 2**64), np.uint64))
    sums = np.concatenate([np.zeros(1, np.uint64), np.cumsum(letters * powers)])
    mixed = keys_of((sums[last + 1] - sums[first]) * inverse_powers[first])
    return (mixed >> np.uint64(64 - HASH_BITS)).astype(np.intp)


def texts_of(column: Coded, read_letters: int | None = None) -> list[str]:
    """A column's distinct texts in one Unicode form, whole or cut to so many letters."""
    texts = []
    for code, level in enumerate(column.levels.tolist()):
        text = str(level)
        if read_letters is None and len(text) > LONGEST_TEXT:
            raise RowError(int(np.argmax(column.codes == code)), too_long(text))
        texts.append(unicodedata.normalize("NFKC", text)[:read_letters])
    return texts


def too_long(text: str) -> str:
    """Words to follow the name of a row or column that has this text."""
    return f"has a text of {len(text):,} letters, and the limit is {LONGEST_TEXT:,}. Shorten it."


def find_terms(known: Indices, terms: Indices) -> tuple[Mask, Indices]:
    """Which terms are among the known ones, and where those are."""
    order = np.argsort(terms)  # a search for ascending values stays in the cache
    found = np.empty_like(order)
    found[order] = np.searchsorted(known[:-1], terms[order])
    is_known = known[found] == terms
    return is_known, found[is_known]


@dataclass(frozen=True)
class Words(Scorer):
    """A linear model of one column of free text. A row without text gets no evidence."""

    column: int  # with the numeric ones first
    terms: Indices  # (n_terms,) ascending hashes
    coefficients: Floats  # (n_terms, n_classes − 1), against the first class
    intercepts: Floats  # (n_classes − 1,)
    read_letters: int | None = None  # of each text, if the model was fitted to no more than their beginnings

    def log_likelihoods(self, cells: Cells) -> Floats:
        """Each distinct text is read once."""
        column = cells.categories[self.column - cells.numbers.shape[1]].compact()
        sums = np.tile(self.intercepts, (len(column.levels), 1))
        for block, bags in Bags.by_blocks(texts_of(column, self.read_letters)):
            is_known, found = find_terms(self.terms, bags.terms)
            holders = bags.texts[is_known]
            values = bags.values[is_known]
            for k, coefficients in enumerate(self.coefficients.T):
                sums[block, k] += np.bincount(holders, values * coefficients[found], len(sums[block]))
        with_first_class = np.pad(sums, ((0, 0), (1, 0)))
        return look_up(with_first_class, column.codes)
