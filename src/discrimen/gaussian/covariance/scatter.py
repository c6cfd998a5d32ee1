"""Scatter matrices Σ (x − μ)(x − μ)ᵀ in three shapes that answer the same verbs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from discrimen.rows.arrays import EPSILON, Floats, Indices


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
        if len(columns) == len(self.matrix):
            return self
        return DenseScatter(self.matrix[np.ix_(columns, columns)])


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


def root_of(scatter: Scatter) -> Floats:
    """Rows R with RᵀR equal to the scatter, which may be singular."""
    if isinstance(scatter, RootScatter):
        return scatter.rows
    spectrum, axes = np.linalg.eigh(scatter.dense())
    return (axes * np.sqrt(spectrum.clip(min=0))).T


def span_of(rows: Floats) -> tuple[Floats, Floats]:
    """The principal axes Q (p, rank) of some rows, and their coordinates R (rank, n_rows): rowsᵀ = QR.

    The axes depend on the scatter rowsᵀ·rows alone, so a model can hold them without holding its rows, as
    the Q of a plain QR factorisation would. It overwrites `rows`, where NumPy would make three copies.
    """
    from scipy.linalg import qr

    basis, triangle = qr(rows.T, overwrite_a=True, mode="economic", check_finite=False)
    rotation, lengths, _ = np.linalg.svd(triangle, full_matrices=False)
    # The axes of no length are left to chance, and so to the rows. One stays, so that no array is empty.
    rank = max(1, np.count_nonzero(lengths > len(lengths) * EPSILON * lengths.max(initial=0)))
    rotation = rotation[:, :rank]
    axes = basis @ rotation
    signs = np.where(axes.max(axis=0) >= -axes.min(axis=0), 1.0, -1.0)
    axes *= signs
    return axes, (rotation * signs).T @ triangle


def in_own_axes(scatter: Scatter) -> Scatter:
    """The same scatter, fit to be saved. The root of wide data is otherwise its centred rows."""
    if not isinstance(scatter, RootScatter):
        return scatter
    lengths = np.sqrt(scatter.diagonal())
    # In standard units, a column of small values keeps its digits.
    axes, coordinates = span_of(scatter.rows / np.where(lengths > 0, lengths, 1))
    return RootScatter((axes * np.linalg.norm(coordinates, axis=1)).T * lengths)
