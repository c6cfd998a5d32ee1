"""The learner of Gaussians: a power transform, then the covariances and tails that predict best."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from discrimen.auto import settings
from discrimen.auto.cases import CaseFold, Cases, HeldOut
from discrimen.auto.learners.gaussians.candidates import JudgedRows, on_offer
from discrimen.auto.learners.gaussians.class_directions import own_directions
from discrimen.auto.learners.gaussians.imputer import Imputer
from discrimen.auto.learners.gaussians.leaderboard import Leaderboard
from discrimen.auto.learners.gaussians.power_exponents import fit_power, median_deviation
from discrimen.auto.learners.gaussians.standardised import Standardised
from discrimen.auto.learners.learner import Member
from discrimen.auto.screening.identifiers import follows_time
from discrimen.auto.screening.screened import Screened
from discrimen.auto.stacking import Stacking
from discrimen.classifier.combinations import Transformed
from discrimen.classifier.power import PowerTransform
from discrimen.gaussian.covariance.moments import Form, Moments
from discrimen.gaussian.density.densities import Distances
from discrimen.gaussian.density.typicality import (
    EmpiricalDistribution,
    OwnClassDistribution,
    Rarity,
    TypicalityModel,
)
from discrimen.kernels.threads import row_blocks
from discrimen.rows.arrays import Floats, Indices, Mask, block_rows
from discrimen.rows.rows import Rows, Source, merge_all


def learn_gaussians(table: Screened, stack: Stacking) -> Iterator[Sequence[Member]]:
    """Chooses on the judged cases, then estimates from all the rows."""
    judged = table.cases.evenly(settings.JUDGED_ROWS)
    cases = table.cases.take(judged)
    held = table.held._replace(positions=np.searchsorted(judged, table.held.positions))
    must_share = _must_share_a_covariance(cases)

    plain = _Search(cases, "pooled" if must_share else "per_class", table.has_missing)
    best = plain
    transformed = plain.after_power_transform()
    if transformed is not None and transformed.first_round.loss < plain.first_round.loss:
        best = transformed
    if len(judged) < len(table.cases.rows) or cases.source_multiple is not None:
        best = replace(best, source=table.source, fitted_imputer=best.imputer)

    leaderboard = best.final_round(held, settings.FINALISTS)
    scorer, scores = leaderboard.average(best.standardised)
    for transform in (best.power, table.date_ranges):
        if transform is not None:
            scorer = Transformed(transform, scorer)

    notes = list(leaderboard.notes())
    if best.power is None:
        typicality = _typicality(leaderboard, best, table)
    else:
        notes.append("Numeric columns are first made less skewed (Yeo-Johnson), which predicted better.")
        # A power transform pulls far values in, where typicality should see them.
        typicality = _typicality(plain.final_round(plain.first_round.held, 1), plain, table)
    if must_share:
        notes.append("The classes have too few rows for a covariance each, so they share one.")
    densities = typicality.densities
    if follows_time(table.cases.rows, table.features).any():
        typicality = typicality_alone(table, np.ones(table.features.n_numeric, bool))

    yield [Member(scorer, scores, tuple(notes), typicality=typicality)]
    if must_share:
        yield from own_directions(densities, table.cases, table.held)


def _must_share_a_covariance(cases: Cases) -> bool:
    """Whether one for each class would hold very many numbers, and more than the table does."""
    n_rows = cases.class_weight.sum()
    n_features = cases.rows.numbers.shape[1]
    n_cells = len(cases.priors) * min(n_features, n_rows) ** 2
    return bool(n_cells > max(settings.COVARIANCE_CELLS, n_rows * n_features))


def typicality_alone(table: Screened, used: Mask) -> TypicalityModel:
    """Over the `used` columns, but for those that follow the time, in which every later row would be odd."""
    used = used[: table.features.n_numeric] & ~follows_time(table.cases.rows, table.features)
    cases = table.cases.take(table.cases.evenly(settings.QUICK_ROWS))
    numbers = np.where(used, cases.rows.numbers, 0.0)
    search = _Search(cases.with_numbers(numbers), "pooled", bool(np.isnan(numbers).any()))
    return _typicality(search.final_round(search.first_round.held, 1), search, table)


def _typicality(leaderboard: Leaderboard, search: "_Search", table: Screened) -> TypicalityModel:
    """From the held-out distances under the best candidate."""
    held = leaderboard.held
    cases = search.cases
    squared = leaderboard.ranked[0].distances.T
    distances = Distances(squared, np.zeros(1), leaderboard.dimensions[:, None])
    to_own_class = distances._replace(squared=np.take_along_axis(squared, held.codes[:, None], axis=1))
    n_cases = (cases.rows.frequencies / cases.case_weights)[held.positions]
    return TypicalityModel(
        next(leaderboard.densities(search.standardised, 1)),
        EmpiricalDistribution.fit(distances, held.sampling_weights, float(n_cases.sum())),
        OwnClassDistribution.fit(to_own_class, held.codes, n_cases, len(cases.priors)),
        Rarity(table.level_totals) if table.level_totals else None,
    )


@dataclass(frozen=True)
class _Search:
    """The search among covariances and tails, for the numeric columns under one transform."""

    cases: Cases  # already transformed
    form: Form
    has_missing: bool
    power: PowerTransform | None = None
    columns: Indices | None = None  # that may be used; by default all
    source: Source | None = None  # untransformed; without it, the moments are those of the cases
    fitted_imputer: Imputer | None = None  # to use, instead of fitting one
    _of_fold: dict[bytes, Standardised] = field(default_factory=dict)

    def after_power_transform(self) -> "_Search | None":
        """None with more columns than rows or groups, where exponents would leak the labels."""
        cases = self.cases
        kept = self.standardised.kept
        n_features = cases.rows.numbers.shape[1]
        units = cases.splits.units
        if not kept.size or self._is_wide or (units is not None and n_features > len(np.unique(units))):
            return None
        scale = np.ones(n_features)
        scale[kept] = self.standardised.deviation
        some = cases.evenly(min(settings.QUICK_ROWS, settings.POWER_CELLS // n_features))
        weights = cases.sampling_weights(some)
        power = fit_power(cases.rows.numbers[some], cases.codes[some], weights, scale, cases.case_ids[some])
        transformed = cases.with_numbers(power.apply(cases.rows.numbers))
        return _Search(transformed, self.form, self.has_missing, power, kept)

    @cached_property
    def imputer(self) -> Imputer | None:
        if self.fitted_imputer or not self.has_missing:
            return self.fitted_imputer
        return Imputer.fit(self.cases.rows, self.form, wide=self._is_wide)

    @cached_property
    def standardised(self) -> Standardised:
        if self.source is None:
            return self._standardise(_moments(self.cases.rows, self.form, self.imputer, None))
        moments_of = partial(_moments, form=self.form, imputer=self.imputer, power=self.power)
        return self._standardise(self.source.summarise(moments_of))

    @cached_property
    def first_round(self) -> Leaderboard:
        """Every candidate, judged on fewer rows, with their missing values filled in."""
        held = self.cases.held_out(settings.QUICK_ROWS)
        return Leaderboard.of(self._judged(held, fills_missing=True), on_offer(self.standardised), held)

    def final_round(self, held: HeldOut, n_finalists: int) -> Leaderboard:
        """The best few covariances, with missing values integrated out unless the classes must share one."""
        fills_missing = not self.has_missing or self.form == "pooled"
        if fills_missing and np.array_equal(held.positions, self.first_round.held.positions):
            return self.first_round
        return Leaderboard.of(
            self._judged(held, fills_missing), self.first_round.finalists(n_finalists), held
        )

    @property
    def _is_wide(self) -> bool:
        rows = self.cases.rows
        return bool(rows.numbers.shape[1] > rows.frequencies.sum() + 1e-9)

    def _standardise(self, moments: Moments) -> Standardised:
        return Standardised.of(moments, self.columns, self._median_deviation)

    @cached_property
    def _median_deviation(self) -> Floats:
        some = self.cases.evenly(settings.QUICK_ROWS)
        return median_deviation(self.cases.rows.numbers[some], self.cases.sampling_weights(some))

    def _fitted_to(self, fold: CaseFold) -> Standardised:
        if fold.fitted.all():
            return self.standardised
        key = fold.fitted.tobytes()
        if key not in self._of_fold:
            rows = self.cases.rows.take(fold.fitted)
            self._of_fold[key] = self._standardise(_moments(rows, self.form, self.imputer, None))
        return self._of_fold[key]

    def _judged(self, held: HeldOut, fills_missing: bool) -> list[tuple[Indices, JudgedRows]]:
        """For each fold, the positions of its rows among the held-out ones, and those rows."""
        found = []
        for fold in self.cases.folds(held):
            standardised = self._fitted_to(fold)
            rows = self.cases.rows.take(held.positions[fold.judged])
            numbers = rows.numbers
            has_basis = standardised.basis is not None
            if self.imputer and (self._is_wide or has_basis):
                numbers = self.imputer.fill_plainly(numbers)
            coordinates = standardised.coordinates(numbers)
            if fills_missing and np.isnan(coordinates).any():
                coordinates = standardised.filled(coordinates)
            # Rows that were in the fit lie in the span of its basis.
            outside: Floats | float = 0.0
            if has_basis and not fold.removed.any():
                outside = standardised.outside(numbers).clip(0)
            judged = JudgedRows(
                standardised, coordinates, rows.labels.codes, rows.frequencies, fold.removed, outside
            )
            found.append((fold.judged, judged))
        return found


def _moments(rows: Rows, form: Form, imputer: Imputer | None, power: PowerTransform | None) -> Moments:
    """Transforming and filling in make copies, so those take the rows a block at a time."""
    if imputer is None and power is None:
        return Moments.of(rows, form)

    def of_block(block: slice) -> Moments:
        part = rows.take(block)
        if power is not None:
            part = replace(part, numbers=power.apply(part.numbers))
        return Moments.of(part, form) if imputer is None else imputer.moments(part)

    # A block must be long enough that merging its moments costs less than finding them.
    n_features = rows.numbers.shape[1]
    n_block_rows = max(4 * block_rows(n_features), 8 * n_features, 256 * len(rows.labels.levels))
    blocks = row_blocks(len(rows), n_block_rows) or [slice(0)]
    return merge_all(map(of_block, blocks))
