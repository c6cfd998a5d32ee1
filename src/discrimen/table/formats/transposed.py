"""A table with a column for each case, as omics tools save it. It is held in memory whole."""

from collections.abc import Collection, Generator, Sequence
from contextlib import closing
from dataclasses import replace

import numpy as np

from discrimen.errors import InputError, counted
from discrimen.table.arrow_columns import Arrow, from_texts
from discrimen.table.formats.grid import Grid, Row, commonest
from discrimen.table.formats.table_file import refuse_too_wide
from discrimen.table.numbers import CellStyle
from discrimen.table.origin import Block
from discrimen.table.read_options import ReadOptions

_BLOCK_CELLS = 2**22


class Transposed(Grid):
    """Row n here is column n of the grid, from its header down."""

    line_word = "row"
    advice = " With --transpose, the names are taken from the file's first column."

    def __init__(self, grid: Grid, options: ReadOptions) -> None:
        self.name = f"{grid.name}, transposed"
        self.spells_stored_numbers = grid.spells_stored_numbers
        self._grid = grid
        top, *below = grid.head(options.header_line)
        self._height = commonest(len(row.cells) for row in below or [top])
        # R gives the row names no header cell.
        lacks_corner = len(top.cells) == self._height - 1 and any(row.cells[-1].strip() for row in below)

        self._columns: list[Arrow] = []
        with closing(grid.rows(top.line)) as rows:
            for row in rows:
                if lacks_corner and row.line == top.line:
                    row = Row(row.line, ["", *row.cells])
                if not row.is_blank():
                    self._add_column(row)
        names_line = next(row.line for row in self.rows() if not row.is_blank())
        self.read_head(replace(options, header_line=0 if options.header_line == 0 else names_line))

    def _add_column(self, row: Row) -> None:
        if len(row.cells) < self._height or any(map(str.strip, row.cells[self._height :])):
            raise InputError(
                f"{self._grid.place(row.line)} has {counted(len(row.cells), 'cell')}, but most have "
                f"{self._height:,}. Mend or remove it; or name the first row with --header-line."
            )
        self._columns.append(from_texts(row.cells[: self._height]))
        refuse_too_wide(len(self._columns), self.name)

    def style_shown_by(self, cells: Arrow) -> CellStyle:
        return self._grid.style_shown_by(cells)

    def rows(self, first_line: int | None = None) -> Generator[Row, None, None]:
        for at in range((first_line or 1) - 1, self._height):
            yield Row(at + 1, [column[at].as_py() for column in self._columns])

    def blocks(self, wanted: Sequence[int], coded: Collection[int] = ()) -> Generator[Block, None, None]:
        step = _BLOCK_CELLS // self.width
        for start in range(self.header_line, self._height, step):
            stop = min(start + step, self._height)
            columns = [column[start:stop] for column in self._columns]
            yield from self.block_of(columns, np.arange(start, stop) + 1, stop / self._height)
