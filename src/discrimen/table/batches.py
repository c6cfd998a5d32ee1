"""Batches of a fixed number of rows, read from the blocks of one file or several."""

import re
from bisect import bisect_right
from collections.abc import Callable, Collection, Generator, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from discrimen.errors import InputError, Option, RowError
from discrimen.rows.arrays import Floats
from discrimen.rows.coded import Coded
from discrimen.rows.labels import are_bulky
from discrimen.table.arrow_columns import Arrow, as_text, decoded, distinct_texts, plain_type, to_mask
from discrimen.table.fields import NUMBER, Field
from discrimen.table.formats.table_file import TableFile
from discrimen.table.levels import code_levels, tidy, unread_category
from discrimen.table.missing_values import blank_numbers
from discrimen.table.origin import Block

_TOTAL = r"(?i)^\W*((grand |sub-?)?total(s|e|es)?|sum|summe|gesamt|totaal|mean|average)\b|\btotal\W*$"
_CLOSING_ROWS = 3  # A sum may have a mean or a note below it.


class Request(NamedTuple):
    """The columns to read, in each of four ways."""

    numeric: Sequence[Field]
    categories: Sequence[Field]
    labels: Sequence[str]  # in which only an empty cell and the user's own spellings are missing
    verbatim: Sequence[str]  # which stay as they are stored
    share_of_limit: float | None  # see `CellStyle.read`
    allow_infinite: bool
    classes: Collection[str]  # those of a model, if labels are to be compared with them


class _Span(NamedTuple):
    """Rows of a batch from `first` on, which are those of a block from `start` on."""

    first: int
    start: int
    file: TableFile
    line_of: Callable[[int], int]


@dataclass(frozen=True)
class Batch:
    """Consecutive rows, with the columns of each kind in the order they were asked for."""

    numbers: Floats  # rows × numeric columns, column-major, NaN for missing values
    categories: list[Coded]
    labels: list[Coded]
    verbatim: list[Arrow]  # for `TableWriter.write`; `to_pylist` gives the values
    done: float  # the share of all files that has been read
    is_last: bool
    _spans: list[_Span]

    def __len__(self) -> int:
        return len(self.numbers)

    def place(self, row: int) -> str:
        """Where a row came from, such as "train.csv, line 12"."""
        span = self._spans[bisect_right(self._spans, row, key=lambda span: span.first) - 1]
        return span.file.place(span.line_of(span.start + int(row) - span.first))

    @contextmanager
    def placed(self) -> Iterator[None]:
        """Name the file and line of a row that cannot be used."""
        try:
            yield
        except RowError as error:
            raise InputError(f"{self.place(error.row)} ", *error.problem) from None


class FileReader:
    """A request, as it applies to one file. A column that the model does not use has no position."""

    def __init__(self, file: TableFile, request: Request) -> None:
        self.file = file
        self.request = request
        fields = [*request.numeric, *request.categories]
        found = iter(file.locate([field.name for field in fields if field.is_used]))
        positions = [next(found) if field.is_used else None for field in fields]
        self.numeric = positions[: len(request.numeric)]
        self.categories = positions[len(request.numeric) :]
        self.labels = file.locate(request.labels)
        self.verbatim = file.locate(request.verbatim)

    def blocks(self) -> Generator[Block, None, None]:
        coded = {position for position in (*self.categories, *self.labels) if position is not None}
        numeric = [position for position in self.numeric if position is not None]
        return self.file.blocks([*numeric, *self.verbatim, *coded], coded)

    def numbers(self, block: Block) -> list[Floats]:
        """Each numeric column of a block."""
        together = self._plain_text_together(block)
        columns = []
        for position, field in zip(self.numeric, self.request.numeric, strict=True):
            if position is None:
                columns.append(np.full(block.n_rows, np.nan))
            elif field.kind == NUMBER and position in together:
                columns.append(together[position])
            else:
                columns.append(self.file.read_numbers(block, position, field, self.request.share_of_limit))
        return columns

    def _plain_text_together(self, block: Block) -> dict[int, Floats]:
        """By position, since a call to Arrow for each column is slow in a wide table. Empty if it fails."""
        positions = [
            position
            for position, field in zip(self.numeric, self.request.numeric, strict=True)
            if position is not None and field.kind == NUMBER and block.values(position).type == pa.string()
        ]
        if not positions:
            return {}
        style = self.file.style
        values = style.parse_plain(pa.concat_arrays([block.values(position) for position in positions]))
        if values is None:
            return {}
        columns = blank_numbers(values, style.missing_numbers).reshape(len(positions), -1)
        return dict(zip(positions, columns, strict=True))

    def read_labels(self, parts: Sequence[Arrow]) -> Coded:
        texts, indices = distinct_texts(parts)
        missing = set(map(tidy, self.file.style.missing))
        labels = list(map(tidy, texts))
        if self.file.shared_labels:
            labels = [self.file.spelled_among(label, self.request.classes) for label in labels]
        return code_levels(["" if label in missing else label for label in labels], indices)

    def refuse_infinite(self, block: Block, numbers: Sequence[Floats]) -> None:
        for position, column in zip(self.numeric, numbers, strict=True):
            if position is not None and (is_infinite := np.isinf(column)).any():
                row = int(is_infinite.argmax())
                cell = str(block.columns[position][row].as_py())
                complaint = f"{cell!r} is infinite. Correct the cell, or pass "
                raise self.file.cell_error(
                    block.line_of(row), position, complaint, Option("missing", column[row]), "."
                )

    def refuse_totals_row(self, last: Block) -> None:
        """Stop at a closing row with a word such as Total that is new to its column, and figures to match."""
        start = max(last.n_rows - _CLOSING_ROWS, 0)
        for position in sorted(last.columns.keys() - set(self.numeric)):
            column = last.columns[position]
            if plain_type(column.type) != pa.string():
                continue
            for row, cell in enumerate(column[start:].to_pylist(), start):
                if cell and re.search(_TOTAL, cell) and self._sums_up(last, row, position):
                    complaint = f"{cell!r} marks a totals row, not a case. Remove it, and any subtotals."
                    raise self.file.cell_error(last.line_of(row), position, complaint)

    def _sums_up(self, last: Block, row: int, position: int) -> bool:
        """Reads the file once more, which spares every other file the cost of keeping sums."""
        word = last.columns[position][row].as_py().strip()
        line = last.line_of(row)
        n_numeric = len(self.numeric)
        total, count, peak = np.zeros((3, n_numeric))
        n_with_word = 0
        for block in self.file.blocks(list(last.columns)):
            cells = pc.utf8_trim_whitespace(as_text(block.columns[position]))
            n_with_word += to_mask(pc.equal(cells, word)).sum()
            if n_with_word > 1:
                return False
            n_above = row if block.line_of(block.n_rows - 1) >= line else block.n_rows
            values = np.reshape(self.numbers(block), (n_numeric, block.n_rows))[:, :n_above]
            known = np.where(np.isfinite(values), values, 0)
            total += known.sum(axis=1)
            count += np.isfinite(values).sum(axis=1)
            peak = np.maximum(peak, np.abs(known).max(axis=1, initial=0))

        figures = np.array([column[row] for column in self.numbers(last)])
        is_sum = np.isclose(figures, total, rtol=1e-3, atol=1e-9 * peak)
        is_mean = np.isclose(figures * count, total, rtol=5e-3, atol=0)
        is_summary = np.isnan(figures) | (np.abs(figures) > 2 * peak) | is_sum | is_mean
        is_read = [position is not None for position in self.numeric]
        return bool(count.max(initial=0) >= 2 and is_summary[is_read].mean() >= 0.5)


