"""What every file format offers to the table that reads it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Generator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from discrimen.data.coded import Coded
from discrimen.data.columns.arrow import Arrow, distinct_texts, is_number, is_text, to_floats
from discrimen.data.columns.below_limit import BelowLimit
from discrimen.data.columns.dates import without_dates
from discrimen.data.columns.kinds import DATE, NUMBER, ONE_OR_BLANK, VERBATIM, BadCell, Kind
from discrimen.data.columns.levels import read_levels
from discrimen.data.columns.numbers import NumberStyle, UnclearCell
from discrimen.errors import InputError
from discrimen.io.tables.names import Names

UNREAD = -1  # the position of a column that the model does not use, and the file need not have


class CellError(InputError):
    """A cell that cannot be read as its column is."""


@dataclass(frozen=True)
class Block:
    """Consecutive rows of one file, as they are stored."""

    columns: dict[int, Arrow]  # by position in the file
    rows: int
    line_of: Callable[[int], int]
    done: float  # the share of the file that has been read
    codes: Mapping[int, Arrow] = field(default_factory=dict)  # the numbers behind labelled values


class TableFile(ABC):
    """One file. Its head is read at once, and the rest whenever blocks are asked for."""

    name: str
    names: Names
    style: NumberStyle
    plain: Collection[int] = ()  # positions already seen to start with plain numbers, which saves a tally
    categorical: Collection[int] = ()  # positions that the file declares to be so
    may_show_mark = True  # whether cells not yet seen may settle the decimal mark
    line_word = "line"
    header_line = 0
    names_like_data: Collection[str] = ()  # if the header was guessed, and may be the first case
    weighted_by: str | None = None  # the column that the file says holds frequencies
    shared_labels: Mapping[str, str] = {}  # the value labels behind texts such as ".. (2)"
    as_classes: Mapping[str, str] = {}  # those of them that a model has as classes
    value_labels: Mapping[int, Mapping[Any, str]] = {}  # per position that has any, by code

    @abstractmethod
    def blocks(self, wanted: Sequence[int], coded: Sequence[int] = ()) -> Generator[Block, None, None]:
        """Blocks, none empty, with at least the `wanted` columns. `coded` ones may come as dictionaries."""

    def parts(self) -> Sequence["TableFile"]:
        raise InputError(
            f"A cluster reads only Parquet files, and {self.name} is not one. Leave out --scheduler."
        )

    def stored_type(self, position: int) -> Arrow:
        return pa.string()

    def order_of(self, position: int) -> Sequence[str]:
        return ()

    def holds_numbers(self, position: int) -> bool:
        """Whether they are stored as such, or it starts with plain ones."""
        return position in self.plain or (
            (kind := self.stored_type(position)) is not None and is_number(kind)
        )

    def settle_mark(self) -> None:
        """Look through the whole file, once, for a cell that shows the decimal mark."""
        texts = [at for at in self.names.positions.values() if self.stored_type(at) == pa.string()]
        if self.may_show_mark and texts and not self.style.is_settled:
            with closing(self.blocks(texts)) as blocks:
                for block in blocks:
                    cells = pa.concat_arrays([_as_text(block.columns[at]) for at in texts])
                    if (style := self.style.settled_by(cells)) != self.style:
                        self.style = style
                        break
        self.may_show_mark = False

    def place(self, line: int) -> str:
        return f"{self.name}, {self.line_word} {line}"

    def not_a_header(self, reason: str) -> InputError:
        line = self.header_line
        return InputError(
            f"{self.place(line)} {reason}. If the file has no header, pass --header-line 0, which calls the "
            f"columns 'column 1', 'column 2' and so on; if these are the names, pass --header-line {line}."
        )

    def cell_error(self, block: Block, row: int, position: int, *complaint: object) -> InputError:
        name = next((name for name, at in self.names.positions.items() if at == position), position + 1)
        return CellError(f"{self.place(block.line_of(row))}, column {name!r}: ", *complaint)


class Request(NamedTuple):
    """The positions, in one file, of the columns to read in each way."""

    file: TableFile
    numeric: list[int]
    categories: list[int]
    labels: list[int]
    verbatim: list[int]
    kinds: Sequence[Kind]  # of the numeric columns, then of the categories
    below_limits: Sequence[BelowLimit | None]  # of the numeric columns; None refuses such cells
    known: Sequence[Collection[str] | None]  # a model's levels of each of the categories, or None in a fit

    def blocks(self, *wanted: Sequence[int], coded: Sequence[int]) -> Generator[Block, None, None]:
        positions = [at for group in (*wanted, coded) for at in group if at != UNREAD]
        for block in self.file.blocks(positions, coded):
            block.columns[UNREAD] = pa.nulls(block.rows, pa.float64())
            yield block

    def numbers(self, block: Block) -> list[NDArray[np.float64]]:
        """The numeric columns of a block as float64, with NaN for missing values."""
        columns = [block.codes.get(at, block.columns[at]) for at in self.numeric]
        # One call for all plain text, since a call for each column is slow in a wide table.
        plain = [j for j, column in enumerate(columns) if self.kinds[j] == NUMBER and is_text(column.type)]
        parsed = {}
        if plain:
            with suppress(BadCell):
                cells = pa.concat_arrays([columns[j] for j in plain])
                parsed = dict(zip(plain, self.file.style.parse(cells).reshape(len(plain), -1), strict=True))
        return [
            parsed[j] if j in parsed else self._column(block, j, cells) for j, cells in enumerate(columns)
        ]

    def levels(self, j: int, parts: Sequence[Arrow]) -> Coded:
        """Category `j`, from consecutive parts of its column."""
        file, kind, (texts, indices) = self.file, self.kinds[len(self.numeric) + j], distinct_texts(parts)
        if kind == VERBATIM:
            texts = [file.shared_labels.get(text, text) for text in texts]
        declared = file.value_labels.get(self.categories[j], {}).values()
        return read_levels(texts, indices, kind, self.known[j], declared, file.style.missing)

    def _column(self, block: Block, j: int, cells: Arrow) -> NDArray[np.float64]:
        file, kind = self.file, self.kinds[j]
        try:
            if is_number(cells.type) and kind.name != DATE.name:
                values = file.style.without_codes(to_floats(cells))
            elif pa.types.is_time(cells.type):
                values = to_floats(cells)
            elif pa.types.is_temporal(cells.type) and kind.name == DATE.name:
                values = without_dates(to_floats(cells), file.style.missing)
            else:
                values = file.style.read(_as_text(cells), kind, self.below_limits[j])
        except BadCell as bad:
            if isinstance(bad, UnclearCell) and file.may_show_mark:
                file.settle_mark()
                return self._column(block, j, cells)
            raise file.cell_error(block, bad.index, self.numeric[j], *bad.complaint) from None
        return np.where(np.isnan(values), 0, values) if kind == ONE_OR_BLANK else values


def _as_text(column: Arrow) -> Arrow:
    return column if column.type == pa.string() else column.cast(pa.string())
