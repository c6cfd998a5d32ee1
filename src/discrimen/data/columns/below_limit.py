"""Laboratory results below a detection limit, written as ``<0.01`` or as a bare mark such as ``ND``.

``<x`` stands for x/2. A bare mark stands for half the smallest value measured in its column of the training
rows, which a model keeps as that column's *stand-in*.
"""

from collections.abc import Mapping
from typing import NamedTuple, TypeAlias

import numpy as np

StandIns: TypeAlias = Mapping[str, float]  # by column

SHARE = 0.5
# These are matched against trimmed text in lower case, by Python and by Arrow.
LESS_THAN = r"^(?:<=?|≤) *([.,]?\d)"
BARE_MARK = (
    r"^(?:n\.? ?d\.?|n/d|no[nt][ -]?detect(?:ed)?|b\.?d\.?l\.?|bl?(?:oq|od|q)|bql"
    r"|(?:< *|below )?(?:l?lo[dq]|m?dl|[mr]?rl|l[dq]|detection limit))$"
)
BELOW_LIMIT = rf"{LESS_THAN}[\d.,]*(?:e[+-]?\d+)?$|{BARE_MARK}"


class BelowLimit(NamedTuple):
    """How one column's results below a limit are read."""

    stand_in: float | None
    share: float = SHARE  # of a limit that a cell names


def stand_ins_of(smallest: Mapping[str, float]) -> StandIns:
    """From each column's smallest measured value, or NaN. Half of a negative one would not lie below it."""
    return {name: SHARE * float(np.nan_to_num(value)) for name, value in smallest.items() if not value < 0}
