"""Writing an xlsx workbook of one sheet."""

import math
import shutil
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import accumulate
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
from xlsxwriter import Workbook
from xlsxwriter.exceptions import FileCreateError

from discrimen.errors import InputError
from discrimen.rows.coded import Coded
from discrimen.table.arrow_columns import Arrow, cell_texts, is_text, to_floats, to_mask
from discrimen.table.files import Table
from discrimen.table.levels import cell_text
from discrimen.table.numbers import CellStyle, plain_cells
from discrimen.table.output.table_writer import Column, TableWriter, to_arrow

MAX_SHEET_ROWS = 2**20 - 1  # below the header
_MAX_SHEET_COLUMNS = 2**14
_ROWS_AT_ONCE = 2**12
_REMEDY = "End the output's name in .csv or .parquet."


@contextmanager
def open_sheet(file: BinaryIO, names: Sequence[str], table: Table | None) -> Iterator[TableWriter]:
    """Rows wait on disk until the end, so memory does not grow with them."""
    if len(names) > _MAX_SHEET_COLUMNS:
        raise InputError(f"A sheet holds {_MAX_SHEET_COLUMNS:,} columns, not {len(names):,}. {_REMEDY}")
    if table is not None:
        _refuse_too_long(table)
    with TemporaryDirectory(prefix="discrimen-") as folder:
        draft = Path(folder, "book.xlsx")
        book = Workbook(draft, {"constant_memory": True, "tmpdir": folder, "use_zip64": True})
        sheet = book.add_worksheet("results")
        sheet.freeze_panes(1, 0)
        with closing(sheet.fh):
            yield _Writer(sheet, names, None if table is None else table.style.mark)
            try:
                book.close()
            except FileCreateError as error:
                raise error.args[0] from None
        with draft.open("rb") as finished:
            shutil.copyfileobj(finished, file)


def _refuse_too_long(table: Table) -> None:
    with table.watch(table.batches(verbatim=table.columns[:1]), "Counting rows") as batches:
        if any(n_rows > MAX_SHEET_ROWS for n_rows in accumulate(map(len, batches))):
            raise InputError(f"A sheet holds {MAX_SHEET_ROWS:,} rows, and the input has more. {_REMEDY}")


class _Writer:
    def __init__(self, sheet: Any, names: Sequence[str], mark: str | None) -> None:
        self._sheet = sheet
        self._names = names
        self._mark = mark
        self._n_rows = 0
        self._append(names)

    def write(self, columns: Sequence[Column]) -> None:
        arrays = [self._typed(column) for column in columns]
        for start in range(0, len(arrays[0]), _ROWS_AT_ONCE):
            for row in zip(*(_cells(array.slice(start, _ROWS_AT_ONCE)) for array in arrays), strict=True):
                self._append(row)

    def _typed(self, column: Column) -> Arrow:
        """Kept text becomes numbers if all of it is plain ones or missing. 007, or 16 digits, is an id."""
        array = to_arrow(column)
        is_exact = pa.types.is_integer(array.type) or pa.types.is_decimal(array.type)
        if not is_exact and (isinstance(column, Coded) or not is_text(array.type)):
            return array
        texts = array.cast(pa.string())
        mark = "." if is_exact else self._mark
        fraction = "" if mark is None else rf"([{mark}]\d+)?"
        plain = rf"^\s*-?(0|[1-9]\d{{0,14}}){fraction}([eE][+-]\d\d?)?\s*$"
        is_plain = to_mask(pc.match_substring_regex(texts, plain))
        if not is_plain.any() or (to_mask(plain_cells(texts, ()).is_valid()) & ~is_plain).any():
            return texts
        return pa.array(CellStyle(mark).parse(texts))

    def _append(self, row: Sequence[str | float]) -> None:
        for at, cell in enumerate(row):
            # write_string, unlike write, takes no text for a formula or a link.
            write = self._sheet.write_string if isinstance(cell, str) else self._sheet.write_number
            if cell != "" and write(self._n_rows, at, cell):
                raise InputError(
                    f"Row {self._n_rows + 1:,} of column {self._names[at][:60]!r} is too long: a sheet's "
                    f"cells hold 32,767 characters. {_REMEDY}"
                )
        self._n_rows += 1


def _cells(array: Arrow) -> Sequence[str | float]:
    """Finite numbers, and everything else as the text that a CSV file would hold."""
    if not pa.types.is_floating(array.type):
        return cell_texts(array)
    if array.type != pa.float64():  # By way of text, so that a float32 0.1 stays 0.1.
        array = array.cast(pa.string()).cast(pa.float64())
    return [value if math.isfinite(value) else cell_text(value) for value in to_floats(array).tolist()]
