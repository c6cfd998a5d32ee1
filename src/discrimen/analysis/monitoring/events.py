"""Each column as a few events, such as "under 3.2" or "missing", whose shares show how it has moved."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import chdtrc, rel_entr

from discrimen.data.arrays import Floats, Indices, Labels
from discrimen.data.cells import Cells
from discrimen.data.coded import MISSING
from discrimen.data.features import Features
from discrimen.results.display import value_text

_QUANTILES = np.array([0.05, *np.arange(1, 10) / 10, 0.95])


class Watched(NamedTuple):
    """A row falls in one of its bins, and the first of those is for a missing value.

    Numbers then have a bin below, at and above each edge. A category has one for each of the model's levels,
    and a last one for any other.
    """

    name: str
    marks: Labels  # the edges or the levels
    is_numeric: bool

    @property
    def n_bins(self) -> int:
        return (1 + self.is_numeric) * len(self.marks) + 2

    @property
    def n_tests(self) -> int:
        """Under an edge and up to it are nearly the same event, or else that of the next edge."""
        return len(self.marks) + 2 - self.is_numeric

    def events(self, counts: Floats) -> Floats:
        """From counts whose last axis runs over the bins."""
        if not self.is_numeric:
            return counts
        return np.concatenate([counts[..., :1], counts[..., 1:-1].cumsum(axis=-1)], axis=-1)

    def wording(self, event: int) -> str:
        if not event:
            return "missing"
        if self.is_numeric:
            return f"{'under' if event % 2 else 'at most'} {value_text(self.marks[(event - 1) // 2])}"
        return str(self.marks[event - 1]) if event <= len(self.marks) else "unseen levels"


@dataclass(frozen=True)
class EventBins:
    """Of the columns that the model uses. Dates always move on, so they are only missing or not."""

    features: Features
    columns: dict[int, Watched]  # by position among the model's

    @classmethod
    def of(cls, features: Features, reference: Cells) -> Self:
        columns = {}
        for j, name in enumerate(features.columns):
            if name in features.unused:
                continue
            if j >= features.n_numeric:
                # Free text has no levels, so it is as a number without edges: missing, or not.
                columns[j] = Watched(name, features.levels[j - features.n_numeric], name in features.texts)
                continue
            known = reference.numbers[~np.isnan(reference.numbers[:, j]) & (name not in features.dates), j]
            edges = np.unique(np.quantile(known, _QUANTILES, method="lower")) if known.size else known
            columns[j] = Watched(name, edges, is_numeric=True)
        return cls(features, columns)

    def __call__(self, cells: Cells) -> Indices:
        """(n_rows, n_columns) each cell's bin."""
        features, codes = self.features, self.features.codes(cells)
        bins = np.empty((len(cells.numbers), len(self.columns)), np.intp, order="F")
        for found, (j, column) in zip(bins.T, self.columns.items(), strict=True):
            if j < features.n_numeric:
                values = cells.numbers[:, j]
                # A value that was once stored in single precision is still at its edge.
                low, high = column.marks + np.array([[-1e-7], [1e-7]]) * np.abs(column.marks)
                found[:] = ~np.isnan(values) * (
                    1 + low.searchsorted(values, "right") + high.searchsorted(values)
                )
            elif column.is_numeric:
                found[:] = cells.categories[j - features.n_numeric].codes != MISSING
            else:
                found[:] = codes[j - features.n_numeric] + 1
        return bins


def moves(before: Floats, n_before: Floats | float, after: Floats, n_after: float) -> tuple[Floats, Floats]:
    """How far shares have moved, as Cohen's h, and the p-values of the likelihood ratio tests."""
    pooled = (n_before * before + n_after * after) / (n_before + n_after)
    deviance = sum(
        2 * n_rows * (rel_entr(share, pooled) + rel_entr(1 - share, 1 - pooled))
        for share, n_rows in ((before, n_before), (after, n_after))
    )
    # A deviance is infinite only where rounding has made the pooled share 0 or 1.
    p_values = chdtrc(1, np.nan_to_num(deviance, posinf=0).clip(0))
    return 2 * np.abs(np.arcsin(after**0.5) - np.arcsin(before**0.5)), p_values
