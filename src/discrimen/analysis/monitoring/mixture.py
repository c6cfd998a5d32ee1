"""New rows as a mixture of the reference's classes, in other shares.

The shares are those that give the new rows' mean probabilities (black box shift estimation), which needs no
calibration.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.optimize import nnls
from scipy.special import ndtr

from discrimen.analysis.shares import Z, wilson
from discrimen.data.arrays import Floats, Indices
from discrimen.errors import InputError

_WORST_CONDITION = 1e8
_SCATTER_FLOOR = 1 / 12  # the variance that rounding to a bin brings
_SUM_WEIGHT = 1e3  # of the equation that the shares sum to 1


@dataclass(frozen=True)
class Classes:
    """The reference rows by class."""

    truth: Indices
    sizes: Floats  # (n_classes,)
    mean_probabilities: Floats  # (n_classes, n_classes) a row for each true class
    unmixing: Floats  # its inverse
    errors: Floats  # (n_rows, n_classes) how far each row alone would misjudge the shares
    slopes: Floats  # (n_classes, n_ranks) the mean bin of each numeric column
    residuals: Floats  # (n_rows, n_ranks) each row's bins, less those of the shares that it suggests

    @classmethod
    def of(cls, truth: Indices, probabilities: Floats, ranks: Floats) -> Self:
        sizes = np.bincount(truth, minlength=probabilities.shape[1]).astype(np.float64)
        if sizes.min() < 2:
            raise InputError("The reference needs two rows or more of every class.")
        means, slopes = (
            np.array([values[truth == k].mean(axis=0) for k in range(len(sizes))])
            for values in (probabilities, ranks)
        )
        if np.linalg.cond(means) > _WORST_CONDITION:
            raise InputError("The model's probabilities do not tell all the reference's classes apart.")
        unmixing = np.linalg.inv(means)
        errors = (probabilities - means[truth]) @ unmixing
        return cls(truth, sizes, means, unmixing, errors, slopes, ranks - probabilities @ unmixing @ slopes)


@dataclass(frozen=True)
class Mixture:
    classes: Classes
    mean_probabilities: Floats  # of the new rows
    n_rows: float

    @cached_property
    def shares(self) -> Floats:
        """None is under half a row's, as in `estimate_priors`."""
        means = np.vstack([self.classes.mean_probabilities.T, np.full(len(self.classes.sizes), _SUM_WEIGHT)])
        found = nnls(means, np.append(self.mean_probabilities, _SUM_WEIGHT))[0]
        least = min(0.5 / self.n_rows, 1 / len(found))
        above = (found - least).clip(0)
        return least + (1 - least * len(found)) * above / max(above.sum(), 1e-300)

    @cached_property
    def _variance_weights(self) -> Floats:
        """Each reference row's part in the variance from both samples. Two more rows per class keep it up."""
        sizes, shares = self.classes.sizes, self.shares + 2 / self.n_rows
        return ((shares / self.n_rows + shares**2 / sizes) * sizes / (sizes - 1) / sizes)[self.classes.truth]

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
        own = wilson(self.shares, np.asarray(self.n_rows)) - self.shares[:, None]
        half_width = np.sqrt(own**2 + Z**2 * self.covariance.diagonal()[:, None])
        return (self.shares[:, None] + half_width * [-1, 1]).clip(0, 1)

    def expected(self, counts: Floats) -> tuple[Floats, Floats]:
        """From (n_classes, n_events) counts, the events' shares here, and as how many rows they count."""
        sizes = self.classes.sizes[:, None]
        rates, smoothed = counts / sizes, (counts + 0.5) / (sizes + 1)
        mixed, spread = self.shares @ smoothed, rates - self.shares @ rates
        covariance = self.covariance / max(1, 4 * self.covariance.max())  # A share's variance is at most 1/4.
        variance = self.shares**2 @ (smoothed * (1 - smoothed) / sizes) + (
            spread * (covariance @ spread)
        ).sum(axis=0)
        return (self.shares @ rates).clip(0, 1), mixed * (1 - mixed) / variance

    def misfits(self, mean_ranks: Floats) -> tuple[Floats, Floats]:
        """How many standard deviations each numeric column lies from where the shares put it, and p-values.

        This finds a column that has moved and so dragged the estimate along, which hides it from `expected`.
        """
        classes = self.classes
        gaps = np.abs(mean_ranks - self.mean_probabilities @ classes.unmixing @ classes.slopes)
        squares = classes.residuals**2 + _SCATTER_FLOOR
        scatter = (self.shares / classes.sizes)[classes.truth] @ squares
        return gaps / scatter**0.5, 2 * ndtr(-gaps / (self._variance_weights @ squares) ** 0.5)
