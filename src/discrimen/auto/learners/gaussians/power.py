"""Choosing the exponents of the Yeo-Johnson transform."""

import numpy as np

from discrimen.classifier.power import PowerTransform, yeo_johnson
from discrimen.data.arrays import Floats, Indices

_STEP = 0.5
# The offset keeps clear of the exponents 0 and 2, where the formula is 0/0.
_GRID = np.arange(-1, 3 + _STEP, _STEP) + 1e-6
_GRAIN = 1 / 32


def fit_power(rows: Floats, codes: Indices, weights: Floats, scale: Floats) -> PowerTransform:
    """Centre on the median, and choose exponents by the likelihood of normal classes of one variance.

    The rows may have missing values, and must be sorted by class.
    """
    cell_weights = weights[:, None] * ~np.isnan(rows)
    centre = median(rows, weights)
    standard = np.nan_to_num((rows - centre) / scale)
    likelihood = _profile_likelihood(standard, np.flatnonzero(np.diff(codes, prepend=-1)), cell_weights)
    # The vertex of the parabola through the best grid point and its neighbours.
    middle = likelihood.argmax(axis=0).clip(1, len(_GRID) - 2)
    left, top, right = np.take_along_axis(likelihood, middle + np.array([[-1], [0], [1]]), axis=0)
    shift = (right - left) / np.maximum(2 * (2 * top - left - right), 1e-9)
    exponent = (_GRID[middle] + _STEP * shift.clip(-1, 1)).clip(-1, 3 - _GRAIN)
    # Rounding to odd multiples of half a grain keeps clear of 0 and 2, and of the data's last digits.
    return PowerTransform(centre, scale, (np.floor(exponent / _GRAIN) + 0.5) * _GRAIN)


def _profile_likelihood(standard: Floats, class_starts: Indices, weights: Floats) -> Floats:
    """(n_exponents, n_features) the log likelihood per row, Jacobian included."""
    sign, log_size = np.sign(standard), np.log1p(np.abs(standard))
    shares = weights / np.maximum(weights.sum(axis=0), 1e-300)
    class_shares = np.maximum(np.add.reduceat(shares, class_starts), 1e-300)
    transformed = yeo_johnson(sign, log_size, _GRID[:, None, None])
    weighted = shares * transformed
    squares = np.einsum("gij,gij->gj", weighted, transformed)
    within = squares - (np.add.reduceat(weighted, class_starts, axis=1) ** 2 / class_shares).sum(axis=1)
    jacobian = (_GRID[:, None] - 1) * (shares * sign * log_size).sum(axis=0)
    return jacobian - 0.5 * np.log(np.maximum(within, 1e-9 * squares + 1e-300))


def median(rows: Floats, weights: Floats) -> Floats:
    """(n_features,) the median of each column, or 0 if it is empty."""
    order, columns = np.argsort(rows, axis=0), np.arange(rows.shape[1])
    ordered = rows[order, columns]
    below = np.cumsum(weights[order] * ~np.isnan(ordered), axis=0)
    halves = (0.5 - 1e-9, 0.5 + 1e-9)
    low, high = (ordered[(below >= half * below[-1]).argmax(axis=0), columns] for half in halves)
    return np.nan_to_num(low / 2 + high / 2)


def median_deviation(rows: Floats, weights: Floats) -> Floats:
    return median(np.abs(rows - median(rows, weights)), weights)
