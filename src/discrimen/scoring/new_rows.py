"""From a table to the cells that a model scores."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from discrimen.classifier.classifier import Classifier
from discrimen.classifier.surprises import Surprises
from discrimen.errors import InputError, listing, warn
from discrimen.rows.cells import Cells
from discrimen.table.batches import Batch
from discrimen.table.files import Table
from discrimen.table.schema import Schema, unseen_message

_MOST_UNSEEN = 1000  # Past this many, more levels would only cost memory.


@contextmanager
def read_cells(
    table: Table,
    classifier: Classifier,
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
    features = classifier.features
    surprises = Surprises(classifier)
    numeric = numeric_columns(table, features, {*labels, *keep, *amounts})
    table.expect_classes(classifier.classes)
    unseen: set[tuple[str, str]] = set()

    def with_cells(batch: Batch) -> tuple[Batch, Cells]:
        numbers = batch.numbers[:, : len(numeric)]
        cells = Cells(numbers, tuple(batch.categories))
        if len(unseen) < _MOST_UNSEEN:
            unseen.update(features.unseen_levels(cells))
        cells = features.hide_unknown(cells)
        surprises.see(cells, batch.place)
        return batch, cells

    # An amount that is also a feature takes the model's name for it, so that both are read alike.
    feature_of_column: dict[str, str] = {}
    if amounts:
        feature_of_column = {table.find(name): name for name in numeric if name not in features.unused}
    amounts = [feature_of_column.get(table.find(name), name) for name in amounts]
    unread = table.batches(
        [*numeric, *amounts], features.categorical, labels, keep, features=features, rows=rows
    )
    with table.watch(unread, doing) as batches:
        yield map(with_cells, batches)
    if unseen:
        warn(unseen_message(unseen))
    surprises.warn()


def numeric_columns(table: Table, features: Schema, others: set[str]) -> Sequence[str]:
    """The names under which to ask the table for the model's numeric features.

    A model without names takes x0, x1, … if the table has them, and else all columns but `others`, in order.
    """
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
