"""The table that learners see: cleaned cases, and the rest of the source cleaned alike."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import compress

import numpy as np

from discrimen.auto import settings
from discrimen.auto.cases import Cases, HeldOut
from discrimen.auto.screening.categories import LevelCounts
from discrimen.auto.screening.missing import Unmeasured
from discrimen.auto.survey import Survey
from discrimen.classifier.ranges import LARGEST, Ranges
from discrimen.data.arrays import Floats, Indices, Mask
from discrimen.data.cells import Cells
from discrimen.data.copies import columns_by_content
from discrimen.data.features import Features
from discrimen.data.rows import Changed, Rows, Source
from discrimen.data.sample import SampleSize, Supplement


@dataclass(frozen=True)
class Cleaning:
    """What is done to the numbers of every training row."""

    ranges: Ranges | None  # which set outliers and sentinels aside, if there are any
    unmeasured: Unmeasured
    zeroed: Mask  # (n_numeric,) the columns whose values are not used

    def of_rows(self, rows: Rows, multiple: float) -> Rows:
        numbers = rows.numbers if self.ranges is None else self.ranges(Cells(rows.numbers)).numbers
        numbers = self.unmeasured.filled_rows(replace(rows, numbers=numbers))
        weights = rows.weights if multiple == 1 else rows.frequencies * multiple
        numbers = np.where(self.zeroed, 0.0, numbers) if self.zeroed.any() else numbers
        return Rows(numbers, rows.labels, weights)

    def of_cases(self, cases: Cases, features: Features) -> tuple[Cells, Cases]:
        cells = features.in_own_levels(Cells(cases.rows.numbers, cases.rows.categories))
        cells = self.unmeasured.filled(self.ranges(cells) if self.ranges else cells, cases.codes, cases.keys)
        numbers = np.where(self.zeroed, 0.0, cells.numbers) if self.zeroed.any() else cells.numbers
        return cells, cases.with_numbers(numbers)


@dataclass(frozen=True)
class Screened:
    features: Features  # with the levels, and without identifiers
    cells: Cells  # of the cases, in the model's own levels, and without outliers
    cases: Cases  # with the same numbers, but zeros in the columns whose values are not used
    informative: Indices  # the columns whose missing values tell the classes apart
    ranges: Ranges  # for new rows
    notes: tuple[str, ...]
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
        if (multiple := self.cases.source_multiple) is None:
            return self.cases.rows
        return Changed(self._source, partial(self._cleaning.of_rows, multiple=multiple))

    @property
    def has_missing(self) -> bool:
        """Whether any of those numbers may be missing."""
        if self.cases.source_multiple is None:
            return bool(np.isnan(self.cases.rows.numbers).any())
        return bool(self._survey.n_incomplete or self._cleaning.ranges)

    @property
    def level_totals(self) -> tuple[Floats, ...]:
        """(n_levels,) the rows with each level, for each categorical column."""
        pairs = zip(self._counted, self.features.levels, strict=True)
        return tuple(counted.totals[: len(levels)] for counted, levels in pairs)

    def level_counts(self, category: int) -> Floats | None:
        """(n_classes, n_levels) over the source, where that tells more than the cases do."""
        counted, multiple = self._counted[category], self.cases.source_multiple
        was_filled = self.features.n_numeric + category in self._cleaning.unmeasured.columns
        if multiple is None or counted.counts is None or not counted.is_whole or was_filled:
            return None
        return multiple * counted.counts[np.searchsorted(counted.classes, self._survey.totals.classes)]

    @property
    def date_ranges(self) -> Ranges | None:
        """Holds dates at their edges, which `ranges` does not, for a learner that takes them as numbers."""
        is_date, numbers = np.isin(self.features.names, self.features.dates), self.cases.rows.numbers
        if not is_date.any():
            return None
        low, high = np.fmin.reduce(numbers), np.fmax.reduce(numbers)
        return Ranges.between(np.where(is_date, low, -LARGEST), np.where(is_date, high, LARGEST))

    def enlarged(self, n_rows: int) -> tuple[Cells, Cases]:
        """Reads the source again for a sample of up to so many rows, of which the cases are the first."""
        sample = self._survey.sample
        if min(n_rows, sample.n_source_rows) <= len(sample.rows):
            return self.cells, self.cases
        share, size = n_rows / sample.n_source_rows, SampleSize(n_rows - len(sample.rows))
        more = self._source.summarise(partial(Supplement.of, sample.positions, share, size)).joined()
        more.rows.numbers[:, self._cleaning.zeroed] = 0
        rows = replace(more.rows, categories=tuple(compress(more.rows.categories, self._are_kept)))
        both = self.cases.followed_by(rows, more.keys, sample.rows.frequencies.sum())
        return self._cleaning.of_cases(both, self.features)

    @property
    def _are_kept(self) -> list[bool]:
        return [column.name in self.features.categorical for column in self._survey.levels]

    @cached_property
    def _counted(self) -> list[LevelCounts]:
        return list(compress(self._survey.levels, self._are_kept))
