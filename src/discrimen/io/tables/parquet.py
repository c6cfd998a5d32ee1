"""Parquet files."""

import os
import re
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from itertools import accumulate, groupby
from json import JSONDecodeError
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from discrimen.data.columns.arrow import Arrow, cell_texts, from_numbers, from_texts, is_number, is_text
from discrimen.data.columns.levels import cell_text
from discrimen.errors import InputError
from discrimen.io.tables.names import Names
from discrimen.io.tables.options import ReadOptions
from discrimen.io.tables.table_file import Block, TableFile

_BLOCK_CELLS = 2**20
PART_CELLS = 2**25
_BUFFER_BYTES = 2**23  # shared by the columns
_USUAL = (pa.float64(), pa.float32(), pa.int64())
_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__|Unnamed: 0")


class Parquet(TableFile):
    line_word = "row"

    def __init__(self, path: Path, name: str, options: ReadOptions, partition: Mapping[str, str]) -> None:
        """`partition` gives the columns that the file's folders name, which come after its own."""
        self.name, self._path = name, path
        self._fields: list[str] = []
        with self._open() as file:
            schema = file.schema_arrow
            self._fields, self._groups = schema.names, range(file.num_row_groups)
            sizes = (file.metadata.row_group(group).num_rows for group in self._groups)
            self._starts = [0, *accumulate(sizes)]
            stored_index = (schema.pandas_metadata or {}).get("index_columns", [])
        constants = {field: text for field, text in partition.items() if field not in self._fields}
        self._constants = list(constants.values())
        index = [
            at for at, field in enumerate(self._fields) if field in stored_index or _INDEX.fullmatch(field)
        ]
        self.names = Names([*self._fields, *constants], name, name, index)
        self.style = options.style()
        self._types = [kind.value_type if pa.types.is_dictionary(kind) else kind for kind in schema.types]
        self._ordered = {at for at, kind in enumerate(schema.types) if getattr(kind, "ordered", False)}
        # One word makes pandas store a whole column of numbers as text, so plain text declares nothing.
        self.categorical = {
            at
            for at, kind in enumerate(schema.types)
            if pa.types.is_dictionary(kind) and is_text(kind.value_type)
        }

    def stored_type(self, position: int) -> Arrow:
        return _plain_type(self._types[position]) if position < len(self._fields) else pa.string()

    def order_of(self, position: int) -> Sequence[str]:
        if position not in self._ordered:
            return ()
        with self._open() as file:
            first = next(self._batches(file, [position], 1), None)
        return [] if first is None else cell_texts(first.column(0).dictionary)

    def parts(self) -> list["Parquet"]:
        """The file as runs of row groups, which keep their row numbers and open from any folder."""
        rows, parts = max(PART_CELLS // len(self._fields), 1), []
        for _, (first, *rest) in groupby(self._groups, key=lambda group: self._starts[group] // rows):
            part = copy(self)
            part._path, part._groups = self._path.resolve(), range(first, first + 1 + len(rest))
            parts.append(part)
        return parts

    def blocks(self, wanted: Sequence[int], coded: Sequence[int] = ()) -> Generator[Block, None, None]:
        stored = sorted({at for at in wanted if at < len(self._fields)})
        for at in stored:
            if self.stored_type(at) is None:
                raise self._unusable(at, str(self._types[at]))
        rows = max(_BLOCK_CELLS // max(len(stored), 16), 256)
        start, total = self._starts[self._groups.start], self._starts[-1]
        with self._open(
            [self._fields[at] for at in stored if at in coded and is_text(self._types[at])]
        ) as file:
            for batch in self._batches(file, stored, rows):
                columns = dict(zip(stored, map(self._plain, batch.columns, stored), strict=True))
                for at, text in enumerate(self._constants, len(self._fields)):
                    first = from_numbers(np.zeros(batch.num_rows, np.int32))
                    columns[at] = pa.DictionaryArray.from_arrays(first, from_texts([text]))
                lines = range(start + 1, start + 1 + batch.num_rows)
                start += batch.num_rows
                if lines:
                    yield Block(columns, len(lines), lines.__getitem__, start / max(total, 1))

    def _plain(self, column: Arrow, position: int) -> Arrow:
        """The column in its `stored_type`, with any text known to be UTF-8."""
        if pa.types.is_dictionary(column.type):
            return pa.DictionaryArray.from_arrays(column.indices, self._plain(column.dictionary, position))
        if _is_uuid(column.type):
            return from_texts([cell_text(value) for value in column.to_pylist()])
        kind = _plain_type(column.type)
        try:
            column = column if column.type == kind else column.cast(kind)
            if kind == pa.string():
                column.validate(full=True)
        except pa.ArrowInvalid:
            raise self._unusable(position, "bytes that are not UTF-8") from None
        return column

    def _unusable(self, position: int, content: str) -> InputError:
        return InputError(
            f"{self.name}: column {self._fields[position]!r} holds {content}, not plain numbers or text. "
            "Leave it out with --ignore, or store it as one of those."
        )

    def _batches(self, file: Arrow, wanted: Sequence[int], rows: int) -> Iterator[Arrow]:
        fields = [self._fields[at] for at in wanted]
        # Group by group, because a reader over the whole file holds on to what it has read.
        for group in self._groups:
            for batch in file.iter_batches(rows, [group], fields):
                yield batch.select(fields)

    @contextmanager
    def _open(self, dictionaries: Sequence[str] = ()) -> Iterator[Arrow]:
        buffer = max(_BUFFER_BYTES // max(len(self._fields), 32), 1024)
        try:
            with _open_file(
                self._path, read_dictionary=list(dictionaries), pre_buffer=False, buffer_size=buffer
            ) as file:
                yield file
        except (pa.ArrowException, OSError, UnicodeError, KeyError, JSONDecodeError) as error:
            raise InputError(
                f"{self.name} is not a readable Parquet file ({error}). Write it again."
            ) from None


def _open_file(path: Path, **options: object) -> Arrow:
    try:
        return pq.ParquetFile(path, **options)
    except pa.ArrowNotImplementedError:
        # One column of Polars' 128-bit integers bars the whole file. Without the note of their type in its
        # footer, they are 16 bytes each.
        with path.open("rb") as file:
            file.seek(-8, os.SEEK_END)
            file.seek(-8 - int.from_bytes(file.read(4), "little"), os.SEEK_END)
            footer = file.read().replace(b"ARROW:schema", b"ARROW:unused")
        return pq.ParquetFile(path, metadata=pq.read_metadata(pa.BufferReader(footer)), **options)


def _plain_type(kind: Arrow) -> Arrow | None:
    """The type in which the rest of the reader handles such a column, if it does."""
    if kind in _USUAL:  # which is quicker to tell, for each of many columns
        return kind
    is_bytes = pa.types.is_binary(kind) or pa.types.is_large_binary(kind) or pa.types.is_binary_view(kind)
    if is_text(kind) or is_bytes or _is_uuid(kind) or pa.types.is_null(kind):
        return pa.string()
    if pa.types.is_float16(kind):
        return pa.float32()
    return kind if is_number(kind) or pa.types.is_boolean(kind) or pa.types.is_temporal(kind) else None


def _is_uuid(kind: Arrow) -> bool:
    return getattr(kind, "extension_name", None) == "arrow.uuid"
