"""A table over one file or several, read in batches as often as needed."""

import os
from collections.abc import Callable, Collection, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import numpy as np

from discrimen.data.arrays import Labels
from discrimen.data.columns.below_limit import SHARE, BelowLimit, StandIns, stand_ins_of
from discrimen.data.columns.deciding import Judge
from discrimen.data.columns.kinds import CATEGORY, NUMBER, UNUSED, Kind
from discrimen.data.columns.levels import tidy
from discrimen.data.columns.tally import ColumnTally
from discrimen.data.features import Features
from discrimen.errors import InputError
from discrimen.io.tables.batch import Batch, gather
from discrimen.io.tables.opening import open_files
from discrimen.io.tables.options import ReadOptions
from discrimen.io.tables.table_file import UNREAD, Request, TableFile
from discrimen.io.tables.tallying import tally_columns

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
        files: Sequence[TableFile],
        sizes: Sequence[int],
        watch: Watch = unwatched,
        reads_below_limit: bool = False,
    ) -> None:
        self._files, self.watch, self.reads_below_limit = files, watch, reads_below_limit
        total = sum(sizes)
        self._shares = [size / total for size in sizes]
        self._passes: list[Generator[Batch, None, None]] = []
        self._own_kinds: dict[str, Kind] = {}
        self.name, self.style, self.weighted_by = files[0].name, files[0].style, files[0].weighted_by
        self.columns = files[0].names.columns  # without an index, which `find` still finds

    def close(self) -> None:
        for batches in self._passes:
            batches.close()

    def find(self, name: str) -> str:
        """The column with this name; failing that, the only one that differs in case or spaces."""
        return self._files[0].names.find(name)

    def kinds(
        self, names: Sequence[str], declared: Collection[str] = (), whole: bool = False, ticks: bool = True
    ) -> dict[str, Kind]:
        """Decide each column's kind for a fit. The user has `declared` some to be categorical.

        Columns that start with plain numbers are taken to go on so, unless the `whole` table is asked for.
        Stored numbers are looked at only to find `ticks`.
        """
        first = self._files[0]
        positions = dict(zip(names, first.names.locate(names), strict=True))
        declared = {name for name, at in positions.items() if name in declared or at in first.categorical}
        is_plain = first.plain.__contains__ if ticks else first.holds_numbers
        unknown = [name for name in names if whole or name in declared or not is_plain(positions[name])]
        tallies, judge = self._tallied(unknown, declared, whole)
        if not whole and judge.refuses(tallies):  # One message should name every such column.
            return self.kinds(names, declared, whole=True)
        return dict.fromkeys(names, NUMBER) | judge.decide(tallies, self.name)

    def is_numeric(self, column: str) -> bool:
        """Whether it is not a category. An empty column is numeric, and so is one with stray words."""
        first = self._files[0]
        (at,) = first.names.locate([column])
        if at in first.categorical or first.holds_numbers(at):
            return at not in first.categorical
        tallies, judge = self._tallied([column])
        return not judge.verdict(tallies[column]).kind.is_categorical

    def numeric_kind(self, column: str) -> Kind:
        """What the numbers that `batches` gives for it stand for."""
        return self._as_numbers([column], Features(0))[0]

    def _as_numbers(self, names: Sequence[str], features: Features) -> list[Kind]:
        """The kinds of columns that must be numeric: as the model reads them, or as their cells suggest."""
        self._own_kinds |= {name: kind for name, kind in features.kinds.items() if not kind.is_categorical}
        first = self._files[0]
        names_at = zip(names, first.names.locate(names), strict=True)
        unclear = (name for name, at in names_at if not (first.holds_numbers(at) or at in first.value_labels))
        if unknown := [name for name in unclear if name not in self._own_kinds]:
            tallies, judge = self._tallied(unknown)
            self._own_kinds |= {name: judge.as_numbers(tally) for name, tally in tallies.items()}
        return [self._own_kinds.get(name, NUMBER) for name in names]

    def _tallied(
        self, names: Sequence[str], declared: Collection[str] = (), whole: bool = False
    ) -> tuple[dict[str, ColumnTally], Judge]:
        judge = Judge(date_order=self.style.date_order, reads_below_limit=self.reads_below_limit)
        tallies, first = tally_columns(self._files, names, judge, declared, whole), self._files[0]
        if judge.needs_thousands(tallies):
            first.settle_mark()
        return tallies, judge._replace(thousands=first.style.thousands)

    def has_numbered_labels(self, column: str) -> bool:
        """Whether its value labels stand for numbers, which it gives when it is read as numeric."""
        first = self._files[0]
        codes = first.value_labels.get(first.names.locate([column])[0], ())
        return any(not isinstance(code, str) for code in codes)

    def order_of(self, column: str) -> tuple[str, ...]:
        """Its values in the order that the file gives them, by their codes or by an ordered type; or none."""
        first = self._files[0]
        return tuple(map(tidy, first.order_of(*first.names.locate([column]))))

    def expect_classes(self, classes: Labels) -> None:
        """Codes that share a value label stay together if it is a class, as in a model of format 2."""
        for file in self._files:
            shared = {tidy(text): tidy(label) for text, label in file.shared_labels.items()}
            file.as_classes = {text: label for text, label in shared.items() if label in classes.tolist()}

    def refuse_missing_header(self, target: str) -> None:
        """Stop if the target was named by one of its values, in a row that is like the rows below it."""
        first = self._files[0]
        if target in first.names_like_data:
            raise first.not_a_header(f"looks like data, since {target!r} is also a value of its column")

    def refuse_empty(self) -> InputError:
        return InputError(f"{self.name} has a header but no rows. Add one row per case.")

    def parts(self) -> list["Table"]:
        """Consecutive pieces of Parquet files, which can be pickled and read in other processes."""
        return [Table([part], [1]) for file in self._files for part in file.parts()]

    def batches(
        self,
        numeric: Sequence[str] = (),
        categories: Sequence[str] = (),
        labels: Sequence[str] = (),
        verbatim: Sequence[str] = (),
        *,
        allow_infinite: bool = False,
        features: Features | None = None,
        share: float = SHARE,
        rows: int | None = None,
    ) -> Generator[Batch, None, None]:
        """Read from the start, on each call. A table without rows gives no batch.

        The usual spellings of a missing value count in `numeric` and `categories`; in `labels` only
        empty cells and the user's own spellings do. `verbatim` columns stay as stored. Batches hold
        `rows` rows, by default about `BATCH_CELLS` cells. A model's `features` say how to read the first
        numeric columns and the categories, which are its own. Further numeric columns are read as their
        cells suggest, so that dates become seconds. A result below a limit is this `share` of it.
        """
        features = features or Features(0)
        own_names, others = features.names, numeric[features.n_numeric :]
        kinds = [*map(features.kind_of, own_names), *self._as_numbers(others, features)]
        kinds += [features.kind_of(name) if features.categorical else CATEGORY for name in categories]
        stand_ins = {} if features.below_limit is None and self.reads_below_limit else features.below_limit
        below_limits = [
            None if stand_ins is None else BelowLimit(stand_ins.get(name), share)
            for name in (*own_names, *others)
        ]
        levels = features.known_levels or [None] * len(categories)
        in_use = [name for name, kind in zip([*numeric, *categories], kinds, strict=True) if kind != UNUSED]

        def request(file: TableFile) -> Request:
            found = iter(file.names.locate(in_use))
            positions = [UNREAD if kind == UNUSED else next(found) for kind in kinds]
            groups = positions[: len(numeric)], positions[len(numeric) :]
            rest = file.names.locate(labels), file.names.locate(verbatim)
            return Request(file, *groups, *rest, kinds, below_limits, levels)

        width = max(*map(len, (numeric, categories, labels, verbatim)), 1)
        rows = rows or batch_rows(width)
        self._passes.append(
            _read_ahead(gather([*map(request, self._files)], self._shares, rows, allow_infinite))
        )
        return self._passes[-1]

    def stand_ins(self, numeric: Sequence[str], features: Features) -> StandIns:
        """For the bare marks in a model's numeric columns, from their least values. It takes a pass."""
        smallest = np.full(len(numeric), np.nan)
        unknown = replace(features, below_limit=dict.fromkeys(features.names, np.nan), levels=())
        unread = self.batches(numeric, features=unknown, share=np.nan)
        with self.watch(unread, "Finding the smallest values") as batches:
            for batch in batches:
                smallest = np.fmin(smallest, np.fmin.reduce(batch.numbers))
        return stand_ins_of(dict(zip(features.names, smallest.tolist(), strict=True)))


def batch_rows(width: int) -> int:
    return min(BATCH_CELLS // width + 1, MAX_BATCH_ROWS)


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
        files, sizes = zip(
            *(file for name in names for file in open_files(name, options, cleanup)), strict=True
        )
        table = Table(files, sizes, watch, reads_below_limit=options.below_limit is not None)
        if names[0] != "-" and Path(names[0]).is_dir():
            table.name = names[0]
        with closing(table):  # Windows cannot remove or replace a file that is still being read.
            yield table
