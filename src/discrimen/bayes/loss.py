"""Loss tables: what each action costs under each true class."""

import re
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from discrimen.bayes.amounts import read_amounts, read_cell
from discrimen.data.arrays import Floats, Indices, Labels, as_floats
from discrimen.data.coded import MISSING
from discrimen.data.labels import label_array, match_labels
from discrimen.errors import InputError, counted, listing

_ACTION = re.compile(r"actions?")
_TRUE_CLASS = re.compile(
    r"(y )?(true|truth|ground truth|gold standard|actuals?|observed|reference|real|reality)"
    r"( (class|label|state|outcome|value|condition|y)(e?s)?)?"
)


class LossTable:
    """The cost of each action (rows) under each true class (columns).

    There may be more actions than classes: "refer to a person" is one more row.

    Parameters
    ----------
    losses : mapping or data frame
        ``{action: {true class: loss}}``, or a data frame with one column per class and the actions in
        its index or in a first column called ``action``. An index or first column called ``true``,
        ``truth``, ``actual`` or the like says that the frame is the transpose, as MATLAB's ``Cost`` is.
        A loss is a number, the name of a column of the data, or a multiple of one: ``"0.6*amount"``.

    Attributes
    ----------
    actions : ndarray of shape (n_actions,)
    classes : ndarray of shape (n_classes,)
    matrix : ndarray of shape (n_actions, n_classes)
        NaN where the loss depends on the row.
    amounts : tuple of str
        The columns of the data that the losses name.

    Examples
    --------
    >>> LossTable({"treat": {"ill": 0, "well": 1}, "wait": {"ill": 20, "well": 0}}).matrix.tolist()
    [[0.0, 1.0], [20.0, 0.0]]
    """

    actions: Labels
    classes: Labels
    matrix: Floats
    amounts: tuple[str, ...]

    def __init__(self, losses: Any) -> None:
        if isinstance(losses, Mapping):
            actions, classes, cells = _from_mapping(losses)
        elif hasattr(losses, "columns"):
            actions, classes, cells = _from_frame(losses)
        else:
            raise InputError(
                "A LossTable needs labels: give {action: {true class: loss}} or a data frame. "
                "A bare matrix can go straight to decide."
            )
        for what, labels in (("action", actions), ("class", classes)):
            if len(set(labels)) < len(labels):
                raise InputError(f"The loss table repeats a {what} among {listing(labels)}. Name each once.")
        self.actions, self.classes = label_array(actions), label_array(classes)

        terms = [[read_cell(cell) for cell in row] for row in cells]
        self._multiples = _read_losses([[multiple for multiple, _ in row] for row in terms])
        self.amounts = tuple(dict.fromkeys(name for row in terms for _, name in row if name))
        position = {name: at for at, name in enumerate(self.amounts)}
        self._amount_at = np.array([[position.get(name, MISSING) for _, name in row] for row in terms])
        self.matrix = np.where(self._amount_at == MISSING, self._multiples, np.nan)
        self.matrix.flags.writeable = False

    def __repr__(self) -> str:
        return f"LossTable({self._data()})"

    def _data(self) -> dict[Any, dict[Any, float | str]]:
        cells = self._multiples.astype(object)
        for at, name in enumerate(self.amounts):
            cells[self._amount_at == at] = [f"{multiple}*{name}" for multiple in cells[self._amount_at == at]]
        rows = [dict(zip(self.classes.tolist(), row, strict=True)) for row in cells.tolist()]
        return dict(zip(self.actions.tolist(), rows, strict=True))

    def _terms(self, classes: Labels) -> tuple[Floats, Indices]:
        """By action and class: a number, and which of the `amounts` it multiplies, or ``MISSING``."""
        order = match_labels(classes, self.classes, "the loss table")
        return self._multiples[:, order], self._amount_at[:, order]

    def _losses(self, classes: Labels, data: Any) -> Floats:
        multiples, amount_at = self._terms(classes)
        if not self.amounts:
            return multiples
        amounts = list(read_amounts(data, self.amounts).values())
        # The last column, where MISSING points, leaves plain numbers as they are.
        losses: Floats = np.column_stack([*amounts, np.ones(len(amounts[0]))])[:, amount_at]
        losses *= multiples
        return losses


Loss: TypeAlias = LossTable | Mapping[Any, Mapping[Any, float | str]] | ArrayLike


def as_table(loss: Loss | None) -> LossTable | None:
    """The loss as a table, or None if it has no labels."""
    if isinstance(loss, LossTable):
        return loss
    return LossTable(loss) if isinstance(loss, Mapping) or hasattr(loss, "columns") else None


