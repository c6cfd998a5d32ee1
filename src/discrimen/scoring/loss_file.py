"""Loss tables from files."""

import math
import os
from collections.abc import Collection, Sequence
from typing import TypeAlias

from discrimen.bayes.loss import LossTable, names_actions, names_true_classes
from discrimen.bayes.loss_cells import CELL_FORMS, MARKED_NUMBER, has_letters
from discrimen.errors import InputError
from discrimen.rows.coded import MISSING
from discrimen.table.arrow_columns import Arrow, cell_texts, from_texts, is_number, to_floats
from discrimen.table.batches import Batch
from discrimen.table.fields import BadCell
from discrimen.table.files import open_table
from discrimen.table.levels import cell_text
from discrimen.table.numbers import CellStyle, UnclearCell, numeric_votes
from discrimen.table.output.choosing_writer import open_output
from discrimen.table.read_options import MAX_LOSS_CELLS, ReadOptions

LossCells: TypeAlias = dict[str, dict[str, float | str]]


def read_loss_cells(path: str | os.PathLike[str], options: ReadOptions | None = None) -> LossCells:
    """The loss of each action for each true class, in file order, whichever way round the file is."""
    rows: LossCells = {}
    with open_table(path, options) as table:
        corner, *columns = table.columns
        if not (names_actions(corner) or names_true_classes(corner)):
            raise InputError(
                f"{table.name}: the corner cell of a loss table must say what its rows are. Write 'action' "
                "if rows are actions and columns are true classes, or 'true' if rows are true classes and "
                "columns are actions."
            )
        for batch in table.batches(labels=[corner], verbatim=columns):
            if (len(rows) + len(batch)) * max(len(columns), 1) > MAX_LOSS_CELLS:
                raise InputError(
                    f"{table.name} is past the limit of {MAX_LOSS_CELLS:,} losses. Is it a loss table?"
                )
            levels, codes = batch.labels[0]
            losses = {
                column: _read_column(cells, table.style, batch, column)
                for column, cells in zip(columns, batch.verbatim, strict=True)
            }
            for row, code in enumerate(codes):
                if code == MISSING:
                    raise InputError(
                        f"{batch.place(row)}, column {corner!r}: the row has no name. Give it one."
                    )
                if (name := str(levels[code])) in rows:
                    raise InputError(f"{batch.place(row)}: {name!r} has a second row. Keep only one.")
                rows[name] = {column: cells[row] for column, cells in losses.items()}
    if not rows or not columns:
        raise InputError(f"{table.name} holds no losses. Give one for each action and true class.")
    if names_true_classes(corner):
        return {action: {label: losses[action] for label, losses in rows.items()} for action in columns}
    return rows


def write_loss(path: str, loss: LossTable) -> None:
    """For a table of plain numbers."""
    with open_output(path, ["action", *map(cell_text, loss.classes.tolist())]) as writer:
        writer.write([loss.actions.astype(object), *loss.matrix.T.copy()])


def _read_column(cells: Arrow, style: CellStyle, batch: Batch, column: str) -> list[float | str]:
    """Numbers, and sums that name columns. The numbers in both are written in the file's own `style`."""

    def numbers_in(texts: list[str], row: int | None = None) -> list[float]:
        try:
            return style.parse(from_texts(texts)).tolist()
        except BadCell as bad:
            no_loss = (f"{texts[bad.index]!r} is no loss. {CELL_FORMS}",)
            advice = bad.complaint if isinstance(bad, UnclearCell) else no_loss
            place = batch.place(bad.index if row is None else row)
            raise InputError(f"{place}, column {column!r}: ", *advice) from None

    def with_decimal_points(text: str, row: int) -> str:
        return MARKED_NUMBER.sub(lambda number: repr(numbers_in([number[0]], row)[0]), text)

    losses: list[float | str]
    if is_number(cells.type):
        losses = to_floats(cells).tolist()
    else:
        texts = cell_texts(cells)
        is_sum = (numeric_votes(from_texts(texts)) < 0) & [has_letters(text) for text in texts]
        losses = [*numbers_in(["0" if skip else text for text, skip in zip(texts, is_sum, strict=True)])]
        for row in is_sum.nonzero()[0].tolist():
            losses[row] = with_decimal_points(texts[row], row)
    for row, loss in enumerate(losses):
        if not isinstance(loss, str) and not math.isfinite(loss):
            raise InputError(
                f"{batch.place(row)}, column {column!r}: the loss is missing or infinite. "
                "Write 0 for no loss, and a large number to rule an action out."
            )
    return losses


def respelled(cells: LossCells, classes: Sequence[str]) -> LossCells:
    """With a class that the file has in another letter case spelled as in `classes`."""
    labels = spelled_as(next(iter(cells.values())), classes)
    return {action: dict(zip(labels, losses.values(), strict=True)) for action, losses in cells.items()}


def spelled_as(labels: Collection[str], known: Sequence[str]) -> list[str]:
    """Letter case is overlooked only if it tells no two labels apart, as it does hid and hId."""
    spelling = {label.casefold(): label for label in known}
    if len(spelling) < len(known) or len({label.casefold() for label in labels}) < len(labels):
        return list(labels)
    return [spelling.get(label.casefold(), label) for label in labels]
