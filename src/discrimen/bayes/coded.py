"""A column of labels or category levels, held as small integers."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

MISSING = -1


class Coded(NamedTuple):
    """Row i holds ``levels[codes[i]]``, or nothing where its code is ``MISSING``.

    The levels are distinct and sorted as `numpy.unique` sorts them.
    """

    levels: NDArray[Any]
    codes: NDArray[np.intp]
