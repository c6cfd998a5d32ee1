"""The Gaussian scores as graph nodes, in the same order of operations so that it keeps the same digits."""

from typing import NamedTuple

import numpy as np

from discrimen.data.arrays import Floats
from discrimen.gaussian.covariance.factors import DenseFactor, DiagonalFactor, Factor
from discrimen.gaussian.density.densities import Densities
from discrimen.gaussian.density.linear import LinearForm
from discrimen.gaussian.density.scoring import HUGE_SCORE, SAFE_LEAD, SCORE_ROUNDING
from discrimen.io.onnx.graph import Tensor, side_by_side


class Scores(NamedTuple):
    values: Tensor  # (n_rows, n_classes) up to a constant per row, with the priors
    sound: Tensor  # (n_rows, 1) false where the core would refuse the row as too far away


def softmax_nodes(scores: Tensor) -> Tensor:
    powers = (scores - scores.max()).apply("Exp")
    return powers / powers.sum()


def log_softmax_nodes(scores: Tensor) -> Tensor:
    """ONNX Runtime's LogSoftmax passes through float32."""
    shifted = scores - scores.max()
    return shifted - shifted.apply("Exp").sum().apply("Log")


def density_scores(densities: Densities, rows: Tensor, log_priors: Floats) -> Scores:
    if densities.is_linear:
        scores = _linear_scores(densities.linear, rows, log_priors)
        return Scores(scores + log_priors, scores.all_finite())
    offsets, slopes, rates = densities.quadratic.terms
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
