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
from numpy.typing import NDArray

from discrimen.data.columns.arrow import Arrow, from_mask, from_texts, to_mask
from discrimen.data.columns.numbers import NumberStyle, matches, numeric_votes, plain_cells
from discrimen.data.columns.tally import HEAD_ROWS
from discrimen.errors import InputError
from discrimen.io.tables.names import Names, refuse_too_wide
from discrimen.io.tables.options import ReadOptions
from discrimen.io.tables.table_file import Block, TableFile

_TITLE_ROWS = 100
_HEAD_CHARACTERS = 4_000_000
_NO_NAME = re.compile(r"(Unnamed: \d+)?")  # pandas saves a column that it read without a name like this.


class Row(NamedTuple):
    line: int
    cells: list[str]

    def is_blank(self) -> bool:
        return not any(map(str.strip, self.cells))


class Grid(TableFile):
    """A file whose cells are all text, with a header somewhere near the top."""

    advice = (
        " If these are not the column names, see --header-line (0 for none), --delimiter and --sheet; "
        "if each case is a column, pass --transpose."
    )
    usual_mark: str | None = "."  # the decimal mark, if the cells show none
    own_style: NumberStyle | None = None  # with the mark that stored numbers were spelled with
    _vacant: Sequence[int] = ()  # positions that have no name, and must stay empty

    @abstractmethod
    def rows(self, first_line: int | None = None) -> Generator[Row, None, None]:
        """Rows from the line on which the table starts; or, while that is not known, from the top."""

    def head(self, header_line: int | None) -> list[Row]:
        """The first rows of the table that are not blank, its header among them."""
        head, size = [], 0
        with closing(self.rows()) as rows:
            for row in rows:
                if row.line >= (header_line or 0) and not row.is_blank():
                    head.append(row)
                    size += len(row.cells) + sum(map(len, row.cells))
                    if len(head) == HEAD_ROWS or (size > _HEAD_CHARACTERS and len(head) > 2):
                        break
        if header_line and (not head or head[0].line != header_line):
            raise InputError(f"{self.place(header_line)} holds no column names. Check --header-line.")
        if not head:
            raise InputError(f"{self.name} is empty. A table needs a header and then one row per case.")
        refuse_too_wide(max(len(row.cells) for row in head), self.name)
        return head[_header_index(head) :] if header_line is None else head

    def read_head(self, options: ReadOptions) -> None:
        header, *body = head = self.head(options.header_line)
        self._first_row = f"{self.line_word} {header.line}"
        if options.header_line == 0:
            header, body = Row(header.line - 1, [*map(_made_up_name, range(len(header.cells)))]), head
        else:
            self._first_row = f"the header on {self._first_row}"
        self.header_line = header.line
        if options.header_line is None and _are_measurements(header.cells):
            raise self.not_a_header("holds numbers where column names belong")

        fields, index = self._name_fields(header, body, has_header=options.header_line != 0)
        self.first_data_line = header.line + 1 + "".join(header.cells).count("\n")
        self.width = len(fields)
        self.names = Names(fields, self.name, self.place(header.line), index, self.advice)
        if not self.names.columns:
            raise InputError(f"{self.place(header.line)} holds no column names. Pass --header-line.")
        self._needed = max(self.names.positions.values()) + 1

        cells = from_texts([cell for row in body for cell in self._fitted(row)])
        self.style = self.own_style or options.style(self.usual_mark).settled_by(cells)
        self.may_show_mark = self.own_style is None
        cells = plain_cells(cells, options.missing)
        is_plain = self.style.are_plain(cells)
        is_odd = to_mask(cells.is_valid()) & ~is_plain
        is_amount = is_plain & ~matches(cells, r"^1(\.0)?$")  # Ones alone may be ticks.
        has_odd, has_amount = (found.reshape(-1, self.width).any(axis=0) for found in (is_odd, is_amount))
        self.plain = set(np.flatnonzero(has_amount & ~has_odd).tolist())
        if options.header_line is None:
            self.names_like_data = self._names_like_data(fields, body)

    def _names_like_data(self, fields: Sequence[str], body: Sequence[Row]) -> set[str]:
        """The names that are also values of their columns, if most of the header could be a row of data."""
        if self.names.columns == [str(at) for at in range(len(self.names.columns))]:  # as pandas names them
            return set()
        positions = self.names.positions
        own = {name for name, at in positions.items() if any(row.cells[at].strip() == name for row in body)}
        is_number = numeric_votes(from_texts(fields)) >= 0
        like_data = sum(name in own or (is_number[at] and at in self.plain) for name, at in positions.items())
        return own if 2 * like_data > len(positions) else set()

    def _name_fields(self, header: Row, body: Sequence[Row], has_header: bool) -> tuple[list[str], list[int]]:
        """A name for each position, or "" where it holds nothing; and those that number or name the rows."""
        names = ["" if _NO_NAME.fullmatch(cell.strip()) else cell for cell in header.cells]
        width = commonest(len(row.cells) for row in body) if body else len(names)
        columns = list(zip_longest(*(map(str.strip, row.cells) for row in body), fillvalue=""))
        if (
            has_header
            and width == len(names) + 1
            and any(columns[width - 1])
            and self.are_row_names(columns[0])
        ):
            names.insert(0, "")  # R's write.table gives the row names no header cell.
        self._header_width = len(names)

        fields, index = names + [""] * (width - len(names)), []
        for at, (name, cells) in enumerate(zip(names, columns, strict=False)):
            if not name and any(cells):
                is_numbering = not any(names[:at]) and all(cell.isdigit() for cell in cells if cell)
                if is_numbering or (at == 0 and len(names) > len(header.cells)):
                    index.append(at)
                fields[at] = _made_up_name(at)
        self._vacant = [at for at, name in enumerate(fields) if not name]
        return fields, index

    def are_row_names(self, cells: Sequence[str]) -> bool:
        return len(set(cells)) == len(cells)

    def _fitted(self, row: Row) -> list[str]:
        """The row at the table's width. It may lack only cells that have no name."""
        count = len(row.cells)
        if not self._needed <= count <= self.width or any(map(str.strip, row.cells[self._header_width :])):
            raise InputError(
                f"{self.place(row.line)} has {count} cell{'s' * (count != 1)}, but {self._first_row} has "
                f"{self._header_width}: {str(row.cells[:12])[1:-1][:200]}. Mend or remove the row, and quote "
                "cells that hold the delimiter; a column of row names needs a name too. If the header was "
                "misread, pass --header-line or --delimiter."
            )
        return row.cells + [""] * (self.width - count)

    def block_of_rows(self, rows: Sequence[Row], done: float) -> Iterator[Block]:
        cells = from_texts([cell for column in zip(*map(self._fitted, rows), strict=True) for cell in column])
        columns = [cells.slice(at * len(rows), len(rows)) for at in range(self.width)]
        return self.block_of(columns, np.array([row.line for row in rows]), done)

    def block_of(self, columns: Sequence[Arrow], lines: NDArray[np.int_], done: float) -> Iterator[Block]:
        """One block of the rows that are not blank, or none."""
        filled = np.zeros(len(lines), bool)
        for column in columns:
            filled |= _is_filled(column)
            if filled.all():
                break
        else:
            columns, lines = [column.filter(from_mask(filled)) for column in columns], lines[filled]
        if len(lines):
            block = Block(dict(enumerate(columns)), len(lines), lines.item, done)
            self._refuse_stray_cells(block)
            yield block

    def _refuse_stray_cells(self, block: Block) -> None:
        for at in self._vacant:
            if (filled := _is_filled(block.columns[at])).any():
                row = int(filled.argmax())
                raise InputError(
                    f"{self.place(block.line_of(row))}, column {at + 1}: {block.columns[at][row].as_py()!r} "
                    "is in a column that has no name. Name the column in the header, or mend the row."
                )


def _is_filled(cells: Arrow) -> NDArray[np.bool_]:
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
    spans = [sum(map(bool, map(str.strip, row.cells))) for row in top]
    usual = commonest(spans[len(spans) // 2 :])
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
