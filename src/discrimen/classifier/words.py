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
from discrimen.data.arrays import Floats, Indices
from discrimen.data.cells import Cells
from discrimen.data.sample import keys_of
from discrimen.kernels.threads import row_blocks

# These are part of the model file's format.
HASH_BITS = 40
READ_LETTERS = 2_000  # of one text; the rest is not read
_RUNS = (3, 4)
_BASE = 0x100000001B3
_WORD = re.compile(r"\w+|\S")

_BLOCK_TEXTS = 1_000


class Bags(NamedTuple):
    """The distinct terms of some texts, in order of text."""

    texts: Indices  # the position of the text that each is in
    terms: Indices  # its hash
    values: Floats  # 1/√(the text's number of terms), so that long and short texts weigh alike

    @classmethod
    def by_blocks(cls, texts: Sequence[object]) -> Iterator[tuple[slice, "Bags"]]:
        for block in row_blocks(len(texts), _BLOCK_TEXTS):
            yield block, cls.of(texts[block])

    @classmethod
    def of(cls, texts: Sequence[object]) -> "Bags":
        spaced = [f" {' '.join(_words(str(text)))} " for text in texts]
        letters = np.frombuffer("".join(spaced).encode("utf-32-le", "replace"), "<u4")
        lengths = np.array([len(text) for text in spaced])
        owner, ends = np.arange(len(texts)).repeat(lengths), np.cumsum(lengths)
        spaces, everywhere = np.flatnonzero(letters == ord(" ")), np.arange(len(letters))
        spans = [(spaces[:-n], spaces[n:]) for n in (1, 2)] + [(ends - lengths, ends - 1)]
        spans += [(everywhere[: 1 - n], everywhere[n - 1 :]) for n in _RUNS]
        first, last = np.concatenate(spans, axis=1)
        inside = owner[first] == owner[last]
        first, last = first[inside], last[inside]
        pairs = np.sort(owner[first] << HASH_BITS | _hashes(letters, first, last))
        pairs = pairs[np.diff(pairs, prepend=-1) > 0]
        holders = pairs >> HASH_BITS
        return cls(holders, pairs & (2**HASH_BITS - 1), (np.bincount(holders) ** -0.5)[holders])


def _words(text: str) -> list[str]:
    return _WORD.findall(unicodedata.normalize("NFKC", text)[:READ_LETTERS].casefold())


def _hashes(letters: NDArray[np.uint32], first: Indices, last: Indices) -> Indices:
    """Rabin and Karp's hash of each span, Σ letter·base^offset modulo 2⁶⁴, from running sums; then mixed."""
    powers, inverses = (
        np.cumprod(np.full(len(letters), base, np.uint64)) for base in (_BASE, pow(_BASE, -1, 2**64))
    )
    sums = np.concatenate([np.zeros(1, np.uint64), np.cumsum(letters * powers)])
    mixed = keys_of((sums[last + 1] - sums[first]) * inverses[first])
    return (mixed >> np.uint64(64 - HASH_BITS)).astype(np.intp)


def find_terms(known: Indices, terms: Indices) -> tuple[NDArray[np.bool_], Indices]:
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

    def log_likelihoods(self, cells: Cells) -> Floats:
        """Each distinct text is read once."""
        texts, codes = cells.categories[self.column - cells.numbers.shape[1]].compact()
        sums = np.tile(self.intercepts, (len(texts), 1))
        for block, bags in Bags.by_blocks(texts.tolist()):
            is_known, found = find_terms(self.terms, bags.terms)
            holders, values = bags.texts[is_known], bags.values[is_known]
            for k, coefficients in enumerate(self.coefficients.T):
                sums[block, k] += np.bincount(holders, values * coefficients[found], len(sums[block]))
        return look_up(np.pad(sums, ((0, 0), (1, 0))), codes)
