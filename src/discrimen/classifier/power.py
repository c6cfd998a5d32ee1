"""The Yeo-Johnson transform, which makes skewed columns more nearly normal."""

from dataclasses import dataclass

import numpy as np

from discrimen.classifier.parts import Transform
from discrimen.kernels.yeo_johnson import yeo_johnson as yeo_johnson_kernel
from discrimen.rows.arrays import Floats
from discrimen.rows.cells import Cells, check_cells


@dataclass(frozen=True)
class PowerTransform(Transform):
    centre: Floats  # (n_features,)
    scale: Floats
    exponent: Floats

    def __call__(self, cells: Cells) -> Cells:
        check_cells(cells.numbers, range(len(cells.numbers)), allow_missing=True)
        return cells._replace(numbers=self.apply(cells.numbers))

    def apply(self, rows: Floats) -> Floats:
        """Missing values stay so. A value that would overflow becomes merely huge."""
        return yeo_johnson_kernel(rows, self.centre, self.scale, self.exponent)


def yeo_johnson(sign: Floats, log_size: Floats, exponent: Floats) -> Floats:
    power = 1 + sign * (exponent - 1)
    return sign * np.expm1(power * log_size) / power
