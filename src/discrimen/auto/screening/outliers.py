"""Finding the values that lie far from all others in their column: slips, and sentinels for a missing value.

A far value is distrusted only if it is an evident code, or if its rows say nothing of the class. Each test
compares distances within one column, so it is free of units.
"""

from dataclasses import replace

import numpy as np

from discrimen.auto import settings
from discrimen.auto.cases import Cases
from discrimen.auto.screening.identifiers import follows_time
from discrimen.classifier.ranges import CODES, LARGEST, VOID, Ranges
from discrimen.data.arrays import Floats, Indices, Mask
from discrimen.data.features import Features
from discrimen.errors import Option, warn
from discrimen.results.display import value_text


def find_ranges(
    cases: Cases, lowest: Floats, highest: Floats, features: Features, keeps_outliers: bool
) -> tuple[Ranges, Ranges, list[str]]:
    """For new rows and for the training rows, with notes. `lowest` and `highest` are over all the rows."""
    numbers = cases.rows.numbers
    # Halves, so that no difference overflows.
    ordered = np.sort(np.vstack([numbers, lowest, highest]).T / 2, axis=1)
    low, high, steps = np.nan_to_num(lowest / 2), np.nan_to_num(highest / 2), np.diff(ordered)
    outlying: list[tuple[int, float]] = []
    for j in np.flatnonzero(np.fmax.reduce(steps, axis=1) > 0.3 * (high - low)).tolist():
        values = np.unique(ordered[j][~np.isnan(ordered[j])])
        low[j], high[j] = _ordinary_range(values, numbers[:, j] / 2, cases.codes)
        outlying += [(j, value) for value in values[(values < low[j]) | (values > high[j])].tolist()]
    far_low, far_high = _with_margins(low, high, ordered, steps)
    sentinels, outliers = [], []
    for j, half in outlying:
        if (numbers[:, j] == 2 * half).sum() >= settings.FEWEST_REPEATS:
            sentinels.append((j, 2 * half))
        elif far_low[j] <= half <= far_high[j]:  # the long side of a skewed column
            low[j], high[j] = min(low[j], half), max(high[j], half)
        else:
            outliers.append((j, 2 * half))
    columns, values = np.reshape(sentinels, (-1, 2)).T
    coded = np.unique(columns).astype(np.intp)
    always_filled = coded[~np.isnan(numbers[:, coded]).any(axis=0)]
    # Values outside the sample may lie between an edge and an outlier, so training keeps up to the margin.
    far_low, far_high = 2 * far_low, 2 * far_high
    training = Ranges(
        2 * low, 2 * high, far_low, far_high, columns.astype(np.intp), values, always_filled, False
    )
    # A date's calendar parts need its own value. Parts that take it as a number hold it at the edge.
    is_free = np.isin(features.names, features.dates) | keeps_outliers
    new = replace(
        training,
        low=np.where(is_free, -LARGEST, 2 * low),
        high=np.where(is_free, LARGEST, 2 * high),
        far_high=np.where(follows_time(cases.rows, features), LARGEST, far_high),
        clips=not keeps_outliers,
    )
    if keeps_outliers:
        notes = _warn({"count as the numbers they are": sentinels + outliers}, features)
        return new, Ranges.between(*np.nan_to_num([lowest, highest])), notes
    notes = _warn({"count as missing": sentinels, "are left out of the fit": outliers}, features)
    return new, training, notes


def _with_margins(low: Floats, high: Floats, ordered: Floats, steps: Floats) -> Floats:
    """New rows may pass the range of a few rows by far, as they may the long side of a skewed column."""
    ranks = np.pad(np.cumsum(steps > 0, axis=1), ((0, 0), (1, 0)))
    halves = ranks[:, -1:] // 2, (ranks[:, -1:] + 1) // 2
    middle = sum(
        np.take_along_axis(ordered, (ranks < half).sum(axis=1, keepdims=True), 1)[:, 0] / 2 for half in halves
    )
    n_values = np.maximum((~np.isnan(ordered)).sum(axis=1) - 2, 1)
    usual = np.minimum(0.5 + 8 / n_values, VOID) * (high - low)
    with np.errstate(all="ignore"):
        sides = np.abs([middle - low, high - middle])
        # This is about as far as half a span reaches in the logarithm.
        margins = np.fmax(usual, sides * (np.minimum(sides / sides[::-1], settings.LONGEST_SIDE) - 1))
        ends: Floats = np.clip([low - margins[0], high + margins[1]], -LARGEST / 2, LARGEST / 2)
    return ends


def _ordinary_range(values: Floats, column: Floats, labels: Indices) -> tuple[float, float]:
    """Grow the middle of the sorted distinct values outwards, for as long as no void stops it."""
    if len(values) < 3:
        return values[0], values[-1]
    n_outer = max(1, min(3, len(values) // 8), len(values) // 200)
    first, last = n_outer, len(values) - 1 - n_outer
    sizes, is_code = np.maximum(np.bincount(labels, ~np.isnan(column)), 1), np.isin(column, CODES / 2)

    def belongs(at: int, neighbour: int, beyond: Mask) -> bool:
        void, span = abs(values[at] - values[neighbour]), values[last] - values[first]
        repeats = len(values) >= settings.VARIED and (column == values[at]).sum() >= settings.FEWEST_REPEATS
        if void / (1 if repeats else VOID) <= span:
            return True
        is_home = (np.bincount(labels, beyond) / sizes).max() > (0.95 if repeats else 0.45)  # of a far class
        return bool(is_home) or (
            values[at] not in CODES / 2
            and _tells_the_class(np.bincount(labels[beyond & ~is_code], minlength=len(sizes)), sizes)
        )

    if first == last:  # A lone value has no span to measure by, so it takes its nearer neighbour.
        first, last = (0, 1) if values[1] - values[0] < values[2] - values[1] else (1, 2)
    while True:
        if first and belongs(first - 1, first, column < values[first]):
            first -= 1
        elif last + 1 < len(values) and belongs(last + 1, last, column > values[last]):
            last += 1
        else:
            return values[first], values[last]


def _tells_the_class(tail: Indices, sizes: Floats) -> bool:
    """Whether a tail has more rows of some class than chance would give, by Chernoff's bound."""
    n_rows = tail.sum()
    if n_rows < 2:
        return False
    seen, usual = np.clip([tail / n_rows, sizes / sizes.sum()], 1e-12, 1 - 1e-12)
    surprise = n_rows * (seen * np.log(seen / usual) + (1 - seen) * np.log((1 - seen) / (1 - usual)))
    return bool((surprise * ((seen > usual) & (tail > 1))).max() > settings.SURPRISE / 2)


def _warn(fates: dict[str, list[tuple[int, float]]], features: Features) -> list[str]:
    notes = []
    for fate, found in fates.items():
        if found:
            columns = dict.fromkeys(j for j, _ in found)
            texts = dict.fromkeys(
                value_text(v, True) if features.names[j] in features.dates else f"{v:.12g}" for j, v in found
            )
            values = ", ".join(list(texts)[:5]) + " and more" * (len(texts) > 5)
            notes.append(
                f"Column {features.list(columns)} holds {values}, far from the other values, so those cells "
                f"{fate}."
            )
            warn(
                f"{notes[-1]} If that is a code for a missing value, ",
                Option("missing", next(iter(texts)), python="replacing it with NaN"),
                " makes it plain; if it is a slip, correct it; if it is real, give the column's logarithm.",
            )
    return notes
