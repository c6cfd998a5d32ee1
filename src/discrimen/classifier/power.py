"""The Yeo-Johnson transform, which makes skewed columns more nearly normal."""

from dataclasses import dataclass

import numpy as np

from discrimen.classifier.parts import Transform
from discrimen.data.arrays import Floats, block_rows
from discrimen.data.cells import Cells, check_cells
from discrimen.kernels.threads import map_blocks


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
        result = np.empty(rows.shape)

        def fill(block: slice) -> None:
            with np.errstate(over="ignore"):
                standard = (rows[block] - self.centre) / self.scale
                transformed = yeo_johnson(np.sign(standard), np.log1p(np.abs(standard)), self.exponent)
            np.clip(transformed, -1e300, 1e300, out=result[block])

        map_blocks(fill, len(rows), block_rows(rows.shape[1]))
        return result


def yeo_johnson(sign: Floats, log_size: Floats, exponent: Floats) -> Floats:
    power = 1 + sign * (exponent - 1)
    return sign * np.expm1(power * log_size) / power
