"""How each kind of part becomes graph nodes. An emitter does its part's arithmetic on `GraphCells`."""

import math
from collections.abc import Callable
from functools import reduce
from operator import add
from typing import Any

import numpy as np
from onnx import TensorProto

from discrimen.classifier.classifier import Classifier
from discrimen.classifier.combinations import Average, Sum, Transformed
from discrimen.classifier.directions import Directions
from discrimen.classifier.frequencies import Frequencies
from discrimen.classifier.gaussians import Gaussians
from discrimen.classifier.kernel_ridge import KernelRidge
from discrimen.classifier.parts import Scorer
from discrimen.classifier.points import Points
from discrimen.classifier.power import PowerTransform
from discrimen.classifier.ranges import CODES, Ranges
from discrimen.classifier.recalibrated import Recalibrated
from discrimen.classifier.smoothed import Smoothed
from discrimen.classifier.stack import Stack
from discrimen.classifier.trees import Trees
from discrimen.classifier.words import Words
from discrimen.errors import InputError, Option, as_flag_value, listing
from discrimen.export.onnx.coding_nodes import look_up_nodes
from discrimen.export.onnx.flexible_nodes import kernel_ridge_scores, tree_scores
from discrimen.export.onnx.gaussian_nodes import density_scores
from discrimen.export.onnx.graph import ML_DOMAIN, Tensor, side_by_side
from discrimen.export.onnx.graph_cells import GraphCells
from discrimen.export.onnx.operations import log_softmax_nodes, softmax_nodes
from discrimen.rows.arrays import Floats
from discrimen.table.missing_values import at_both_widths


def classifier_scores(classifier: Classifier, cells: GraphCells) -> Tensor:
    """(n_rows, n_classes) scores with the priors, up to a constant per row."""
    _refuse_free_text(classifier)
    densities = classifier.scorer.densities_alone
    if densities is not None:
        return density_scores(densities, cells, classifier.log_priors)
    return _scores(classifier.scorer, cells) + classifier.log_priors


def _refuse_free_text(classifier: Classifier) -> None:
    """ONNX has no operators with which to cut a text into terms and hash them."""
    features = classifier.features
    texts = [features.columns[part.column] for part in classifier.scorer.parts() if isinstance(part, Words)]
    names = [name for name in texts if name not in features.unknown]
    if names:
        raise InputError(
            f"ONNX cannot read free text, and this model reads the words of {listing(names)}. ",
            "Export a model that does without them, by ",
            Option("unknown", as_flag_value(names), python=f"model.with_unknown({names})"),
            ", or deploy the model file.",
        )


def _scores(part: Scorer, cells: GraphCells) -> Tensor:
    """(n_rows, n_classes) the part's log likelihoods."""
    return EMITTERS[type(part)](part, cells)


def _gaussians(part: Gaussians, cells: GraphCells) -> Tensor:
    return density_scores(part.densities, cells, np.zeros(len(part.densities.means)))


def _frequencies(part: Frequencies, cells: GraphCells) -> Tensor:
    return look_up_nodes(part.log_frequencies, part.coding, cells)


def _points(part: Points, cells: GraphCells) -> Tensor:
    total = cells.numbers.zeros(len(part.base)) + part.base
    for bins, table in zip(part.bins, part.tables, strict=True):
        total += look_up_nodes(table, bins, cells)
    return total


def _words(part: Words, cells: GraphCells) -> Tensor:
    """No evidence, since a column of text is refused unless it has been declared unknown."""
    return cells.numbers.zeros(len(part.intercepts) + 1)


def _directions(part: Directions, cells: GraphCells) -> Tensor:
    offsets = cells.numbers.columns(part.columns) - part.centre
    is_known = offsets.is_number()
    all_directions = part.directions.reshape(-1, len(part.centre))
    along = is_known.choose(offsets, 0.0).times(all_directions, transposed=True) - part.positions.ravel()
    by_class = along.apply("Reshape", [-1, *part.positions.shape])
    known_share = is_known.as_floats().sum() / float(len(part.centre))
    return by_class.squared_lengths() * known_share * known_share


def _sum(part: Sum, cells: GraphCells) -> Tensor:
    members = zip(part.scorers, part.weights, strict=True)
    return reduce(add, [_scores(scorer, cells) * weight for scorer, weight in members])


def _average(part: Average, cells: GraphCells) -> Tensor:
    log_priors = np.log(part.training_priors)
    terms = [
        log_softmax_nodes(_scores(scorer, cells) + log_priors) + math.log(weight)
        for scorer, weight in zip(part.scorers, part.weights, strict=True)
    ]
    # Averaging in logs keeps the tiny probabilities that new priors may bring back.
    top = terms[0].apply("Max", *terms[1:])
    total: Tensor = reduce(add, [(term - top).exp() for term in terms])
    return top + total.log() - log_priors


