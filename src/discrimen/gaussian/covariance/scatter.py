"""Scatter matrices Σ (x − μ)(x − μ)ᵀ in three shapes that answer the same verbs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from discrimen.data.arrays import Floats, Indices


@dataclass(frozen=True)
class DiagonalScatter:
    """The diagonal alone."""

    values: Floats

    def diagonal(self) -> Floats:
        return self.values

    def dense(self) -> Floats:
        return np.diag(self.values)

    def times(self, multiple: float) -> "DiagonalScatter":
        return DiagonalScatter(self.values * multiple)

    def stretch(self, by: Floats) -> "DiagonalScatter":
        return DiagonalScatter(self.values * by * by)

    def take(self, columns: Indices) -> "DiagonalScatter":
        return DiagonalScatter(self.values[columns])


@dataclass(frozen=True)
class DenseScatter:
    """The whole p × p matrix."""

    matrix: Floats

    def diagonal(self) -> Floats:
        return self.matrix.diagonal()

    def dense(self) -> Floats:
        return self.matrix

    def times(self, multiple: float) -> "DenseScatter":
        return DenseScatter(self.matrix * multiple)

    def stretch(self, by: Floats) -> "DenseScatter":
        return DenseScatter(self.matrix * by * by[:, None])

    def take(self, columns: Indices) -> "DenseScatter":
        return (
            self if len(columns) == len(self.matrix) else DenseScatter(self.matrix[np.ix_(columns, columns)])
        )


@dataclass(frozen=True)
class RootScatter:
    """Rows R with scatter RᵀR: small for wide data, and exact to twice as many digits as the matrix."""

    rows: Floats

    def diagonal(self) -> Floats:
        return np.einsum("ij,ij->j", self.rows, self.rows)

    def dense(self) -> Floats:
        return self.rows.T.dot(self.rows)  # `@` would hold the GIL for so small a result

    def times(self, multiple: float) -> "RootScatter":
        return RootScatter(self.rows * np.sqrt(multiple))

    def stretch(self, by: Floats) -> "RootScatter":
        return RootScatter(self.rows * by)

    def take(self, columns: Indices) -> "RootScatter":
        return self if len(columns) == self.rows.shape[1] else RootScatter(self.rows[:, columns])


Scatter: TypeAlias = DiagonalScatter | DenseScatter | RootScatter


def total(parts: Sequence[Scatter]) -> Scatter:
    """The sum of scatters. Roots stay a root, of at most p rows; a diagonal makes the sum diagonal."""
    if any(isinstance(part, DiagonalScatter) for part in parts):
        return DiagonalScatter(np.sum([part.diagonal() for part in parts], axis=0))
    roots = [part.rows for part in parts if isinstance(part, RootScatter)]
    if len(roots) < len(parts):
        return DenseScatter(sum((part.dense() for part in parts[1:]), start=parts[0].dense()))
    rows = roots[0] if len(roots) == 1 else np.concatenate(roots)
    return RootScatter(triangular_root(rows) if len(rows) > rows.shape[1] else rows)


def triangular_root(rows: Floats) -> Floats:
    """The upper triangle R with RᵀR = rowsᵀ·rows."""
    return np.asarray(np.linalg.qr(rows, mode="r"))
