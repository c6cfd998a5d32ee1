"""The figures of a report, which the page and the JSON both give."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from discrimen.analysis.classical.canonical import Canonical
from discrimen.analysis.classical.fisher import Fisher
from discrimen.analysis.classical.statistics import Statistics, statistics_of
from discrimen.analysis.classical.stepwise import Stepwise
from discrimen.analysis.report.held_out import validation_sample
from discrimen.analysis.report.reclassification import Reclassification
from discrimen.analysis.report.study import Study
from discrimen.analysis.report.validation import Validation
from discrimen.data.arrays import Floats, Labels
from discrimen.data.rows import Changed
from discrimen.data.sample import Sample
from discrimen.errors import InputError, warn
from discrimen.gaussian.fitting.fit import fit_gaussian
from discrimen.results.strict_json import fields_of
from discrimen.scorecard.card import Card

_SCORED_ROWS = 150
_MOST_CORRELATED_IN_JSON = 300


@dataclass(frozen=True)
class Findings:
    study: Study
    sample: Sample
    loss: tuple[Labels, Floats] | None  # for the sample's rows
    statistics: Statistics
    stepwise: Stepwise | None
    fisher: Fisher | None
    reclassification: Reclassification | None
    validation: Validation | None
    why_not_validated: str | None

    @classmethod
    def of(cls, study: Study) -> Self:
        sample = validation_sample(study.source, study.features)
        # A loss table that does not fit is an error, not a reason to skip validation.
        loss = study.losses_at(sample.positions)
        statistics = _statistics(study)
        reclassification = (
            None if study.options is None else Reclassification.of(study, study.options, sample)
        )
        fisher = Fisher.of(study.classifier, statistics.canonical)
        found = study, sample, loss, statistics, _steps(study), fisher, reclassification
        try:
            return cls(*found, Validation.of(study, sample, statistics, loss), None)
        except InputError as reason:
            warn("The report has no performance figures. ", *reason.args)
            return cls(*found, None, study.spell(reason))

    @property
    def has_own_priors(self) -> bool:
        """Whether the priors differ from the class shares in the table."""
        model = self.study.classifier
        assert model.counts is not None
        return not np.allclose(model.priors, model.counts / model.counts.sum(), rtol=1e-9, atol=0)

    def figures(self) -> dict[str, Any]:
        model, statistics = self.study.classifier, self.statistics
        unavailable = {"cross_validation": self.why_not_validated} if self.why_not_validated else {}
        figures = {
            "model": {
                "classes": model.classes,
                "counts": model.counts,
                "priors": model.priors,
                "notes": model.notes,
            },
            "cross_validation": self.validation,
            "stepwise": self.stepwise,
            "fisher": self.fisher,
            "scorecard": model.scorecard and fields_of(Card.of(model)),
            "reclassification": self.reclassification,
            **fields_of(replace(statistics, unavailable=statistics.unavailable | unavailable)),
            "correlations": statistics.correlations
            if len(statistics.features) <= _MOST_CORRELATED_IN_JSON
            else None,
        }
        if statistics.canonical is not None:
            figures["canonical"] = fields_of(statistics.canonical) | self._scores(statistics.canonical)
        return figures

    def _scores(self, canonical: Canonical) -> dict[str, Any]:
        in_order = np.argsort(self.sample.positions)
        scores = canonical._scores(self.study.classifier.features.narrow(self.sample.rows.numbers[in_order]))
        shown = np.flatnonzero(~np.isnan(scores).any(axis=1))[:_SCORED_ROWS]
        return {"scores": scores[shown], "score_rows": self.sample.positions[in_order[shown]]}


def _steps(study: Study) -> Stepwise | None:
    """A classifier keeps only the outcome of its selection, so this makes the selection again."""
    if study.options is None or study.options.select != "stepwise":
        return None
    selection = fit_gaussian(study.source, study.options, study.features, hold_out=False).selection
    steps = selection.steps if selection else None
    return None if steps is None else Stepwise.of(steps, study.features)


def _statistics(study: Study) -> Statistics:
    """Where the model selects features, the joint statistics are of those alone."""
    whole, chosen = statistics_of(study.source, study.features), study.classifier.features
    if not study.selects:
        return whole
    narrowed = Changed(study.source, lambda rows: replace(rows, numbers=chosen.narrow(rows.numbers)))
    return replace(
        statistics_of(narrowed, replace(study.features, n_numeric=chosen.n_numeric, numeric=chosen.names)),
        **{
            name: getattr(whole, name)
            for name in ("features", "means", "deviations", "univariate", "_moments")
        },
    )
