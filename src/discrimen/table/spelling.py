"""Classes and category levels that are probably not meant as they are spelled."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from discrimen.errors import InputError, Option, counted, listing, warn
from discrimen.table.levels import level_key
from discrimen.table.missing_values import MISSING_WORDS
from discrimen.table.schema import Schema

# A spelling is a slip where another of the same label is this many times as common.
_TIMES_AS_COMMON = 5

# Signs tell A+ from A-, and a full stop tells v1.1 from v11.
_PUNCTUATION = re.compile(r"[^\w+<=>.-]|_|\.(?!\d)|(?<=\w)-(?=\w)")
_BETWEEN_DIGITS = re.compile(r"(?<=\d)(?:[^\w+<=>.]|_)+(?=\d)")  # which tells 1/11/13 from 11/1/13
_OTHER_WIDTH = re.compile("[\uff00-\uffef]+")


def refuse_misspelt_labels(rows_by_label: Mapping[Any, float], schema: Schema) -> None:
    """Stop at one GOOD among many good. Two common labels, such as hid and hId, are two classes."""
    if schema.has_declared_classes:
        return
    spellings = defaultdict(list)
    for label in rows_by_label:
        if isinstance(label, str):
            spellings[" ".join(level_key(_narrowed(label)).rstrip(".").split())].append(label)
    for alike in spellings.values():
        usual = max(alike, key=rows_by_label.__getitem__)
        for label in alike:
            if label != usual and _TIMES_AS_COMMON * rows_by_label[label] <= rows_by_label[usual]:
                raise InputError(
                    f"The label {str(label)!r} is in {counted(rows_by_label[label], 'row')}, and "
                    f"{str(usual)!r} in {rows_by_label[usual]:,.10g}. If they are one, spell them alike.",
                    *_class_or_missing([label], schema),
                )


def refuse_missing_as_label(labels: Iterable[object], schema: Schema) -> None:
    """In a file, NA could be a class or the lack of one."""
    like_missing = _like_missing(labels)
    if like_missing and not schema.has_declared_classes:
        cause = f"The label {listing(like_missing)} looks like a missing value."
        raise InputError(cause, *_class_or_missing(like_missing, schema))


def _like_missing(labels: Iterable[object]) -> list[str]:
    """Not "none", which is an ordinary answer."""
    texts = (str(label) for label in labels if isinstance(label, str))
    return sorted(text for text in texts if text.lower() in MISSING_WORDS and text.lower() != "none")


def _class_or_missing(labels: list[str], schema: Schema) -> list[str | Option]:
    pieces: list[str | Option] = [" To leave such rows out, pass"]
    for label in labels:
        pieces += [" ", Option("missing", str(label), python="only the others")]
    as_class = Option("categorical", schema.target, python="y as a pandas categorical")
    return [*pieces, "; to keep a class of that name, pass ", as_class, "."]


def warn_about_spelling(classes: Iterable[object], schema: Schema) -> None:
    """Point out classes that look like missing values, and classes or levels that look alike."""
    if not schema.has_declared_classes:
        labels = [str(label) for label in classes if isinstance(label, str)]
        if like_missing := _like_missing(labels):
            warn(
                f"Kept {listing(like_missing)} as a class, although it looks like a missing value. "
                "To leave such rows out, pass ",
                Option("missing", like_missing[0], python="only the others"),
                ".",
            )
        _warn_if_alike(labels, "labels", "classes")
    for name, levels in zip(schema.categorical, schema.levels, strict=True):
        _warn_if_alike(map(str, levels), f"values of {name!r}", "levels")


def _warn_if_alike(texts: Iterable[str], which: str, kept_as: str) -> None:
    alike = defaultdict(list)
    for text in texts:
        alike[_essence(text)].append(text)
    if groups := [" and ".join(map(repr, group)) for group in alike.values() if len(group) > 1]:
        warn(
            f"Some {which} differ only in case, letter width, punctuation or zeros: "
            f"{'; '.join(groups[:12])}. They are kept as separate {kept_as}; if they mean the same, spell "
            "them alike."
        )


def _narrowed(text: str) -> str:
    """With full-width letters as plain ones. NFKC throughout would also take x² for x2."""
    return _OTHER_WIDTH.sub(lambda wide: unicodedata.normalize("NFKC", wide[0]), text)


def _essence(text: str) -> str:
    narrow = _narrowed(text)
    try:
        return repr(float(narrow))
    except ValueError:
        parts = _BETWEEN_DIGITS.split(unicodedata.normalize("NFC", narrow).casefold())
        return "/".join(_PUNCTUATION.sub("", part) for part in parts) or narrow
