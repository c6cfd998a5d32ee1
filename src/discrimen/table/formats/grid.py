"""Rows of text cells, from a CSV file or a sheet: where the header is, and which columns hold data."""

import re
from abc import abstractmethod
from collections import Counter
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from itertools import zip_longest
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from discrimen.errors import InputError, counted
from discrimen.rows.arrays import Indices, Mask
from discrimen.table.arrow_columns import Arrow, from_texts, to_mask
from discrimen.table.formats.table_file import Header, TableFile, refuse_too_wide
from discrimen.table.numbers import CellStyle, numeric_votes
from discrimen.table.origin import HEAD_ROWS, Block
from discrimen.table.read_options import ReadOptions

_TITLE_ROWS = 100
_HEAD_CHARACTERS = 4_000_000
_NO_NAME = re.compile(r"(Unnamed: \d+)?")  # pandas saves a column that it read without a name like this.


class Row(NamedTuple):
    line: int
    cells: list[str]

    def is_blank(self) -> bool:
        return not any(map(str.strip, self.cells))


class Grid(TableFile):
    """A file whose cells are all text, with a header somewhere near the top. Call `read_head` first."""

    advice = (
        " If these are not the column names, see --header-line (0 for none), --delimiter and --sheet; "
        "if each case is a column, pass --transpose."
    )
    unnamed: Sequence[int] = ()  # the positions that have no name, and must stay empty

    @abstractmethod
    def rows(self, first_line: int | None = None) -> Generator[Row, None, None]:
        """Rows from the line on which the table starts; or, while that is not known, from the top."""

    @abstractmethod
    def style_shown_by(self, cells: Arrow) -> CellStyle:
        """The file's style, given the cells of its head."""

    def head(self, header_line: int | None) -> list[Row]:
        """The first rows of the table that are not blank, its header among them."""
        head = []
        n_characters = 0
        with closing(self.rows()) as rows:
            for row in rows:
                if row.line < (header_line or 0) or row.is_blank():
                    continue
                head.append(row)
                n_characters += len(row.cells) + sum(map(len, row.cells))
                if len(head) == HEAD_ROWS or (n_characters > _HEAD_CHARACTERS and len(head) > 2):
                    break
        if header_line and (not head or head[0].line != header_line):
            raise InputError(f"{self.place(header_line)} holds no column names. Check --header-line.")
        if not head:
            raise InputError(f"{self.name} is empty. A table needs a header and then one row per case.")
        refuse_too_wide(max(len(row.cells) for row in head), self.name)
        return head[_header_index(head) :] if header_line is None else head

    def read_head(self, options: ReadOptions) -> None:
        """Find the header, the names and the style."""
        head = self.head(options.header_line)
        top = head[0]
        has_header = options.header_line != 0
        if has_header:
            header = top
            body = head[1:]
            self._first_row = f"the header on {self.line_word} {top.line}"
        else:
            header = Row(top.line - 1, [*map(_made_up_name, range(len(top.cells)))])
            body = head
            self._first_row = f"{self.line_word} {top.line}"
        self.header_line = header.line
        self.first_data_line = header.line + 1 + "".join(header.cells).count("\n")
        self._is_header_guessed = options.header_line is None
        if self._is_header_guessed and _are_measurements(header.cells):
            raise self._not_a_header("holds numbers where column names belong")

        names, index = self._name_positions(header, body, has_header)
        self.width = len(names)
        self.header = Header(names, self.name, self.place(header.line), index, self.advice)
        if not self.header.columns:
            raise InputError(f"{self.place(header.line)} holds no column names. Pass --header-line.")
        self._least_width = max(self.header.positions.values()) + 1
        self._head_cells = from_texts([cell for row in body for cell in self._at_full_width(row)])
        self.head_style = self.style_shown_by(self._head_cells)

    def _name_positions(
        self, header: Row, body: Sequence[Row], has_header: bool
    ) -> tuple[list[str], list[int]]:
        """A name for each position, or "" where it holds nothing; and those that number or name the rows."""
        given = ["" if _NO_NAME.fullmatch(cell.strip()) else cell for cell in header.cells]
        width = commonest(len(row.cells) for row in body) if body else len(given)
        columns = list(zip_longest(*(map(str.strip, row.cells) for row in body), fillvalue=""))
        # R's write.table gives the row names no header cell.
        has_extra_column = has_header and width == len(given) + 1 and any(columns[width - 1])
        has_row_names = has_extra_column and self.are_row_names(columns[0])
        if has_row_names:
            given.insert(0, "")
        self._header_width = len(given)

        names = given + [""] * (width - len(given))
        index = []
        for position, (name, cells) in enumerate(zip(given, columns, strict=False)):
            if not name and any(cells):
                names[position] = _made_up_name(position)
                numbers_rows = not any(given[:position]) and all(cell.isdigit() for cell in cells if cell)
                if numbers_rows or (position == 0 and has_row_names):
                    index.append(position)
        self.unnamed = [position for position, name in enumerate(names) if not name]
        return names, index

    def are_row_names(self, cells: Sequence[str]) -> bool:
        return len(set(cells)) == len(cells)

    def refuse_missing_header(self, target: str) -> None:
        """Stop if the target was named by one of its values, in a row that is like the rows below it."""
        positions = self.header.positions
        is_numbered = self.header.columns == [str(at) for at in range(len(self.header.columns))]  # by pandas
        if not self._is_header_guessed or is_numbered or target not in self._head_of(positions[target]):
            return

        def is_like_its_column(name: str) -> bool:
            cells = self._head_of(positions[name])
            return name in cells or bool((numeric_votes(from_texts([name, *cells])) >= 0).all())

        if 2 * sum(map(is_like_its_column, positions)) > len(positions):
            raise self._not_a_header(f"looks like data, since {target!r} is also a value of its column")

    def _head_of(self, position: int) -> list[str]:
        cells = self._head_cells.take(np.arange(position, len(self._head_cells), self.width))
        return [cell.strip() for cell in cells.to_pylist()]

    def _not_a_header(self, reason: str) -> InputError:
        line = self.header_line
        return InputError(
            f"{self.place(line)} {reason}. If the file has no header, pass --header-line 0, which calls the "
            f"columns 'column 1', 'column 2' and so on; if these are the names, pass --header-line {line}."
        )

    def _at_full_width(self, row: Row) -> list[str]:
        """The row's cells, of which it may lack only those that have no name."""
        count = len(row.cells)
        has_extra = any(map(str.strip, row.cells[self._header_width :]))
        if has_extra or not self._least_width <= count <= self.width:
            raise InputError(
                f"{self.place(row.line)} has {counted(count, 'cell')}, but {self._first_row} has "
                f"{self._header_width}: {str(row.cells[:12])[1:-1][:200]}. Mend or remove the row, and quote "
                "cells that hold the delimiter; a column of row names needs a name too. If the header was "
                "misread, pass --header-line or --delimiter."
            )
        return row.cells + [""] * (self.width - count)

    def block_of_rows(self, rows: Sequence[Row], done: float) -> Iterator[Block]:
        by_column = zip(*map(self._at_full_width, rows), strict=True)
        cells = from_texts([cell for column in by_column for cell in column])
        columns = [cells.slice(position * len(rows), len(rows)) for position in range(self.width)]
        return self.block_of(columns, np.array([row.line for row in rows]), done)

    def block_of(self, columns: Sequence[Arrow], lines: Indices, done: float) -> Iterator[Block]:
        """One block of the rows that are not blank, or none."""
        is_filled = np.zeros(len(lines), bool)
        for column in columns:
            is_filled |= _is_filled(column)
            if is_filled.all():
                break
        if not is_filled.all():
            columns = [column.filter(is_filled) for column in columns]
            lines = lines[is_filled]
        if len(lines):
            block = Block(dict(enumerate(columns)), len(lines), lines.item, done)
            self._refuse_stray_cells(block)
            yield block

    def _refuse_stray_cells(self, block: Block) -> None:
        for position in self.unnamed:
            cells = block.columns[position]
            if (is_filled := _is_filled(cells)).any():
                row = int(is_filled.argmax())
                raise self.cell_error(
                    block.line_of(row),
                    position,
                    f"{cells[row].as_py()!r} is in a column that has no name. Name the column in the header, "
                    "or mend the row.",
                )


