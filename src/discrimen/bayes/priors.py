"""Prior probabilities: reading them, and estimating them from unlabelled rows."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from discrimen.bayes.probabilities import FLAT_ARRAY, read_class_probabilities
from discrimen.errors import InputError, RowError, listing, warn
from discrimen.rows.arrays import Floats, Labels, as_floats
from discrimen.rows.coded import MISSING
from discrimen.rows.labels import are_positions, column_names, find_labels, label_array, match_labels

Priors: TypeAlias = ArrayLike | Mapping[Any, Any]

EQUAL = "equal"

_ROUNDING = 1e-5  # by which priors may miss a sum of 1 without a warning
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
            raise _unmatched_labels()
        values = values[match_labels(classes, list(priors.keys()), "the priors")]
    if len(values) != n_classes:
        named = "" if classes is None else f" ({listing(classes)})"
        raise InputError(
            f"There are {len(values)} priors for {n_classes} classes{named}. Give one per class."
        )
    total = values.sum()
    if abs(total - 1) > _ROUNDING:
        warn(f"The priors sum to {total:g}, not 1, so they were rescaled.")
    return values / total


def are_by_row(priors: Priors) -> bool:
    if isinstance(priors, Mapping):
        return any(np.ndim(prior) for prior in priors.values())
    return not isinstance(priors, str) and as_floats(priors, "The priors").ndim > 1


def read_row_priors(priors: Priors, shape: tuple[int, ...], classes: Labels | None) -> Floats:
    """Priors that sum to 1 for scores of this shape: one set for all rows, or a set for each row.

    A data frame, or a mapping of arrays, is matched by label. It may leave one class to take the rest.
    """
    if not are_by_row(priors):
        return read_priors(priors, shape[-1], classes)
    header = column_names(priors)
    is_named = header is not None and not (classes is None and are_positions(header))
    if isinstance(priors, Mapping):
        values = _side_by_side([as_floats(prior, "The priors") for prior in priors.values()])
    else:
        values = as_floats(priors, "The priors")
    if is_named:
        values = _in_class_order(values, np.asarray(header), classes)
    if values.shape != shape:
        raise InputError(
            f"The priors have shape {values.shape}. Give one for each class, or the shape {shape} "
            "for a set in each row."
        )

    totals = values.sum(axis=-1, keepdims=True)
    is_valid = (values >= 0).all(axis=-1) & np.isfinite(totals[..., 0]) & (totals[..., 0] > 0)
    if not is_valid.all():
        row = int(is_valid.argmin())
        given = values.reshape(-1, shape[-1])[row]
        raise RowError(
            row,
            f"has the priors {listing(given)}. Give a fraction from 0 to 1 for each class, not all zero.",
        )
    if (np.abs(totals - 1) > _ROUNDING).any():
        warn("The priors of some rows do not sum to 1, so they were rescaled.")
    return values / totals


def _side_by_side(columns: list[Floats]) -> Floats:
    try:
        return np.stack(np.broadcast_arrays(*columns), axis=-1)
    except ValueError:
        shapes = listing(column.shape for column in columns)
        raise InputError(f"The priors have shapes {shapes}. Give each class one, or one per row.") from None


def _in_class_order(values: Floats, header: Labels, classes: Labels | None) -> Floats:
    if classes is None:
        raise _unmatched_labels()
    left_out = classes[find_labels(classes, header) == MISSING]
    if len(left_out) == 1 and len(header) == len(classes) - 1:
        rest = 1 - values.sum(axis=-1, keepdims=True)
        rest[(rest < 0) & (rest > -_ROUNDING)] = 0
        values = np.concatenate([values, rest], axis=-1)
        header = label_array([*header, *left_out])
    return values[..., match_labels(classes, header, "the priors")]


def _unmatched_labels() -> InputError:
    return InputError(
        "The priors have labels but the columns do not. "
        "Give the priors as a list in column order, or the table as a data frame."
    )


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
        Any classifier's posteriors for the unlabelled rows. With two classes, a single column of shape
        (n_rows, 1) is the probability of the second.
    training_priors : array-like of shape (n_classes,), mapping or "equal"
        The priors under which those posteriors were computed. A mapping is matched to the column names
        of a data frame.

    Returns
    -------
    ndarray of shape (n_classes,)
    """
    shape = as_floats(probabilities, "The probabilities").shape
    if len(shape) != 2 or not shape[0]:
        raise InputError(f"The probabilities have shape {shape}. Give rows × classes. {FLAT_ARRAY}")
    # Only the priors can name the two classes behind a single column.
    is_pair_named = shape[1] == 1 and hasattr(training_priors, "keys")
    pair = column_names(training_priors) if is_pair_named else None
    posteriors, classes = read_class_probabilities(probabilities, None, pair)
    n_classes = posteriors.shape[1]
    priors = read_priors(training_priors, n_classes, classes)
    if not priors.all():
        raise InputError(
            "A training prior is zero, which hides that class. Score the rows with positive ones."
        )
    return estimate_shares(posteriors / priors, np.arange(n_classes) if classes is None else classes)


def estimate_shares(likelihoods: Floats, classes: Labels) -> Floats:
    """The mixing shares of the classes, by EM on each row's likelihoods, of shape (n_rows, n_classes)."""
    n_rows, n_classes = likelihoods.shape
    # Each class is given the least share, and EM divides the rest.
    least = min(0.5 / n_rows, 1 / n_classes)
    rest = max(1 - n_classes * least, 0)
    components = least * likelihoods.sum(axis=1, keepdims=True) + rest * likelihoods
    parts = np.full(n_classes, 1 / n_classes)
    for _ in range(_EM_STEPS):
        previous = parts
        densities = components @ previous
        parts = previous * ((1 / densities) @ components) / n_rows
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
