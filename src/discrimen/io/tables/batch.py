"""Batches of a fixed number of rows, gathered from the blocks of one file or several."""

from bisect import bisect_right
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from discrimen.data.coded import Coded
from discrimen.data.columns.arrow import Arrow, cell_texts, distinct_texts, from_texts
from discrimen.data.columns.levels import code_levels, tidy
from discrimen.data.labels import are_bulky
from discrimen.errors import InputError, RowError
from discrimen.io.tables.table_file import Block, Request, TableFile
from discrimen.io.tables.totals import refuse_totals_row


class _Span(NamedTuple):
    """Rows of a batch from `first` on, which are those of a block from `start` on."""

    first: int
    start: int
    file: TableFile
    line_of: Callable[[int], int]


@dataclass(frozen=True)
class Batch:
    """Consecutive rows, with the columns of each kind in the order they were asked for."""

    numbers: NDArray[np.float64]  # rows × numeric columns, column-major, NaN for missing values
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


class _Draft:
    """A batch being filled."""

    def __init__(self, request: Request, capacity: int) -> None:
        self.rows, self.request = 0, request
        self.numbers = np.empty((len(request.numeric), capacity))
        self.categories: list[list[Arrow]] = [[] for _ in request.categories]
        self.labels: list[list[Arrow]] = [[] for _ in request.labels]
        self.verbatim: list[list[Arrow]] = [[] for _ in request.verbatim]
        self.spans: list[_Span] = []

    def add(self, request: Request, block: Block, numbers: Sequence[NDArray[np.float64]], start: int) -> int:
        """Take as many of the block's rows from `start` on as fit, and return how many."""
        count = min(block.rows - start, self.numbers.shape[1] - self.rows)
        for target, column in zip(self.numbers, numbers, strict=True):
            target[self.rows : self.rows + count] = column[start : start + count]
        positions = [*request.categories, *request.labels, *request.verbatim]
        for parts, at in zip([*self.categories, *self.labels, *self.verbatim], positions, strict=True):
            parts.append(block.columns[at].slice(start, count))
        self.spans.append(_Span(self.rows, start, request.file, block.line_of))
        self.rows += count
        return count

    def finish(self, kept_types: Sequence[Arrow], done: float, is_last: bool = False) -> Batch:
        return Batch(
            np.ascontiguousarray(self.numbers[:, : self.rows]).T,
            [_compact(self.request.levels(j, parts)) for j, parts in enumerate(self.categories)],
            [_compact(_labels(parts, self.request.file)) for parts in self.labels],
            [_joined(parts, kind) for parts, kind in zip(self.verbatim, kept_types, strict=True)],
            done,
            is_last,
            self.spans,
        )


def _labels(parts: Sequence[Arrow], file: TableFile) -> Coded:
    texts, indices = distinct_texts(parts)
    meant = {**file.as_classes, **dict.fromkeys(map(tidy, file.style.missing), "")}
    return code_levels([meant.get(text, text) for text in map(tidy, texts)], indices)


def _compact(column: Coded) -> Coded:
    """A Parquet dictionary may list levels that no row has."""
    levels, codes = column.compact()
    return Coded(levels if are_bulky(levels.tolist()) else levels.astype(str), codes)


def gather(
    requests: Sequence[Request], shares: Sequence[float], rows: int, allow_infinite: bool
) -> Generator[Batch, None, None]:
    """Batches of `rows` rows, and then the rest. `shares` is each file's part of the work."""
    stored = [[request.file.stored_type(at) for at in request.verbatim] for request in requests]
    kept_types = [kinds[0] if len(set(kinds)) == 1 else pa.string() for kinds in zip(*stored, strict=True)]
    draft = _Draft(requests[0], rows)
    done = 0.0
    for request, share in zip(requests, shares, strict=True):
        file, numeric, categories, labels, verbatim, *_ = request
        block = None
        for block in request.blocks(numeric, verbatim, coded=[*categories, *labels]):
            numbers = request.numbers(block)
            if not allow_infinite:
                _refuse_infinite(file, block, numeric, numbers)
            start = 0
            while start < block.rows:
                if draft.rows == rows:
                    yield draft.finish(kept_types, done + share * block.done)
                    draft = _Draft(request, rows)
                start += draft.add(request, block, numbers, start)
        if block:
            refuse_totals_row(request, block)
        done += share
    if draft.rows:
        yield draft.finish(kept_types, 1.0, is_last=True)


def _refuse_infinite(
    file: TableFile, block: Block, positions: Sequence[int], numbers: Sequence[NDArray[np.float64]]
) -> None:
    for at, column in zip(positions, numbers, strict=True):
        if (infinite := np.isinf(column)).any():
            row = int(infinite.argmax())
            value = str(block.columns[at][row].as_py())
            raise file.cell_error(
                block, row, at, f"{value!r} is infinite. Correct the cell, or pass --missing={column[row]}."
            )


def _joined(parts: Sequence[Arrow], kind: Arrow) -> Arrow:
    """One array of type `kind`, which is text where the files disagree."""
    plain = [part.dictionary_decode() if pa.types.is_dictionary(part.type) else part for part in parts]
    if kind == pa.string():
        plain = [part if part.type == kind else from_texts(cell_texts(part)) for part in plain]
    return pa.concat_arrays(plain)
