"""A classifier's probabilities and actions for some rows, beside what is known of those rows.

Arrays, folds and batches of a file all become `ScoredRows`. Nothing later asks where they came from.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from discrimen.analysis.evaluation.ranks import Ranking, logits_of
from discrimen.analysis.evaluation.roc import Area
from discrimen.bayes.capacity import Capacity, read_capacity
from discrimen.bayes.decision import Rejection, best_within
from discrimen.bayes.held_out import pair_classes
from discrimen.bayes.loss import Loss, align_loss
from discrimen.bayes.priors import log_of
from discrimen.bayes.probabilities import is_named_for_first, is_one_column, read_pair, read_probabilities
from discrimen.errors import InputError, listing, warn
from discrimen.rows.arrays import Floats, Indices, Labels, Mask, as_floats
from discrimen.rows.coded import MISSING, Coded
from discrimen.rows.labels import column_classes, column_names, find_labels
from discrimen.rows.rows import read_groups, read_weights
from discrimen.table.inputs import read_optional_labels


class RowLosses(NamedTuple):
    """A loss table in the order of the classes, with any columns that it names worked in."""

    actions: Labels
    values: Floats  # (n_actions, n_classes), or (n_rows, n_actions, n_classes) if they depend on the row

    @classmethod
    def of(cls, loss: Loss | None, classes: Labels, data: Any, n_rows: int) -> Self | None:
        if loss is None:
            return None
        return cls(
            *align_loss(loss, len(classes), classes, square_means_classes=True, data=data, n_rows=n_rows)
        )

    @property
    def depend_on_row(self) -> bool:
        return self.values.ndim == 3

    def take(self, rows: Indices) -> Self:
        return self._replace(values=self.values[rows]) if self.depend_on_row else self

    def by_row(self, n_rows: int) -> Floats:
        """(n_rows, n_actions, n_classes), as a view."""
        return np.broadcast_to(self.values, (n_rows, *self.values.shape[-2:]))


@dataclass(frozen=True)
class ScoredRows:
    classes: Labels
    probabilities: Floats  # (n_rows, n_classes)
    logs: Floats  # of those, which may be known past underflow
    labels: Coded
    losses: RowLosses | None = None
    chosen: Indices | None = None  # each row's action, wherever there are losses
    places: Floats | None = None  # of each action among all the rows, which `chosen` keeps within
    rejection: Rejection | None = None
    is_rejected: Mask | None = None  # Their action may lie one past the loss table's, and so have no cost.
    weights: Floats | None = None  # frequencies
    groups: Coded | None = None
    segments: Coded | None = None
    start: int = 0  # the position of the first among all rows

    @classmethod
    def of_logs(cls, classes: Labels, logs: Floats, labels: Coded | None, start: int = 0) -> Self:
        if labels is None:
            labels = Coded(classes, np.full(len(logs), MISSING))
        return cls(classes, np.exp(logs), logs, labels, start=start)

    @classmethod
    def read(
        cls,
        probabilities: ArrayLike,
        y: ArrayLike,
        classes: Iterable[Any] | None,
        sample_weight: ArrayLike | None,
        groups: ArrayLike | None,
    ) -> Self:
        """From a user's arrays."""
        labels = read_optional_labels(y)
        posteriors, names = read_by_class(probabilities, classes, labels)
        return cls(
            classes=names,
            probabilities=posteriors,
            logs=log_of(posteriors),
            labels=labels,
            weights=read_weights(sample_weight, len(posteriors)),
            groups=read_groups(groups, len(posteriors)),
        )

    def __len__(self) -> int:
        return len(self.logs)

    @property
    def frequencies(self) -> Floats:
        return np.ones(len(self)) if self.weights is None else self.weights

    @property
    def truth(self) -> Indices:
        """The position of each row's label among the classes, or ``MISSING``."""
        return self.labels.recode(find_labels(self.labels.levels, self.classes))

    def with_decisions(self, losses: RowLosses | None, capacity: Capacity | None = None) -> Self:
        """With the actions of least expected loss, within any capacity."""
        if capacity is not None and (losses is None or self.weights is not None):
            raise InputError(
                "A capacity counts the rows that get an action. Give a loss, and no sample_weight."
            )
        if losses is None:
            return self
        places = None if capacity is None else read_capacity(capacity, losses.actions)
        chosen, _, _ = best_within(self.probabilities, losses.values, places)
        return replace(self, losses=losses, chosen=chosen, places=places)

    def rejecting(self, rejection: Rejection, is_rejected: Mask) -> Self:
        assert self.losses is not None
        assert self.chosen is not None
        chosen = np.where(is_rejected, rejection.position(self.losses.actions), self.chosen)
        return replace(self, chosen=chosen, rejection=rejection, is_rejected=is_rejected)

    @property
    def actions(self) -> Labels | None:
        """Those that `chosen` counts."""
        if self.losses is None:
            return None
        return (
            self.losses.actions if self.rejection is None else self.rejection.all_actions(self.losses.actions)
        )

    def with_columns_swapped(self) -> Self:
        return replace(self, probabilities=self.probabilities[:, ::-1], logs=self.logs[:, ::-1])

    def are_ranked_backwards(self) -> bool:
        """Whether the probability of the second of two classes is clearly higher for the first."""
        known = self.take(np.flatnonzero((self.truth != MISSING) & (self.frequencies > 0)))
        if not len(known):
            return False
        clusters = np.zeros(len(known), np.intp) if known.groups is None else known.groups.compact().codes
        ranking = Ranking.of(logits_of(known.logs)[:, 1], known.truth == 1, known.frequencies, clusters)
        return bool(Area.of(ranking).estimate.high < 0.5)

    def take(self, rows: Indices) -> Self:
        return replace(
            self,
            probabilities=self.probabilities[rows],
            logs=self.logs[rows],
            labels=self.labels.take(rows),
            losses=None if self.losses is None else self.losses.take(rows),
            chosen=None if self.chosen is None else self.chosen[rows],
            is_rejected=None if self.is_rejected is None else self.is_rejected[rows],
            weights=None if self.weights is None else self.weights[rows],
            groups=None if self.groups is None else self.groups.take(rows),
            segments=None if self.segments is None else self.segments.take(rows),
        )


