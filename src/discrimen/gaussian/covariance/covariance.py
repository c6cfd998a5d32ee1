"""A covariance before it is factored: a scatter plus a diagonal ridge."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from discrimen.gaussian.covariance.factors import (
    DenseFactor,
    DiagonalFactor,
    Factor,
    LowRankFactor,
    SingularFactor,
)
from discrimen.gaussian.covariance.scatter import DenseScatter, DiagonalScatter, RootScatter, Scatter, total
from discrimen.rows.arrays import Floats, Indices

# Up to this many columns a p × p matrix costs nothing, however few the rows.
_NARROW = 256


class Span(NamedTuple):
    """The subspace in which the rows of dependent columns lie."""

    scale: Floats  # (p,) each column's standard unit
    basis: Floats  # (p, rank) orthonormal in those units


@dataclass(frozen=True)
class Covariance:
    """multiple × unscaled + diag(ridge). The multiple stands apart, since applying it copies a matrix."""

    unscaled: Scatter
    ridge: Floats  # (p,)
    multiple: float = 1.0

    @classmethod
    def of(cls, scatter: Scatter) -> "Covariance":
        return cls(scatter, np.zeros(len(scatter.diagonal())))

    @classmethod
    def sum(cls, parts: Sequence["Covariance"]) -> "Covariance":
        if len(parts) == 1:
            return parts[0]
        return cls(total([part.scatter for part in parts]), np.sum([part.ridge for part in parts], axis=0))

    @cached_property
    def scatter(self) -> Scatter:
        return self.unscaled if self.multiple == 1 else self.unscaled.times(self.multiple)

    @property
    def is_wide(self) -> bool:
        scatter = self.unscaled
        return isinstance(scatter, RootScatter) and len(self.ridge) > max(_NARROW, len(scatter.rows))

    def variances(self) -> Floats:
        return self.unscaled.diagonal() * self.multiple + self.ridge

    def dense(self) -> Floats:
        if not self.ridge.any():
            return self.scatter.dense()
        matrix = self.unscaled.dense() * self.multiple
        np.fill_diagonal(matrix, matrix.diagonal() + self.ridge)
        return matrix

    def times(self, multiple: float) -> "Covariance":
        return Covariance(self.unscaled, self.ridge * multiple, self.multiple * multiple)

    def plus(self, ridge: Floats | float) -> "Covariance":
        return Covariance(self.unscaled, self.ridge + ridge, self.multiple)

    def shrink(self, amount: float, towards: Floats | float) -> "Covariance":
        """(1 − amount)·Σ + amount·diag(towards)."""
        return self.times(1 - amount).plus(amount * towards) if amount else self

    def take(self, columns: Indices) -> "Covariance":
        return Covariance(self.unscaled.take(columns), self.ridge[columns], self.multiple)

    def factor(self) -> Factor:
        """Raises `LinAlgError` if the covariance is plainly singular."""
        if isinstance(self.unscaled, DiagonalScatter):
            if not self.variances().all():
                raise np.linalg.LinAlgError("A variance is zero")
            return DiagonalFactor(1 / np.sqrt(self.variances()))
        if self.is_wide and isinstance(self.scatter, RootScatter):
            if self.ridge.all():
                return LowRankFactor.of_root(self.scatter.rows, self.ridge)
            if len(self.scatter.rows) < len(self.ridge):
                raise np.linalg.LinAlgError("There are fewer rows than columns")
        return self.dense_factor()

    def singular_factor(self, span: Span) -> SingularFactor:
        """Raises `LinAlgError` if the covariance is plainly singular even within the span."""
        return SingularFactor(span.scale, span.basis, self.within(span).dense_factor())

    def within(self, span: Span) -> "Covariance":
        """The covariance of the coordinates in a span."""
        loadings = span.basis / span.scale[:, None]
        has_ridge = self.ridge > 0
        ridge = RootScatter(loadings[has_ridge] * np.sqrt(self.ridge[has_ridge, None]))
        if isinstance(self.scatter, RootScatter):
            return Covariance.of(total([RootScatter(self.scatter.rows @ loadings), ridge]))
        return Covariance.of(total([DenseScatter(loadings.T @ self.scatter.dense() @ loadings), ridge]))

    def dense_factor(self) -> DenseFactor:
        if isinstance(self.unscaled, DenseScatter) and self.multiple > 0 and not self.ridge.any():
            return DenseFactor.of_matrix(self.unscaled.matrix, self.multiple)
        if isinstance(self.unscaled, RootScatter):
            ridge_rows = np.diag(np.sqrt(self.ridge))[self.ridge > 0]
            return DenseFactor.of_root(np.concatenate([self.unscaled.times(self.multiple).rows, ridge_rows]))
        return DenseFactor.of_matrix(self.dense())
