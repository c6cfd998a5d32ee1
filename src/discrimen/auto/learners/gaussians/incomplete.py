"""Moments of rows with missing values, by expectation-maximisation (EM) under normal classes."""

import math
from dataclasses import dataclass, replace

import numpy as np

from discrimen.data.arrays import Floats, Indices, Labels
from discrimen.data.limits import check_memory
from discrimen.data.rows import Rows
from discrimen.gaussian.covariance.conditional import conditionals
from discrimen.gaussian.covariance.moments import Form, Moments
from discrimen.gaussian.covariance.scatter import DenseScatter, total

_MOST_STEPS = 10


@dataclass(frozen=True)
class Imputer:
    """What missing values are expected to be: without `precisions`, each column's mean in any class."""

    form: Form
    centre: Floats  # (n_features,)
    varying: Indices  # the columns of the normal model, which is of (x − centre) / scale
    scale: Floats
    classes: Labels
    means: Floats | None = None  # (n_classes, n_varying)
    precisions: Floats | None = None  # (n_classes or 1, n_varying, n_varying)

    @classmethod
    def fit(cls, sample: Rows, form: Form, *, wide: bool) -> "Imputer":
        """Wide rows get the plain means: filling them in by class would leak the labels."""
        observed = ~np.isnan(sample.numbers)
        weights = sample.frequencies[:, None] * observed
        shares = weights / np.maximum(weights.sum(axis=0), 1e-300)
        # Measuring from an observed value keeps a constant column exactly constant.
        first = np.nan_to_num(sample.numbers[observed.argmax(axis=0), np.arange(observed.shape[1])])
        centre = first + (shares * np.nan_to_num(sample.numbers - first)).sum(axis=0)
        spread = (shares * np.abs(np.nan_to_num(sample.numbers - centre))).sum(axis=0)
        varying = np.flatnonzero(spread)
        imputer = cls(form, centre, varying, spread[varying], sample.labels.levels)
        if wide or not varying.size:
            return imputer
        check_memory(1 if form == "pooled" else len(imputer.classes), len(varying))
        imputer = imputer._started(sample, weights[:, varying])
        # Each step leaves about the missing share of the error.
        missing_share = max(1 - observed[:, varying].mean(axis=0).min(), 1e-3)
        for _ in range(min(math.ceil(math.log(1e-3) / math.log(missing_share)), _MOST_STEPS)):
            imputer = imputer._refitted(imputer.moments(sample))
        return imputer

    def _started(self, sample: Rows, weights: Floats) -> "Imputer":
        """From each column's own values, since EM would take ever so long to widen a mostly empty one."""
        codes, values = sample.labels.codes, np.nan_to_num(self._standard(sample.numbers))
        starts = np.flatnonzero(np.diff(codes, prepend=-1))
        means = np.add.reduceat(weights * values, starts) / (np.add.reduceat(weights, starts) + 1)
        variances = (weights * (values - means[codes]) ** 2).sum(axis=0) / weights.sum(axis=0)
        return replace(self, means=means, precisions=np.diag(1 / (variances + 1e-6))[None])

    def _refitted(self, moments: Moments) -> "Imputer":
        """The M step. With few rows a class leans on the pooled covariance, and that on its diagonal."""
        p, n = len(self.varying), moments.weight.sum()
        to_scale = moments.unit[self.varying] / self.scale
        scatters = np.array([s.take(self.varying).stretch(to_scale).dense() for s in moments.scatters])
        # Leave-one-out cannot undo what a row put into others' missing values, so overfitting leaks labels.
        shortage = p * p / n
        within, diagonal_rows, pooled_rows = scatters.sum(axis=0), 16 * shortage + 0.1, 100 * shortage + 2 * p
        covariances = (within + diagonal_rows * np.diag(within.diagonal() / n + 1e-6))[None] / (
            n + diagonal_rows
        )
        if self.form != "pooled":
            covariances = (scatters + pooled_rows * covariances) / (moments.weight + pooled_rows)[
                :, None, None
            ]
        precisions = np.linalg.inv(covariances + 1e-9 * np.eye(p))
        return replace(self, means=self._standard(moments.mean), precisions=precisions)

    def _standard(self, numbers: Floats) -> Floats:
        return (numbers - self.centre)[:, self.varying] / self.scale

    def fill_plainly(self, numbers: Floats) -> Floats:
        return np.where(np.isnan(numbers), self.centre, numbers)

    def moments(self, rows: Rows) -> Moments:
        """The E step: moments with missing values at their conditional means, plus their covariances."""
        if rows.weights is not None:
            rows = rows.take(rows.weights > 0)
        filled, labels = self.fill_plainly(rows.numbers), rows.labels.compact()
        if self.means is None or self.precisions is None or not len(rows):
            return Moments.of(replace(rows, numbers=filled), self.form)
        incomplete = np.flatnonzero(np.isnan(rows.numbers).any(axis=1))
        classes = np.searchsorted(self.classes, labels.levels)[labels.codes[incomplete]]
        which = classes if len(self.precisions) > 1 else np.zeros_like(classes)
        residuals = self._standard(rows.numbers[incomplete]) - self.means[classes]
        missing, p = np.isnan(residuals), len(self.varying)
        unseen_scatters = np.zeros((1 if self.form == "pooled" else len(labels.levels), p, p))
        scatter_of = np.minimum(labels.codes[incomplete], len(unseen_scatters) - 1)
        pulls = np.nan_to_num(residuals)
        for k in np.unique(which):
            pulls[which == k] @= self.precisions[k]
        for given in conditionals(missing, self.precisions, which[None]):
            residuals[given.rows, given.columns] = given.means(given.at(pulls))[0]
            weighted = given.covariances()[0] * rows.frequencies[incomplete[given.rows], None, None]
            cells = (scatter_of[given.rows] * p + given.columns).T[:, :, None] * p + given.columns.T[:, None]
            np.add.at(unseen_scatters.ravel(), cells.ravel(), weighted.ravel())
        at, columns = missing.nonzero()
        expected = self.scale[columns] * (self.means[classes[at], columns] + residuals[missing])
        filled[incomplete[at], self.varying[columns]] += expected
        moments = Moments.of(replace(rows, numbers=filled), self.form)
        widened = (self._widen(scatter, moments.unit) for scatter in unseen_scatters)
        return replace(moments, scatters=tuple(map(total, zip(moments.scatters, widened, strict=True))))

    def _widen(self, scatter: Floats, unit: Floats) -> DenseScatter:
        matrix = np.zeros((len(unit), len(unit)))
        matrix[np.ix_(self.varying, self.varying)] = (
            DenseScatter(scatter).stretch(self.scale / unit[self.varying]).matrix
        )
        return DenseScatter(matrix)
