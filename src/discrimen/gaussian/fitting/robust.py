"""Finding the wild training rows, so that a robust fit is the ordinary fit to all the others.

1. The minimum covariance determinant (Rousseeuw's MCD) finds the tightest half of each class.
2. Rows are measured from the mean and covariance of those kept so far. Gervini and Yohai's rule sets aside as
   many of the farthest as the tail has in excess of a normal class's. This repeats until nothing changes.

A fixed cutoff would set aside 2.5% of clean rows and shrink the covariance; this one sets aside almost none.
"""

import warnings
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from discrimen.errors import InputError, Option, counted
from discrimen.gaussian.covariance.moments import Moments
from discrimen.gaussian.density.densities import overflowed_as_infinite
from discrimen.gaussian.density.normal_tail import tail
from discrimen.gaussian.density.quadratic import squares
from discrimen.kernels.threads import row_blocks
from discrimen.rows.arrays import EPSILON, Floats, Indices, Labels, Mask, block_rows
from discrimen.rows.rows import Changed, Rows, Source, Summaries
from discrimen.rows.sample import Sample, SampleSize
from discrimen.table.schema import Schema

# The rule is learnt from a sample, and the MCD, which only gives it a start, from part of that.
_SAMPLED_ROWS = 10_000
_SAMPLED_CELLS = 20_000_000
_MCD_ROWS = 500
# Classes are judged by covariances of their own if each has this many rows for each column.
_ROWS_PER_COLUMN = 5
# No row is set aside unless its chance is under this.
_TAIL = 0.025
_MOST_STEPS = 30
# The start leaves out the rows that lie farthest from the median, but for this share.
_STARTING_SHARE = 0.75
# It cuts values off at this many deviations, so that their squares cannot overflow.
_WILDEST = 1e6
# A direction with under this share of the largest spread is a dependence among the columns.
_FLAT = 1e-5


class _Ellipsoid(NamedTuple):
    """The rows of some classes that are kept: those near enough to their class's centre."""

    classes: Labels
    centres: Floats  # (n_classes, n_columns)
    whitener: Floats  # (n_columns, rank)
    cutoffs: Floats  # (n_classes,) the least squared distance of an outlier


@dataclass(frozen=True)
class OutlierRule:
    """Which labelled rows a robust fit sets aside."""

    columns: Indices  # those by which rows are judged
    ellipsoids: tuple[_Ellipsoid, ...]  # one for each class, or one for all
    class_weight: Floats  # of all the rows, outliers included

    @classmethod
    def of(cls, source: Source, features: Schema) -> "OutlierRule":
        """The same on every run. It takes one pass over the rows."""
        moments, sample = source.summarise(_moments_and_sample)
        rows = sample.rows
        codes = rows.labels.codes
        n_classes = len(moments.classes)
        if len(rows) - n_classes < 2 * features.n_numeric:
            raise InputError(
                Option("robust", True),
                f" needs more than two rows for each feature, and has {counted(len(rows), 'row')} in "
                f"{n_classes:,} classes for {features.n_numeric:,}. Fit fewer features, or leave it out.",
            )
        if _fewest_cases(rows) >= _ROWS_PER_COLUMN * max(features.n_numeric, 2):
            parts = [rows.take(codes == k).compact() for k in range(n_classes)]
        else:
            parts = [rows]

        # The tightest half of a column of mostly one value has no spread, and all else would look wild.
        is_tied = np.any(
            [_is_half_tied(_from_medians(part.numbers, part.labels.codes)) for part in parts], axis=0
        )
        if is_tied.all():
            raise InputError(
                Option("robust", True),
                " cannot tell wild rows here: in every feature, half of a class has one value. Leave it out.",
            )
        columns = np.flatnonzero(~is_tied)
        n_unseen = sample.n_source_rows - len(rows)
        return cls(columns, tuple(_fit_ellipsoid(part, columns, n_unseen) for part in parts), moments.weight)

    def flags(self, rows: Rows) -> Mask:
        """(n_rows,) which rows are outliers."""
        distances, cutoffs = self._measure(rows)
        return distances >= cutoffs

    def squared_distances(self, rows: Rows) -> Floats:
        """(n_rows,) each row's robust distance from its own class."""
        return self._measure(rows)[0]

    def without_outliers(self, source: Source) -> Source:
        """The source less those rows."""
        return self._inliers(source) if isinstance(source, Rows) else Changed(source, self._inliers)

    def _inliers(self, rows: Rows) -> Rows:
        return rows.take(~self.flags(rows))

    def _measure(self, rows: Rows) -> tuple[Floats, Floats]:
        """Each row's squared distance, and its cutoff. A class that had no weight has no outliers."""
        distances = np.zeros(len(rows))
        cutoffs = np.full(len(rows), np.inf)
        levels, codes = rows.labels
        for ellipsoid in self.ellipsoids:
            members = np.flatnonzero(np.isin(levels, ellipsoid.classes)[codes])
            positions = np.searchsorted(ellipsoid.classes, levels)
            for block in row_blocks(len(members), block_rows(len(self.columns))):
                chosen = members[block]
                own = positions[codes[chosen]]
                errors = rows.numbers[np.ix_(chosen, self.columns)] - ellipsoid.centres[own]
                distances[chosen] = _squared_lengths(errors, ellipsoid.whitener)
                cutoffs[chosen] = ellipsoid.cutoffs[own]
        return distances, cutoffs


