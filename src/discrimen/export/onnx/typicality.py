"""Typicality as graph nodes."""

import math

import numpy as np

from discrimen.data.arrays import Floats
from discrimen.export.onnx.cells import Category, GraphCells
from discrimen.export.onnx.control import redo_incomplete, repeat
from discrimen.export.onnx.distances import complete_distances, dimensions, marginal_distances
from discrimen.export.onnx.graph import Tensor
from discrimen.export.onnx.tables import interpolate, step_function
from discrimen.gaussian.density.rarity import Rarity
from discrimen.gaussian.density.typicality import (
    EmpiricalDistribution,
    HotellingDistribution,
    OwnClassDistribution,
    TypicalityModel,
)

# With this many degrees of freedom, Hotelling's T² is chi-squared to every digit.
_KNOWN = 1e24
# Distances are held between these, which changes no chance and keeps each logarithm finite.
_NEAREST, _FARTHEST = 1e-200, 1e200


def typicality_nodes(typicality_model: TypicalityModel, cells: GraphCells) -> Tensor:
    """(n_rows,)."""
    densities, distribution, rows = typicality_model.densities, typicality_model.distribution, cells.numbers
    squared = complete_distances(densities, rows)
    if cells.may_be_empty and densities.kept.size:
        squared = redo_incomplete(squared, rows, lambda some: marginal_distances(densities, some).squared)
    squared = (squared < _FARTHEST).choose(squared, _FARTHEST).apply("Max", _NEAREST)
    n_seen = dimensions(densities, rows)
    if isinstance(distribution, HotellingDistribution):
        chances = _normal(distribution, squared, n_seen, len(densities.kept))
    elif isinstance(distribution, OwnClassDistribution):
        chances = _empirical(distribution.pooled, squared * distribution.contraction, n_seen)
    else:
        chances = _empirical(distribution, squared, n_seen)
    if typicality_model.rarity is not None:
        chances = _with_rarity(typicality_model.rarity, chances, cells.categories)
    return cells.are_readable().choose(chances, np.nan).without_axis(1)


def _empirical(distribution: EmpiricalDistribution, squared: Tensor, n_seen: Tensor) -> Tensor:
    roots = (squared.min() / n_seen.apply("Max", 1.0)).apply("Pow", 1 / 3)
    statistic = (roots - distribution.level) * n_seen.apply("Sqrt")
    logs = interpolate(statistic, distribution.knots[None], distribution.log_chances[None])
    beyond = (statistic - distribution.knots[-1]).apply("Max", 0.0)
    counts: Tensor = (statistic >= distribution.knots[0]) & (n_seen > 0.0)
    return counts.choose((logs - beyond * distribution.rate).exp(), 1.0)


def _with_rarity(rarity: Rarity, chances: Tensor, categories: tuple[Category, ...]) -> Tensor:
    for of_level, category in zip(rarity.level_chances, categories, strict=True):
        chances = chances.apply("Min", category.codes.pick_from(of_level))
    (as_rare,) = step_function(chances, *(line[None] for line in rarity.worst_level))
    return chances + (1.0 - chances) * as_rare


def _normal(distribution: HotellingDistribution, squared: Tensor, n_seen: Tensor, n_kept: int) -> Tensor:
    """The tail of Hotelling's T² is the incomplete beta function I(1 / (1 + ratio); a, b)."""
    from scipy.special import betaln

    statistic = squared * distribution.contraction
    freedom = np.array([_KNOWN]) if distribution.freedom is None else distribution.freedom
    if not np.ptp(freedom):
        statistic, freedom = statistic.min(), freedom[:1]
    sizes = np.maximum(np.arange(n_kept + 1), 1)[:, None]
    shapes: list[Floats] = list(np.broadcast_arrays((freedom - sizes + 1) / 2, sizes / 2))
    a, b, log_beta = map(n_seen.as_integers().without_axis(1).pick_from, (*shapes, betaln(*shapes)))
    ratio = statistic / freedom.astype(np.float64)
    # The fraction converges fast only on the far side of the mean, so the near side takes its complement.
    is_far = ratio * (a + 1.0) > b + 1.0
    inverse = ratio.apply("Reciprocal")
    a, b, odds = is_far.choose(a, b), is_far.choose(b, a), is_far.choose(inverse, ratio)
    logs = (1.0 - b) * odds.log1p() - a * is_far.choose(ratio, inverse).log1p() - log_beta
    share = logs.exp() / (a * _continued_fraction(a, b, odds, 40 + 2 * math.isqrt(n_kept)))
    return is_far.choose(share, 1.0 - share).max()


def _continued_fraction(a: Tensor, b: Tensor, odds: Tensor, depth: int) -> Tensor:
    """Gauss's, for 1 / ₂F₁(1 − b, 1; a + 1; −odds), from the innermost pair of terms outwards."""

    def outwards(turn: Tensor, inner: Tensor) -> list[Tensor]:
        n = (depth - 1.0) - turn.as_floats()
        middle = a + (n * 2.0 + 1.0)
        inner = odds * (n + 1.0) * (a + b + n) / (middle * (middle + 1.0) * inner) + 1.0
        return [odds * (a + n) * (n + 1.0 - b) / (middle * (middle - 1.0) * inner) + 1.0]

    return repeat(outwards, depth, odds * 0.0 + 1.0)[0]
