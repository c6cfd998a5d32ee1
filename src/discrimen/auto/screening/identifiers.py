"""Columns that name or number the rows. New rows have other values there, so nothing learnt would hold."""

from dataclasses import replace
from itertools import compress

import numpy as np

from discrimen.auto import settings
from discrimen.auto.screening.categories import is_free_text
from discrimen.auto.survey import Survey
from discrimen.data.arrays import Floats, Mask
from discrimen.data.copies import Copies
from discrimen.data.features import Features
from discrimen.data.rows import Rows
from discrimen.data.sample import Sample
from discrimen.errors import Option, listing, warn

_FEWEST_DIFFERENT = 20
_MOST_IDENTIFIERS = 4


def find_identifiers(survey: Survey, features: Features) -> tuple[Sample, Features, Mask, list[str]]:
    """The sample and features without them, the numeric ones (which stay, as zeros), and notes."""
    rows, notes = survey.sample.rows, []
    texts = tuple(compress(features.categorical, map(is_free_text, rows.categories)))
    kept = [column.name in texts or not column.is_identifier for column in survey.levels]
    if not all(kept) and rows.weights is not None and Copies.of(rows).are_counts:  # A row is many cases.
        kept = [column.counts is not None or column.name in texts for column in survey.levels]
    if not all(kept):
        names = listing(compress(features.categorical, np.logical_not(kept)))
        notes.append(f"Left out as an identifier, with nearly a different value in every row: {names}.")
        warn(notes[-1])
    features = replace(
        features,
        categorical=tuple(compress(features.categorical, kept)),
        levels=tuple(c.levels[: 0 if c.name in texts else None] for c in compress(survey.levels, kept)),
        texts=texts,
    )
    if cut := [c.name for c in compress(survey.levels, kept) if not c.is_whole and c.name not in texts]:
        notes.append(f"Column {listing(cut)} has too many levels to keep. The rarest count as missing.")
        warn(notes[-1])
    counters = _running_numbers(rows, features)
    if counters.any():
        notes.append(f"Left out as a running number: {features.list(np.flatnonzero(counters))}.")
    numbers = np.where(counters, 0.0, rows.numbers) if counters.any() else rows.numbers
    rows = replace(rows, numbers=numbers, categories=tuple(compress(rows.categories, kept)))
    return replace(survey.sample, rows=rows), features, counters, notes


def follows_time(rows: Rows, features: Features) -> Mask:
    """(n_numeric,) the columns whose new values should pass the range: dates, and the time itself."""
    if rows.time is None:
        return np.zeros(features.n_numeric, bool)
    return (rows.numbers == rows.time[:, None]).all(axis=0) | np.isin(features.names, features.dates)


def _running_numbers(rows: Rows, features: Features) -> Mask:
    """Whole numbers that never repeat, although they lie so close that measurements would."""
    suspects = ~(rows.numbers[:_FEWEST_DIFFERENT] % 1 > 0).any(axis=0) & ~follows_time(rows, features)
    suspects &= ~np.isin(features.names, [*features.dates, *features.kinds])  # as of amounts and durations
    counters = np.zeros(len(suspects), bool)
    suspects[suspects], spans, n_values = _all_different(rows.numbers[:, suspects])
    # By the birthday problem, n values among a span have no tie with probability exp(−n² / 2·span).
    counters[suspects] = (n_values**2 > 2 * settings.SURPRISE * spans) & (features.n_columns > 1)
    if counters.all() and not features.categorical:
        counters[:] = False  # There would be nothing left to learn from.
    if names := list(compress(features.names, counters)):
        warn(
            f"Column {listing(names)} is left out as a running number: its whole numbers never repeat, and "
            "new rows will have others. To keep it, give it as ",
            Option("time", names[0], python="time="),
            " if it tells the order in which rows arose, or add 0.5 to it if it is a measurement.",
        )
    # Many such columns are large rounded amounts.
    if (names := list(compress(features.names, suspects & ~counters))) and len(names) <= _MOST_IDENTIFIERS:
        warn(
            f"Column {listing(names)} holds whole numbers that are all different. If it is an identifier, "
            "leave it out with ",
            Option("ignore", ",".join(names), python="the data frame's drop"),
            ".",
        )
    return counters


def _all_different(numbers: Floats) -> tuple[Mask, Floats, Floats]:
    """Which columns hold whole numbers that are all different, with the span and the count of those."""
    ordered = np.sort(numbers.T, axis=1)
    n_values, largest = (~np.isnan(ordered)).sum(axis=1), np.fmax.reduce(np.abs(ordered), axis=1)
    found = ~(ordered % 1 > 0).any(axis=1) & (largest < 2**53)  # Past 2⁵³ every float is whole.
    found &= ~(ordered[:, 1:] == ordered[:, :-1]).any(axis=1) & (n_values >= _FEWEST_DIFFERENT)
    spans = np.fmax.reduce(ordered[found], axis=1) - ordered[found, 0]
    return found, spans, n_values[found].astype(np.float64)
