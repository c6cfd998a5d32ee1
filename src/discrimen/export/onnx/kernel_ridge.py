"""The landmark model as graph nodes."""

import numpy as np

from discrimen.classifier.kernel_ridge import KNEE, LEAST_KNOWN_SHARE, Coordinates, KernelRidge
from discrimen.export.onnx.cells import GraphCells
from discrimen.export.onnx.control import by_blocks
from discrimen.export.onnx.graph import Tensor, side_by_side
from discrimen.export.onnx.tables import interpolate


def kernel_ridge_scores(part: KernelRidge, cells: GraphCells) -> Tensor:
    coordinates = _coordinates(part.coordinates, cells)
    is_known = coordinates.is_number()
    known = is_known.as_floats()
    known_share = (1.0 - (1.0 - known).times(part.shares[:, None])).apply("Max", LEAST_KNOWN_SHARE)
    sums = _sums(part, is_known.choose(coordinates, 0.0), known * part.weights / known_share)
    estimate = sums + part.training_priors
    curved = ((estimate + (estimate * estimate + KNEE**2).apply("Sqrt")) / (2 * part.training_priors)).log()
    return (known.sum() > 0.0).choose(sums * part.slopes[0] + curved * part.slopes[1] + part.offsets, 0.0)


def _coordinates(mapping: Coordinates, cells: GraphCells) -> Tensor:
    """(n_rows, n_axes), with NaN where a row has no value."""
    blocks = []
    if len(mapping.numeric):
        blocks.append(interpolate(cells.numbers.columns(mapping.numeric), mapping.knots, mapping.heights))
    for column in mapping.categorical.tolist():
        category = cells.categories[column]
        blocks.append(category.is_known().choose(category.codes.as_floats(), np.nan))
    for column in mapping.informative.tolist():
        blocks.append(cells.is_known(column).choose(0.0, cells.is_missing(column).choose(1.0, np.nan)))
    return side_by_side(blocks)


def _sums(part: KernelRidge, coordinates: Tensor, weights: Tensor) -> Tensor:
    n_axes, n_ordered = len(part.weights), len(part.coordinates.numeric)

    def of_block(rows: Tensor, weights: Tensor) -> Tensor:
        sizes = (rows.with_axis(2) - part.points.T).apply("Abs")
        if n_ordered < n_axes:
            sizes = sizes.apply("Min", np.where(np.arange(n_axes) < n_ordered, np.inf, 1.0)[:, None])
        return (-weights).with_axis(1).apply("MatMul", sizes).without_axis(1).exp().times(part.coefficients)

    return by_blocks(of_block, part.points.size, coordinates, weights) + part.intercepts
