"""Sums of similarities to landmarks."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from discrimen.kernels.landmark_loops import landmark_block
from discrimen.kernels.matrices import Matrix
from discrimen.kernels.score_loops import Decay
from discrimen.kernels.scores import Plan
from discrimen.kernels.strips import new_strips
from discrimen.kernels.tiles import Destination

_MULTIPLY_ADDS_PER_AXIS = 3
_MULTIPLY_ADDS_PER_EXP = 25


def landmark_plan(points: NDArray[Any], n_ordered: int, coefficients: NDArray[Any]) -> Plan:
    """The scores Σ_l coefficients[l, k]·exp(−Σ_j w_j·|x_j − points[l, j]|), of rows that hold x and then w.

    `points` is (m, d) and `coefficients` (m, K). From axis `n_ordered` on, any difference counts as 1.
    """
    (n_landmarks, n_axes), n_classes = points.shape, coefficients.shape[1]
    if len(coefficients) != n_landmarks or not 0 <= n_ordered <= n_axes:
        raise ValueError("The landmarks and their coefficients do not fit each other.")
    to_even = ((0, n_landmarks % 2), (0, 0))
    paired, factors = (np.ascontiguousarray(np.pad(a, to_even), np.float64) for a in (points, coefficients))
    origin = np.zeros(2 * n_axes)

    def score(table: Matrix, output: Destination, _: Decay) -> None:
        scores, tile = new_strips(n_classes + 1), new_strips(2 * n_axes)
        landmark_block(table, output, scores, tile, origin, paired, n_ordered, factors)

    cost = _MULTIPLY_ADDS_PER_AXIS * n_axes + _MULTIPLY_ADDS_PER_EXP + n_classes
    return Plan(score, n_classes, 2 * n_axes, n_landmarks * cost)
