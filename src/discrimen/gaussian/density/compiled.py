"""Which kernel scores under some densities, and whether a job is worth it."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from discrimen.data.arrays import Floats, Indices, Mask, widen
from discrimen.gaussian.covariance.factors import DiagonalFactor, Factor, LowRankFactor
from discrimen.gaussian.density.linear import LinearForm
from discrimen.kernels import worth_compiling
from discrimen.kernels.gate import Kernel

if TYPE_CHECKING:
    from discrimen.kernels.scores import Plan


@dataclass(frozen=True)
class Plans:
    """Kernels read every column where it lies, so dropped ones get zero weight."""

    means: Floats
    centre: Floats
    kept: Indices
    factors: tuple[Factor, ...]

    def of_linear(
        self, form: LinearForm, n_rows: int, job_rows: int, observed: Mask | None = None
    ) -> "Plan | None":
        """With `observed`, these are its marginal densities, and the plan takes the rows whole."""
        if form.is_stiff or not self._is_worth("linear", n_rows, job_rows, 0, self.means.size):
            return None
        from discrimen.kernels.scores import linear_plan

        if observed is None:
            return linear_plan(form.centre, form.weights)
        centre, weights = (
            widen(a, observed.nonzero()[0], len(observed)) for a in (form.centre, form.weights)
        )
        return linear_plan(centre, weights, np.flatnonzero(~observed))

    def of_distances(self, n_rows: int, job_rows: int) -> "Plan | None":
        if isinstance(self.factors[0], LowRankFactor):
            return None
        diagonal, n_features = isinstance(self.factors[0], DiagonalFactor), self.means.shape[1]
        kernel: Kernel = "diagonal" if diagonal else "shared" if len(self.factors) == 1 else "triangular"
        residuals = len(self.factors) * n_features
        multiply_adds = self.means.size + (0 if diagonal else residuals * n_features)
        return self._distances if self._is_worth(kernel, n_rows, job_rows, residuals, multiply_adds) else None

    def _is_worth(
        self, kernel: Kernel, n_rows: int, job_rows: int, residuals: int, multiply_adds: int
    ) -> bool:
        """The last two arguments count NumPy's work on each row."""
        if not n_rows or not len(self.kept):
            return False
        (n_classes, n_features), job_rows = self.means.shape, max(job_rows, n_rows)
        # Measured: what a kernel saves on a row, and on each of its cells, scores, residuals and products.
        nanoseconds = 120 + 3 * n_features + 12 * n_classes + 4 * residuals + 0.01 * multiply_adds
        return worth_compiling(kernel, 1e-9 * nanoseconds * job_rows, n_rows / job_rows)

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
