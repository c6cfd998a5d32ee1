"""The probabilities for the rows of a file, a batch at a time: a model's, or those that the file holds."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np

from discrimen.analysis.evaluation.scored_rows import RowLosses, ScoredRows
from discrimen.analysis.lone_columns import Column
from discrimen.analysis.segments import Segmenter
from discrimen.bayes.decision import Rejection
from discrimen.bayes.loss import LossTable
from discrimen.classifier.classifier import Classifier
from discrimen.rows.arrays import Floats, Labels
from discrimen.rows.cells import Cells
from discrimen.rows.coded import MISSING, Coded
from discrimen.rows.labels import find_labels
from discrimen.rows.rows import Rows
from discrimen.rows.sample import sample_stream
from discrimen.scoring.new_rows import read_cells
from discrimen.scoring.policy import find_amounts
from discrimen.table.batches import Batch
from discrimen.table.fields import DATE
from discrimen.table.files import Table, batch_rows

_SAMPLED_VALUES = 2**17
_CELLS_PER_CLASS = 8  # that judging a row takes
_FIRST_ROWS = 1_000


class Scoring(Protocol):
    """Where a file's probabilities come from."""

    @property
    def classes(self) -> Labels: ...

    @property
    def priors(self) -> Floats: ...

    @property
    def class_order(self) -> tuple[str, ...]: ...

    @property
    def n_columns(self) -> int: ...

    @property
    def categorical(self) -> tuple[str, ...]:
        """The columns that it reads as categories, whatever they hold."""

    def read(
        self, table: Table, labels: Sequence[str], amounts: Sequence[str], doing: str, n_rows: int
    ) -> AbstractContextManager[Iterator[tuple[Batch, Cells]]]:
        """Each batch with the cells to score. The `amounts` come last in the batch's numbers."""

    def log_posteriors(self, cells: Cells) -> Floats: ...

    def typicality(self, cells: Cells) -> Floats: ...


@dataclass(frozen=True)
class ModelScoring:
    classifier: Classifier

    @property
    def classes(self) -> Labels:
        return self.classifier.classes

    @property
    def priors(self) -> Floats:
        return self.classifier.priors

    @property
    def class_order(self) -> tuple[str, ...]:
        return self.classifier.features.class_order

    @property
    def n_columns(self) -> int:
        return self.classifier.features.n_columns

    @property
    def categorical(self) -> tuple[str, ...]:
        return self.classifier.features.categorical

    def read(
        self, table: Table, labels: Sequence[str], amounts: Sequence[str], doing: str, n_rows: int
    ) -> AbstractContextManager[Iterator[tuple[Batch, Cells]]]:
        return read_cells(table, self.classifier, labels=labels, amounts=amounts, doing=doing, rows=n_rows)

    def log_posteriors(self, cells: Cells) -> Floats:
        return self.classifier.log_posteriors(cells)

    def typicality(self, cells: Cells) -> Floats:
        return self.classifier.typicality(cells)


class ScoredBatch(NamedTuple):
    batch: Batch
    cells: Cells
    rows: ScoredRows
    others: dict[str, Column]  # the further columns that were asked for


@dataclass(frozen=True)
class ScoredTable:
    table: Table
    scoring: Scoring
    loss: LossTable | None
    target: str | None = None
    rejection: Rejection | None = None

    @property
    def n_at_once(self) -> int:
        return batch_rows(self.scoring.n_columns + _CELLS_PER_CLASS * len(self.scoring.classes))

    @property
    def weight_column(self) -> str | None:
        """That of SPSS's WEIGHT BY, where the rows are judged by their labels."""
        return None if self.target is None else self.table.weighted_by

    def batches(
        self, doing: str, others: Sequence[str] = (), n_rows: int | None = None
    ) -> Iterator[ScoredBatch]:
        """One pass. Each row gets its best action, whatever any capacity."""
        numeric = [name for name in others if self._is_numeric(name)]
        coded = [name for name in others if name not in numeric]
        labels = coded if self.target is None else [*coded, self.target]
        weight = self.weight_column
        if weight is not None:
            numeric = [*numeric, weight]
        amounts = [*numeric, *find_amounts(self.table, self.loss)]

        start = 0
        with self.scoring.read(self.table, labels, amounts, doing, n_rows or self.n_at_once) as batches:
            for batch, cells in batches:
                # The batch's last columns are the `numeric` ones, and then those that the loss table names.
                first_amount = batch.numbers.shape[1] - len(amounts)
                numbers = batch.numbers.T[first_amount:]
                # The zips stop short of the loss table's columns, and of the target.
                found: dict[str, Column] = dict(zip(numeric, numbers, strict=False))
                found.update(zip(coded, batch.labels, strict=False))
                with batch.placed():
                    rows = self._score(batch, cells, numbers[len(numeric) :], start)
                    if weight is not None:
                        # SPSS leaves out a row whose weight is missing or negative.
                        rows = replace(rows, weights=np.fmax(numbers[len(numeric) - 1], 0))
                yield ScoredBatch(batch, cells, rows, found)
                start += len(batch)
        if not start:
            raise self.table.refuse_empty()

    def segmenter(self, column: str) -> Segmenter:
        values = self.sample_of(column)
        if isinstance(values, Coded):
            return Segmenter(declared=self.table.order_of(column))
        return Segmenter.of(values, self.table.numeric_kind(column).name == DATE.name)

    def sample_of(self, column: str) -> Column:
        """A random sample of a numeric column's values, and none of a category's."""
        if not self._is_numeric(column):
            return Coded(np.empty(0), np.empty(0, np.intp))
        with self.table.watch(self.table.batches([column]), f"Reading {column}") as batches:
            sample = sample_stream((Rows.unlabelled(batch.numbers) for batch in batches), _SAMPLED_VALUES)
        return np.empty(0) if sample is None else sample.rows.numbers[:, 0]

    def _score(self, batch: Batch, cells: Cells, amounts: Floats, start: int) -> ScoredRows:
        classes = self.scoring.classes
        labels = None if self.target is None else batch.labels[-1]
        rows = ScoredRows.of_logs(classes, self.scoring.log_posteriors(cells), labels, start)
        data = dict(zip(() if self.loss is None else self.loss.amounts, amounts, strict=True))
        losses = RowLosses.of(self.loss, classes, data, len(rows))
        if self.rejection is None:
            return rows.with_decisions(losses)
        if losses is None:  # Every error then costs 1.
            losses = RowLosses(classes, 1 - np.eye(len(classes)))
        is_rejected = self.rejection.rejects(self.scoring.typicality(cells))
        return rows.with_decisions(losses).rejecting(self.rejection, is_rejected)

    def _is_numeric(self, column: str) -> bool:
        if column in self.scoring.categorical or not self.table.is_numeric(column):
            return False
        if self.loss is None or not self.table.numeric_kind(column).unit:
            return True
        # Cells such as 10% or $500 may be the names of actions.
        with closing(self.table.batches(labels=[column], rows=_FIRST_ROWS)) as batches:
            return MISSING in find_labels(next(batches).labels[0].levels, self.loss.actions)
