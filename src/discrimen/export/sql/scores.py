"""Each class's score in SQL, for the models that are a sum over their columns."""

import math
from itertools import zip_longest

import numpy as np
from sqlglot import exp

from discrimen.classifier.classifier import Classifier
from discrimen.classifier.points import Bins, Intervals, LevelSets, Points
from discrimen.classifier.recalibrated import peeled
from discrimen.data.arrays import Floats, Indices
from discrimen.data.coded import MISSING
from discrimen.data.features import Features
from discrimen.errors import SCORECARD, InputError, Option
from discrimen.export.sql.expressions import Sql, as_double, first_of, largest, number, total, weighted_sum
from discrimen.export.sql.stages import LARGEST, Stages
from discrimen.gaussian.density.densities import Densities


def class_scores(classifier: Classifier, classes: Indices, stages: Stages) -> list[Sql]:
    """Columns of the scores of some classes, with their priors. A row without an answer has NULL in all."""
    if (card := classifier.scorecard) is not None:
        return _card_scores(card, classifier.log_priors, classes, stages)
    scorer, weight, offsets = peeled(classifier.scorer, len(classifier.classes))
    densities = scorer.densities_alone
    if densities is not None and densities.is_linear:
        return _linear_scores(densities, weight, classifier.log_priors + offsets, classes, stages)
    raise InputError(
        "Only a scorecard, or LDA without ",
        Option("predictive"),
        ", can be written as SQL. Fit with ",
        SCORECARD,
        ", or export this model as ONNX.",
    )


def _card_scores(card: Points, log_priors: Floats, classes: Indices, stages: Stages) -> list[Sql]:
    """Each class's lead over the first is a sum with one CASE for each column."""
    features = stages.features
    columns = [(bins.column, features.columns[bins.column]) for bins in card.bins]
    values, missing = stages.compute(
        x=[stages.number(name) if j < features.n_numeric else stages.text(name) for j, name in columns],
        missing=[
            first_of([(stages.is_missing(name), number(1))]) for j, name in columns if j < features.n_numeric
        ],
    )
    tests = [_bin_tests(*each, features) for each in zip_longest(card.bins, values, missing)]

    def lead(k: int) -> Sql:
        cases = (
            first_of(
                (test, number(0 if code is None else table[code, k] - table[code, 0])) for test, code in pairs
            )
            for pairs, table in zip(tests, card.tables, strict=True)
        )
        return total([number(card.base[k] - card.base[0]), *map(as_double, cases)])

    (leads,) = stages.compute(lead=[lead(k) for k in range(1, len(card.base))])
    leads = [leads[0] * number(0), *leads]
    return stages.compute(score=[leads[k] + number(log_priors[k]) for k in classes])[0]


def _bin_tests(bins: Bins, value: Sql, missing: Sql, features: Features) -> list[tuple[Sql, int | None]]:
    """Conditions, of which the first to hold gives the bin: None for an unseen level. Infinity meets none."""
    last = bins.n_codes - 1
    if isinstance(bins, Intervals):
        below = [value < number(threshold) for threshold in bins.thresholds]
        return list(zip([*below, value.is_(exp.null()).not_(), missing.eq(1)], range(last + 1), strict=True))
    assert isinstance(bins, LevelSets)
    levels = features.codes_by_spelling(bins.column - features.n_numeric)
    # SQLite's booleans are numbers.
    levels = {
        digit: levels[word] for digit, word in (("0", "false"), ("1", "true")) if word in levels
    } | levels
    texts: dict[int, list[str]] = {}
    for text, level in levels.items():
        texts.setdefault(last if level == MISSING else int(bins.of_level[level]), []).append(text)
    return [
        *((value.isin(*texts[code]), code) for code in sorted(texts)),
        (value.is_(exp.null()).not_(), None),
    ]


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
