"""Moments of rows with missing values, by expectation-maximisation (EM) under normal classes."""

import math
from dataclasses import dataclass, replace

import numpy as np

from discrimen.auto import settings
from discrimen.gaussian.covariance.conditional import conditionals
from discrimen.gaussian.covariance.moments import Form, Moments
from discrimen.gaussian.covariance.scatter import DenseScatter, total
from discrimen.rows.arrays import Floats, Indices, Labels
from discrimen.rows.limits import check_memory
from discrimen.rows.rows import Rows

_MOST_STEPS = 10
_TOLERANCE = 1e-3


@dataclass(frozen=True)
class Imputer:
    """What missing values are expected to be: without `precisions`, each column's mean in any class."""

    form: Form
    centre: Floats  # (n_features,)
    varying: Indices  # the columns of the normal model, which is of (x − centre) / scale
    scale: Floats  # (n_varying,)
    classes: Labels
    means: Floats | None = None  # (n_classes, n_varying)
    precisions: Floats | None = None  # (n_classes or 1, n_varying, n_varying) inverse covariances

    @classmethod
    def fit(cls, sample: Rows, form: Form, *, wide: bool) -> "Imputer":
        """Wide rows get the plain means: filling them in by class would leak the labels."""
        numbers = sample.numbers
        is_observed = ~np.isnan(numbers)
        weights = sample.frequencies[:, None] * is_observed
        shares = weights / np.maximum(weights.sum(axis=0), 1e-300)
        # Measuring from an observed value keeps a constant column exactly constant.
        first = np.nan_to_num(numbers[is_observed.argmax(axis=0), np.arange(numbers.shape[1])])
        centre = first + (shares * np.nan_to_num(numbers - first)).sum(axis=0)
        mean_deviation = (shares * np.abs(np.nan_to_num(numbers - centre))).sum(axis=0)
        varying = np.flatnonzero(mean_deviation)
        imputer = cls(form, centre, varying, mean_deviation[varying], sample.labels.levels)
        if wide or not varying.size:
            return imputer

        check_memory(1 if form == "pooled" else len(imputer.classes), len(varying))
        imputer = imputer._started(sample, weights[:, varying])
        # Each step leaves about the missing share of the error.
        missing_share = max(1 - is_observed[:, varying].mean(axis=0).min(), _TOLERANCE)
        n_steps = math.ceil(math.log(_TOLERANCE) / math.log(missing_share))
        for _ in range(min(n_steps, _MOST_STEPS)):
            imputer = imputer._refitted(imputer.moments(sample))
        return imputer

    def fill_plainly(self, numbers: Floats) -> Floats:
        return np.where(np.isnan(numbers), self.centre, numbers)

    def moments(self, rows: Rows) -> Moments:
        """The E step: moments with missing values at their conditional means, plus their covariances."""
        if rows.weights is not None:
            rows = rows.take(rows.weights > 0)
        filled = self.fill_plainly(rows.numbers)
        if self.means is None or self.precisions is None or not len(rows):
            return Moments.of(replace(rows, numbers=filled), self.form)

        # These rows may lack some of the imputer's classes.
        labels = rows.labels.compact()
        incomplete = np.flatnonzero(np.isnan(rows.numbers).any(axis=1))
        classes = np.searchsorted(self.classes, labels.levels)[labels.codes[incomplete]]
        precision_of_row = classes if len(self.precisions) > 1 else np.zeros_like(classes)
        n_scatters = 1 if self.form == "pooled" else len(labels.levels)
        scatter_of_row = np.minimum(labels.codes[incomplete], n_scatters - 1)

        residuals = self._standard(rows.numbers[incomplete]) - self.means[classes]
        is_missing = np.isnan(residuals)
        times_precision = np.nan_to_num(residuals)
        for k in np.unique(precision_of_row):
            times_precision[precision_of_row == k] @= self.precisions[k]

        n_varying = len(self.varying)
        unseen_scatters = np.zeros((n_scatters, n_varying, n_varying))
        for given in conditionals(is_missing, self.precisions, precision_of_row[None]):
            residuals[given.rows, given.columns] = given.means(given.at(times_precision))[0]
            covariances = given.covariances()[0] * rows.frequencies[incomplete[given.rows], None, None]
            # Each row's small matrix goes to the rows and columns of its missing values.
            lines = (scatter_of_row[given.rows] * n_varying + given.columns).T
            cells = lines[:, :, None] * n_varying + given.columns.T[:, None]
            np.add.at(unseen_scatters.ravel(), cells.ravel(), covariances.ravel())

        at_rows, at_columns = is_missing.nonzero()
        expected = self.means[classes[at_rows], at_columns] + residuals[is_missing]
        filled[incomplete[at_rows], self.varying[at_columns]] += self.scale[at_columns] * expected
        moments = Moments.of(replace(rows, numbers=filled), self.form)
        scatters = tuple(
            total((seen, self._over_all_columns(unseen, moments.unit)))
            for seen, unseen in zip(moments.scatters, unseen_scatters, strict=True)
        )
        return replace(moments, scatters=scatters)

    def _started(self, sample: Rows, weights: Floats) -> "Imputer":
        """From each column's own values, since EM would take very long to widen a mostly empty one."""
        codes = sample.labels.codes
        values = np.nan_to_num(self._standard(sample.numbers))
        class_starts = np.flatnonzero(np.diff(codes, prepend=-1))
        # One made-up row at the centre gives a mean to a class with no value.
        means = np.add.reduceat(weights * values, class_starts) / (np.add.reduceat(weights, class_starts) + 1)
        variances = (weights * (values - means[codes]) ** 2).sum(axis=0) / weights.sum(axis=0)
        return replace(self, means=means, precisions=np.diag(1 / (variances + 1e-6))[None])

    def _refitted(self, moments: Moments) -> "Imputer":
        """The M step. With few rows a class leans on the pooled covariance, and that on its diagonal.

        Leave-one-out cannot undo what a row put into others' missing values, so overfitting leaks labels.
        """
        n_varying = len(self.varying)
        n_rows = moments.weight.sum()
        to_scale = moments.unit[self.varying] / self.scale
        scatters = np.array([each.take(self.varying).stretch(to_scale).dense() for each in moments.scatters])
        cells_per_row = n_varying**2 / n_rows
        towards_diagonal, towards_pooled = settings.IMPUTER_SHRINKAGE

        within = scatters.sum(axis=0)
        diagonal = np.diag(within.diagonal() / n_rows + 1e-6)
        made_up_rows = towards_diagonal * cells_per_row + 0.1
        covariances = (within + made_up_rows * diagonal)[None] / (n_rows + made_up_rows)
        if self.form != "pooled":
            made_up_rows = towards_pooled * cells_per_row + 2 * n_varying
            class_rows = moments.weight[:, None, None]
            covariances = (scatters + made_up_rows * covariances) / (class_rows + made_up_rows)
        precisions = np.linalg.inv(covariances + 1e-9 * np.eye(n_varying))
        return replace(self, means=self._standard(moments.mean), precisions=precisions)

    def _standard(self, numbers: Floats) -> Floats:
        return (numbers - self.centre)[:, self.varying] / self.scale

    def _over_all_columns(self, scatter: Floats, unit: Floats) -> DenseScatter:
        """A scatter of the normal model, in the units of some moments."""
        in_units = DenseScatter(scatter).stretch(self.scale / unit[self.varying])
        matrix = np.zeros((len(unit), len(unit)))
        matrix[np.ix_(self.varying, self.varying)] = in_units.matrix
        return DenseScatter(matrix)
