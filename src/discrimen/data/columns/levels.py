"""Labels and category levels as text, the same from every source."""

import datetime
import math
import unicodedata
from collections.abc import Collection, Sequence

import numpy as np

from discrimen.data.arrays import Indices
from discrimen.data.coded import MISSING, Coded
from discrimen.data.columns.kinds import TICK_BOX, Kind
from discrimen.data.columns.missing import MISSING_WORDS
from discrimen.data.labels import label_text, without_point

BLANK = "(blank)"  # the level of a box that is not ticked
_NONE = ("none", "None", "NONE")  # Beside other words it is an answer, as in none, light and heavy.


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
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return "" if value is None else str(value)


def level_of(text: str, known: Collection[str] = _NONE) -> str:
    """A cell's level, or "" if it is missing. A word such as NA is missing unless it is a `known` level.

    Programs differ in how they write booleans, whole numbers and spaces, so those get one spelling.
    """
    if text in known or (text := tidy(text)) in known:
        return text
    if (lower := text.lower()) in MISSING_WORDS:
        return ""
    text = text.replace("\u00a0", " ")
    return lower if lower in ("true", "false") else without_point(text)


def spellings_of(level: object) -> set[str]:
    """Texts that may stand for a level."""
    text = label_text(level)
    return {str(level), text, unicodedata.normalize("NFD", text), text.title(), text.upper()}


def read_levels(
    texts: Sequence[str],
    indices: Indices,
    kind: Kind,
    known: Collection[str] | None,
    declared: Collection[str] = (),
    missing: Sequence[str] = (),
) -> Coded:
    """The column whose row i holds ``texts[indices[i]]``, or nothing where that index is ``MISSING``.

    `known` holds a model's levels, and is None in a fit. The source itself has `declared` some texts to be
    levels, and the user has called others `missing`.
    """
    known = _NONE if known is None else known
    if declared:
        known = {*known, *(text for text in map(tidy, declared) if text.lower() in MISSING_WORDS)}
    blanks = {level_of(text, known) for text in missing}
    levels = ["" if (level := level_of(text, known)) in blanks else level for text in texts]
    return code_levels(levels, indices, BLANK if kind == TICK_BOX else "")


def code_levels(texts: Sequence[str], indices: Indices, blank: str = "") -> Coded:
    """As `read_levels`, for texts that are levels as they stand. `blank` stands in for an empty one."""
    texts = [text or blank for text in (*texts, "")]
    levels = sorted(set(texts) - {""})
    code = {level: k for k, level in enumerate(levels)}
    codes = np.array([code.get(text, MISSING) for text in texts], np.intp)
    return Coded(np.array(levels, object), codes[indices])
