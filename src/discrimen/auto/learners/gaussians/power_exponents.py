"""Choosing the exponents of the Yeo-Johnson transform."""

import numpy as np

from discrimen.auto import settings
from discrimen.classifier.power import PowerTransform, yeo_johnson
from discrimen.rows.arrays import Floats, Indices

_LOWEST = -1
_HIGHEST = 3
_STEP = 0.5
# The offset keeps clear of the exponents 0 and 2, where the formula is 0/0.
_GRID = np.arange(_LOWEST, _HIGHEST + _STEP, _STEP) + 1e-6
_RESOLUTION = 1 / 32


def fit_power(
    rows: Floats, codes: Indices, weights: Floats, scale: Floats, case_ids: Indices
) -> PowerTransform:
    """Centres near the median, and chooses exponents by the likelihood of normal classes of one variance.

    The rows may have missing values, and must be sorted by class.
    """
    centre = _middle_mean(rows, weights, np.bincount(case_ids, weights).max())
    standard = np.nan_to_num((rows - centre) / scale)
    class_starts = np.flatnonzero(np.diff(codes, prepend=-1))
    likelihood = _profile_likelihood(standard, class_starts, weights[:, None] * ~np.isnan(rows))

    # The vertex of the parabola through the best grid point and its neighbours.
    best = likelihood.argmax(axis=0).clip(1, len(_GRID) - 2)
    left, top, right = np.take_along_axis(likelihood, best + np.array([[-1], [0], [1]]), axis=0)
    shift = (right - left) / np.maximum(2 * (2 * top - left - right), 1e-9)
    exponent = (_GRID[best] + _STEP * shift.clip(-1, 1)).clip(_LOWEST, _HIGHEST - _RESOLUTION)
    # Rounding to the middle of an interval keeps clear of 0 and 2, and of the data's last digits.
    return PowerTransform(centre, scale, (np.floor(exponent / _RESOLUTION) + 0.5) * _RESOLUTION)


def _profile_likelihood(standard: Floats, class_starts: Indices, weights: Floats) -> Floats:
    """(n_exponents, n_features) the log likelihood per row, Jacobian included."""
    sign = np.sign(standard)
    log_size = np.log1p(np.abs(standard))
    shares = weights / np.maximum(weights.sum(axis=0), 1e-300)
    class_shares = np.maximum(np.add.reduceat(shares, class_starts), 1e-300)

    transformed = yeo_johnson(sign, log_size, _GRID[:, None, None])
    weighted = shares * transformed
    mean_square = np.einsum("gij,gij->gj", weighted, transformed)
    class_sums = np.add.reduceat(weighted, class_starts, axis=1)
    within_variance = mean_square - (class_sums**2 / class_shares).sum(axis=1)
    jacobian = (_GRID[:, None] - 1) * (shares * sign * log_size).sum(axis=0)
    return jacobian - 0.5 * np.log(np.maximum(within_variance, 1e-9 * mean_square + 1e-300))


def _sorted_with_shares(rows: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Each column in order, with NaN last, and the share of its weight that lies at or before each cell."""
    order = np.argsort(rows, axis=0)
    ordered = np.take_along_axis(rows, order, axis=0)
    so_far = np.cumsum(weights[order] * ~np.isnan(ordered), axis=0)
    return ordered, so_far / np.maximum(so_far[-1], 1e-300)


def _middle_mean(rows: Floats, weights: Floats, heaviest_case: float) -> Floats:
    """(n_features,) the mean of each column's middle values, or 0 if it is empty.

    They have five times the weight of the heaviest case, where the median would be one row's own value.
    """
    ordered, shares = _sorted_with_shares(rows, weights)
    known_weight = np.maximum(weights @ ~np.isnan(rows), heaviest_case)
    reach = settings.FEWEST_SHARING * heaviest_case / known_weight / 2
    # Each cell counts by how much of its weight lies in the window of shares from ½ − reach to ½ + reach.
    within_window = shares.clip(0.5 - reach, 0.5 + reach)
    window_start = (0.5 - reach).clip(0)
    in_middle = np.diff(within_window, axis=0, prepend=[window_start])
    in_middle /= np.maximum(in_middle.sum(axis=0), 1e-300)
    return np.einsum("ij,ij->j", in_middle, np.nan_to_num(ordered))


def _median(rows: Floats, weights: Floats) -> Floats:
    """(n_features,) the median of each column, or 0 if it is empty."""
    ordered, shares = _sorted_with_shares(rows, weights)
    columns = np.arange(rows.shape[1])
    low = ordered[(shares >= 0.5 - 1e-9).argmax(axis=0), columns]
    high = ordered[(shares >= 0.5 + 1e-9).argmax(axis=0), columns]
    return np.nan_to_num(low / 2 + high / 2)


def median_deviation(rows: Floats, weights: Floats) -> Floats:
    """(n_features,) the median absolute deviation from the median."""
    return _median(np.abs(rows - _median(rows, weights)), weights)
