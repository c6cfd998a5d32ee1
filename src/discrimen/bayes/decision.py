"""The action with the least expected loss."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from discrimen.bayes.loss import Loss, align_loss
from discrimen.bayes.probabilities import read_probabilities
from discrimen.data.arrays import EPSILON, Floats, Indices, Labels
from discrimen.data.labels import column_classes

# Risks within this share of the largest loss at stake differ by rounding alone.
TIE = 8 * EPSILON


class Decision(NamedTuple):
    """The best action for each row.

    Attributes
    ----------
    action : ndarray of shape (n_rows,)
    risk : ndarray of shape (n_rows,)
        The expected loss of that action.
    risks : ndarray of shape (n_rows, n_actions)
        The expected loss of every action, in the loss table's order.
    """

    action: Labels
    risk: Floats
    risks: Floats


def least_risk(probabilities: Floats, losses: Floats) -> tuple[Indices, Floats]:
    """The position of the best action, the first on a tie, and the risks of all actions."""
    risks = probabilities @ losses.T
    rounding = probabilities @ (TIE * np.abs(losses).T)
    tied = risks - rounding <= (risks + rounding).min(axis=-1, keepdims=True)
    return tied.argmax(axis=-1), risks


def choose(probabilities: Floats, actions: Labels, losses: Floats) -> Decision:
    best, risks = least_risk(probabilities, losses)
    return Decision(actions[best], np.take_along_axis(risks, best[..., None], axis=-1)[..., 0][()], risks)


def decide(probabilities: ArrayLike, loss: Loss, classes: Iterable[Any] | None = None) -> Decision:
    """Choose for each row the action a that minimises Σ_k loss[a, k]·P(k | x).

    Parameters
    ----------
    probabilities : array-like of shape (n_rows, n_classes) or (n_classes,)
        Any classifier's posteriors. Rows that miss 1 by rounding alone are rescaled.
    loss : LossTable, mapping, data frame or array-like of shape (n_actions, n_classes)
        A labelled table is matched to the classes by label. In a bare matrix an action is its row number.
    classes : sequence of length n_classes, optional
        The class of each column. The default is a data frame's column names, or else the loss table's
        classes, which must then be in sorted order.

    Returns
    -------
    Decision
        Ties go to the first action.
    """
    posteriors = read_probabilities(probabilities)
    n_classes = posteriors.shape[-1]
    return choose(posteriors, *align_loss(loss, n_classes, column_classes(probabilities, classes, n_classes)))
