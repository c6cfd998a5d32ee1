"""Round numbers and dates at which to cut a column."""

from decimal import ROUND_FLOOR, Decimal

import numpy as np

from discrimen.classifier.codings import LAST_SECOND
from discrimen.data.arrays import Floats

# An edge may move this share of a bin's width to become rounder.
_LEEWAY = 0.45


def round_edges(values: Floats, ranks: Floats, n_bins: int, is_date: bool) -> Floats:
    """Edges near even steps of rank. `values` are distinct and ascending, and `ranks` lie between them."""
    if len(values) <= n_bins:
        first = last = np.arange(len(ranks))
    else:
        steps = np.arange(1, n_bins)
        nearest = np.searchsorted((ranks[1:] + ranks[:-1]) / 2, steps / n_bins)
        first = np.minimum(np.searchsorted(ranks, (steps - _LEEWAY) / n_bins), nearest)
        last = np.maximum(np.searchsorted(ranks, (steps + _LEEWAY) / n_bins) - 1, nearest)
    roundest = _roundest_date if is_date and np.abs(values).max(initial=0) < LAST_SECOND else _roundest
    return np.unique(list(map(roundest, values[first].tolist(), values[last + 1].tolist())))


def _roundest(low: float, high: float) -> float:
    """The number with the fewest digits above `low` and up to `high`, ending in 5 if it can."""
    if low < 0 <= high:
        return 0.0
    top = Decimal(repr(high))
    for exponent in range(Decimal(max(-low, high)).adjusted(), top.adjusted() - 17, -1):
        for step in (Decimal(5).scaleb(exponent), Decimal(1).scaleb(exponent)):
            if low < (edge := float((top / step).to_integral_value(ROUND_FLOOR) * step)):
                return edge
    return high


def _roundest_date(low: float, high: float) -> float:
    latest = np.datetime64(int(high // 1), "s")
    starts = (float(latest.astype(f"M8[{unit}]").astype("M8[s]").astype(np.int64)) for unit in "YMDhms")
    return next((start for start in starts if start > low), high)
