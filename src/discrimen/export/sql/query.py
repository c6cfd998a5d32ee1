"""From scores to the columns of `predict`: the class, the probabilities and the action."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from sqlglot import exp
from sqlglot.dialects import Dialect

from discrimen.bayes.decision import TIE
from discrimen.bayes.loss import Loss, loss_terms
from discrimen.classifier.classifier import Classifier
from discrimen.data.arrays import Floats, Labels
from discrimen.data.columns.levels import cell_text
from discrimen.data.labels import label_array
from discrimen.errors import InputError, Option, listing
from discrimen.export.sql.expressions import Sql, as_double, first_of, largest, least, number, total
from discrimen.export.sql.scores import class_scores
from discrimen.export.sql.stages import Stages

# PostgreSQL stops at an underflow. A probability under exp(this) is 0, so that losses can multiply the rest.
_LOWEST_LOG = -500.0
_LARGEST_AMOUNT = 1e150


def select_statement(
    classifier: Classifier, table: str | Sequence[str], dialect: str, loss: Loss | None, keep: Sequence[str]
) -> str:
    classes = classifier.classes
    stages = Stages(_table_parts(table), _find_dialect(dialect), classifier.features)
    kept = [keep] if isinstance(keep, str) else keep
    columns = [(name, stages.carry(f"kept_{i}", stages.column(name))) for i, name in enumerate(kept)]
    losses = None if loss is None else _read_losses(loss, classes, stages)
    predicted, posteriors = _classify(classifier, stages)

    decided = []
    if losses is not None:
        actions, coefficients, amounts = losses
        sizes = [amount and exp.Abs(this=amount) for amount in amounts]
        posteriors, risks, rounding = stages.compute(
            p=posteriors,
            risk=[_risk(posteriors, of_action, amounts) for of_action in coefficients],
            rounding=[_risk(posteriors, TIE * np.abs(of_action), sizes) for of_action in coefficients],
        )
        decided = _decision(actions, risks, rounding)
    columns.append(("predicted", predicted))
    columns += [(f"p_{cell_text(label)}", p) for label, p in zip(classes.tolist(), posteriors, strict=True)]
    columns += decided
    if repeated := [name for name, n in Counter(name for name, _ in columns).items() if n > 1]:
        raise InputError(
            f"The result would have two columns called {listing(repeated)}. Leave that out of ",
            Option("keep"),
            ", or rename it in a view.",
        )
    return stages.finish(columns)


def _classify(classifier: Classifier, stages: Stages) -> tuple[Sql, list[Sql]]:
    """The class with the largest score, and the softmax. A class with a prior of zero has no score."""
    possible = np.flatnonzero(classifier.priors)
    scores = class_scores(classifier, possible, stages)
    scores, (top,) = stages.compute(score=scores, top=[largest(scores)])
    labels = _literals(classifier.classes)
    winner = first_of((score >= top, labels[k]) for score, k in zip(scores, possible, strict=True))
    predicted = stages.carry("winner", winner)
    (odds,) = stages.compute(
        odds=[
            first_of([(score - top < number(_LOWEST_LOG), number(0))], exp.Exp(this=as_double(score - top)))
            for score in scores
        ]
    )
    odds, (all_odds,) = stages.compute(odds=odds, total=[total(odds)])
    of_class = dict(zip(possible.tolist(), odds, strict=True))
    shares = [
        exp.Div(this=of_class.get(k, number(0)), expression=all_odds, typed=True)
        for k in range(len(classifier.classes))
    ]
    return predicted, stages.compute(p=shares)[0]


def _read_losses(loss: Loss, classes: Labels, stages: Stages) -> tuple[Labels, Floats, list[Sql | None]]:
    """The actions, their coefficients by class, and what those multiply: nothing, then each amount."""
    terms = loss_terms(loss, classes)
    amounts = [
        stages.carry(f"amount_{i}", stages.number(name, _LARGEST_AMOUNT))
        for i, name in enumerate(terms.amounts)
    ]
    return terms.actions, np.dstack([terms.constants, terms.multiples]), [None, *amounts]


def _risk(posteriors: Sequence[Sql], coefficients: Floats, amounts: Sequence[Sql | None]) -> Sql:
    return total(
        p * (number(multiple) if amount is None else number(multiple) * amount)
        for p, of_class in zip(posteriors, coefficients, strict=True)
        for multiple, amount in zip(of_class, amounts, strict=True)
        if multiple or amount is None
    )


def _decision(actions: Labels, risks: Sequence[Sql], rounding: Sequence[Sql]) -> list[tuple[str, Sql]]:
    """As `least_risk`. No action is best unless the risks of all are known."""
    lowest = least(risk + margin for risk, margin in zip(risks, rounding, strict=True))
    is_best = [risk - margin <= lowest for risk, margin in zip(risks, rounding, strict=True)]
    unknown = total(risks).is_(exp.null()), exp.null()
    return [
        ("action", first_of([unknown, *zip(is_best, _literals(actions), strict=True)])),
        ("expected_loss", first_of([unknown, *zip(is_best, risks, strict=True)])),
    ]


def _literals(labels: Labels) -> list[Sql]:
    """All of one type, as the branches of a CASE must be."""
    plain = label_array(labels)
    return [
        exp.convert(label if plain.dtype.kind in "biuf" else cell_text(label)) for label in plain.tolist()
    ]


def _table_parts(table: str | Sequence[str]) -> Sequence[str]:
    parts = table.split(".") if isinstance(table, str) else table
    if not (1 <= len(parts) <= 3 and all(parts)):
        raise InputError(f"Cannot read {table!r} as a table. Give its name, or schema.name, without quotes.")
    return parts


def _find_dialect(name: str) -> Dialect:
    found = Dialect.get(str(name).lower().replace("postgresql", "postgres")) if name else None
    if found is None:
        raise InputError(
            f"There is no SQL dialect {name!r}. Use ",
            Option("dialect", "postgres"),
            ", or duckdb, sqlite or another that SQLGlot knows.",
        )
    return found()
