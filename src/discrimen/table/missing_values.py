"""The spellings of a missing value: the usual ones, and the user's own, such as -999."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

# In lower case.
MISSING_WORDS = frozenset(
    [
        "",
        "na",
        "n/a",
        "n.a.",
        "#n/a",
        "#na",
        "<na>",
        "nan",
        "-nan",
        "null",
        "none",
        "missing",
        r"\n",
        "?",
        ".",
    ]
)
# Among categories a dash is often the opposite of "+".
MISSING_NUMBERS = MISSING_WORDS | {"-", "--", "–", "—"}


class DeclaredMissing(NamedTuple):
    """What a model remembers from ``--missing``."""

    spellings: tuple[str, ...]
    numbers: tuple[float, ...]  # what those of them that are numbers meant in the training file


def missing_cells(declared: Sequence[str]) -> frozenset[str]:
    """What is missing among numbers or dates, trimmed and in lower case."""
    return MISSING_NUMBERS.union(text.strip().lower() for text in declared)


def at_both_widths(codes: Sequence[float]) -> list[float]:
    """The codes, and each as float32 rounds it: a column may be, or may once have been, of that type."""
    with np.errstate(over="ignore"):
        rounded = np.array(codes, np.float32)
    return sorted({*codes, *rounded[np.isfinite(rounded)].tolist()})


def blank_numbers(values: NDArray[Any], codes: Sequence[float]) -> NDArray[Any]:
    """The values, with NaN in place of the codes."""
    if not codes:
        return values
    return np.where(np.isin(values, at_both_widths(codes)), np.nan, values)
