"""Where predict and decide get their probabilities: a model, or a table of another classifier's."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

import numpy as np

from discrimen.cli.flags.reading import Reading
from discrimen.data.arrays import Floats, Indices, Labels
from discrimen.data.cells import Cells
from discrimen.data.coded import MISSING, Coded
from discrimen.data.labels import find_labels
from discrimen.errors import RowError, listing
from discrimen.io.tables import Batch, Table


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

    def held_out(self, path: str, target: str, reading: Reading) -> tuple[Floats, Indices]:
        """The results for a file of labelled rows, and the position of each row's true class."""
        results, truths = [], []
        with (
            reading.open([path]) as table,
            self.read(table, labels=[table.find(target)], doing="Reading held-out rows") as batches,
        ):
            for batch, cells in batches:
                with batch.placed():
                    results.append(self.score(cells))
                    truths.append(self._positions(batch.labels[0]))
        if not results:
            raise table.refuse_empty()
        return np.concatenate(results), np.concatenate(truths)

    def _positions(self, labels: Coded) -> Indices:
        truth = labels.recode(find_labels(labels.levels, self.classes))
        if (truth == MISSING).any():
            row = int(truth.argmin())
            code = labels.codes[row]
            found = "no label" if code == MISSING else f"the label {listing([labels.levels[code]])}"
            raise RowError(
                row, f"has {found}, and the classes are {listing(self.classes)}. Correct or remove the row."
            )
        return truth