def _fewest_cases(rows: Rows) -> int:
    """The number of groups, or else of rows, in the smallest class."""
    classes = rows.labels.codes
    if rows.groups is not None:
        classes = np.unique(np.column_stack([classes, rows.groups.codes]), axis=0)[:, 0]
    return int(np.bincount(classes).min())


def _moments_and_sample(rows: Rows) -> Summaries:
    affordable = _SAMPLED_CELLS // max(rows.numbers.shape[1], 1)
    sample = Sample.of(rows, SampleSize(evenly=min(_SAMPLED_ROWS, affordable)))
    return Summaries([Moments.of(rows, "diagonal"), sample])


def _fit_ellipsoid(rows: Rows, columns: Indices, n_unseen: int) -> _Ellipsoid:
    """For sampled rows, in order of class, that share a covariance. The source has `n_unseen` more."""
    classes, codes = rows.labels
    numbers = rows.numbers[:, columns]
    residuals = _from_medians(numbers, codes)
    scale = np.median(np.abs(residuals), axis=0)
    scale = np.where(scale > 0, scale, np.abs(residuals).max(axis=0))
    # Weights are frequencies, but a row is never less than one case on average.
    weights = rows.frequencies / min(1.0, rows.frequencies.mean())
    if rows.groups is not None:
        weights = weights / _design_effects(residuals / scale, rows.groups.codes, weights)

    is_kept = _start_by_mcd(residuals / scale, codes)
    for _ in range(_MOST_STEPS):
        counts = np.bincount(codes, weights * is_kept).astype(np.float64)
        centres = _class_means(numbers[is_kept], codes[is_kept], weights[is_kept])
        errors = numbers - centres[codes]
        freedom = max(counts.sum() - len(classes), 1.0)
        root = errors[is_kept] / scale * np.sqrt(weights[is_kept, None] / freedom)
        whitener = _pseudo_whitener(root) / scale[:, None]
        distances = _squared_lengths(errors, whitener)

        chances = _chances(distances, is_kept, counts[codes], whitener.shape[1], freedom)
        is_wild = _in_excess(chances, weights) & ~_is_in_nearer_half(distances, codes)
        if np.array_equal(is_kept, ~is_wild):
            break
        is_kept = ~is_wild

    cutoffs = np.full(len(classes), _farthest_of(n_unseen, whitener.shape[1], freedom))
    # The margin keeps the nearest outlier one when its distance is found again.
    np.minimum.at(cutoffs, codes[is_wild], distances[is_wild] * (1 - 1e-9))
    return _Ellipsoid(classes, centres, whitener, cutoffs)


def _design_effects(residuals: Floats, groups: Indices, weights: Floats) -> Floats:
    """(n_rows,) 1 + (m − 1)r: how many rows of a group of m tell as much as one independent row.

    Without it, a specimen that is a little far out would count as many outliers. The correlation r of two
    rows of a group comes from medians, which wild rows do not move.
    """
    in_order = np.argsort(groups, kind="stable")
    residuals = residuals.clip(-_WILDEST, _WILDEST)
    steps = np.diff(residuals[in_order], axis=0)[np.diff(groups[in_order]) == 0]
    if not len(steps):
        return np.ones(len(groups))
    within = np.median(squares(steps)) / 2
    correlation = max(1 - within / max(float(np.median(squares(residuals))), EPSILON), 0)
    sizes = np.bincount(groups, weights)[groups]
    return 1 + np.maximum(sizes - 1, 0) * correlation


