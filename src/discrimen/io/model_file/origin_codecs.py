"""Reading how an LDA or QDA model was estimated."""

from collections.abc import Callable
from dataclasses import fields
from typing import Any

from discrimen.classifier.origin import Origin
from discrimen.gaussian.covariance.rule import Rule
from discrimen.gaussian.covariance.scatter import DenseScatter, DiagonalScatter, RootScatter, Scatter
from discrimen.io.model_file.archive import require
from discrimen.io.model_file.entry import Entry


def _origin(entry: Entry) -> Origin:
    rule, scatters = entry.optional_part("rule", Rule), entry.parts("scatters", Scatter)
    n_scatters = 0 if rule is None else 1 if rule.form == "pooled" else entry.n_classes
    require(len(scatters) in (0, n_scatters), "its scatters do not fit its classes")
    priors, has_given_priors = entry.priors("priors"), entry.take("has_given_priors")
    require(type(has_given_priors) is bool, "'has_given_priors' has the wrong type")
    unit, precision = (
        entry.array(key, entry.features.n_numeric, positive=True) for key in ("unit", "precision")
    )
    return Origin(rule, priors, has_given_priors, unit, precision, scatters)


def _rule(entry: Entry) -> Rule:
    options = {field.name: entry.take(field.name) for field in fields(Rule)}
    require(options["covariance_estimator"] is None, "it names a covariance estimator")
    return Rule(**options)


def _scatter(kind: type, key: str, *by_feature: bool) -> tuple[type, Callable[[Entry], Any]]:
    """`by_feature` says which axes of the array run over the features."""
    return kind, lambda entry: kind(
        entry.array(key, *(entry.features.n_numeric if s else None for s in by_feature))
    )


ORIGIN_CODECS: dict[str, tuple[type, Callable[[Entry], Any]]] = {
    "origin": (Origin, _origin),
    "rule": (Rule, _rule),
    "diagonal_scatter": _scatter(DiagonalScatter, "values", True),
    "dense_scatter": _scatter(DenseScatter, "matrix", True, True),
    "root_scatter": _scatter(RootScatter, "rows", False, True),
}
