"""Finding a column by its name."""

import difflib
import unicodedata
from collections import defaultdict
from collections.abc import Sequence

from discrimen.errors import InputError, listing
from discrimen.io.tables.limits import MAX_COLUMNS


def tidy(text: str) -> str:
    """Without the differences that nobody can see: spaces around it, and how accents are composed."""
    return unicodedata.normalize("NFC", text.strip())


def _folded(name: str) -> str:
    return " ".join(tidy(name).casefold().split())


class Names:
    """The named columns of one file. `fields` has a name, or "", for every position in a row."""

    def __init__(self, fields: Sequence[str], file: str, place: str) -> None:
        refuse_too_wide(len(fields), place)
        self._file = file
        self.positions: dict[str, int] = {}
        self._alike = defaultdict(list)
        for position, name in enumerate(map(tidy, fields)):
            if name in self.positions:
                raise InputError(
                    f"{place}: columns {self.positions[name] + 1} and {position + 1} are both named "
                    f"{name!r}. Rename one; or, if this is not the header, add one or pass --header-line."
                )
            if name:
                self.positions[name] = position
                self._alike[_folded(name)].append(name)

    def find(self, name: str) -> str:
        if (exact := tidy(name)) in self.positions:
            return exact
        alike = self._alike.get(_folded(name), [])
        if len(alike) == 1:
            return alike[0]
        if alike:
            raise InputError(f"{self._file}: {name!r} could be any of {listing(alike)}. Spell it exactly.")
        close = difflib.get_close_matches(name, list(self.positions), n=1)
        raise InputError(
            f"{self._file} has no column {name!r}. "
            + (f"Did you mean {close[0]!r}? " if close else "")
            + f"Its columns are {listing(self.positions, most=40)}."
            + ("" if close else " If that is not its header, see --header-line, --delimiter and --sheet.")
        )

    def locate(self, names: Sequence[str]) -> list[int]:
        """The position of each name. One column never stands in for two, such as hid and hId."""
        found: dict[str, str] = {}
        for name in names:
            column = self.find(name)
            if found.setdefault(column, name) != name:
                raise InputError(
                    f"{self._file} has the one column {column!r} for both {found[column]!r} and {name!r}. "
                    "Give each a column of its own."
                )
        return [self.positions[self.find(name)] for name in names]


def refuse_too_wide(width: int, place: str) -> None:
    if width > MAX_COLUMNS:
        raise InputError(
            f"{place}: {width:,} columns are past the limit of {MAX_COLUMNS:,}. "
            "A table has one row per case and one column per feature."
        )