def align_loss(
    loss: Loss,
    n_classes: int,
    classes: Labels | None,
    *,
    square_means_classes: bool = False,
    data: Any = None,
    n_rows: int | None = None,
) -> tuple[Labels, Floats]:
    """The actions, and the losses with their last axis in the order of `classes`.

    The losses are actions × classes, or rows × actions × classes if they depend on the row. Only a caller
    that gives `n_rows` gets the latter, for which `data` holds the columns that a table names.
    """
    table = as_table(loss)
    if n_rows is None and table is not None and table.amounts:
        raise InputError(
            f"The loss table names {listing(table.amounts)}, but there are no rows to read that from here. "
            "Give a number for each loss."
        )
    if table is not None:
        order = _unnamed_order(table) if classes is None else classes
        actions, losses = table.actions, table._losses(order, data)
    else:
        losses = _read_losses(loss, by_row=n_rows is not None)
        named = square_means_classes and classes is not None and losses.shape[-2] == n_classes
        actions = np.asarray(classes) if named else np.arange(losses.shape[-2])
    if losses.shape[-1] != n_classes:
        raise InputError(
            f"The loss table has {losses.shape[-1]} columns for {n_classes} classes. "
            "Put actions in rows and one true class in each column."
        )
    if losses.ndim == 3 and len(losses) != n_rows:
        raise InputError(
            f"There are losses for {counted(len(losses), 'row')} and probabilities for {n_rows:,}. "
            "Give both for the same rows, in the same order."
        )
    return actions, losses


def names_actions(corner: object) -> bool:
    return bool(_ACTION.fullmatch(_row_heading(corner)))


def names_true_classes(corner: object) -> bool:
    return bool(_TRUE_CLASS.fullmatch(_row_heading(corner)))


def _row_heading(corner: object) -> str:
    r"""The plain words of a corner cell such as "True_class", "trueLabel" or "actual \ predicted"."""
    heading = re.split(r"[\\/]", str(corner))[0]
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading))).lower()


def _unnamed_order(table: LossTable) -> Labels:
    """Unnamed columns might follow the table's order or the sorted one, so the two must agree."""
    if table.classes.dtype.kind == "O" or (table.classes[:-1] > table.classes[1:]).any():
        raise InputError(
            f"The loss table names its classes ({listing(table.classes)}) but the probabilities do not. "
            "Pass classes= with the class of each column."
        )
    return table.classes


def _read_losses(cells: Any, by_row: bool = False) -> Floats:
    losses = as_floats(cells, "The losses")
    if losses.ndim not in (2, 2 + by_row) or not all(losses.shape[-2:]):
        raise InputError(
            f"The losses have shape {losses.shape}. Give a table of actions × true classes"
            f"{', or one for each row' * by_row}."
        )
    if not np.isfinite(losses).all():
        raise InputError("A loss is missing or infinite. Give a finite number for each action and class.")
    return losses


def _from_mapping(losses: Mapping[Any, Any]) -> tuple[list[Any], list[Any], list[list[Any]]]:
    if not losses or not all(isinstance(row, Mapping) for row in losses.values()):
        raise InputError("A loss table must have the form {action: {true class: loss}}.")
    classes = list(next(iter(losses.values())))
    cells = []
    for action, row in losses.items():
        values = list(row.values())
        cells.append([values[i] for i in match_labels(classes, list(row), f"the losses of {action!r}")])
    return list(losses), classes, cells


def _from_frame(frame: Any) -> tuple[list[Any], list[Any], list[list[Any]]]:
    columns = list(frame.columns)
    if columns and _heads_rows(frame, columns[0]):
        corner = columns.pop(0)
        rows, cells = list(frame[corner]), frame[columns].to_numpy()
    elif hasattr(frame, "index"):
        corner, rows, cells = frame.index.name, list(frame.index), frame.to_numpy()
    else:
        raise InputError(
            "Call the loss table's first column 'action' if its rows are actions, "
            "or 'true' if they are true classes."
        )
    return (
        (columns, rows, cells.T.tolist()) if names_true_classes(corner) else (rows, columns, cells.tolist())
    )


def _heads_rows(frame: Any, first: object) -> bool:
    """Whether the first column names the rows, where no index does. A class may be "real" or "True" too."""
    is_text = all(isinstance(cell, str) for cell in frame[first])
    if first == "action" or (first == "true" and is_text):
        return True
    if hasattr(frame, "index") and (frame.index.name is not None or frame.index.dtype.kind != "i"):
        return False
    if str(first).lower() in ("real", "true") and not is_text:
        return first == "true" and "false" not in frame.columns
    return names_actions(first) or names_true_classes(first)
