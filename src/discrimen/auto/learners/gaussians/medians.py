"""Weighted medians of columns that may have gaps."""

import numpy as np

from discrimen.data.arrays import Floats


def median(rows: Floats, weights: Floats) -> Floats:
    """(n_features,) the median of each column, or 0 if it is empty."""
    order, columns = np.argsort(rows, axis=0), np.arange(rows.shape[1])
    ordered = rows[order, columns]
    below = np.cumsum(weights[order] * ~np.isnan(ordered), axis=0)
    halves = (0.5 - 1e-9, 0.5 + 1e-9)
    low, high = (ordered[(below >= half * below[-1]).argmax(axis=0), columns] for half in halves)
    middle: Floats = np.nan_to_num(low / 2 + high / 2)
    return middle


def median_deviation(rows: Floats, weights: Floats) -> Floats:
    return median(np.abs(rows - median(rows, weights)), weights)
