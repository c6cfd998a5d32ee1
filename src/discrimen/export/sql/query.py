"""From scores to the columns of `predict`: the class, the probabilities and the action."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from sqlglot import exp

from discrimen.bayes.decision import TIE
from discrimen.bayes.loss import Loss, LossTerms, loss_terms
from discrimen.classifier.classifier import Classifier
from discrimen.errors import InputError, Option, listing
from discrimen.export.sql.class_scores import class_scores
from discrimen.export.sql.engines import find_engine
from discrimen.export.sql.expressions import (
    Sql,
    as_double,
    first_of,
    is_null,
    largest,
    least,
    number,
    total,
    weighted_sum,
)
from discrimen.export.sql.stages import Stages
from discrimen.export.sql.table_cells import NumberReader
from discrimen.rows.arrays import Labels
from discrimen.rows.labels import label_array
from discrimen.table.levels import cell_text

# PostgreSQL stops at an underflow. A probability under exp(this) is 0, so that losses can multiply the rest.
_LOWEST_LOG = -500.0
_LARGEST_AMOUNT = 1e150


def select_statement(
    classifier: Classifier, table: str | Sequence[str], dialect: str, loss: Loss | None, keep: Sequence[str]
) -> str:
    """The text of a query that scores every row of the table."""
    features = classifier.features
    kept = [keep] if isinstance(keep, str) else list(keep)
    terms = None if loss is None else loss_terms(loss, classifier.classes, classifier.features.columns)
    amount_names = () if terms is None else terms.amounts
    names = _result_names(kept, classifier.classes, has_loss=terms is not None)
    stages = Stages(_table_parts(table), find_engine(dialect), [*names, *features.columns, *amount_names])

    copies = [stages.compute("kept", stages.column(name)) for name in kept]
    amounts = [NumberReader(name, features, stages) for name in amount_names]
    predicted, posteriors = _classify(classifier, stages)
    results = [*copies, predicted, *posteriors]
    if terms is not None:
        results += _decide(terms, posteriors, amounts, stages)
    return stages.finish(list(zip(names, results, strict=True)))


def _result_names(kept: list[str], classes: Labels, has_loss: bool) -> list[str]:
    names = [*kept, "predicted", *(f"p_{cell_text(label)}" for label in classes.tolist())]
    if has_loss:
        names += ["action", "expected_loss"]
    repeated = [name for name, count in Counter(names).items() if count > 1]
    if repeated:
        raise InputError(
            f"The result would have two columns called {listing(repeated)}. Leave that out of ",
            Option("keep"),
            ", or rename it in a view.",
        )
    return names


def _table_parts(table: str | Sequence[str]) -> Sequence[str]:
    parts = table.split(".") if isinstance(table, str) else table
    if not (1 <= len(parts) <= 3 and all(parts)):
        raise InputError(f"Cannot read {table!r} as a table. Give its name, or schema.name, without quotes.")
    return parts


def _classify(classifier: Classifier, stages: Stages) -> tuple[Sql, list[Sql]]:
    """The class with the largest score, and the softmax. A class with a prior of zero has no score."""
    possible = np.flatnonzero(classifier.priors)
    scores = class_scores(classifier, possible, stages)
    (top,) = stages.compute_all("top", [largest(scores)])

    labels = _literals(classifier.classes)
    winner = first_of((score >= top, labels[k]) for score, k in zip(scores, possible, strict=True))
    predicted = stages.compute("winner", winner)
    powers = []
    for score in scores:
        is_negligible = score - top < number(_LOWEST_LOG)
        power = stages.engine.exponential(as_double(score - top))
        powers.append(first_of([(is_negligible, number(0))], power))
    odds = stages.compute_all("odds", powers)
    (all_odds,) = stages.compute_all("total", [total(odds)])

    odds_of_class = dict(zip(possible.tolist(), odds, strict=True))
    posteriors: list[Sql] = [
        exp.Div(this=odds_of_class.get(k, number(0)), expression=all_odds.copy(), typed=True)
        for k in range(len(classifier.classes))
    ]
    return predicted, posteriors


def _decide(terms: LossTerms, posteriors: list[Sql], cells: list[NumberReader], stages: Stages) -> list[Sql]:
    """The action and its expected loss, as `least_risk` finds them, or NULLs unless all risks are known."""
    amounts = [stages.compute("amount", cell.usable_value(_LARGEST_AMOUNT)) for cell in cells]
    posteriors = stages.compute_all("posterior", posteriors)

    risks = []
    roundings = []
    for constants, multiples in zip(terms.constants, terms.multiples, strict=True):
        losses = [weighted_sum(amounts, multiples[k], constant) for k, constant in enumerate(constants)]
        risk = total(posterior * loss for posterior, loss in zip(posteriors, losses, strict=True))
        at_stake = total(p * exp.Abs(this=loss) for p, loss in zip(posteriors, losses, strict=True))
        risks.append(stages.compute("risk", risk))
        roundings.append(stages.compute("rounding", at_stake * number(TIE)))
    stages.next()

    lowest = least(risk + rounding for risk, rounding in zip(risks, roundings, strict=True))
    is_best = [risk - rounding <= lowest for risk, rounding in zip(risks, roundings, strict=True)]
    unknown = (is_null(total(risks)), exp.null())
    action = first_of([unknown, *zip(is_best, _literals(terms.actions), strict=True)])
    expected_loss = first_of([unknown, *zip(is_best, risks, strict=True)])
    return [action, expected_loss]


def _literals(labels: Labels) -> list[Sql]:
    """The labels, all of one type, as the branches of a CASE must be."""
    plain = label_array(labels)
    if plain.dtype.kind in "biuf":
        return [exp.convert(label) for label in plain.tolist()]
    return [exp.convert(cell_text(label)) for label in plain.tolist()]
