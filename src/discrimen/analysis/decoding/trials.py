"""Labelled rows of features × slices: checking them, and dealing them to folds."""

from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from discrimen.errors import InputError, RowError, counted, listing
from discrimen.gaussian.fitting.gaussian_fit import class_priors
from discrimen.kernels.threads import row_blocks
from discrimen.rows.arrays import Indices, Labels, as_real
from discrimen.rows.coded import Coded, encode
from discrimen.rows.copies import fingerprints
from discrimen.rows.labels import read_labels
from discrimen.rows.rows import read_groups
from discrimen.rows.sample import keys_of
from discrimen.rows.splits import Splits

_CHECKED_CELLS = 2**17  # at a time


class TrainTest(NamedTuple):
    """The positions of one fold's rows."""

    train: Indices
    test: Indices


@dataclass(frozen=True)
class Trials:
    numbers: NDArray[Any]  # (n_rows, n_features, n_slices) as they were given, and all finite
    classes: Labels
    codes: Indices  # (n_rows,) positions in `classes`
    groups: Coded | None
    copies: Indices  # (n_rows,) a number that each row shares with its exact copies

    @classmethod
    def of(cls, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None) -> Self:
        numbers = as_real(X, "X")
        if numbers.ndim != 3 or not numbers.size:
            raise InputError(
                f"X has shape {numbers.shape}. Give rows × features × slices, as epochs.get_data() does; "
                "for a single slice, use X[:, :, None]."
            )
        classes, codes = read_labels(y)
        if len(codes) != len(numbers):
            raise InputError(
                f"X has {len(numbers):,} rows and y has {len(codes):,} labels. Give one label for each row, "
                "with the rows on the first axis of X."
            )
        class_priors(classes, np.bincount(codes).astype(np.float64), None)  # Refuses a single class.
        _check_finite(numbers)
        return cls(numbers, classes, codes, read_groups(groups, len(numbers)), _copies(numbers))

    @property
    def n_slices(self) -> int:
        return int(self.numbers.shape[2])

    def _split(self, cv: Any, keys: NDArray[np.uint64]) -> list[TrainTest]:
        """The folds that `cv` makes. `keys` shuffle a number of folds."""
        if isinstance(cv, Integral):
            units = self.copies if self.groups is None else self.groups.codes
            return [TrainTest(*fold) for fold in Splits.deal(self.codes, keys, int(cv), units)]
        if hasattr(cv, "split"):
            groups = None if self.groups is None else self.groups.levels[self.groups.codes]
            try:
                cv = list(cv.split(self.numbers, self.classes[self.codes], groups))
            except ValueError as error:
                raise InputError(f"cv cannot split these rows: {error}") from None
        rows = np.arange(len(self.codes))
        try:
            return [TrainTest(rows[train], rows[test]) for train, test in cv]
        except (IndexError, TypeError, ValueError):
            raise InputError(f"cv must give pairs of positions among the {len(rows):,} rows.") from None

    def checked_folds(self, cv: Any, keys: NDArray[np.uint64]) -> list[TrainTest]:
        """Folds that can each be fitted, and that between them hold out every class."""
        if isinstance(cv, Integral):
            self._check_class_sizes(int(cv))
        folds = [fold for fold in self._split(cv, keys) if len(fold.test)]
        held_out = np.concatenate([self.codes[:0], *(fold.test for fold in folds)])
        if never := self._lacking(held_out):
            raise InputError(
                f"No fold holds out a row of class {never}. Each class needs different rows, in two or more "
                "groups if groups are given. Add such rows, leave the class out, or give other folds as cv."
            )
        for number, (train, test) in enumerate(folds):
            if lacking := self._lacking(train):
                raise InputError(
                    f"Fold {number} of cv has no row of class {lacking} to fit. Give cv as a number, or "
                    "folds that keep every class in training, or leave the class out."
                )
            if len(train) == len(self.classes):
                raise InputError(
                    f"Fold {number} of cv has one row of each class to fit, which leaves no spread to "
                    "estimate. Add rows, or use more folds."
                )
            if np.isin(test, train).any():
                raise InputError(
                    f"Fold {number} of cv tests rows that it also fits. Give folds without that."
                )
        return folds

    def _check_class_sizes(self, n_folds: int) -> None:
        sizes = np.bincount(self.codes)
        smallest = int(sizes.min())
        if smallest < n_folds:
            remedy = f"Use cv={smallest}, or leave" if smallest > 1 else "Add rows, or leave"
            raise InputError(
                f"Class {listing([self.classes[sizes.argmin()]])} has {counted(smallest, 'row')}, too few "
                f"for {n_folds} folds. {remedy} the class out."
            )

    def _lacking(self, rows: Indices) -> str:
        """The classes that none of these rows has, listed."""
        sizes = np.bincount(self.codes[rows], minlength=len(self.classes))
        return listing(self.classes[sizes == 0])


def read_cv(cv: Any) -> Any:
    """A number of folds, a splitter, or a list of pairs of positions."""
    if isinstance(cv, Integral):
        if int(cv) >= 2:
            return cv
    elif not isinstance(cv, str):
        if hasattr(cv, "split"):
            return cv
        if isinstance(cv, Iterable):
            return list(cv)
    raise InputError(f"cv is {cv!r}. Give a number of folds from 2 up, or a scikit-learn splitter.")


def _check_finite(numbers: NDArray[Any]) -> None:
    for block in row_blocks(len(numbers), max(1, _CHECKED_CELLS // numbers[0].size)):
        is_finite = np.isfinite(numbers[block])
        if not is_finite.all():
            row, feature, at = np.argwhere(~is_finite)[0].tolist()
            row += block.start
            what = "NaN" if np.isnan(numbers[row, feature, at]) else "infinity"
            raise RowError(
                row,
                f"has {what} in feature {feature} of slice {at}. Interpolate it, or leave that row or "
                "feature out.",
            )


def _copies(numbers: NDArray[Any]) -> Indices:
    """Rows are compared a slice at a time, and the first slice usually tells them all apart."""
    prints = np.zeros(len(numbers), np.uint64)
    tied = np.arange(len(numbers))
    for at in range(numbers.shape[2]):
        prints[tied] = keys_of(prints[tied].view(np.intp)) + fingerprints(numbers[tied, :, at], ())
        _, pattern, n_sharing = np.unique(prints[tied], return_inverse=True, return_counts=True)
        tied = tied[n_sharing[pattern] > 1]
        if not len(tied):
            return np.arange(len(numbers))
    return encode(prints).codes
