"""Where the commands get their probabilities: a model, or a table of another classifier's."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from discrimen.bayes.held_out import true_positions
from discrimen.bayes.priors import read_row_priors
from discrimen.data.arrays import Floats, Indices, Labels
from discrimen.data.cells import Cells
from discrimen.errors import InputError
from discrimen.io.tables import Batch, Table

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


@dataclass(frozen=True)
class BatchScoring:
    classes: Labels
    read: Read
    score: Score
    priors: ColumnPriors | None = None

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

        def scored(batch: Batch, cells: Cells) -> ScoredBatch:
            values = batch.numbers[:, batch.numbers.shape[1] - len(further) :]
            amount_values, prior_values = np.split(values, [len(amounts)], axis=1)
            with batch.placed():
                priors = self.priors.of_rows(prior_values, self.classes) if self.priors else None
                return ScoredBatch(batch, cells, amount_values, *self.score(cells, priors))

        with self.read(table, labels=labels, keep=keep, amounts=further, doing=doing) as batches:
            yield (scored(batch, cells) for batch, cells in batches)

    def held_out(self, table: Table, target: str) -> tuple[Floats, Indices]:
        """The results for a file of labelled rows, and the position of each row's true class."""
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
