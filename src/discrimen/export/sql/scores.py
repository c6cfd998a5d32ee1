"""Each class's score in SQL, for the models that are a sum over their columns."""

import math

import numpy as np

from discrimen.classifier.classifier import Classifier
from discrimen.classifier.recalibrated import peeled
from discrimen.data.arrays import Floats, Indices
from discrimen.errors import InputError, Option
from discrimen.export.sql.expressions import Sql, first_of, largest, number, weighted_sum
from discrimen.export.sql.stages import LARGEST, Stages
from discrimen.gaussian.density.densities import Densities


def class_scores(classifier: Classifier, classes: Indices, stages: Stages) -> list[Sql]:
    """Columns of the scores of some classes, with their priors. A row without an answer has NULL in all."""
    scorer, weight, offsets = peeled(classifier.scorer, len(classifier.classes))
    densities = scorer.densities_alone
    if densities is not None and densities.is_linear:
        return _linear_scores(densities, weight, classifier.log_priors + offsets, classes, stages)
    raise InputError(
        "Only a scorecard, or LDA without ",
        Option("predictive"),
        ", can be written as SQL. Fit with ",
        Option("model", "scorecard", python="Scorecard"),
        ", or export this model as ONNX.",
    )


def _linear_scores(
    densities: Densities, weight: float, log_priors: Floats, classes: Indices, stages: Stages
) -> list[Sql]:
    """As `LinearForm.scores`, which scores a row again about its winner where that saves digits."""
    form, kept = densities.linear, densities.kept.tolist()
    # Within this bound no product, sum or difference of scores can overflow.
    bound = 10.0 ** math.floor(
        math.log10(LARGEST / 4 / max(1.0, np.abs(weight * form.weights).sum(axis=1).max()))
    )
    (values,) = stages.compute(x=[stages.number(stages.features.names[j], bound) for j in kept])

    def about(centre: Floats, weights: Floats, offsets: Floats) -> list[Sql]:
        centred = [x - number(centre[j]) for x, j in zip(values, kept, strict=True)]
        return [
            weighted_sum(centred, weight * weights[k, kept], weight * offsets[k] + log_priors[k])
            for k in classes
        ]

    scores = about(form.centre, form.weights, form.offsets)
    if form.is_stiff:
        values, scores = stages.compute(x=values, score=scores)
        has_won = [score >= largest(scores) for score in scores]
        again = [
            about(form.means[k], form.weights - form.weights[k], form.offsets_around(k)) for k in classes
        ]
        scores = [first_of(zip(has_won, of_class, strict=True)) for of_class in zip(*again, strict=True)]
    return stages.compute(score=scores)[0]
