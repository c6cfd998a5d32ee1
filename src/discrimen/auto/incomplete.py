"""Moments of rows with gaps, by expectation-maximisation (EM) under normal classes."""

from dataclasses import dataclass, replace

import numpy as np

from discrimen.data.arrays import Floats, Indices, Labels, Mask
from discrimen.data.gaps import Gaps
from discrimen.data.limits import check_memory
from discrimen.data.rows import Rows
from discrimen.gaussian.covariance.moments import Moments
from discrimen.gaussian.covariance.scatter import DenseScatter, total

_SAMPLE_STEPS = 10


@dataclass(frozen=True)
class Imputer:
    """What gaps are expected to hold. Without `precisions`, that is each column's mean whatever the class."""

    centre: Floats  # (n_features,)
    unobserved: Mask  # (n_features,) columns with no value in the sample, which are blanked
    varying: Indices  # the columns of the normal model, which is of (x − centre) / scale
    scale: Floats
    classes: Labels
    means: Floats | None = None  # (n_classes, n_varying)
    precisions: Floats | None = None  # (n_classes, n_varying, n_varying)

    @classmethod
    def fit(cls, sample: Rows, *, wide: bool) -> "Imputer":
        """Wide rows get the plain means: filling them in by class would leak the labels."""
        observed = ~np.isnan(sample.numbers)
        weights = sample.frequencies[:, None] * observed
        shares = weights / np.maximum(weights.sum(axis=0), 1e-300)
        # Measuring from an observed value keeps a constant column exactly constant.
        first = np.nan_to_num(sample.numbers[observed.argmax(axis=0), np.arange(observed.shape[1])])
        centre = first + (shares * np.nan_to_num(sample.numbers - first)).sum(axis=0)
        spread = (shares * np.abs(np.nan_to_num(sample.numbers - centre))).sum(axis=0)
        varying = np.flatnonzero(spread)
        imputer = cls(centre, observed.sum(axis=0) == 0, varying, spread[varying], sample.labels.levels)
        if not wide and varying.size:
            check_memory(len(imputer.classes), len(varying))
            for _ in range(_SAMPLE_STEPS):
                imputer = imputer.refit(imputer.moments(sample))
        return imputer

    def refit(self, moments: Moments) -> "Imputer":
        """The M step. With few rows a class leans on the pooled covariance, and that on its diagonal."""
        p, n = len(self.varying), moments.weight.sum()
        to_scale = moments.unit[self.varying] / self.scale
        scatters = np.array([s.take(self.varying).stretch(to_scale).dense() for s in moments.scatters])
        # Leave-one-out cannot undo what a row put into others' gaps, so overfitting here leaks labels.
        shortage = p * p / n
        within, diagonal_rows, pooled_rows = scatters.sum(axis=0), 16 * shortage + 0.1, 100 * shortage + 2 * p
        pooled = (within + diagonal_rows * np.diag(within.diagonal() / n + 1e-6)) / (n + diagonal_rows)
        covariances = (scatters + pooled_rows * pooled) / (moments.weight + pooled_rows)[:, None, None]
        means = (moments.mean - self.centre)[:, self.varying] / self.scale
        return replace(self, means=means, precisions=np.linalg.inv(covariances + 1e-9 * np.eye(p)))

    def fill_plainly(self, numbers: Floats) -> Floats:
        return np.where(np.isnan(numbers) | self.unobserved, self.centre, numbers)

    def moments(self, rows: Rows) -> Moments:
        """The E step: moments with each gap at its conditional mean, plus the conditional covariances."""
        if rows.weights is not None:
            rows = rows.take(rows.weights > 0)
        filled = self.fill_plainly(rows.numbers)
        if self.means is None or self.precisions is None:
            return Moments.of(replace(rows, numbers=filled), "per_class")
        labels, doubts = rows.labels.compact(), []
        for code, k in enumerate(np.searchsorted(self.classes, labels.levels)):
            members = np.flatnonzero(labels.codes == code)
            cells = np.ix_(members, self.varying)
            residuals = (rows.numbers[cells] - self.centre[self.varying]) / self.scale - self.means[k]
            missing = np.isnan(residuals)
            doubts.append(_complete(residuals, Gaps(missing), self.precisions[k], rows.frequencies[members]))
            expected = self.centre[self.varying] + self.scale * (self.means[k] + residuals)
            filled[cells] = np.where(missing, expected, filled[cells])
        moments = Moments.of(replace(rows, numbers=filled), "per_class")
        scatters = (
            total([s, self._widen(doubt, moments.unit)])
            for s, doubt in zip(moments.scatters, doubts, strict=True)
        )
        return replace(moments, scatters=tuple(scatters))

    def _widen(self, doubt: Floats, unit: Floats) -> DenseScatter:
        matrix = np.zeros((len(unit), len(unit)))
        matrix[np.ix_(self.varying, self.varying)] = (
            DenseScatter(doubt).stretch(self.scale / unit[self.varying]).matrix
        )
        return DenseScatter(matrix)


def _complete(residuals: Floats, gaps: Gaps, precision: Floats, weights: Floats) -> Floats:
    """Put conditional means in the gaps, in place, and return the summed conditional covariance."""
    p = len(precision)
    residuals[gaps.missing] = 0
    pull, doubt = residuals @ precision, np.zeros(p * p)
    for rows, columns in gaps.groups:
        pairs = columns[:, :, None] * p + columns[:, None, :]
        covariances = np.linalg.inv(precision.ravel()[pairs])
        cells = (rows[:, :, None], columns[:, None, :])
        residuals[cells] = -pull[cells] @ covariances
        weighted = covariances * weights[rows].sum(axis=1)[:, None, None]
        doubt += np.bincount(pairs.ravel(), weighted.ravel(), minlength=p * p)
    return doubt.reshape(p, p)
