"""A table with a column for each case, as omics tools save it. It is held in memory whole."""

from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import replace

import numpy as np

from discrimen.data.columns.arrow import Arrow, from_texts
from discrimen.errors import InputError, counted
from discrimen.io.tables.grid import Grid, Row, commonest
from discrimen.io.tables.names import refuse_too_wide
from discrimen.io.tables.options import ReadOptions
from discrimen.io.tables.table_file import Block

_BLOCK_CELLS = 2**22


class Transposed(Grid):
    """Row n here is column n of the grid, from its header down."""

    line_word = "row"
    advice = " With --transpose, the names are taken from the file's first column."

    def __init__(self, grid: Grid, options: ReadOptions) -> None:
        self.name = f"{grid.name}, transposed"
        self.usual_mark, self.own_style = grid.usual_mark, grid.own_style
        top, *below = grid.head(options.header_line)
        self._height = commonest(len(row.cells) for row in below or [top])
        # R gives the row names no header cell.
        lacks_corner = len(top.cells) == self._height - 1 and any(row.cells[-1].strip() for row in below)
        self._columns: list[Arrow] = []
        with closing(grid.rows(top.line)) as rows:
            for row in rows:
                if not row.is_blank():
                    cells = [""] * (lacks_corner and row.line == top.line) + row.cells
                    if len(cells) < self._height or any(map(str.strip, cells[self._height :])):
                        raise InputError(
                            f"{grid.place(row.line)} has {counted(len(cells), 'cell')}, but most have "
                            f"{self._height:,}. Mend or remove it; or name the first row with --header-line."
                        )
                    self._columns.append(from_texts(cells[: self._height]))
                    refuse_too_wide(len(self._columns), self.name)
        names_line = next(row.line for row in self.rows() if not row.is_blank())
        self.read_head(replace(options, header_line=0 if options.header_line == 0 else names_line))

    def rows(self, first_line: int | None = None) -> Generator[Row, None, None]:
        for at in range((first_line or 1) - 1, self._height):
            yield Row(at + 1, [column[at].as_py() for column in self._columns])

    def blocks(self, wanted: Sequence[int], coded: Sequence[int] = ()) -> Generator[Block, None, None]:
        step = _BLOCK_CELLS // self.width
        for start in range(self.header_line, self._height, step):
            stop = min(start + step, self._height)
            columns = [column[start:stop] for column in self._columns]
            yield from self.block_of(columns, np.arange(start, stop) + 1, stop / self._height)