def _smoothed(part: Smoothed, cells: GraphCells) -> Tensor:
    posteriors = softmax_nodes(_scores(part.scorer, cells) + np.log(part.training_priors))
    return (posteriors / part.training_priors + part.floors).log()


def _stack(part: Stack, cells: GraphCells) -> Tensor:
    present = _present_columns(part, cells)
    # The first set of weights is for a row that lacks no calibrated column, where all of these are 0.
    lacking = [present.zeros(1)]
    if part.calibrated.size:
        lacking.append(1.0 - present.columns(part.calibrated))
    chosen = side_by_side(lacking).argmax()

    present_share = present.times(part.column_shares[:, None]) / chosen.pick_from(part.other_shares[:, None])
    trust = present_share * present_share
    weights = trust * chosen.pick_from(part.weights) + (1.0 - trust) * part.fallback
    total = trust * chosen.pick_from(part.offsets)
    for position, scorer in enumerate(part.scorers):
        total += _scores(scorer, cells) * weights.columns([position])
    return total


def _present_columns(part: Stack, cells: GraphCells) -> Tensor:
    """(n_rows, n_columns) 1 for a known value, or for a missing one where that is evidence; otherwise 0."""
    blocks = [cells.numbers.is_number()] if cells.n_numeric else []
    blocks += [category.is_known() for category in cells.categories]
    present = side_by_side(blocks).as_floats()
    if not part.informative.size:
        return present
    missing = side_by_side([cells.is_missing(column) for column in part.informative.tolist()])
    to_own_column = part.informative[:, None] == np.arange(len(part.column_shares))
    return present + missing.as_floats().times(to_own_column.astype(np.float64))


def _recalibrated(part: Recalibrated, cells: GraphCells) -> Tensor:
    return _scores(part.scorer, cells) / part.temperature + part.offsets


def _transformed(part: Transformed, cells: GraphCells) -> Tensor:
    transformed = EMITTERS[type(part.transform)](part.transform, cells)
    return _scores(part.scorer, transformed)


def _ranges(part: Ranges, cells: GraphCells) -> GraphCells:
    if not cells.n_numeric:
        return cells
    numbers = cells.numbers
    is_sentinel = _are_sentinels(part, numbers)

    def is_missing(column: int) -> Tensor:
        if column >= cells.n_numeric:
            return cells.is_missing(column)
        holds_sentinel = is_sentinel.columns([column])
        # Where training met sentinels but no empty cell, an empty one is unknown.
        return holds_sentinel if column in part.always_filled else holds_sentinel | cells.is_missing(column)

    if_below = part.low if part.clips else np.nan
    if_above = part.high if part.clips else np.nan
    within = (numbers > part.high).choose(if_above, numbers)
    within = (numbers < part.low).choose(if_below, within)
    return cells._replace(numbers=is_sentinel.choose(np.nan, within), is_missing=is_missing)


def _are_sentinels(part: Ranges, numbers: Tensor) -> Tensor:
    """(n_rows, n_numeric) the values that training knew for sentinels, and usual codes far from the data."""
    found = numbers.equals(np.nan)  # which is false everywhere
    if part.clips:
        far_below, far_above = part.void_ends
        found = ((numbers < far_below) | (numbers > far_above)) & _is_among(numbers, CODES)
    for column, sentinel in zip(part.sentinel_columns, part.sentinels, strict=True):
        is_own_column = np.arange(len(part.low)) == column
        for value in at_both_widths([sentinel]):
            found |= numbers.equals(np.where(is_own_column, value, np.nan))
    return found


def _is_among(numbers: Tensor, codes: Floats) -> Tensor:
    """Compared as float32, which the input may have been."""
    marks = numbers.apply("Cast", to=TensorProto.FLOAT).apply(
        "LabelEncoder",
        domain=ML_DOMAIN,
        keys_floats=codes.tolist(),
        values_int64s=[1] * len(codes),
        default_int64=0,
    )
    return marks > 0


def _power(part: PowerTransform, cells: GraphCells) -> GraphCells:
    standard = (cells.numbers - part.centre) / part.scale
    sign = standard.apply("Sign")
    power = sign * (part.exponent - 1) + 1.0
    # An overflow must not end as NaN, which is a missing value.
    size = standard.apply("Abs").apply("Min", np.finfo(np.float64).max)
    curved = sign * (power * size.log1p()).expm1() / power
    # Runtimes differ on what Clip does with NaN.
    return cells._replace(numbers=standard.is_number().choose(curved.apply("Clip", -1e300, 1e300), np.nan))


# A scorer's emitter gives log likelihoods, and a transform's gives cells.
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
