"""Category levels as text, the same from every source, and how a new cell finds a model's level."""

import datetime
import decimal
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from functools import cached_property

import numpy as np

from discrimen.rows.arrays import Indices, Labels
from discrimen.rows.coded import MISSING, RARE, Coded
from discrimen.rows.labels import label_text
from discrimen.table.missing_values import MISSING_WORDS

BLANK = "(blank)"  # the level of a box that is not ticked

_NONE = ("none", "None", "NONE")  # Beside other words it is an answer, as in none, light and heavy.
_TRUTH_PAIRS = (("t", "f"), ("true", "false"), ("y", "n"), ("yes", "no"))
_WHOLE_WITH_POINT = re.compile(r"-?\d+\.0+")
_WITH_POINT = re.compile(r"-?\d+\.\d+")


def tidy(text: str) -> str:
    """Without the differences that nobody can see: spaces around it, and how accents are composed."""
    return unicodedata.normalize("NFC", text.strip())


def folded(name: str) -> str:
    """A column's name without the differences that are overlooked if no name matches exactly."""
    return " ".join(tidy(name).casefold().split())


def cell_text(value: object) -> str:
    """A typed cell as a CSV file would hold it."""
    if isinstance(value, float):
        return "" if math.isnan(value) else repr(float(value) + 0.0).removesuffix(".0")
    if isinstance(value, decimal.Decimal):
        return without_trailing_zeros(f"{value:f}")
    if isinstance(value, datetime.datetime):
        if value.tzname() == "UTC":
            return str(value).replace("+00:00", "Z")
        return str(value).removesuffix(" 00:00:00")
    return "" if value is None else str(value)


def without_trailing_zeros(text: str) -> str:
    """12.50 as 12.5, and 12.00 as 12. Other text stays as it is."""
    if text.endswith("0") and _WITH_POINT.fullmatch(text):
        return text.rstrip("0").removesuffix(".")
    return text


def level_key(text: str) -> str:
    """What two spellings of one level share: `Yes` and `yes`, or `2.50` and `2.5`."""
    return without_trailing_zeros(tidy(label_text(text)).replace("\u00a0", " ").lower())


class KnownLevels:
    """A model's levels of one column, and the code that any text gets among them."""

    def __init__(self, levels: Labels) -> None:
        self.codes = {level: code for code, level in enumerate(levels.tolist())}
        # A text that is not listed is one of the rare levels, or else takes the code after the last.
        self.code_of_others = self.codes.get(RARE, len(levels))

    def code_of(self, level: str) -> int:
        if level in self.codes:
            return self.codes[level]
        return self.codes_by_key.get(level_key(level), self.code_of_others)

    @cached_property
    def codes_by_key(self) -> dict[str, int]:
        """By `level_key`. A key that two levels share, as hid and hId do, names neither."""
        keys = {code: level_key(level) for level, code in self.codes.items() if level not in (BLANK, RARE)}
        n_levels_with = Counter(keys.values())
        codes = {key: code for code, key in keys.items() if n_levels_with[key] == 1}
        # A database exports its booleans as t and f, but hands them to Python as True and False.
        for true, false in _TRUTH_PAIRS:
            if set(keys.values()) <= {true, false}:
                meanings = {"true": true, "t": true, "false": false, "f": false}
                codes |= {key: codes[meant] for key, meant in meanings.items() if meant in codes}
        return codes


def level_of(text: str, known: KnownLevels | None = None, declared: Collection[str] = ()) -> str:
    """A cell's level, or "" if it is missing.

    A word such as NA is missing, unless the model knows it or the source has `declared` it to be a level.
    Programs differ in how they write booleans, whole numbers and spaces, so those get one spelling.
    """
    # These texts are levels just as they stand: a model's own, or in a fit the word "none".
    exact = _NONE if known is None else known.codes
    if text in exact:
        return text
    text = tidy(text)
    if text in exact:
        return text
    lower = text.lower()
    if lower in MISSING_WORDS:
        is_level = text in declared or (known is not None and lower in known.codes_by_key)
        return text if is_level else ""
    if lower in ("true", "false"):
        return lower
    if text.endswith("0") and _WHOLE_WITH_POINT.fullmatch(text):
        return text.partition(".")[0]
    return text.replace("\u00a0", " ")


def levels_from_texts(
    texts: Sequence[str],
    indices: Indices,
    known: KnownLevels | None,
    *,
    missing: Sequence[str] = (),
    declared: Collection[str] = (),
    is_tick_box: bool = False,
) -> Coded:
    """The column whose row i holds ``texts[indices[i]]``, or nothing where that index is ``MISSING``.

    The user has called some texts `missing`, and the source has `declared` some to be levels.
    """
    declared = set(map(tidy, declared))
    blanks = {level_of(text, known, declared) for text in missing}
    levels = (level_of(text, known, declared) for text in texts)
    levels_or_blanks = ["" if level in blanks else level for level in levels]
    return code_levels(levels_or_blanks, indices, BLANK if is_tick_box else "")


def code_levels(texts: Sequence[str], indices: Indices, blank: str = "") -> Coded:
    """As `levels_from_texts`, for texts that are levels as they stand. `blank` stands in for an empty one."""
    # The index MISSING wraps round to the empty text at the end.
    texts = [text or blank for text in (*texts, "")]
    levels = sorted(set(texts) - {""})
    code_of = {level: code for code, level in enumerate(levels)}
    codes = np.array([code_of.get(text, MISSING) for text in texts], np.intp)
    return Coded(np.array(levels, object), codes[indices])


def unread_category(n_rows: int) -> Coded:
    """What stands for a column that a model does not use."""
    return Coded(np.empty(0, object), np.full(n_rows, MISSING, np.intp))
