"""Writing Parquet."""

import os
import stat
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from discrimen.table.arrow_columns import Arrow
from discrimen.table.output.table_writer import Column, TableWriter, to_arrow


@contextmanager
def open_parquet(file: BinaryIO, names: Sequence[str]) -> Iterator[TableWriter]:
    with ExitStack() as stack:
        writer = _Writer(file, names, stack)
        yield writer
        writer.finish()


class _Writer:
    """It stores one batch while the caller works on the next."""

    def __init__(self, file: BinaryIO, names: Sequence[str], stack: ExitStack) -> None:
        self._file = file
        self._names = list(names)
        self._stack = stack
        self._pending: Future[None] | None = None

    def write(self, columns: Sequence[Column]) -> None:
        batch = pa.RecordBatch.from_arrays([to_arrow(column) for column in columns], self._names)
        if self._pending is None:
            self._start(batch.schema)
        else:
            self._pending.result()
        self._pending = self._thread.submit(self._store, batch)

    def _store(self, batch: Arrow) -> None:
        self._writer.write_batch(batch)
        # The whole file must reach the disk before it takes its name, and now nothing waits for that.
        if stat.S_ISREG(os.fstat(self._file.fileno()).st_mode):
            os.fsync(self._file.fileno())

    def finish(self) -> None:
        if self._pending is None:
            self._start(pa.schema(dict.fromkeys(self._names, pa.string())))
        else:
            self._pending.result()

    def _start(self, schema: Arrow) -> None:
        # Probabilities hardly repeat, so a dictionary, compression or a range of them would only cost time.
        repeating = [field.name for field in schema if not pa.types.is_floating(field.type)]
        writer = pq.ParquetWriter(
            self._file,
            schema,
            use_dictionary=repeating,
            write_statistics=repeating,
            compression=dict.fromkeys(self._names, "none") | dict.fromkeys(repeating, "snappy"),
        )
        self._writer = self._stack.enter_context(writer)
        self._thread = self._stack.enter_context(ThreadPoolExecutor(1))
