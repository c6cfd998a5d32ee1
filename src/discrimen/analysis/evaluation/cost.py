"""What the decisions of a loss table did, and what they cost."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from discrimen.data.arrays import Floats, Indices, Labels
from discrimen.results.display import (
    MOST_ROWS,
    Result,
    TextTable,
    count,
    cut_short,
    number,
    percent,
    ranged,
    span,
)


@dataclass(frozen=True, repr=False, eq=False)
class Cost(Result):
    """The mean loss per row of several ways to act.

    Attributes
    ----------
    realised : float
        Of taking the action with the least expected loss, within any capacity.
    realised_interval : tuple of two floats
        Its 95% interval, which allows for costly mistakes too rare to have been seen.
    expected : float
        What the probabilities predicted `realised` to be.
    most_probable : float
        Of taking the action that would be best if the most probable class were certain, without any
        capacity.
    fixed : float
        Of taking `fixed_action` in every row.
    fixed_action : action label
        The single action that does best on these rows, of those that have room for them all.
    actions, shares : ndarray of shape (n_actions,)
        How often each action is taken.
    classes : ndarray of shape (n_classes,)
    actions_by_class : ndarray of shape (n_classes, n_actions)
        The number of rows of each true class that get each action.
    shares_by_class : ndarray of shape (n_classes, n_actions)
        Those as shares of the class: the sensitivity and specificity of the decisions.
    intervals_by_class : ndarray of shape (n_classes, n_actions, 2)
    """

    realised: float
    realised_interval: tuple[float, float]
    expected: float
    most_probable: float
    fixed: float
    fixed_action: Any
    actions: Labels
    shares: Floats
    classes: Labels
    actions_by_class: Floats
    shares_by_class: Floats
    intervals_by_class: Floats
    _losses: Floats  # (n_actions, n_classes) the mean over rows
    _is_limited: bool

    def _tables(self, shown: Indices | None = None) -> Iterator[TextTable]:
        yield TextTable(
            "Cost",
            ["Way to act", "Loss per row"],
            [
                ["Least expected loss: realised", ranged(self.realised, *self.realised_interval)],
                ["Least expected loss: as the model expected", number(self.expected)],
                ["As if the most probable class were certain", number(self.most_probable)],
                *[[f"Best fixed action: {self.fixed_action}", number(self.fixed)]]
                * (self.fixed_action is not None),
            ],
            "Lower is better, and the 95% interval is in brackets. A realised loss well above the expected "
            "one "
            "means overconfidence." + " All but the third way keep within the capacity." * self._is_limited,
        )
        yield TextTable(
            "Actions",
            ["Action", "Share"],
            [[str(action), percent(share)] for action, share in zip(self.actions, self.shares, strict=True)],
            "How often each action has the least expected loss"
            + " within the capacity" * self._is_limited
            + ".",
        )
        shown = np.arange(len(self.classes)) if shown is None else shown
        taken = np.argwhere(self.actions_by_class[shown])
        taken[:, 0] = shown[taken[:, 0]]
        largest = np.sort(np.argsort(-self.actions_by_class[*taken.T], kind="stable")[:MOST_ROWS])
        yield TextTable(
            "Actions by true class",
            ["True class", "Action", "Rows", "Of the class", "95% interval"],
            [
                [
                    str(self.classes[k]),
                    str(self.actions[a]),
                    count(self.actions_by_class[k, a]),
                    percent(self.shares_by_class[k, a]),
                    span(*self.intervals_by_class[k, a]),
                ]
                for k, a in taken[largest]
            ],
            "What the decisions do with each class."
            + cut_short(len(largest), len(taken), "largest", "counts"),
            n_names=2,
        )
