"""Split-conformal prediction sets."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal, Self, get_args

import numpy as np
from numpy.typing import ArrayLike

from discrimen.bayes.held_out import check_held_out_shape, true_columns
from discrimen.bayes.probabilities import read_class_probabilities
from discrimen.errors import InputError, Option, listing, warn
from discrimen.rows.arrays import Floats, Indices, Labels, Mask
from discrimen.rows.labels import find_labels, match_labels, read_labels

SetMethod = Literal["smallest", "adaptive"]
COVERAGE = 0.9

# Keeps a product such as 10 × (1 − 0.9) from falling just short of a whole number.
_SLACK = 1e-9
_EVENLY = (np.arange(16) + 0.5) / 16


def prediction_sets(
    probabilities: ArrayLike,
    held_out_probabilities: ArrayLike,
    held_out_labels: ArrayLike,
    *,
    coverage: float = COVERAGE,
    per_class: bool = False,
    classes: Iterable[Any] | None = None,
    method: SetMethod = "smallest",
) -> Mask:
    """Sets of classes that hold the true one with at least a chosen probability.

    The guarantee needs only that the held-out rows took no part in fitting and come from the same
    source as the new ones.

    Parameters
    ----------
    probabilities : array-like of shape (n_rows, n_classes)
        Any classifier's posteriors for the new rows. With two classes, a single column of shape
        (n_rows, 1) is the probability of the second, here and in the held-out rows.
    held_out_probabilities : array-like of shape (n_held_out, n_classes)
    held_out_labels : array-like of shape (n_held_out,)
    coverage : float, default 0.9
    per_class : bool, default False
        Give the guarantee within every true class, and not only over all rows together.
    classes : sequence of length n_classes, optional
        The class of each column. The default is a data frame's column names, or else the sorted labels.
    method : {"smallest", "adaptive"}, default "smallest"
        "smallest" keeps each class whose probability passes a threshold, so a set may be empty and misses
        gather on hard rows. "adaptive" adds classes, from the most probable, until they hold enough of the
        probability, so a set is never empty and grows on hard rows.

    Returns
    -------
    ndarray of bool, of shape (n_rows, n_classes)
        Whether each class is in each row's set. Where the held-out rows are too few for the coverage,
        a class is always in, and a warning says so.
    """
    classes = None if classes is None else list(classes)
    labels = read_labels(held_out_labels)
    new, names = read_class_probabilities(probabilities, classes, labels.levels)
    held_out, held_out_names = read_class_probabilities(held_out_probabilities, classes, labels.levels)
    n_classes = new.shape[-1]
    check_held_out_shape(held_out, labels, n_classes)
    is_one_bare = (names is None) != (held_out_names is None)
    if names is None:
        names = labels.levels if held_out_names is None else held_out_names
    elif held_out_names is not None:
        held_out = held_out[:, match_labels(names, held_out_names, "the held-out probabilities")]
    truth = true_columns(labels, names, n_classes)
    if is_one_bare and (np.diff(find_labels(labels.levels, names)) < 0).any():
        warn(
            f"Only one table of probabilities names its columns, so both are taken to be {listing(names)}, "
            "which is not the sorted order. Pass classes= if that is right, or else name the columns of both."
        )
    return SetRule.fit(held_out, truth, names, coverage, per_class, method)(new)


@dataclass(frozen=True)
class SetRule:
    """A class is in a row's set if its *conformity* there reaches the threshold.

    That is the class's probability. In adaptive sets it is half of that, plus the probabilities of
    all classes that rank below it.
    """

    method: SetMethod
    thresholds: Floats  # one, or one for each class

    @classmethod
    def fit(
        cls,
        held_out: Floats,
        truth: Indices,
        classes: Labels,
        coverage: float,
        per_class: bool,
        method: SetMethod,
    ) -> Self:
        if not 0 < coverage < 1:
            raise InputError(
                Option("coverage"), f" is {coverage}. Give a fraction between 0 and 1, such as 0.9."
            )
        if method not in get_args(SetMethod):
            raise InputError(f"method is {method!r}. Give one of {listing(get_args(SetMethod))}.")
        own = np.arange(len(truth)), truth
        groups = [truth == k for k in range(len(classes))] if per_class else [np.ones(len(truth), np.bool_)]
        given = held_out[own]
        if method == "adaptive":
            below = _ranked_below(held_out)[own]
            thresholds = np.array([_adaptive_threshold(below[g], given[g], coverage) for g in groups])
        else:
            thresholds = np.array([_threshold(given[g], coverage) for g in groups])
        if np.isinf(thresholds).any():
            short = f"class {listing(classes[np.isinf(thresholds)])}" if per_class else "every class"
            n_needed = math.ceil(coverage / (1 - coverage) - _SLACK)
            needed = f"{n_needed} per class" if per_class else n_needed
            warn(
                f"Too few held-out rows for {coverage:g} coverage, which needs {needed}: "
                f"{short} is in every set. Hold out more rows or lower the coverage."
            )
        return cls(method, thresholds)

    def __call__(self, probabilities: Floats) -> Mask:
        if self.method == "smallest":
            return probabilities >= self.thresholds
        sets = _ranked_below(probabilities) + probabilities / 2 >= self.thresholds
        np.put_along_axis(sets, probabilities.argmax(axis=-1, keepdims=True), True, axis=-1)
        return sets


def _ranked_below(probabilities: Floats) -> Floats:
    """For each class, the total of the less probable ones. Of two that tie, the first ranks higher."""
    order = np.argsort(-probabilities, axis=-1, kind="stable")[..., ::-1]
    totals = np.take_along_axis(probabilities, order[..., :-1], axis=-1).cumsum(axis=-1)
    below = np.zeros_like(probabilities)
    np.put_along_axis(below, order[..., 1:], totals, axis=-1)
    return below


def _threshold(conformities: Floats, coverage: float) -> float:
    misses_allowed = math.floor((len(conformities) + 1) * (1 - coverage) + _SLACK)
    rank = min(misses_allowed, len(conformities))
    return float(np.sort(conformities)[rank - 1]) if rank else -math.inf


def _adaptive_threshold(below: Floats, given: Floats, coverage: float) -> float:
    """Low enough for the guarantee, and no higher than randomised adaptive sets would put it.

    Those count a uniform share of a class's own probability in place of half. Without their threshold, a
    classifier that is right often enough would get a single class even on a row that is a toss-up.
    """
    guaranteed = _threshold(below + given / 2, coverage)
    return min(guaranteed, _threshold((below + given * _EVENLY[:, None]).ravel(), coverage))