class _Draft:
    """A batch being filled. Numbers are read as they come, and text when the batch is whole."""

    def __init__(self, reader: FileReader, capacity: int) -> None:
        self.n_rows = 0
        self._reader = reader
        self._numbers = np.empty((len(reader.numeric), capacity))
        self._categories: list[list[Arrow]] = [[] for _ in reader.categories]
        self._labels: list[list[Arrow]] = [[] for _ in reader.labels]
        self._verbatim: list[list[Arrow]] = [[] for _ in reader.verbatim]
        self._spans: list[_Span] = []

    def add(self, reader: FileReader, block: Block, numbers: Sequence[Floats], start: int) -> int:
        """Take as many of the block's rows from `start` on as fit, and return how many."""
        count = min(block.n_rows - start, self._numbers.shape[1] - self.n_rows)
        for target, column in zip(self._numbers, numbers, strict=True):
            target[self.n_rows : self.n_rows + count] = column[start : start + count]
        positions = [*reader.categories, *reader.labels, *reader.verbatim]
        for parts, position in zip(
            [*self._categories, *self._labels, *self._verbatim], positions, strict=True
        ):
            if position is not None:
                parts.append(block.columns[position].slice(start, count))
        self._spans.append(_Span(self.n_rows, start, reader.file, block.line_of))
        self.n_rows += count
        return count

    def finish(self, verbatim_types: Sequence[Arrow], done: float, is_last: bool = False) -> Batch:
        reader = self._reader
        categories = [
            unread_category(self.n_rows)
            if position is None
            else reader.file.read_levels(parts, position, field)
            for parts, position, field in zip(
                self._categories, reader.categories, reader.request.categories, strict=True
            )
        ]
        return Batch(
            np.ascontiguousarray(self._numbers[:, : self.n_rows]).T,
            list(map(_compact, categories)),
            [_compact(reader.read_labels(parts)) for parts in self._labels],
            list(map(_joined, self._verbatim, verbatim_types)),
            done,
            is_last,
            self._spans,
        )


def gather(
    readers: Sequence[FileReader], shares: Sequence[float], n_rows: int
) -> Generator[Batch, None, None]:
    """Batches of `n_rows` rows, and then the rest. `shares` is each file's part of the work."""
    stored_types = [[reader.file.stored_type(position) for position in reader.verbatim] for reader in readers]
    verbatim_types = [
        types[0] if len(set(types)) == 1 else pa.string() for types in zip(*stored_types, strict=True)
    ]
    draft = _Draft(readers[0], n_rows)
    done = 0.0
    for reader, share in zip(readers, shares, strict=True):
        block = None
        for block in reader.blocks():
            numbers = reader.numbers(block)
            if not reader.request.allow_infinite:
                reader.refuse_infinite(block, numbers)
            start = 0
            while start < block.n_rows:
                if draft.n_rows == n_rows:
                    yield draft.finish(verbatim_types, done + share * block.done)
                    draft = _Draft(reader, n_rows)
                start += draft.add(reader, block, numbers, start)
        if block is not None:
            reader.refuse_totals_row(block)
        done += share
    if draft.n_rows:
        yield draft.finish(verbatim_types, 1.0, is_last=True)


def _compact(column: Coded) -> Coded:
    """A Parquet dictionary may list levels that no row has."""
    levels, codes = column.compact()
    return Coded(levels if are_bulky(levels.tolist()) else levels.astype(str), codes)


def _joined(parts: Sequence[Arrow], arrow_type: Arrow) -> Arrow:
    """One array of this type, which is text where the files disagree."""
    return pa.concat_arrays([as_text(part) if arrow_type == pa.string() else decoded(part) for part in parts])
