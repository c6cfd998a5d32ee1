"""Each class's score in SQL, for the models that are a sum over their columns: scorecards and LDA."""

import math

import numpy as np
from sqlglot import exp

from discrimen.classifier.classifier import Classifier
from discrimen.classifier.points import Bins, Intervals, LevelSets, Points
from discrimen.classifier.recalibrated import peeled
from discrimen.errors import SCORECARD, InputError, Option
from discrimen.export.sql.expressions import Sql, as_double, first_of, largest, number, total, weighted_sum
from discrimen.export.sql.stages import Stages
from discrimen.export.sql.table_cells import LARGEST, LevelReader, NumberReader
from discrimen.rows.arrays import Floats, Indices
from discrimen.rows.coded import MISSING
from discrimen.table.schema import Schema


def class_scores(classifier: Classifier, classes: Indices, stages: Stages) -> list[Sql]:
    """Columns of the scores of some classes, with their priors. A row without an answer has NULL in all.

    This ends the first stage, so whatever else reads the table must come before it.
    """
    if classifier.scorecard is not None:
        return _card_scores(classifier.scorecard, classifier, classes, stages)
    return _linear_scores(classifier, classes, stages)


def _card_scores(card: Points, classifier: Classifier, classes: Indices, stages: Stages) -> list[Sql]:
    """Each class's lead over the first is a sum, with one CASE for each column of the card."""
    features = classifier.features
    found = []
    tables = []
    for bins, table in zip(card.bins, card.tables, strict=True):
        if features.columns[bins.column] not in features.unknown:
            found.append(_bin(bins, features, stages))
            tables.append(table)
    stages.next()
    row_bins = stages.compute_all("bin", found)

    leads = []
    for k in range(1, len(card.base)):
        terms = [number(card.base[k] - card.base[0])]
        for row_bin, table in zip(row_bins, tables, strict=True):
            points = table[:, k] - table[:, 0]
            choices = [(row_bin.eq(code), number(of_bin)) for code, of_bin in enumerate(points)]
            choices.append((row_bin.eq(MISSING), number(0)))
            terms.append(as_double(first_of(choices)))
        leads.append(total(terms))
    leads = stages.compute_all("lead", leads)
    # The first class leads itself by 0, but must be NULL where the others are.
    leads.insert(0, leads[0] * number(0))
    return stages.compute_all("score", [leads[k] + number(classifier.log_priors[k]) for k in classes])


def _bin(bins: Bins, features: Schema, stages: Stages) -> Sql:
    """For the second stage, the row's bin: ``MISSING`` for an unseen level, and NULL if it is unreadable."""
    bin_for_missing = bins.n_codes - 1
    if isinstance(bins, LevelSets):
        reader = LevelReader(bins.column - features.n_numeric, features, stages)
        bin_of_code = dict(enumerate([*bins.of_level.tolist(), MISSING]))
        return reader.look_up(bin_of_code | {MISSING: bin_for_missing})

    assert isinstance(bins, Intervals)
    cell = NumberReader(features.names[bins.column], features, stages)
    choices: list[tuple[Sql, Sql]] = []
    for special, code in bins.exact_codes.items():
        choices.append((cell.value.eq(number(special)), exp.convert(code)))
    for code, threshold in enumerate(bins.thresholds):
        choices.append((cell.value < number(threshold), exp.convert(code)))
    by_value = first_of(choices, exp.convert(len(bins.edges)))
    return cell.choose(by_value, if_missing=exp.convert(bin_for_missing))


def _linear_scores(classifier: Classifier, classes: Indices, stages: Stages) -> list[Sql]:
    """As `LinearForm.scores`, which scores a row again about its winner where that saves digits."""
    scorer, inverse_temperature, calibration = peeled(classifier.scorer, len(classifier.classes))
    densities = scorer.densities_alone
    if densities is None or not densities.is_linear:
        raise InputError(
            "Only a scorecard, or LDA without ",
            Option("predictive"),
            ", can be written as SQL. Fit with ",
            SCORECARD,
            ", or export this model as ONNX.",
        )
    features = classifier.features
    # A column that has been declared unknown is integrated out.
    densities = densities.marginal(~np.isin(features.names, features.unknown))
    names = [name for name in features.names if name not in features.unknown]
    form = densities.linear
    kept = densities.kept.tolist()
    log_priors = classifier.log_priors + calibration

    cells = [NumberReader(names[j], features, stages) for j in kept]
    stages.next()
    # Within this bound no product, sum or difference of scores can overflow, which stops some engines.
    steepest = max(1.0, inverse_temperature * np.abs(form.weights).sum(axis=1).max())
    bound = 10.0 ** math.floor(math.log10(LARGEST / 4 / steepest))
    values = stages.compute_all("x", [cell.usable_value(bound) for cell in cells])

    def about(centre: Floats, weights: Floats, offsets: Floats) -> list[Sql]:
        centred = [value - number(centre[j]) for value, j in zip(values, kept, strict=True)]
        weights = inverse_temperature * weights[:, kept]
        constants = inverse_temperature * offsets + log_priors
        return [weighted_sum(centred, weights[k], constants[k]) for k in classes]

    scores = stages.compute_all("score", about(form.centre, form.weights, form.offsets))
    if not form.is_stiff:
        return scores
    has_won = [score >= largest(scores) for score in scores]
    by_winner = []
    for k in classes:
        by_winner.append(about(form.means[k], form.weights - form.weights[k], form.offsets_around(k)))
    by_class = zip(*by_winner, strict=True)
    return stages.compute_all("score", [first_of(zip(has_won, again, strict=True)) for again in by_class])
