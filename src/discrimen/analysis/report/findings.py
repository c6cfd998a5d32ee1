"""The figures of a report, which the page and the JSON both give, and the terms on which they hold."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from discrimen.analysis.classical.canonical import Canonical
from discrimen.analysis.classical.fisher import Fisher
from discrimen.analysis.classical.statistics import Statistics, statistics_of
from discrimen.analysis.classical.stepwise import Stepwise
from discrimen.analysis.evaluation.scored_rows import RowLosses
from discrimen.analysis.report.notable import Outliers
from discrimen.analysis.report.reclassification import Reclassification
from discrimen.analysis.report.study import Study
from discrimen.analysis.report.validation import Validation, validation_sample
from discrimen.errors import InputError, Message, Option, warn
from discrimen.gaussian.fitting.gaussian_fit import fit_gaussian
from discrimen.results.display import MOST_ROWS, percent
from discrimen.results.strict_json import fields_of
from discrimen.rows.rows import Changed
from discrimen.rows.sample import Sample
from discrimen.scorecard.card import Card

_SCORED_ROWS = 150
_MOST_CORRELATED_IN_JSON = 300
_MOST_RANKED_COLUMNS = 60


@dataclass(frozen=True)
class Findings:
    study: Study
    sample: Sample
    losses: RowLosses | None  # for the sample's rows
    statistics: Statistics
    stepwise: Stepwise | None
    fisher: Fisher | None
    reclassification: Reclassification | None
    outliers: Outliers | None
    validation: Validation | None = None
    why_not_validated: str | None = None

    @classmethod
    def of(cls, study: Study) -> Self:
        sample = validation_sample(study)
        # A loss table that does not fit is an error, not a reason to skip validation.
        losses = study.table.losses_at(sample.positions, study.classifier.classes)
        statistics = _statistics(study)
        findings = cls(
            study=study,
            sample=sample,
            losses=losses,
            statistics=statistics,
            stepwise=_steps(study),
            fisher=Fisher.of(study.classifier, statistics.canonical),
            reclassification=None
            if study.options is None
            else Reclassification.of(study, study.options, sample),
            outliers=Outliers.of(study) if study.is_robust else None,
        )
        try:
            validation = Validation.of(study, sample, losses, _columns_to_rank(study, statistics))
        except InputError as reason:
            warn("The report has no performance figures. ", *reason.args)
            return replace(findings, why_not_validated=study.table.spell(reason))
        return replace(findings, validation=validation)

    def as_data(self) -> dict[str, Any]:
        model = self.study.classifier
        data: dict[str, Any] = {
            "model": {
                "classes": model.classes,
                "counts": model.counts,
                "priors": model.priors,
                "notes": model.notes,
            },
            "cross_validation": None if self.validation is None else self.validation.as_data(),
            "stepwise": self.stepwise,
            "fisher": self.fisher,
            "scorecard": None if model.scorecard is None else fields_of(Card.of(model)),
            "reclassification": self.reclassification,
            "outliers": self.outliers,
            **fields_of(self.statistics),
        }
        if self.why_not_validated:
            data["unavailable"] = data["unavailable"] | {"cross_validation": self.why_not_validated}
        is_narrow = len(self.statistics.features) <= _MOST_CORRELATED_IN_JSON
        data["correlations"] = self.statistics.correlations if is_narrow else None
        if self.statistics.canonical is not None:
            data["canonical"] = self._with_scores(self.statistics.canonical)
        return data

    def _with_scores(self, canonical: Canonical) -> dict[str, Any]:
        in_file_order = np.argsort(self.sample.positions)
        numbers = self.study.classifier.features.narrow(self.sample.rows.numbers[in_file_order])
        scores = canonical._scores(numbers)
        shown = np.flatnonzero(~np.isnan(scores).any(axis=1))[:_SCORED_ROWS]
        positions = self.sample.positions[in_file_order]
        return fields_of(canonical) | {"scores": scores[shown], "score_rows": positions[shown]}


def terms(study: Study, validation: Validation) -> Iterator[str]:
    """Sentences on how the figures were found, and where they hold."""
    folds = validation.folds
    yield from _how_held_out(study, validation)

    n_used = len(validation.sample.rows)
    if n_used < validation.sample.n_source_rows:
        yield (
            f"Cross-validation, classification tables and plots use a random sample of {n_used:,} of the "
            f"{validation.sample.n_source_rows:,} rows, with extra rows of rare classes. The model and the "
            "classical statistics use them all."
        )
    if study.has_own_priors:
        model = study.classifier
        shares = [
            f"{percent(prior)} {label}" for label, prior in zip(model.classes, model.priors, strict=True)
        ]
        yield (
            "Rates and costs hold where the classes are as common as the given priors say "
            f"({', '.join(shares)}), not as in this table. Counts of rows are not reweighted."
        )
    else:
        where = "this table" if folds.rows.time is None else "the rows judged"
        yield f"Rates and costs hold where the classes are as common as in {where}."
    if len(folds.rows) > n_used:
        yield "Weights count as numbers of cases, which are held out apart, since this is a table of counts."
    elif folds.rows.weights is not None:
        yield "Weights count as numbers of cases, and each row is held out with all of its weight."
    if folds.never_judged:
        yield folds.never_judged


def _how_held_out(study: Study, validation: Validation) -> Iterator[str]:
    folds = validation.folds
    has_groups = folds.rows.groups is not None
    if has_groups:
        unseen = "any row of its group"
    else:
        unseen = "it" if folds.splits.units is None else "it or its copies"
    yield (
        f"These figures are cross-validated in {folds.splits.n_folds} folds: each row was predicted by a "
        f"model that was selected and fitted without {unseen}."
    )
    if folds.rows.time is not None:
        yield "It saw only strictly earlier rows, so the earliest were never predicted."
    if validation.evaluation.n_groups:
        units = "groups" if has_groups else "sets of copies"
        yield f"The intervals allow for the rows coming in {validation.evaluation.n_groups:,} {units}."
    if folds.has_alike_neighbours:
        yield "Rows that stand next to each other are far more alike than chance would make them."
    if not has_groups:
        hint = "If rows come in groups, such as several from one person, these figures flatter: pass "
        yield study.table.spell(Message(hint, Option("groups", python="groups="), "."))
    if folds.has_alike_neighbours:
        yield study.table.spell(Message("If they are a series, pass ", Option("time", python="time="), "."))


def _steps(study: Study) -> Stepwise | None:
    """A classifier keeps only the outcome of its selection, so this makes the selection again."""
    if study.options is None or study.options.select != "stepwise":
        return None
    table = study.table
    selection = fit_gaussian(table.source, study.options, table.features, hold_out=False).selection
    if selection is None or selection.steps is None:
        return None
    return Stepwise.of(selection.steps, table.features)


def _statistics(study: Study) -> Statistics:
    """Where the model selects features, the joint statistics are of those alone."""
    table = study.table
    of_all = statistics_of(table.source, table.features)
    if not study.selects:
        return of_all
    chosen = study.classifier.features
    narrowed = Changed(table.source, lambda rows: replace(rows, numbers=chosen.narrow(rows.numbers)))
    return replace(
        statistics_of(narrowed, replace(table.features, fields=chosen.numeric_fields, has_names=True)),
        features=of_all.features,
        means=of_all.means,
        deviations=of_all.deviations,
        univariate=of_all.univariate,
        _moments=of_all._moments,
    )


def _columns_to_rank(study: Study, statistics: Statistics) -> list[str]:
    """All of a few columns, and of many those that separate best alone."""
    columns = study.classifier.features.columns
    if len(columns) <= _MOST_RANKED_COLUMNS:
        return list(columns)
    read = set(columns)
    best_first = columns if statistics.univariate is None else statistics.univariate._best_first
    return [name for name in best_first if name in read][:MOST_ROWS]
