"""What the automatic model makes of an untidy table before it fits anything, and what it warns of."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from discrimen.auto.cases import Cases
from discrimen.auto.screening.leaks import empty_in_a_class, warn_of_leaks
from discrimen.auto.screening.outliers import Wild, find_limits, warn_of_markers
from discrimen.auto.survey import Survey
from discrimen.classifier.limits import Limits
from discrimen.data.arrays import Floats, Mask
from discrimen.data.cells import Cells
from discrimen.data.features import Features
from discrimen.data.rows import Changed, Rows, Source
from discrimen.errors import listing, warn

JUDGED_ROWS = 6_000
# A mostly empty column needs this many values for each class, or it could only mislead.
_FEWEST_VALUES = 10


@dataclass(frozen=True)
class Cleaned:
    features: Features  # with the levels, and without identifiers
    identifiers: list[str]
    level_counts: list[Floats]  # (n_classes, n_levels) for each categorical column, over the whole source
    limits: Limits
    wild: list[Wild]
    cells: Cells  # of the cases, as a model sees them past the limits
    lacking: Mask  # (n_columns,) empty throughout a class: neither values nor gaps are used
    scarce: Mask  # (n_numeric,) nearly empty: only gaps may be used
    cases: Cases  # with gaps for wild cells, and zeros in the numeric columns that are not used

    @classmethod
    def of(cls, survey: Survey, features: Features) -> "Cleaned":
        sampled, classes = survey.sample.rows, survey.tally.classes
        if identifiers := [column.name for column in survey.levels if column.is_identifier]:
            warn(identifier_note(identifiers))
        columns = [column for column in survey.levels if not column.is_identifier]
        categories = tuple(sampled.categories[features.categorical.index(c.name)] for c in columns)
        features = replace(
            features, categorical=tuple(c.name for c in columns), levels=tuple(c.levels for c in columns)
        )
        counts = [c.counts[np.searchsorted(c.classes, classes)] for c in columns if c.counts is not None]
        # Without the identifiers, which would hide copies.
        cases = Cases.of(
            replace(survey.sample, rows=replace(sampled, categories=categories)), survey.tally.weight
        )
        warn_of_leaks(cases, features)

        limits, wild = find_limits(cases.rows, survey.lowest, survey.highest)
        warn_of_markers(wild, features)
        cells = limits(features.in_own_levels(Cells(cases.rows.numbers, cases.rows.categories)))
        lacking, judged = empty_in_a_class(cells, cases, features), cases.evenly(JUDGED_ROWS)
        n_values = (~np.isnan(cells.numbers[judged])).sum(axis=0)
        scarce = n_values < min(_FEWEST_VALUES * len(classes), len(judged) / 4)
        cases = cases.with_numbers(np.where(scarce | lacking[: len(scarce)], 0.0, cells.numbers))
        return cls(features, identifiers, counts, limits, wild, cells, lacking, scarce, cases)

    @property
    def unused(self) -> Mask:
        return self.scarce | self.lacking[: len(self.scarce)]

    @property
    def used_categories(self) -> list[int]:
        return [j for j, is_lacking in enumerate(self.lacking[len(self.scarce) :]) if not is_lacking]

    def whole(self, source: Source) -> Source:
        """Every row, treated as the cases were."""
        if self.cases.source_multiple is None:
            return self.cases.rows
        limits = self.limits if self.wild else None
        return Changed(
            source, partial(_cleaned, limits=limits, unused=self.unused, multiple=self.cases.source_multiple)
        )


def identifier_note(names: Sequence[str]) -> str:
    return f"Left out as an identifier, with nearly a different value in every row: {listing(names)}."


def _cleaned(rows: Rows, limits: Limits | None, unused: Mask, multiple: float) -> Rows:
    numbers = rows.numbers if limits is None else limits(Cells(rows.numbers)).numbers
    weights = rows.weights if multiple == 1 else rows.frequencies * multiple
    return Rows(np.where(unused, 0.0, numbers) if unused.any() else numbers, rows.labels, weights)
