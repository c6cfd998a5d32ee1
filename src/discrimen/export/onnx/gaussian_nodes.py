"""Gaussian scores and distances as graph nodes, in the library's order of operations, to keep its digits.

Where the library would refuse a row as too far away, its scores are NaN, which every later node passes on.

Over a row's observed columns a distance is the residual of a least-squares problem, whose pivots give the
log-determinant. Gram–Schmidt solves it without squaring the covariance's condition number.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from discrimen.export.onnx.graph import Tensor, side_by_side
from discrimen.export.onnx.graph_cells import GraphCells
from discrimen.export.onnx.operations import by_blocks, either, redo_incomplete, repeat
from discrimen.gaussian.covariance.factors import (
    DenseFactor,
    DiagonalFactor,
    Factor,
    LowRankFactor,
    SingularFactor,
)
from discrimen.gaussian.covariance.factors.singular import UNDETERMINED
from discrimen.gaussian.density.densities import Densities
from discrimen.gaussian.density.scoring import HUGE_SCORE, SAFE_LEAD, SCORE_ROUNDING
from discrimen.rows.arrays import Floats

_TO_THE_END = np.iinfo(np.int64).max


class _Marginal(NamedTuple):
    """Of the densities over the columns that each row has."""

    squared: Tensor  # (n_rows, n_classes) distances
    log_determinants: Tensor  # (n_rows, n_factors)
    dimensions: Tensor  # (n_rows, 1) the rank of the covariance of those columns


def density_scores(densities: Densities, cells: GraphCells, log_priors: Floats) -> Tensor:
    """(n_rows, n_classes) scores with the priors, up to a constant per row."""
    rows = _kept_columns(densities, cells.numbers)
    if densities.is_linear and densities.kept.size:
        linear = _linear_scores(densities, rows, log_priors)
        scores = linear.all_finite().choose(linear + log_priors, np.nan)
    else:
        squared = _complete_distances(densities, rows)
        scores = _checked_scores(_log_densities(squared, *densities.quadratic.terms), log_priors)
    if not (cells.allow_missing and densities.kept.size):
        return scores

    def of_incomplete(incomplete: Tensor) -> Tensor:
        return _checked_scores(_marginal_log_densities(densities, incomplete), log_priors)

    return redo_incomplete(scores, rows, of_incomplete)


def distances_and_dimensions(densities: Densities, cells: GraphCells) -> tuple[Tensor, Tensor]:
    """Squared distances (n_rows, n_classes) and dimensions (n_rows, 1), over the columns that a row has."""
    rows = _kept_columns(densities, cells.numbers)
    squared = _complete_distances(densities, rows)
    dimensions = rows.zeros(1) + float(densities.dimension)
    if not (cells.allow_missing and densities.kept.size):
        return squared, dimensions

    def of_incomplete(incomplete: Tensor) -> Tensor:
        marginal = _marginal(densities, incomplete)
        return side_by_side([marginal.squared, marginal.dimensions])

    joined = redo_incomplete(side_by_side([squared, dimensions]), rows, of_incomplete)
    return joined.columns(range(len(densities.means))), joined.columns([-1])


def _kept_columns(densities: Densities, numbers: Tensor) -> Tensor:
    """The columns that the factors cover. These are the `rows` of all the functions below."""
    if len(densities.kept) in (0, densities.means.shape[1]):
        return numbers
    return numbers.columns(densities.kept)


def _linear_scores(densities: Densities, rows: Tensor, log_priors: Floats) -> Tensor:
    """As `LinearForm.scores`, which scores a row again about its winner where that saves digits."""
    form = densities.linear
    weights = densities.kept_columns(form.weights)
    scores = (rows - form.centre[densities.kept]).times(weights, transposed=True) + form.offsets
    if not form.is_stiff:
        return scores
    winners = (scores + log_priors).argmax()
    residuals = rows - winners.pick_from(densities.kept_columns(form.means))
    winning_weights = winners.pick_from(weights)
    shortfalls = [(residuals * (winning_weights - of_class)).sum() for of_class in weights]
    offsets = [form.offsets_around(k) for k in range(len(weights))]
    return winners.pick_from(offsets) - side_by_side(shortfalls)


def _log_densities(squared: Tensor, offsets: Any, slopes: Any, rates: Floats | None) -> Tensor:
    """offset − slope·d for normal classes, and offset − slope·log(1 + rate·d) for those with heavy tails."""
    falls = squared if rates is None else (squared * rates).log1p()
    return falls * -slopes + offsets


def _checked_scores(log_densities: Tensor, log_priors: Floats) -> Tensor:
    """The scores, or NaN where they are huge and the best one leads by no more than their rounding."""
    scores = log_densities + log_priors
    best = scores.max()
    size = best.apply("Abs")
    is_close = best - scores < size * SCORE_ROUNDING + SAFE_LEAD
    leads_clearly = is_close.as_floats().sum().equals(1.0)
    is_sound = log_densities.all_finite() & (leads_clearly | (size <= HUGE_SCORE))
    return is_sound.choose(scores, np.nan)


def _complete_distances(densities: Densities, rows: Tensor) -> Tensor:
    """(n_rows, n_classes) squared distances of rows without missing values."""
    if not densities.kept.size:
        return rows.zeros(len(densities.means))
    form = densities.quadratic
    if densities.shared:
        whitened = _whiten(form.factors[0], rows - form.centre)
        residuals = [whitened - position for position in form.positions]
    else:
        classes = zip(form.factors, form.means, strict=True)
        residuals = [_whiten(factor, rows - mean) for factor, mean in classes]
    return side_by_side([residual.sum_of_squares() for residual in residuals])


def _whiten(factor: Factor, residuals: Tensor) -> Tensor:
    if isinstance(factor, DenseFactor):
        return residuals.times(factor.whitener, transposed=True)
    if isinstance(factor, DiagonalFactor):
        return residuals * factor.whitener
    scaled = residuals / factor.scale
    inside = scaled.times(factor.basis)
    if isinstance(factor, SingularFactor):
        return _whiten(factor.core, inside)
    return scaled + (_whiten(factor.core, inside) - inside).times(factor.basis, transposed=True)


def _marginal_log_densities(densities: Densities, rows: Tensor) -> Tensor:
    """(n_rows, n_classes) over the columns that each row has."""
    profile = densities.profile
    n_classes = len(densities.means)
    squared, log_determinants, dimensions = _marginal(densities, rows)

    # The profile's terms depend on the dimension, so each dimension gets a line of a table.
    each_dimension = np.arange(densities.dimension + 1)[:, None]
    offsets, slopes, rates = profile.terms(np.zeros(n_classes), each_dimension)
    shape = (len(each_dimension), n_classes)
    line = dimensions.as_integers().without_axis(1)
    own_offsets = line.pick_from(np.broadcast_to(offsets, shape))
    own_slopes = line.pick_from(np.broadcast_to(slopes, shape)) if np.ndim(slopes) == 2 else slopes
    inverse_temperature = 1.0 if profile.inverse_temperature is None else profile.inverse_temperature
    own_offsets -= log_determinants * (inverse_temperature / 2)
    return _log_densities(squared, own_offsets, own_slopes, rates)


def _marginal(densities: Densities, rows: Tensor) -> _Marginal:
    form = densities.quadratic
    n_classes, n_kept = form.means.shape
    # A shared factor serves all the means, and any other just its own.
    means_of_factors = [form.means] if densities.shared else form.means

    def of_block(block: Tensor) -> Tensor:
        is_observed = block.is_number()
        marginals = []
        for factor, means in zip(form.factors, means_of_factors, strict=True):
            residuals = is_observed.with_axis(1).choose(block.with_axis(1) - means, 0.0)
            marginals.append(_MARGINALS[type(factor)](factor, residuals, is_observed.as_floats()))
        squared = [marginal.squared for marginal in marginals]
        log_determinants = [marginal.log_determinants for marginal in marginals]
        return side_by_side([*squared, *log_determinants, marginals[0].dimensions])

    cells_per_row = n_kept * (n_kept + n_classes // len(form.factors))
    joined = by_blocks(of_block, cells_per_row, rows)
    factor_columns = n_classes + np.arange(len(form.factors))
    return _Marginal(joined.columns(range(n_classes)), joined.columns(factor_columns), joined.columns([-1]))


# Below, `residuals` are (n_rows, n_means, p) with 0 where a value is missing, and `observed` is (n_rows, p)
# with 1 for a value and 0 for none.


def _diagonal_marginal(factor: DiagonalFactor, residuals: Tensor, observed: Tensor) -> _Marginal:
    squared = _whiten(factor, residuals).squared_lengths()
    return _Marginal(squared, _sum_of_log_variances(observed, 1 / factor.whitener), observed.sum())


def _dense_marginal(factor: DenseFactor, residuals: Tensor, observed: Tensor) -> _Marginal:
    conditional_deviations = 1 / np.hypot.reduce(factor.whitener, axis=0)
    squared, log_determinant = _solve_for_missing(factor, conditional_deviations, residuals, observed)
    return _Marginal(squared, log_determinant, observed.sum())


def _low_rank_marginal(factor: LowRankFactor, residuals: Tensor, observed: Tensor) -> _Marginal:
    """By whichever of the two least-squares problems has the fewer unknowns."""
    squared, log_determinant = either(
        _most_missing(observed) <= float(len(factor.excess)),
        lambda: _solve_for_missing(factor, factor.scale, residuals, observed),
        lambda: _solve_for_loadings(factor, residuals, observed),
        n_results=2,
    )
    return _Marginal(squared, log_determinant, observed.sum())


def _singular_marginal(factor: SingularFactor, residuals: Tensor, observed: Tensor) -> _Marginal:
    """Fit a row's coordinates to its observed cells, and integrate out those that they leave undetermined.

    The fit begins with a zero in each missing cell, and drops those cells in turn by Sherman and Morrison's
    formula. A cell whose leverage is 1 is the last to bear on some direction, which is then undetermined.
    """
    marks = _mark_missing(observed)
    most = _most_missing(observed).as_integers()
    basis_rows = marks.apply("MatMul", factor.basis)
    coordinates = (residuals / factor.scale).apply("MatMul", factor.basis)

    def drop_cell(turn: Tensor, vectors: Tensor, undetermined: Tensor, log_pivots: Tensor) -> list[Tensor]:
        basis_row = basis_rows.apply("Gather", turn, axis=1)
        influence = vectors.apply("Gather", turn, axis=1)
        pivot = 1.0 - (basis_row * influence).sum()
        is_determined = pivot > UNDETERMINED
        pivot = is_determined.choose(pivot, 1.0)
        step = influence * is_determined.as_floats() / pivot
        vectors += vectors.apply("MatMul", basis_row.with_axis(2)) * step.with_axis(1)
        is_this_cell = turn.graph.apply("Range", 0, most, 1).equals(turn)
        undetermined += (is_this_cell & ~is_determined).as_floats()
        return [vectors, undetermined, log_pivots + pivot.log()]

    none_yet = marks.squared_lengths() * 0.0
    start = side_by_side([basis_rows, coordinates])
    vectors, undetermined, log_pivots = repeat(drop_cell, most, start, none_yet, observed.zeros(1))

    # Of the cells' vectors, only those of undetermined directions are left to project out.
    for_each_mean = observed.graph.apply("Expand", 1.0, coordinates.apply("Shape").apply("Gather", [0, 1]))
    is_wanted = side_by_side([undetermined, for_each_mean])
    whitened = _whiten_each(factor.core, vectors * is_wanted.with_axis(2))
    log_determinant = _sum_of_log_variances(observed, factor.scale) + factor.core.log_determinant + log_pivots
    squared, log_determinant = _project_out(whitened, most, log_determinant)
    return _Marginal(squared, log_determinant, float(factor.rank) - undetermined.sum())


_MARGINALS: dict[type, Callable[..., _Marginal]] = {
    DiagonalFactor: _diagonal_marginal,
    DenseFactor: _dense_marginal,
    LowRankFactor: _low_rank_marginal,
    SingularFactor: _singular_marginal,
}


def _solve_for_missing(factor: Factor, units: Floats, residuals: Tensor, observed: Tensor) -> list[Tensor]:
    """Remove from a whitened residual what values in its empty cells, counted in `units`, could explain."""
    directions = _mark_missing(observed) * units
    whitened = _whiten_each(factor, side_by_side([directions, residuals]))
    log_determinant = factor.log_determinant - _sum_of_log_variances(1.0 - observed, units)
    return _project_out(whitened, _most_missing(observed).as_integers(), log_determinant)


def _solve_for_loadings(factor: LowRankFactor, residuals: Tensor, observed: Tensor) -> list[Tensor]:
    """With Σ = I + LLᵀ, the distance of r is the least |r − Lz|² + |z|²."""
    rank = len(factor.excess)
    loadings = observed.graph.apply("Gemm", factor.root.T, factor.basis, transB=1)
    positions = observed.graph.apply("Range", 0, rank, 1)
    identity = positions.with_axis(1).equals(positions).as_floats()
    ridge = observed.zeros(1).with_axis(1) + identity
    directions = (observed.with_axis(1) * loadings).apply("Concat", ridge, axis=2)
    targets = (residuals / factor.scale).apply("Pad", [0, 0, 0, 0, 0, rank])
    log_determinant = _sum_of_log_variances(observed, factor.scale)
    return _project_out(side_by_side([directions, targets]), rank, log_determinant)


def _whiten_each(factor: Factor, vectors: Tensor) -> Tensor:
    """`_whiten` for an array of shape (n_rows, n_vectors, p)."""
    return _whiten(factor, vectors.apply("Flatten", axis=2)).apply("Reshape", vectors.apply("Shape"))


def _mark_missing(observed: Tensor) -> Tensor:
    """(n_rows, most missing, p) vector i is 1 in a row's i-th missing column, or all 0 if it lacks fewer."""
    missing = 1.0 - observed
    ranks = missing.apply("CumSum", 1) * missing
    turns = observed.graph.apply("Range", 1.0, _most_missing(observed) + 1.0, 1.0)
    return ranks.with_axis(1).equals(turns.with_axis(1)).as_floats()


