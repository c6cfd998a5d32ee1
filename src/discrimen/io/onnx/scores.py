"""The core's scoring as graph nodes, in the same order of operations so that it keeps the same digits."""

from functools import reduce
from operator import add, and_
from typing import NamedTuple

import numpy as np

from discrimen.auto.ensemble import Ensemble
from discrimen.auto.power import PowerTransform
from discrimen.bayes.arrays import Floats
from discrimen.gaussian.classifier import Classifier, Gaussians
from discrimen.gaussian.densities import Densities
from discrimen.gaussian.factors import DenseFactor, DiagonalFactor, Factor
from discrimen.gaussian.linear import LinearForm
from discrimen.gaussian.scoring import HUGE_SCORE, SAFE_LEAD, SCORE_ROUNDING
from discrimen.io.onnx.graph import Tensor, side_by_side


class Scores(NamedTuple):
    values: Tensor  # (n_rows, n_classes) up to a constant per row, with the priors
    sound: Tensor  # (n_rows, 1) false where the core would refuse the row as too far away


def class_scores(classifier: Classifier, rows: Tensor) -> Scores:
    likelihood = classifier.likelihood
    if isinstance(likelihood, Gaussians):
        return _density_scores(likelihood.densities, rows, classifier.log_priors)
    assert isinstance(likelihood, Ensemble)
    return _ensemble_scores(likelihood, rows, classifier.log_priors)


def softmax(scores: Tensor) -> Tensor:
    powers = (scores - scores.max()).apply("Exp")
    return powers / powers.sum()


def _log_softmax(scores: Tensor) -> Tensor:
    """ONNX Runtime's LogSoftmax passes through float32."""
    shifted = scores - scores.max()
    return shifted - shifted.apply("Exp").sum().apply("Log")


def _ensemble_scores(ensemble: Ensemble, rows: Tensor, log_priors: Floats) -> Scores:
    if ensemble.transform is not None:
        rows = _transformed(ensemble.transform, rows)
    trained_under = np.log(ensemble.training_priors)
    members = [_density_scores(member.densities, rows, trained_under) for member in ensemble.members]
    terms = [
        _log_softmax(scores.values) + np.log(member.weight)
        for member, scores in zip(ensemble.members, members, strict=True)
    ]
    # Averaging in logs keeps the tiny probabilities that new priors may bring back.
    top = terms[0].apply("Max", *terms[1:])
    average = top + reduce(add, ((term - top).apply("Exp") for term in terms)).apply("Log")
    return Scores(average + (log_priors - trained_under), reduce(and_, (scores.sound for scores in members)))


def _transformed(transform: PowerTransform, rows: Tensor) -> Tensor:
    standard = (rows - transform.centre) / transform.scale
    sign = standard.apply("Sign")
    power = sign * (transform.exponent - 1) + 1.0
    bent = sign * (power * standard.apply("Abs").log1p()).expm1() / power
    return bent.apply("Clip", -1e300, 1e300)


def _density_scores(densities: Densities, rows: Tensor, log_priors: Floats) -> Scores:
    if densities.is_linear:
        scores = _linear_scores(densities.linear, rows, log_priors)
        return Scores(scores + log_priors, scores.all_finite())
    offsets, slopes, rates = densities.terms
    distances = _squared_distances(densities, rows)
    scores = (distances if rates is None else (distances * rates).log1p()) * -slopes + offsets
    with_priors = scores + log_priors
    return Scores(with_priors, scores.all_finite() & _can_be_told_apart(with_priors))


def _can_be_told_apart(scores: Tensor) -> Tensor:
    """Huge scores are sound only if the best one leads by more than their rounding."""
    best = scores.max()
    size = best.apply("Abs")
    contenders = (best - scores).apply("Less", size * SCORE_ROUNDING + SAFE_LEAD)
    alone = scores.graph.apply("Where", contenders, 1.0, 0.0).sum().apply("Equal", 1.0)
    return alone.apply("Or", size.apply("LessOrEqual", HUGE_SCORE))


def _linear_scores(form: LinearForm, rows: Tensor, log_priors: Floats) -> Tensor:
    scores = (rows - form.centre).times(form.weights, transposed=True) + form.offsets
    if not form.is_stiff:
        return scores
    winners = (scores + log_priors).argmax()
    residuals, own_weights = rows - winners.pick_from(form.means), winners.pick_from(form.weights)
    shortfalls = side_by_side([(residuals * (own_weights - weights)).sum() for weights in form.weights])
    return winners.pick_from([form.offsets_around(k) for k in range(len(form.means))]) - shortfalls


def _squared_distances(densities: Densities, rows: Tensor) -> Tensor:
    kept = densities.kept
    if not kept.size:
        return rows.times(np.zeros(densities.means.shape), transposed=True)
    if len(kept) < densities.means.shape[1]:
        rows = rows.apply("Gather", kept.astype(np.int64), axis=1)
    if densities.shared:
        whitened = _whiten(densities.factors[0], rows - densities.centre[kept])
        return side_by_side([(whitened - position).squares() for position in densities.positions])
    classes = zip(densities.factors, densities.means[:, kept], strict=True)
    return side_by_side([_whiten(factor, rows - mean).squares() for factor, mean in classes])


def _whiten(factor: Factor, residuals: Tensor) -> Tensor:
    if isinstance(factor, DenseFactor):
        return residuals.times(factor.whitener, transposed=True)
    if isinstance(factor, DiagonalFactor):
        return residuals * factor.whitener
    scaled = residuals / factor.scale
    inside = scaled.times(factor.basis)
    return scaled + (_whiten(factor.core, inside) - inside).times(factor.basis, transposed=True)
