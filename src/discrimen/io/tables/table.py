"""A table over one file or several, read in batches as often as needed."""

import os
import shutil
import sys
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeAlias

from discrimen.errors import InputError
from discrimen.io.tables.batch import Batch, Request, gather
from discrimen.io.tables.delimited import Delimited
from discrimen.io.tables.options import ReadOptions
from discrimen.io.tables.table_file import TableFile

BATCH_CELLS = 2_000_000  # Few enough for the allocator to reuse their memory.
MAX_BATCH_ROWS = 2**20


# Wraps the batches of one pass, given a word for what it is doing, and closes them at the end.
Watch: TypeAlias = Callable[[Generator[Batch, None, None], str], AbstractContextManager[Iterator[Batch]]]


def unwatched(batches: Generator[Batch, None, None], _: str) -> AbstractContextManager[Iterator[Batch]]:
    return closing(batches)


class Table:
    """The rows of all files in order. The first file names the columns; the others are matched by name."""

    def __init__(self, sources: Sequence[TableFile], sizes: Sequence[int], watch: Watch = unwatched) -> None:
        self._sources, self.watch = sources, watch
        self._shares = [size / sum(sizes) for size in sizes]
        self.name, self.style = sources[0].name, sources[0].style
        self.columns = list(sources[0].names.positions)

    def find(self, name: str) -> str:
        """The column with this name; failing that, the only one that differs in case or spaces."""
        return self._sources[0].names.find(name)

    def is_numeric(self, column: str) -> bool:
        """Whether the head has at least as many numbers as words.

        An empty column counts as numeric, so that a later word is reported and not taken for a category.
        """
        return bool(sum(source.votes[source.names.locate([column])[0]] for source in self._sources) >= 0)

    def refuse_empty(self) -> InputError:
        return InputError(f"{self.name} has a header but no rows. Add one row per case.")

    def parts(self) -> list["Table"]:
        """Consecutive pieces of Parquet files, which can be pickled and read in other processes."""
        return [Table([part], [1]) for source in self._sources for part in source.parts()]

    def batches(
        self,
        numeric: Sequence[str] = (),
        categories: Sequence[str] = (),
        labels: Sequence[str] = (),
        verbatim: Sequence[str] = (),
        *,
        allow_infinite: bool = False,
        rows: int | None = None,
    ) -> Generator[Batch, None, None]:
        """Read from the start, on each call. A table without rows gives no batch.

        The usual spellings of a missing value are gaps in `numeric` and `categories`; in `labels` only
        empty cells and the user's own spellings are. `verbatim` columns stay as stored. Batches hold
        `rows` rows, by default about `BATCH_CELLS` cells.
        """
        groups = (numeric, categories, labels, verbatim)
        requests = [Request(source, *map(source.names.locate, groups)) for source in self._sources]
        rows = rows or min(BATCH_CELLS // max(*map(len, groups), 1) + 1, MAX_BATCH_ROWS)
        return _read_ahead(gather(requests, self._shares, rows, allow_infinite))


def _read_ahead(batches: Generator[Batch, None, None]) -> Generator[Batch, None, None]:
    """Decode the next batch while the caller works on this one."""
    with closing(batches), ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, batches, None)
        while (batch := coming.result()) is not None:
            coming = reader.submit(next, batches, None)
            yield batch


@contextmanager
def open_table(
    paths: str | os.PathLike[str] | Sequence[str | os.PathLike[str]],
    options: ReadOptions | None = None,
    watch: Watch = unwatched,
) -> Iterator[Table]:
    """Open CSV, TSV, gzip, Parquet or xlsx files, known by their content. "-" is standard input."""
    names = [os.fspath(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    if not names or names.count("-") > 1:
        raise InputError("Name at least one file, and standard input (-) at most once.")
    with ExitStack() as cleanup:
        files = [_rereadable(name, cleanup) for name in names]
        sources = [
            _open_source(file, "standard input" if name == "-" else name, options or ReadOptions())
            for file, name in zip(files, names, strict=True)
        ]
        yield Table(sources, [file.stat().st_size for file in files], watch)


def _rereadable(name: str, cleanup: ExitStack) -> Path:
    """The file itself, or a temporary copy of a stream that can be read only once."""
    path = Path(name)
    if name != "-" and path.is_file():
        return path
    if path.is_dir():
        raise InputError(f"{name} is a folder. Name the files in it, such as {path / '*.parquet'}.")
    stream = sys.stdin.buffer if name == "-" else cleanup.enter_context(path.open("rb"))
    copy = Path(cleanup.enter_context(TemporaryDirectory(prefix="discrimen-"))) / "input"
    with copy.open("wb") as file:
        shutil.copyfileobj(stream, file)
    return copy


def _open_source(path: Path, name: str, options: ReadOptions) -> TableFile:
    with path.open("rb") as file:
        magic = file.read(5)
    # The Parquet and xlsx readers are imported late, to keep small CSV jobs quick.
    if magic == b"PAR1\x15" or (magic.startswith(b"PAR1") and name.lower().endswith(".parquet")):
        from discrimen.io.tables.parquet import Parquet

        return Parquet(path, name, options)
    if magic.startswith(b"PK\x03\x04"):
        from discrimen.io.tables.workbook import Workbook

        return Workbook(path, name, options)
    if magic.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(f"{name} is an old or password-protected workbook. Save it as plain xlsx or CSV.")
    return Delimited(path, name, options, gzipped=magic.startswith(b"\x1f\x8b"))
