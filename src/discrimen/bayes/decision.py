"""The action with the least expected loss."""

from collections.abc import Iterable, Iterator, Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from discrimen.bayes.capacity import Allocation, Capacity, allocate, read_capacity
from discrimen.bayes.loss import Loss, align_loss, as_table
from discrimen.bayes.probabilities import read_probabilities
from discrimen.data.arrays import EPSILON, Floats, Indices, Labels, Mask
from discrimen.data.labels import column_classes
from discrimen.results.display import MOST_ROWS, Result, TextTable, cut_short, number

# Risks within this share of the largest loss at stake differ by rounding alone.
TIE = 8 * EPSILON


class _Choice(NamedTuple):
    action: Labels
    risk: Floats
    risks: Floats


class Decision(_Choice, Result):
    """The best action for each row. It unpacks into `action`, `risk` and `risks`.

    `to_dict` gives the columns of a table: ``action``, ``risk``, and ``risk_<action>`` for each action.

    Attributes
    ----------
    action : ndarray of shape (n_rows,)
    risk : ndarray of shape (n_rows,)
        The expected loss of that action.
    risks : ndarray of shape (n_rows, n_actions)
        The expected loss of every action, in the loss table's order.
    actions : ndarray of shape (n_actions,)
    savings : mapping
        For each action with a capacity, how far one more place would lower the total expected loss.
    """

    actions: Labels | None = None
    savings: Mapping[Any, float] = MappingProxyType({})

    __str__ = Result.__repr__  # Its repr stays that of a tuple.

    def _data(self) -> dict[str, Any]:
        risks = self.risks.reshape(-1, self.risks.shape[-1]).T
        actions = range(len(risks)) if self.actions is None else self.actions
        of_each = {f"risk_{action}": column for action, column in zip(actions, risks, strict=True)}
        return {"action": np.ravel(self.action), "risk": np.ravel(self.risk), **of_each}

    def _tables(self) -> Iterator[TextTable]:
        columns = self._data()
        first = zip(*(column[:MOST_ROWS] for column in columns.values()), strict=True)
        yield TextTable(
            "Decisions",
            list(columns),
            [[str(action), *map(number, risks)] for action, *risks in first],
            "A risk is an expected loss." + cut_short(MOST_ROWS, np.size(self.risk), "first", "rows"),
        )


def least_risk(probabilities: Floats, losses: Floats, allowed: Mask | None = None) -> tuple[Indices, Floats]:
    """The position of the best allowed action, the first on a tie, and the risks of all actions."""
    risks = _expected(probabilities, losses)
    rounding = _expected(probabilities, TIE * np.abs(losses))
    open_risks = risks if allowed is None else np.where(allowed, risks, np.inf)
    tied = open_risks - rounding <= (open_risks + rounding).min(axis=-1, keepdims=True)
    return tied.argmax(axis=-1), risks


def _expected(probabilities: Floats, losses: Floats) -> Floats:
    if losses.ndim == 2:
        return probabilities @ losses.T
    by_row: Floats = np.einsum("rk,rak->ra", probabilities.reshape(-1, losses.shape[-1]), losses)
    return by_row.reshape(*probabilities.shape[:-1], losses.shape[1])


def best_within(
    probabilities: Floats, losses: Floats, places: Floats | None
) -> tuple[Indices, Floats, Allocation | None]:
    """As `least_risk`, but no action is taken more often than it has places."""
    best, risks = least_risk(probabilities, losses)
    if places is None:
        return best, risks, None
    allocation = allocate([(best.ravel(), risks.reshape(-1, len(places)))], places)
    allowed = allocation.allowed(slice(0, best.size)).reshape(risks.shape)
    return least_risk(probabilities, losses, allowed)[0], risks, allocation


def choose(
    probabilities: Floats, actions: Labels, losses: Floats, capacity: Capacity | None = None
) -> Decision:
    places = None if capacity is None else read_capacity(capacity, actions)
    best, risks, allocation = best_within(probabilities, losses, places)
    savings = {}
    if allocation is not None:
        savings = dict(zip(actions[allocation.limited].tolist(), allocation.savings.tolist(), strict=True))
    decision = Decision(actions[best], np.take_along_axis(risks, best[..., None], axis=-1)[..., 0][()], risks)
    decision.actions, decision.savings = actions, savings
    return decision


def decide(
    probabilities: ArrayLike,
    loss: Loss,
    classes: Iterable[Any] | None = None,
    *,
    data: Any = None,
    capacity: Capacity | None = None,
) -> Decision:
    """Choose for each row the action a that minimises Σ_k loss[a, k]·P(k | x).

    Parameters
    ----------
    probabilities : array-like of shape (n_rows, n_classes) or (n_classes,)
        Any classifier's posteriors. Rows that miss 1 by rounding alone are rescaled.
    loss : LossTable, mapping, data frame or array-like
        A labelled table is matched to the classes by label. A bare array has the shape (n_actions,
        n_classes) or (n_rows, n_actions, n_classes), and an action is then its position.
    classes : sequence of length n_classes, optional
        The class of each column. The default is a data frame's column names, which `posterior` passes on,
        or else the loss table's classes, which must then be in sorted order.
    data : data frame or mapping, optional
        The columns that the loss table names, as in ``"0.6*amount"``, with the rows in the same order.
    capacity : mapping, optional
        ``{action: the most rows it can take}``. The result has the least total expected loss of all that
        keep within the limits.

    Returns
    -------
    Decision
        Ties go to the first action.
    """
    posteriors, table = read_probabilities(probabilities), as_table(loss)
    n_classes = posteriors.shape[-1]
    names = column_classes(probabilities, classes, n_classes, None if table is None else table.classes)
    actions, losses = align_loss(
        table or loss, n_classes, names, data=data, n_rows=posteriors.size // n_classes
    )
    return choose(posteriors, actions, losses, capacity)
