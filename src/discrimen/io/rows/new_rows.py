"""From a table to the cells that a model scores."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, compress

import numpy as np

from discrimen.data.cells import Cells
from discrimen.data.coded import MISSING
from discrimen.data.features import Features, unseen_message
from discrimen.errors import InputError, listing, warn
from discrimen.io.tables import Batch, Table

_MOST_UNSEEN = 1000  # Past this many, more levels would only cost memory.


@contextmanager
def read_cells(
    table: Table,
    features: Features,
    *,
    labels: Sequence[str] = (),
    keep: Sequence[str] = (),
    amounts: Sequence[str] = (),
    doing: str = "Predicting",
    rows: int | None = None,
) -> Iterator[Iterator[tuple[Batch, Cells]]]:
    """Each batch, with its input to the model. Warnings about the whole table come at the end.

    `amounts` are further numeric columns, which come last in `batch.numbers`.
    """
    numeric = numeric_columns(table, features, {*labels, *keep, *amounts})
    unseen: set[tuple[str, str]] = set()
    empty: set[str] | None = None
    n_read = 0

    def with_cells(batch: Batch) -> tuple[Batch, Cells]:
        nonlocal empty, n_read
        n_read += len(batch)
        numbers = batch.numbers[:, : len(numeric)]
        cells = Cells(numbers, tuple(batch.categories), job_rows=round(n_read / max(batch.done, 1e-6)))
        if len(unseen) < _MOST_UNSEEN:
            unseen.update(features.unseen_levels(cells))
        if empty is None or empty:
            found = _empty_columns([*numeric, *features.categorical], cells)
            empty = found if empty is None else empty & found
        return batch, cells

    as_feature = (
        {table.find(name): name for name in numeric if name not in features.unused} if amounts else {}
    )
    amounts = [as_feature.get(table.find(name), name) for name in amounts]
    unread = table.batches(
        [*numeric, *amounts], features.categorical, labels, keep, features=features, rows=rows
    )
    with table.watch(unread, doing) as batches:
        yield map(with_cells, batches)
    if unseen:
        warn(unseen_message(unseen))
    if empty := (empty or set()).difference(features.unused):
        warn(f"No row has a value in {listing(sorted(empty))}, so the model did without.")


def _empty_columns(names: Sequence[str], cells: Cells) -> set[str]:
    categories = ((column.codes == MISSING).all() for column in cells.categories)
    return set(compress(names, chain(np.ravel(np.isnan(cells.numbers).all(axis=0)), categories)))


def numeric_columns(table: Table, features: Features, others: set[str]) -> Sequence[str]:
    if features.numeric is not None or set(features.names) <= set(table.columns):
        return features.names
    columns = [name for name in table.columns if name not in others]
    if len(columns) != features.width:
        raise InputError(
            f"The model was fitted on {features.width} columns without names, and {table.name} has "
            f"{listing(columns)}. Give just those columns in their order, "
            f"or name them {listing(features.names, 3)}."
        )
    columns = [columns[j] for j in features.positions]
    warn(f"The model was fitted without column names, so these are taken in order: {listing(columns)}.")
    return columns
