"""The rows of a report, in memory or in files: how to fit them, and how to find one of them again."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from discrimen.analysis.evaluation.scored_rows import RowLosses
from discrimen.bayes.loss import Loss, LossTable
from discrimen.classifier.classifier import Classifier
from discrimen.errors import InputError, Message, RowError, warn
from discrimen.rows.arrays import Indices, Labels
from discrimen.rows.coded import MISSING
from discrimen.rows.rows import Rows, Source, read_weights
from discrimen.scoring.policy import find_amounts, loss_for_table
from discrimen.specification import Specification
from discrimen.table.batches import Batch
from discrimen.table.files import Table
from discrimen.table.inputs import read_optional_labels, read_table, with_groups_and_time
from discrimen.table.layout import Layout, Roles
from discrimen.table.schema import Schema
from discrimen.table.spelling import refuse_misspelt_labels, warn_about_spelling
from discrimen.table.training import Training


class TrainingTable(Protocol):
    """A *position* counts the rows of the source, and so skips those that were left out."""

    name: str
    target: str
    features: Schema
    source: Source  # It delivers its chunks in order.

    def fit(self, specification: Specification) -> Classifier:
        """To all of the source. Its notes end with the rows that were left out."""

    def names_at(self, positions: Indices) -> list[str]:
        """What a reader calls those rows."""

    def losses_at(self, positions: Indices, classes: Labels) -> RowLosses | None: ...

    def spell(self, message: Message) -> str:
        """With its options as this user would type them."""


class InMemory:
    """The arguments are those of `report`."""

    def __init__(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None,
        groups: ArrayLike | None,
        time: ArrayLike | None,
        ids: ArrayLike | None,
        loss: Loss | None,
        data: Any,
        complete_only: bool,
    ) -> None:
        cells, features = read_table(X)
        self._n_rows = len(cells.numbers)
        if not features.n_columns:
            raise InputError("X has no columns. Give a table of rows × features.")
        if ids is not None and np.shape(ids) != (self._n_rows,):
            raise InputError(f"ids has shape {np.shape(ids)}. Give a name for each of {self._n_rows:,} rows.")
        self._ids = None if ids is None else np.asarray(ids)
        self._loss = loss
        self._data = X if data is None else data

        self.name = "a table"
        self.target = str(getattr(y, "name", None) or "the class")
        self.features = features.with_names().with_target(y)
        weights = read_weights(sample_weight, self._n_rows)
        rows = with_groups_and_time(
            Rows(cells.numbers, read_optional_labels(y), weights, cells.categories), groups, time
        )
        layout = Layout(self.target, self.features, None, None, complete_only)
        self.source: Source
        self.source, self._left_out = layout.usable(rows)
        refuse_misspelt_labels(self._left_out.kept + self._left_out.incomplete, self.features)
        self._kept = np.flatnonzero(layout.is_usable(rows))

    def fit(self, specification: Specification) -> Classifier:
        if self._left_out.lost_classes:
            warn(*self._left_out.lost_classes)
        classifier = specification.fit(self.source, self.features)
        warn_about_spelling(classifier.classes, classifier.features)
        return self._left_out.counted_in(classifier)

    def names_at(self, positions: Indices) -> list[str]:
        rows = self._kept[positions]
        return (
            [f"row {row}" for row in rows] if self._ids is None else [str(name) for name in self._ids[rows]]
        )

    def losses_at(self, positions: Indices, classes: Labels) -> RowLosses | None:
        losses = RowLosses.of(self._loss, classes, self._data, self._n_rows)
        return None if losses is None else losses.take(self._kept[positions])

    def spell(self, message: Message) -> str:
        return str(message)


class InFiles:
    """The `table` must stay open. The `identifier` is a column that names the rows."""

    def __init__(
        self,
        table: Table,
        paths: Sequence[str],
        roles: Roles,
        identifier: str | None,
        loss_for: Callable[[Labels], LossTable | None],
        complete_only: bool,
    ) -> None:
        if identifier is not None:
            roles = roles._replace(ignored=[*roles.ignored, identifier])
        self._table = table
        self._paths = paths
        self._identifier = identifier
        self._loss_for = loss_for
        self._training = Training(table, roles, complete_only=complete_only, in_order=True)

        self.name = Path(table.name).name
        if len(paths) > 1:
            self.name += f" and {len(paths) - 1} more"
        self.target = self._training.layout.target
        self.features = self._training.features
        self.source = self._training.source

    def fit(self, specification: Specification) -> Classifier:
        return self._training.fit(specification.fit)

    def names_at(self, positions: Indices) -> list[str]:
        """By the identifier, and where there is none by line. A single file need not be named."""
        names = self._places(positions)
        if len(self._paths) == 1:
            names = [name.removeprefix(f"{self._paths[0]}, ") for name in names]
        if self._identifier is not None:
            for batch, wanted, rows in self._read(positions, labels=[self._identifier]):
                levels, codes = batch.labels[0]
                for at, code in zip(wanted, codes[rows], strict=True):
                    if code != MISSING:
                        names[at] = str(levels[code])
        return names

    def losses_at(self, positions: Indices, classes: Labels) -> RowLosses | None:
        loss = self._loss_for(classes)
        if loss is None:
            return None
        loss = loss_for_table(loss, self._table)
        amounts = np.empty((len(positions), len(loss.amounts)))
        if loss.amounts:
            for batch, wanted, rows in self._read(positions, numeric=find_amounts(self._table, loss)):
                amounts[wanted] = batch.numbers[rows]
        try:
            return RowLosses.of(
                loss, classes, dict(zip(loss.amounts, amounts.T, strict=True)), len(positions)
            )
        except RowError as error:
            (place,) = self._places(positions[[error.row]])
            raise InputError(f"{place} ", *error.problem) from None

    def spell(self, message: Message) -> str:
        return message.in_flags()

    def _places(self, positions: Indices) -> list[str]:
        places = [""] * len(positions)
        for batch, wanted, rows in self._read(positions, labels=[self.target]):
            for at, row in zip(wanted, rows, strict=True):
                places[at] = batch.place(row)
        return places

    def _read(
        self, positions: Indices, numeric: Sequence[str] = (), labels: Sequence[str] = ()
    ) -> Iterator[tuple[Batch, Indices, Indices]]:
        """Batches of some columns, each with which of the positions it holds and in which of its rows."""
        file_rows = self._among_all_rows(positions)
        start = 0
        with closing(self._table.batches(numeric, labels=labels)) as batches:
            for batch in batches:
                wanted = np.flatnonzero((start <= file_rows) & (file_rows < start + len(batch)))
                yield batch, wanted, file_rows[wanted] - start
                start += len(batch)

    def _among_all_rows(self, positions: Indices) -> Indices:
        layout = self._training.layout
        file_rows = np.empty_like(positions)
        n_read = 0
        n_kept = 0
        with closing(layout.batches(self._table)) as batches:
            for batch in batches:
                kept = np.flatnonzero(layout.is_usable(layout.rows(batch)))
                is_here = (n_kept <= positions) & (positions < n_kept + len(kept))
                file_rows[is_here] = n_read + kept[positions[is_here] - n_kept]
                n_read += len(batch)
                n_kept += len(kept)
        return file_rows
