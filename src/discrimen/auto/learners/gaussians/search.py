"""The search for the Gaussian part: a transform, then the covariances and tails that predict best."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import NamedTuple

import numpy as np

from discrimen.auto.cases import Cases, HeldOutCases
from discrimen.auto.learners.frequencies import Evidence
from discrimen.auto.learners.gaussians.candidates import JudgedRows, on_offer
from discrimen.auto.learners.gaussians.incomplete import Imputer
from discrimen.auto.learners.gaussians.medians import median_deviation
from discrimen.auto.learners.gaussians.power import fit_power
from discrimen.auto.learners.gaussians.ranking import Ranking
from discrimen.auto.learners.gaussians.standardised import Standardised
from discrimen.classifier.combinations import Transformed
from discrimen.classifier.power import PowerTransform
from discrimen.data.arrays import Floats, Indices, block_rows
from discrimen.data.rows import Rows, Source, merge_all
from discrimen.gaussian.covariance.moments import Form, Moments
from discrimen.gaussian.density.densities import Densities
from discrimen.kernels.threads import row_blocks

_SCREENED_ROWS = 2_000
_MOST_SCORES = 300_000  # held-out rows × classes
_FINALISTS = 4
# Past this many numbers, classes get covariances of their own only if they have the rows to fill them.
_CHEAP_COVARIANCES = 2_000_000


class GaussianSearch(NamedTuple):
    evidence: Evidence
    ranking: Ranking
    kept: Indices  # the numeric columns that it uses
    is_transformed: bool
    must_share: bool  # the classes are too many for a covariance each
    reference: Densities  # of untransformed columns for typicality, since a transform pulls far values in
    reference_ranking: Ranking


def held_out_rows(cases: Cases, most: int) -> HeldOutCases:
    return cases.held_out(min(most, max(_MOST_SCORES // len(cases.priors), 100)))


def search_gaussians(
    cases: Cases, held: HeldOutCases, source: Source | None, has_gaps: bool
) -> GaussianSearch:
    """Choose on the cases, then estimate from the `source` if it has more rows than they."""
    n_rows, n_features = cases.class_weight.sum(), cases.rows.numbers.shape[1]
    per_class = len(cases.priors) * min(n_features, n_rows) ** 2
    form: Form = "pooled" if per_class > max(_CHEAP_COVARIANCES, n_rows * n_features) else "per_class"
    is_wide = bool(n_features > cases.rows.frequencies.sum() + 1e-9)
    plain = best = _View(cases, form, is_wide, has_gaps)
    # Exponents chosen with the labels of wide rows would leak them.
    n_groups = np.inf if cases.rows.groups is None else len(np.unique(cases.rows.groups.codes))
    if not is_wide and n_features <= n_groups and (kept := plain.standardised.kept).size:
        scale = np.ones(n_features)
        scale[kept] = plain.standardised.deviation
        some = cases.evenly(min(_SCREENED_ROWS, 200_000 // n_features))
        power = fit_power(cases.rows.numbers[some], cases.codes[some], cases.standing(some), scale)
        bent = replace(
            plain, cases=cases.with_numbers(power.bend(cases.rows.numbers)), power=power, among=kept
        )
        best = min(plain, bent, key=lambda view: view.screened.loss)
    if source is not None:
        best = replace(best, source=source, imputer_so_far=best.imputer)
    ranking = best.ranked(held)
    evidence = ranking.evidence(best.standardised)
    if best.power is not None:
        evidence = evidence._replace(scorer=Transformed(best.power, evidence.scorer))
    unbent, on = (ranking, best) if best.power is None else (plain.ranked(plain.screened.held, 1), plain)
    reference = next(unbent.densities(on.standardised, 1))
    return GaussianSearch(
        evidence, ranking, best.standardised.kept, best.power is not None, form == "pooled", reference, unbent
    )


@dataclass(frozen=True)
class _View:
    """The numeric columns under one transform."""

    cases: Cases  # already transformed
    form: Form
    is_wide: bool
    has_gaps: bool
    power: PowerTransform | None = None
    among: Indices | None = None
    source: Source | None = None  # untransformed; without it, the moments are those of the cases
    imputer_so_far: Imputer | None = None

    @cached_property
    def imputer(self) -> Imputer | None:
        if self.imputer_so_far or not self.has_gaps:
            return self.imputer_so_far
        return Imputer.fit(self.cases.rows, self.form, wide=self.is_wide)

    @cached_property
    def standardised(self) -> Standardised:
        if self.source is None:
            return self._standardise(_moments(self.cases.rows, self.form, self.imputer, None))
        return self._standardise(
            self.source.summarise(partial(_moments, form=self.form, imputer=self.imputer, power=self.power))
        )

    @cached_property
    def screened(self) -> Ranking:
        """Every candidate, judged quickly: on fewer rows, with their gaps filled in."""
        held = held_out_rows(self.cases, _SCREENED_ROWS)
        return Ranking.of(
            self._folds(held, exact=False), on_offer(self.standardised), held, self.cases.priors
        )

    def ranked(self, held: HeldOutCases, n_finalists: int = _FINALISTS) -> Ranking:
        exact = self.has_gaps and self.form != "pooled"
        if not exact and len(held.codes) == len(self.screened.held.codes):
            return self.screened
        return Ranking.of(
            self._folds(held, exact), self.screened.finalists(n_finalists), held, self.cases.priors
        )

    def _standardise(self, moments: Moments) -> Standardised:
        return Standardised.of(moments, self.among, self._usual_deviation)

    @cached_property
    def _usual_deviation(self) -> Floats:
        some = self.cases.evenly(_SCREENED_ROWS)
        return median_deviation(self.cases.rows.numbers[some], self.cases.standing(some))

    @cached_property
    def _without_fold(self) -> Callable[[int], Standardised]:
        def standardise(fold: int) -> Standardised:
            rest = self.cases.rows.take((self.cases.folds != fold) | ~self.cases.can_leave)
            return self._standardise(_moments(rest, self.form, self.imputer, None))

        return cache(standardise)

    def _folds(self, held: HeldOutCases, exact: bool) -> list[tuple[Indices, JudgedRows]]:
        """A row leaves the moments by a downdate, and a fold of groups by a refit."""
        if self.cases.folds is None or not len(held.codes):
            removed = self.cases.removed[held.positions]
            return [
                (np.arange(len(held.codes)), self._judged(self.standardised, held.positions, removed, exact))
            ]
        folds = self.cases.folds[held.positions]
        members = {fold: np.flatnonzero(folds == fold) for fold in np.unique(folds).tolist()}
        return [
            (at, self._judged(self._without_fold(fold), held.positions[at], np.zeros(len(at)), exact))
            for fold, at in members.items()
        ]

    def _judged(
        self, standardised: Standardised, chosen: Indices, removed: Floats, exact: bool
    ) -> JudgedRows:
        rows = self.cases.rows.take(chosen)
        numbers, is_in_span = rows.numbers, standardised.basis is not None
        if self.imputer and (self.is_wide or is_in_span):
            numbers = self.imputer.fill_plainly(numbers)
        coordinates = standardised.coordinates(numbers)
        if not exact and np.isnan(coordinates).any():
            coordinates = standardised.filled(coordinates)
        outside = standardised.outside(numbers).clip(0) if is_in_span and not removed.any() else 0.0
        return JudgedRows(standardised, coordinates, rows.labels.codes, rows.frequencies, removed, outside)


def _moments(rows: Rows, form: Form, imputer: Imputer | None, power: PowerTransform | None) -> Moments:
    if imputer is None and power is None:
        return Moments.of(rows, form)

    def of_block(block: slice) -> Moments:
        part = rows.take(block)
        part = part if power is None else replace(part, numbers=power.bend(part.numbers))
        return Moments.of(part, form) if imputer is None else imputer.moments(part)

    n_features = rows.numbers.shape[1]
    step = max(4 * block_rows(n_features), 8 * n_features, 256 * len(rows.labels.levels))
    return merge_all(map(of_block, row_blocks(len(rows), step) or [slice(0)]))
