"""One pass over the rows for the classical statistics: moments, gaps and the counts of levels."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from discrimen.analysis.shares import ratio
from discrimen.auto.screening.categories import LevelCounts
from discrimen.data.arrays import Floats, Mask
from discrimen.data.features import Features
from discrimen.data.rows import Changed, Rows, Source
from discrimen.errors import listing
from discrimen.gaussian.covariance.moments import Moments
from discrimen.results.display import by_class, rows_text


def take_census(source: Source, features: Features) -> tuple["Census", Source]:
    """The census, and the source of the complete rows that its moments describe."""
    census_of = partial(Census.of, categorical=features.categorical)
    census = source.summarise(census_of)
    if not census.has_values.all():
        # An empty column would leave no row complete. As a constant it is left out, and named.
        source = Changed(source, partial(_zeroed, columns=~census.has_values))
        census = source.summarise(census_of)
    return census, Changed(source, complete_rows)


def complete_rows(rows: Rows) -> Rows:
    gappy = np.isnan(rows.numbers).any(axis=1)
    return rows.take(~gappy) if gappy.any() else rows


def _zeroed(rows: Rows, columns: Mask) -> Rows:
    return replace(rows, numbers=np.where(columns, 0, rows.numbers))


@dataclass(frozen=True)
class Census:
    everyone: Moments  # of no columns: just the classes and their weights
    complete: Moments
    spreads: Moments  # of the complete rows too, with each class's own diagonal
    levels: tuple[LevelCounts, ...]
    has_gaps: Mask  # (n_features,)
    has_values: Mask  # (n_features,)
    has_groups: bool

    @classmethod
    def of(cls, rows: Rows, categorical: tuple[str, ...]) -> "Census":
        complete, n_gaps = complete_rows(rows), np.isnan(rows.numbers).sum(axis=0)
        return cls(
            Moments.of(replace(rows, numbers=rows.numbers[:, :0]), "diagonal"),
            Moments.of(complete, "pooled"),
            Moments.of(complete, "diagonal"),
            tuple(
                LevelCounts.of(name, column, rows)
                for name, column in zip(categorical, rows.categories, strict=True)
            ),
            n_gaps > 0,
            n_gaps < len(rows),
            rows.groups is not None,
        )

    def merge(self, other: "Census") -> "Census":
        return Census(
            self.everyone.merge(other.everyone),
            self.complete.merge(other.complete),
            self.spreads.merge(other.spreads),
            tuple(map(LevelCounts.merge, self.levels, other.levels)),
            self.has_gaps | other.has_gaps,
            self.has_values | other.has_values,
            self.has_groups,
        )

    @property
    def deviations(self) -> Floats:
        """NaN for a class of one row."""
        moments = self.spreads
        squares = np.reshape([scatter.diagonal() for scatter in moments.scatters], moments.mean.shape)
        deviations: Floats = np.sqrt(ratio(squares, moments.weight[:, None] - 1)) * moments.unit
        return deviations

    def tables(self, rows_per_case: Mapping[object, float]) -> dict[str, Floats]:
        """Each category's counts of cases, by class and level."""
        return {
            c.name: c.counts / np.array([rows_per_case.get(k, 1) for k in c.classes.tolist()]).reshape(-1, 1)
            for c in self.levels
            if c.counts is not None and c.is_whole and not c.is_identifier
        }

    def left_out(self, features: Features) -> Iterator[str]:
        if tested := self.tables({}):
            yield f"Each text column is tested alone, and is in no other statistic: {listing(tested)}."
        if identifiers := [column.name for column in self.levels if column.name not in tested]:
            yield f"The statistics leave out as having too many different values: {listing(identifiers)}."
        if self.has_gaps.any():
            incomplete = rows_text(self.everyone.weight.sum() - self.complete.weight.sum())
            gappy = features.list(np.flatnonzero(self.has_gaps))
            lost = np.setdiff1d(self.everyone.classes, self.complete.classes)
            dropped = self.everyone.weight.copy()
            dropped[self.everyone.classes.searchsorted(self.complete.classes)] -= self.complete.weight
            yield (
                f"The statistics leave out {incomplete} with gaps in {gappy}."
                + f" That is every row of class {listing(lost)}." * bool(lost.size)
                + f" {by_class(dict(zip(self.everyone.classes.tolist(), dropped.round(6), strict=True)))}"
            )
