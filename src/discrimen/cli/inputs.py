"""What a model is applied to: the rows of a table, and a loss table."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from discrimen.bayes.loss import LossTable
from discrimen.cli.options import Reading
from discrimen.cli.progress import progress
from discrimen.errors import InputError, RowError, listing, warn
from discrimen.gaussian.features import Cells, Features, unseen_message
from discrimen.io.tables import Batch, ReadOptions, Table, read_loss_cells

_MOST_UNSEEN = 1000  # Past this many, more levels would only cost memory.


def read_loss(path: str, reading: Reading, classes: Iterable[object] = ()) -> LossTable:
    """The data's flags describe its layout, not this file's. Only the encoding is shared."""
    return LossTable(read_loss_cells(path, ReadOptions(reading.encoding), [str(label) for label in classes]))


@contextmanager
def placed(batch: Batch) -> Iterator[None]:
    """Name the file and line of a row that cannot be used."""
    try:
        yield
    except RowError as error:
        raise InputError(f"{batch.place(error.row)} {error.problem}") from None


@contextmanager
def read_cells(
    table: Table,
    features: Features,
    *,
    labels: Sequence[str] = (),
    keep: Sequence[str] = (),
    doing: str = "Predicting",
) -> Iterator[Iterator[tuple[Batch, Cells]]]:
    """Each batch, with its input to the model. Unseen levels get one warning when the block ends."""
    unseen: set[tuple[str, str]] = set()

    def with_cells(batch: Batch) -> tuple[Batch, Cells]:
        cells = Cells(batch.numbers, tuple(batch.categories))
        if len(unseen) < _MOST_UNSEEN:
            unseen.update(features.unseen_levels(cells))
        return batch, cells

    numeric = _numeric_columns(table, features, {*labels, *keep})
    with progress(table.batches(numeric, features.categorical, labels, keep), doing) as batches:
        yield map(with_cells, batches)
    if unseen:
        warn(unseen_message(unseen))


def _numeric_columns(table: Table, features: Features, others: set[str]) -> Sequence[str]:
    if features.numeric is not None or set(features.names) <= set(table.columns):
        return features.names
    columns = [name for name in table.columns if name not in others]
    if len(columns) != features.n_numeric:
        raise InputError(
            f"The model was fitted on {features.n_numeric} columns without names, and {table.name} has "
            f"{listing(columns)}. Give just those columns in their order, "
            f"or name them {listing(features.names, 3)}."
        )
    warn(f"The model was fitted without column names, so these are taken in order: {listing(columns)}.")
    return columns
