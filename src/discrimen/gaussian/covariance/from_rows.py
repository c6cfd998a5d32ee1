"""Class scatters that need a second look at the rows: Ledoit-Wolf, and a user's own estimator."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from discrimen.errors import InputError
from discrimen.gaussian.covariance.covariance import Covariance
from discrimen.gaussian.covariance.moments import Moments
from discrimen.gaussian.covariance.options import CovarianceOptions
from discrimen.gaussian.covariance.scatter import DenseScatter, RootScatter, Scatter
from discrimen.kernels.threads import row_blocks
from discrimen.rows.arrays import Floats, as_floats, block_rows
from discrimen.rows.limits import check_memory
from discrimen.rows.rows import Rows, Source

# An amount of shrinkage under this is the rounding of an exact zero.
_NO_AMOUNT = 1e-9


def scatters(source: Source, moments: Moments, options: CovarianceOptions) -> list[Covariance]:
    """Each class's scatter as the options improve it, in the moments' units."""
    if options.covariance_estimator is None:
        return _ledoit_wolf(source, moments)
    return _custom(source, moments, options.covariance_estimator)


def ledoit_wolf_amount(
    level: Floats, square: Floats, fourth: Floats, weight: Floats | float, n_features: int
) -> Floats:
    """How far to shrink a matrix of correlations R towards level·I, elementwise over any axes.

    `level` is R's mean diagonal and `square` its squared norm. `fourth` is the sum of ‖z‖⁴ over the
    standardised rows z, which weigh `weight` in all.
    """
    distance = square - n_features * level**2
    sampling_error = (fourth / weight - square) / weight
    return np.clip(sampling_error / np.where(distance > 0, distance, np.inf), 0, 1)


def _ledoit_wolf(source: Source, moments: Moments) -> list[Covariance]:
    """Shrink each class's correlations towards I by Ledoit and Wolf's estimate of the best amount."""
    n_features = len(moments.unit)
    variances = np.array([scatter.diagonal() for scatter in moments.scatters]) / moments.weight[:, None]
    deviations = _deviations(variances)
    of_chunk = partial(
        _FourthPowers.of, classes=moments.classes, means=moments.mean, deviations=deviations * moments.unit
    )
    fourth_powers = source.summarise(of_chunk).sums
    levels = (variances > 0).mean(axis=1)
    squares = np.array(
        [
            _squared_norm(scatter.stretch(1 / deviation)) / weight**2
            for scatter, deviation, weight in zip(moments.scatters, deviations, moments.weight, strict=True)
        ]
    )
    amounts = ledoit_wolf_amount(levels, squares, fourth_powers, moments.weight, n_features)
    targets = levels[:, None] * deviations**2

    # Two rows lie at opposite offsets from their mean, so they show no sampling error at all, and their
    # variances mean little. Such a class borrows both the amount and the target from all classes.
    is_pair = (amounts < _NO_AMOUNT) & (squares > (1 + _NO_AMOUNT) * n_features * levels**2)
    if is_pair.any():
        amounts[is_pair], targets[is_pair] = _pooled_shrinkage(moments)
    return [
        Covariance.of(scatter).shrink(amount, weight * target)
        for scatter, amount, weight, target in zip(
            moments.scatters, amounts, moments.weight, targets, strict=True
        )
    ]


def _pooled_shrinkage(moments: Moments) -> tuple[float, Floats]:
    """The amount by Chen's oracle approximation, which needs no fourth powers, and the pooled variances."""
    total_weight = moments.weight.sum()
    variances = moments.within_squares / total_weight
    deviations = _deviations(variances)
    trace = np.count_nonzero(variances)
    square = _squared_norm(moments.within.stretch(1 / deviations)) / total_weight**2
    freedom = max(total_weight - len(moments.classes), 1)
    sampling_error = (square + trace**2) / (freedom + 1)
    distance = square - trace**2 / len(variances)
    return sampling_error / max(distance, sampling_error), deviations**2


def _deviations(variances: Floats) -> Floats:
    """A constant column keeps the data's units, as in scikit-learn."""
    return np.sqrt(np.where(variances > 0, variances, 1.0))


def _custom(source: Source, moments: Moments, estimate: Callable[[Floats], Floats]) -> list[Covariance]:
    """Call `estimate` on the rows of each class."""
    rows = as_copies(source)
    n_features = len(moments.unit)
    check_memory(len(moments.classes), n_features)
    found = []
    for label, weight in zip(moments.classes, moments.weight, strict=True):
        members = rows.numbers[rows.labels.codes == np.searchsorted(rows.labels.levels, label)]
        matrix = np.atleast_2d(as_floats(estimate(members.astype(np.float64)), "The estimated covariance"))
        if matrix.shape != (n_features, n_features) or not np.isfinite(matrix).all():
            raise InputError(
                f"covariance_estimator gave no finite {n_features} × {n_features} matrix for class {label}. "
                "Use another estimator, or shrinkage."
            )
        found.append(Covariance.of(DenseScatter(matrix).stretch(1 / moments.unit).times(weight)))
    return found


def as_copies(source: Source) -> Rows:
    """The rows as a user's estimator needs them: all at once, and repeated in place of weights."""
    if not isinstance(source, Rows) or (source.frequencies % 1).any():
        raise InputError(
            "covariance_estimator cannot be combined with a fractional sample_weight or with data in chunks, "
            "because it takes the rows of a class whole and at once. Use shrinkage instead."
        )
    if source.weights is None:
        return source
    return replace(source.take(np.arange(len(source)).repeat(source.weights.astype(np.intp))), weights=None)


@dataclass(frozen=True)
class _FourthPowers:
    """Per class, the sum of ‖z‖⁴ over its standardised rows z."""

    sums: Floats

    @classmethod
    def of(cls, rows: Rows, classes: Floats, means: Floats, deviations: Floats) -> "_FourthPowers":
        # A label without weight has no moments; whichever class it lands in, it adds nothing.
        positions = np.searchsorted(classes, rows.labels.levels).clip(max=len(classes) - 1)
        sums = np.zeros(len(classes))
        for block in row_blocks(len(rows), block_rows(means.shape[1])):
            part = rows.take(block)
            codes = part.labels.recode(positions)
            standard = (part.numbers.astype(np.float64) - means[codes]) / deviations[codes]
            powers = np.einsum("ij,ij->i", standard, standard) ** 2
            sums += np.bincount(codes, powers * part.frequencies, minlength=len(classes))
        return cls(sums)

    def merge(self, other: "_FourthPowers") -> "_FourthPowers":
        return _FourthPowers(self.sums + other.sums)


def _squared_norm(scatter: Scatter) -> float:
    # RRᵀ has the norm of RᵀR, and is the small one of the two.
    matrix = scatter.rows @ scatter.rows.T if isinstance(scatter, RootScatter) else scatter.dense()
    return float((matrix**2).sum())
