"""The search for the Gaussians: a power transform, then the covariances and tails that predict best."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from discrimen.auto import settings
from discrimen.auto.cases import CaseFold, Cases, HeldOut
from discrimen.auto.learners.gaussians.candidates import JudgedRows, on_offer
from discrimen.auto.learners.gaussians.directions import own_directions
from discrimen.auto.learners.gaussians.incomplete import Imputer
from discrimen.auto.learners.gaussians.power import fit_power, median_deviation
from discrimen.auto.learners.gaussians.ranking import Leaderboard
from discrimen.auto.learners.gaussians.standardised import Standardised
from discrimen.auto.learners.learner import Member
from discrimen.auto.screening.identifiers import follows_time
from discrimen.auto.screening.screened import Screened
from discrimen.auto.stacking import Stacking
from discrimen.classifier.combinations import Transformed
from discrimen.classifier.power import PowerTransform
from discrimen.data.arrays import Floats, Indices, Mask, block_rows
from discrimen.data.rows import Rows, Source, merge_all
from discrimen.gaussian.covariance.moments import Form, Moments
from discrimen.gaussian.density.densities import Distances
from discrimen.gaussian.density.typicality import (
    EmpiricalDistribution,
    OwnClassDistribution,
    Rarity,
    TypicalityModel,
)
from discrimen.kernels.threads import row_blocks

_POWER_CELLS = 200_000


def learn_gaussians(table: Screened, stack: Stacking) -> Iterator[Sequence[Member]]:
    """Choose on the judged cases, then estimate from all the rows."""
    judged = table.cases.evenly(settings.JUDGED_ROWS)
    cases = table.cases.take(judged)
    held = table.held._replace(positions=np.searchsorted(judged, table.held.positions))
    n_rows, n_features = cases.class_weight.sum(), cases.rows.numbers.shape[1]
    per_class = len(cases.priors) * min(n_features, n_rows) ** 2
    must_share = per_class > max(settings.COVARIANCE_CELLS, n_rows * n_features)
    plain = _View(cases, "pooled" if must_share else "per_class", table.has_missing)
    best = min([plain, *plain.transformed()], key=lambda view: view.quick.loss)
    if len(judged) < len(table.cases.rows) or cases.source_multiple is not None:
        best = replace(best, source=table.source, imputer_so_far=best.imputer)
    ranking = best.ranked(held)
    scorer, scores = ranking.average(best.standardised)
    notes = [*ranking.notes()]
    for transform in filter(None, [best.power, table.date_ranges]):
        scorer = Transformed(transform, scorer)
    if best.power is None:
        typicality = _typicality(ranking, best, table)
    else:  # A power transform pulls far values in, where typicality should see them.
        notes.append("Numeric columns are first made less skewed (Yeo-Johnson), which predicted better.")
        typicality = _typicality(plain.ranked(plain.quick.held, 1), plain, table)
    if must_share:
        notes.append("The classes have too few rows for a covariance each, so they share one.")
    densities = typicality.densities
    if follows_time(table.cases.rows, table.features).any():
        typicality = typicality_alone(table, np.ones(n_features, bool))
    yield [Member(scorer, scores, tuple(notes), typicality=typicality)]
    if must_share:
        yield from own_directions(densities, table.cases, table.held)


def typicality_alone(table: Screened, used: Mask) -> TypicalityModel:
    """Over the `used` columns, but for those that follow the time, in which every later row would be odd."""
    used = used[: table.features.n_numeric] & ~follows_time(table.cases.rows, table.features)
    cases = table.cases.take(table.cases.evenly(settings.QUICK_ROWS))
    numbers = np.where(used, cases.rows.numbers, 0.0)
    view = _View(cases.with_numbers(numbers), "pooled", bool(np.isnan(numbers).any()))
    return _typicality(view.ranked(view.quick.held, 1), view, table)


def _typicality(ranking: Leaderboard, view: "_View", table: Screened) -> TypicalityModel:
    held, squared, cases = ranking.held, ranking.ranked[0].distances.T, view.cases
    distances = Distances(squared, np.zeros(1), ranking.dimensions[:, None])
    own = distances._replace(squared=np.take_along_axis(squared, held.codes[:, None], axis=1))
    n_cases = (cases.rows.frequencies / cases.case_weights)[held.positions]
    return TypicalityModel(
        next(ranking.densities(view.standardised, 1)),
        EmpiricalDistribution.fit(distances, held.sampling_weights, float(n_cases.sum())),
        OwnClassDistribution.fit(own, held.codes, n_cases, len(cases.priors)),
        Rarity(table.level_totals) if table.level_totals else None,
    )


@dataclass(frozen=True)
class _View:
    """The numeric columns under one transform."""

    cases: Cases  # already transformed
    form: Form
    has_missing: bool
    power: PowerTransform | None = None
    among: Indices | None = None
    source: Source | None = None  # untransformed; without it, the moments are those of the cases
    imputer_so_far: Imputer | None = None
    _of_fold: dict[bytes, Standardised] = field(default_factory=dict)

    def transformed(self) -> Iterator["_View"]:
        """Exponents chosen with the labels of wide rows would leak them, so those get none."""
        cases, kept, units = self.cases, self.standardised.kept, self.cases.splits.units
        n_features = cases.rows.numbers.shape[1]
        if kept.size and not self._is_wide and (units is None or n_features <= len(np.unique(units))):
            scale = np.ones(n_features)
            scale[kept] = self.standardised.deviation
            some = cases.evenly(min(settings.QUICK_ROWS, _POWER_CELLS // n_features))
            power = fit_power(
                cases.rows.numbers[some], cases.codes[some], cases.sampling_weights(some), scale
            )
            numbers = power.apply(cases.rows.numbers)
            yield _View(cases.with_numbers(numbers), self.form, self.has_missing, power, kept)

    @cached_property
    def imputer(self) -> Imputer | None:
        if self.imputer_so_far or not self.has_missing:
            return self.imputer_so_far
        return Imputer.fit(self.cases.rows, self.form, wide=self._is_wide)

    @cached_property
    def standardised(self) -> Standardised:
        if self.source is None:
            return self._standardise(_moments(self.cases.rows, self.form, self.imputer, None))
        moments_of = partial(_moments, form=self.form, imputer=self.imputer, power=self.power)
        return self._standardise(self.source.summarise(moments_of))

    @cached_property
    def quick(self) -> Leaderboard:
        """Every candidate, judged on fewer rows, with their missing values filled in."""
        held = self.cases.held_out(settings.QUICK_ROWS)
        return Leaderboard.of(self._judged(held, exact=False), on_offer(self.standardised), held)

    def ranked(self, held: HeldOut, n_finalists: int | None = None) -> Leaderboard:
        exact = self.has_missing and self.form != "pooled"
        if not exact and np.array_equal(held.positions, self.quick.held.positions):
            return self.quick
        finalists = self.quick.finalists(n_finalists or settings.FINALISTS)
        return Leaderboard.of(self._judged(held, exact), finalists, held)

    @property
    def _is_wide(self) -> bool:
        return bool(self.cases.rows.numbers.shape[1] > self.cases.rows.frequencies.sum() + 1e-9)

    def _standardise(self, moments: Moments) -> Standardised:
        return Standardised.of(moments, self.among, self._usual_deviation)

    @cached_property
    def _usual_deviation(self) -> Floats:
        some = self.cases.evenly(settings.QUICK_ROWS)
        return median_deviation(self.cases.rows.numbers[some], self.cases.sampling_weights(some))

    def _fitted_to(self, fold: CaseFold) -> Standardised:
        if fold.fitted.all():
            return self.standardised
        if (key := fold.fitted.tobytes()) not in self._of_fold:
            rows = self.cases.rows.take(fold.fitted)
            self._of_fold[key] = self._standardise(_moments(rows, self.form, self.imputer, None))
        return self._of_fold[key]

    def _judged(self, held: HeldOut, exact: bool) -> list[tuple[Indices, JudgedRows]]:
        found = []
        for fold in self.cases.folds(held):
            standardised, rows = self._fitted_to(fold), self.cases.rows.take(held.positions[fold.judged])
            numbers, is_in_span = rows.numbers, standardised.basis is not None
            if self.imputer and (self._is_wide or is_in_span):
                numbers = self.imputer.fill_plainly(numbers)
            coordinates = standardised.coordinates(numbers)
            if not exact and np.isnan(coordinates).any():
                coordinates = standardised.filled(coordinates)
            outside = standardised.outside(numbers).clip(0) if is_in_span and not fold.removed.any() else 0.0
            cases = rows.labels.codes, rows.frequencies, fold.removed
            found.append((fold.judged, JudgedRows(standardised, coordinates, *cases, outside)))
        return found


def _moments(rows: Rows, form: Form, imputer: Imputer | None, power: PowerTransform | None) -> Moments:
    if imputer is None and power is None:
        return Moments.of(rows, form)

    def of_block(block: slice) -> Moments:
        part = rows.take(block)
        part = part if power is None else replace(part, numbers=power.apply(part.numbers))
        return Moments.of(part, form) if imputer is None else imputer.moments(part)

    n_features = rows.numbers.shape[1]
    step = max(4 * block_rows(n_features), 8 * n_features, 256 * len(rows.labels.levels))
    return merge_all(map(of_block, row_blocks(len(rows), step) or [slice(0)]))
