"""A table over one file or several, read in batches as often as needed."""

import os
from collections.abc import Callable, Collection, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from pathlib import Path
from typing import TypeAlias

import numpy as np

from discrimen.data.arrays import Labels
from discrimen.data.below_limit import SHARE, StandIns
from discrimen.errors import InputError
from discrimen.io.tables.batch import Batch, gather
from discrimen.io.tables.below_limit import BelowLimit
from discrimen.io.tables.opening import open_files
from discrimen.io.tables.options import ReadOptions
from discrimen.io.tables.table_file import Request, TableFile

BATCH_CELLS = 2_000_000  # Few enough for the allocator to reuse their memory.
MAX_BATCH_ROWS = 2**20


# Wraps the batches of one pass, given a word for what it is doing, and closes them at the end.
Watch: TypeAlias = Callable[[Generator[Batch, None, None], str], AbstractContextManager[Iterator[Batch]]]


def unwatched(batches: Generator[Batch, None, None], _: str) -> AbstractContextManager[Iterator[Batch]]:
    return closing(batches)


class Table:
    """The rows of all files in order. The first file names the columns; the others are matched by name."""

    def __init__(
        self,
        sources: Sequence[TableFile],
        sizes: Sequence[int],
        watch: Watch = unwatched,
        reads_limits: bool = False,
    ) -> None:
        self._sources, self.watch, self.reads_limits = sources, watch, reads_limits
        total = sum(sizes)
        self._shares = [size / total for size in sizes]
        self._passes: list[Generator[Batch, None, None]] = []
        self.name, self.style = sources[0].name, sources[0].style
        self.columns = sources[0].names.columns  # without an index, which `find` still finds

    def close(self) -> None:
        for batches in self._passes:
            batches.close()

    def find(self, name: str) -> str:
        """The column with this name; failing that, the only one that differs in case or spaces."""
        return self._sources[0].names.find(name)

    def is_numeric(self, column: str) -> bool:
        """Whether the head has at least as many numbers as words.

        An empty column counts as numeric, so that a later word is reported and not taken for a category.
        """
        return bool(sum(source.votes[source.names.locate([column])[0]] for source in self._sources) >= 0)

    def has_numbered_labels(self, column: str) -> bool:
        """Whether its value labels stand for numbers, which it gives when it is read as numeric."""
        first = self._sources[0]
        codes = first.value_labels.get(first.names.locate([column])[0], ())
        return any(not isinstance(code, str) for code in codes)

    def refuse_missing_header(self, target: str) -> None:
        """Stop if the target was named by one of its values, in a row that is like the rows below it."""
        first = self._sources[0]
        if target in first.names_like_data:
            raise first.not_a_header(f"looks like data, since {target!r} is also a value of its column")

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
        stand_ins: StandIns | None = None,
        levels: Sequence[Labels] = (),
        rows: int | None = None,
    ) -> Generator[Batch, None, None]:
        """Read from the start, on each call. A table without rows gives no batch.

        The usual spellings of a missing value are gaps in `numeric` and `categories`; in `labels` only
        empty cells and the user's own spellings are. `verbatim` columns stay as stored. Batches hold
        `rows` rows, by default about `BATCH_CELLS` cells. A model's `stand_ins`, even none, let results
        below a detection limit be read, and its `levels` of the categories are never taken for gaps.
        """
        if stand_ins is None and self.reads_limits:
            stand_ins = {}
        groups = numeric, categories, labels, verbatim
        return self._read(groups, SHARE, stand_ins, levels, rows, allow_infinite)

    def smallest_measured(self, numeric: Sequence[str]) -> dict[str, float]:
        """Each column's least value that is not below a detection limit, or NaN. It takes a pass."""
        smallest = np.full(len(numeric), np.nan)
        unread = self._read((numeric, (), (), ()), np.nan, dict.fromkeys(numeric, np.nan))
        with self.watch(unread, "Finding the smallest values") as batches:
            for batch in batches:
                smallest = np.fmin(smallest, np.fmin.reduce(batch.numbers))
        return dict(zip(numeric, smallest.tolist(), strict=True))

    def _read(
        self,
        groups: tuple[Sequence[str], ...],
        share: float,
        stand_ins: StandIns | None,
        levels: Sequence[Labels] = (),
        rows: int | None = None,
        allow_infinite: bool = False,
    ) -> Generator[Batch, None, None]:
        def request(source: TableFile) -> Request:
            numeric, categories, labels, verbatim = map(source.names.locate, groups)
            below_limit = None
            if stand_ins is not None:
                pairs = zip(groups[0], numeric, strict=True)
                below_limit = BelowLimit(share, {at: stand_ins[n] for n, at in pairs if n in stand_ins})
            known: list[Collection[str]] = [
                {*source.value_labels.get(at, {}).values(), *(levels[j] if levels else ())}
                for j, at in enumerate(categories)
            ]
            return Request(source, numeric, categories, labels, verbatim, below_limit, known)

        rows = rows or min(BATCH_CELLS // max(*map(len, groups), 1) + 1, MAX_BATCH_ROWS)
        self._passes.append(
            _read_ahead(gather([*map(request, self._sources)], self._shares, rows, allow_infinite))
        )
        return self._passes[-1]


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
    """Open files of any format that `opening` knows, and folders of Parquet. "-" is standard input."""
    names = [os.fspath(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    if not names or names.count("-") > 1:
        raise InputError("Name at least one file, and standard input (-) at most once.")
    options = options or ReadOptions()
    with ExitStack() as cleanup:
        sources, sizes = zip(
            *(file for name in names for file in open_files(name, options, cleanup)), strict=True
        )
        table = Table(sources, sizes, watch, reads_limits=options.below_limit is not None)
        if names[0] != "-" and Path(names[0]).is_dir():
            table.name = names[0]
        with closing(table):  # Windows cannot remove or replace a file that is still being read.
            yield table
