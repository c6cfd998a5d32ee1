"""Which kernel scores under some densities, and whether a job is worth it.

Kernels read every column where it lies, so dropped ones get zero weight.
"""

from typing import TYPE_CHECKING

import numpy as np

from discrimen.data.arrays import Mask, widen
from discrimen.gaussian.covariance.factors import DiagonalFactor, LowRankFactor
from discrimen.kernels.gate import Kernel, worth_compiling

if TYPE_CHECKING:
    from discrimen.gaussian.density.densities import Densities
    from discrimen.kernels.scores import Plan


def plan_linear(densities: "Densities", n_rows: int, job_rows: int, observed: Mask) -> "Plan | None":
    """The densities are of the `observed` columns, and the plan takes rows in which the others are empty."""
    form = densities.linear
    if form.is_stiff or not _is_worth(densities, "linear", n_rows, job_rows):
        return None
    from discrimen.kernels.scores import linear_plan

    centre, weights = (widen(a, observed.nonzero()[0], len(observed)) for a in (form.centre, form.weights))
    return linear_plan(centre, weights, np.flatnonzero(~observed))


def plan_distances(densities: "Densities", n_rows: int, job_rows: int) -> "Plan | None":
    if isinstance(densities.factors[0], LowRankFactor):
        return None
    is_diagonal = isinstance(densities.factors[0], DiagonalFactor)
    kernel: Kernel = "diagonal" if is_diagonal else "shared" if densities.shared else "triangular"
    return densities.packed if _is_worth(densities, kernel, n_rows, job_rows) else None


def pack(densities: "Densities") -> "Plan":
    from discrimen.kernels.scores import diagonal_plan, shared_plan, triangular_plan

    means, centre = densities.means, densities.centre
    whiteners = [densities.widen(f.whitener) for f in densities.factors if not isinstance(f, LowRankFactor)]
    if whiteners[0].ndim == 1:
        return diagonal_plan(means, whiteners)
    triangles = [densities.widen(whitener.T).T for whitener in whiteners]
    if densities.shared:
        return shared_plan(centre, triangles[0], (means - centre) @ triangles[0].T)
    return triangular_plan(means, triangles)


def _is_worth(densities: "Densities", kernel: Kernel, n_rows: int, job_rows: int) -> bool:
    if not n_rows or not len(densities.kept):
        return False
    (n_classes, n_features), job_rows = densities.means.shape, max(job_rows, n_rows)
    residuals = 0 if kernel == "linear" else len(densities.factors) * n_features
    multiply_adds = n_features * (n_classes + (0 if kernel == "diagonal" else residuals))
    # Measured: what a kernel saves on a row, and on each of its cells, scores, residuals and products.
    nanoseconds = 120 + 3 * n_features + 12 * n_classes + 4 * residuals + 0.01 * multiply_adds
    return worth_compiling(kernel, 1e-9 * nanoseconds * job_rows, n_rows / job_rows)