def _is_filled(cells: Arrow) -> Mask:
    return to_mask(pc.binary_length(pc.utf8_trim_whitespace(cells)).cast("bool"))


def _made_up_name(position: int) -> str:
    return f"column {position + 1}"


def commonest(values: Iterable[int]) -> int:
    return Counter(values).most_common(1)[0][0]


def _are_measurements(cells: Sequence[str]) -> bool:
    """Classes may be called 0, 1 and 2, but a row of fractions is data that has no header."""
    has_fraction = any(re.search(r"[.,]\d*[1-9]", cell) for cell in cells)
    return has_fraction and bool((numeric_votes(from_texts(cells)) >= 0).all())


def _header_index(head: Sequence[Row]) -> int:
    """Skip titles: rows that fill at most half the table, or less of it than the words below them."""
    top = head[:_TITLE_ROWS]
    n_filled = [sum(map(bool, map(str.strip, row.cells))) for row in top]
    usual = commonest(n_filled[len(top) // 2 :])
    for at, row in enumerate(top):
        if not row.cells[0].strip():  # The first cell counts even when empty, as it is above row numbers.
            n_filled[at] += 1
    first_wide = next(at for at, count in enumerate(n_filled) if 2 * count > usual)

    def has_number(at: int) -> bool:
        return bool((numeric_votes(from_texts(top[at].cells)) > 0).any())

    def is_note(at: int) -> bool:
        return n_filled[at] < usual or top[at].cells[0].startswith("#")

    first_full = first_wide
    while first_full + 1 < len(top) and is_note(first_full):
        first_full += 1
    # In a table of words alone, nothing tells a header from the first full row.
    return first_full if not has_number(first_full) and has_number(len(top) - 1) else first_wide
