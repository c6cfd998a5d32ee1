"""What every format offers to the table that reads it, and how its columns are found by name."""

import difflib
from collections import defaultdict
from collections.abc import Collection, Sequence

import pyarrow as pa

from discrimen.errors import InputError, Option, listing
from discrimen.table.arrow_columns import Arrow, is_number
from discrimen.table.levels import folded, tidy
from discrimen.table.numbers import CellStyle
from discrimen.table.origin import Origin
from discrimen.table.read_options import MAX_COLUMNS


class Header:
    """The named columns of one file. `names` has a name, or "", for every position in a row.

    Those at the positions in `index` number or name the rows. They can be found, but are not among
    `columns`. `advice` is for a user who expected other names.
    """

    def __init__(
        self, names: Sequence[str], file: str, place: str, index: Collection[int] = (), advice: str = ""
    ) -> None:
        refuse_too_wide(len(names), place)
        self._file = file
        self._advice = advice
        self.positions: dict[str, int] = {}
        self._alike = defaultdict(list)
        for position, name in enumerate(map(tidy, names)):
            if name in self.positions:
                raise InputError(
                    f"{place}: columns {self.positions[name] + 1} and {position + 1} are both named "
                    f"{name!r}. Rename one.{advice}"
                )
            if name:
                self.positions[name] = position
                self._alike[folded(name)].append(name)
        self.columns = [name for name, position in self.positions.items() if position not in index]

    def __contains__(self, name: str) -> bool:
        return folded(name) in self._alike

    def find(self, name: str) -> str:
        """The column with this name; failing that, the only one that differs in case or spaces."""
        if name in self.positions:
            return name
        if tidy(name) in self.positions:
            return tidy(name)
        alike = self._alike.get(folded(name), [])
        if len(alike) == 1:
            return alike[0]
        if alike:
            raise InputError(f"{self._file}: {name!r} could be any of {listing(alike)}. Spell it exactly.")
        close = difflib.get_close_matches(name, list(self.positions), n=1)
        suggestion = f"Did you mean {close[0]!r}? " if close else ""
        raise InputError(
            f"{self._file} has no column {name!r}. {suggestion}"
            f"Its columns are {listing(self.positions, most=40)}.{self._advice}"
        )

    def locate(self, names: Sequence[str]) -> list[int]:
        """The position of each name. One column never stands in for two, such as hid and hId."""
        columns = list(map(self.find, names))
        asked_as: dict[str, str] = {}
        for name, column in zip(names, columns, strict=True):
            if asked_as.setdefault(column, name) != name:
                raise InputError(
                    f"{self._file} has the one column {column!r} for both {asked_as[column]!r} and {name!r}. "
                    "Give each a column of its own."
                )
        return [self.positions[column] for column in columns]

    def name_at(self, position: int) -> str | int:
        """A column's name, or else its number."""
        return next((name for name, at in self.positions.items() if at == position), position + 1)


def refuse_too_wide(width: int, place: str) -> None:
    if width > MAX_COLUMNS:
        raise InputError(
            f"{place}: {width:,} columns are past the limit of {MAX_COLUMNS:,}. "
            "A table has one row per case and one column per feature."
        )


class TableFile(Origin):
    """One file. Its head is read at once, and the rest whenever blocks are asked for."""

    name: str
    header: Header
    head_style: CellStyle
    categorical: Collection[int] = ()  # the positions that the file declares to be so
    weighted_by: str | None = None  # the column that the file says holds frequencies

    @property
    def style(self) -> CellStyle:
        return self.head_style

    def locate(self, names: Sequence[str]) -> list[int]:
        return self.header.locate(names)

    def stored_type(self, position: int) -> Arrow | None:
        """A column's `plain_type`."""
        return pa.string()

    def stores_numbers(self, position: int) -> bool:
        stored = self.stored_type(position)
        return stored is not None and is_number(stored)

    def is_categorical(self, position: int) -> bool:
        return position in self.categorical

    def text_positions(self) -> Sequence[int]:
        return [at for at in self.header.positions.values() if self.stored_type(at) == pa.string()]

    def order_of(self, position: int) -> Sequence[str]:
        """A column's values in their own order, if the file gives them one."""
        return ()

    def parts(self) -> Sequence["TableFile"]:
        """Consecutive pieces, which can be pickled and read in other processes."""
        raise InputError(
            f"A cluster reads only Parquet files, and {self.name} is not one. Leave out --scheduler."
        )

    def refuse_missing_header(self, target: str) -> None:
        """Stop if what was taken for the header is the first case."""

    def place(self, line: int) -> str:
        return f"{self.name}, {self.line_word} {line}"

    def cell_error(self, line: int, position: int, *complaint: str | Option) -> InputError:
        return InputError(f"{self.place(line)}, column {self.header.name_at(position)!r}: ", *complaint)
