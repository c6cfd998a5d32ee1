"""Class scatters that need a second look at the rows: Ledoit-Wolf, and a user's own estimator."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from discrimen.data.arrays import Floats, as_floats, block_rows
from discrimen.data.limits import check_memory
from discrimen.data.rows import Rows, Source
from discrimen.errors import InputError
from discrimen.gaussian.covariance.covariance import Covariance
from discrimen.gaussian.covariance.moments import Moments
from discrimen.gaussian.covariance.options import CovarianceOptions
from discrimen.gaussian.covariance.scatter import DenseScatter, RootScatter, Scatter
from discrimen.kernels.threads import row_blocks


def scatters(source: Source | None, moments: Moments, options: CovarianceOptions) -> list[Covariance]:
    assert source is not None
    estimate = options.covariance_estimator
    return _ledoit_wolf(source, moments) if estimate is None else _custom(source, moments, estimate)


def _ledoit_wolf(source: Source, moments: Moments) -> list[Covariance]:
    """Shrink each class's correlation matrix towards I by Ledoit and Wolf's estimate of the best amount."""
    variances = np.array([scatter.diagonal() for scatter in moments.scatters]) / moments.weight[:, None]
    # A column that is constant in a class keeps the data's units there, as in scikit-learn.
    deviations = np.sqrt(np.where(variances > 0, variances, 1.0))
    of_chunk = partial(_FourthPowers.of, classes=moments.classes, means=moments.mean)
    fourth_powers = source.summarise(partial(of_chunk, deviations=deviations * moments.unit)).sums
    shrunk = []
    for scatter, weight, deviation, fourth in zip(
        moments.scatters, moments.weight, deviations, fourth_powers, strict=True
    ):
        correlation = scatter.stretch(1 / (deviation * np.sqrt(weight)))
        level, square = correlation.diagonal().mean(), _squared_norm(correlation)
        distance = square - len(deviation) * level**2
        sampling_error = max(0.0, (fourth / weight - square) / weight)
        amount = min(1.0, sampling_error / distance) if distance > 0 else 0.0
        shrunk.append(Covariance.of(scatter).shrink(amount, level * weight * deviation**2))
    return shrunk


def _custom(source: Source, moments: Moments, estimate: Callable[[Floats], Floats]) -> list[Covariance]:
    """Call `estimate` on the rows of each class."""
    rows, n_features = as_copies(source), len(moments.unit)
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
