"""Distances of rows whose patterns of missing values are too rare to repay densities of their own.

Most shapes of factor have a shortcut, which subtracts and so can lose digits. It gives NaN for a row where it
has. Such a row is redone by the factors' own `whiten_observed`, which is slow and loses none.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np

from discrimen.gaussian.covariance.factors import DenseFactor, DiagonalFactor
from discrimen.gaussian.covariance.factors.low_rank import observed_distances
from discrimen.gaussian.density.quadratic import QuadraticForm, squares
from discrimen.kernels.marginals import MarginalPlan
from discrimen.kernels.threads import row_blocks
from discrimen.rows.arrays import Floats, block_rows
from discrimen.rows.missing_patterns import MissingPatterns

# A distance is trusted if its rounding is at most that of a number this many times as large.
_CANCELLATION = 1e4
_BLOCK_CELLS = 1 << 21

# Squared distances (n_rows, n_classes) and log-determinants (n_rows, n_factors).
_Found: TypeAlias = tuple[Floats, Floats]


@dataclass(frozen=True)
class Scattered:
    form: QuadraticForm

    def distances(self, rows: Floats) -> _Found:
        """Squared distances (n_rows, n_classes) and log-determinants (n_rows, n_factors)."""
        n_classes, n_features = self.form.means.shape
        n_factors = len(self.form.factors)
        squared = np.full((len(rows), n_classes), np.nan)
        log_determinants = np.empty((len(rows), n_factors))
        if shortcut := self._shortcut():
            for block in row_blocks(len(rows), max(256, _BLOCK_CELLS // (n_features + n_classes))):
                squared[block], log_determinants[block] = shortcut(rows[block])

        is_unknown = np.isnan(squared)
        if is_unknown.any():
            left_over = np.flatnonzero(is_unknown.any(axis=1))
            cells_per_row = max(1, n_features * n_classes // n_factors)
            step = max(1, min(8 * block_rows(cells_per_row), 4 * _BLOCK_CELLS // cells_per_row))
            for block in row_blocks(len(left_over), step):
                chosen = left_over[block]
                squared[chosen], log_determinants[chosen] = self._exactly(rows[chosen])
        return np.maximum(squared, 0, out=squared), log_determinants

    def _shortcut(self) -> Callable[[Floats], _Found] | None:
        is_shared = len(self.form.factors) == 1
        if self._triangles:
            return self._by_conditioning
        if isinstance(self.form.factors[0], DiagonalFactor) and is_shared:
            return self._shared_diagonal
        if self.form.in_one_basis and not is_shared:
            return self._by_regression
        return None

    def _exactly(self, rows: Floats) -> _Found:
        form = self.form
        patterns = MissingPatterns(np.isnan(rows))
        # A shared factor takes all classes in one call, so that each pattern is solved once.
        means_by_factor = [form.means] if len(form.factors) == 1 else form.means[:, None]
        squared = []
        log_determinants = []
        for factor, means in zip(form.factors, means_by_factor, strict=True):
            residuals = np.where(patterns.missing, 0.0, rows - means[:, None])
            whitened, log_determinant = factor.whiten_observed(residuals, patterns)
            squared.append(squares(whitened))
            log_determinants.append(log_determinant)
        return np.concatenate(squared).T, np.array(log_determinants).T

    def _by_conditioning(self, rows: Floats) -> _Found:
        """Measure the rows with the centre in their missing cells, and take off what those cells add."""
        squared = self.form.squared_distances(np.where(np.isnan(rows), self.form.centre, rows))
        log_determinants = self._log_determinants.repeat(len(rows), axis=0)
        self._plan.run(rows, squared, log_determinants)
        return squared, log_determinants

    def _shared_diagonal(self, rows: Floats) -> _Found:
        """‖z − m‖² = ‖z‖² + ‖m‖² − 2z·m, over the observed columns."""
        form = self.form
        missing = np.isnan(rows)
        centred = np.where(missing, 0.0, rows - form.centre)
        whitened, log_determinant = form.factors[0].whiten_observed(centred, MissingPatterns(missing))
        lengths = squares(whitened)[:, None] + ~missing @ self._position_squares
        squared = lengths - 2 * whitened @ form.positions.T
        return _where_trusted(squared, lengths), log_determinant[:, None]

    def _by_regression(self, rows: Floats) -> _Found:
        """It pays only for rows with many missing values, and leaves the others to `_exactly`."""
        means = self.form.means
        factors = self.form.in_one_basis
        squared = np.full((len(rows), len(means)), np.nan)
        log_determinants = np.empty(squared.shape)
        missing = np.isnan(rows)
        order, starts, sizes = MissingPatterns(missing).runs
        for start, size in zip(starts, sizes, strict=True):
            observed = ~missing[order[start]]
            lacks_many = 2 * len(factors) * np.count_nonzero(~observed) > len(factors[0].excess)
            if not (lacks_many and observed.any()):
                continue
            for block in row_blocks(size, block_rows(means.size)):
                alike = order[start:][block]
                residuals = rows[alike][:, observed] - means[:, None, observed]
                with suppress(np.linalg.LinAlgError):
                    found, log_determinants[alike], condition = observed_distances(
                        factors, residuals, observed
                    )
                    squared[alike] = _where_trusted(found.T, condition * (found.T + 1))
        return squared, log_determinants

    @cached_property
    def _position_squares(self) -> Floats:
        return self.form.positions.T**2

    @cached_property
    def _log_determinants(self) -> Floats:
        return np.array([[factor.log_determinant for factor in self.form.factors]])

    @cached_property
    def _triangles(self) -> list[Floats]:
        """The whiteners, if every factor is dense."""
        triangles = [factor.whitener for factor in self.form.factors if isinstance(factor, DenseFactor)]
        return triangles if len(triangles) == len(self.form.factors) else []

    @cached_property
    def _plan(self) -> MarginalPlan:
        return MarginalPlan(self.form.means, self._triangles, self.form.centre, _CANCELLATION)


def _where_trusted(squared: Floats, subtracted: Floats) -> Floats:
    """NaN where a distance is the difference of numbers that are too large for it."""
    return np.where(subtracted < _CANCELLATION * (squared + 1), squared, np.nan)
