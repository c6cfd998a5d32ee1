"""Where predict and decide get their probabilities: a model, or a table of another classifier's."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

import numpy as np

from discrimen.bayes.held_out import true_positions
from discrimen.data.arrays import Floats, Indices, Labels
from discrimen.data.cells import Cells
from discrimen.io.tables import Batch, Table

# The columns of a table of results, which decide can read again.
PREDICTED = "predicted"
PROBABILITY_OF = "p_"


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


class BatchScoring(NamedTuple):
    classes: Labels
    read: Read
    score: Callable[[Cells], Floats]

    def held_out(self, table: Table, target: str) -> tuple[Floats, Indices]:
        """The results for a file of labelled rows, and the position of each row's true class."""
        results, truths = [], []
        with self.read(table, labels=[table.find(target)], doing="Reading held-out rows") as batches:
            for batch, cells in batches:
                with batch.placed():
                    results.append(self.score(cells))
                    truths.append(true_positions(batch.labels[0], self.classes))
        if not results:
            raise table.refuse_empty()
        return np.concatenate(results), np.concatenate(truths)
