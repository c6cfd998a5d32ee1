"""The emitter table: how each kind of part becomes graph nodes."""

import math
from collections.abc import Callable
from functools import reduce
from operator import add, or_
from typing import Any

import numpy as np

from discrimen.classifier.classifier import Classifier
from discrimen.classifier.combinations import Average, Sum, Transformed
from discrimen.classifier.directions import Directions
from discrimen.classifier.frequencies import Frequencies
from discrimen.classifier.gaussians import Gaussians
from discrimen.classifier.hedged import Hedged
from discrimen.classifier.landmarks import Landmarks
from discrimen.classifier.limits import Limits
from discrimen.classifier.parts import Scorer, Transform
from discrimen.classifier.pool import FADING, FLOOR, Pool
from discrimen.classifier.power import PowerTransform
from discrimen.classifier.recalibrated import Recalibrated
from discrimen.classifier.trees import Trees
from discrimen.classifier.words import Words
from discrimen.data.arrays import Floats
from discrimen.export.onnx.cells import GraphCells
from discrimen.export.onnx.codings import look_up_nodes
from discrimen.export.onnx.graph import Tensor, side_by_side
from discrimen.export.onnx.landmarks import landmark_scores
from discrimen.export.onnx.scores import density_scores, log_softmax_nodes, softmax_nodes
from discrimen.export.onnx.trees import tree_scores


def classifier_scores(classifier: Classifier, cells: GraphCells) -> Tensor:
    """(n_rows, n_classes) with the priors, up to a constant per row."""
    if (densities := classifier.scorer.densities_alone) is not None:
        return density_scores(densities, cells, classifier.log_priors)
    scores: Tensor = _emit(classifier.scorer, cells) + classifier.log_priors
    return scores


def _emit(part: Scorer | Transform, cells: GraphCells) -> Any:
    """A scorer gives log likelihoods, and a transform gives cells."""
    return EMITTERS[type(part)](part, cells)


def _gaussians(part: Gaussians, cells: GraphCells) -> Tensor:
    return density_scores(part.densities, cells, np.zeros(len(part.densities.means)))


def _frequencies(part: Frequencies, cells: GraphCells) -> Tensor:
    return look_up_nodes(part.log_frequencies, part.coding, cells)


def _words(part: Words, cells: GraphCells) -> Tensor:
    """ONNX cannot hash, so free text is missing."""
    return cells.numbers.zeros(len(part.intercepts) + 1)


def _directions(part: Directions, cells: GraphCells) -> Tensor:
    offsets = cells.numbers.columns(part.columns) - part.centre
    known, flat = offsets.is_number(), part.directions.reshape(-1, len(part.centre))
    along = known.choose(offsets, 0.0).times(flat, transposed=True) - part.positions.ravel()
    say = (known.as_floats().sum() / float(len(part.centre))).apply("Pow", float(FADING))
    return along.apply("Reshape", [-1, *part.positions.shape]).lengths() * say


def _sum(part: Sum, cells: GraphCells) -> Any:
    return reduce(add, (_emit(s, cells) * w for s, w in zip(part.scorers, part.weights, strict=True)))


def _average(part: Average, cells: GraphCells) -> Tensor:
    trained_under = np.log(part.training_priors)
    terms = [
        log_softmax_nodes(_emit(scorer, cells) + trained_under) + math.log(weight)
        for scorer, weight in zip(part.scorers, part.weights, strict=True)
    ]
    # Averaging in logs keeps the tiny probabilities that new priors may bring back.
    top = terms[0].apply("Max", *terms[1:])
    return top + reduce(add, ((term - top).exp() for term in terms)).log() - trained_under


def _hedged(part: Hedged, cells: GraphCells) -> Tensor:
    posteriors = softmax_nodes(_emit(part.scorer, cells) + np.log(part.training_priors))
    return (posteriors * ((1 - part.doubt) / part.training_priors) + part.doubt).log()


def _pool(part: Pool, cells: GraphCells) -> Tensor:
    base, flexible = _emit(part.base, cells), _emit(part.flexible, cells)
    first, second = _floored(base, part.training_priors), _floored(flexible, part.training_priors)
    pooled = first * part.weights[0] + second * part.weights[1] + part.offsets
    known = [cells.numbers.is_number()] if cells.n_numeric else []
    known += [category.is_known() for category in cells.categories]
    say = side_by_side(known).as_floats().times(part.column_shares[:, None]).apply("Pow", float(FADING))
    logs: Tensor = say * pooled + (1.0 - say) * (base - base.max())
    return logs


def _floored(log_likelihoods: Tensor, priors: Floats) -> Tensor:
    return ((softmax_nodes(log_likelihoods + np.log(priors)) + math.exp(FLOOR)) / priors).log()


def _recalibrated(part: Recalibrated, cells: GraphCells) -> Any:
    return _emit(part.scorer, cells) / part.temperature + part.offsets


def _transformed(part: Transformed, cells: GraphCells) -> Any:
    return _emit(part.scorer, _emit(part.transform, cells))


def _limits(part: Limits, cells: GraphCells) -> GraphCells:
    if not cells.n_numeric:
        return cells
    numbers = cells.numbers
    outside = (numbers < part.low) | (numbers > part.high)

    def is_gap(column: int) -> Tensor:
        codes = part.markers[part.marked_columns == column]
        coded = (outside.columns([column]) & numbers.columns([column]).equals(code) for code in codes)
        return reduce(or_, coded, cells.is_gap(column))

    return cells._replace(numbers=outside.choose(np.nan, numbers), may_be_empty=True, is_gap=is_gap)


def _power(part: PowerTransform, cells: GraphCells) -> GraphCells:
    standard = (cells.numbers - part.centre) / part.scale
    sign = standard.apply("Sign")
    power = sign * (part.exponent - 1) + 1.0
    # An overflow must not end as NaN, which is a gap.
    size = standard.apply("Abs").apply("Min", np.finfo(np.float64).max)
    bent = sign * (power * size.log1p()).expm1() / power
    # Runtimes differ on what Clip does with NaN.
    return cells._replace(numbers=standard.is_number().choose(bent.apply("Clip", -1e300, 1e300), np.nan))


EMITTERS: dict[type, Callable[..., Any]] = {
    Gaussians: _gaussians,
    Frequencies: _frequencies,
    Directions: _directions,
    Landmarks: landmark_scores,
    Trees: tree_scores,
    Words: _words,
    Sum: _sum,
    Average: _average,
    Hedged: _hedged,
    Pool: _pool,
    Recalibrated: _recalibrated,
    Transformed: _transformed,
    Limits: _limits,
    PowerTransform: _power,
}
