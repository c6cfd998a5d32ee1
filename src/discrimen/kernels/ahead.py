"""Compile the kernels ahead of the jobs that need them."""

from collections.abc import Callable, Iterator

import numpy as np

from discrimen.kernels.gate import GATE, Kernel
from discrimen.kernels.landmarks import interpolate, landmark_plan
from discrimen.kernels.moments import class_moments
from discrimen.kernels.scores import diagonal_plan, linear_plan, shared_plan, softmax, triangular_plan
from discrimen.kernels.trees import tree_sums
from discrimen.kernels.whitener import inverse_cholesky

_ROWS, _ZEROS = np.eye(2), np.zeros(2)
_FIRST, _BYTES = np.zeros((2, 1), np.intp), np.zeros((2, 1), np.uint8)
# A kernel has one compiled form whatever its input, so the smallest job will do.
SMALLEST_JOBS: dict[Kernel, Callable[[], object]] = {
    "moments": lambda: class_moments(_ROWS, np.arange(2), 2, None, "pooled"),
    "whitener": lambda: inverse_cholesky(_ROWS, 1.0),
    "linear": lambda: linear_plan(_ZEROS, _ROWS).run(_ROWS, _ZEROS),
    "shared": lambda: shared_plan(_ZEROS, _ROWS, _ROWS).run(_ROWS, _ZEROS),
    "triangular": lambda: triangular_plan(_ROWS, [_ROWS, _ROWS]).run(_ROWS, _ZEROS),
    "diagonal": lambda: diagonal_plan(_ROWS, [_ZEROS]).run(_ROWS, _ZEROS),
    "softmax": lambda: softmax(_ROWS),
    "landmarks": lambda: landmark_plan(_ROWS[:, :1], 1, _ROWS).run(interpolate(*[_ROWS] * 3), _ZEROS),
    "trees": lambda: tree_sums(_ROWS, _ROWS, (_FIRST[:, 0], _BYTES, _FIRST, _BYTES, _ROWS), 2),
}


def compile_each() -> Iterator[Kernel]:
    """Compile or load each kernel, and name it when it is ready. This process then uses them all."""
    for kernel, job in SMALLEST_JOBS.items():
        job()
        GATE.open(kernel)
        yield kernel
