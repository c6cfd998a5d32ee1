"""The Gaussian scores as graph nodes, in the same order of operations so that they keep the same digits.

Where the library would refuse a row as too far away, its scores are NaN, which every later node passes on.
"""

from typing import Any

import numpy as np

from discrimen.data.arrays import Floats
from discrimen.export.onnx.cells import GraphCells
from discrimen.export.onnx.control import redo_incomplete
from discrimen.export.onnx.distances import complete_distances, dimensions, marginal_distances
from discrimen.export.onnx.graph import Tensor, side_by_side
from discrimen.gaussian.density.densities import Densities
from discrimen.gaussian.density.linear import LinearForm
from discrimen.gaussian.density.scoring import HUGE_SCORE, SAFE_LEAD, SCORE_ROUNDING


def softmax_nodes(scores: Tensor) -> Tensor:
    powers = (scores - scores.max()).exp()
    return powers / powers.sum()


def log_softmax_nodes(scores: Tensor) -> Tensor:
    """ONNX Runtime's LogSoftmax passes through float32."""
    shifted = scores - scores.max()
    return shifted - shifted.exp().sum().log()


def density_scores(densities: Densities, cells: GraphCells, log_priors: Floats) -> Tensor:
    """(n_rows, n_classes) with the priors, up to a constant per row."""
    rows = cells.numbers
    if densities.is_linear and densities.kept.size:
        linear = _linear_scores(densities.linear, rows, log_priors)
        scores = linear.all_finite().choose(linear + log_priors, np.nan)
    else:
        squared = complete_distances(densities, rows)
        scores = _sound(_log_densities(squared, *densities.quadratic.terms), log_priors)
    if not (cells.may_be_empty and densities.kept.size):
        return scores
    return redo_incomplete(scores, rows, lambda some: _sound(_marginal_scores(densities, some), log_priors))


def _marginal_scores(densities: Densities, rows: Tensor) -> Tensor:
    profile, shape = densities.profile, (len(densities.kept) + 1, len(densities.means))
    offsets, slopes, rates = profile.terms(np.zeros(shape[1]), np.arange(shape[0])[:, None])
    n_seen = dimensions(densities, rows).as_integers().without_axis(1)
    own_offsets, own_slopes = (n_seen.pick_from(np.broadcast_to(t, shape)) for t in (offsets, slopes))
    squared, log_determinants = marginal_distances(densities, rows)
    inverse_temperature = 1.0 if profile.inverse_temperature is None else profile.inverse_temperature
    return _log_densities(
        squared, own_offsets - log_determinants * (inverse_temperature / 2), own_slopes, rates
    )


def _log_densities(squared: Tensor, offsets: Any, slopes: Any, rates: Floats | None) -> Tensor:
    falls = squared if rates is None else (squared * rates).log1p()
    return falls * -slopes + offsets


def _sound(log_densities: Tensor, log_priors: Floats) -> Tensor:
    """Huge scores are sound only if the best one leads by more than their rounding."""
    scores = log_densities + log_priors
    best = scores.max()
    size = best.apply("Abs")
    alone = (best - scores < size * SCORE_ROUNDING + SAFE_LEAD).as_floats().sum().equals(1.0)
    return (log_densities.all_finite() & (alone | (size <= HUGE_SCORE))).choose(scores, np.nan)


def _linear_scores(form: LinearForm, rows: Tensor, log_priors: Floats) -> Tensor:
    scores = (rows - form.centre).times(form.weights, transposed=True) + form.offsets
    if not form.is_stiff:
        return scores
    winners = (scores + log_priors).argmax()
    residuals, own_weights = rows - winners.pick_from(form.means), winners.pick_from(form.weights)
    shortfalls = side_by_side([(residuals * (own_weights - weights)).sum() for weights in form.weights])
    return winners.pick_from([form.offsets_around(k) for k in range(len(form.means))]) - shortfalls
