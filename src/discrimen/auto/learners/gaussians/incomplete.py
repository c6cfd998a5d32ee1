"""Moments of rows with gaps, by expectation-maximisation (EM) under normal classes."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from discrimen.data.arrays import Floats, Indices, Labels, Mask
from discrimen.data.limits import check_memory
from discrimen.data.rows import Rows
from discrimen.gaussian.covariance.moments import Form, Moments
from discrimen.gaussian.covariance.scatter import DenseScatter, total
from discrimen.kernels.threads import row_blocks

_MOST_STEPS = 10
_BLOCK_CELLS = 1 << 20


@dataclass(frozen=True)
class Imputer:
    """What gaps are expected to hold. Without `precisions`, that is each column's mean whatever the class."""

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
        # Leave-one-out cannot undo what a row put into others' gaps, so overfitting here leaks labels.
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
        standard: Floats = (numbers - self.centre)[:, self.varying] / self.scale
        return standard

    def fill_plainly(self, numbers: Floats) -> Floats:
        return np.where(np.isnan(numbers), self.centre, numbers)

    def moments(self, rows: Rows) -> Moments:
        """The E step: moments with each gap at its conditional mean, plus the conditional covariances."""
        if rows.weights is not None:
            rows = rows.take(rows.weights > 0)
        filled, labels = self.fill_plainly(rows.numbers), rows.labels.compact()
        if self.means is None or self.precisions is None or not len(rows):
            return Moments.of(replace(rows, numbers=filled), self.form)
        gappy = np.flatnonzero(np.isnan(rows.numbers).any(axis=1))
        classes = np.searchsorted(self.classes, labels.levels)[labels.codes[gappy]]
        which = classes if len(self.precisions) > 1 else np.zeros_like(classes)
        residuals = self._standard(rows.numbers[gappy]) - self.means[classes]
        missing, p = np.isnan(residuals), len(self.varying)
        doubts = np.zeros((1 if self.form == "pooled" else len(labels.levels), p, p))
        doubt_of = np.minimum(labels.codes[gappy], len(doubts) - 1)
        pulls = by_matrix(np.nan_to_num(residuals), self.precisions, which)
        for block in gap_blocks(missing, self.precisions, which):
            residuals[block.cells] = block.fill(pulls)
            weighted = block.covariances * rows.frequencies[gappy[block.rows], None, None]
            np.add.at(doubts.ravel(), block.pairs(doubt_of[block.rows], p).ravel(), weighted.ravel())
        at, columns = missing.nonzero()
        expected = self.scale[columns] * (self.means[classes[at], columns] + residuals[missing])
        filled[gappy[at], self.varying[columns]] += expected
        moments = Moments.of(replace(rows, numbers=filled), self.form)
        widened = (self._widen(doubt, moments.unit) for doubt in doubts)
        return replace(moments, scatters=tuple(map(total, zip(moments.scatters, widened, strict=True))))

    def _widen(self, doubt: Floats, unit: Floats) -> DenseScatter:
        matrix = np.zeros((len(unit), len(unit)))
        matrix[np.ix_(self.varying, self.varying)] = (
            DenseScatter(doubt).stretch(self.scale / unit[self.varying]).matrix
        )
        return DenseScatter(matrix)


class GapBlock(NamedTuple):
    """Rows with equally many gaps, and the law of what is missing from each, given the rest."""

    rows: Indices  # (n_rows,)
    columns: Indices  # (n_rows, n_gaps)
    covariances: Floats  # (n_rows, n_gaps, n_gaps)

    @property
    def cells(self) -> tuple[Indices, Indices]:
        return self.rows[:, None], self.columns

    def fill(self, pulls: Floats) -> Floats:
        """The conditional means, from the precision times each row with zeros in its gaps."""
        means: Floats = -np.einsum("nij,nj->ni", self.covariances, pulls[self.cells])
        return means

    def pairs(self, matrices: Indices, p: int) -> Indices:
        """Where each row's block lies in a flattened stack of p × p matrices."""
        return (matrices[:, None, None] * p + self.columns[:, :, None]) * p + self.columns[:, None, :]


def gap_blocks(missing: Mask, precisions: Floats, which: Indices) -> Iterator[GapBlock]:
    """Row i is normal with the precision ``precisions[which[i]]``. Each pattern of gaps is solved once."""
    counts, p = missing.sum(axis=1), missing.shape[1]
    multiples: Indices = np.random.default_rng(0).integers(2**62, size=int(p))
    for count in np.unique(counts[counts > 0]).tolist():
        alike = np.flatnonzero(counts == count)
        for part in row_blocks(len(alike), max(1, _BLOCK_CELLS // count**2)):
            rows = alike[part]
            block = GapBlock(rows, missing[rows].nonzero()[1].reshape(-1, count), np.empty(0))
            if count == 1:
                yield block._replace(covariances=1 / precisions.ravel()[block.pairs(which[rows], p)])
                continue
            signatures: Indices = multiples[block.columns].sum(axis=1) + which[rows]
            _, first, pattern = np.unique(signatures, return_index=True, return_inverse=True)
            pairs = block._replace(columns=block.columns[first]).pairs(which[rows[first]], p)
            yield block._replace(covariances=np.linalg.inv(precisions.ravel()[pairs])[pattern])


def by_matrix(vectors: Floats, matrices: Floats, which: Indices) -> Floats:
    """Row i times ``matrices[which[i]]``."""
    products = np.empty_like(vectors)
    for k in np.unique(which):
        products[which == k] = vectors[which == k] @ matrices[k]
    return products