def read_by_class(
    probabilities: ArrayLike, classes: Iterable[Any] | None, labels: Coded
) -> tuple[Floats, Labels]:
    """(n_rows, n_classes) probabilities for labelled rows, and the class of each column."""
    values = as_floats(probabilities, "The probabilities")
    n_rows = len(labels.codes)
    if values.ndim not in (1, 2) or len(values) != n_rows:
        raise InputError(
            f"The probabilities have shape {values.shape}. Give one row for each of {n_rows:,} labels."
        )
    if is_one_column(values):
        pair = pair_classes(classes, labels.levels)
        header = column_names(probabilities) if values.ndim == 2 else None
        is_about_first = header is not None and is_named_for_first(header[0], pair)
        return read_pair(values)[:, ::-1] if is_about_first else read_pair(values), pair

    posteriors = read_probabilities(values)
    n_classes = values.shape[1]
    names = column_classes(probabilities, classes, n_classes, labels.levels)
    if names is None:
        names = labels.levels
    if len(names) != n_classes:
        raise InputError(
            f"The labels ({listing(names)}) do not fit the {n_classes} columns. "
            "Pass classes= with the class of each column."
        )
    return posteriors, names


def class_position(label: Any, classes: Labels) -> int:
    (position,) = find_labels([label], classes) if np.ndim(label) == 0 else [MISSING]
    if position == MISSING:
        raise InputError(f"There is no class {label!r}. Give one of {listing(classes)}.")
    return int(position)


def positive_position(positive: Any, classes: Labels) -> int | None:
    return None if positive is None else class_position(positive, classes)


def orient_lone_column(rows: ScoredRows, positive: int | None, are_classes_given: bool) -> ScoredRows:
    """Rows that were read from a single column of probabilities, the right way round.

    Our rule is that it is about the second class. But scikit-learn's is the positive one, so where that is
    the first, the column could be about either. Its ranking then settles the matter.
    """
    if not rows.are_ranked_backwards():
        return rows
    first, second = rows.classes.tolist()
    if positive == 0 and not are_classes_given:
        warn(
            f"The single column is higher for the positive class, so it is taken for the probability of "
            f"{first!r}, and not of {second!r}. To leave no doubt, pass classes={[second, first]}."
        )
        return rows.with_columns_swapped()
    warn(
        f"A single column is taken for the probability of {second!r}, but it is higher for {first!r}. If "
        f"it is about that class, pass classes={[second, first]}."
    )
    return rows
