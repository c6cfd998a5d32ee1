"""What the decisions did and what they cost, and which rows were rejected."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from discrimen.analysis.evaluation.sums import EvaluationSums
from discrimen.analysis.shares import Estimate, WeightSums, estimate_mean, estimate_share, ratio
from discrimen.bayes.decision import least_risk
from discrimen.results.display import (
    MOST_ROWS,
    Answer,
    Result,
    TextTable,
    count,
    cut_short,
    number,
    percent,
    ranged,
    span,
)
from discrimen.rows.arrays import Floats, Indices, Labels, Mask


@dataclass(frozen=True, repr=False, eq=False)
class Cost(Result):
    """The mean loss per row of several ways to act.

    If rejected rows get an action that the loss table lacks, it comes last, and the losses cover the others.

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
    _mean_losses: Floats
    _has_capacity: bool
    _class_order: Indices

    @classmethod
    def of(cls, sums: EvaluationSums, class_weights: Floats, class_order: Indices) -> Self:
        """`class_weights` make a mean over the rows of known classes."""
        assert sums.losses is not None
        assert sums.actions is not None
        losses = sums.losses
        n_rows = losses.taken.sum()
        mean_losses = losses.table / n_rows
        taken = losses.taken[:, :-1]
        not_taken = taken.sum(axis=2, keepdims=True) - taken
        by_class = estimate_share(WeightSums.of_counts(taken), WeightSums.of_counts(not_taken))

        n_with_cost = losses.realised[..., 0].sum(axis=0)
        cost_weights = ratio(class_weights, class_weights @ n_with_cost)
        n_in_table = len(mean_losses)
        can_take_all = np.ones(n_in_table, bool) if sums.places is None else sums.places >= n_rows
        best, fixed = least_risk(cost_weights, losses.fixed.sum(axis=0).T, can_take_all)
        is_in_use = taken.sum(axis=(0, 1))[:n_in_table] > 0
        realised = _realised(losses.realised, cost_weights, mean_losses, is_in_use)
        return cls(
            realised=realised.value,
            realised_interval=realised.interval,
            expected=float(cost_weights @ losses.expected.sum(axis=0)),
            most_probable=float(cost_weights @ losses.most_probable.sum(axis=0)),
            fixed=float(fixed[best]) if can_take_all.any() else np.nan,
            fixed_action=sums.actions.tolist()[int(best)] if can_take_all.any() else None,
            actions=sums.actions,
            shares=class_weights[:-1] @ taken.sum(axis=0),
            classes=sums.classes,
            actions_by_class=taken.sum(axis=0),
            shares_by_class=by_class.value,
            intervals_by_class=by_class.interval,
            _mean_losses=mean_losses,
            _has_capacity=sums.places is not None,
            _class_order=class_order,
        )

    @property
    def estimate(self) -> Estimate:
        """Of the realised loss."""
        return Estimate(self.realised, *self.realised_interval)

    @property
    def mean_losses(self) -> Floats:
        """The loss table, averaged over the rows. It may lack the action for rejected rows."""
        return self._mean_losses

    @property
    def has_capacity(self) -> bool:
        return self._has_capacity

    def _tables(self) -> Iterator[TextTable]:
        yield self._ways_to_act()
        yield self._actions_by_class()

    def _ways_to_act(self) -> TextTable:
        rows = [
            ["Least expected loss: realised", ranged(*self.estimate)],
            ["Least expected loss: as the model expected", number(self.expected)],
            ["As if the most probable class were certain", number(self.most_probable)],
        ]
        if self.fixed_action is not None:
            rows.append([f"Best fixed action: {self.fixed_action}", number(self.fixed)])
        note = (
            "Lower is better, and the 95% interval is in brackets. A realised loss well above the expected "
            "one means overconfidence."
        )
        if self.has_capacity:
            note += " All but the third way keep within the capacity."
        return TextTable("Cost", ["Way to act", "Loss per row"], rows, note)

    def _actions_by_class(self) -> TextTable:
        counts = self.actions_by_class
        pairs = [(k, action) for k in self._class_order for action in np.flatnonzero(counts[k])]
        largest = set(sorted(pairs, key=lambda pair: -counts[pair])[:MOST_ROWS])
        rows = [
            [
                str(self.classes[k]),
                str(self.actions[action]),
                count(counts[k, action]),
                percent(self.shares_by_class[k, action]),
                span(*self.intervals_by_class[k, action]),
            ]
            for k, action in pairs
            if (k, action) in largest
        ]
        for action in np.flatnonzero(counts.any(axis=0))[:MOST_ROWS]:
            n_rows = count(counts[:, action].sum())
            rows.append(["All", str(self.actions[action]), n_rows, percent(self.shares[action]), ""])
        return TextTable(
            "Actions by true class",
            ["True class", "Action", "Rows", "Of the class", "95% interval"],
            rows,
            "What the decisions do with each class."
            + cut_short(len(largest), len(pairs), "largest", "counts"),
            n_names=2,
        )


