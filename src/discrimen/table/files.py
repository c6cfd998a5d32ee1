"""A table over one file or several, read in batches as often as needed."""

import os
from collections.abc import Callable, Collection, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import numpy as np

from discrimen.errors import InputError, listing, warn
from discrimen.rows.arrays import Labels
from discrimen.table.batches import Batch, FileReader, Request, gather
from discrimen.table.fields import CATEGORY, NUMBER, Field, Kind
from discrimen.table.formats.opening import open_files
from discrimen.table.formats.table_file import TableFile
from discrimen.table.inference import Census
from discrimen.table.kind_rules import KindRules, Remark, message
from discrimen.table.levels import tidy
from discrimen.table.numbers import SHARE_OF_LIMIT
from discrimen.table.read_options import ReadOptions
from discrimen.table.schema import Schema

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
        first = files[0]
        self.name = first.name
        self.columns = first.header.columns  # without an index, which `find` still finds
        self.style = first.style
        self.weighted_by = first.weighted_by
        self.watch = watch
        self.reads_below_limit = reads_below_limit
        self._files = files
        self._first = first
        self._shares = (np.array(sizes) / sum(sizes)).tolist()
        self._passes: list[Generator[Batch, None, None]] = []
        self._classes: Collection[str] = ()
        # How each numeric column has been read, so that a loss reads an amount as the model does.
        self._numeric_fields: dict[str, Field] = {}
        self._model_reads_below_limit = False

    def close(self) -> None:
        for batches in self._passes:
            batches.close()

    def find(self, name: str) -> str:
        """The column with this name; failing that, the only one that differs in case or spaces."""
        return self._first.header.find(name)

    def refuse_missing_header(self, target: str) -> None:
        self._first.refuse_missing_header(target)

    def refuse_empty(self) -> InputError:
        return InputError(f"{self.name} has a header but no rows. Add one row per case.")

    def parts(self) -> list["Table"]:
        """Consecutive pieces of Parquet files, which can be pickled and read in other processes."""
        return [Table([part], [1]) for file in self._files for part in file.parts()]

    # ---- What its columns hold

    def infer(
        self, names: Sequence[str], declared: Collection[str] = (), numbers_only: bool = False
    ) -> Schema:
        """The schema of a fit to these columns, of which the user has `declared` some to be categorical."""
        rules = self._rules._replace(numbers_only=numbers_only)
        schema = Schema.of_kinds(Census.take(self._files, names, rules, declared).kinds(self.name))
        positions = zip(schema.names, self._first.locate(schema.names), strict=True)
        by_codes = [
            name for name, at in positions if at in self._first.value_labels and at in self._first.categorical
        ]
        if by_codes:
            warn(
                f"LDA and QDA use the codes behind the value labels of {listing(by_codes)} as numbers. That "
                "suits ratings and pairs. For unordered categories, pass --ignore or use --model auto."
            )
        return schema

    @property
    def _rules(self) -> KindRules:
        return KindRules(self.style.date_order, self.reads_below_limit)

    def is_numeric(self, column: str) -> bool:
        """Whether it is not a category. An empty column is numeric, and so is one with stray words."""
        (position,) = self._first.locate([column])
        if self._first.is_categorical(position):
            return False
        if self._first.stores_numbers(position):
            return True
        census = Census.take(self._files, [column], self._rules, first_rows_only=True)
        return not census.finding(column).kind.is_categorical

    def numeric_kind(self, column: str) -> Kind:
        """What the numbers that `batches` gives for it stand for."""
        return self.numeric_fields([column])[0].kind

    def numeric_fields(self, names: Sequence[str]) -> list[Field]:
        """For columns that must be numeric: as a model has read them, or as their cells suggest."""
        if unknown := [name for name in dict.fromkeys(names) if name not in self._numeric_fields]:
            census = Census.take(
                self._files, unknown, self._rules._replace(numbers_only=True), first_rows_only=True
            )
            self._numeric_fields |= {name: Field(name, census.numeric_kind(name)) for name in unknown}
        return [self._numeric_fields[name] for name in names]

    def order_of(self, column: str) -> tuple[str, ...]:
        """Its values in the order that the file gives them, by their codes or by an ordered type; or none."""
        (position,) = self._first.locate([column])
        return tuple(map(tidy, self._first.order_of(position)))

    def expect_classes(self, classes: Labels) -> None:
        """From now on, codes that share a value label stay together if that label is one of these."""
        self._classes = set(map(str, classes.tolist()))

    def with_stand_ins(self, schema: Schema, names: Sequence[str]) -> Schema:
        """The schema, with half of each numeric column's least value for its marks such as ND.

        It takes a pass. `names` are what this table calls those columns.
        """
        # With NaN for every result below a limit, the values that remain were measured.
        fields = [
            replace(field, name=name, stand_in=np.nan)
            for field, name in zip(schema.numeric_fields, names, strict=True)
        ]
        request = Request(fields, (), (), (), share_of_limit=np.nan, allow_infinite=False, classes=())
        least = np.full(len(fields), np.nan)
        if fields:
            with self.watch(
                self._read(request, batch_rows(len(fields))), "Finding the smallest values"
            ) as batches:
                for batch in batches:
                    least = np.fmin(least, np.fmin.reduce(batch.numbers))
        halves = SHARE_OF_LIMIT * np.nan_to_num(least)
        # Half of a negative value would not lie below it.
        stand_ins = {
            name: half for name, half in zip(schema.names, halves.tolist(), strict=True) if half >= 0
        }
        return schema.with_stand_ins(stand_ins)

    def _refuse_unclear_points(self, fields: Sequence[Field]) -> None:
        """New rows with 1.234 beside 998 are as unclear as training rows, unless the model met thousands."""
        if self.style.is_settled:
            return
        unread = [field for field in fields if field.is_used and field.name not in self._numeric_fields]
        names = [
            field.name for field in unread if field.kind.name == NUMBER.name and not field.kind.thousands
        ]
        census = Census.take(
            self._files, names, self._rules._replace(numbers_only=True), first_rows_only=True
        )
        unclear = {name: census.finding(name).remarks.get(Remark.UNCLEAR_POINT) for name in names}
        examples = {name: cells for name, cells in unclear.items() if cells}
        if examples:
            raise InputError(f"{self.name}: ", *message(Remark.UNCLEAR_POINT, examples))

    # ---- Its rows

    def batches(
        self,
        numeric: Sequence[str | Field] = (),
        categories: Sequence[str] = (),
        labels: Sequence[str] = (),
        verbatim: Sequence[str] = (),
        *,
        allow_infinite: bool = False,
        features: Schema | None = None,
        rows: int | None = None,
    ) -> Generator[Batch, None, None]:
        """Read from the start, on each call. A table without rows gives no batch.

        The usual spellings of a missing value count in `numeric` and `categories`; in `labels` only empty
        cells and the user's own spellings do. `verbatim` columns stay as stored. Batches hold `rows` rows,
        by default about `BATCH_CELLS` cells. A model's `features` say how to read the first numeric columns
        and the categories, which are its own. Further numeric columns are read as `numeric_fields` says.
        """
        features = features or Schema(())
        own = [
            field if name == field.name else replace(field, name=str(name))
            for field, name in zip(features.numeric_fields, numeric, strict=False)
        ]
        self._refuse_unclear_points(own)
        self._numeric_fields |= {field.name: field for field in own if field.is_used}
        self._model_reads_below_limit |= features.reads_below_limit
        further = numeric[len(own) :]
        found = iter(self.numeric_fields([name for name in further if isinstance(name, str)]))
        further_fields = [each if isinstance(each, Field) else next(found) for each in further]

        categorical = [
            features.field_named(name) if name in features.categorical else Field(name, CATEGORY)
            for name in categories
        ]
        share_of_limit = SHARE_OF_LIMIT if self.reads_below_limit or self._model_reads_below_limit else None
        request = Request(
            [*own, *further_fields],
            categorical,
            labels,
            verbatim,
            share_of_limit,
            allow_infinite,
            self._classes,
        )
        width = max(len(numeric), len(categories), len(labels), len(verbatim), 1)
        return self._read(request, rows or batch_rows(width))

    def _read(self, request: Request, n_rows: int) -> Generator[Batch, None, None]:
        readers = [FileReader(file, request) for file in self._files]
        batches = _read_ahead(gather(readers, self._shares, n_rows))
        self._passes.append(batches)
        return batches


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
    names = (
        [os.fspath(paths)] if isinstance(paths, str | os.PathLike) else [os.fspath(path) for path in paths]
    )
    if not names or names.count("-") > 1:
        raise InputError("Name at least one file, and standard input (-) at most once.")
    options = options or ReadOptions()
    with ExitStack() as cleanup:
        opened = [file_and_size for name in names for file_and_size in open_files(name, options, cleanup)]
        files, sizes = zip(*opened, strict=True)
        table = Table(files, sizes, watch, reads_below_limit=options.below_limit is not None)
        if names[0] != "-" and Path(names[0]).is_dir():
            table.name = names[0]
        with closing(table):  # Windows cannot remove or replace a file that is still being read.
            yield table
