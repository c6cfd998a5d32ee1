"""Distances over the columns O that a row has, from those of the row with its missing columns M filled in.

For a residual r, the precision P = Σ⁻¹ and the gradient b = (Pr)_M, whatever fills M,

    r_Oᵀ(Σ_OO)⁻¹r_O = rᵀPr − bᵀ(P_MM)⁻¹b,    log|Σ_OO| = log|Σ| + log|P_MM|

so a row costs one small matrix. P is scaled to a unit diagonal, so that no unit overflows.
"""

import ctypes
from collections.abc import Sequence
from ctypes import byref, c_double, c_ssize_t, c_void_p

import numpy as np
from numpy.typing import NDArray

from discrimen.kernels.library import (
    Floats,
    active,
    aligned_zeros,
    check_output,
    check_shape,
    divide_up,
    in_stacks,
    plain,
    pointer_to,
    readable,
    table_of,
)
from discrimen.kernels.threads import map_blocks, rows_per_block

# Past this many missing values the matrix outgrows the caches, and LAPACK is the faster.
MOST_MISSING = 256


class _Model(ctypes.Structure):
    _fields_ = (
        ("is_shared", c_ssize_t),
        ("n_classes", c_ssize_t),
        ("most_missing", c_ssize_t),
        ("cancellation", c_double),
        ("fill", c_void_p),
        ("origins", c_void_p),
        ("scales", c_void_p),
        ("log_diagonals", c_void_p),
        ("precisions", c_void_p),
        ("mean_gradients", c_void_p),
    )


class MarginalPlan:
    """Precisions as the loops read them.

    Parameters
    ----------
    means : ndarray of shape (K, p)
    whiteners : sequence of K ndarrays of shape (p, p), or of one that the classes share
        Each W has WᵀW = P.
    fill : ndarray of shape (p,)
        What stands in for a missing value.
    cancellation : float
        A distance is trusted if its rounding is at most that of a number this many times as large.
    """

    def __init__(self, means: Floats, whiteners: Sequence[Floats], fill: Floats, cancellation: float) -> None:
        self._library = active()
        self._lanes: int = self._library.c.register_lanes()
        self._n_classes, self._n_features = means.shape
        self._n_factors = len(whiteners)
        is_shared = self._n_factors == 1
        if not is_shared:
            check_shape(means, self._n_factors, self._n_features)
        fill = plain(fill, self._n_features)
        arrays = self._for_all(means, whiteners[0], fill) if is_shared else self._for_each(means, whiteners)
        self._pointers = {name: pointer_to(array) for name, array in {"fill": fill, **arrays}.items()}
        most_missing = min(MOST_MISSING, self._n_features)
        self._model = _Model(is_shared, self._n_classes, most_missing, cancellation, **self._pointers)

    def run(self, rows: Floats, squared: Floats, log_determinants: Floats) -> None:
        """Amend the filled rows' distances (n, K) and log-determinants (n, 1 or K), in place.

        A row gets a NaN among its distances if the subtraction has lost too many digits, or if it lacks more
        than `MOST_MISSING` columns.
        """
        n_rows = len(rows)
        check_shape(rows, n_rows, self._n_features)
        check_output(squared, n_rows, self._n_classes)
        check_output(log_determinants, n_rows, self._n_factors)
        rows = readable(rows)
        most_missing = self._model.most_missing
        n_strips = 3 * self._n_features + most_missing * (most_missing + 3) // 2

        def amend_block(block: slice) -> None:
            scratch = self._library.scratch(divide_up(n_strips * self._lanes, self._library.width))
            results = pointer_to(squared[block]), pointer_to(log_determinants[block])
            table = table_of(rows[block])
            self._library.c.integrate_missing(byref(self._model), byref(table), pointer_to(scratch), *results)

        # How much a row lacks is not known here. This is the cost of a fair share.
        multiply_adds = max(self._n_factors, self._lanes) * self._n_features * (self._n_features + 32)
        map_blocks(amend_block, n_rows, rows_per_block(n_rows, multiply_adds, 1))

    def _for_all(self, means: Floats, whitener: Floats, fill: Floats) -> dict[str, Floats]:
        scales, scaled = _unit_columns(plain(whitener, self._n_features, self._n_features))
        mean_gradients = ((means - fill) * scales) @ scaled.T @ scaled
        return {
            "origins": fill,
            "scales": scales,
            "log_diagonals": 2 * np.log(scales),
            "precisions": scaled.T @ scaled,
            "mean_gradients": self._side_by_side(mean_gradients),
        }

    def _for_each(self, means: Floats, whiteners: Sequence[Floats]) -> dict[str, Floats]:
        size = self._n_features
        lanes = self._lanes
        groups = self._groups()
        scales = np.empty((len(groups), size, lanes))
        precisions = aligned_zeros(scales.size * size).reshape(len(groups), size, size, lanes)
        for block, stack in in_stacks([whiteners[k] for k in groups.ravel().tolist()], size, multiple=lanes):
            own_scales, scaled = _unit_columns(stack.reshape(-1, lanes, size, size))
            own_groups = slice(block.start // lanes, block.stop // lanes)
            scales[own_groups] = own_scales.mT
            precisions[own_groups] = (scaled.mT @ scaled).transpose(0, 2, 3, 1)
        return {
            "origins": self._side_by_side(means),
            "scales": scales,
            "log_diagonals": 2 * np.log(scales),
            "precisions": precisions,
        }

    def _groups(self) -> NDArray[np.intp]:
        """(n_groups, lanes) the class in each lane. The last class fills the spare ones."""
        n_groups = divide_up(self._n_classes, self._lanes)
        return np.minimum(np.arange(n_groups * self._lanes), self._n_classes - 1).reshape(n_groups, -1)

    def _side_by_side(self, by_class: Floats) -> Floats:
        """(K, p) becomes (n_groups, p, lanes)."""
        return np.ascontiguousarray(by_class[self._groups()].mT, np.float64)


def _unit_columns(matrices: Floats) -> tuple[Floats, Floats]:
    """The length of each column of some matrices, and the matrices with columns of length 1."""
    largest = np.abs(matrices).max(axis=-2, keepdims=True)
    scaled = matrices / largest  # or the squares could overflow
    lengths = np.sqrt(np.einsum("...ij,...ij->...j", scaled, scaled))
    scaled /= lengths[..., None, :]
    return largest[..., 0, :] * lengths, scaled