@dataclass(frozen=True, repr=False, eq=False)
class Rejected(Result):
    """The rows that were too untypical of every class to get one's action.

    Attributes
    ----------
    threshold : float
        The typicality under which a row is rejected.
    action : action label
    share : float
        Of all rows.
    share_interval : tuple of two floats
    classes, by_class : ndarray of shape (n_classes,)
        The number rejected of each true class.
    unseen : float
        The number rejected of the rows whose label is none of the classes.
    error_rate : float
        Of the most probable class, among the accepted rows.
    error_interval : tuple of two floats
    """

    threshold: float
    action: Any
    share: float
    share_interval: tuple[float, float]
    classes: Labels
    by_class: Floats
    unseen: float
    error_rate: float
    error_interval: tuple[float, float]
    _n_rows: Floats  # of each class, and then of the other labels

    @classmethod
    def of(cls, sums: EvaluationSums, class_weights: Floats) -> Self:
        assert sums.rejection is not None
        assert sums.rejected is not None
        rejected, right, wrong = sums.rejected

        def share_of(these: Floats, others: Floats) -> Estimate:
            sides = (
                WeightSums.of_classes(side[..., None], class_weights, class_weights.max())
                for side in (these, others)
            )
            return estimate_share(*sides).at(0)

        share = share_of(rejected, right + wrong)
        error_rate = share_of(wrong, right)
        return cls(
            threshold=sums.rejection.threshold,
            action=sums.rejection.action,
            share=share.value,
            share_interval=share.interval,
            classes=sums.classes,
            by_class=rejected.sum(axis=0)[:-1],
            unseen=float(rejected[:, -1].sum()),
            error_rate=error_rate.value,
            error_interval=error_rate.interval,
            _n_rows=sums.counts,
        )

    def _answers(self) -> Iterator[Answer]:
        detail = f"Their typicality is under {self.threshold:g}, so they get “{self.action}”."
        if self._n_rows[-1]:
            of_unseen = percent(self.unseen / self._n_rows[-1])
            of_known = percent(self.by_class.sum() / self._n_rows[:-1].sum())
            detail += (
                f" They are {of_unseen} of the rows with other labels, and {of_known} of the classes' own."
            )
        if not np.isnan(self.error_rate):
            detail += f" Of the accepted rows, {percent(self.error_rate)} are misclassified."
        yield Answer("How many rows are rejected?", percent(self.share), detail)

    def _tables(self) -> Iterator[TextTable]:
        names = [*map(str, self.classes), "(other labels)"]
        n_rejected = np.append(self.by_class, self.unseen)
        most_rejected = np.argsort(-n_rejected, kind="stable")[:MOST_ROWS]
        yield TextTable(
            "Rejected rows",
            ["True class", "Rejected", "Of the class"],
            [
                [names[k], count(n_rejected[k]), percent(n_rejected[k] / self._n_rows[k])]
                for k in most_rejected
                if self._n_rows[k]
            ],
            "A class's own rows should be rejected no more often than the threshold says."
            + cut_short(MOST_ROWS, len(names), "most rejected", "classes"),
        )


def _realised(powers: Floats, class_weights: Floats, mean_losses: Floats, is_in_use: Mask) -> Estimate:
    """The mean realised loss and its 95% interval, whose lower end is not negative unless some loss is."""
    # How far one more row could move the mean, with any class and any action that is in use.
    mean = class_weights @ powers[..., 1].sum(axis=0)
    moves = (mean_losses[is_in_use] - mean) * class_weights[:-1]
    steps = np.array([-moves.min(initial=0), moves.max(initial=0)])

    realised = estimate_mean(powers, class_weights, steps)
    if mean_losses.min() >= 0:
        return realised._replace(low=max(realised.low, min(realised.value, 0.0)))
    return realised
