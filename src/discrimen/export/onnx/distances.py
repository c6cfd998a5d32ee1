"""Squared distances from the classes as graph nodes, of complete rows and of rows with missing values.

Over a row's observed columns a distance is the residual of a least-squares problem, whose pivots give the
log-determinant. Gram–Schmidt solves it without squaring the covariance's condition number.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from discrimen.data.arrays import Floats
from discrimen.export.onnx.control import by_blocks, either, repeat
from discrimen.export.onnx.graph import Tensor, side_by_side
from discrimen.gaussian.covariance.factors import DenseFactor, DiagonalFactor, Factor, LowRankFactor
from discrimen.gaussian.density.densities import Densities

_TO_THE_END = np.iinfo(np.int64).max


class Marginal(NamedTuple):
    squared: Tensor  # (n_rows, n_classes)
    log_determinants: Tensor  # (n_rows, n_factors)


def complete_distances(densities: Densities, rows: Tensor) -> Tensor:
    """(n_rows, n_classes)."""
    if not densities.kept.size:
        return rows.zeros(len(densities.means))
    rows, form = _kept_columns(densities, rows), densities.quadratic
    if densities.shared:
        whitened = _whiten(form.factors[0], rows - form.centre)
        return side_by_side([(whitened - position).squares() for position in form.positions])
    classes = zip(form.factors, form.means, strict=True)
    return side_by_side([_whiten(factor, rows - mean).squares() for factor, mean in classes])


def dimensions(densities: Densities, rows: Tensor) -> Tensor:
    """(n_rows, 1) how many of the columns that count each row has."""
    if not densities.kept.size:
        return rows.zeros(1)
    return _kept_columns(densities, rows).is_number().as_floats().sum()


def marginal_distances(densities: Densities, rows: Tensor) -> Marginal:
    """Over the columns that each row has. The densities must keep some column."""
    form, (n_classes, n_kept) = densities.quadratic, densities.quadratic.means.shape
    batches = [form.means] if densities.shared else form.means[:, None]

    def of_block(block: Tensor) -> Tensor:
        observed = block.is_number()
        parts = [
            _MARGINALS[type(factor)](
                factor, observed.with_axis(1).choose(block.with_axis(1) - means, 0.0), observed.as_floats()
            )
            for factor, means in zip(form.factors, batches, strict=True)
        ]
        return side_by_side([part.squared for part in parts] + [part.log_determinants for part in parts])

    both = by_blocks(of_block, n_kept * (n_kept + len(batches[0])), _kept_columns(densities, rows))
    return Marginal(both.columns(range(n_classes)), both.columns(n_classes + np.arange(len(form.factors))))


def _kept_columns(densities: Densities, rows: Tensor) -> Tensor:
    return rows if len(densities.kept) == densities.means.shape[1] else rows.columns(densities.kept)


def _whiten(factor: Factor, residuals: Tensor) -> Tensor:
    if isinstance(factor, DenseFactor):
        return residuals.times(factor.whitener, transposed=True)
    if isinstance(factor, DiagonalFactor):
        return residuals * factor.whitener
    scaled = residuals / factor.scale
    inside = scaled.times(factor.basis)
    return scaled + (_whiten(factor.core, inside) - inside).times(factor.basis, transposed=True)


# Each of these takes residuals (n_rows, n_means, p) with zeros where missing, and (n_rows, p) ones elsewhere.


def _diagonal(factor: DiagonalFactor, residuals: Tensor, observed: Tensor) -> Marginal:
    return Marginal(_whiten(factor, residuals).lengths(), _log_variances(observed, 1 / factor.whitener))


def _dense(factor: DenseFactor, residuals: Tensor, observed: Tensor) -> Marginal:
    return _over_missing(factor, 1 / np.hypot.reduce(factor.whitener, axis=0), residuals, observed)


def _low_rank(factor: LowRankFactor, residuals: Tensor, observed: Tensor) -> Marginal:
    """By whichever problem has the fewer unknowns."""
    results = either(
        _most_missing(observed) <= float(len(factor.excess)),
        lambda: _over_missing(factor, factor.scale, residuals, observed),
        lambda: _over_loadings(factor, residuals, observed),
        n_results=2,
    )
    return Marginal(*results)


def _over_missing(factor: Factor, units: Floats, residuals: Tensor, observed: Tensor) -> Marginal:
    """Remove from a whitened residual what values in its empty cells, counted in `units`, could explain."""
    missing, most = 1.0 - observed, _most_missing(observed)
    ranks = missing.apply("CumSum", 1) * missing
    turns = observed.graph.apply("Range", 1.0, most + 1.0, 1.0)
    steps = ranks.with_axis(1).equals(turns.with_axis(1)).as_floats() * units
    vectors = side_by_side([steps, residuals])
    whitened = _whiten(factor, vectors.apply("Flatten", axis=2)).apply("Reshape", vectors.apply("Shape"))
    log_determinant = factor.log_determinant - _log_variances(missing, units)
    return _project_out(whitened, most.as_integers(), log_determinant)


def _over_loadings(factor: LowRankFactor, residuals: Tensor, observed: Tensor) -> Marginal:
    """With Σ = I + LLᵀ, the distance of r is the least |r − Lz|² + |z|²."""
    rank, loadings = len(factor.excess), observed.graph.apply("Gemm", factor.root.T, factor.basis, transB=1)
    ridge = observed.zeros(1).with_axis(1) + np.eye(rank)
    directions = (observed.with_axis(1) * loadings).apply("Concat", ridge, axis=2)
    targets = (residuals / factor.scale).apply("Pad", [0, 0, 0, 0, 0, rank])
    return _project_out(side_by_side([directions, targets]), rank, _log_variances(observed, factor.scale))


def _most_missing(observed: Tensor) -> Tensor:
    return (1.0 - observed).sum().apply("Transpose").max().apply("Squeeze")


def _project_out(vectors: Tensor, n_directions: Tensor | int, log_determinant: Tensor) -> Marginal:
    """Make each row's last vectors orthogonal to its first `n_directions`, of which some may be zero."""

    def remove_first(_: Tensor, vectors: Tensor, log_determinant: Tensor) -> list[Tensor]:
        first, rest = vectors.apply("Slice", [0], [1], [1]), vectors.apply("Slice", [1], [_TO_THE_END], [1])
        pivot = first.lengths()
        pivot = pivot + pivot.equals(0.0).as_floats()
        shares = rest.apply("MatMul", first.without_axis(1).with_axis(2)) / pivot.with_axis(2)
        return [rest - shares.apply("MatMul", first), log_determinant + pivot.log()]

    rest, log_determinant = repeat(remove_first, n_directions, vectors, log_determinant)
    return Marginal(rest.lengths(), log_determinant)


def _log_variances(chosen: Tensor, deviations: Floats) -> Tensor:
    return chosen.times(2 * np.log(deviations)[:, None])


_MARGINALS: dict[type, Callable[..., Marginal]] = {
    DiagonalFactor: _diagonal,
    DenseFactor: _dense,
    LowRankFactor: _low_rank,
}