def _start_by_mcd(residuals: Floats, codes: Indices) -> Mask:
    """The rows near their class's median, both under the MCD's covariance and column by column."""
    from scipy.special import chdtri
    from sklearn.covariance import MinCovDet

    # The MCD needs independent columns. Steps between rows show their span, whatever the centre, and no wild
    # row can swamp steps of unit length.
    steps = np.diff(residuals, axis=0)[np.diff(codes) == 0]
    steps /= np.abs(steps).max(axis=1, keepdims=True).clip(min=EPSILON)
    points = (residuals @ _pseudo_whitener(steps / np.sqrt(len(steps)))).clip(-_WILDEST, _WILDEST)
    rank = points.shape[1]

    n_searched = min(len(points), max(_MCD_ROWS, _ROWS_PER_COLUMN * rank))
    searched = points[np.linspace(0, len(points) - 1, n_searched).astype(np.intp)]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of rounding in its steps, which the steps that follow mend
        try:
            support = searched[MinCovDet(random_state=0).fit(searched).support_]
        except ValueError:  # Half the rows are one point.
            support = searched
    whitened = points @ _pseudo_whitener((support - support.mean(axis=0)) / np.sqrt(len(support)))
    distances = squares(_from_medians(whitened, codes))
    lengths = squares(residuals.clip(-_WILDEST, _WILDEST))
    # In many columns the MCD can be drawn to a tight cluster of wild rows, but plain distance cannot.
    is_near = (distances < chdtri(rank, _TAIL)) & (lengths <= np.quantile(lengths, _STARTING_SHARE))
    is_class_lost = ~np.isin(codes, codes[is_near])
    return is_near | (is_class_lost & _is_in_nearer_half(distances, codes))


def _chances(distances: Floats, is_kept: Mask, counts: Floats, rank: int, freedom: float) -> Floats:
    """That a member of a normal class lies farther out, by Hotelling's T² under the fit without the row."""
    leverage = distances / freedom * counts / np.maximum(counts - 1, EPSILON)
    held_out = (freedom - 1) * leverage / np.maximum(1 - leverage, EPSILON)
    statistics = np.where(is_kept, held_out, distances * counts / (counts + 1))
    return tail(statistics, rank, np.maximum(freedom - is_kept, rank))


def _in_excess(chances: Floats, weights: Floats) -> Mask:
    """The rows of least chance, as many as the tail holds beyond its expected count and its error."""
    order = np.argsort(chances, kind="stable")
    observed = np.cumsum(weights[order])
    expected = chances[order] * observed[-1]
    surplus = observed - expected - np.sqrt(expected)  # less one standard error of a Poisson count
    is_in_tail = chances[order] < _TAIL
    excess = surplus[is_in_tail].max(initial=0.0)
    is_in_excess = np.zeros(len(chances), bool)
    is_in_excess[order] = observed - weights[order] / 2 < excess
    return is_in_excess


def _farthest_of(n_rows: int, rank: int, freedom: float) -> float:
    """A squared distance that so many new members of a normal class are unlikely to reach."""
    from scipy.special import betaincinv

    if not n_rows:
        return np.inf
    share = betaincinv(max(freedom - rank + 1, 1) / 2, rank / 2, _TAIL / n_rows)
    return float(freedom * (1 / share - 1))


def _pseudo_whitener(root: Floats) -> Floats:
    """(n_columns, rank) W that gives root·W orthonormal columns."""
    _, spreads, axes = np.linalg.svd(root, full_matrices=False)
    is_real = spreads > _FLAT * spreads[0]
    return axes[is_real].T / spreads[is_real]


def _squared_lengths(errors: Floats, whitener: Floats) -> Floats:
    with np.errstate(all="ignore"):
        return overflowed_as_infinite(squares(errors @ whitener))


def _class_means(numbers: Floats, codes: Indices, weights: Floats) -> Floats:
    return np.array(
        [np.average(numbers[codes == k], axis=0, weights=weights[codes == k]) for k in range(codes.max() + 1)]
    )


def _from_medians(values: Floats, codes: Indices) -> Floats:
    """Each value less its class's median."""
    medians = np.array([np.median(values[codes == k], axis=0) for k in range(codes.max() + 1)])
    return values - medians[codes]


def _is_in_nearer_half(distances: Floats, codes: Indices) -> Mask:
    return _from_medians(distances, codes) <= 0


def _is_half_tied(values: Floats) -> Mask:
    """Which columns have one value in half of their rows or more."""
    ordered = np.sort(values, axis=0)
    reach = (len(values) - 1) // 2
    return np.any(ordered[: len(values) - reach] == ordered[reach:], axis=0)
