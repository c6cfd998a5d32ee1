"""The action with the least expected loss."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from numbers import Real
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from discrimen.bayes.capacity import Allocation, Capacity, allocate, read_capacity
from discrimen.bayes.loss import Loss, align_loss, as_table
from discrimen.bayes.probabilities import FLAT_ARRAY, read_class_probabilities
from discrimen.errors import InputError, Option, counted, listing
from discrimen.results.display import MOST_ROWS, Result, TextTable, cut_short, number
from discrimen.rows.arrays import EPSILON, Floats, Indices, Labels, Mask
from discrimen.rows.coded import MISSING
from discrimen.rows.labels import find_labels, label_array

# Risks within this share of the largest loss at stake differ by rounding alone.
TIE = 8 * EPSILON

REJECT_AS = "none"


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
        The expected loss of that action. It is NaN for a rejected row, unless the loss table has its action.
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


@dataclass(frozen=True)
class Rejection:
    """The answer "none of these": one action for every row whose typicality is under a threshold, or NaN."""

    threshold: float
    action: Any = REJECT_AS

    def __post_init__(self) -> None:
        is_number = isinstance(self.threshold, Real) and not isinstance(self.threshold, bool)
        if not (is_number and 0 <= self.threshold <= 1):
            raise InputError(
                Option("reject"), f" is {self.threshold!r}. Give a typicality from 0 to 1, such as 0.01."
            )

    def rejects(self, typicality: Floats) -> Mask:
        return ~(typicality >= self.threshold)

    def position(self, actions: Labels) -> int:
        """Among `all_actions`."""
        (found,) = find_labels([self.action], actions)
        return len(actions) if found == MISSING else int(found)

    def all_actions(self, actions: Labels) -> Labels:
        """The loss table's actions, and then this one if it is not among them."""
        is_new = self.position(actions) == len(actions)
        return label_array([*actions, self.action]) if is_new else actions

    def is_limited(self, actions: Labels, places: Floats) -> bool:
        position = self.position(actions)
        return position < len(actions) and bool(np.isfinite(places[position]))

    def places_left(self, actions: Labels, places: Floats, n_rejected: int) -> Floats:
        """For the other rows. A rejected row has no choice, so it takes its place first."""
        if not self.is_limited(actions, places):
            return places
        position = self.position(actions)
        if n_rejected > places[position]:
            raise InputError(
                f"{listing([self.action])} has {counted(places[position], 'place')}, too few for "
                f"{counted(n_rejected, 'rejected row')}. Raise its ",
                Option("capacity"),
                ", or give another action to ",
                Option("reject_as"),
                ".",
            )
        left = places.copy()
        left[position] -= n_rejected
        return left


def read_rejection(reject: float | None, reject_as: Any = REJECT_AS) -> Rejection | None:
    """The two options as users give them."""
    if reject is not None:
        return Rejection(reject, reject_as)
    if reject_as != REJECT_AS:
        raise InputError(
            Option("reject_as"),
            " is for rejected rows. Say which those are with ",
            Option("reject", 0.01),
            ".",
        )
    return None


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
    return np.einsum("rk,rak->ra", probabilities, losses)


def best_within(
    probabilities: Floats, losses: Floats, places: Floats | None
) -> tuple[Indices, Floats, Allocation | None]:
    """As `least_risk`, but no action is taken more often than it has places."""
    best, risks = least_risk(probabilities, losses)
    if places is None:
        return best, risks, None
    allocation = allocate([(best, risks)], places)
    allowed = allocation.allowed(slice(0, len(best)))
    return least_risk(probabilities, losses, allowed)[0], risks, allocation


def best_unless_rejected(
    probabilities: Floats,
    actions: Labels,
    losses: Floats,
    places: Floats | None,
    rejection: Rejection,
    is_rejected: Mask,
) -> tuple[Indices, Floats, Allocation | None]:
    """As `best_within`, for rows × classes. The positions are among `rejection.all_actions`."""
    best, risks = least_risk(probabilities, losses)
    allocation = None
    if places is not None:
        is_accepted = ~is_rejected
        accepted_losses = losses if losses.ndim == 2 else losses[is_accepted]
        left = rejection.places_left(actions, places, int(is_rejected.sum()))
        best[is_accepted], _, allocation = best_within(probabilities[is_accepted], accepted_losses, left)
    best[is_rejected] = rejection.position(actions)
    return best, risks, allocation


def risk_of(chosen: Indices, risks: Floats) -> Floats:
    """Of each row's action; NaN for a position past the loss table's, whose cost is unknown."""
    is_known = chosen < risks.shape[-1]
    risk = np.take_along_axis(risks, np.where(is_known, chosen, 0)[..., None], axis=-1)[..., 0]
    return np.where(is_known, risk, np.nan)


def choose(
    probabilities: Floats,
    actions: Labels,
    losses: Floats,
    capacity: Capacity | None = None,
    rejection: Rejection | None = None,
    typicality: Floats | None = None,
) -> Decision:
    """The decision for probabilities of shape (..., n_classes). A rejection needs each row's typicality."""
    places = None if capacity is None else read_capacity(capacity, actions)
    rows = probabilities.reshape(-1, probabilities.shape[-1])
    if rejection is None or typicality is None:
        labels = actions
        best, risks, allocation = best_within(rows, losses, places)
    else:
        labels = rejection.all_actions(actions)
        is_rejected = rejection.rejects(typicality.ravel())
        best, risks, allocation = best_unless_rejected(rows, actions, losses, places, rejection, is_rejected)

    leading_shape = probabilities.shape[:-1]
    best = best.reshape(leading_shape)
    risks = risks.reshape(*leading_shape, len(actions))
    # Indexing with () gives a scalar for a single row.
    decision = Decision(labels[best], risk_of(best, risks)[()], risks)
    decision.actions = actions
    decision.savings = {}
    if allocation is not None:
        limited_actions = actions[allocation.limited].tolist()
        decision.savings = dict(zip(limited_actions, allocation.savings.tolist(), strict=True))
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
        Any classifier's posteriors. Rows that miss 1 by rounding alone are rescaled. With two classes,
        a single column of shape (n_rows, 1) is the probability of the second.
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
    table = as_table(loss)
    expected = None if table is None else table.classes
    posteriors, names = read_class_probabilities(probabilities, classes, expected)
    n_classes = posteriors.shape[-1]
    # Such a flat array is most likely one probability for each row, and not one row.
    if posteriors.ndim == 1 and expected is not None and len(expected) == 2 and n_classes != 2:
        raise InputError(f"There are {n_classes:,} probabilities for 2 classes. {FLAT_ARRAY}")
    n_rows = posteriors.size // n_classes
    actions, losses = align_loss(table or loss, n_classes, names, data=data, n_rows=n_rows)
    return choose(posteriors, actions, losses, capacity)
