"""From a table to a source of training rows, which knows what it left out."""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, cast

import pyarrow as pa

from discrimen.errors import InputError, Option, as_flag_value, listing, warn
from discrimen.kernels.threads import run_in_order, thread_count
from discrimen.rows.coded import MISSING, Coded
from discrimen.rows.limits import FEW_CLASSES
from discrimen.rows.rows import Rows, Source, Summaries, Summary
from discrimen.rows.target import are_integers, as_integers, check_target, row_counters
from discrimen.table.batches import Batch
from discrimen.table.files import Table
from discrimen.table.layout import Layout, Roles
from discrimen.table.schema import Schema
from discrimen.table.spelling import refuse_missing_as_label, refuse_misspelt_labels, warn_about_spelling

if TYPE_CHECKING:
    from discrimen.classifier.classifier import Classifier

_TARGET_ROWS = 50_000  # enough to tell many classes from an identifier
_NARROW = 64  # Up to this many columns, the moments of several batches take little memory.


class Training:
    """The labelled rows of a table, which must stay open while they are used.

    `source` is plain `Rows` if the table is one batch, and otherwise reads it anew for each pass.
    Two batches may then be summarised at once, unless they must come `in_order`. `earlier` is the schema
    of a model that the rows add to.
    """

    source: Source

    def __init__(
        self,
        table: Table,
        roles: Roles,
        *,
        complete_only: bool,
        in_order: bool = False,
        earlier: Schema | None = None,
    ) -> None:
        self._name = table.name
        self.layout = Layout.of(table, roles, complete_only, earlier)
        self.features = self.layout.features
        batches = self.layout.batches(table)
        first = next(batches, None)
        if first is None:
            raise table.refuse_empty()

        all_rows = self.layout.rows(first)
        # For a longer table, `left_out` is complete after the first pass.
        rows, self.left_out = self.layout.usable(all_rows)
        labels = rows.labels if first.is_last else _enough_labels(table, roles.target, rows.labels)
        is_weighted = self.layout.weight is not None
        check_target(roles.target, labels, declared=self.features.has_declared_classes, weighted=is_weighted)
        if complete_only:  # The automatic model finds identifiers itself.
            _warn_of_row_counters(self.features, all_rows)

        self._has_integer_labels = are_integers(rows.labels)
        if first.is_last:
            self._check_labels()
            self.source = replace(rows, labels=as_integers(rows.labels)) if self._has_integer_labels else rows
        else:
            n_threads = 1 if in_order or self.features.n_numeric > _NARROW else min(2, thread_count())
            self.read_from(_Passes(table, self.layout, _resumed(first, batches), n_threads))

    def read_from(self, chunks: Source) -> None:
        """Take the rows from a source of what `layout.rows` makes, such as a cluster."""
        self._chunks = chunks
        self.source = self

    def cluster_parts(self, table: Table) -> list[Callable[[], Iterator[Rows]]]:
        """Pieces of the table, which workers elsewhere can read."""
        return [partial(_read_part, self.layout, part) for part in table.parts()]

    def summarise(self, summary_of: Callable[[Rows], Summary]) -> Summary:
        of_chunk = partial(_with_left_out, summary_of, self.layout, self._has_integer_labels)
        try:
            summary, self.left_out = self._chunks.summarise(of_chunk)
        except _TextLabel:  # The first pass meets every label, so no earlier result holds integers.
            self._has_integer_labels = False
            return self.summarise(summary_of)
        self._check_labels()
        return cast(Summary, summary)

    def fit(self, fitter: Callable[[Source, Schema], "Classifier"]) -> "Classifier":
        """The classifier, whose notes end with the rows left out."""
        classifier = fitter(self.source, self.features)
        warn_about_spelling(classifier.classes, classifier.features)
        if message := self.left_out.lost_classes:
            warn(*message)
        return self.left_out.counted_in(classifier)

    def _check_labels(self) -> None:
        """Once all of them have been seen."""
        left_out = self.left_out
        rows_by_label = left_out.kept + left_out.incomplete
        refuse_missing_as_label(rows_by_label, self.features)
        refuse_misspelt_labels(rows_by_label, self.features)

        notes = " ".join(left_out.notes)
        if len(left_out.kept) < 2 and left_out.lost_classes:
            raise InputError(f"{self._name} has too few classes left. {notes} ", *left_out.lost_classes)
        if not left_out.kept:
            raise InputError(f"No row of {self._name} can be used. {notes} Check --target.")


def _warn_of_row_counters(schema: Schema, rows: Rows) -> None:
    if counters := row_counters(schema.names, rows.numbers):
        advice = f"Column {listing(counters)} counts the rows. If it is an identifier, pass "
        warn(advice, Option("ignore", as_flag_value(counters)), ".")


def _read_part(layout: Layout, part: Table) -> Iterator[Rows]:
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
    """A source that reads the table once for each summary."""

    table: Table
    layout: Layout
    begun: Generator[Batch, None, None]  # serves the first pass, so that no batch is read twice
    n_threads: int
    n_passes: int = 0

    def summarise(self, summary_of: Callable[[Rows], Summary]) -> Summary:
        from threadpoolctl import threadpool_limits

        unread = self.layout.batches(self.table) if self.n_passes else self.begun
        self.n_passes += 1
        merged: Summary | None = None

        def collect(summary: Summary) -> None:
            nonlocal merged
            merged = summary if merged is None else merged.merge(summary)

        # BLAS threads gain nothing on a batch, and would take the cores that read the next one.
        with (
            threadpool_limits(1, "blas"),
            self.table.watch(unread, f"Reading, pass {self.n_passes}") as batches,
        ):
            run_in_order(summary_of, self._numbered(batches), collect, self.n_threads)
        pa.default_memory_pool().release_unused()  # or the fit's own memory would come on top of the batches'
        return cast(Summary, merged)

    def _numbered(self, batches: Iterator[Batch]) -> Iterator[Rows]:
        start = 0  # Positions skip the rows left out, as they do in a table of one batch.
        for rows in map(self.layout.rows, batches):
            yield replace(rows, start=start)
            start += int(self.layout.is_usable(rows).sum())


class _TextLabel(Exception):
    """A label that is not an integer, after a first batch of integers."""


def _with_left_out(
    summary_of: Callable[[Rows], Any], layout: Layout, as_integer: bool, rows: Rows
) -> Summaries:
    rows, left_out = layout.usable(rows)
    if as_integer:
        if not are_integers(rows.labels):
            raise _TextLabel
        rows = replace(rows, labels=as_integers(rows.labels))
    return Summaries([summary_of(rows), left_out])
