"""The columns that a loss table and prediction sets add to each batch of a table."""

from collections.abc import Iterator, Sequence

import numpy as np

from discrimen.bayes.amounts import CELL_FORMS
from discrimen.bayes.capacity import Allocation, allocate
from discrimen.bayes.conformal import SetRule
from discrimen.bayes.decision import least_risk
from discrimen.bayes.loss import LossTable, align_loss
from discrimen.data.arrays import Floats, Indices, Labels, Mask
from discrimen.data.cells import Cells
from discrimen.data.coded import Coded
from discrimen.data.columns.levels import cell_text
from discrimen.data.labels import match_labels
from discrimen.errors import InputError, counted, rows_from
from discrimen.io.scoring.batch_scoring import BatchScoring
from discrimen.io.tables import Batch, Column, Table
from discrimen.kernels.threads import row_blocks

_LOSSES_AT_ONCE = 2**22


class Policy:
    """Make one, let it `share_out` any limited places, and ask for the `columns` of each batch in turn."""

    def __init__(self, loss: LossTable | None, places: Floats | None, classes: Labels, table: Table) -> None:
        self._loss, self._places, self._classes, self._table = loss, places, classes, table
        self.amounts = find_amounts(table, loss)
        self.allocation: Allocation | None = None
        self.sets: SetRule | None = None
        self._n_written = 0
        if loss is not None:
            match_labels(classes, loss.classes, "the loss table")

    def share_out(self, scoring: BatchScoring, kept: Sequence[str]) -> None:
        """Find in a pass over the table which rows get the limited places."""
        if self._places is not None:
            with scoring.read(
                self._table, keep=kept, amounts=self.amounts, doing="Sharing out places"
            ) as batches:
                self.allocation = allocate(self._unlimited_choices(scoring, batches), self._places)

    def columns(self, batch: Batch, posteriors: Floats) -> list[Column]:
        columns: list[Column] = []
        if self._loss is not None:
            rows = slice(self._n_written, self._n_written + len(batch))
            allowed = None if self.allocation is None else self.allocation.allowed(rows)
            best, risks = self._choose(batch, posteriors, allowed)
            columns += [Coded(self._loss.actions, best), risks[np.arange(len(best)), best]]
        if self.sets is not None:
            columns.append(_spelled(self.sets(posteriors), self._classes))
        self._n_written += len(batch)
        return columns

    def savings(self) -> Iterator[str]:
        if self._loss is None or self._places is None or self.allocation is None:
            return
        limited, _, taken, savings = self.allocation
        for at, saving in zip(np.flatnonzero(limited), savings, strict=True):
            yield (
                f"{self._loss.actions[at]}: {(taken == at).sum():,} of {counted(self._places[at], 'place')} "
                f"used. One more would save {saving:,.6g} in expected loss."
            )

    def _unlimited_choices(
        self, scoring: BatchScoring, batches: Iterator[tuple[Batch, Cells]]
    ) -> Iterator[tuple[Indices, Floats]]:
        for batch, cells in batches:
            with batch.placed():
                choices = self._choose(batch, scoring.score(cells), None)
            yield choices

    def _choose(self, batch: Batch, posteriors: Floats, allowed: Mask | None) -> tuple[Indices, Floats]:
        """In blocks, since a table of losses for each row can be far wider than the row."""
        loss, n_classes = self._loss, len(self._classes)
        assert loss is not None
        amounts = batch.numbers[:, batch.numbers.shape[1] - len(self.amounts) :]
        best, risks = np.empty(len(batch), np.intp), np.empty((len(batch), len(loss.actions)))
        for block in row_blocks(len(batch), _LOSSES_AT_ONCE // loss.matrix.size + 1):
            data, part = dict(zip(loss.amounts, amounts[block].T, strict=True)), posteriors[block]
            with rows_from(block.start):
                _, losses = align_loss(loss, n_classes, self._classes, data=data, n_rows=len(part))
            best[block], risks[block] = least_risk(part, losses, None if allowed is None else allowed[block])
        return best, risks


def find_amounts(table: Table, loss: LossTable | None) -> list[str]:
    """The columns that the losses name, as `table` spells them."""
    try:
        return [] if loss is None else [table.find(name) for name in loss.amounts]
    except InputError as error:
        raise InputError("The loss table names a column, but ", *error.args, f" {CELL_FORMS}") from None


def _spelled(sets: Mask, classes: Labels) -> Coded:
    """Each set as text such as "a|c". Few of them differ, so each is spelled once."""
    packed = np.ascontiguousarray(np.packbits(sets, axis=1))
    _, first, codes = np.unique(packed.view(f"V{packed.shape[1]}").ravel(), True, True)
    texts = ["|".join(map(cell_text, classes[members].tolist())) for members in sets[first]]
    return Coded(np.array(texts, object), codes)
