"""The ranges that a model keeps for new rows. They are rounded outwards, so that they hold no one's cell."""

from dataclasses import replace
from statistics import NormalDist

import numpy as np

from discrimen.auto import settings
from discrimen.auto.cases import Cases
from discrimen.auto.screening.rounding import Grid
from discrimen.classifier.ranges import LARGEST, VOID, Ranges
from discrimen.rows.arrays import Floats, Mask


def rounded_outwards(exact: Ranges, cases: Cases) -> Ranges:
    """An edge that five cases share, such as 0 among counts, is a true bound and stays as it is."""
    numbers = cases.rows.numbers
    ordinary = np.where((numbers >= exact.low) & (numbers <= exact.high), numbers, np.nan)
    grid = Grid.of(np.vstack([ordinary, exact.low, exact.high]))
    low_is_bound = _are_shared(exact.low, cases)
    high_is_bound = _are_shared(exact.high, cases)

    with np.errstate(over="ignore"):
        reach = np.minimum(_reach_of_new_rows(ordinary, grid), VOID * (exact.high - exact.low))
        far_low = np.minimum(exact.far_low, exact.low - np.where(low_is_bound, 0, reach))
        far_high = np.maximum(exact.far_high, exact.high + np.where(high_is_bound, 0, reach))
    # The margins are rounded too, or the edges could be worked out from them.
    return replace(
        exact,
        low=np.where(low_is_bound, exact.low, grid.below(exact.low)),
        high=np.where(high_is_bound, exact.high, grid.above(exact.high)),
        far_low=grid.below(np.maximum(far_low, -LARGEST)),
        far_high=grid.above(np.minimum(far_high, LARGEST)),
    )


def without_columns(ranges: Ranges, columns: Mask) -> Ranges:
    """With no trace of some numeric columns' values. Any new value there becomes 0, with no warning."""
    return replace(
        ranges,
        low=np.where(columns, 0.0, ranges.low),
        high=np.where(columns, 0.0, ranges.high),
        far_low=np.where(columns, -LARGEST, ranges.far_low),
        far_high=np.where(columns, LARGEST, ranges.far_high),
    )


def _are_shared(values: Floats, cases: Cases) -> Mask:
    """(n_numeric,) whether enough cases have a column's value for it to be no one's own."""
    holds_it = cases.rows.numbers == values
    are_shared: Mask = cases.n_cases @ holds_it >= settings.FEWEST_SHARING
    if cases.splits.units is not None or cases.rows.groups is not None:  # Several rows may be one case.
        for j in np.flatnonzero(are_shared).tolist():
            are_shared[j] = cases.count_among(holds_it[:, j]) >= settings.FEWEST_SHARING
    return are_shared


def _reach_of_new_rows(numbers: Floats, grid: Grid) -> Floats:
    """(n_numeric,) how far past the edge of a normal column a new value may lie by chance.

    A new value has Student's distribution about the training rows. The more columns a row has, the rarer
    each column's false alarms must be.
    """
    n_values = np.maximum((~np.isnan(numbers)).sum(axis=0), 2)
    chance = settings.FALSE_ALARMS / max(numbers.shape[1], 1)
    sizes, size_of = np.unique(n_values, return_inverse=True)
    farthest_new = student_quantile(chance, sizes - 1) * np.sqrt(1 + 1 / sizes)
    usual_edge = -np.array([NormalDist().inv_cdf(1 / (size + 1)) for size in sizes])
    standard_deviation = grid.deviation * np.sqrt(np.pi / 2)
    reach: Floats = (farthest_new - usual_edge)[size_of] * standard_deviation
    return reach


def student_quantile(tail: float, freedom: Floats) -> Floats:
    """The t that has this chance above it, by Wallace's approximation.

    It is near enough for a margin, and importing SciPy would take longer than a small fit does.
    """
    normal = -NormalDist().inv_cdf(tail)
    corrected = normal * (8 * freedom + 3) / (8 * freedom + 1)
    return np.sqrt(freedom * np.expm1(corrected**2 / freedom))
