"""From an output's name to its writer."""

import gzip
import os
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO, cast

from discrimen.atomic import atomic_write
from discrimen.errors import InputError, listing
from discrimen.table.files import Table
from discrimen.table.output.csv_writer import open_delimited
from discrimen.table.output.table_writer import TableWriter

_PARQUET = (".parquet", ".pq")
_SHEET = ".xlsx"
_UNWRITTEN = (
    ".xls",
    ".xlsm",
    ".xlsb",
    ".ods",
    ".sav",
    ".dta",
    ".sas7bdat",
    ".xpt",
    ".json",
    ".zip",
    ".bz2",
    ".xz",
    ".zst",
)


@contextmanager
def open_output(
    path: str | os.PathLike[str] | None,
    names: Sequence[str],
    verbatim: bool = False,
    table: Table | None = None,
) -> Iterator[TableWriter]:
    """A table in the format that the extension names, or CSV on standard output for None or "-".

    A file appears only if the block ends normally. `verbatim` turns off the guard against formulas.
    `table` gives the output its rows and its kept columns.
    """
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(
            f"The output would have two columns named {listing(repeated)}. "
            "Leave it out of --keep, or rename it in the input."
        )
    name = Path(path or "-").name.lower()
    kind = Path(name.removesuffix(".gz")).suffix
    is_gzipped = name.endswith(".gz")
    if kind in _UNWRITTEN or (is_gzipped and kind in (*_PARQUET, _SHEET)):
        raise InputError(
            f"Cannot write {path}. End the name in .csv, .tsv, .csv.gz, .tsv.gz, .parquet or .xlsx."
        )

    with ExitStack() as stack:
        file = sys.stdout.buffer if path is None or path == "-" else stack.enter_context(atomic_write(path))
        if is_gzipped:
            zipped = gzip.GzipFile("", "wb", compresslevel=4, fileobj=file, mtime=0)
            file = cast(BinaryIO, stack.enter_context(zipped))
        # The Parquet and xlsx writers are imported late, to keep small CSV jobs quick.
        if kind in _PARQUET:
            from discrimen.table.output.parquet_writer import open_parquet

            yield stack.enter_context(open_parquet(file, names))
        elif kind == _SHEET:
            from discrimen.table.output.sheet_writer import open_sheet

            yield stack.enter_context(open_sheet(file, names, table))
        else:
            delimiter = "\t" if kind in (".tsv", ".tab") else ","
            yield stack.enter_context(open_delimited(file, names, delimiter, verbatim))
