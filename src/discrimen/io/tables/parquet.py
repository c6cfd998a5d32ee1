"""Parquet files."""

import re
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from itertools import accumulate, groupby
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from discrimen.errors import InputError
from discrimen.io.tables.arrays import Arrow, is_number, is_text
from discrimen.io.tables.names import Names
from discrimen.io.tables.numbers import NumberStyle, numeric_votes
from discrimen.io.tables.options import ReadOptions
from discrimen.io.tables.table_file import HEAD_ROWS, Block, TableFile

_BLOCK_CELLS = 2**20
PART_CELLS = 2**25
_BUFFER_BYTES = 2**23  # shared by the columns
_ROW_NUMBERS = re.compile(r"__index_level_\d+__|__null_dask_index__|Unnamed: 0")


class Parquet(TableFile):
    line_word = "row"

    def __init__(self, path: Path, name: str, options: ReadOptions) -> None:
        self.name, self._path = name, path
        self._fields: list[str] = []
        with self._open() as file:
            self._fields, self._types = file.schema_arrow.names, file.schema_arrow.types
            self._groups = range(file.num_row_groups)
            sizes = (file.metadata.row_group(group).num_rows for group in self._groups)
            self._starts = [0, *accumulate(sizes)]
        self.names = Names(
            ["" if _ROW_NUMBERS.fullmatch(field) else field for field in self._fields], name, name
        )
        self.style = NumberStyle(options.decimal or ".", options.decimal is not None, options.missing)
        self._types = [kind.value_type if pa.types.is_dictionary(kind) else kind for kind in self._types]

        self.votes = np.array([_vote(kind) for kind in self._types], int)
        # One word makes pandas store a whole column of numbers as text, so text is judged by its head.
        if texts := [at for at, kind in enumerate(self._types) if is_text(kind)]:
            with self._open() as file:
                head = next(self._batches(file, texts, HEAD_ROWS), None)
                for at, column in zip(texts, head.columns if head else [], strict=False):
                    if not pa.types.is_dictionary(column.type):
                        self.votes[at] = numeric_votes(column.cast(pa.string()), options.missing).sum()

    def stored_type(self, position: int) -> Arrow:
        return pa.string() if is_text(self._types[position]) else self._types[position]

    def parts(self) -> list["Parquet"]:
        """The file as runs of row groups, which keep their row numbers and open from any folder."""
        rows, parts = max(PART_CELLS // len(self._fields), 1), []
        for _, (first, *rest) in groupby(self._groups, key=lambda group: self._starts[group] // rows):
            part = copy(self)
            part._path, part._groups = self._path.resolve(), range(first, first + 1 + len(rest))
            parts.append(part)
        return parts

    def blocks(self, wanted: Sequence[int], coded: Sequence[int] = ()) -> Generator[Block, None, None]:
        wanted = sorted(set(wanted))
        for at in wanted:
            if pa.types.is_nested(self._types[at]) or isinstance(self._types[at], pa.BaseExtensionType):
                raise InputError(
                    f"{self.name}: column {self._fields[at]!r} holds {self._types[at]}, not plain numbers or "
                    "text. Leave it out with --ignore."
                )
        rows = max(_BLOCK_CELLS // max(len(wanted), 16), 256)
        start, total = self._starts[self._groups.start], self._starts[-1]
        with self._open([self._fields[at] for at in coded if is_text(self._types[at])]) as file:
            for batch in self._batches(file, wanted, rows):
                columns = dict(zip(wanted, map(_checked, batch.columns), strict=True))
                lines = range(start + 1, start + 1 + batch.num_rows)
                start += batch.num_rows
                if lines:
                    yield Block(columns, len(lines), lines.__getitem__, start / max(total, 1))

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
            with pq.ParquetFile(
                self._path, read_dictionary=list(dictionaries), pre_buffer=False, buffer_size=buffer
            ) as file:
                yield file
        except (pa.ArrowException, OSError, UnicodeError, KeyError) as error:
            raise InputError(
                f"{self.name} is not a readable Parquet file ({error}). Write it again."
            ) from None


def _vote(kind: Arrow) -> int:
    return 0 if pa.types.is_null(kind) else 1 if is_number(kind) or pa.types.is_decimal(kind) else -1


def _checked(column: Arrow) -> Arrow:
    """The column in a type that the rest of the reader handles, with any text known to be UTF-8."""
    if pa.types.is_float16(column.type):
        return column.cast(pa.float32())
    if is_number(column.type):
        return column
    column.validate(full=True)
    is_bytes = pa.types.is_binary(column.type) or pa.types.is_large_binary(column.type)
    return (
        column.cast(pa.string())
        if is_bytes or is_text(column.type) or pa.types.is_null(column.type)
        else column
    )
