"""Canonical axes: the directions along which class means differ most, relative to the spread within."""

from dataclasses import dataclass, replace

import numpy as np

from discrimen.gaussian.density.densities import Densities
from discrimen.rows.arrays import Floats, output_type
from discrimen.rows.cells import Cells, check_cells
from discrimen.rows.missing_patterns import MissingPatterns


@dataclass(frozen=True)
class CanonicalAxes:
    """Always min(n_features, n_classes − 1) axes; any beyond the kept columns are zero.

    On each axis the largest standardised coefficient is positive.
    """

    centre: Floats  # (n_features,) the prior-weighted mean of the class means
    scalings: Floats  # (n_features, n_axes) A, with AᵀΣA = I
    variances: Floats  # (n_axes,) the prior-weighted variance of the class means along each axis

    @classmethod
    def of(cls, densities: Densities, priors: Floats) -> "CanonicalAxes":
        """For densities that share a covariance."""
        n_classes, n_features = densities.means.shape
        factor = densities.factors[0]
        directions, variances = _whitened_axes(densities, priors)
        axes = factor.pull_back(directions)

        # Changing units first keeps the variances of huge columns finite.
        size = np.abs(axes).max(axis=0)
        size[size == 0] = 1
        standardised = axes / size * np.sqrt(factor.stretch(size).variances())
        largest = standardised[np.arange(len(axes)), np.abs(standardised).argmax(axis=1)]
        axes *= np.sign(largest)[:, None]

        n_absent = min(n_features, n_classes - 1) - len(axes)
        scalings = np.pad(densities.widen(axes).T, ((0, 0), (0, n_absent)))
        centre = densities.centre + priors @ (densities.means - densities.centre)
        return cls(centre, scalings, np.pad(variances, (0, n_absent)))

    @property
    def shares(self) -> Floats:
        """The share of the variance between classes on each axis; equal shares if there is none."""
        variances = self.variances if self.variances.any() else np.ones_like(self.variances)
        return variances / variances.sum()

    def project(self, cells: Cells, densities: Densities, n_axes: int | None = None) -> Floats:
        """(n_rows, n_axes) canonical scores.

        A missing value takes its expected value about the centre, under the shared covariance of `densities`.
        """
        factor = densities.factors[0]
        scalings = densities.kept_columns(self.scalings.T[:n_axes])

        def of_block(block: Cells) -> Floats:
            check_cells(block.numbers, range(len(block.numbers)), block.allow_missing)
            offsets = densities.kept_columns(block.numbers - self.centre)
            if block.allow_missing and (incomplete := np.isnan(offsets).any(axis=1)).any():
                patterns = MissingPatterns(np.isnan(offsets[incomplete]))
                whitened, _ = factor.whiten_observed(np.nan_to_num(offsets[incomplete]), patterns)
                offsets[incomplete] = factor.colour(whitened)
            return (offsets @ scalings.T).astype(output_type(block.numbers), copy=False)

        return cells.by_blocks(of_block, len(scalings))


def reduce_rank(densities: Densities, priors: Floats, rank: int) -> Densities:
    """Move the class means into the first `rank` canonical axes, so that only those tell classes apart."""
    unused = _whitened_axes(densities, priors)[0][rank:]
    positions = densities.quadratic.positions
    ignored = (positions - priors @ positions) @ unused.T @ unused
    return replace(densities, means=densities.means - densities.widen(densities.factors[0].colour(ignored)))


def _whitened_axes(densities: Densities, priors: Floats) -> tuple[Floats, Floats]:
    """Orthonormal axes (n_axes, dimension) of the whitened class means, and the variance along each."""
    positions = densities.quadratic.positions
    # Spanning the means before weighting them keeps the axis of a class with a tiny or zero prior.
    span = np.linalg.qr((positions[1:] - positions[0]).T)[0]
    weighted = np.sqrt(priors)[:, None] * ((positions - priors @ positions) @ span)
    _, singular_values, rotation = np.linalg.svd(weighted, full_matrices=False)
    return rotation @ span.T, singular_values**2
