"""Writing CSV and TSV. pyarrow's own writer quotes all text or none, so lines are joined here."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from discrimen.errors import printable
from discrimen.table.arrow_columns import Arrow, cell_texts, from_texts, is_text
from discrimen.table.output.table_writer import Column, TableWriter, to_arrow

_FORMULA = r"^(\s*[=+@-]|[\t\r])"
_HARMLESS = r"^ *([+-]|[+-]?(\d[\d.,]*|[.,]\d+)([eE][+-]?\d+)?|[+-](?i:inf)) *$"
_CELLS_AT_ONCE = 2**18


@contextmanager
def open_delimited(
    file: BinaryIO, names: Sequence[str], delimiter: str, verbatim: bool
) -> Iterator[TableWriter]:
    writer = _Writer(file, names, delimiter, verbatim)
    yield writer
    if not writer.has_header:
        writer.write([from_texts([])] * len(names))


class _Writer:
    def __init__(self, file: BinaryIO, names: Sequence[str], delimiter: str, verbatim: bool) -> None:
        self._file = file
        self._names = names
        self._delimiter = delimiter
        self._verbatim = verbatim
        self.has_header = False

    def write(self, columns: Sequence[Column]) -> None:
        if not self.has_header:  # Not sooner, so that bad input leaves standard output empty.
            header = self._escaped(from_texts(self._names)).to_pylist()
            self._file.write(f"{self._delimiter.join(header)}\n".encode())
            self.has_header = True
        batch = pa.RecordBatch.from_arrays([to_arrow(column) for column in columns], list(self._names))
        step = max(_CELLS_AT_ONCE // len(columns), 1)
        for start in range(0, batch.num_rows, step):
            cells = [pc.coalesce(self._cells(column), "") for column in batch.slice(start, step).columns]
            rows = pc.binary_join_element_wise(*cells, self._delimiter)
            lines = pc.binary_join_element_wise(rows, "", "\n")
            self._file.write(lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()])
        self._file.flush()

    def _cells(self, column: Arrow) -> Arrow:
        if pa.types.is_floating(column.type):  # The shortest text that reads back exactly.
            return pc.if_else(pc.is_nan(column), None, column.cast(pa.string()))
        if pa.types.is_boolean(column.type):
            return pc.ascii_capitalize(column.cast(pa.string()))
        if pa.types.is_duration(column.type):  # Bare numbers would not say their unit.
            return from_texts(cell_texts(column))
        return self._escaped(column) if is_text(column.type) else column.cast(pa.string())

    def _escaped(self, cells: Arrow) -> Arrow:
        if self._file.isatty():
            cells = from_texts([printable(text) for text in cell_texts(cells)])
        if not self._verbatim and (risky := pc.match_substring_regex(cells, _FORMULA)).true_count:
            is_formula = pc.and_not(risky, pc.match_substring_regex(cells, _HARMLESS))
            cells = pc.if_else(is_formula, pc.utf8_replace_slice(cells, 0, 0, "'"), cells)
        # Semicolons and tabs too: a spreadsheet that splits there would expose a formula after them.
        needs_quotes = pc.match_substring_regex(cells, f'[{self._delimiter};\t"\r\n]')
        if not pc.any(needs_quotes).as_py():
            return cells
        quoted = pc.replace_substring_regex(pc.replace_substring(cells, '"', '""'), r"(?s)^(.+)$", r'"\1"')
        return pc.if_else(needs_quotes, quoted, cells)
