"""Fitting the automatic model to a source of rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from discrimen.auto.candidates import JudgedRows, removed_weight
from discrimen.auto.categories import Smoothed
from discrimen.auto.describe import describe
from discrimen.auto.incomplete import Imputer
from discrimen.auto.medians import median_deviation
from discrimen.auto.power import fit_power
from discrimen.auto.ranking import Ranking
from discrimen.auto.standardised import Standardised
from discrimen.auto.survey import Survey
from discrimen.bayes.priors import Priors
from discrimen.classifier.classifier import Classifier
from discrimen.classifier.combinations import Transformed
from discrimen.classifier.frequencies import Frequencies
from discrimen.classifier.parts import Scorer
from discrimen.classifier.power import PowerTransform
from discrimen.data.arrays import Floats, Indices, block_rows
from discrimen.data.features import Features
from discrimen.data.limits import check_not_identifier
from discrimen.data.rows import Changed, Rows, Source, merge_all
from discrimen.data.sample import Plan, Sample
from discrimen.errors import listing, warn
from discrimen.gaussian.covariance.moments import Moments
from discrimen.gaussian.density.typicality import EmpiricalLaw, Typicality
from discrimen.gaussian.fitting.fit import class_priors
from discrimen.kernels.threads import row_blocks

# Rows with gaps cost far more to judge, and this many choose nearly as well.
_GAPPY_SAMPLE_ROWS = 600


def fit_automatic(
    source: Source, features: Features, priors: Priors | None = None, flexible: bool = True
) -> Classifier:
    """`features` names the source's categorical columns; the result's features also hold their levels."""
    if isinstance(source, Rows):
        check_not_identifier(len(source.labels.levels), len(source))
    survey_of = partial(Survey.of, categorical=features.categorical)
    survey = source.summarise(survey_of)
    if survey.tally.weight.sum() < survey.n_rows:
        # Weights that average under 1 cannot be frequencies, and would leave no degrees of freedom.
        multiple = survey.n_rows / survey.tally.weight.sum()
        source = Changed(source, lambda rows: replace(rows, weights=rows.frequencies * multiple))
        survey = source.summarise(survey_of)
    classes, counts = survey.tally.classes, survey.tally.weight
    shares = class_priors(classes, counts, priors)

    used = [column for column in survey.levels if not column.is_identifier]
    left_out: tuple[str, ...] = ()
    if len(used) < len(survey.levels):
        identifiers = listing(column.name for column in survey.levels if column.is_identifier)
        left_out = (f"Left out as an identifier, with nearly a different value in every row: {identifiers}.",)
        warn(*left_out)
    features = replace(
        features, categorical=tuple(c.name for c in used), levels=tuple(c.levels for c in used)
    )

    search = _Search(source, survey)
    plain = best = search.select(None)
    transform = search.power_transform(plain.rows.standardised)
    if transform is not None:
        best = min(
            plain,
            search.select(transform, plain.rows.standardised.kept),
            key=lambda ranking: round(ranking.loss, 6),
        )
    reference, held_out = plain.reference()
    law = EmpiricalLaw.fit(held_out, search.weights[search.judged], float(plain.rows.frequencies.sum()))
    scorer: Scorer = best.average(
        [Frequencies(j, c.log_frequencies) for j, c in enumerate(search.categories)]
    )
    if transform is not None and best is not plain:
        scorer = Transformed(transform, scorer)
    notes = describe(best, best is not plain, survey, features) + left_out
    return Classifier(classes, shares, features, scorer, Typicality(reference, law), counts, notes)


@dataclass(frozen=True)
class _Search:
    source: Source
    survey: Survey

    @cached_property
    def is_wide(self) -> bool:
        return bool(self.survey.sample.rows.numbers.shape[1] > self.survey.tally.weight.sum())

    @cached_property
    def sample(self) -> Sample:
        gappy = np.isnan(self.survey.sample.rows.numbers).any(axis=1).mean() > 0.05
        return self.survey.sample.within(Plan(evenly=_GAPPY_SAMPLE_ROWS)) if gappy else self.survey.sample

    @cached_property
    def weights(self) -> Floats:
        return self.sample.standing_for(self.survey.tally.weight)

    @cached_property
    def judged(self) -> Indices:
        """The sampled rows that can be left out: the only row of a class cannot."""
        rows = self.sample.rows
        others = self.survey.tally.weight[rows.labels.codes] - removed_weight(rows.frequencies)
        return np.flatnonzero(others > 1e-9)

    @cached_property
    def categories(self) -> list[Smoothed]:
        rows, tally = self.sample.rows, self.survey.tally
        return [
            counts.smooth(tally.classes, rows, column, self.weights, np.log(tally.frequencies))
            for counts, column in zip(self.survey.levels, rows.categories, strict=True)
            if not counts.is_identifier
        ]

    def power_transform(self, standardised: Standardised) -> PowerTransform | None:
        """None for wide rows, where exponents chosen with the labels would leak them."""
        if self.is_wide or not standardised.kept.size:
            return None
        scale, sample = np.ones(standardised.moments.mean.shape[1]), self.survey.sample
        scale[standardised.kept] = standardised.deviation
        weights = sample.standing_for(self.survey.tally.weight)
        return fit_power(sample.rows.numbers, sample.rows.labels.codes, weights, scale)

    def select(self, transform: PowerTransform | None, among: Indices | None = None) -> Ranking:
        """Judge the candidates on the columns, or those of them `among` the given ones, after a transform."""
        rows = _transformed(self.sample.rows.take(self.judged), transform)
        numbers, moments = rows.numbers, self.survey.moments
        if moments is None:
            imputer = Imputer.fit(_transformed(self.survey.sample.rows, transform), wide=self.is_wide)
            moments = self._pass(imputer.moments, transform)
            if imputer.precisions is not None and self.survey.n_rows > len(self.survey.sample.rows):
                moments = self._pass(imputer.refit(moments).moments, transform)
        elif transform is not None:
            moments = self._pass(partial(Moments.of, form="per_class"), transform)
        sampled = _transformed(self.sample.rows, transform).numbers
        standardised = Standardised.of(moments, among, median_deviation(sampled, self.weights))
        if self.survey.moments is None and (self.is_wide or standardised.basis is not None):
            numbers = imputer.fill_plainly(numbers)
        held_out = JudgedRows(
            standardised, standardised.coordinates(numbers), rows.labels.codes, rows.frequencies
        )
        evidence = sum(column.held_out[self.judged].T for column in self.categories)
        return Ranking.of(
            held_out, self.weights[self.judged], None if isinstance(evidence, int) else evidence
        )

    def _pass(self, moments_of: Callable[[Rows], Moments], transform: PowerTransform | None) -> Moments:
        return self.source.summarise(partial(_in_blocks, moments_of=moments_of, transform=transform))


def _in_blocks(
    rows: Rows, moments_of: Callable[[Rows], Moments], transform: PowerTransform | None
) -> Moments:
    n_features = rows.numbers.shape[1]
    step = max(4 * block_rows(n_features), 8 * n_features, 256 * len(rows.labels.levels))
    blocks = row_blocks(len(rows), step) or [slice(0)]
    return merge_all(moments_of(_transformed(rows.take(block), transform)) for block in blocks)


def _transformed(rows: Rows, transform: PowerTransform | None) -> Rows:
    return rows if transform is None else replace(rows, numbers=transform.bend(rows.numbers))
