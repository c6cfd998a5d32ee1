"""Classes and category levels that are probably not meant as they are spelled."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable

from discrimen.data.columns.missing import MISSING_WORDS
from discrimen.data.features import Features
from discrimen.errors import Option, listing, warn

# Signs tell A+ from A-, and a full stop tells v1.1 from v11.
_PUNCTUATION = re.compile(r"[^\w+<=>.-]|_|\.(?!\d)|(?<=\w)-(?=\w)")
_BETWEEN_DIGITS = re.compile(r"(?<=\d)(?:[^\w+<=>.]|_)+(?=\d)")  # which tells 1/11/13 from 11/1/13
_OTHER_WIDTH = re.compile("[\uff00-\uffef]+")


def warn_about_spelling(classes: Iterable[object], features: Features) -> None:
    """Point out classes that look like missing values, and classes or levels that look alike."""
    labels = [str(label) for label in classes if isinstance(label, str)]
    if like_missing := [label for label in labels if label.lower() in MISSING_WORDS]:
        warn(
            f"Kept {listing(like_missing)} as a class, although it looks like a missing value. "
            "To leave such rows out, pass ",
            Option("missing", like_missing[0], python="only the others"),
            ".",
        )
    _warn_if_alike(labels, "labels", "classes")
    for name, levels in zip(features.categorical, features.levels, strict=True):
        _warn_if_alike(map(str, levels), f"values of {name!r}", "levels")


def _warn_if_alike(texts: Iterable[str], which: str, kind: str) -> None:
    alike = defaultdict(list)
    for text in texts:
        alike[_essence(text)].append(text)
    if groups := [" and ".join(map(repr, group)) for group in alike.values() if len(group) > 1]:
        warn(
            f"Some {which} differ only in case, letter width, punctuation or zeros: "
            f"{'; '.join(groups[:12])}. They are kept as separate {kind}; if they mean the same, spell them "
            "alike."
        )


def _essence(text: str) -> str:
    # Not NFKC throughout, which would also take x² for x2.
    narrow = _OTHER_WIDTH.sub(lambda wide: unicodedata.normalize("NFKC", wide[0]), text)
    try:
        return repr(float(narrow))
    except ValueError:
        parts = _BETWEEN_DIGITS.split(unicodedata.normalize("NFC", narrow).casefold())
        return "/".join(_PUNCTUATION.sub("", part) for part in parts) or narrow
