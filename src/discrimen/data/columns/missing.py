"""The spellings of a missing value: the usual ones, and the user's own, such as -999."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

MISSING_WORDS = frozenset(["", *r"na n/a n.a. #n/a #na <na> nan -nan null none missing \n ? .".split()])  # noqa: SIM905
# Among categories a dash is often the opposite of "+".
MISSING_NUMBERS = MISSING_WORDS | {"-", "--", "–", "—"}


class DeclaredMissing(NamedTuple):
    """What a model remembers from ``--missing``."""

    spellings: tuple[str, ...]
    numbers: tuple[float, ...]  # what those of them that are numbers meant in the training file


def at_both_widths(codes: Sequence[float]) -> list[float]:
    """A column may be, or may once have been, float32, in which a code such as -999.9 is rounded."""
    with np.errstate(over="ignore"):
        rounded = np.array(codes, np.float32)
    return sorted({*codes, *rounded[np.isfinite(rounded)].tolist()})


def blank_numbers(values: NDArray[Any], codes: Sequence[float]) -> NDArray[Any]:
    """With NaN for the codes."""
    return np.where(np.isin(values, at_both_widths(codes)), np.nan, values) if codes else values
