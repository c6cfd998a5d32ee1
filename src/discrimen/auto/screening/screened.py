"""The table that learners see: cleaned cases, and the rest of the source cleaned alike."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from discrimen.auto import settings
from discrimen.auto.cases import Cases, HeldOut
from discrimen.auto.screening.identifiers import Identifiers
from discrimen.auto.screening.missing import Unmeasured
from discrimen.auto.screening.rare_levels import StoredLevels
from discrimen.auto.screening.stored_ranges import rounded_outwards
from discrimen.auto.survey import Survey
from discrimen.classifier.ranges import LARGEST, Ranges
from discrimen.rows.arrays import Floats, Indices, Mask
from discrimen.rows.cells import Cells
from discrimen.rows.copies import columns_by_content
from discrimen.rows.rows import Changed, Rows, Source
from discrimen.rows.sample import SampleSize, Supplement
from discrimen.table.schema import Schema


@dataclass(frozen=True)
class Cleaning:
    """What is done to every training row."""

    identifiers: Identifiers
    outliers: Ranges | None  # which set slips and sentinels aside, if there are any
    unmeasured: Unmeasured
    is_zeroed: Mask  # (n_numeric,) the columns whose values are not used

    def of_rows(self, rows: Rows, multiple: float) -> Rows:
        """The numbers of a chunk of the source, with its weights multiplied."""
        if self.outliers is not None:
            rows = replace(rows, numbers=self.outliers(Cells(rows.numbers)).numbers)
        numbers = self.with_zeros(self.unmeasured.filled_rows(rows))
        weights = rows.weights if multiple == 1 else rows.frequencies * multiple
        return Rows(numbers, rows.labels, weights)

    def of_cases(self, cases: Cases, features: Schema) -> tuple[Cells, Cases]:
        """`Screened.cells` and `Screened.cases`, from cases that are free of identifiers."""
        cells = features.in_own_levels(Cells(cases.rows.numbers, cases.rows.categories))
        if self.outliers is not None:
            cells = self.outliers(cells)
        cells = self.unmeasured.filled(cells, cases.codes, cases.keys)
        return cells, cases.with_numbers(self.with_zeros(cells.numbers))

    def with_zeros(self, numbers: Floats) -> Floats:
        return np.where(self.is_zeroed, 0.0, numbers) if self.is_zeroed.any() else numbers


@dataclass(frozen=True)
class Screened:
    """A table that is ready to learn from."""

    features: Schema  # with the levels, and without identifiers
    cells: Cells  # of the cases, in the model's own levels, and without outliers
    cases: Cases  # with the same numbers, but zeros in the columns whose values are not used
    informative: Indices  # the columns whose missing values tell the classes apart
    ranges: Ranges  # for new rows
    notes: tuple[str, ...]
    _levels: tuple[StoredLevels, ...]
    _survey: Survey
    _source: Source
    _cleaning: Cleaning

    @cached_property
    def held(self) -> HeldOut:
        return self.cases.held_out(settings.JUDGED_ROWS)

    @cached_property
    def column_order(self) -> Indices:
        """(n_columns,) their positions, in an order that their contents alone decide."""
        return columns_by_content(self.cases.rows)

    @property
    def categories(self) -> list[int]:
        """The categorical columns whose levels are used."""
        left_out = {*self.features.unused, *self.features.texts}
        return [j for j, name in enumerate(self.features.categorical) if name not in left_out]

    @property
    def source(self) -> Source:
        """The cleaned numbers of every row."""
        multiple = self.cases.source_multiple
        if multiple is None:
            return self.cases.rows
        return Changed(self._source, partial(self._cleaning.of_rows, multiple=multiple))

    @property
    def has_missing(self) -> bool:
        """Whether any of those numbers may be missing."""
        if self.cases.source_multiple is None:
            return bool(np.isnan(self.cases.rows.numbers).any())
        return self._survey.n_incomplete > 0 or self._cleaning.outliers is not None

    @property
    def level_totals(self) -> tuple[Floats, ...]:
        """For each categorical column, (n_levels,) the rows with each level. An unused column has none."""
        pairs = zip(self._levels, self.features.levels, strict=True)
        return tuple(stored.totals[: len(levels)] for stored, levels in pairs)

    def level_counts(self, category: int) -> Floats | None:
        """(n_classes, n_levels) over the source, where that tells more than the cases do."""
        stored = self._levels[category]
        multiple = self.cases.source_multiple
        was_filled = self.features.n_numeric + category in self._cleaning.unmeasured.columns
        if multiple is None or stored.counts is None or was_filled:
            return None
        # The counts may have a line for a class of weight 0, which the model lacks.
        return multiple * stored.counts[np.searchsorted(stored.classes, self._survey.totals.classes)]

    @property
    def date_ranges(self) -> Ranges | None:
        """Holds dates at their edges, which `ranges` does not, for a learner that takes them as numbers."""
        is_date = np.isin(self.features.names, self.features.dates)
        if not is_date.any():
            return None
        numbers = self.cases.rows.numbers
        exact = Ranges.between(np.fmin.reduce(numbers), np.fmax.reduce(numbers))
        rounded = rounded_outwards(exact, self.cases)
        low = np.where(is_date, rounded.low, -LARGEST)
        high = np.where(is_date, rounded.high, LARGEST)
        return Ranges.between(low, high)

    def enlarged(self, n_rows: int) -> tuple[Cells, Cases]:
        """Reads the source again for a sample of up to so many rows, of which the cases are the first."""
        sample = self._survey.sample
        if min(n_rows, sample.n_source_rows) <= len(sample.rows):
            return self.cells, self.cases
        share = n_rows / sample.n_source_rows
        size = SampleSize(n_rows - len(sample.rows))
        more = self._source.summarise(partial(Supplement.of, sample.positions, share, size)).joined()
        rows = self._cleaning.identifiers.removed_from(more.rows, more.positions)
        rows = replace(rows, numbers=self._cleaning.with_zeros(rows.numbers))
        both = self.cases.followed_by(rows, more.keys, sample.rows.frequencies.sum())
        return self._cleaning.of_cases(both, self.features)
