"""From a survey of the rows to the table that learners see."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import compress

import numpy as np

from discrimen.auto.cases import Cases
from discrimen.auto.screening.identifiers import find_identifiers
from discrimen.auto.screening.missing import Unmeasured, informative_columns, scarce_columns
from discrimen.auto.screening.outliers import find_ranges
from discrimen.auto.screening.screened import Cleaning, Screened
from discrimen.auto.survey import Survey
from discrimen.data.arrays import Mask
from discrimen.data.cells import Cells
from discrimen.data.features import Features
from discrimen.data.file_order import warn_about_file_order
from discrimen.data.rows import Source
from discrimen.errors import listing


def screen(survey: Survey, source: Source, features: Features, keeps_outliers: bool = False) -> Screened:
    # Identifiers go first, since they would hide copies.
    sample, features, counters, notes = find_identifiers(survey, features)
    cases = Cases.of(sample, survey.totals.weight)
    cases.splits.warn()
    warn_about_file_order(sample.rows, sample.positions)

    lowest, highest = (np.where(counters, 0, ends) for ends in (survey.lowest, survey.highest))
    ranges, training_ranges, outlier_notes = find_ranges(cases, lowest, highest, features, keeps_outliers)
    cells = training_ranges(features.in_own_levels(Cells(cases.rows.numbers, cases.rows.categories)))
    unmeasured = Unmeasured.find(cells, cases, features)
    cells = unmeasured.filled(cells, cases.codes, cases.keys)
    informative, scarce = informative_columns(cells, cases), scarce_columns(cells, cases)

    is_constant = ~(training_ranges.low < training_ranges.high)
    has_no_use = np.array([*(scarce | is_constant), *(not len(each) for each in features.levels)], bool)
    has_no_use &= ~np.isin(features.columns, features.texts)
    notes += [*outlier_notes, *unmeasured.notes, *_notes(survey, cases, features, has_no_use, counters)]
    has_no_use[informative] = False
    features = replace(features, unused=tuple(compress(features.columns, has_no_use)))

    missing_shares = np.zeros(features.n_columns)
    missing_shares[informative] = cases.sampling_weights() @ cells.are_empty()[:, informative]
    ranges = replace(ranges, missing_shares=missing_shares / cases.class_weight.sum())
    cleaning = Cleaning(training_ranges if outlier_notes else None, unmeasured, scarce | counters)
    cases = cases.with_numbers(np.where(scarce, 0.0, cells.numbers))
    return Screened(features, cells, cases, informative, ranges, tuple(notes), survey, source, cleaning)


def _notes(
    survey: Survey, cases: Cases, features: Features, has_no_use: Mask, counters: Mask
) -> Iterator[str]:
    if cases.splits.time is not None:
        yield "Every choice was judged on later rows than it was fitted to."
    if cases.rows.groups is not None and not cases.splits.ignored:
        yield "Whole groups were held out for every choice."
    elif cases.splits.units is not None or (
        len(cases.rows) < len(survey.sample.rows) and not cases.are_counts
    ):
        yield "Copies and near copies of a row were held out together."
    if survey.n_incomplete:
        yield f"{survey.n_incomplete:,} of the training rows had missing numbers, and were used."
    constant = np.flatnonzero(has_no_use & ~np.pad(counters, (0, len(features.categorical))))
    if constant.size:
        names = constant.tolist() if features.numeric is None else [features.columns[j] for j in constant]
        yield f"Left out as constant, empty or nearly empty: {listing(names)}."
