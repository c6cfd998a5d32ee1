"""Loss tables: what each action costs under each true class."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from discrimen.data.arrays import Floats, Labels, as_floats
from discrimen.data.labels import label_array, match_labels
from discrimen.errors import InputError, listing


class LossTable:
    """The cost of each action (rows) under each true class (columns).

    There may be more actions than classes: "refer to a person" is one more row.

    Parameters
    ----------
    losses : mapping or data frame
        ``{action: {true class: loss}}``, or a data frame with one column per class and the actions in
        its index or in a first column called ``action``. An index or first column called ``true``
        says that the frame is the transpose, as MATLAB's ``Cost`` is.

    Attributes
    ----------
    actions : ndarray of shape (n_actions,)
    classes : ndarray of shape (n_classes,)
    matrix : ndarray of shape (n_actions, n_classes)

    Examples
    --------
    >>> LossTable({"treat": {"ill": 0, "well": 1}, "wait": {"ill": 20, "well": 0}}).matrix.tolist()
    [[0.0, 1.0], [20.0, 0.0]]
    """

    actions: Labels
    classes: Labels
    matrix: Floats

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
        self.matrix = _read_matrix(cells)

    def __repr__(self) -> str:
        rows = [dict(zip(self.classes.tolist(), row, strict=True)) for row in self.matrix.tolist()]
        return f"LossTable({dict(zip(self.actions.tolist(), rows, strict=True))})"


Loss: TypeAlias = LossTable | Mapping[Any, Mapping[Any, float]] | ArrayLike


def align_loss(
    loss: Loss, n_classes: int, classes: Labels | None, *, square_means_classes: bool = False
) -> tuple[Labels, Floats]:
    """The actions, and the losses with their columns in the order of `classes`."""
    if isinstance(loss, LossTable | Mapping) or hasattr(loss, "columns"):
        table = loss if isinstance(loss, LossTable) else LossTable(loss)
        order = _unnamed_order(table) if classes is None else classes
        actions, matrix = table.actions, table.matrix[:, match_labels(order, table.classes, "the loss table")]
    else:
        matrix = _read_matrix(loss)
        named = square_means_classes and classes is not None and len(matrix) == n_classes
        actions = np.asarray(classes) if named else np.arange(len(matrix))
    if matrix.shape[1] != n_classes:
        raise InputError(
            f"The loss table has {matrix.shape[1]} columns for {n_classes} classes. "
            "Put actions in rows and one true class in each column."
        )
    return actions, matrix


def _unnamed_order(table: LossTable) -> Labels:
    """Unnamed columns might follow the table's order or the sorted one, so the two must agree."""
    if table.classes.dtype.kind == "O" or (table.classes[:-1] > table.classes[1:]).any():
        raise InputError(
            f"The loss table names its classes ({listing(table.classes)}) but the probabilities do not. "
            "Pass classes= with the class of each column."
        )
    return table.classes


def _read_matrix(cells: ArrayLike) -> Floats:
    matrix = as_floats(cells, "The losses").copy()
    if matrix.ndim != 2 or not matrix.size:
        raise InputError(f"The losses have shape {matrix.shape}. Give a table of actions × true classes.")
    if not np.isfinite(matrix).all():
        raise InputError("A loss is missing or infinite. Give a finite number for each action and class.")
    matrix.flags.writeable = False
    return matrix


def _from_mapping(losses: Mapping[Any, Any]) -> tuple[list[Any], list[Any], ArrayLike]:
    if not losses or not all(isinstance(row, Mapping) for row in losses.values()):
        raise InputError("A loss table must have the form {action: {true class: loss}}.")
    classes = list(next(iter(losses.values())))
    cells = []
    for action, row in losses.items():
        values = list(row.values())
        cells.append([values[i] for i in match_labels(classes, list(row), f"the losses of {action!r}")])
    return list(losses), classes, cells


def _from_frame(frame: Any) -> tuple[list[Any], list[Any], ArrayLike]:
    columns = list(frame.columns)
    if columns and columns[0] in ("action", "true"):
        corner = columns.pop(0)
        rows, cells = list(frame[corner]), frame[columns].to_numpy()
    elif hasattr(frame, "index"):
        corner, rows, cells = frame.index.name, list(frame.index), frame.to_numpy()
    else:
        raise InputError(
            "Call the loss table's first column 'action' if its rows are actions, "
            "or 'true' if they are true classes."
        )
    return (columns, rows, cells.T) if corner == "true" else (rows, columns, cells)
