"""One sheet of a workbook, which is held in memory whole, and how it is chosen."""

import datetime
import zipfile
import zlib
from collections import Counter, defaultdict
from collections.abc import Collection, Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import ParseError

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from discrimen.errors import InputError, counted, listing, warn
from discrimen.table.arrow_columns import Arrow, from_texts
from discrimen.table.formats.grid import Grid, Row
from discrimen.table.formats.sheet_xml import may_have_merged_cells, refuse_too_large, sheet_xml
from discrimen.table.formats.transposed import Transposed
from discrimen.table.levels import cell_text
from discrimen.table.numbers import CellStyle
from discrimen.table.origin import HEAD_ROWS, Block
from discrimen.table.read_options import ReadOptions

_BLOCK_CELLS = 2**18
_DAMAGE = (
    CalamineError,
    zipfile.BadZipFile,
    zlib.error,
    ParseError,
    EOFError,
    KeyError,
    RuntimeError,
    OSError,
    UnicodeError,
)
# Excel counts a 29 February 1900 that never was, so its days before March count from a day later.
_DAY_ZERO = datetime.datetime(1899, 12, 31)
_MARCH_1900 = datetime.datetime(1900, 3, 1)


def open_workbook(path: Path, name: str, options: ReadOptions) -> Grid:
    """The sheet asked for, or else the one that holds the table."""
    with _refusing_damage(name):
        if zipfile.is_zipfile(path):
            refuse_too_large(path, name)
        with path.open("rb") as file:
            filled = _filled_sheets(CalamineWorkbook.from_filelike(file), name, options.sheet)
    sheets = [Sheet(path, name, sheet, options) for sheet in filled]

    if len(sheets) == 1:
        chosen = sheets[0]
    else:
        chosen = _sheet_with_table(sheets, name, options)
        others = listing(sheet.title for sheet in sheets if sheet is not chosen)
        warn(f"Reading sheet {chosen.title!r} of {name}. It also has {others}: choose with --sheet.")
    table = chosen.as_table(options)
    with _refusing_damage(name):
        chosen.check_cells(has_header=table is chosen)
    return table


@contextmanager
def _refusing_damage(name: str) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        if not (isinstance(error, _DAMAGE) or _is_panic(error)):
            raise
        raise InputError(
            f"{name} is not a readable workbook ({error}). Save it again without a password, or unzip an "
            "archive."
        ) from None


def _is_panic(error: BaseException) -> bool:
    """A panic in calamine's Rust is no `Exception`, and its class cannot be imported."""
    return type(error).__name__ == "PanicException"


def _filled_sheets(book: CalamineWorkbook, name: str, wanted: str | None) -> list[CalamineSheet]:
    tabs = [tab for tab in book.sheets_metadata if tab.typ == SheetTypeEnum.WorkSheet]
    if wanted is None:
        tabs = [tab for tab in tabs if tab.visible == SheetVisibleEnum.Visible]
    else:
        tabs = [tab for tab in tabs if tab.name.strip().casefold() == wanted.strip().casefold()]
        if not tabs:
            raise InputError(f"{name} has no sheet {wanted!r}. Its sheets are {listing(book.sheet_names)}.")
    filled = [sheet for tab in tabs if (sheet := _load(book, tab.name)).height]
    if not filled:
        names = listing(tab.name for tab in tabs)
        raise InputError(f"{name} has no values in {names}. Choose another with --sheet.")
    return filled


def _load(book: CalamineWorkbook, title: str) -> CalamineSheet:
    try:
        return book.get_sheet_by_name(title, load_merged_cells=True)
    except MergedCellsNotSupported:  # in ods
        return book.get_sheet_by_name(title, load_merged_cells=False)


