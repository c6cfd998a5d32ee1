"""Loss tables from files."""

import math
import os
from collections.abc import Collection, Sequence

from discrimen.data.coded import MISSING
from discrimen.errors import InputError
from discrimen.io.tables.limits import MAX_LOSS_CELLS
from discrimen.io.tables.options import ReadOptions
from discrimen.io.tables.table import open_table


def read_loss_cells(
    path: str | os.PathLike[str], options: ReadOptions | None = None, classes: Sequence[str] = ()
) -> dict[str, dict[str, float]]:
    """The loss of each action for each true class, in file order, whichever way round the file is.

    A class that the file has in another letter case is spelled as in `classes`.
    """
    rows: dict[str, dict[str, float]] = {}
    with open_table(path, options) as table:
        corner, *columns = table.columns
        if corner.lower() not in ("action", "true"):
            raise InputError(
                f"{table.name}: the corner cell of a loss table must say what its rows are. Write 'action' "
                "if rows are actions and columns are true classes, or 'true' if rows are true classes and "
                "columns are actions."
            )
        for batch in table.batches(numeric=columns, labels=[corner]):
            if (len(rows) + len(batch)) * max(len(columns), 1) > MAX_LOSS_CELLS:
                raise InputError(
                    f"{table.name} is past the limit of {MAX_LOSS_CELLS:,} losses. Is it a loss table?"
                )
            levels, codes = batch.labels[0]
            for row, losses in enumerate(batch.numbers.tolist()):
                if codes[row] == MISSING:
                    raise InputError(
                        f"{batch.place(row)}, column {corner!r}: the row has no name. Give it one."
                    )
                if (name := str(levels[codes[row]])) in rows:
                    raise InputError(f"{batch.place(row)}: {name!r} has a second row. Keep only one.")
                rows[name] = dict(zip(columns, losses, strict=True))
                if gaps := [column for column, loss in rows[name].items() if math.isnan(loss)]:
                    raise InputError(
                        f"{batch.place(row)}, column {gaps[0]!r}: the loss is missing. Write 0 for no loss."
                    )
    if not rows or not columns:
        raise InputError(f"{table.name} holds no losses. Give one for each action and true class.")
    if corner.lower() == "true":
        rows = {action: {label: losses[action] for label, losses in rows.items()} for action in columns}
    labels = _respelled(next(iter(rows.values())), classes)
    return {action: dict(zip(labels, losses.values(), strict=True)) for action, losses in rows.items()}


def _respelled(labels: Collection[str], classes: Sequence[str]) -> list[str]:
    """Letter case is overlooked only if it tells no two labels apart, as it does hid and hId."""
    spelling = {label.casefold(): label for label in classes}
    if len(spelling) < len(classes) or len({label.casefold() for label in labels}) < len(labels):
        return list(labels)
    return [spelling.get(label.casefold(), label) for label in labels]
