"""The columns that a loss table and prediction sets add to each batch of a table."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager

import numpy as np

from discrimen.bayes.capacity import Allocation, allocate
from discrimen.bayes.conformal import SetRule
from discrimen.bayes.decision import Rejection, least_risk, risk_of
from discrimen.bayes.loss import LossTable, for_columns, loss_terms
from discrimen.bayes.loss_cells import CELL_FORMS, read_amounts
from discrimen.errors import InputError, counted
from discrimen.kernels.threads import row_blocks
from discrimen.rows.arrays import Floats, Indices, Labels, Mask
from discrimen.rows.coded import Coded
from discrimen.scoring.batch_scoring import BatchScoring, ScoredBatch
from discrimen.table.files import Table
from discrimen.table.levels import cell_text
from discrimen.table.output.table_writer import Column

_LOSSES_AT_ONCE = 2**22


class Policy:
    """Make one, let it `share_out` any limited places, and ask for the `columns` of each batch in turn."""

    def __init__(
        self,
        loss: LossTable | None,
        places: Floats | None,
        classes: Labels,
        table: Table,
        rejection: Rejection | None = None,
    ) -> None:
        loss = loss and loss_for_table(loss, table)
        self.amounts = find_amounts(table, loss)
        self.sets: SetRule | None = None
        self._terms = loss_terms(loss, classes) if loss or rejection else None
        self._places = places
        self._classes = classes
        self._table = table
        self._rejection = rejection
        self._allocation: Allocation | None = None
        # Only accepted rows compete for places, so an allocation counts those alone.
        self._n_accepted = 0
        self._places_left = places

    @property
    def names(self) -> list[str]:
        """Of the columns of the decision, which come before that of any set."""
        return [] if self._terms is None else ["action", "expected_loss"]

    def share_out(self, scoring: BatchScoring, kept: Sequence[str]) -> None:
        """Find in a pass over the table which rows get the limited places."""
        if self._places is None or self._terms is None:
            return

        def whole_table() -> AbstractContextManager[Iterator[ScoredBatch]]:
            return scoring.batches(self._table, keep=kept, amounts=self.amounts, doing="Sharing out places")

        left = self._places
        if self._rejection is not None and self._rejection.is_limited(self._terms.actions, self._places):
            with whole_table() as batches:
                n_rejected = sum(int((~self._are_accepted(scored)).sum()) for scored in batches)
            left = self._rejection.places_left(self._terms.actions, self._places, n_rejected)
        with whole_table() as batches:
            self._allocation = allocate(map(self._unlimited_choices, batches), left)
        self._places_left = left

    def columns(self, scored: ScoredBatch) -> list[Column]:
        columns = [] if self._terms is None else self._action_columns(scored, self._terms.actions)
        if self.sets is not None:
            columns.append(_spelled(self.sets(scored.posteriors), self._classes))
        return columns

    def savings(self) -> Iterator[str]:
        """A sentence on each limited action."""
        if self._allocation is None:
            return
        assert self._terms is not None
        assert self._places is not None
        assert self._places_left is not None
        limited, _, taken, savings = self._allocation
        for at, saving in zip(np.flatnonzero(limited), savings, strict=True):
            n_used = (taken == at).sum() + int(self._places[at] - self._places_left[at])
            yield (
                f"{self._terms.actions[at]}: {n_used:,} of {counted(self._places[at], 'place')} "
                f"used. One more would save {saving:,.6g} in expected loss."
            )

    def _action_columns(self, scored: ScoredBatch, actions: Labels) -> list[Column]:
        is_accepted = self._are_accepted(scored)
        allowed = np.ones((len(is_accepted), len(actions)), bool)
        if self._allocation is not None:
            rows = slice(self._n_accepted, self._n_accepted + int(is_accepted.sum()))
            allowed[is_accepted] = self._allocation.allowed(rows)
            self._n_accepted = rows.stop
        best, risks = self._choose(scored, allowed if self._allocation else None)
        if self._rejection is not None:
            best[~is_accepted] = self._rejection.position(actions)
            actions = self._rejection.all_actions(actions)
        return [Coded(actions, best), risk_of(best, risks)]

    def _are_accepted(self, scored: ScoredBatch) -> Mask:
        if self._rejection is None or scored.typicality is None:
            return np.ones(len(scored.posteriors), bool)
        return ~self._rejection.rejects(scored.typicality)

    def _unlimited_choices(self, scored: ScoredBatch) -> tuple[Indices, Floats]:
        best, risks = self._choose(scored, None)
        is_accepted = self._are_accepted(scored)
        return best[is_accepted], risks[is_accepted]

    def _choose(self, scored: ScoredBatch, allowed: Mask | None) -> tuple[Indices, Floats]:
        """In blocks, since a table of losses for each row can be far wider than the row."""
        terms = self._terms
        assert terms is not None
        amounts = scored.amounts
        if terms.amounts:
            with scored.batch.placed():
                amounts = read_amounts(dict(zip(terms.amounts, amounts.T, strict=True)), terms.amounts)
        n_rows = len(scored.posteriors)
        best = np.empty(n_rows, np.intp)
        risks = np.empty((n_rows, len(terms.actions)))
        for block in row_blocks(n_rows, _LOSSES_AT_ONCE // terms.constants.size + 1):
            losses = terms.losses(amounts[block])
            allowed_here = None if allowed is None else allowed[block]
            best[block], risks[block] = least_risk(scored.posteriors[block], losses, allowed_here)
        return best, risks


def loss_for_table(loss: LossTable, table: Table) -> LossTable:
    """The losses as they read beside this table's columns."""

    def is_column(name: str) -> bool:
        try:
            table.find(name)
        except InputError:
            return False
        return True

    return for_columns(loss, is_column)


def find_amounts(table: Table, loss: LossTable | None) -> list[str]:
    """The columns that the losses name, as `table` spells them."""
    try:
        return [] if loss is None else [table.find(name) for name in loss.amounts]
    except InputError as error:
        raise InputError("The loss table names a column, but ", *error.args, f" {CELL_FORMS}") from None


def _spelled(sets: Mask, classes: Labels) -> Coded:
    """Each set as text such as "a|c". Few of them differ, so each is spelled once."""
    packed = np.ascontiguousarray(np.packbits(sets, axis=1))
    keys = packed.view(f"V{packed.shape[1]}").ravel()
    _, first, codes = np.unique(keys, return_index=True, return_inverse=True)
    texts = ["|".join(map(cell_text, classes[members].tolist())) for members in sets[first]]
    return Coded(np.array(texts, object), codes)