def _sheet_with_table(sheets: Sequence["Sheet"], name: str, options: ReadOptions) -> "Sheet":
    """The only one with the needed columns. Where none are known, those of the first table are needed."""
    headers = {}
    for sheet in sheets:
        with suppress(InputError):
            headers[sheet] = sheet.as_table(options).header
    first = next((sheet for sheet in sheets if sheet.height > 1 and sheet.n_columns > 1), sheets[0])
    needed = options.needed_columns or (headers[first].columns if first in headers else ())
    candidates = [sheet for sheet, header in headers.items() if all(column in header for column in needed)]
    if not needed or not candidates:
        return first  # whose refusal will say what it lacks

    longest = max(candidates, key=lambda sheet: sheet.height)

    def is_summary(sheet: Sheet) -> bool:
        """As a count of the rows by class is: short, and with only the target in common."""
        n_shared = sum(column in headers[longest] for column in headers[sheet].columns)
        return n_shared == 1 and 2 * sheet.height < longest.height

    rivals = [sheet for sheet in candidates if sheet is longest or not is_summary(sheet)]
    if len(rivals) > 1:
        titles = listing(sheet.title for sheet in rivals)
        raise InputError(
            f"{name} has {listing(needed, 4)} in each of the sheets {titles}. "
            "Choose one with --sheet, or put all the rows in one."
        )
    return longest


class _Merged(NamedTuple):
    """A range of cells, by its first and last row from 1, and its first and last position in a row."""

    top: int
    bottom: int
    left: int
    right: int


