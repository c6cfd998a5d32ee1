"""Ranking the columns of wide data by shrunken, decorrelated t-scores (Zuber and Strimmer's CAT scores)."""

from typing import NamedTuple

import numpy as np

from discrimen.gaussian.covariance.moments import Moments
from discrimen.gaussian.fitting.rank import screen_columns
from discrimen.rows.arrays import EPSILON, Floats, Indices
from discrimen.rows.rows import Rows

# Correlations come from at most this many rows, since their cost grows as its square.
_MOST_ROWS = 500
_LEAST_SHRINKAGE = 0.01
_FALSE_DISCOVERY_RATE = 0.2


class RankedColumns(NamedTuple):
    columns: Indices  # those that vary, the most telling first
    n_significant: int  # by Benjamini and Hochberg's rule


def rank_columns(moments: Moments, rows: Rows) -> RankedColumns:
    """`rows` are some or all of those behind the moments."""
    from scipy.special import fdtrc

    screening = screen_columns(moments)
    separating = np.flatnonzero(screening.separating)
    varying = np.setdiff1d(screening.kept, separating)
    if not varying.size:
        return RankedColumns(separating, len(separating))

    # The t-score of each class against the mean of all.
    shares = moments.shares
    means = (moments.mean / moments.unit)[:, varying]
    freedom = max(float(moments.weight.sum()) - len(shares), 1.0)
    deviations = np.sqrt(_moderated(moments.within_squares[varying] / freedom, freedom))
    scores = (means - shares @ means) / deviations * np.sqrt(moments.weight)[:, None]

    stride = 1 + (len(rows) - 1) // _MOST_ROWS
    rows = rows.take(slice(None, None, stride))
    codes = rows.labels.recode(np.searchsorted(moments.classes, rows.labels.levels))
    residuals = (rows.numbers / moments.unit)[:, varying] - means[codes]
    residuals *= np.sqrt(rows.frequencies)[:, None]
    strength = (_decorrelated(scores, residuals, len(shares)) ** 2).sum(axis=0)

    order = np.argsort(-strength, kind="stable")
    n_contrasts = len(shares) - 1
    p_values = fdtrc(n_contrasts, freedom, strength[order] / n_contrasts)
    n_significant = (benjamini_hochberg(p_values) <= _FALSE_DISCOVERY_RATE).sum()
    return RankedColumns(np.append(separating, varying[order]), len(separating) + int(n_significant))


def benjamini_hochberg(p: Floats) -> Floats:
    """The adjusted p-values. Tests that are undefined do not count."""
    descending = np.argsort(-p)[: np.count_nonzero(~np.isnan(p))]
    q = np.full(len(p), np.nan)
    n_tests = len(descending)
    ranks = np.arange(n_tests, 0, -1)  # 1 for the least p-value
    q[descending] = np.minimum.accumulate(p[descending] * n_tests / ranks)
    return q


def _moderated(variances: Floats, freedom: float) -> Floats:
    """Move log variances together as far as chance explains their spread, sparing any in units of its own."""
    logs = np.log(variances)
    error = np.sqrt(2 / freedom)
    shift = (logs.mean() - logs) * error**2 / max(logs.var(), error**2)
    return variances * np.exp(np.where(np.abs(shift) < 3 * error, shift, 0))


def _decorrelated(scores: Floats, residuals: Floats, n_classes: int) -> Floats:
    """Multiply by the inverse root of the correlations, shrunk to I by Schäfer and Strimmer's amount."""
    norms = np.linalg.norm(residuals, axis=0)
    z = residuals / np.where(norms > 0, norms, 1.0)
    n_rows = len(z)
    squares = z**2
    # The correlations zᵀz have the eigenvalues of zzᵀ, which is the small one of the two.
    spectrum, basis = np.linalg.eigh(z @ z.T)
    off_diagonal = spectrum @ spectrum - np.count_nonzero(norms)
    products = (squares.sum(axis=1) ** 2).sum() - (squares**2).sum()
    sampling_error = (products - off_diagonal / n_rows) * n_rows / max(n_rows - n_classes - 1, 1)
    if off_diagonal <= max(sampling_error, np.sqrt(EPSILON)):
        return scores
    amount = max(sampling_error / off_diagonal, _LEAST_SHRINKAGE)
    # (1/√(a + (1 − a)s) − 1/√a) / s for each eigenvalue s, in a form that holds at s = 0.
    root = np.sqrt(amount + (1 - amount) * spectrum.clip(min=0))
    gains = (amount - 1) / (root * np.sqrt(amount) * (root + np.sqrt(amount)))
    return scores / np.sqrt(amount) + (scores @ z.T @ basis * gains) @ basis.T @ z
