"""From the flags in `Deciding` to the columns that they add: actions, and prediction sets."""

from collections.abc import Iterator, Sequence

import numpy as np

from discrimen.bayes.capacity import Allocation, allocate, read_capacity
from discrimen.bayes.conformal import COVERAGE, SetMethod, SetRule
from discrimen.bayes.decision import least_risk
from discrimen.bayes.loss import LossTable, align_loss
from discrimen.cli.display.messages import say
from discrimen.cli.flags.batch_scoring import BatchScoring
from discrimen.cli.flags.deciding import Deciding
from discrimen.cli.flags.lists import parse_capacity
from discrimen.cli.flags.loss import find_amounts
from discrimen.cli.flags.reading import Reading
from discrimen.data.arrays import Floats, Indices, Labels, Mask
from discrimen.data.cells import Cells
from discrimen.data.coded import Coded
from discrimen.data.labels import match_labels
from discrimen.errors import counted, rows_from
from discrimen.io.tables import Batch, Column, Table
from discrimen.io.tables.levels import cell_text
from discrimen.kernels.threads import row_blocks

_LOSSES_AT_ONCE = 2**22


class Policy:
    """Make one, let it `learn`, and then ask for the `columns` of each batch in turn."""

    def __init__(self, flags: Deciding, loss: LossTable | None, classes: Labels, table: Table) -> None:
        self._flags, self._loss, self._classes, self._table = flags, loss, classes, table
        self.names = ["action", "expected_loss"] * (loss is not None) + ["set"] * (flags.sets is not None)
        self.amounts = find_amounts(table, loss)
        self._places: Floats | None = None
        self._allocation: Allocation | None = None
        self._sets: SetRule | None = None
        self._n_written = 0
        if loss is not None:
            match_labels(classes, loss.classes, "the loss table")
            if flags.capacity:
                self._places = read_capacity(parse_capacity(flags.capacity, loss.actions), loss.actions)

    def learn(self, scoring: BatchScoring, reading: Reading, kept: Sequence[str]) -> None:
        """Read the held-out rows, and find in a pass over the table which rows get the limited places."""
        flags = self._flags
        if flags.sets is not None and flags.target is not None:
            held_out = scoring.held_out(flags.sets, flags.target, reading)
            coverage = COVERAGE if flags.coverage is None else flags.coverage
            method: SetMethod = "adaptive" if flags.adaptive else "smallest"
            self._sets = SetRule.fit(*held_out, self._classes, coverage, flags.per_class, method)
        if self._places is not None:
            with scoring.read(
                self._table, keep=kept, amounts=self.amounts, doing="Sharing out places"
            ) as batches:
                self._allocation = allocate(self._unlimited_choices(scoring, batches), self._places)

    def columns(self, batch: Batch, posteriors: Floats) -> list[Column]:
        columns: list[Column] = []
        if self._loss is not None:
            rows = slice(self._n_written, self._n_written + len(batch))
            allowed = None if self._allocation is None else self._allocation.allowed(rows)
            best, risks = self._choose(batch, posteriors, allowed)
            columns += [Coded(self._loss.actions, best), risks[np.arange(len(best)), best]]
        if self._sets is not None:
            columns.append(_spelled(self._sets(posteriors), self._classes))
        self._n_written += len(batch)
        return columns

    def say_savings(self) -> None:
        if self._loss is None or self._places is None or self._allocation is None:
            return
        limited, _, taken, savings = self._allocation
        for at, saving in zip(np.flatnonzero(limited), savings, strict=True):
            say(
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


def _spelled(sets: Mask, classes: Labels) -> Coded:
    """Each set as text such as "a|c". Few of them differ, so each is spelled once."""
    packed = np.ascontiguousarray(np.packbits(sets, axis=1))
    _, first, codes = np.unique(packed.view(f"V{packed.shape[1]}").ravel(), True, True)
    texts = ["|".join(map(cell_text, classes[members].tolist())) for members in sets[first]]
    return Coded(np.array(texts, object), codes)
