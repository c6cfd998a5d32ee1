"""Rows of text cells, from a CSV file or a sheet: where the header is, and which columns hold data."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice, zip_longest
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from discrimen.errors import InputError
from discrimen.io.tables.arrays import Arrow, from_texts, to_mask
from discrimen.io.tables.names import Names, refuse_too_wide
from discrimen.io.tables.numbers import NumberStyle, numeric_votes, shown_mark
from discrimen.io.tables.options import ReadOptions
from discrimen.io.tables.table_file import HEAD_ROWS, Block, TableFile

_TITLE_ROWS = 100
_NO_NAME = re.compile(r"(Unnamed: \d+)?")  # pandas saves a column that it read without a name like this.


class Row(NamedTuple):
    line: int
    cells: list[str]

    def is_blank(self) -> bool:
        return not any(map(str.strip, self.cells))


class Grid(TableFile):
    """A source whose cells are all text, with a header somewhere near the top."""

    def read_head(self, rows: Iterable[Row], options: ReadOptions, usual_mark: str | None) -> None:
        first_line = options.header_line or 1
        head = list(islice((row for row in rows if row.line >= first_line and not row.is_blank()), HEAD_ROWS))
        if options.header_line and (not head or head[0].line != first_line):
            raise InputError(f"{self.place(first_line)} holds no column names. Check --header-line.")
        if not head:
            raise InputError(f"{self.name} is empty. A table needs a header and then one row per case.")
        refuse_too_wide(max(len(row.cells) for row in head), self.name)

        header, *body = head if options.header_line else head[_header_index(head) :]
        if not options.header_line and _are_measurements(header.cells):
            raise InputError(
                f"{self.place(header.line)} holds numbers where column names belong. Add a header above it, "
                f"or pass --header-line {header.line} if these are the names."
            )
        fields = self._name_fields(header, body)
        self.header_line = header.line
        self.first_data_line = header.line + 1 + "".join(header.cells).count("\n")
        self.width = len(fields)
        self.names = Names(fields, self.name, self.place(header.line))
        if not self.names.positions:
            raise InputError(f"{self.place(header.line)} holds no column names. Pass --header-line.")
        self._needed = max(self.names.positions.values()) + 1

        cells = from_texts([cell for row in body for cell in self._fitted(row)])
        self.votes = numeric_votes(cells, options.missing).reshape(-1, self.width).sum(axis=0)
        mark = options.decimal or shown_mark(cells, usual_mark)
        self.style = NumberStyle(mark, options.decimal is not None, options.missing)

    def _name_fields(self, header: Row, body: Sequence[Row]) -> list[str]:
        """A name for each position, or "" where it is unnamed and holds row numbers or nothing."""
        names = ["" if _NO_NAME.fullmatch(cell.strip()) else cell for cell in header.cells]
        width = _commonest(len(row.cells) for row in body) if body else len(names)
        columns = list(zip_longest(*(map(str.strip, row.cells) for row in body), fillvalue=""))
        if width == len(names) + 1 and any(columns[width - 1]) and self.are_row_names(columns[0]):
            names.insert(0, "")  # R's write.table gives the row names no header cell.

        fields: list[str] = []
        self._vacant = []
        for at in range(max(width, len(names))):
            name = names[at] if at < len(names) else ""
            cells = columns[at] if at < len(columns) else ()
            is_index = not any(fields) and any(cells) and all(cell.isdigit() for cell in cells if cell)
            if not name and not is_index:
                if any(cells) and at < len(names):
                    name = f"column {at + 1}"
                else:
                    self._vacant.append(at)
            fields.append(name)
        self._header_width = len(names)
        return fields

    def are_row_names(self, cells: Sequence[str]) -> bool:
        return len(set(cells)) == len(cells)

    def _fitted(self, row: Row) -> list[str]:
        """The row at the table's width. It may lack only cells that have no name."""
        count = len(row.cells)
        if not self._needed <= count <= self.width or any(map(str.strip, row.cells[self._header_width :])):
            raise InputError(
                f"{self.place(row.line)} has {count} cell{'s' * (count != 1)}, but the header on "
                f"{self.line_word} {self.header_line} has {self._header_width}: "
                f"{str(row.cells[:12])[1:-1][:200]}. Mend or remove the row, and quote cells that hold the "
                "delimiter. If the header was misread, pass --header-line or --delimiter."
            )
        return row.cells + [""] * (self.width - count)

    def block_of_rows(self, rows: Sequence[Row], done: float) -> Block:
        cells = from_texts([cell for column in zip(*map(self._fitted, rows), strict=True) for cell in column])
        columns = {at: cells.slice(at * len(rows), len(rows)) for at in range(self.width)}
        return Block(columns, len(rows), [row.line for row in rows].__getitem__, done)

    def refuse_stray_cells(self, block: Block) -> None:
        for at in self._vacant:
            if (filled := is_filled(block.columns[at])).any():
                row = int(filled.argmax())
                raise InputError(
                    f"{self.place(block.line_of(row))}, column {at + 1}: {block.columns[at][row].as_py()!r} "
                    "is in a column that has no name. Name the column in the header, or mend the row."
                )


def is_filled(cells: Arrow) -> NDArray[np.bool_]:
    return to_mask(pc.binary_length(pc.utf8_trim_whitespace(cells)).cast("bool"))


def _commonest(values: Iterable[int]) -> int:
    return Counter(values).most_common(1)[0][0]


def _are_measurements(cells: Sequence[str]) -> bool:
    """Classes may be called 0, 1 and 2, but a row of fractions is data that has no header."""
    has_fraction = any(re.search(r"[.,]\d*[1-9]", cell) for cell in cells)
    return has_fraction and bool((numeric_votes(from_texts(cells)) >= 0).all())


def _header_index(head: Sequence[Row]) -> int:
    """Skip titles: rows that fill at most half the table, or less of it than the words below them."""
    top = head[:_TITLE_ROWS]
    spans = [sum(map(bool, map(str.strip, row.cells))) for row in top]
    usual = _commonest(spans[len(spans) // 2 :])
    # The first cell counts even when empty, as it is above row numbers.
    spans = [span + (not row.cells[0].strip()) for span, row in zip(spans, top, strict=True)]
    index = next(at for at, span in enumerate(spans) if 2 * span > usual)

    def has_number(at: int) -> bool:
        return bool((numeric_votes(from_texts(top[at].cells)) > 0).any())

    def is_note(at: int) -> bool:
        return spans[at] < usual or top[at].cells[0].startswith("#")

    below = index
    while below + 1 < len(top) and is_note(below):
        below += 1
    # In a table of words alone, nothing tells a header from the first full row.
    return below if not has_number(below) and has_number(len(top) - 1) else index
