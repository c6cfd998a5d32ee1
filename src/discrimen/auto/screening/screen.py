"""From a survey of the rows to the table that learners see.

1. Identifiers go first, since they would hide copies.
2. Copies are merged into cases, which are dealt to folds.
3. Rare levels are pooled.
4. Slips and sentinels are set aside, and columns that a class lacks are filled.
5. Columns with nothing left to give are marked unused.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import Any

import numpy as np

from discrimen.auto import settings
from discrimen.auto.cases import Cases
from discrimen.auto.screening.categories import is_free_text
from discrimen.auto.screening.identifiers import Identifiers, find_identifiers, follows_time
from discrimen.auto.screening.missing import Unmeasured, informative_columns, scarce_columns
from discrimen.auto.screening.outliers import Outliers
from discrimen.auto.screening.rare_levels import StoredLevels, stored_levels
from discrimen.auto.screening.screened import Cleaning, Screened
from discrimen.auto.screening.stored_ranges import rounded_outwards, without_columns
from discrimen.auto.survey import Survey
from discrimen.classifier.ranges import LARGEST, Ranges
from discrimen.errors import listing, warn
from discrimen.rows.arrays import Floats, Indices, Mask
from discrimen.rows.cells import Cells
from discrimen.rows.coded import RARE
from discrimen.rows.file_order import warn_about_file_order
from discrimen.rows.rows import Changed, Rows, Source
from discrimen.table.schema import Schema


def screen(
    survey: Survey,
    source: Source,
    features: Schema,
    keeps_outliers: bool = False,
    not_identifiers: Iterable[Any] = (),
    special: Mapping[int, Floats] | None = None,
) -> Screened:
    """The cleaned table. It warns of each thing that it changes.

    A scorecard `keeps_outliers`, since its bins take any number. `special` lists, for some numeric columns,
    the user's codes that are no measurements and so no outliers.
    """
    sample = survey.sample
    texts = list(compress(features.categorical, map(is_free_text, sample.rows.categories)))
    identifiers = find_identifiers(sample, survey.levels, features, texts, not_identifiers)
    notes = identifiers.report()
    sample = replace(sample, rows=identifiers.removed_from(sample.rows, sample.positions))

    cases = Cases.of(sample, survey.totals.weight)
    cases.splits.warn()
    warn_about_file_order(sample.rows, sample.positions)
    notes += _notes_on_holding_out(survey, cases)

    levels = _levels(survey, source, identifiers, cases, texts)
    notes += _notes_on_levels(survey, levels)
    texts = [name for name in texts if name in levels]
    features = features.with_categories({name: stored.levels for name, stored in levels.items()}, texts)

    lowest = np.where(identifiers.numeric, 0.0, survey.lowest)
    highest = np.where(identifiers.numeric, 0.0, survey.highest)
    measured, *extremes = _without_special(cases, lowest, highest, special or {})
    outliers = Outliers.find(measured, *extremes)
    notes += outliers.report(features, keeps_outliers)
    ordinary = outliers.set_aside(cases.rows.numbers)
    sets_aside = not keeps_outliers and bool(outliers.sentinels or outliers.slips)

    cells = features.in_own_levels(Cells(cases.rows.numbers, cases.rows.categories))
    if sets_aside:
        cells = ordinary(cells)
    unmeasured = Unmeasured.find(cells, cases)
    notes += unmeasured.report(features)
    cells = unmeasured.filled(cells, cases.codes, cases.keys)
    informative = informative_columns(cells, cases)

    varies = lowest < highest if keeps_outliers else ordinary.low < ordinary.high
    is_zeroed = scarce_columns(cells, cases) | ~varies | _marks_one_row(cells.numbers, cases)
    notes += _notes_on_empty_cells(survey, features, levels, is_zeroed & ~identifiers.numeric)
    features = features.with_unused(_unused(features, levels, is_zeroed, informative))

    ranges = without_columns(rounded_outwards(ordinary, measured), is_zeroed)
    ranges = _for_new_rows(ranges, cases, features, keeps_outliers)
    ranges = replace(ranges, missing_shares=_missing_shares(cells, cases, informative))
    cleaning = Cleaning(identifiers, ordinary if sets_aside else None, unmeasured, is_zeroed)
    cases = cases.with_numbers(cleaning.with_zeros(cells.numbers))
    return Screened(
        features,
        cells,
        cases,
        informative,
        ranges,
        tuple(notes),
        (*levels.values(),),
        survey,
        source,
        cleaning,
    )


def _levels(
    survey: Survey, source: Source, identifiers: Identifiers, cases: Cases, texts: Collection[str]
) -> dict[str, StoredLevels]:
    """By name, for each categorical column that is no identifier."""
    counted = list(compress(survey.levels, identifiers.kept_categories))
    categories = {j: column for j, column in enumerate(counted) if column.name not in texts}
    stored = stored_levels(categories, cases, Changed(source, partial(_without, identifiers)))
    return {column.name: stored.get(j) or StoredLevels.none(column) for j, column in enumerate(counted)}


def _without(identifiers: Identifiers, chunk: Rows) -> Rows:
    return identifiers.removed_from(chunk, chunk.start + np.arange(len(chunk)))


def _without_special(
    cases: Cases, lowest: Floats, highest: Floats, special: Mapping[int, Floats]
) -> tuple[Cases, Floats, Floats]:
    """The cases with special codes as missing values, and each column's extremes without those codes."""
    if not special:
        return cases, lowest, highest
    numbers = np.vstack([cases.rows.numbers, lowest, highest])
    for j, codes in special.items():
        # A code matches at either width.
        at_both_widths = np.append(codes, np.asarray(codes, np.float32))
        numbers[np.isin(numbers[:, j], at_both_widths), j] = np.nan
    return cases.with_numbers(numbers[:-2]), np.fmin.reduce(numbers), np.fmax.reduce(numbers)


