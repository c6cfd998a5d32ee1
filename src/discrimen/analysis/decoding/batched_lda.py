"""`LinearDiscriminantAnalysis` for a block of slices at once, with the slices on the last axis of each array.

Small problems are solved side by side in a kernel. One that is large, or needs a judgement of rank, goes to
the ordinary fit.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from discrimen.gaussian.covariance.from_rows import ledoit_wolf_amount
from discrimen.gaussian.covariance.options import CovarianceOptions
from discrimen.gaussian.fitting.gaussian_fit import fit_gaussian
from discrimen.kernels.slices import ClassSums, SliceStack
from discrimen.rows.arrays import EPSILON, Floats, Indices, Mask
from discrimen.rows.coded import Coded
from discrimen.rows.rows import Rows
from discrimen.table.schema import Schema

# Past this many features, the ordinary fit's factors are the faster.
_MOST_FEATURES = 512
# The threads' stacks may take as much memory as the input does, or this much if that is more.
_LEAST_BYTES = 2**26
# The kernel's answer stands where the other features leave this share of each one's variance unexplained,
# and so few digits are lost.
_LEAST_TOLERANCE = 1e-5
# Ledoit and Wolf's amount is about 0 for a class of two rows, and the ordinary fit has a rule for that.
_LEAST_AMOUNT = 1e-6
# Outside this range of sizes, fourth powers may overflow or vanish.
_SMALLEST = 1e-60
_LARGEST = 1e60


class LinearScores(NamedTuple):
    """For each slice, g_k(x) = w_k·(x − c) + offset_k, as in `gaussian.density.linear`, with the priors.

    There is a score for each class, or with two classes only the log odds of the second.
    """

    centres: Floats  # (n_features, n_slices)
    weights: Floats  # (n_scores, n_features, n_slices)
    offsets: Floats  # (n_scores, n_slices)

    @property
    def intercepts(self) -> Floats:
        """(n_scores, n_slices) the scores at x = 0."""
        return self.offsets - (self.weights * self.centres).sum(axis=1)

    def of_rows(self, numbers: Floats) -> Floats:
        """(n_scores, n_slices, n_rows) from (n_rows, n_features, n_slices)."""
        scores = np.einsum("ijs,kjs->kis", numbers - self.centres, self.weights)
        return scores.mT + self.offsets[:, :, None]


def affordable_stacks(numbers: NDArray[Any]) -> int:
    """How many blocks of these (n_rows, n_features, n_slices) may be in the kernel at once. It can be 0."""
    n_rows, n_features, _ = numbers.shape
    if n_features > _MOST_FEATURES:
        return 0
    return max(numbers.nbytes, _LEAST_BYTES) // SliceStack.bytes_for(n_rows, n_features)


class SliceFitter:
    """Fits any rows of one block of slices. Side by side, a block has at most `slices_at_once`."""

    def __init__(
        self, numbers: NDArray[Any], codes: Indices, options: CovarianceOptions, *, side_by_side: bool
    ) -> None:
        """From (n_rows, n_features, n_slices), and each row's class."""
        self._given = numbers
        self._codes = codes
        self._options = options
        self._stack = SliceStack(numbers) if side_by_side else None
        self.numbers: Floats  # the same as float64, and close together in memory
        if self._stack is None:
            self.numbers = np.ascontiguousarray(numbers, np.float64)
        else:
            self.numbers = self._stack.numbers[:, :, : numbers.shape[2]]

    def fit(self, rows: Indices) -> LinearScores:
        """Every class must be among the rows."""
        _, n_features, n_slices = self.numbers.shape
        codes = self._codes[rows]
        sizes = np.bincount(codes)
        if self._stack is None:
            centres = np.empty((n_features, n_slices))
            weights = np.empty((len(sizes), n_features, n_slices))
            offsets = np.empty((len(sizes), n_slices))
            is_done = np.zeros(n_slices, bool)
        else:
            members = [rows[codes == k] for k in range(len(sizes))]
            with np.errstate(all="ignore"):  # A slice that overflows is not done.
                padded = self._fit_side_by_side(self._stack, members)
            centres, weights, offsets, is_done = (each[..., :n_slices] for each in padded)
        for at in np.flatnonzero(~is_done):
            alone = _fit_alone(self._given[rows, :, at], codes, self._options)
            centres[:, at], weights[:, :, at], offsets[:, at] = alone

        offsets = offsets + np.log(sizes / len(rows))[:, None]
        if len(sizes) == 2:
            return LinearScores(centres, weights[1:] - weights[:1], offsets[1:] - offsets[:1])
        return LinearScores(centres, weights, offsets)

    def patterns(self) -> Floats:
        """(n_scores, n_features, n_slices) Haufe's cov(x, s) / var(s), for each score s of a fit to all rows.

        Past two classes, s is a class's score less the mean of all.
        """
        filters = self.fit(np.arange(len(self.numbers))).weights
        if len(filters) > 1:
            filters = filters - filters.mean(axis=0)
        scores = np.einsum("ijs,kjs->kis", self.numbers, filters)
        scores -= scores.mean(axis=1, keepdims=True)
        squares = (scores**2).sum(axis=1, keepdims=True)
        products: Floats = np.einsum("ijs,kis->kjs", self.numbers, scores)
        return products / np.where(squares > 0, squares, 1)

    def _fit_side_by_side(self, stack: SliceStack, members: list[Indices]) -> tuple[NDArray[Any], ...]:
        """The centres, weights and offsets without priors, and the slices for which they hold."""
        n_rows = sum(map(len, members))
        means = np.empty((len(members), *stack.numbers.shape[1:]))
        squares = np.zeros(means.shape[1:])  # the diagonal of the shrunken scatter
        ridge = np.zeros(means.shape[1:])  # the part of it that shrinking has added
        for k, rows in enumerate(members):
            sums = stack.summarise(rows)
            amounts, targets = self._shrinkage(sums, len(rows))
            stack.pool(1 - amounts, is_first=k == 0)
            means[k] = sums.mean
            squares += (1 - amounts) * sums.squares
            ridge += amounts * targets
        squares += ridge
        stack.factor(ridge)

        centres = np.sort(means, axis=0)[len(means) // 2]  # a median, which no far class moves
        steps = means - centres
        weights = n_rows * stack.solve(steps)
        offsets = -0.5 * (weights * steps).sum(axis=1)
        is_done = self._is_well_conditioned(stack, np.abs(means).max(axis=0), squares, ridge, n_rows)
        return centres, weights, offsets, is_done

    def _shrinkage(self, sums: ClassSums, n_rows: int) -> tuple[Floats, Floats]:
        """How far to shrink one class's scatter in each slice, and towards which diagonal."""
        n_features, width = sums.squares.shape
        if self._options.shrinkage != "auto":
            return np.full(width, self._options.fixed_shrinkage), sums.squares.mean(axis=0)
        varies = sums.squares > 0
        level = varies.sum(axis=0) / n_features
        amounts = ledoit_wolf_amount(level, sums.squared_norm, sums.fourth_powers, n_rows, n_features)
        if n_features > 1:
            amounts[amounts < _LEAST_AMOUNT] = np.nan  # which leaves the slice to the ordinary fit
        # A feature that is constant in a class keeps the data's units there, as in the ordinary fit.
        return amounts, level * np.where(varies, sums.squares, n_rows)

    def _is_well_conditioned(
        self, stack: SliceStack, sizes: Floats, squares: Floats, ridge: Floats, n_rows: int
    ) -> Mask:
        """The slices in which each feature has a spread of its own, clear of the others' and of rounding."""
        is_in_range = (squares > _SMALLEST**2) & (squares < _LARGEST**2)
        is_in_range &= (sizes == 0) | ((sizes > _SMALLEST) & (sizes < _LARGEST))
        rounding = np.finfo(self._given.dtype).eps if self._given.dtype.kind == "f" else EPSILON
        noise = n_rows * len(sizes) * (max(float(rounding), EPSILON) * sizes) ** 2
        needed = np.maximum(_LEAST_TOLERANCE * squares, 100 * noise)

        # What the others leave unexplained is at least the ridge, which usually settles it.
        is_clear = ridge > needed
        if (is_in_range & ~is_clear).any():
            is_clear = 1 / stack.inverse_diagonal() > needed
        is_well_conditioned: Mask = (is_in_range & is_clear).all(axis=0)
        return is_well_conditioned


def _fit_alone(numbers: NDArray[Any], codes: Indices, options: CovarianceOptions) -> tuple[Floats, ...]:
    """One slice's centre, weights and offsets, without priors."""
    n_classes = codes.max() + 1
    n_features = numbers.shape[1]
    if (numbers == numbers[0]).all():  # A slice in which nothing varies is no evidence.
        return numbers[0], np.zeros((n_classes, n_features)), np.zeros(n_classes)
    rows = Rows(numbers, Coded(np.arange(n_classes), codes))
    features = replace(Schema.unnamed(n_features), has_declared_classes=True)
    form = fit_gaussian(rows, options, features, hold_out=False).densities.linear
    return form.centre, form.weights, form.offsets
