"""Finding a file's training rows again, for their names and for the columns that the losses name."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np

from discrimen.analysis.evaluation.scored_rows import losses_of_rows
from discrimen.bayes.loss import LossTable
from discrimen.data.arrays import Floats, Indices, Labels
from discrimen.data.coded import MISSING
from discrimen.data.features import Features
from discrimen.errors import InputError, RowError
from discrimen.io.rows.layout import Layout
from discrimen.io.tables import Batch, Table


@dataclass(frozen=True)
class TableRows:
    """Positions count the training rows, and so skip those that the layout left out."""

    table: Table
    layout: Layout
    loss: LossTable | None
    classes: Labels
    identifier: str | None
    only_file: str  # which need not be named, or "" if there are several

    def names_at(self, positions: Indices) -> list[str]:
        """By the identifier, and where there is none by file and line."""
        names = np.empty(len(positions), dtype=object)
        for batch, wanted, rows in self._read(positions, labels=[self.identifier or self.layout.target]):
            levels, codes = batch.labels[0]
            names[wanted] = [
                str(levels[codes[row]])
                if self.identifier and codes[row] != MISSING
                else batch.place(row).removeprefix(f"{self.only_file}, ")
                for row in rows
            ]
        return list(names)

    def losses_at(self, positions: Indices) -> tuple[Labels, Floats] | None:
        names = self.loss.amounts if self.loss else ()
        amounts = np.empty((len(positions), len(names)))
        for batch, wanted, rows in (
            self._read(positions, numeric=[*map(self.table.find, names)]) if names else ()
        ):
            amounts[wanted] = batch.numbers[rows]
        data = dict(zip(names, amounts.T, strict=True))
        try:
            return losses_of_rows(self.loss, self.classes, data, len(positions))
        except RowError as error:
            (place,) = replace(self, identifier=None, only_file="").names_at(positions[[error.row]])
            raise InputError(f"{place} ", *error.problem) from None

    def _read(
        self, positions: Indices, numeric: Sequence[str] = (), labels: Sequence[str] = ()
    ) -> Iterator[tuple[Batch, Indices, Indices]]:
        """Batches of some columns, each with which of the positions it holds and in which of its rows."""
        places, start = self._among_all_rows(positions), 0
        stand_ins = Features(0, below_limit=self.layout.features.below_limit)
        with closing(self.table.batches(numeric, labels=labels, features=stand_ins)) as batches:
            for batch in batches:
                wanted = np.flatnonzero((start <= places) & (places < start + len(batch)))
                yield batch, wanted, places[wanted] - start
                start += len(batch)

    def _among_all_rows(self, positions: Indices) -> Indices:
        places, n_read, n_kept = np.empty_like(positions), 0, 0
        with closing(self.layout.batches(self.table)) as batches:
            for batch in batches:
                kept = np.flatnonzero(self.layout.is_usable(self.layout.rows(batch)))
                wanted = (n_kept <= positions) & (positions < n_kept + len(kept))
                places[wanted] = n_read + kept[positions[wanted] - n_kept]
                n_read, n_kept = n_read + len(batch), n_kept + len(kept)
        return places