def _marks_one_row(numbers: Floats, cases: Cases) -> Mask:
    """(n_numeric,) the columns that are constant but for one row, which their covariances would give away."""
    n_known = np.count_nonzero(~np.isnan(numbers), axis=0)
    n_lowest = np.count_nonzero(numbers == np.fmin.reduce(numbers), axis=0)
    n_highest = np.count_nonzero(numbers == np.fmax.reduce(numbers), axis=0)
    n_alike = np.maximum(n_lowest, n_highest)
    # In a table of counts, that row may be many cases.
    return (n_alike == n_known - 1) & (n_alike >= settings.FEWEST_SHARING) & (not cases.are_counts)


def _has_only_rare_levels(stored: StoredLevels) -> bool:
    return stored.is_pooled and set(stored.levels.tolist()) <= {RARE}


def _unused(
    features: Schema, levels: Mapping[str, StoredLevels], is_zeroed: Mask, informative: Indices
) -> list[str]:
    """The columns whose values tell nothing, unless their missing values do."""
    names = list(compress(features.names, is_zeroed))
    for name, stored in levels.items():
        if name not in features.texts and (_has_only_rare_levels(stored) or not len(stored.levels)):
            names.append(name)
    are_evidence = {features.columns[j] for j in informative.tolist()}
    return [name for name in names if name not in are_evidence]


def _for_new_rows(ranges: Ranges, cases: Cases, features: Schema, keeps_outliers: bool) -> Ranges:
    # A date's calendar parts need its own value. Parts that take it as a number hold it at the edge.
    is_free = np.isin(features.names, features.dates) | keeps_outliers
    return replace(
        ranges,
        low=np.where(is_free, -LARGEST, ranges.low),
        high=np.where(is_free, LARGEST, ranges.high),
        far_high=np.where(follows_time(cases.rows, features), LARGEST, ranges.far_high),
        clips=not keeps_outliers,
    )


def _missing_shares(cells: Cells, cases: Cases, informative: Indices) -> Floats:
    """(n_columns,) the share of rows that lack each column, where that is evidence; otherwise 0."""
    is_empty = cells.are_empty()
    shares = np.zeros(is_empty.shape[1])
    shares[informative] = cases.sampling_weights() @ is_empty[:, informative] / cases.class_weight.sum()
    return shares


def _notes_on_holding_out(survey: Survey, cases: Cases) -> Iterator[str]:
    if cases.splits.time is not None:
        yield "Every choice was judged on later rows than it was fitted to."
    were_merged = len(cases.rows) < len(survey.sample.rows) and not cases.are_counts
    if cases.rows.groups is not None and not cases.splits.ignored:
        yield "Whole groups were held out for every choice."
    elif cases.splits.units is not None or were_merged:
        yield "Copies and near copies of a row were held out together."


def _notes_on_levels(survey: Survey, levels: Mapping[str, StoredLevels]) -> Iterator[str]:
    only_rare = [name for name, stored in levels.items() if _has_only_rare_levels(stored)]
    if only_rare:
        note = f"Left out as an identifier, with no value that five cases share: {listing(only_rare)}."
        warn(note)
        yield note
    pooled = [name for name, stored in levels.items() if stored.is_pooled and name not in only_rare]
    if pooled:
        yield f"The names of rare levels are not stored, and count as one level: {listing(pooled)}."
    too_many = [counted.name for counted in survey.levels if not counted.is_whole and counted.name in pooled]
    if too_many:
        warn(f"Column {listing(too_many)} has too many levels to keep. The rarest count as one level.")


def _notes_on_empty_cells(
    survey: Survey, features: Schema, levels: Mapping[str, StoredLevels], is_constant: Mask
) -> Iterator[str]:
    if survey.n_incomplete:
        yield f"{survey.n_incomplete:,} of the training rows had missing numbers, and were used."
    constant: list[object] = list(compress(features.numeric or range(features.n_numeric), is_constant))
    for name, stored in levels.items():
        if not (len(stored.levels) or stored.is_pooled or name in features.texts):
            constant.append(name)
    if constant:
        yield f"Left out as constant, empty or nearly empty: {listing(constant)}."
