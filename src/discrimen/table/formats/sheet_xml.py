"""What calamine does not tell of a zipped workbook: its size, its formulas and its error cells."""

import re
import zipfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from xml.etree import ElementTree

from discrimen.errors import InputError
from discrimen.table.read_options import MAX_SHEET_CELLS, MAX_WORKBOOK_BYTES

_CELL = rb'<c r="([A-Z]{1,3})(\d{1,9})"'
# An empty value of the type "str" is a result: the empty text.
_BARE_FORMULA = re.compile(_CELL + rb'(?![^>]*t="str")[^>]*><f[^<]*(?:</f>)?(?:<v ?/>|<v></v>)?</c>')
_FORMULA = re.compile(_CELL + rb"[^>]*><f[^>]*?(?:/>|>([^<]*))")
# #N/A is how a spreadsheet says that a value is missing, and no fault.
_ERROR = re.compile(_CELL + rb'[^>]*t="e"[^>]*>(?:<f[^<]*(?:</f>)?)?<v>(?!#N/A)([^<]*)')
_RANGE_OF_ROWS = re.compile(rb"(?<![!$\w])\$?[A-Z]{1,3}\$?(\d+):\$?[A-Z]{1,3}\$?(\d+)")


class SheetXml(NamedTuple):
    """One sheet's XML, which is empty for the formats that have none. Rows count from 1, columns from 0."""

    xml: bytes = b""

    def bare_formulas(self) -> list[str]:
        """The names of the cells that have a formula but no value, which calamine leaves empty."""
        found = _BARE_FORMULA.findall(self.xml) if b"</f>" in self.xml else ()
        return [(letters + row).decode() for letters, row in found]

    def errors(self) -> dict[int, Counter[str]]:
        """By column, how many cells hold each error, such as #DIV/0!. Calamine leaves those empty too."""
        errors: dict[int, Counter[str]] = defaultdict(Counter)
        for letters, _, error in _ERROR.findall(self.xml) if b't="e"' in self.xml else ():
            errors[_column_index(letters)][error.decode(errors="replace")] += 1
        return dict(errors)

    def formulas(self) -> Iterator[tuple[int, int, bool]]:
        """Each formula's row and column, and whether it works on a range of rows above its own."""
        for letters, row, formula in _FORMULA.findall(self.xml) if b"</f>" in self.xml else ():
            ranges = _RANGE_OF_ROWS.findall(formula)
            yield int(row), _column_index(letters), any(int(a) < int(b) < int(row) for a, b in ranges)


def refuse_too_large(path: Path, name: str) -> None:
    """Calamine allocates the whole rectangle out to a sheet's last cell, and aborts if it cannot."""
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_WORKBOOK_BYTES:
            raise InputError(
                f"{name} unzips to more than the limit of {MAX_WORKBOOK_BYTES:,} bytes. Save it as CSV."
            )
        for member in archive.namelist():
            if "worksheets/" not in member:
                continue
            xml = archive.read(member)
            # Cells that close themselves have a format but no value.
            columns = set(re.findall(rb'c r="([A-Z]{1,3})\d+"[^>/]*>', xml))
            rows = re.findall(rb'c r="[A-Z]{1,3}(\d{1,9})"[^>/]*>', xml)
            n_cells = (max(map(_column_index, columns), default=-1) + 1) * max(map(int, rows), default=0)
            if n_cells > MAX_SHEET_CELLS:
                raise InputError(
                    f"{name} has a sheet that spans {n_cells:,} cells, past the limit of "
                    f"{MAX_SHEET_CELLS:,}. Delete stray cells far from the table, or save it as CSV."
                )


def sheet_xml(path: Path, sheet_name: str) -> SheetXml:
    if not zipfile.is_zipfile(path):
        return SheetXml()
    with zipfile.ZipFile(path) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            return SheetXml()
        sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind("{*}sheets/{*}sheet")
        attributes = {sheet.get("name"): sheet.attrib for sheet in sheets}[sheet_name]
        # The namespace of this attribute differs between the strict and the usual xlsx.
        link = {key.rpartition("}")[2]: value for key, value in attributes.items()}["id"]
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        target = {each.get("Id"): each.get("Target", "") for each in links}[link]
        return SheetXml(archive.read(str(PurePosixPath("/xl", target).relative_to("/"))))


def may_have_merged_cells(path: Path) -> bool:
    """For the formats whose merged cells calamine does not list. An ods file shows whether it has any."""
    with zipfile.ZipFile(path) as archive:
        return "content.xml" not in archive.namelist() or b"-spanned=" in archive.read("content.xml")


def _column_index(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(letters))) - 1
