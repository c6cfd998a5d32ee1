"""Typicality as graph nodes. `discrimen.gaussian.density.typicality` explains each distribution."""

import math

import numpy as np
from scipy.special import betaln

from discrimen.export.onnx.gaussian_nodes import distances_and_dimensions
from discrimen.export.onnx.graph import Tensor
from discrimen.export.onnx.graph_cells import GraphCells
from discrimen.export.onnx.operations import interpolate, repeat, step_function
from discrimen.gaussian.density.typicality import (
    EmpiricalDistribution,
    HotellingDistribution,
    OwnClassDistribution,
    Rarity,
    TypicalityModel,
)
from discrimen.rows.coded import MISSING

# With this many degrees of freedom, Hotelling's T² is chi-squared to every digit.
_UNLIMITED_FREEDOM = 1e24
# Distances are held between these, which changes no chance and keeps each logarithm finite.
_NEAREST = 1e-200
_FARTHEST = 1e200


def typicality_nodes(model: TypicalityModel, cells: GraphCells) -> Tensor:
    """(n_rows,), with NaN for a row that cannot be read or has no values."""
    squared, dimensions = distances_and_dimensions(model.densities, cells)
    # An overflow may have left NaN, which also fails this test.
    squared = (squared < _FARTHEST).choose(squared, _FARTHEST).apply("Max", _NEAREST)

    distribution = model.distribution
    if isinstance(distribution, HotellingDistribution):
        chances = _hotelling(distribution, squared, dimensions, model.densities.dimension)
    elif isinstance(distribution, OwnClassDistribution):
        chances = _empirical(distribution.pooled, squared * distribution.contraction, dimensions)
    else:
        chances = _empirical(distribution, squared, dimensions)

    has_values = dimensions > 0.0
    chances = has_values.choose(chances, 1.0)
    if model.rarity is not None:
        chances = _with_rarity(model.rarity, chances, cells)
        for category in cells.categories:
            if not category.is_free_text:
                has_values |= category.codes > MISSING
    # A model that measures nothing cannot tell an empty row.
    if model.densities.kept.size or model.rarity is not None:
        chances = has_values.choose(chances, np.nan)
    return cells.are_readable().choose(chances, np.nan).without_axis(1)


def _empirical(distribution: EmpiricalDistribution, squared: Tensor, dimensions: Tensor) -> Tensor:
    cube_roots = (squared.min() / dimensions.apply("Max", 1.0)).apply("Pow", 1 / 3)
    statistic = (cube_roots - distribution.level) * dimensions.apply("Sqrt")
    logs = interpolate(statistic, distribution.knots[None], distribution.log_chances[None])
    beyond = (statistic - distribution.knots[-1]).apply("Max", 0.0)
    chances = (logs - beyond * distribution.rate).exp()
    is_past_nearest: Tensor = statistic >= distribution.knots[0]
    return is_past_nearest.choose(chances, 1.0)


def _with_rarity(rarity: Rarity, chances: Tensor, cells: GraphCells) -> Tensor:
    for level_chances, category in zip(rarity.level_chances, cells.categories, strict=True):
        if not category.is_free_text:
            chances = chances.apply("Min", category.codes.pick_from(level_chances))
    steps, shares = rarity.worst_level
    (as_rare,) = step_function(chances, steps[None], shares[None])
    return chances + (1.0 - chances) * as_rare


def _hotelling(distribution: HotellingDistribution, squared: Tensor, dimensions: Tensor, most: int) -> Tensor:
    """The best chance under any class, for rows of at `most` so many dimensions.

    With ν degrees of freedom in p dimensions, the tail of T² is the incomplete beta function I(x; a, b), with
    x = 1 / (1 + T²/ν), a = (ν − p + 1) / 2 and b = p / 2.
    """
    statistic = squared * distribution.contraction
    freedom = np.array([_UNLIMITED_FREEDOM]) if distribution.freedom is None else distribution.freedom
    if not np.ptp(freedom):  # With one distribution the nearest class is the best.
        statistic = statistic.min()
        freedom = freedom[:1]

    # ONNX has no gamma function, so each number of dimensions gets a line of a table.
    each_dimension = np.maximum(np.arange(most + 1), 1)[:, None]
    a_table, b_table = np.broadcast_arrays((freedom - each_dimension + 1) / 2, each_dimension / 2)
    line = dimensions.as_integers().without_axis(1)
    a = line.pick_from(a_table)
    b = line.pick_from(b_table)
    log_beta = line.pick_from(betaln(a_table, b_table))

    ratio = statistic / freedom.astype(np.float64)
    inverse = ratio.apply("Reciprocal")
    # The fraction converges fast only on the far side of the mean. The near side uses 1 − I(1 − x; b, a).
    is_far = ratio * (a + 1.0) > b + 1.0
    first = is_far.choose(a, b)
    second = is_far.choose(b, a)
    odds = is_far.choose(inverse, ratio)
    inverse_odds = is_far.choose(ratio, inverse)
    logs = (1.0 - second) * odds.log1p() - first * inverse_odds.log1p() - log_beta
    depth = 40 + 2 * math.isqrt(most)
    share = logs.exp() / (first * _continued_fraction(first, second, odds, depth))
    return is_far.choose(share, 1.0 - share).max()


def _continued_fraction(a: Tensor, b: Tensor, odds: Tensor, depth: int) -> Tensor:
    """Gauss's, for 1 / ₂F₁(1 − b, 1; a + 1; −odds), from the innermost pair of terms outwards."""

    def outwards(turn: Tensor, inner: Tensor) -> list[Tensor]:
        n = (depth - 1.0) - turn.as_floats()
        middle = a + (n * 2.0 + 1.0)
        inner = odds * (n + 1.0) * (a + b + n) / (middle * (middle + 1.0) * inner) + 1.0
        return [odds * (a + n) * (n + 1.0 - b) / (middle * (middle - 1.0) * inner) + 1.0]

    ones = odds * 0.0 + 1.0
    return repeat(outwards, depth, ones)[0]
