"""The emitter table: how each kind of part becomes graph nodes."""

from collections.abc import Callable
from functools import reduce
from operator import add, and_
from typing import Any

import numpy as np

from discrimen.classifier.combinations import Average, Sum, Transformed
from discrimen.classifier.gaussians import Gaussians
from discrimen.classifier.parts import Scorer, Transform
from discrimen.classifier.power import PowerTransform
from discrimen.data.arrays import Floats
from discrimen.io.onnx.graph import Tensor
from discrimen.io.onnx.scores import Scores, density_scores, log_softmax_nodes


def emit(part: Scorer | Transform, *inputs: Any) -> Any:
    """A scorer takes rows and log priors, and gives `Scores`. A transform takes and gives rows."""
    return EMITTERS[type(part)](part, *inputs)


def _gaussians(part: Gaussians, rows: Tensor, log_priors: Floats) -> Scores:
    return density_scores(part.densities, rows, log_priors)


def _sum(part: Sum, rows: Tensor, log_priors: Floats) -> Scores:
    members = [emit(scorer, rows, np.zeros_like(log_priors)) for scorer in part.scorers]
    total = reduce(add, (m.values * weight for m, weight in zip(members, part.weights, strict=True)))
    return Scores(total + log_priors, reduce(and_, (member.sound for member in members)))


def _average(part: Average, rows: Tensor, log_priors: Floats) -> Scores:
    trained_under = np.log(part.training_priors)
    members = [emit(scorer, rows, trained_under) for scorer in part.scorers]
    terms = [log_softmax_nodes(m.values) + np.log(w) for m, w in zip(members, part.weights, strict=True)]
    # Averaging in logs keeps the tiny probabilities that new priors may bring back.
    top = terms[0].apply("Max", *terms[1:])
    average = top + reduce(add, ((term - top).apply("Exp") for term in terms)).apply("Log")
    return Scores(average + (log_priors - trained_under), reduce(and_, (member.sound for member in members)))


def _transformed(part: Transformed, rows: Tensor, log_priors: Floats) -> Any:
    return emit(part.scorer, emit(part.transform, rows), log_priors)


def _power(part: PowerTransform, rows: Tensor) -> Tensor:
    standard = (rows - part.centre) / part.scale
    sign = standard.apply("Sign")
    power = sign * (part.exponent - 1) + 1.0
    bent = sign * (power * standard.apply("Abs").log1p()).expm1() / power
    return bent.apply("Clip", -1e300, 1e300)


EMITTERS: dict[type, Callable[..., Any]] = {
    Gaussians: _gaussians,
    Sum: _sum,
    Average: _average,
    Transformed: _transformed,
    PowerTransform: _power,
}
