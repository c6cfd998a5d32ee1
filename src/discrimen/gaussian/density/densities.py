"""The class densities f_k, their marginals, and the distances of rows from them."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from discrimen.gaussian.covariance.factors import (
    DenseFactor,
    DiagonalFactor,
    Factor,
    LowRankFactor,
    SingularFactor,
)
from discrimen.gaussian.density.linear import LinearForm
from discrimen.gaussian.density.quadratic import Profile, QuadraticForm
from discrimen.gaussian.density.scattered import Scattered
from discrimen.kernels.scores import Plan
from discrimen.kernels.threads import row_blocks
from discrimen.rows.arrays import Floats, Indices, Mask, block_rows, widen
from discrimen.rows.missing_patterns import MissingPatterns

# What NumPy's calls cost, as the multiply-adds that would take as long.
_CALLS_PER_MARGINAL = 500_000
_CALLS_PER_FACTOR = 50_000
_CALLS_PER_ROW = 200
_CALLS_PER_MEAN = 50  # for each cell of the means
_KERNEL_SPEEDUP = 8  # over NumPy, on rows with missing values under dense factors
CHEAP_MARGINAL = 2_000_000  # about a millisecond
# Marginals are remembered up to this many in number, and this many cells of factors and means in all.
_REMEMBERED = 256
_REMEMBERED_CELLS = 1 << 20


class Distances(NamedTuple):
    """What a profile needs to know of each row, over the columns observed in it."""

    squared: Floats  # (n_rows, n_classes), infinite where they overflow
    log_determinants: Floats  # broadcasts to (n_rows, n_classes)
    dimensions: int | NDArray[Any]  # broadcasts to (n_rows, 1)


@dataclass(frozen=True)
class Densities:
    means: Floats  # (n_classes, n_features)
    kept: Indices  # the columns that the factors cover; the others change nothing
    factors: tuple[Factor, ...]  # one shared by all classes, or one each
    profile: Profile

    def __getstate__(self) -> dict[str, Any]:
        """Copies and pickles leave the caches behind."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @property
    def shared(self) -> bool:
        return len(self.factors) == 1

    @cached_property
    def dimension(self) -> int:
        """Of a complete row: the kept columns, less one for each dependence among them."""
        factor = self.factors[0]
        return factor.rank if isinstance(factor, SingularFactor) else len(self.kept)

    def dimensions(self, missing: Mask) -> Indices:
        """(n_rows, 1) the same for rows that lack some of the kept columns."""
        factor = self.factors[0]
        if isinstance(factor, SingularFactor):
            return factor.dimensions(MissingPatterns(missing))[:, None]
        return len(self.kept) - missing.sum(axis=1, keepdims=True)

    @cached_property
    def is_linear(self) -> bool:
        return self.shared and self.profile.is_normal

    @cached_property
    def centre(self) -> Floats:
        """The median of the class means, found without overflow."""
        ordered = np.sort(self.means, axis=0)
        return ordered[(len(ordered) - 1) // 2] / 2 + ordered[len(ordered) // 2] / 2

    @cached_property
    def linear(self) -> LinearForm:
        """Centred among the class means, so that a far origin or one far class costs no digits."""
        return self.linear_about(self.centre)

    def linear_about(self, centre: Floats) -> LinearForm:
        return LinearForm.of(self.means, self.factors[0], self.kept, centre)

    @cached_property
    def quadratic(self) -> QuadraticForm:
        terms = self.profile.terms(self.log_determinants, self.dimension)
        return QuadraticForm(self.kept_columns(self.means), self.factors, self.centre[self.kept], terms)

    @cached_property
    def log_determinants(self) -> Floats:
        return np.broadcast_to([factor.log_determinant for factor in self.factors], len(self.means))

    @cached_property
    def plan(self) -> Plan | None:
        """The kernel for the distances of whole rows, if one serves these factors."""
        return self.quadratic.plan_among(self.kept, self.means.shape[1])

    def widen(self, values: Floats) -> Floats:
        """Put zeros in the dropped columns of an array whose last axis runs over the kept ones."""
        return widen(values, self.kept, self.means.shape[1])

    def kept_columns(self, rows: Floats) -> Floats:
        return rows if len(self.kept) == rows.shape[1] else rows[:, self.kept]

    def marginal(self, observed: Mask) -> "Densities":
        """The densities of some columns alone, with the others integrated out."""
        key = observed.tobytes()
        remembered = self._marginals.get(key)
        if remembered is not None:
            return remembered
        if observed.all():
            return self
        among_kept = observed[self.kept]
        factors = self.factors
        if not among_kept.any():
            factors = (DiagonalFactor(np.empty(0)),)
        elif not among_kept.all():
            factors = tuple(factor.marginal(among_kept) for factor in factors)
        position_among_observed = np.cumsum(observed) - 1
        kept = position_among_observed[self.kept[among_kept]]
        marginal = Densities(self.means[:, observed], kept, factors, self.profile)
        affordable = _REMEMBERED_CELLS / (self._factor_cells + self.means.size)
        if len(self._marginals) >= min(_REMEMBERED, affordable):
            self._marginals.clear()
        self._marginals[key] = marginal
        return marginal

    @cached_property
    def marginal_cost(self) -> float:
        """About how many multiply-adds one marginal takes to make."""
        if isinstance(self.factors[0], LowRankFactor) and not self.shared:
            return np.inf  # Each class would get a basis of its own.
        per_factor = _CALLS_PER_FACTOR + self._factor_cells // len(self.factors) * self._depth / 2
        per_mean = _CALLS_PER_MEAN + (self._depth / 2 if self.shared else 0)
        return _CALLS_PER_MARGINAL + len(self.factors) * per_factor + self.means.size * per_mean

    def by_pattern(self, rows: Floats) -> Iterator[tuple[Indices, "Densities | None", Floats]]:
        """Split rows into those of each common pattern of missing values, and last the rest.

        Each part is its positions, its marginal densities and its observed columns. The rest have no
        marginal, and come whole.
        """
        patterns = MissingPatterns(np.isnan(rows))
        order, starts, sizes = patterns.runs
        counts = patterns.missing[order[starts]].sum(axis=1).astype(float)
        # A pattern is common when solving for its rows one by one would cost more than its marginal.
        per_row = self._row_cost(counts)
        common = (counts == 0) | (sizes * per_row >= self.marginal_cost)
        for start, size in zip(starts[common], sizes[common], strict=True):
            members = order[start : start + size]
            observed = ~patterns.missing[members[0]]
            own = rows if size == len(rows) else rows[members]
            yield members, self.marginal(observed), own.compress(observed, axis=1)
        if not common.all():
            rest = np.sort(order[np.repeat(~common, sizes)])
            yield rest, None, rows[rest]

    def distances(self, rows: Floats) -> Distances:
        """Distances of any rows, marginalised exactly over missing values."""
        missing = np.isnan(rows)
        if not missing.any():
            return Distances(self._complete_distances(rows), self.log_determinants, self.dimension)
        # Where no pattern could repay a marginal, sorting the rows by pattern would be wasted.
        counts = missing.sum(axis=1, dtype=float)
        if len(rows) == 1 or self._row_cost(counts).sum() < self.marginal_cost:
            return self.scattered_distances(rows)
        squared = np.empty((len(rows), len(self.means)))
        log_determinants = np.empty((len(rows), len(self.factors)))
        for members, marginal, part in self.by_pattern(rows):
            if marginal is None:
                squared[members], log_determinants[members], _ = self.scattered_distances(part)
            else:
                squared[members] = marginal._complete_distances(part)
                log_determinants[members] = marginal.log_determinants[: len(self.factors)]
        return Distances(squared, log_determinants, self.dimensions(missing[:, self.kept]))

    def scattered_distances(self, rows: Floats) -> Distances:
        """`distances` by the route that suits rows with a pattern of missing values each."""
        rows = self.kept_columns(rows).astype(np.float64, copy=False)
        with np.errstate(all="ignore"):
            squared, log_determinants = self._scattered.distances(rows)
        seen = self.dimensions(np.isnan(rows))
        if not seen.all():
            is_empty = seen[:, 0] == 0
            squared[is_empty] = 0
            log_determinants[is_empty] = 0
        return Distances(overflowed_as_infinite(squared), log_determinants, seen)

    def log_densities(self, distances: Distances) -> Floats:
        """(n_rows, n_classes) over the columns that each row has."""
        squared, log_determinants, dimensions = distances
        if isinstance(dimensions, int) and dimensions == self.dimension:
            return self.quadratic.terms.at(squared)
        return self.profile.terms(log_determinants, dimensions).at(squared)

    def _row_cost(self, counts: Floats) -> Floats:
        """About how many multiply-adds it takes to solve, by itself, for a row that lacks so many columns."""
        solving = len(self.factors) * np.minimum(counts, self._depth) ** 3
        solving += len(self.means) * counts * (counts + _CALLS_PER_MEAN)
        if isinstance(self.factors[0], DenseFactor):
            return (solving + len(self.factors) * len(self.kept) * counts) / _KERNEL_SPEEDUP
        return solving + self._factor_cells / 4 + _CALLS_PER_ROW

    def _complete_distances(self, rows: Floats) -> Floats:
        if self.plan is not None:
            squared, flagged = self.plan.run(rows)
            squared[flagged] = overflowed_as_infinite(squared[flagged])
            return squared
        squared = np.empty((len(rows), len(self.means)))
        with np.errstate(all="ignore"):
            for block in row_blocks(len(rows), block_rows(max(self.means.shape))):
                squared[block] = self.quadratic.squared_distances(self.kept_columns(rows[block]))
        return overflowed_as_infinite(squared)

    @cached_property
    def _scattered(self) -> Scattered:
        return Scattered(self.quadratic)

    @cached_property
    def _marginals(self) -> dict[bytes, "Densities"]:
        return {}

    @cached_property
    def _depth(self) -> int:
        """The multiply-adds that it takes to whiten one cell."""
        factor = self.factors[0]
        if isinstance(factor, LowRankFactor):
            return len(factor.excess)
        return 1 if isinstance(factor, DiagonalFactor) else self.dimension

    @cached_property
    def _factor_cells(self) -> int:
        return len(self.factors) * len(self.kept) * self._depth


def overflowed_as_infinite(squared: Floats) -> Floats:
    """In place. Whitening a huge row can give ∞ − ∞."""
    return np.fmin(squared, np.inf, out=squared)
