"""Where the commands get their probabilities: a model, or a table of another classifier's."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple, Protocol, Self

import numpy as np

from discrimen.bayes.held_out import true_positions
from discrimen.bayes.priors import read_row_priors
from discrimen.classifier.specimens import SpecimenScorer
from discrimen.errors import InputError
from discrimen.rows.arrays import Floats, Indices, Labels
from discrimen.rows.cells import Cells
from discrimen.rows.coded import MISSING, concatenate
from discrimen.table.batches import Batch
from discrimen.table.files import Table

PREDICTED = "predicted"  # the column of the most probable class, in a table of results


class Read(Protocol):
    def __call__(
        self,
        table: Table,
        *,
        labels: Sequence[str] = (),
        keep: Sequence[str] = (),
        amounts: Sequence[str] = (),
        doing: str,
    ) -> AbstractContextManager[Iterator[tuple[Batch, Cells]]]:
        """Each batch with the cells to score. The `amounts` come last in the batch's numbers."""


# From cells and any priors for each row, to the posteriors and the typicality, which only a model has.
Score = Callable[[Cells, Floats | None], tuple[Floats, Floats | None]]


class ColumnPriors(NamedTuple):
    """Priors of which some are read from each row. One class may be left out, to take the rest."""

    by_class: Mapping[str, float | str]  # a number, or the name of a column

    def columns(self, table: Table) -> list[str]:
        try:
            return [table.find(prior) for prior in self.by_class.values() if isinstance(prior, str)]
        except InputError as error:
            advice = " A prior is a number with a decimal point, or the name of a column."
            raise InputError("--priors names a column, but ", *error.args, advice) from None

    def of_rows(self, values: Floats, classes: Labels) -> Floats:
        """(n_rows, n_classes), from the values of the `columns`."""
        columns = iter(values.T)
        priors = {
            label: next(columns) if isinstance(prior, str) else prior
            for label, prior in self.by_class.items()
        }
        return read_row_priors(priors, (len(values), len(classes)), classes)


class ScoredBatch(NamedTuple):
    batch: Batch
    cells: Cells
    amounts: Floats  # (n_rows, n_amounts)
    posteriors: Floats  # (n_rows, n_classes)
    typicality: Floats | None  # (n_rows,)
    priors: Floats | None  # (n_rows, n_classes), where they come from the rows


@dataclass(frozen=True)
class BatchScoring:
    classes: Labels
    read: Read
    score: Score
    priors: ColumnPriors | None = None
    specimen_posteriors: Floats | None = None  # for every row of the table, in place of the row's own

    @contextmanager
    def batches(
        self,
        table: Table,
        *,
        labels: Sequence[str] = (),
        keep: Sequence[str] = (),
        amounts: Sequence[str] = (),
        doing: str,
    ) -> Iterator[Iterator[ScoredBatch]]:
        further = [*amounts, *(self.priors.columns(table) if self.priors else ())]
        n_scored = 0

        def scored(batch: Batch, cells: Cells) -> ScoredBatch:
            nonlocal n_scored
            values = batch.numbers[:, batch.numbers.shape[1] - len(further) :]
            amount_values, prior_values = np.split(values, [len(amounts)], axis=1)
            with batch.placed():
                priors = self.priors.of_rows(prior_values, self.classes) if self.priors else None
                posteriors, typicality = self.score(cells, priors)
            if self.specimen_posteriors is not None:
                posteriors = self.specimen_posteriors[n_scored : n_scored + len(batch)]
            n_scored += len(batch)
            return ScoredBatch(batch, cells, amount_values, posteriors, typicality, priors)

        with self.read(table, labels=labels, keep=keep, amounts=further, doing=doing) as batches:
            yield (scored(batch, cells) for batch, cells in batches)

    def by_specimen(
        self, scorer: SpecimenScorer, table: Table, column: str, keep: Sequence[str], amounts: Sequence[str]
    ) -> Self:
        """For this table alone. A specimen's readings may lie anywhere in it, so all are held in memory."""
        numbers = []
        specimens = []
        priors = []
        with self.batches(
            table, labels=[column], keep=keep, amounts=amounts, doing="Reading specimens"
        ) as batches:
            for scored in batches:
                names = scored.batch.labels[0]
                is_nameless = names.codes == MISSING
                if is_nameless.any():
                    place = scored.batch.place(int(is_nameless.argmax()))
                    raise InputError(f"{place} has nothing in {column!r}. Give every row its specimen.")
                numbers.append(scored.cells.numbers.copy())
                specimens.append(names)
                if scored.priors is not None:
                    priors.append(scored.priors)
        if not numbers:
            return self
        posteriors = scorer.posteriors(
            Cells(np.concatenate(numbers)),
            reduce(concatenate, specimens).codes,
            np.concatenate(priors) if priors else None,
        )
        return replace(self, specimen_posteriors=posteriors)

    def held_out(self, table: Table, target: str) -> tuple[Floats, Indices]:
        """The results for a file of labelled rows, and the position of each row's true class."""
        if table.weighted_by is not None:
            raise InputError(
                f"{table.name} was saved under WEIGHT BY {table.weighted_by}, but held-out rows count once "
                "each. Save it with WEIGHT OFF, and with a row for each case."
            )
        results = []
        truths = []
        with self.batches(table, labels=[table.find(target)], doing="Reading held-out rows") as batches:
            for scored in batches:
                results.append(scored.posteriors)
                with scored.batch.placed():
                    truths.append(true_positions(scored.batch.labels[0], self.classes))
        if not results:
            raise table.refuse_empty()
        return np.concatenate(results), np.concatenate(truths)
