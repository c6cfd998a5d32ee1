"""From a table to a source of training rows, which knows what it left out."""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

import pyarrow as pa

from discrimen.classifier.classifier import Classifier
from discrimen.data.coded import MISSING, Coded
from discrimen.data.features import Features
from discrimen.data.limits import FEW_CLASSES
from discrimen.data.rows import Rows, Source, Summaries, Summary, merge_all
from discrimen.data.spelling import warn_about_spelling
from discrimen.data.target import are_integers, as_integers, check_target, row_counters
from discrimen.errors import InputError, listing, warn
from discrimen.io.rows.layout import Layout, Roles
from discrimen.io.tables import Batch, Table
from discrimen.io.tables.table_file import CellError
from discrimen.kernels.threads import run_in_order, thread_count

_TARGET_ROWS = 50_000
_NARROW = 64  # Up to this many columns, the moments of several batches take little memory.


class Training:
    """The labelled rows of a table, which must stay open while they are used.

    `source` is plain `Rows` if the table is one batch, and otherwise reads it anew for each pass.
    Two batches may then be summarised at once, unless they must come `in_order`. `earlier` holds
    the features of a model that the rows add to.
    """

    source: Source

    def __init__(
        self,
        table: Table,
        roles: Roles,
        *,
        complete_only: bool,
        in_order: bool = False,
        earlier: Features | None = None,
    ) -> None:
        self._name = table.name
        # A cell that does not fit the first rows calls for a look at all of them.
        for whole in (False, True):
            try:
                layout = Layout.of(table, roles, complete_only, earlier, whole)
                batches = layout.batches(table)
                first = next(batches, None)
                break
            except CellError:
                if whole:
                    raise
        self.layout, self.features = layout, layout.features
        if first is None:
            raise table.refuse_empty()
        # For a longer table, `left_out` is complete after the first pass.
        head, self.left_out = layout.usable(layout.rows(first))
        declared = self.features.has_declared_classes
        labels = head.labels if first.is_last else _enough_labels(table, layout.target, head.labels)
        check_target(layout.target, labels, declared=declared, weighted=layout.weight is not None)
        # The automatic model finds identifiers itself.
        if complete_only and (counters := row_counters(self.features.names, layout.rows(first).numbers)):
            warn(f"Column {listing(counters)} counts the rows. If it is an identifier, pass it to --ignore.")
        self._integers = are_integers(head.labels)
        if first.is_last:
            self._refuse_too_few()
            self.source = replace(head, labels=as_integers(head.labels)) if self._integers else head
        else:
            threads = 1 if in_order or self.features.n_numeric > _NARROW else min(2, thread_count())
            self.read_from(_Passes(table, layout, _resumed(first, batches), threads))

    def read_from(self, chunks: Source) -> None:
        """Take the rows from a source of what `layout.rows` makes, such as a cluster."""
        self._chunks, self.source = chunks, self

    def cluster_parts(self, table: Table) -> list[Callable[[], Iterator[Rows]]]:
        """Pieces of the table, which workers elsewhere can read."""
        return [partial(_read, self.layout, part) for part in table.parts()]

    def summarise(self, summary_of: Callable[[Rows], Summary]) -> Summary:
        try:
            of_chunk = partial(_with_left_out, summary_of, self.layout, self._integers)
            summary, self.left_out = self._chunks.summarise(of_chunk)
        except _TextLabel:  # The first pass meets every label, so no earlier result holds integers.
            self._integers = False
            return self.summarise(summary_of)
        self._refuse_too_few()
        return cast(Summary, summary)

    def fit(self, fitter: Callable[[Source, Features], Classifier]) -> Classifier:
        """The classifier, whose notes end with the rows left out."""
        classifier = fitter(self.source, self.features)
        warn_about_spelling(classifier.classes, classifier.features)
        if message := self.left_out.lost_classes:
            warn(*message)
        return replace(classifier, notes=classifier.notes + self.left_out.notes)

    def _refuse_too_few(self) -> None:
        left_out, notes = self.left_out, " ".join(self.left_out.notes)
        if len(left_out.kept_classes) < 2 and left_out.lost_classes:
            raise InputError(f"{self._name} has too few classes left. {notes} ", *left_out.lost_classes)
        if not left_out.kept_classes:
            raise InputError(f"No row of {self._name} can be used. {notes} Check --target.")


def _read(layout: Layout, part: Table) -> Iterator[Rows]:
    return map(layout.rows, layout.batches(part))


def _enough_labels(table: Table, target: str, labels: Coded) -> Coded:
    """A wide table's first batch may have too few rows to tell many classes from an identifier."""
    if len(labels.codes) >= _TARGET_ROWS or len(labels.levels) <= FEW_CLASSES:
        return labels
    with closing(table.batches(labels=[target], rows=_TARGET_ROWS)) as batches:
        (more,) = next(batches).labels
    return more.take(more.codes != MISSING)


def _resumed(first: Batch, rest: Generator[Batch, None, None]) -> Generator[Batch, None, None]:
    with closing(rest):
        yield first
        del first  # It would stay in memory for the whole pass.
        yield from rest


@dataclass
class _Passes:
    table: Table
    layout: Layout
    begun: Generator[Batch, None, None]  # serves the first pass, so that no batch is read twice
    threads: int
    count: int = 0

    def summarise(self, summary_of: Callable[[Rows], Summary]) -> Summary:
        from threadpoolctl import threadpool_limits

        unread = self.layout.batches(self.table) if self.count else self.begun
        self.count += 1
        merged: list[Summary] = []

        def collect(summary: Summary) -> None:
            merged[:] = [merge_all([*merged, summary])]

        # BLAS threads gain nothing on a batch, and would take the cores that read the next one.
        with threadpool_limits(1, "blas"), self.table.watch(unread, f"Reading, pass {self.count}") as batches:
            run_in_order(summary_of, self._numbered(batches), collect, self.threads)
        pa.default_memory_pool().release_unused()  # or the fit's own memory would come on top of the batches'
        return merged[0]

    def _numbered(self, batches: Iterator[Batch]) -> Iterator[Rows]:
        start = 0  # Positions skip the rows left out, as they do in a table of one batch.
        for rows in map(self.layout.rows, batches):
            yield replace(rows, start=start)
            start += int(self.layout.is_usable(rows).sum())


class _TextLabel(Exception):
    """A label that is not an integer, after a first batch of integers."""


def _with_left_out(
    summary_of: Callable[[Rows], Any], layout: Layout, integers: bool, rows: Rows
) -> Summaries:
    rows, left_out = layout.usable(rows)
    if integers:
        if not are_integers(rows.labels):
            raise _TextLabel
        rows = replace(rows, labels=as_integers(rows.labels))
    return Summaries([summary_of(rows), left_out])
