"""The figures of a report, which the page and the JSON both give."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias

import numpy as np

from discrimen.analysis.evaluation import Evaluation
from discrimen.analysis.statistics import Statistics, statistics_of
from discrimen.analysis.strict_json import fields_of
from discrimen.analysis.tally import Tally
from discrimen.analysis.validation import Fitter, OutOfFold, cross_validate, validation_sample
from discrimen.bayes.loss import Loss, align_loss
from discrimen.classifier.classifier import Classifier
from discrimen.data.arrays import Labels
from discrimen.data.features import Features
from discrimen.data.rows import Source
from discrimen.data.sample import Sample
from discrimen.errors import InputError, warn

# From positions in the source to where a reader finds those rows.
Locator: TypeAlias = Callable[[set[int]], Mapping[int, str]]

_NOTABLE_ROWS = 10
_SCORED_ROWS = 150


@dataclass(frozen=True)
class NotableRow:
    place: str
    label: Any
    label_probability: float
    predicted: Any
    predicted_probability: float
    typicality: float


@dataclass(frozen=True)
class Validation:
    folds: int
    rows_used: int
    rows_available: int
    classes_not_held_out: Labels
    evaluation: Evaluation
    most_doubtful: list[NotableRow]
    least_typical: list[NotableRow]


@dataclass(frozen=True)
class Findings:
    classifier: Classifier
    loss: Loss | None
    sample: Sample
    statistics: Statistics
    validation: Validation | None
    why_not_validated: str | None

    @classmethod
    def of(
        cls,
        classifier: Classifier,
        fit: Fitter,
        source: Source,
        features: Features,
        loss: Loss | None,
        locate: Locator,
    ) -> Self:
        """`classifier` is what `fit` made of the whole source."""
        if loss is not None:  # A table that does not fit is an error, not a reason to skip validation.
            align_loss(loss, len(classifier.classes), classifier.classes)
        sample, statistics = validation_sample(source, features), statistics_of(source, features)
        try:
            held_out = cross_validate(fit, sample, features, classifier.priors)
            validation = _validation(held_out, sample, classifier, loss, locate)
        except InputError as reason:
            warn("The report has no performance figures. ", *reason.args)
            return cls(classifier, loss, sample, statistics, None, reason.in_flags())
        return cls(classifier, loss, sample, statistics, validation, None)

    @property
    def has_own_priors(self) -> bool:
        """Whether the priors differ from the class shares in the table."""
        counts = self.classifier.counts
        assert counts is not None
        return not np.allclose(self.classifier.priors, counts / counts.sum(), rtol=1e-9, atol=0)

    def figures(self) -> dict[str, Any]:
        model = self.classifier
        unavailable = {"cross_validation": self.why_not_validated} if self.why_not_validated else {}
        figures = {
            "model": {
                "classes": model.classes,
                "counts": model.counts,
                "priors": model.priors,
                "notes": model.notes,
            },
            "cross_validation": self.validation,
            **fields_of(replace(self.statistics, unavailable=self.statistics.unavailable | unavailable)),
        }
        if (canonical := self.statistics.canonical) is not None:
            numbers, positions = self.sample.rows.numbers, self.sample.positions
            in_order = np.argsort(positions)
            shown = in_order[~np.isnan(numbers[in_order][:, canonical.scaling.any(axis=1)]).any(axis=1)][
                :_SCORED_ROWS
            ]
            scores = np.nan_to_num(numbers[shown] - canonical.centre) @ canonical.scaling
            figures["canonical"] = fields_of(canonical) | {"scores": scores, "score_rows": positions[shown]}
        return figures


def _validation(
    held_out: OutOfFold, sample: Sample, classifier: Classifier, loss: Loss | None, locate: Locator
) -> Validation:
    rows, classes, logs = sample.rows.take(held_out.rows), classifier.classes, held_out.log_posteriors
    posteriors, truth = np.exp(logs), rows.labels.codes
    tally = Tally.of(posteriors, rows.labels, classes, loss, rows.weights, logs)

    doubtful = np.argsort(logs[np.arange(len(rows)), truth], kind="stable")[:_NOTABLE_ROWS]
    atypical = np.argsort(held_out.typicality, kind="stable")[: _NOTABLE_ROWS * bool(rows.numbers.size)]
    positions = sample.positions[held_out.rows]
    places = locate({*positions[doubtful].tolist(), *positions[atypical].tolist()})

    def notable(row: int) -> NotableRow:
        label, predicted = truth[row], posteriors[row].argmax()
        return NotableRow(
            places[positions[row]],
            classes[label],
            posteriors[row, label],
            classes[predicted],
            posteriors[row, predicted],
            held_out.typicality[row],
        )

    return Validation(
        folds=held_out.n_folds,
        rows_used=len(sample.rows),
        rows_available=sample.n_source_rows,
        classes_not_held_out=np.delete(classes, np.unique(truth)),
        evaluation=tally.evaluation(classifier.priors, reweight=True),
        most_doubtful=list(map(notable, doubtful)),
        least_typical=list(map(notable, atypical)),
    )
