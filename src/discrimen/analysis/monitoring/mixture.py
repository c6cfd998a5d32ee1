"""New rows as a mixture of the reference's classes, in other shares.

The shares are those that give the new rows' mean probabilities (black box shift estimation), which needs no
calibration. A *rank* is a row's bin under a measure whose bins are in order.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.optimize import nnls
from scipy.special import ndtr

from discrimen.analysis.shares import Z, wilson
from discrimen.errors import InputError
from discrimen.rows.arrays import Floats, Indices

_WORST_CONDITION = 1e8
_ROUNDING_VARIANCE = 1 / 12  # that rounding to a bin brings
_SUM_WEIGHT = 1e3  # of the equation that the shares sum to 1


@dataclass(frozen=True)
class ReferenceClasses:
    """The labelled reference rows, by class."""

    truth: Indices
    sizes: Floats  # (n_classes,)
    mean_probabilities: Floats  # (n_classes, n_classes) a row for each true class
    errors: Floats  # (n_rows, n_classes) how far each row alone would misjudge the shares
    to_ranks: Floats  # (n_classes, n_ranks) from mean probabilities to the mean ranks that they imply
    residuals: Floats  # (n_rows, n_ranks) each row's ranks, less those that its probabilities imply

    @classmethod
    def of(cls, truth: Indices, probabilities: Floats, ranks: Floats) -> Self:
        n_classes = probabilities.shape[1]
        sizes = np.bincount(truth, minlength=n_classes).astype(np.float64)
        if sizes.min() < 2:
            raise InputError("The reference needs two rows or more of every class.")
        mean_probabilities = np.array([probabilities[truth == k].mean(axis=0) for k in range(n_classes)])
        mean_ranks = np.array([ranks[truth == k].mean(axis=0) for k in range(n_classes)])
        if np.linalg.cond(mean_probabilities) > _WORST_CONDITION:
            raise InputError("The model's probabilities do not tell all the reference's classes apart.")

        to_shares = np.linalg.inv(mean_probabilities)
        errors = (probabilities - mean_probabilities[truth]) @ to_shares
        to_ranks = to_shares @ mean_ranks
        return cls(truth, sizes, mean_probabilities, errors, to_ranks, ranks - probabilities @ to_ranks)

    @property
    def shares(self) -> Floats:
        return self.sizes / self.sizes.sum()


@dataclass(frozen=True)
class Mixture:
    classes: ReferenceClasses
    mean_probabilities: Floats  # of the new rows
    n_rows: float

    @cached_property
    def shares(self) -> Floats:
        """None is under half a row's, as in `estimate_priors`."""
        n_classes = len(self.classes.sizes)
        equations = np.vstack([self.classes.mean_probabilities.T, np.full(n_classes, _SUM_WEIGHT)])
        found, _ = nnls(equations, np.append(self.mean_probabilities, _SUM_WEIGHT))
        least = min(0.5 / self.n_rows, 1 / n_classes)
        excess = (found - least).clip(0)
        return least + (1 - least * n_classes) * excess / max(excess.sum(), 1e-300)

    @cached_property
    def _variance_weights(self) -> Floats:
        """Each reference row's part in the variance from both samples. Two more rows per class keep it up."""
        sizes = self.classes.sizes
        shares = self.shares + 2 / self.n_rows
        of_classes = (shares / self.n_rows + shares**2 / sizes) / (sizes - 1)
        return of_classes[self.classes.truth]

    @cached_property
    def covariance(self) -> Floats:
        """Of the estimate about the shares that the new rows happen to have."""
        errors = self.classes.errors
        # No misjudged row of a small class may have been seen, so each has one more, as in Wilson's interval.
        unseen = self.shares**2 / self.classes.sizes**2
        return errors.T * self._variance_weights @ errors + np.eye(len(unseen)) * unseen.max()

    @property
    def interval(self) -> Floats:
        """(n_classes, 2) Wilson's for the new rows' sampling, widened by the error of the estimate."""
        of_sampling = wilson(self.shares, np.asarray(self.n_rows)) - self.shares[:, None]
        half_widths = np.sqrt(of_sampling**2 + Z**2 * self.covariance.diagonal()[:, None])
        return (self.shares[:, None] + half_widths * [-1, 1]).clip(0, 1)

    def expected(self, counts: Floats) -> tuple[Floats, Floats]:
        """Each event's expected share of the new rows, and the size of a sample that would be as precise.

        `counts` is (n_classes, n_events), of the reference's rows.
        """
        sizes = self.classes.sizes[:, None]
        rates = counts / sizes
        expected = self.shares @ rates

        # They are uncertain because each class's rates are, and because the shares are.
        smoothed = (counts + 0.5) / (sizes + 1)
        of_rates = self.shares**2 @ (smoothed * (1 - smoothed) / sizes)
        covariance = self.covariance / max(1, 4 * self.covariance.max())  # A share's variance is at most 1/4.
        deviations = rates - expected
        of_shares = (deviations * (covariance @ deviations)).sum(axis=0)

        mixed = self.shares @ smoothed
        return expected.clip(0, 1), mixed * (1 - mixed) / (of_rates + of_shares)

    def misfits(self, mean_ranks: Floats) -> tuple[Floats, Floats]:
        """How many standard deviations each mean rank lies from where the shares put it, and p-values.

        This finds a column that has moved and so dragged the estimate along, which hides it from `expected`.
        """
        classes = self.classes
        gaps = np.abs(mean_ranks - self.mean_probabilities @ classes.to_ranks)
        squares = classes.residuals**2 + _ROUNDING_VARIANCE
        deviations = np.sqrt((self.shares / classes.sizes)[classes.truth] @ squares)
        standard_errors = np.sqrt(self._variance_weights @ squares)
        return gaps / deviations, 2 * ndtr(-gaps / standard_errors)
