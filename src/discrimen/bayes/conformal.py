"""Split-conformal prediction sets."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from discrimen.bayes.probabilities import read_probabilities
from discrimen.data.arrays import Floats, Mask
from discrimen.data.coded import MISSING
from discrimen.data.labels import column_classes, find_labels, match_labels, read_labels
from discrimen.errors import InputError, listing, warn

# Keeps a product such as 10 × (1 − 0.9) from falling just short of a whole number.
_SLACK = 1e-9


def prediction_sets(
    probabilities: ArrayLike,
    held_out_probabilities: ArrayLike,
    held_out_labels: ArrayLike,
    *,
    coverage: float = 0.9,
    per_class: bool = False,
    classes: Iterable[Any] | None = None,
) -> Mask:
    """Sets of classes that hold the true one with at least a chosen probability.

    The guarantee needs only that the held-out rows took no part in fitting and come from the same
    source as the new ones. A set may be empty.

    Parameters
    ----------
    probabilities : array-like of shape (n_rows, n_classes)
        Any classifier's posteriors for the new rows.
    held_out_probabilities : array-like of shape (n_held_out, n_classes)
    held_out_labels : array-like of shape (n_held_out,)
    coverage : float, default 0.9
    per_class : bool, default False
        Give the guarantee within every true class, and not only over all rows together.
    classes : sequence of length n_classes, optional
        The class of each column. The default is a data frame's column names, or else the sorted labels.

    Returns
    -------
    ndarray of bool, of shape (n_rows, n_classes)
        Whether each class is in each row's set. Where the held-out rows are too few for the coverage,
        a class is always in, and a warning says so.
    """
    if not 0 < coverage < 1:
        raise InputError(f"coverage is {coverage}. Give a fraction between 0 and 1, such as 0.9.")
    new, held_out = read_probabilities(probabilities), read_probabilities(held_out_probabilities)
    labels, n_classes = read_labels(held_out_labels), new.shape[-1]
    if held_out.shape != (len(labels.codes), n_classes):
        raise InputError(
            f"The held-out probabilities have shape {held_out.shape}. "
            f"Give a row for each of {len(labels.codes)} labels and a column for each of {n_classes} classes."
        )
    names = column_classes(probabilities, classes, n_classes)
    held_out_names = column_classes(held_out_probabilities, classes, n_classes)
    if names is None:
        names = labels.levels if held_out_names is None else held_out_names
    elif held_out_names is not None:
        held_out = held_out[:, match_labels(names, held_out_names, "the held-out probabilities")]
    truth = labels.recode(find_labels(labels.levels, names))
    if len(names) != n_classes or (truth == MISSING).any():
        raise InputError(
            f"The held-out labels ({listing(labels.levels)}) do not fit the {n_classes} columns. "
            "Pass classes= with the class of each column."
        )
    given_to_truth = held_out[np.arange(len(truth)), truth]
    groups = [given_to_truth[truth == k] for k in range(n_classes)] if per_class else [given_to_truth]
    thresholds = np.array([_threshold(group, coverage) for group in groups])
    if np.isinf(thresholds).any():
        short = f"class {listing(names[np.isinf(thresholds)])}" if per_class else "every class"
        warn(
            f"Too few held-out rows for {coverage:g} coverage, which needs "
            f"{math.ceil(coverage / (1 - coverage) - _SLACK)}{' per class' * per_class}: "
            f"{short} is in every set. Hold out more rows or lower the coverage."
        )
    return new >= thresholds


def _threshold(given_to_truth: Floats, coverage: float) -> float:
    misses_allowed = math.floor((len(given_to_truth) + 1) * (1 - coverage) + _SLACK)
    rank = min(misses_allowed, len(given_to_truth))
    return float(np.sort(given_to_truth)[rank - 1]) if rank else -math.inf
