"""The texts that stand for each level of a categorical column, for an export to look up.

An export cannot run the library's reader. So the reader is asked here about each family of spellings, and its
answers become two tables. An export trims a cell of `WHITESPACE`, and makes each no-break space a plain one.
It then looks the text up as it stands, and failing that by its `loose_key`.
"""

import re
import unicodedata
from collections import defaultdict
from typing import NamedTuple

from discrimen.rows.labels import label_text
from discrimen.table.missing_values import MISSING_WORDS
from discrimen.table.schema import Schema

NO_BREAK_SPACE = "\u00a0"
# What `str.strip` removes. The ideographic space is the last of them.
WHITESPACE = "".join(filter(str.isspace, map(chr, range(ord("\u3000") + 1))))

_DECIMAL = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_BOOLEAN_WORDS = ("true", "false", "t", "f")


class LevelSpellings(NamedTuple):
    """Each code is a level's position, ``MISSING``, or the number of levels for an unseen one."""

    usual: dict[str, int]  # the spellings of most cells, which the two tables below also cover
    exact: dict[str, int]  # the texts for which the loose key is not enough
    loose: dict[str, int]  # by `loose_key`
    other: int  # the code of any other text

    @classmethod
    def of(cls, features: Schema, column: int) -> "LevelSpellings":
        """`column` is counted among the categorical ones."""
        levels = [label_text(level) for level in features.levels[column].tolist()]
        declared = features.declared_missing.spellings if features.declared_missing else ()
        named = {*levels, *declared}
        families = _families({*named, *MISSING_WORDS, *_BOOLEAN_WORDS})
        texts = [text for family in families.values() for text in family]
        code_of = dict(zip(texts, features.code_of(column, texts).tolist(), strict=True))
        other = features.code_of_others(column)

        exact = {}
        loose = {}
        for key, family in families.items():
            # A spelling that neither the model nor the user has named speaks for all the unlisted ones.
            unnamed = [text for text in family if text not in named]
            loose_code = code_of[(unnamed or family)[0]]
            if loose_code != other:
                loose[key] = loose_code
            for text in family:
                if code_of[text] != loose_code or (loose_code != other and _folds_unevenly(text)):
                    exact[text] = code_of[text]
        usual = {text: code_of[text] for text in sorted({"", *named})}
        return cls(usual, exact, loose, other)


def loose_key(text: str) -> str:
    """The text in lower case, letter by letter, and a decimal without its trailing zeros."""
    if is_decimal(text) and "." in text:
        return text.rstrip("0").rstrip(".")
    return "".join(letter.lower() for letter in text)


def is_decimal(text: str) -> bool:
    return _DECIMAL.fullmatch(text) is not None


def _families(words: set[str]) -> dict[str, list[str]]:
    """Spellings of the words, by their loose key. In each family the least likely spelling comes first."""
    families: dict[str, list[str]] = defaultdict(list)
    for word in sorted(words):
        for text in _spellings(word):
            family = families[loose_key(text)]
            if text not in family:
                family.append(text)
    return families


def _spellings(word: str) -> list[str]:
    """The word as it may be written: with more zeros, in any case, and with its accents composed or not."""
    if is_decimal(word):
        key = loose_key(word)
        stem = key if "." in key else f"{key}."
        return [f"{stem}0000000", f"{stem}00", f"{stem}0", key, word]
    sharp_s = word.casefold().replace("ss", "ß")
    cases = [
        word.title().swapcase(),
        word.upper(),
        word.title(),
        word.lower(),
        word,
        word.casefold(),
        sharp_s,
    ]
    return [unicodedata.normalize(form, text) for text in cases for form in ("NFC", "NFD")]


def _folds_unevenly(text: str) -> bool:
    """Whether engines differ on its lower case, as they do for a dotted İ and a final Σ."""
    return len(text.lower()) != len(text) or text.lower() != "".join(map(str.lower, text))
