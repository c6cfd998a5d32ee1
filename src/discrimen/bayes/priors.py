"""Prior probabilities: reading them, and estimating them from unlabelled rows."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from discrimen.bayes.probabilities import read_probabilities
from discrimen.data.arrays import Floats, Labels, as_floats
from discrimen.data.labels import column_names, match_labels
from discrimen.errors import InputError, listing, warn

Priors: TypeAlias = ArrayLike | Mapping[Any, float]

EQUAL = "equal"

_EM_STEPS = 10_000
_EM_TOLERANCE = 1e-10
_VAGUE_ERROR = 0.1  # a standard error that leaves a share open by about ±20 points


def prior_values(priors: Priors) -> Floats:
    """The numbers in `priors`, checked as far as they can be without knowing the classes."""
    if isinstance(priors, str):
        if priors != EQUAL:
            raise InputError(f"The priors are {priors!r}. Give {EQUAL!r}, or one number per class.")
        return np.ones(1)
    values = as_floats(list(priors.values()) if isinstance(priors, Mapping) else priors, "The priors")
    if values.ndim != 1 or not np.isfinite(values).all() or (values < 0).any() or not values.any():
        raise InputError(
            f"The priors are {listing(values.ravel())}. Give one finite, non-negative number per class, "
            "not all of them zero."
        )
    return values


def read_priors(priors: Priors, n_classes: int, classes: Labels | None) -> Floats:
    """Priors in class order that sum to 1. A mapping or a series is matched by label."""
    values = prior_values(priors)
    if isinstance(priors, str):
        return np.full(n_classes, 1 / n_classes)
    if hasattr(priors, "keys"):
        if classes is None:
            raise InputError(
                "The priors have labels but the columns do not. "
                "Give the priors as a list in column order, or the table as a data frame."
            )
        values = values[match_labels(classes, list(priors.keys()), "the priors")]
    if len(values) != n_classes:
        named = "" if classes is None else f" ({listing(classes)})"
        raise InputError(
            f"There are {len(values)} priors for {n_classes} classes{named}. Give one per class."
        )
    total = values.sum()
    if abs(total - 1) > 1e-5:
        warn(f"The priors sum to {total:g}, not 1, so they were rescaled.")
    return values / total


def log_of(priors: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return np.log(priors)


def estimate_priors(probabilities: ArrayLike, training_priors: Priors) -> Floats:
    """Estimate the share of each class among unlabelled rows, by maximum likelihood (EM).

    It assumes that the classes look as they did in training and only their shares have changed, and it
    is as good as the probabilities are calibrated. No share is under half a row's, so that no class is ruled
    out. It warns if a share runs to that bound, or if the rows cannot fix the shares.

    Parameters
    ----------
    probabilities : array-like of shape (n_rows, n_classes)
        Any classifier's posteriors for the unlabelled rows.
    training_priors : array-like of shape (n_classes,), mapping or "equal"
        The priors under which those posteriors were computed. A mapping is matched to the column names
        of a data frame.

    Returns
    -------
    ndarray of shape (n_classes,)
    """
    posteriors = read_probabilities(probabilities)
    if posteriors.ndim != 2 or not len(posteriors):
        raise InputError(f"The probabilities have shape {posteriors.shape}. Give rows × classes.")
    n_classes, classes = posteriors.shape[1], column_names(probabilities)
    priors = read_priors(training_priors, n_classes, classes)
    if not priors.all():
        raise InputError(
            "A training prior is zero, which hides that class. Score the rows with positive ones."
        )
    names = getattr(probabilities, "classes", None) if classes is None else classes
    return estimate_shares(posteriors / priors, np.arange(n_classes) if names is None else names)


def estimate_shares(likelihoods: Floats, classes: Labels) -> Floats:
    n_rows, n_classes = likelihoods.shape
    least = min(0.5 / n_rows, 1 / n_classes)
    # Each class is given the least share, and EM divides the rest.
    rest, parts = max(1 - n_classes * least, 0), np.full(n_classes, 1 / n_classes)
    components = least * likelihoods.sum(axis=1, keepdims=True) + rest * likelihoods
    for _ in range(_EM_STEPS):
        previous, parts = parts, parts * ((1 / (components @ parts)) @ components) / n_rows
        if np.abs(parts - previous).max() < _EM_TOLERANCE:
            break
    shares: Floats = least + rest * parts
    errors = _standard_errors(likelihoods, shares)
    if (at_bound := shares < 1.1 * least).any() and errors.max() <= _VAGUE_ERROR:
        warn(
            f"The estimated share of class {listing(classes[at_bound])} runs to the boundary, so it is "
            "set to half a row's. The class may be absent, too rare to measure, or changed since training. "
            "Give known priors if you can."
        )
    elif (vague := errors > np.minimum(_VAGUE_ERROR, shares / 2)).any():
        k = np.argmax(vague * errors / shares)
        warn(
            f"These rows cannot fix the shares: that of class {listing([classes[k]])} is {shares[k]:.2g}, "
            f"give or take {min(2 * errors[k], 1):.2g}. Give more rows, or known priors."
        )
    return shares


def _standard_errors(likelihoods: Floats, shares: Floats) -> Floats:
    """From the observed information, among shares that sum to 1."""
    slopes = likelihoods / (likelihoods @ shares)[:, None]
    slopes -= slopes.mean(axis=1, keepdims=True)
    # The ridge stands for knowing that a share lies between 0 and 1.
    covariance = np.linalg.inv(slopes.T @ slopes + np.eye(len(shares))) - 1 / len(shares)
    return np.sqrt(covariance.diagonal().clip(0))
