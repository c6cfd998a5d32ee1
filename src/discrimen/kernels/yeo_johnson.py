"""The Yeo-Johnson transform. For z = (x − centre) / scale and the exponent λ,

ψ(z) = sign(z)·((1 + |z|)^q − 1) / q,    where q = λ for z ≥ 0, and 2 − λ otherwise
"""

from ctypes import byref

import numpy as np

from discrimen.kernels.library import Floats, active, plain, pointer_to, readable, table_of
from discrimen.kernels.threads import map_blocks, rows_per_block

_MULTIPLY_ADDS_PER_CELL = 120


def yeo_johnson(rows: Floats, centre: Floats, scale: Floats, exponent: Floats) -> Floats:
    """ψ of each cell of (n, p) rows, in Fortran order. No exponent may be 0 or 2.

    NaN stays NaN, and a value past ±1e300 is held there.
    """
    library = active()
    n_rows, n_columns = rows.shape
    by_column = [pointer_to(plain(values, n_columns)) for values in (centre, scale, exponent)]
    result = np.empty(rows.shape, order="F")

    def transform_block(block: slice) -> None:
        cells = readable(rows[block])
        scratch = pointer_to(library.scratch(library.depth))
        library.c.transform_powers(
            byref(table_of(cells)), byref(table_of(result[block])), scratch, *by_column
        )

    block_rows = rows_per_block(n_rows, _MULTIPLY_ADDS_PER_CELL * n_columns, library.width)
    map_blocks(transform_block, n_rows, block_rows)
    return result
