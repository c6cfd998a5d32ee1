"""Loss tables: what each action costs under each true class."""

import copy
import re
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from discrimen.bayes.loss_cells import IsColumn, columns_of, read_amounts, read_cell, write_cell
from discrimen.errors import InputError, counted, listing
from discrimen.rows.arrays import Floats, Labels, as_floats
from discrimen.rows.coded import MISSING
from discrimen.rows.labels import find_labels, label_array, match_labels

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
        A frame with the classes on both axes must name an axis, unless it is symmetric.
        A loss is a number, a column of the data, or a sum of their multiples: ``"20 - 0.15*amount"``.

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
                raise InputError(
                    f"The loss table has one {what} twice among {listing(labels)}. Name each once."
                )
        self.actions = label_array(actions)
        self.classes = label_array(classes)
        self._cells = cells
        self._parse(None)

    def _parse(self, is_column: IsColumn | None) -> None:
        self._sums = [[read_cell(cell, is_column) for cell in row] for row in self._cells]
        terms = [
            (action, true_class, term)
            for action, row in enumerate(self._sums)
            for true_class, cell in enumerate(row)
            for term in cell
        ]
        multiples = _read_losses([[term.multiple for *_, term in terms]])[0]
        self.amounts = tuple(dict.fromkeys(term.column for *_, term in terms if term.column))

        # The constants come first along the last axis, and then the multiples of each amount.
        position = {name: at for at, name in enumerate(("", *self.amounts))}
        self._coefficients = np.zeros((len(self.actions), len(self.classes), len(position)))
        depends_on_row = np.zeros(self._coefficients.shape[:2], bool)
        for (action, true_class, term), multiple in zip(terms, multiples, strict=True):
            self._coefficients[action, true_class, position[term.column]] += multiple
            depends_on_row[action, true_class] |= bool(term.column)
        self.matrix = np.where(depends_on_row, np.nan, self._coefficients[..., 0])
        self.matrix.flags.writeable = False

    def __repr__(self) -> str:
        return f"LossTable({self._data()})"

    def _data(self) -> dict[Any, dict[Any, float | str]]:
        rows = [dict(zip(self.classes.tolist(), map(write_cell, row), strict=True)) for row in self._sums]
        return dict(zip(self.actions.tolist(), rows, strict=True))


Loss: TypeAlias = LossTable | Mapping[Any, Mapping[Any, float | str]] | ArrayLike


class LossTerms(NamedTuple):
    """A loss table as numbers: loss[a, k] = constants[a, k] + Σ_j multiples[a, k, j]·amount_j."""

    actions: Labels
    amounts: tuple[str, ...]
    constants: Floats  # (n_actions, n_classes)
    multiples: Floats  # (n_actions, n_classes, n_amounts)

    def losses(self, amounts: Floats) -> Floats:
        """For amounts of shape (n_rows, n_amounts): one table for each row, or for all if none is named."""
        if not self.amounts:
            return self.constants
        return np.einsum("rj,akj->rak", amounts, self.multiples) + self.constants


def for_columns(table: LossTable, is_column: IsColumn) -> LossTable:
    """The table as it reads beside data with these columns, which settle what ``loan-fee`` means."""
    if not table.amounts:
        return table
    settled = copy.copy(table)
    settled._parse(is_column)
    return settled


def loss_terms(loss: Loss | None, classes: Labels, columns: Collection[Any] = ()) -> LossTerms:
    """A model's loss, in the order of its classes. Without one, every error costs 1.

    Any `columns` that are known to exist settle whether ``loan-fee`` is one column or two.
    """
    table = as_table(loss)
    if table is None:
        matrix = 1 - np.eye(len(classes)) if loss is None else loss
        actions, constants = align_loss(matrix, len(classes), classes, square_means_classes=True)
        return LossTerms(actions, (), constants, np.empty((*constants.shape, 0)))
    if columns:
        table = for_columns(table, columns.__contains__)
    coefficients = table._coefficients[:, match_labels(classes, table.classes, "the loss table")]
    return LossTerms(table.actions, table.amounts, coefficients[..., 0], coefficients[..., 1:])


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
        actions = table.actions
        losses = _losses_of_rows(table, order, data)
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


def _losses_of_rows(table: LossTable, classes: Labels, data: Any) -> Floats:
    if not table.amounts:
        return loss_terms(table, classes).constants
    terms = loss_terms(table, classes, columns_of(data))
    return terms.losses(read_amounts(data, terms.amounts))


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
    allowed_ndims = (2, 3) if by_row else (2,)
    if losses.ndim not in allowed_ndims or not all(losses.shape[-2:]):
        forms = "a table of actions × true classes"
        if by_row:
            forms += ", or one for each row"
        raise InputError(f"The losses have shape {losses.shape}. Give {forms}.")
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
    """The actions, the classes and the cells, whichever way round the frame is."""
    columns = list(frame.columns)
    if columns and _heads_rows(frame, columns[0]):
        row_axis = columns.pop(0)
        rows = list(frame[row_axis])
        cells = frame[columns].to_numpy()
    elif hasattr(frame, "index"):
        row_axis = frame.index.name
        rows = list(frame.index)
        cells = frame.to_numpy()
    else:
        raise InputError(
            "Call the loss table's first column 'action' if its rows are actions, "
            "or 'true' if they are true classes."
        )
    column_axis = getattr(frame.columns, "name", None)
    if names_true_classes(row_axis) or (names_actions(column_axis) and not names_actions(row_axis)):
        return columns, rows, cells.T.tolist()
    if not (names_actions(row_axis) or names_true_classes(column_axis)):
        _refuse_if_ambiguous(rows, columns, cells)
    return rows, columns, cells.tolist()


def _refuse_if_ambiguous(rows: list[Any], columns: list[Any], cells: Any) -> None:
    """Books print a table with the classes on both axes either way round."""
    positions = find_labels(columns, rows)
    if len(rows) != len(columns) or MISSING in positions:
        return
    in_order = cells[positions]
    if (in_order != in_order.T).any():
        raise InputError(
            f"The loss table has {listing(columns)} on both axes, so its rows may be actions or true "
            "classes. Name its index: frame.rename_axis('action') if the rows are actions, or "
            "frame.rename_axis('true') if they are true classes."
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
