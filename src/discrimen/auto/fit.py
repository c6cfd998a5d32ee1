"""Fitting the automatic model to a source of rows."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from discrimen.auto.cases import Cases, HeldOutCases
from discrimen.auto.describe import describe_evidence, describe_gaussians, describe_rows
from discrimen.auto.learners.frequencies import Evidence, gap_evidence, level_evidence
from discrimen.auto.learners.gaussians.directions import with_directions
from discrimen.auto.learners.gaussians.search import GaussianSearch, held_out_rows, search_gaussians
from discrimen.auto.learners.kernel_ridge.coordinates import fit_axes
from discrimen.auto.learners.kernel_ridge.search import with_landmarks
from discrimen.auto.screening.screen import JUDGED_ROWS, Cleaned
from discrimen.auto.survey import Survey
from discrimen.auto.weighing import log_loss, prior_loss, weigh
from discrimen.bayes.posterior import sigmoid
from discrimen.bayes.priors import Priors
from discrimen.classifier.classifier import Classifier
from discrimen.classifier.combinations import Sum, Transformed
from discrimen.classifier.hedged import Hedged
from discrimen.classifier.parts import Scorer
from discrimen.data.features import Features
from discrimen.data.rows import Source
from discrimen.gaussian.density.densities import Distances
from discrimen.gaussian.density.rarity import Rarity
from discrimen.gaussian.density.typicality import EmpiricalDistribution, OwnClassDistribution, TypicalityModel
from discrimen.gaussian.fitting.fit import check_classes, class_priors

# With this many rows a class, the doubt of the rule of succession is halved, and soon after it is negligible.
_FEW_ROWS_PER_CLASS = 8
_NEGLIGIBLE_DOUBT = 1e-3
# The best of many candidates beats the priors by luck, so it has to overcome these odds.
_ODDS_OF_NO_SIGNAL = 6
_FEWEST_TO_DISBELIEVE = 16  # fewer rows could hardly overcome them, whatever the signal


def fit_automatic(
    source: Source, features: Features, priors: Priors | None = None, flexible: bool = True
) -> Classifier:
    """`features` names the source's categorical columns; the result's features also hold their levels."""
    check_classes(source, features)
    survey = source.summarise(partial(Survey.of, categorical=features.categorical))
    classes, counts = survey.tally.classes, survey.tally.weight
    shares = class_priors(classes, counts, priors, features.has_declared_classes)
    cleaned = Cleaned.of(survey, features)
    cases, cells = cleaned.cases, cleaned.cells

    judged = cases.evenly(JUDGED_ROWS)
    few = cases.take(judged)
    held = held_out_rows(few, JUDGED_ROWS)
    is_all = len(judged) == len(cases.rows) and cases.source_multiple is None
    may_have_more_gaps = cases.source_multiple is not None and bool(survey.n_incomplete or cleaned.wild)
    has_gaps = may_have_more_gaps or bool(np.isnan(cases.rows.numbers).any())
    gaussians = search_gaussians(few, held, None if is_all else cleaned.whole(source), has_gaps)

    held = held._replace(positions=judged[held.positions])
    gaps = gap_evidence(cells, ~cleaned.lacking, cases, held)
    levels = [
        level_evidence(j, cells.categories[j].codes, cleaned.level_counts[j], cases, held)
        for j in cleaned.used_categories
    ]
    numeric = gaussians.evidence
    if gaussians.must_share:
        numeric = with_directions(numeric, gaussians.reference, cases, held)
    evidence = _add_up(numeric, [*levels, *gaps.values()], cases, held)
    n_landmarks = 0
    if flexible:
        axes = fit_axes(
            np.where(cleaned.unused, np.nan, cells.numbers[judged]), cleaned.used_categories, list(gaps)
        )
        evidence, n_landmarks = with_landmarks(evidence, cells, axes, cases, held)

    notes = (
        *describe_gaussians(gaussians),
        *describe_evidence(cleaned, list(gaps), n_landmarks),
        *describe_rows(cleaned, survey, gaussians.kept),
    )
    parts = Transformed(cleaned.limits, _hedged(evidence, cases, held)), _typicality(gaussians, few, cleaned)
    return Classifier(classes, shares, cleaned.features, *parts, counts, notes)


def _add_up(numeric: Evidence, others: Sequence[Evidence], cases: Cases, held: HeldOutCases) -> Evidence:
    """Columns that repeat each other share out their weight. With few rows, all stay near a common one."""
    if not others:
        return numeric
    scorers, scores = zip(numeric, *others, strict=True)
    log_priors = np.log(cases.priors)
    common = weigh(log_priors, np.array([scores[0], sum(scores[1:])]), held, np.ones(2), 1.0).weights.clip(
        max=1
    )
    own = weigh(log_priors, np.array(scores), held, common.repeat([1, len(others)]), 5.0)
    return Evidence(Sum(scorers, tuple(own.weights.tolist())), own.scores)


def _hedged(evidence: Evidence, cases: Cases, held: HeldOutCases) -> Scorer:
    """A few held-out rows can show no error, or some signal, by luck."""
    n_rows, log_priors = float(cases.class_weight.sum()), np.log(cases.priors)
    doubt = 1 / (n_rows + 1) / (1 + (n_rows / len(cases.priors) / _FEW_ROWS_PER_CLASS) ** 2)
    if len(held.codes) >= _FEWEST_TO_DISBELIEVE:
        gain = prior_loss(cases.priors, held) - log_loss(evidence.held_out + log_priors, held)
        # Among many columns, two rows alike by luck each vouch for the other, so that luck counts twice.
        n_columns = cases.rows.numbers.shape[1] + len(cases.rows.categories)
        gain /= 1 + min(1.0, n_columns / float(held.weights.sum()))
        doubt += (1 - doubt) * float(sigmoid(math.log(_ODDS_OF_NO_SIGNAL) - gain))
    return Hedged(evidence.scorer, doubt, cases.priors) if doubt > _NEGLIGIBLE_DOUBT else evidence.scorer


def _typicality(gaussians: GaussianSearch, cases: Cases, cleaned: Cleaned) -> TypicalityModel:
    ranking = gaussians.reference_ranking
    held, squared = ranking.held, ranking.ranked[0].distances.T
    distances = Distances(squared, np.zeros(1), ranking.dimensions[:, None])
    own = distances._replace(squared=np.take_along_axis(squared, held.codes[:, None], axis=1))
    n_cases = (cases.rows.frequencies / cases.removed)[held.positions]
    level_totals = tuple(counts.sum(axis=0) for counts in cleaned.level_counts)
    return TypicalityModel(
        gaussians.reference,
        EmpiricalDistribution.fit(distances, held.standing, float(n_cases.sum())),
        OwnClassDistribution.fit(own, held.codes, n_cases, len(cases.priors)),
        Rarity(level_totals) if level_totals else None,
    )
