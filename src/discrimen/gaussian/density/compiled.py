"""Which kernel scores under some densities, and whether a job is worth it."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from discrimen.data.arrays import Floats, Indices
from discrimen.gaussian.covariance.factors import DiagonalFactor, Factor, LowRankFactor
from discrimen.gaussian.density.linear import LinearForm
from discrimen.kernels import worth_compiling

if TYPE_CHECKING:
    from discrimen.kernels.scores import Plan


@dataclass(frozen=True)
class Plans:
    """Kernels read every column where it lies, so dropped ones get zero weight."""

    means: Floats
    centre: Floats
    kept: Indices
    factors: tuple[Factor, ...]

    def of_linear(self, form: LinearForm, n_rows: int, job_rows: int) -> "Plan | None":
        if not self._is_worth("linear", n_rows, job_rows, 0, self.means.size) or form.is_stiff:
            return None
        from discrimen.kernels.scores import linear_plan

        return linear_plan(form.centre, form.weights)

    def of_distances(self, n_rows: int, job_rows: int) -> "Plan | None":
        if isinstance(self.factors[0], LowRankFactor):
            return None
        diagonal, n_features = isinstance(self.factors[0], DiagonalFactor), self.means.shape[1]
        kernel = "diagonal" if diagonal else "shared" if len(self.factors) == 1 else "triangular"
        residuals = len(self.factors) * n_features
        multiply_adds = self.means.size + (0 if diagonal else residuals * n_features)
        return self._distances if self._is_worth(kernel, n_rows, job_rows, residuals, multiply_adds) else None

    def _is_worth(self, kernel: str, n_rows: int, job_rows: int, residuals: int, multiply_adds: int) -> bool:
        """The last two arguments count NumPy's work on each row."""
        job_rows = max(job_rows, n_rows)
        return bool(n_rows and len(self.kept)) and worth_compiling(
            job_rows * self.means.shape[1], job_rows * multiply_adds
        )

    @cached_property
    def _distances(self) -> "Plan":
        from discrimen.kernels.scores import diagonal_plan, shared_plan, triangular_plan

        whiteners = [self._widen(f.whitener) for f in self.factors if not isinstance(f, LowRankFactor)]
        if whiteners[0].ndim == 1:
            return diagonal_plan(self.means, whiteners)
        triangles = [self._widen(whitener.T).T for whitener in whiteners]
        if len(triangles) > 1:
            return triangular_plan(self.means, triangles)
        return shared_plan(self.centre, triangles[0], (self.means - self.centre) @ triangles[0].T)

    def _widen(self, values: Floats) -> Floats:
        return widen(values, self.kept, self.means.shape[1])


def widen(values: Floats, kept: Indices, n_features: int) -> Floats:
    """Put zeros in the dropped columns of an array whose last axis runs over the kept ones."""
    if len(kept) == n_features:
        return values
    wide = np.zeros((*values.shape[:-1], n_features))
    wide[..., kept] = values
    return wide
