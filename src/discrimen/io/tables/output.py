"""Writing a table in batches, as CSV, TSV or Parquet."""

import gzip
import io
import os
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO, Protocol, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from discrimen.data.coded import MISSING, Coded
from discrimen.errors import InputError, listing
from discrimen.io.atomic import atomic_write
from discrimen.io.tables.arrays import NO_TEXT, Arrow, from_numbers, from_texts, is_text
from discrimen.io.tables.levels import cell_text

Column: TypeAlias = NDArray[Any] | Coded | Arrow  # numbers, labels, or one of `Batch.verbatim`

_FORMULA = r"^(\s*[=+@-]|[\t\r])"
_HARMLESS = r"^ *([+-]|[+-]?(\d[\d.,]*|[.,]\d+)([eE][+-]?\d+)?|[+-](?i:inf)) *$"
_CELLS_AT_ONCE = 2**18
_EMPTY, _LINE_FEED = from_texts(["", "\n"])


class TableWriter(Protocol):
    def write(self, columns: Sequence[Column]) -> None:
        """Append rows, given one column for each name. NaN and `MISSING` become empty cells."""


@contextmanager
def open_output(
    path: str | os.PathLike[str] | None,
    names: Sequence[str],
    verbatim: bool = False,
) -> Iterator[TableWriter]:
    """A table in the format that the extension names, or CSV on standard output for None or "-".

    A file appears only if the block ends normally. `verbatim` turns off the guard against formulas.
    """
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(
            f"The output would have two columns named {listing(repeated)}. "
            "Leave it out of --keep, or rename it in the input."
        )
    name = Path(path or "-").name.lower()
    kind = Path(name.removesuffix(".gz")).suffix
    is_parquet = kind in (".parquet", ".pq")
    if kind in (".xlsx", ".xls", ".ods", ".json", ".zip", ".bz2", ".xz", ".zst") or (
        is_parquet and name.endswith(".gz")
    ):
        raise InputError(f"Cannot write {path}. End the name in .csv, .tsv, .csv.gz, .tsv.gz or .parquet.")

    with ExitStack() as stack:
        file: BinaryIO | io.BufferedIOBase
        file = sys.stdout.buffer if path is None or path == "-" else stack.enter_context(atomic_write(path))
        if name.endswith(".gz"):
            file = stack.enter_context(gzip.GzipFile("", "wb", compresslevel=4, fileobj=file, mtime=0))
        writer = (
            _ParquetWriter(file, names, stack)
            if is_parquet
            else _CsvWriter(file, names, "\t" if kind in (".tsv", ".tab") else ",", verbatim)
        )
        yield writer
        if not writer.has_header:
            writer.write([from_texts([])] * len(names))


class _ParquetWriter:
    def __init__(self, file: BinaryIO | io.BufferedIOBase, names: Sequence[str], stack: ExitStack) -> None:
        self._file, self._names, self._stack = file, list(names), stack
        self.has_header = False

    def write(self, columns: Sequence[Column]) -> None:
        import pyarrow.parquet as pq

        batch = pa.RecordBatch.from_arrays([_to_arrow(column) for column in columns], self._names)
        if not self.has_header:
            # Probabilities hardly repeat, so a dictionary of them would only cost time.
            repeating = [field.name for field in batch.schema if not pa.types.is_floating(field.type)]
            writer = pq.ParquetWriter(self._file, batch.schema, use_dictionary=repeating)
            self._writer = self._stack.enter_context(writer)
            self.has_header = True
        self._writer.write_batch(batch)


class _CsvWriter:
    """pyarrow's own writer quotes all text or none, so lines are joined here."""

    def __init__(
        self, file: BinaryIO | io.BufferedIOBase, names: Sequence[str], delimiter: str, verbatim: bool
    ) -> None:
        self._file, self._names, self._delimiter, self._verbatim = file, names, delimiter, verbatim
        self.has_header = False

    def write(self, columns: Sequence[Column]) -> None:
        if not self.has_header:  # Not sooner, so that bad input leaves standard output empty.
            header = self._escaped(from_texts(self._names)).to_pylist()
            self._file.write(f"{self._delimiter.join(header)}\n".encode())
            self.has_header = True
        batch = pa.RecordBatch.from_arrays([_to_arrow(column) for column in columns], list(self._names))
        step = max(_CELLS_AT_ONCE // len(columns), 1)
        for start in range(0, batch.num_rows, step):
            cells = [pc.coalesce(self._cells(column), _EMPTY) for column in batch.slice(start, step).columns]
            rows = pc.binary_join_element_wise(*cells, from_texts([self._delimiter])[0])
            lines = pc.binary_join_element_wise(rows, _EMPTY, _LINE_FEED)
            self._file.write(lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()])
        self._file.flush()

    def _cells(self, column: Arrow) -> Arrow:
        if pa.types.is_floating(column.type):  # The shortest text that reads back exactly.
            return pc.if_else(pc.is_nan(column), NO_TEXT, column.cast(pa.string()))
        if pa.types.is_boolean(column.type):
            return pc.ascii_capitalize(column.cast(pa.string()))
        return self._escaped(column) if is_text(column.type) else column.cast(pa.string())

    def _escaped(self, cells: Arrow) -> Arrow:
        if not self._verbatim and pc.any(risky := pc.match_substring_regex(cells, _FORMULA)).as_py():
            is_formula = pc.and_not(risky, pc.match_substring_regex(cells, _HARMLESS))
            cells = pc.if_else(is_formula, pc.utf8_replace_slice(cells, 0, 0, "'"), cells)
        # Semicolons and tabs too: a spreadsheet that splits there would expose a formula after them.
        needs_quotes = pc.match_substring_regex(cells, f'[{self._delimiter};\t"\r\n]')
        if not pc.any(needs_quotes).as_py():
            return cells
        quoted = pc.replace_substring_regex(pc.replace_substring(cells, '"', '""'), r"(?s)^(.+)$", r'"\1"')
        return pc.if_else(needs_quotes, quoted, cells)


def _to_arrow(column: Column) -> Arrow:
    if isinstance(column, Coded):
        is_integer = column.levels.dtype.kind in "iu"
        levels = _to_arrow(column.levels if is_integer else column.levels.astype(object))
        return levels.take(from_numbers(column.codes, column.codes != MISSING))
    if isinstance(column, np.ndarray):
        if column.dtype.kind in "fiu":
            return from_numbers(column, ~np.isnan(column))
        return from_texts([cell_text(value) for value in column.tolist()])
    return column
