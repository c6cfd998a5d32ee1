"""Whether stated probabilities came true."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from discrimen.data.arrays import Floats
from discrimen.results.display import Result, TextTable, count, percent, span


@dataclass(frozen=True, repr=False, eq=False)
class Calibration(Result):
    """Stated probabilities against how often they came true, in the bins that hold any row.

    Attributes
    ----------
    label : class label or None
        The class whose probability is judged, or None for that of each row's most probable class.
    rows, stated, observed : ndarray of shape (n_bins,)
    interval : ndarray of shape (n_bins, 2)
        The 95% Wilson interval of `observed`.
    error : float
        The mean distance between `stated` and `observed`, over rows.
    """

    label: Any
    rows: Floats
    stated: Floats
    observed: Floats
    interval: Floats
    error: float

    @property
    def _subject(self) -> str:
        return "the most probable class" if self.label is None else f"class {self.label}"

    def _tables(self) -> Iterator[TextTable]:
        bins = zip(self.stated, self.observed, self.interval, self.rows, strict=True)
        yield TextTable(
            "Calibration",
            ["Stated", "Came true", "95% interval", "Rows"],
            [[percent(stated), percent(seen), span(*ends), count(n)] for stated, seen, ends, n in bins],
            f"Rows are grouped by the probability of {self._subject}. A trustworthy one lies inside its "
            f"interval. The mean gap is {100 * self.error:.1f} points, of which some is chance.",
            n_names=0,
        )
