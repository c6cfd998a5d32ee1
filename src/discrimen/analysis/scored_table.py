"""A model's probabilities for the rows of a table, a batch at a time."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from discrimen.analysis.evaluation.scored_rows import ScoredRows
from discrimen.analysis.segments import Segmenter
from discrimen.bayes.loss import LossTable
from discrimen.classifier.classifier import Classifier
from discrimen.data.arrays import Floats
from discrimen.data.cells import Cells
from discrimen.data.coded import MISSING, Coded
from discrimen.data.columns.kinds import DATE
from discrimen.data.columns.tally import HEAD_ROWS
from discrimen.data.labels import find_labels
from discrimen.data.rows import Rows
from discrimen.data.sample import sample_stream
from discrimen.io.rows.new_rows import read_cells
from discrimen.io.scoring.policy import find_amounts
from discrimen.io.tables import Batch, Table
from discrimen.io.tables.table import batch_rows

_SAMPLED_VALUES = 2**17
_CELLS_PER_CLASS = 8  # that judging a row takes


class ScoredBatch(NamedTuple):
    batch: Batch
    cells: Cells
    rows: ScoredRows
    others: dict[str, Floats | Coded]  # the further columns that were asked for


@dataclass(frozen=True)
class ScoredTable:
    table: Table
    classifier: Classifier
    loss: LossTable | None
    target: str | None = None

    @property
    def n_at_once(self) -> int:
        return batch_rows(
            self.classifier.features.n_columns + _CELLS_PER_CLASS * len(self.classifier.classes)
        )

    def batches(
        self, doing: str, others: Sequence[str] = (), n_rows: int | None = None
    ) -> Iterator[ScoredBatch]:
        """One pass. Each row gets its best action, whatever any capacity."""
        table, features, start = self.table, self.classifier.features, 0
        targets = [] if self.target is None else [self.target]
        numeric = [name for name in others if self._is_numeric(name)]
        coded, amounts = [name for name in others if name not in numeric], find_amounts(table, self.loss)
        wanted = {"labels": [*coded, *targets], "amounts": [*numeric, *amounts]}
        with read_cells(
            table, self.classifier, **wanted, doing=doing, rows=n_rows or self.n_at_once
        ) as batches:
            for batch, cells in batches:
                numbers = batch.numbers[:, features.n_numeric :].T
                data = dict(zip(self.loss.amounts if self.loss else (), numbers[len(numeric) :], strict=True))
                with batch.placed():
                    labels = batch.labels[-1] if targets else None
                    rows = ScoredRows.of_model(self.classifier, cells, labels, start).deciding(
                        self.loss, data
                    )
                found = (
                    dict(zip(numeric, numbers, strict=False)),
                    dict(zip(coded, batch.labels, strict=False)),
                )
                yield ScoredBatch(batch, cells, rows, {**found[0], **found[1]})
                start += len(batch)
        if not start:
            raise table.refuse_empty()

    def segmenter(self, column: str) -> Segmenter:
        values = self.sample_of(column)
        if isinstance(values, Coded):
            return Segmenter(declared=self.table.order_of(column))
        return Segmenter.of(values, self.table.numeric_kind(column).name == DATE.name)

    def sample_of(self, column: str) -> Floats | Coded:
        """A random sample of a numeric column's values, and none of a category's."""
        if not self._is_numeric(column):
            return Coded(np.empty(0), np.empty(0, np.intp))
        with self.table.watch(self.table.batches([column]), f"Reading {column}") as batches:
            sample = sample_stream((Rows.unlabelled(batch.numbers) for batch in batches), _SAMPLED_VALUES)
        return np.empty(0) if sample is None else sample.rows.numbers[:, 0]

    def _is_numeric(self, column: str) -> bool:
        if column in self.classifier.features.categorical or not self.table.is_numeric(column):
            return False
        if self.loss is None or not self.table.numeric_kind(column).unit:
            return True
        # Cells such as 10% or $500 may be the names of actions.
        with closing(self.table.batches(labels=[column], rows=HEAD_ROWS)) as batches:
            return MISSING in find_labels(next(batches).labels[0].levels, self.loss.actions)