class Sheet(Grid):
    line_word = "row"
    spells_stored_numbers = True

    def __init__(self, path: Path, name: str, sheet: CalamineSheet, options: ReadOptions) -> None:
        self.name = f"{name}, sheet {sheet.name!r}"
        self.title = sheet.name
        self.height = sheet.height
        self.n_columns = sheet.width
        self._path = path
        self._sheet = sheet
        self._given_style = options.style()
        # The number of empty columns on the left, which calamine leaves out of each row.
        self._margin = sheet.start[1] if sheet.start else 0
        self._errors: dict[int, Counter[str]] = {}

    def as_table(self, options: ReadOptions) -> Grid:
        if options.transpose:
            return Transposed(self, options)
        self.read_head(options)
        return self

    # ---- Its cells as text

    @cached_property
    def _own_style(self) -> CellStyle:
        """Stored numbers have no decimal mark of their own, so only those typed as text can show one."""
        head = islice(self._values(), HEAD_ROWS)
        typed = from_texts([value for values in head for value in values if isinstance(value, str)])
        style = self._given_style.settled_by(typed)
        return replace(style, mark=style.mark or ",")

    def style_shown_by(self, cells: Arrow) -> CellStyle:
        return self._own_style

    def rows(self, first_line: int | None = None) -> Generator[Row, None, None]:
        """Each cell of a merged range has its value. Above the table, that would make a title look full."""
        starting_at = defaultdict(list)
        for merged in self._merged_ranges or ():
            if first_line is None:
                starting_at[merged.top].append(merged._replace(right=merged.left))
            elif merged.top >= first_line:
                starting_at[merged.top].append(merged)

        current: list[tuple[_Merged, str]] = []
        for line, values in enumerate(self._values(), start=1):
            row = Row(line, [self._text(value, position) for position, value in enumerate(values)])
            current = [(merged, text) for merged, text in current if merged.bottom >= line]
            current += [(merged, row.cells[merged.left]) for merged in starting_at.get(line, ())]
            if line < (first_line or 1) or row.is_blank():
                continue
            for merged, text in current:
                for position in range(merged.left, min(merged.right + 1, len(values))):
                    if position not in self.unnamed:
                        row.cells[position] = text
            yield row

    def blocks(self, wanted: Sequence[int], coded: Collection[int] = ()) -> Generator[Block, None, None]:
        body = self.rows(self.header_line + 1)
        while rows := list(islice(body, _BLOCK_CELLS // self.width)):
            yield from self.block_of_rows(rows, rows[-1].line / (self._sheet.total_height + 1))

    @cached_property
    def _merged_ranges(self) -> list[_Merged] | None:
        """None for the formats of which calamine cannot tell."""
        try:
            ranges = self._sheet.merged_cell_ranges
        except CalamineError:
            return None
        return [
            _Merged(top + 1, bottom + 1, left - self._margin, right - self._margin)
            for (top, left), (bottom, right) in ranges or ()
            if 0 <= left - self._margin < self.n_columns
        ]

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

    def _text(self, value: object, position: int) -> str:
        if isinstance(value, float):
            return cell_text(value).replace(".", self._own_style.mark or ".")
        if isinstance(value, datetime.date) and value.year <= 1900 and position in self._duration_positions:
            return cell_text(_since_day_zero(value))
        return cell_text(value)

    @cached_property
    def _duration_positions(self) -> set[int]:
        """The columns in which a format such as h:mm makes calamine take 26:30 for 1 January 1900, 2:30."""
        with_time = set()
        with_real_date = set()
        for values in self._values():
            for position, value in enumerate(values):
                if isinstance(value, datetime.time | datetime.timedelta | datetime.datetime):
                    with_time.add(position)
                if isinstance(value, datetime.date) and value.year > 1900:
                    with_real_date.add(position)
        return with_time - with_real_date

    # ---- What its cells hide

    def check_cells(self, has_header: bool) -> None:
        """Refuse formulas that sum up the rows, and warn of cells that are read as missing."""
        xml = sheet_xml(self._path, self.title)
        if has_header:
            self._refuse_summaries(list(xml.formulas()))
            self._errors = {column - self._margin: errors for column, errors in xml.errors().items()}
        elif n_errors := sum(errors.total() for errors in xml.errors().values()):
            warn(f"{self.name} has {counted(n_errors, 'error cell')}, read as missing. Mend the formulas.")
        if cells := xml.bare_formulas():
            warn(
                f"{self.name} has formulas without stored values, which are read as missing: cell "
                f"{listing(cells, 4)}. Open it in a spreadsheet program and save it, which computes them."
            )
        if self._merged_ranges is None and may_have_merged_cells(self._path):
            warn(f"Merged cells, if {self.name} has any, are read as missing. To fill them, save it as xlsx.")

    def _refuse_summaries(self, formulas: Sequence[tuple[int, int, bool]]) -> None:
        """A summary is mostly formulas, in columns that have few, and one works on the rows above it."""
        n_in_column = Counter(column for _, column, _ in formulas)
        n_in_row: Counter[int] = Counter()
        looking_up = set()
        for line, column, looks_up in formulas:
            if line > self.header_line and 2 * n_in_column[column] < self.height:
                n_in_row[line] += 1
                if looks_up:
                    looking_up.add(line)
        if not looking_up:
            return
        lines = []
        for row in self.rows(min(looking_up)):
            is_mostly_formulas = 2 * n_in_row[row.line] >= sum(map(bool, row.cells))
            if is_mostly_formulas and (row.line in looking_up or row.line - 1 in lines):
                lines.append(row.line)
        if lines:
            raise InputError(
                f"{self.name} has formulas that sum up the rows above, in row {listing(lines)}. "
                "Those are no cases: remove them."
            )

    def locate(self, names: Sequence[str]) -> list[int]:
        """Error cells get their warning here, so that a column that nothing reads gets none."""
        positions = super().locate(names)
        for position in positions:
            if errors := self._errors.pop(position, None):
                warn(
                    f"{self.name}: column {self.header.name_at(position)!r} has "
                    f"{counted(errors.total(), 'error cell')} ({listing(errors, 3)}), read as missing. If "
                    "they should have values, mend the formulas."
                )
        return positions


def _since_day_zero(value: datetime.date) -> datetime.timedelta:
    if not isinstance(value, datetime.datetime):
        value = datetime.datetime.combine(value, datetime.time())
    return value - _DAY_ZERO + datetime.timedelta(days=1 if value >= _MARCH_1900 else 0)