def _most_missing(observed: Tensor) -> Tensor:
    """The largest number of values that any row lacks, as a scalar."""
    n_missing = (1.0 - observed).sum()
    return n_missing.apply("Transpose").max().apply("Squeeze")


def _project_out(vectors: Tensor, n_directions: Tensor | int, log_determinant: Tensor) -> list[Tensor]:
    """Make each row's last vectors orthogonal to its first `n_directions`, of which some may be zero.

    Return their squared lengths, and the log-determinant with that of the directions' products added.
    """

    def remove_first(_: Tensor, vectors: Tensor, log_determinant: Tensor) -> list[Tensor]:
        first = vectors.apply("Slice", [0], [1], [1])
        rest = vectors.apply("Slice", [1], [_TO_THE_END], [1])
        pivot = first.squared_lengths()
        # A pivot of 1 makes a direction of zeros change nothing.
        pivot += pivot.equals(0.0).as_floats()
        shares = rest.apply("MatMul", first.without_axis(1).with_axis(2)) / pivot.with_axis(2)
        return [rest - shares.apply("MatMul", first), log_determinant + pivot.log()]

    rest, log_determinant = repeat(remove_first, n_directions, vectors, log_determinant)
    return [rest.squared_lengths(), log_determinant]


def _sum_of_log_variances(chosen: Tensor, deviations: Floats) -> Tensor:
    """(n_rows, 1) over the columns in which `chosen` is 1."""
    log_deviations = chosen.graph.apply("Log", deviations)
    return chosen.times(log_deviations.with_axis(1)) * 2.0
