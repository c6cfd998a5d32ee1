"""From a survey of the rows to the table that learners see."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress

import numpy as np

from discrimen.auto import settings
from discrimen.auto.cases import Cases, HeldOut
from discrimen.auto.screening.identifiers import find_identifiers
from discrimen.auto.screening.missing import Unmeasured, informative_columns, scarce_columns
from discrimen.auto.screening.outliers import find_ranges
from discrimen.auto.survey import Survey
from discrimen.classifier.ranges import LARGEST, Ranges
from discrimen.data.arrays import Floats, Indices, Mask
from discrimen.data.cells import Cells
from discrimen.data.features import Features
from discrimen.data.file_order import warn_about_file_order
from discrimen.data.rows import Changed, Rows, Source
from discrimen.data.sample import Sample
from discrimen.errors import listing


@dataclass(frozen=True)
class Screened:
    features: Features  # with the levels, and without identifiers
    cells: Cells  # of the cases, in the model's own levels, and without outliers
    cases: Cases  # with the same numbers, but zeros in the columns whose values are not used
    held: HeldOut
    informative: Indices  # the columns whose missing values tell the classes apart
    level_counts: dict[int, Floats]  # (n_classes, n_levels) over the source, where it has more than the cases
    source: Source  # the numbers of every row, treated as those of the cases were
    has_missing: bool  # among those numbers
    ranges: Ranges  # for new rows
    notes: tuple[str, ...]
    level_totals: tuple[Floats, ...]  # (n_levels,) the rows with each level, for each categorical column
    # Reads the source again for a sample of up to so many rows, of which the cases are the first.
    enlarged: Callable[[int], tuple[Cells, Cases]]

    @property
    def categories(self) -> list[int]:
        """The categorical columns whose levels are used."""
        left_out = {*self.features.unused, *self.features.texts}
        return [j for j, name in enumerate(self.features.categorical) if name not in left_out]

    @property
    def date_ranges(self) -> Ranges | None:
        """Holds dates at their edges, which `ranges` does not, for a learner that takes them as numbers."""
        if not self.features.dates:
            return None
        is_date, numbers, none = (
            np.isin(self.features.names, self.features.dates),
            self.cases.rows.numbers,
            np.empty(0, np.intp),
        )
        low, high = np.where(
            is_date, [np.fmin.reduce(numbers), np.fmax.reduce(numbers)], [[-LARGEST], [LARGEST]]
        )
        return Ranges(low, high, low, high, none, np.empty(0), none)


def screen(survey: Survey, source: Source, features: Features, keeps_outliers: bool = False) -> Screened:
    # Identifiers go first, since they would hide copies.
    sample, features, counters, notes = find_identifiers(survey, features)
    cases = Cases.of(sample, survey.tally.weight)
    cases.splits.warn()
    warn_about_file_order(sample.rows, sample.positions)
    lowest, highest = (np.where(counters, 0, ends) for ends in (survey.lowest, survey.highest))
    ranges, training_ranges, outlier_notes = find_ranges(cases, lowest, highest, features, keeps_outliers)
    cells = training_ranges(features.in_own_levels(Cells(cases.rows.numbers, cases.rows.categories)))
    unmeasured = Unmeasured.find(cells, cases, features)
    cells = unmeasured.filled(cells, cases.codes, cases.keys)

    informative, scarce = informative_columns(cells, cases), scarce_columns(cells, cases)
    has_no_use = np.append(
        scarce | ~(training_ranges.low < training_ranges.high), [not len(each) for each in features.levels]
    )
    has_no_use = has_no_use.astype(bool) & ~np.isin(features.columns, features.texts)
    notes += [*outlier_notes, *unmeasured.notes, *_notes(survey, cases, features, has_no_use, counters)]
    has_no_use[informative] = False
    features = replace(features, unused=tuple(compress(features.columns, has_no_use)))

    cases = cases.with_numbers(np.where(scarce, 0.0, cells.numbers))

    def enlarged(n_rows: int, source: Source = source) -> tuple[Cells, Cases]:
        if min(n_rows, sample.n_source_rows) <= len(sample.rows):
            return cells, cases
        larger = source.summarise(partial(Sample.of, size=sample.size._replace(at_random=n_rows)))
        is_new = ~np.isin(larger.positions, sample.positions)
        rows, kept = (
            larger.rows.take(is_new),
            [column.name in features.categorical for column in survey.levels],
        )
        numbers = np.where(scarce | counters, 0.0, rows.numbers)
        rows = replace(rows, numbers=numbers, categories=tuple(compress(rows.categories, kept)))
        both = cases.followed_by(rows, larger.keys[is_new], sample.rows.frequencies.sum())
        own = training_ranges(features.in_own_levels(Cells(both.rows.numbers, both.rows.categories)))
        own = unmeasured.filled(own, both.codes, both.keys)
        return own, both.with_numbers(np.where(scarce, 0.0, own.numbers))

    has_missing, level_counts = bool(np.isnan(cases.rows.numbers).any()), {}
    counted = {column.name: column for column in survey.levels}
    if (multiple := cases.source_multiple) is None:
        source = cases.rows
    else:
        has_missing |= bool(survey.n_incomplete or outlier_notes)
        screened = partial(
            _screened, training_ranges if outlier_notes else None, unmeasured, scarce | counters, multiple
        )
        source = Changed(source, screened)
        for j, name in enumerate(features.categorical):
            counts, classes = counted[name].counts, counted[name].classes
            if (
                counts is not None
                and counted[name].is_whole
                and features.n_numeric + j not in unmeasured.columns
            ):
                level_counts[j] = multiple * counts[np.searchsorted(classes, survey.tally.classes)]
    totals = tuple(
        counted[name].totals[: 0 if name in features.texts else None] for name in features.categorical
    )
    held = cases.held_out(settings.JUDGED_ROWS)
    return Screened(
        features,
        cells,
        cases,
        held,
        informative,
        level_counts,
        source,
        has_missing,
        ranges,
        tuple(notes),
        totals,
        enlarged,
    )


def _screened(
    ranges: Ranges | None, unmeasured: Unmeasured, zeroed: Mask, multiple: float, rows: Rows
) -> Rows:
    numbers = rows.numbers if ranges is None else ranges(Cells(rows.numbers)).numbers
    numbers = unmeasured.filled_rows(replace(rows, numbers=numbers))
    weights = rows.weights if multiple == 1 else rows.frequencies * multiple
    return Rows(np.where(zeroed, 0.0, numbers) if zeroed.any() else numbers, rows.labels, weights)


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
