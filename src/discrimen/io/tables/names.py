"""Finding a column by its name."""

import difflib
from collections import defaultdict
from collections.abc import Collection, Sequence

from discrimen.data.columns.levels import folded, tidy
from discrimen.errors import InputError, listing
from discrimen.io.tables.limits import MAX_COLUMNS


class Names:
    """The named columns of one file. `fields` has a name, or "", for every position in a row.

    Those at the positions in `index` number or name the rows. They can be found, but are not among
    `columns`. `advice` is for a user who expected other names.
    """

    def __init__(
        self, fields: Sequence[str], file: str, place: str, index: Collection[int] = (), advice: str = ""
    ) -> None:
        refuse_too_wide(len(fields), place)
        self._file, self._advice = file, advice
        self.positions: dict[str, int] = {}
        self._alike = defaultdict(list)
        for position, name in enumerate(map(tidy, fields)):
            if name in self.positions:
                raise InputError(
                    f"{place}: columns {self.positions[name] + 1} and {position + 1} are both named "
                    f"{name!r}. Rename one.{advice}"
                )
            if name:
                self.positions[name] = position
                self._alike[folded(name)].append(name)
        self.columns = [name for name, position in self.positions.items() if position not in index]

    def find(self, name: str) -> str:
        if (exact := tidy(name)) in self.positions:
            return exact
        alike = self._alike.get(folded(name), [])
        if len(alike) == 1:
            return alike[0]
        if alike:
            raise InputError(f"{self._file}: {name!r} could be any of {listing(alike)}. Spell it exactly.")
        close = difflib.get_close_matches(name, list(self.positions), n=1)
        raise InputError(
            f"{self._file} has no column {name!r}. "
            + (f"Did you mean {close[0]!r}? " if close else "")
            + f"Its columns are {listing(self.positions, most=40)}.{self._advice}"
        )

    def locate(self, names: Sequence[str]) -> list[int]:
        """The position of each name. One column never stands in for two, such as hid and hId."""
        found: dict[str, str] = {}
        columns = list(map(self.find, names))
        for name, column in zip(names, columns, strict=True):
            if found.setdefault(column, name) != name:
                raise InputError(
                    f"{self._file} has the one column {column!r} for both {found[column]!r} and {name!r}. "
                    "Give each a column of its own."
                )
        return [self.positions[column] for column in columns]


def refuse_too_wide(width: int, place: str) -> None:
    if width > MAX_COLUMNS:
        raise InputError(
            f"{place}: {width:,} columns are past the limit of {MAX_COLUMNS:,}. "
            "A table has one row per case and one column per feature."
        )
