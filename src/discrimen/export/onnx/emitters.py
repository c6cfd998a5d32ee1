"""The emitter table: how each kind of part becomes graph nodes."""

import math
from collections.abc import Callable
from functools import reduce
from operator import add, or_
from typing import Any

import numpy as np
from onnx import TensorProto

from discrimen.classifier.classifier import Classifier
from discrimen.classifier.combinations import Average, Sum, Transformed
from discrimen.classifier.directions import Directions
from discrimen.classifier.frequencies import Frequencies
from discrimen.classifier.gaussians import Gaussians
from discrimen.classifier.kernel_ridge import KernelRidge
from discrimen.classifier.parts import Scorer, Transform
from discrimen.classifier.points import Points
from discrimen.classifier.power import PowerTransform
from discrimen.classifier.ranges import CODES, Ranges
from discrimen.classifier.recalibrated import Recalibrated
from discrimen.classifier.smoothed import Smoothed
from discrimen.classifier.stack import Stack
from discrimen.classifier.trees import Trees
from discrimen.classifier.words import Words
from discrimen.data.arrays import Floats
from discrimen.export.onnx.cells import GraphCells
from discrimen.export.onnx.codings import look_up_nodes
from discrimen.export.onnx.graph import ML_DOMAIN, Tensor, side_by_side
from discrimen.export.onnx.kernel_ridge import kernel_ridge_scores
from discrimen.export.onnx.scores import density_scores, log_softmax_nodes, softmax_nodes
from discrimen.export.onnx.trees import tree_scores


def classifier_scores(classifier: Classifier, cells: GraphCells) -> Tensor:
    """(n_rows, n_classes) with the priors, up to a constant per row."""
    if (densities := classifier.scorer.densities_alone) is not None:
        return density_scores(densities, cells, classifier.log_priors)
    return _emit(classifier.scorer, cells) + classifier.log_priors


def _emit(part: Scorer | Transform, cells: GraphCells) -> Any:
    """A scorer gives log likelihoods, and a transform gives cells."""
    return EMITTERS[type(part)](part, cells)


def _gaussians(part: Gaussians, cells: GraphCells) -> Tensor:
    return density_scores(part.densities, cells, np.zeros(len(part.densities.means)))


def _frequencies(part: Frequencies, cells: GraphCells) -> Tensor:
    return look_up_nodes(part.log_frequencies, part.coding, cells)


def _points(part: Points, cells: GraphCells) -> Tensor:
    terms = (look_up_nodes(table, bins, cells) for bins, table in zip(part.bins, part.tables, strict=True))
    return reduce(add, terms, cells.numbers.zeros(len(part.base)) + part.base)


def _words(part: Words, cells: GraphCells) -> Tensor:
    """ONNX cannot hash, so free text is missing."""
    return cells.numbers.zeros(len(part.intercepts) + 1)


def _directions(part: Directions, cells: GraphCells) -> Tensor:
    offsets = cells.numbers.columns(part.columns) - part.centre
    known, flat = offsets.is_number(), part.directions.reshape(-1, len(part.centre))
    along = known.choose(offsets, 0.0).times(flat, transposed=True) - part.positions.ravel()
    share = known.as_floats().sum() / float(len(part.centre))
    return along.apply("Reshape", [-1, *part.positions.shape]).lengths() * share * share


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


def _smoothed(part: Smoothed, cells: GraphCells) -> Tensor:
    posteriors = softmax_nodes(_emit(part.scorer, cells) + np.log(part.training_priors))
    return (posteriors / part.training_priors + part.floors).log()


def _stack(part: Stack, cells: GraphCells) -> Tensor:
    blocks = [cells.numbers.is_number()] if cells.n_numeric else []
    known = side_by_side([*blocks, *(category.is_known() for category in cells.categories)]).as_floats()
    if informative := part.informative.tolist():
        missing = side_by_side([cells.is_missing(column) for column in informative]).as_floats()
        known += missing.times((part.informative[:, None] == np.arange(len(part.column_shares))) * 1.0)
    lacking = [1.0 - known.columns(part.calibrated)] if part.calibrated.size else []
    chosen = side_by_side([known.zeros(1), *lacking]).argmax()
    share = known.times(part.column_shares[:, None]) / chosen.pick_from(part.other_shares[:, None])
    trust = share * share
    weights = trust * chosen.pick_from(part.weights) + (1.0 - trust) * part.fallback
    terms = (_emit(scorer, cells) * weights.columns([j]) for j, scorer in enumerate(part.scorers))
    return reduce(add, terms, trust * chosen.pick_from(part.offsets))


def _recalibrated(part: Recalibrated, cells: GraphCells) -> Any:
    return _emit(part.scorer, cells) / part.temperature + part.offsets


def _transformed(part: Transformed, cells: GraphCells) -> Any:
    return _emit(part.scorer, _emit(part.transform, cells))


def _ranges(part: Ranges, cells: GraphCells) -> GraphCells:
    if not cells.n_numeric:
        return cells
    numbers, (void_low, void_high) = cells.numbers, part.void_ends
    below, above, empty = numbers < part.low, numbers > part.high, ~numbers.is_number()
    is_code = (
        ((numbers < void_low) | (numbers > void_high)) & _is_among(numbers, CODES) if part.clips else empty
    )
    sentinels = (
        numbers.equals(np.where(np.arange(cells.n_numeric) == column, value, np.nan))
        for column, sentinel in zip(part.sentinel_columns, part.sentinels, strict=True)
        for value in {sentinel, float(np.float32(min(max(sentinel, -3e38), 3e38)))}
    )
    is_coded = reduce(or_, sentinels, is_code & ~empty)

    def is_missing(column: int) -> Tensor:
        if column >= cells.n_numeric:
            return cells.is_missing(column)
        coded = is_coded.columns([column])
        return coded if column in part.always_filled else coded | cells.is_missing(column)

    low, high = (part.low, part.high) if part.clips else (np.nan, np.nan)
    held = is_coded.choose(np.nan, below.choose(low, above.choose(high, numbers)))
    return cells._replace(numbers=held, may_be_empty=True, is_missing=is_missing)


def _is_among(numbers: Tensor, codes: Floats) -> Tensor:
    """As float32, which the input may have been."""
    table = {"keys_floats": codes.tolist(), "values_int64s": [1] * len(codes), "default_int64": 0}
    return numbers.apply("Cast", to=TensorProto.FLOAT).apply("LabelEncoder", domain=ML_DOMAIN, **table) > 0


def _power(part: PowerTransform, cells: GraphCells) -> GraphCells:
    standard = (cells.numbers - part.centre) / part.scale
    sign = standard.apply("Sign")
    power = sign * (part.exponent - 1) + 1.0
    # An overflow must not end as NaN, which is a missing value.
    size = standard.apply("Abs").apply("Min", np.finfo(np.float64).max)
    curved = sign * (power * size.log1p()).expm1() / power
    # Runtimes differ on what Clip does with NaN.
    return cells._replace(numbers=standard.is_number().choose(curved.apply("Clip", -1e300, 1e300), np.nan))


EMITTERS: dict[type, Callable[..., Any]] = {
    Gaussians: _gaussians,
    Frequencies: _frequencies,
    Points: _points,
    Directions: _directions,
    KernelRidge: kernel_ridge_scores,
    Trees: tree_scores,
    Words: _words,
    Sum: _sum,
    Average: _average,
    Recalibrated: _recalibrated,
    Smoothed: _smoothed,
    Stack: _stack,
    Transformed: _transformed,
    Ranges: _ranges,
    PowerTransform: _power,
}
