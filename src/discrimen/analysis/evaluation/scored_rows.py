"""A classifier's probabilities and actions for some rows, beside what is known of those rows."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from discrimen.analysis.evaluation.tally import Tally, take_losses
from discrimen.bayes.capacity import Capacity, read_capacity
from discrimen.bayes.decision import best_within
from discrimen.bayes.held_out import pair_classes
from discrimen.bayes.loss import Loss, align_loss
from discrimen.bayes.priors import log_of
from discrimen.bayes.probabilities import is_one_column, read_pair, read_probabilities
from discrimen.classifier.classifier import Classifier
from discrimen.data.arrays import Floats, Indices, Labels, as_floats
from discrimen.data.cells import Cells
from discrimen.data.coded import MISSING, Coded
from discrimen.data.inputs import read_optional_labels
from discrimen.data.labels import column_classes
from discrimen.data.rows import read_groups, read_weights
from discrimen.errors import InputError, listing


@dataclass(frozen=True)
class ScoredRows:
    classes: Labels
    probabilities: Floats
    logs: Floats  # which may be known past underflow
    labels: Coded
    loss: tuple[Labels, Floats] | None = None  # aligned
    chosen: Indices | None = None  # each row's action
    places: Floats | None = None  # of each action, which `chosen` keeps within
    weights: Floats | None = None
    groups: Coded | None = None
    start: int = 0  # the position of the first among all rows

    @classmethod
    def read(
        cls,
        probabilities: ArrayLike,
        y: ArrayLike,
        classes: Iterable[Any] | None,
        sample_weight: ArrayLike | None,
        groups: ArrayLike | None,
    ) -> Self:
        labels = read_optional_labels(y)
        posteriors, names = read_by_class(probabilities, classes, labels)
        weights, members = read_weights(sample_weight, len(posteriors)), read_groups(groups, len(posteriors))
        return cls(names, posteriors, log_of(posteriors), labels, weights=weights, groups=members)

    @classmethod
    def of_model(cls, classifier: Classifier, cells: Cells, labels: Coded | None, start: int = 0) -> Self:
        logs = classifier.log_posteriors(cells)
        labels = labels or Coded(classifier.classes, np.full(len(logs), MISSING))
        return cls(classifier.classes, np.exp(logs), logs, labels, start=start)

    def deciding(self, loss: Loss | None, data: Any, capacity: Capacity | None = None) -> Self:
        aligned = losses_of_rows(loss, self.classes, data, len(self.logs))
        if capacity is not None and (aligned is None or self.weights is not None):
            raise InputError(
                "A capacity counts the rows that get an action. Give a loss, and no sample_weight."
            )
        if aligned is None:
            return self
        places = None if capacity is None else read_capacity(capacity, aligned[0])
        chosen = best_within(self.probabilities, aligned[1], places)[0]
        return replace(self, loss=aligned, chosen=chosen, places=places)

    def take(self, rows: Indices) -> Self:
        return replace(
            self,
            probabilities=self.probabilities[rows],
            logs=self.logs[rows],
            labels=self.labels.take(rows),
            loss=take_losses(self.loss, rows),
            chosen=None if self.chosen is None else self.chosen[rows],
            weights=None if self.weights is None else self.weights[rows],
            groups=self.groups and self.groups.take(rows),
        )

    def tally(self, priors: Floats | None, room: float = 1.0) -> Tally:
        known = self.probabilities, self.labels, self.classes, self.loss, self.weights
        return Tally.of(
            *known, logs=self.logs, priors=priors, groups=self.groups, chosen=self.chosen, room=room
        )


def read_by_class(
    probabilities: ArrayLike, classes: Iterable[Any] | None, labels: Coded
) -> tuple[Floats, Labels]:
    """(n_rows, n_classes) probabilities for labelled rows, and the class of each column."""
    values = as_floats(probabilities, "The probabilities")
    if values.ndim not in (1, 2) or len(values) != len(labels.codes):
        raise InputError(
            f"The probabilities have shape {values.shape}. Give one row for each of {len(labels.codes):,} "
            "labels."
        )
    if is_one_column(values):
        return read_pair(values), pair_classes(classes, labels.levels)
    posteriors, n_classes = read_probabilities(values), values.shape[1]
    names = column_classes(probabilities, classes, n_classes, labels.levels)
    names = labels.levels if names is None else names
    if len(names) != n_classes:
        raise InputError(
            f"The labels ({listing(names)}) do not fit the {n_classes} columns. "
            "Pass classes= with the class of each column."
        )
    return posteriors, names


def losses_of_rows(
    loss: Loss | None, classes: Labels, data: Any, n_rows: int
) -> tuple[Labels, Floats] | None:
    if loss is None:
        return None
    return align_loss(loss, len(classes), classes, square_means_classes=True, data=data, n_rows=n_rows)
