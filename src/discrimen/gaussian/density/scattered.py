"""Distances of rows whose patterns of missing values are too rare to repay densities of their own.

Each shape of factor has a shortcut, which subtracts and so can lose digits. A row where it does is redone
by the factors' own `whiten_observed`, which is slow and loses none.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np

from discrimen.data.arrays import Floats, Mask, block_rows
from discrimen.data.missing_patterns import MissingPatterns
from discrimen.gaussian.covariance.conditional import Conditional, conditionals
from discrimen.gaussian.covariance.factors import DenseFactor, DiagonalFactor
from discrimen.gaussian.covariance.factors.low_rank import observed_distances
from discrimen.gaussian.density.quadratic import QuadraticForm, squares
from discrimen.kernels.threads import row_blocks

# A distance is trusted if its rounding is at most that of a number this many times as large.
_CANCELLATION = 1e4
_BLOCK_CELLS = 1 << 21

# Squared distances, log-determinants, and the size of the numbers that were subtracted.
_Found: TypeAlias = tuple[Floats, Floats, Floats]


@dataclass(frozen=True)
class Scattered:
    form: QuadraticForm

    def distances(self, rows: Floats) -> tuple[Floats, Floats]:
        """Squared distances (n_rows, n_classes) and log-determinants (n_rows, n_factors)."""
        form, (n_classes, n_features) = self.form, self.form.means.shape
        squared, log_determinants = np.empty((len(rows), n_classes)), np.empty((len(rows), len(form.factors)))
        trusted = np.zeros(len(rows), bool)
        if shortcut := self._shortcut():
            step = max(256, _BLOCK_CELLS // (n_features * len(form.factors) + n_classes + 1))
            for block in row_blocks(len(rows), step):
                squared[block], log_determinants[block], size = shortcut(rows[block], np.isnan(rows[block]))
                trusted[block] = _is_trusted(squared[block], size)
        (untrusted,) = (~trusted).nonzero()
        if untrusted.size:
            cells_per_row = max(1, n_features * n_classes // len(form.factors))
            step = max(1, min(8 * block_rows(cells_per_row), 4 * _BLOCK_CELLS // cells_per_row))
            for chosen in (untrusted[block] for block in row_blocks(len(untrusted), step)):
                squared[chosen], log_determinants[chosen] = self._exactly(rows[chosen])
        return np.maximum(squared, 0, out=squared), log_determinants

    def of_row(self, row: Floats, missing: Mask) -> tuple[Floats, Floats] | None:
        """`distances` of one row (1, p) in the fewest NumPy calls; None if it needs more care."""
        if not self._triangles:
            return None
        form, (columns,) = self.form, missing.nonzero()
        given, filled = Conditional.of_row(columns, self._precisions), np.where(missing, form.centre, row)
        residuals = (filled - (form.centre if len(form.factors) == 1 else form.means)) * self._column_lengths
        whole = form.squared_distances(filled)
        squared = whole - self._explained(given, self._precisions.take(columns, 1) @ residuals[..., None])
        if not _is_trusted(squared, whole * given.inflations().T):
            return None
        growth = self._log_precisions[columns].sum(axis=0) + given.log_determinants().T
        return np.maximum(squared, 0), self._log_determinants + growth

    def _shortcut(self) -> Callable[[Floats, Mask], _Found] | None:
        factors = self.form.factors
        if isinstance(factors[0], DiagonalFactor):
            return self._shared_diagonal if len(factors) == 1 else None
        if self.form.in_one_basis:
            return self._by_regression if len(factors) > 1 else None
        return self._by_conditioning if self._triangles else None

    def _exactly(self, rows: Floats) -> tuple[Floats, Floats]:
        form, patterns = self.form, MissingPatterns(np.isnan(rows))
        # A shared factor takes all classes in one call, so that each pattern is solved once.
        batches = [form.means] if len(form.factors) == 1 else form.means[:, None]
        squared, log_determinants = [], []
        for factor, batch in zip(form.factors, batches, strict=True):
            residuals = np.where(patterns.missing, 0.0, rows - batch[:, None])
            whitened, log_determinant = factor.whiten_observed(residuals, patterns)
            squared.append(squares(whitened))
            log_determinants.append(log_determinant)
        return np.concatenate(squared).T, np.array(log_determinants).T

    def _shared_diagonal(self, rows: Floats, missing: Mask) -> _Found:
        form = self.form
        centred = np.where(missing, 0.0, rows - form.centre)
        whitened, log_determinant = form.factors[0].whiten_observed(centred, MissingPatterns(missing))
        size = squares(whitened)[:, None] + ~missing @ self._position_squares
        return size - 2 * whitened @ form.positions.T, log_determinant[:, None], size

    def _by_regression(self, rows: Floats, missing: Mask) -> _Found:
        """It pays only for rows with many missing values, and leaves the others to `_exactly`."""
        factors, found = self.form.in_one_basis, np.full((3, len(rows), len(self.form.means)), np.nan)
        order, starts, sizes = MissingPatterns(missing).runs
        for start, size in zip(starts, sizes, strict=True):
            observed = ~missing[order[start]]
            if observed.any() and 2 * len(factors) * np.count_nonzero(~observed) > len(factors[0].excess):
                for block in row_blocks(size, block_rows(self.form.means.size)):
                    at = order[start:][block]
                    with suppress(np.linalg.LinAlgError):
                        residuals = rows[at][:, observed] - self.form.means[:, None, observed]
                        squared, found[1, at], condition = observed_distances(factors, residuals, observed)
                        found[0, at], found[2, at] = squared.T, condition * (squared.T + 1)
        return found[0], found[1], found[2]

    def _by_conditioning(self, rows: Floats, missing: Mask) -> _Found:
        squared, pulls = self._filled_in(rows, missing)
        size, log_determinants = squared.copy(), self._log_determinants + missing @ self._log_precisions
        for given in conditionals(missing, self._precisions, width=squared.shape[1]):
            scaled = given.at(pulls) / self._column_lengths.take(given.columns, axis=1)
            squared[given.rows] -= self._explained(given, scaled)
            log_determinants[given.rows] += given.log_determinants().T
            size[given.rows] *= given.inflations().T
        return squared, log_determinants, size

    def _filled_in(self, rows: Floats, missing: Mask) -> tuple[Floats, Floats]:
        """rᵀPr, and Pr (n_factors, n_rows, p). Under a shared P, the second is about the centre."""
        form, cells = self.form, np.flatnonzero(missing)
        shared = len(form.factors) == 1
        lengths, pulls = np.empty((len(form.factors), len(rows))), np.empty((len(form.factors), *rows.shape))
        for k, triangle in enumerate(self._triangles):
            residuals = np.subtract(rows, form.centre if shared else form.means[k], order="C")
            residuals.reshape(-1)[cells] = 0
            whitened = residuals @ triangle.T
            lengths[k] = squares(whitened)
            np.matmul(whitened, triangle, out=pulls[k])
        return np.ascontiguousarray(form.from_whitened(whitened) if shared else lengths.T), pulls

    def _explained(self, given: Conditional, pulls: Floats) -> Floats:
        """(n_rows, n_classes) what the missing values take off rᵀPr."""
        if len(pulls) > 1:
            whitened = given.whiten(pulls)
            return np.einsum("fin,fin->nf", whitened, whitened)
        about_means = self._mean_pulls[given.columns.T]
        about_means -= pulls.T
        whitened = np.ascontiguousarray(given.roots[0].transpose(2, 0, 1)) @ about_means
        return np.einsum("nik,nik->nk", whitened, whitened)

    @cached_property
    def _position_squares(self) -> Floats:
        return self.form.positions.T**2

    @cached_property
    def _log_determinants(self) -> Floats:
        return np.array([factor.log_determinant for factor in self.form.factors])

    @cached_property
    def _triangles(self) -> list[Floats]:
        return [factor.whitener for factor in self.form.factors if isinstance(factor, DenseFactor)]

    @cached_property
    def _column_lengths(self) -> Floats:
        """(n_factors, p) the root of P's diagonal. Everything is divided by it, so that no unit overflows."""
        return np.array([np.hypot.reduce(triangle, axis=0) for triangle in self._triangles])

    @cached_property
    def _log_precisions(self) -> Floats:
        """(p, n_factors) of P's diagonal."""
        return 2 * np.log(self._column_lengths.T)

    @cached_property
    def _precisions(self) -> Floats:
        """(n_factors, p, p) each P, scaled to a unit diagonal."""
        precisions = np.empty((len(self._triangles), *self._triangles[0].shape))
        for k, triangle in enumerate(self._triangles):
            scaled = triangle / self._column_lengths[k]
            precisions[k] = scaled.T @ scaled
        return precisions

    @cached_property
    def _mean_pulls(self) -> Floats:
        """(p, n_classes) P(μ_k − centre) under a shared factor."""
        pulls = self.form.factors[0].pull_back(self.form.positions) / self._column_lengths[0]
        return np.ascontiguousarray(pulls.T)


def _is_trusted(squared: Floats, size: Floats) -> Mask:
    return np.all(size < _CANCELLATION * (squared + 1), axis=1)
