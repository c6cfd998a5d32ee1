"""Parquet files."""

import re
from collections.abc import Collection, Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from copy import copy
from itertools import accumulate, groupby
from json import JSONDecodeError
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from discrimen.errors import InputError, listing
from discrimen.table.arrow_columns import (
    Arrow,
    UnusableColumn,
    cell_texts,
    from_texts,
    is_text,
    plain_column,
    plain_type,
)
from discrimen.table.formats.table_file import Header, TableFile
from discrimen.table.origin import Block
from discrimen.table.read_options import ReadOptions

PART_CELLS = 2**25  # of the pieces that a cluster's workers read
_BLOCK_CELLS = 2**20
_BUFFER_BYTES = 2**23  # shared by the columns
_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__|Unnamed: 0")


class Parquet(TableFile):
    line_word = "row"

    def __init__(self, path: Path, name: str, options: ReadOptions, partition: Mapping[str, str]) -> None:
        """`partition` gives the columns that the file's folders name, which come after its own."""
        self.name = name
        self.head_style = options.style()
        self._path = path
        self._names: list[str] = []
        with self._open() as file:
            schema = file.schema_arrow
            self._names = schema.names
            self._groups = range(file.num_row_groups)
            sizes = (file.metadata.row_group(group).num_rows for group in self._groups)
            self._first_rows = [0, *accumulate(sizes)]
            pandas_index = (schema.pandas_metadata or {}).get("index_columns", [])
        self._types = schema.types

        self._constants = {column: text for column, text in partition.items() if column not in self._names}
        index = [
            at for at, column in enumerate(self._names) if column in pandas_index or _INDEX.fullmatch(column)
        ]
        self.header = Header([*self._names, *self._constants], name, name, index)
        # One word makes pandas store a whole column of numbers as text, so plain text declares nothing.
        self.categorical = {
            position
            for position, stored in enumerate(self._types)
            if pa.types.is_dictionary(stored) and is_text(stored.value_type)
        }

    def stored_type(self, position: int) -> Arrow | None:
        return plain_type(self._types[position]) if position < len(self._names) else pa.string()

    def order_of(self, position: int) -> Sequence[str]:
        if position >= len(self._names) or not getattr(self._types[position], "ordered", False):
            return ()
        with self._open() as file:
            first = next(self._batches(file, [position], 1), None)
        return [] if first is None else cell_texts(first.column(0).dictionary)

    def parts(self) -> list["Parquet"]:
        """Runs of row groups, which keep their row numbers and open from any folder."""
        n_rows = max(PART_CELLS // len(self._names), 1)
        parts = []
        for _, run in groupby(self._groups, key=lambda group: self._first_rows[group] // n_rows):
            groups = list(run)
            part = copy(self)
            part._path = self._path.resolve()
            part._groups = range(groups[0], groups[-1] + 1)
            parts.append(part)
        return parts

    def blocks(self, wanted: Sequence[int], coded: Collection[int] = ()) -> Generator[Block, None, None]:
        stored = sorted({position for position in wanted if position < len(self._names)})
        dictionaries = [self._names[at] for at in stored if at in coded and is_text(self._types[at])]
        n_rows = max(_BLOCK_CELLS // max(len(stored), 16), 256)
        start = self._first_rows[self._groups.start]
        with self._open(dictionaries) as file:
            for batch in self._batches(file, stored, n_rows):
                columns = dict(zip(stored, map(self._plain, batch.columns, stored), strict=True))
                for position, text in enumerate(self._constants.values(), len(self._names)):
                    zeros = np.zeros(batch.num_rows, np.int32)
                    columns[position] = pa.DictionaryArray.from_arrays(zeros, from_texts([text]))
                lines = range(start + 1, start + 1 + batch.num_rows)
                start += batch.num_rows
                if lines:
                    yield Block(columns, len(lines), lines.__getitem__, start / max(self._first_rows[-1], 1))

    def _plain(self, column: Arrow, position: int) -> Arrow:
        try:
            return plain_column(column)
        except UnusableColumn as content:
            raise InputError(
                f"{self.name}: column {self._names[position]!r} holds {content}, not plain numbers or text. "
                "Store it as one of those, or leave it out: with --ignore, or by not keeping it."
            ) from None

    def _batches(self, file: Arrow, wanted: Sequence[int], n_rows: int) -> Iterator[Arrow]:
        names = [self._names[position] for position in wanted]
        # Group by group, because a reader over the whole file holds on to what it has read.
        for group in self._groups:
            for batch in file.iter_batches(n_rows, [group], names):
                yield batch.select(names)

    @contextmanager
    def _open(self, dictionaries: Sequence[str] = ()) -> Iterator[Arrow]:
        try:
            with pq.ParquetFile(
                self._path,
                read_dictionary=list(dictionaries),
                pre_buffer=False,
                buffer_size=max(_BUFFER_BYTES // max(len(self._names), 32), 1024),
                # Spark's timestamps reach the year 9999, which nanoseconds do not.
                coerce_int96_timestamp_unit="us",
            ) as file:
                yield file
        except pa.ArrowNotImplementedError as error:
            raise _unknown_type(self._path, self.name, error) from None
        except (pa.ArrowException, OSError, UnicodeError, KeyError, JSONDecodeError) as error:
            raise InputError(
                f"{self.name} is not a readable Parquet file ({error}). Write it again."
            ) from None


def _unknown_type(path: Path, name: str, error: Exception) -> InputError:
    """One column of Polars' 128-bit integers keeps Arrow from the whole file, but not from its metadata."""
    reader = pq.ParquetReader()
    with suppress(pa.ArrowNotImplementedError):
        reader.open(str(path))
    columns = reader.metadata.schema if reader.metadata else ()
    wide = [each.name for each in columns if each.length == 16 and each.logical_type.type == "NONE"]
    if not wide:
        return InputError(f"{name} is not a readable Parquet file ({error}). Write it with plain types.")
    return InputError(
        f"{name}: column {listing(wide)} holds 128-bit integers, which Arrow cannot read. Cast it to Int64 "
        "or Float64, or drop it, and write the file again."
    )
