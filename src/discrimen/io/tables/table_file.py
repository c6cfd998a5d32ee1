"""What every file format offers to the table that reads it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Generator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from discrimen.errors import InputError
from discrimen.io.tables.arrays import Arrow, is_number, to_floats
from discrimen.io.tables.below_limit import BelowLimit
from discrimen.io.tables.names import Names
from discrimen.io.tables.numbers import BadCell, NumberStyle

HEAD_ROWS = 1000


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
    votes: NDArray[np.int_]  # per position: the numbers less the words in the head
    line_word = "line"
    header_line = 0
    names_like_data: Collection[str] = ()  # if the header was guessed, and may be the first case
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

    def place(self, line: int) -> str:
        return f"{self.name}, {self.line_word} {line}"

    def not_a_header(self, reason: str) -> InputError:
        line = self.header_line
        return InputError(
            f"{self.place(line)} {reason}. If the file has no header, pass --header-line 0, which calls the "
            f"columns 'column 1', 'column 2' and so on; if these are the names, pass --header-line {line}."
        )

    def cell_error(self, block: Block, row: int, position: int, complaint: str) -> InputError:
        name = next((name for name, at in self.names.positions.items() if at == position), position + 1)
        return InputError(f"{self.place(block.line_of(row))}, column {name!r}: {complaint}")


class Request(NamedTuple):
    """The positions, in one file, of the columns to read in each way."""

    source: TableFile
    numeric: list[int]
    categories: list[int]
    labels: list[int]
    verbatim: list[int]
    below_limit: BelowLimit | None  # None refuses such cells
    levels: list[Collection[str]]  # those known for each of the categories

    def numbers(self, block: Block) -> list[NDArray[np.float64]]:
        """The numeric columns of a block as float64, with NaN for gaps. Only text is parsed."""
        style, columns = (
            self.source.style,
            {at: block.codes.get(at, block.columns[at]) for at in self.numeric},
        )
        values = {
            at: style.without_codes(to_floats(column), single=column.type == pa.float32())
            for at, column in columns.items()
            if is_number(column.type)
        }
        if texts := [at for at in columns if at not in values]:
            # One call for all columns, since a call for each is slow in a wide table.
            cells = pa.concat_arrays([_as_text(columns[at]) for at in texts])
            try:
                parsed = (
                    self.below_limit.parse(style, cells, texts) if self.below_limit else style.parse(cells)
                )
            except BadCell as bad:
                column, row = divmod(bad.index, block.rows)
                raise self.source.cell_error(block, row, texts[column], bad.complaint) from None
            values |= zip(texts, parsed.reshape(len(texts), -1), strict=True)
        return [values[at] for at in self.numeric]


def _as_text(column: Arrow) -> Arrow:
    return column if column.type == pa.string() else column.cast(pa.string())
