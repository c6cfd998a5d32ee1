"""One sheet of a workbook, which is held in memory whole."""

import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from discrimen.data.columns.arrow import from_texts
from discrimen.data.columns.levels import cell_text
from discrimen.data.columns.tally import HEAD_ROWS
from discrimen.errors import InputError, listing, warn
from discrimen.io.tables.grid import Grid, Row
from discrimen.io.tables.limits import MAX_SHEET_CELLS, MAX_WORKBOOK_BYTES
from discrimen.io.tables.options import ReadOptions
from discrimen.io.tables.table_file import Block

_BLOCK_CELLS = 2**18
# An empty value of the type "str" is a result: the empty text.
_BARE_FORMULA = re.compile(rb'<c r="(\w+)"(?![^>]*t="str")[^>]*><f[^<]*(?:</f>)?(?:<v ?/>|<v></v>)?</c>')
_DAMAGE = (
    CalamineError,
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    UnicodeError,
    RuntimeError,
    OSError,
)


class _Merged(NamedTuple):
    """A range of cells, by its first and last row from 1, and its first and last position in a row."""

    top: int
    bottom: int
    left: int
    right: int


class Workbook(Grid):
    line_word = "row"

    def __init__(self, path: Path, name: str, options: ReadOptions) -> None:
        try:
            bare_formulas = _look_into_sheets(path, name) if zipfile.is_zipfile(path) else {}
            with path.open("rb") as file:
                book = CalamineWorkbook.from_filelike(file)
                self._sheet = _choose_sheet(book, name, options.sheet)
        except BaseException as error:
            if not (isinstance(error, _DAMAGE) or _is_panic(error)):
                raise
            raise InputError(
                f"{name} is not a readable workbook ({error}). Save it again without a password, or unzip an "
                "archive."
            ) from None
        self.name = f"{name}, sheet {self._sheet.name!r}"
        sheets = [tab.name for tab in book.sheets_metadata if tab.typ == SheetTypeEnum.WorkSheet]
        if cells := bare_formulas.get(f"sheet{sheets.index(self._sheet.name) + 1}.xml"):
            warn(
                f"{self.name} has formulas without stored values, which are read as missing: cell "
                f"{listing(cells, 4)}. Open it in a spreadsheet program and save it, which computes them."
            )
        if (ranges := self._sheet.merged_cell_ranges) is None:
            warn(f"Merged cells, if {self.name} has any, are read as missing. To fill them, save it as xlsx.")
        _, margin = self._sheet.start or (0, 0)  # Rows come without the empty columns on the left.
        self._merged = [
            _Merged(top + 1, bottom + 1, left - margin, right - margin)
            for (top, left), (bottom, right) in ranges or ()
            if 0 <= left - margin < self._sheet.width
        ]
        # Stored numbers have no mark of their own, so only those typed as text can show one.
        head = islice(self._values(), HEAD_ROWS)
        typed = from_texts([value for values in head for value in values if isinstance(value, str)])
        style = options.style().settled_by(typed)
        self._mark = style.mark or ","
        self.own_style = replace(style, mark=self._mark)

    def rows(self, first_line: int | None = None) -> Generator[Row, None, None]:
        """Each cell of a merged range has its value. Above the table, that would make a title look full."""
        starting = defaultdict(list)
        for merged in self._merged:
            if first_line is None or merged.top >= first_line:
                starting[merged.top].append(merged if first_line else merged._replace(right=merged.left))
        current: list[tuple[_Merged, str]] = []
        for line, values in enumerate(self._values(), start=1):
            row = Row(line, [self._text(value) for value in values])
            current = [(merged, text) for merged, text in current if merged.bottom >= line]
            current += [(merged, row.cells[merged.left]) for merged in starting.get(line, ())]
            if line >= (first_line or 1) and not row.is_blank():
                for merged, text in current:
                    for at in range(merged.left, min(merged.right + 1, len(values))):
                        row.cells[at] = row.cells[at] if at in self._vacant else text
                yield row

    def _values(self) -> Iterator[Sequence[object]]:
        line = 1
        try:
            for values in self._sheet.iter_rows():
                yield values
                line += 1
        except BaseException as error:
            if not (isinstance(error, OverflowError | ValueError) or _is_panic(error)):
                raise
            raise InputError(
                f"{self.place(line)} has a cell formatted as a date or time, whose number cannot be one. "
                "Correct it, or format it as a number."
            ) from None

    def _text(self, value: object) -> str:
        return cell_text(value).replace(".", self._mark) if isinstance(value, float) else cell_text(value)

    def blocks(self, wanted: Sequence[int], coded: Sequence[int] = ()) -> Generator[Block, None, None]:
        body = self.rows(self.header_line + 1)
        while rows := list(islice(body, _BLOCK_CELLS // self.width)):
            yield from self.block_of_rows(rows, rows[-1].line / (self._sheet.total_height + 1))


def _is_panic(error: BaseException) -> bool:
    """A panic in calamine's Rust is no `Exception`, and its class cannot be imported."""
    return type(error).__name__ == "PanicException"


def _choose_sheet(book: CalamineWorkbook, name: str, wanted: str | None) -> CalamineSheet:
    """The sheet asked for, or else the first visible one that holds more than a note."""
    tabs = [tab for tab in book.sheets_metadata if tab.typ == SheetTypeEnum.WorkSheet]
    if wanted is None:
        tabs = [tab for tab in tabs if tab.visible == SheetVisibleEnum.Visible]
    elif not (tabs := [tab for tab in tabs if tab.name.strip().casefold() == wanted.strip().casefold()]):
        raise InputError(f"{name} has no sheet {wanted!r}. Its sheets are {listing(book.sheet_names)}.")

    filled = [sheet for tab in tabs if (sheet := book.get_sheet_by_name(tab.name)).height]
    if not filled:
        raise InputError(
            f"{name} has no values in {listing(tab.name for tab in tabs)}. Choose another with --sheet."
        )
    chosen = next((sheet for sheet in filled if sheet.height > 1 and sheet.width > 1), filled[0])
    if others := [sheet.name for sheet in filled if sheet is not chosen]:
        warn(f"Reading sheet {chosen.name!r} of {name}. It also has {listing(others)}: choose with --sheet.")
    return chosen


def _look_into_sheets(path: Path, name: str) -> dict[str, list[str]]:
    """By the name of each sheet's file, its cells with a formula but no value, which calamine leaves empty.

    It also allocates the whole rectangle out to the last cell, and aborts if it cannot.
    """
    bare_formulas = {}
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_WORKBOOK_BYTES:
            raise InputError(
                f"{name} unzips to more than the limit of {MAX_WORKBOOK_BYTES:,} bytes. Save it as CSV."
            )
        for member in archive.namelist():
            if "worksheets/" in member:
                xml = archive.read(member)
                # Cells that close themselves have a format but no value.
                columns = set(re.findall(rb'c r="([A-Z]{1,3})\d+"[^>/]*>', xml))
                rows = re.findall(rb'c r="[A-Z]{1,3}(\d{1,9})"[^>/]*>', xml)
                cells = max(map(_column_number, columns), default=0) * max(map(int, rows), default=0)
                if cells > MAX_SHEET_CELLS:
                    raise InputError(
                        f"{name} has a sheet that spans {cells:,} cells, past the limit of "
                        f"{MAX_SHEET_CELLS:,}. Delete stray cells far from the table, or save it as CSV."
                    )
                found = _BARE_FORMULA.findall(xml) if b"</f>" in xml else ()
                bare_formulas[Path(member).name] = [cell.decode() for cell in found]
    return bare_formulas


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(letters)))
