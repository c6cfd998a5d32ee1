"""What every file format offers to the table that reads it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from discrimen.errors import InputError
from discrimen.io.tables.arrays import Arrow, is_number, to_floats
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


class TableFile(ABC):
    """One file. Its head is read at once, and the rest whenever blocks are asked for."""

    name: str
    names: Names
    style: NumberStyle
    votes: NDArray[np.int_]  # per position: the numbers less the words in the head
    line_word = "line"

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

    def cell_error(self, block: Block, row: int, position: int, complaint: str) -> InputError:
        name = next((name for name, at in self.names.positions.items() if at == position), position + 1)
        return InputError(f"{self.place(block.line_of(row))}, column {name!r}: {complaint}")

    def numbers(self, block: Block, positions: Sequence[int]) -> list[NDArray[np.float64]]:
        """Columns of a block as float64, with NaN for gaps."""
        columns = {at: block.columns[at] for at in positions}
        values = {at: to_floats(column) for at, column in columns.items() if is_number(column.type)}
        if typed := [at for at in columns if at not in values]:
            # One call for all columns, since a call for each is slow in a wide table.
            cells = pa.concat_arrays([_as_text(columns[at]) for at in typed])
            try:
                values |= zip(typed, self.style.parse(cells).reshape(len(typed), -1), strict=True)
            except BadCell as bad:
                column, row = divmod(bad.index, block.rows)
                raise self.cell_error(block, row, typed[column], bad.complaint) from None
        if codes := self.style.missing_codes():
            values = {at: np.where(np.isin(column, codes), np.nan, column) for at, column in values.items()}
        return [values[at] for at in positions]


def _as_text(column: Arrow) -> Arrow:
    return column if column.type == pa.string() else column.cast(pa.string())
