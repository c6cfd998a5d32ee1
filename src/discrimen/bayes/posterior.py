"""From class scores to posterior probabilities."""

import numpy as np
from numpy.typing import ArrayLike

from discrimen.bayes.priors import Priors, log_of, read_row_priors
from discrimen.bayes.probabilities import is_named_for_first, scores_of_log_odds
from discrimen.errors import InputError, RowError
from discrimen.kernels import scores as kernels
from discrimen.rows.arrays import Floats, as_real, output_type
from discrimen.rows.labels import column_names, with_column_names


def softmax(scores: Floats) -> Floats:
    """Posteriors of scores that are known to be valid."""
    odds: Floats = scores - np.maximum.reduce(scores, axis=-1, keepdims=True)
    np.exp(odds, out=odds)
    odds /= np.add.reduce(odds, axis=-1, keepdims=True)
    return odds


def log_softmax(scores: Floats) -> Floats:
    """Log posteriors of valid scores, with classes on the last axis."""
    winner = scores.argmax(axis=-1, keepdims=True)
    log_odds = scores - np.take_along_axis(scores, winner, axis=-1)
    # Leaving the winner's 1 out of the sum keeps the digits of its log posterior, however near 0.
    rivals = np.exp(log_odds)
    np.put_along_axis(rivals, winner, 0.0, axis=-1)
    return log_odds - np.log1p(rivals.sum(axis=-1, keepdims=True))


def posterior(scores: ArrayLike, priors: Priors | None = None) -> Floats:
    """Turn class scores into posterior probabilities: P(k | x) ∝ exp(score of k).

    Parameters
    ----------
    scores : array-like of shape (..., n_classes)
        Log scores or logits. -inf rules a class out. With two classes, a single column of shape
        (n_rows, 1) is the log odds of the second.
    priors : array-like of shape (n_classes,) or (..., n_classes), mapping or "equal", optional
        Added to the scores as logs, so give them only when the scores do not yet hold them. A mapping
        is matched to the column names of a data frame. Each row may have priors of its own.

    Returns
    -------
    ndarray of shape (..., n_classes)
        It carries a data frame's column names on to `decide` and `evaluate`, and so do its copies and
        selections of its rows. Any change to its values or their order drops them.
    """
    values = _read_scores(scores)
    dtype = output_type(values)
    with np.errstate(over="ignore"):
        if priors is not None:
            values = add_priors(values, _priors_for(values, priors, scores))
    result, flagged = kernels.softmax(values.reshape(-1, values.shape[-1]))
    if flagged.size:
        _valid(values)  # It names the first such row.
    return with_column_names(result.reshape(values.shape).astype(dtype, copy=False), scores)


def log_posterior(scores: ArrayLike, priors: Priors | None = None) -> Floats:
    """The log of `posterior`, with full relative accuracy for winners and losers alike.

    Parameters
    ----------
    scores : array-like of shape (..., n_classes)
    priors : array-like of shape (n_classes,) or (..., n_classes), mapping or "equal", optional

    Returns
    -------
    ndarray of shape (..., n_classes)
    """
    values = _read_scores(scores)
    with np.errstate(over="ignore"):
        checked = (
            _valid(values) if priors is None else add_priors(values, _priors_for(values, priors, scores))
        )
        return with_column_names(log_softmax(checked).astype(output_type(values), copy=False), scores)


def sigmoid(a: ArrayLike) -> Floats:
    """The probability whose log odds are `a`.

    Parameters
    ----------
    a : array-like of any shape

    Returns
    -------
    ndarray of the same shape
    """
    values = as_real(a, "The log odds")
    if np.isnan(values).any():
        raise InputError("The log odds contain NaN. Leave out or fill in the missing ones.")
    odds = np.exp(-np.abs(values.astype(np.float64)))
    return (np.where(values >= 0, 1.0, odds) / (1 + odds)).astype(output_type(values))


def logit(p: ArrayLike) -> Floats:
    """The log odds of the probability `p`; the inverse of `sigmoid`.

    Parameters
    ----------
    p : array-like of any shape

    Returns
    -------
    ndarray of the same shape
    """
    values = as_real(p, "The probabilities")
    if not ((values >= 0) & (values <= 1)).all():
        raise InputError("A probability is NaN or outside 0 to 1. Give fractions, not percentages or scores.")
    exact = values.astype(np.float64)
    with np.errstate(divide="ignore"):
        # Near one half the log of the ratio would lose its digits.
        log_odds = np.where(exact < 0.25, np.log(exact / (1 - exact)), 2 * np.arctanh(2 * exact - 1))
    return log_odds.astype(output_type(values))[()]


def _read_scores(scores: ArrayLike) -> Floats:
    values = as_real(scores, "The scores")
    if values.ndim >= 2 and values.shape[-1] == 1:
        return scores_of_log_odds(values[..., 0].astype(output_type(values), copy=False))
    if values.ndim == 0 or values.shape[-1] < 2:
        raise InputError(
            f"The scores have shape {values.shape}. Put two or more classes on the last axis, "
            "or give the log odds of the second of two as a column: np.reshape(scores, (-1, 1))."
        )
    return values


def _valid(scores: Floats) -> Floats:
    values = scores.astype(np.float64, copy=False)
    best = values.max(axis=-1).ravel()
    if not np.isfinite(best).all():
        row = int(np.isfinite(best).argmin())
        if best[row] == -np.inf:
            raise RowError(
                row, "rules out every class: each has score -inf or prior 0. Leave one class possible."
            )
        raise RowError(
            row, "has a score that is NaN or +inf. Give finite scores, or -inf to rule a class out."
        )
    return values


def _priors_for(values: Floats, priors: Priors, table: ArrayLike) -> Floats:
    header = column_names(table)
    if np.shape(table) == values.shape:
        return read_row_priors(priors, values.shape, header)
    # Only the priors can name the two classes behind a single column.
    labels = column_names(priors)
    pair = None if labels is None else np.sort(labels)
    if pair is not None and header is not None and is_named_for_first(header[0], pair):
        pair = pair[::-1]
    return read_row_priors(priors, values.shape, pair)


def add_priors(values: Floats, shares: Floats) -> Floats:
    """Scores plus the logs of priors, which may differ by row. Each row is moved by a constant."""
    possible = _valid(np.where(shares > 0, _valid(values), -np.inf))
    # Centre first, or huge scores would swallow the priors.
    return possible - possible.max(axis=-1, keepdims=True) + log_of(shares)
