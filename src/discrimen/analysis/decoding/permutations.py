"""A permutation test of every slice, corrected over slices by the largest statistic.

The statistic is the correlation between the classes and their held-out predictions by ridge regression.
With two classes that regression has the direction of a shrunken LDA. Its predictions are H·y for a matrix H
that does not depend on the labels, so one product tries many permutations.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import helmert
from scipy.special import gammaln

from discrimen.analysis.decoding.trials import TrainTest, Trials
from discrimen.gaussian.covariance.from_rows import ledoit_wolf_amount
from discrimen.rows.arrays import Floats, Indices
from discrimen.rows.sample import keys_of
from discrimen.rows.splits import N_FOLDS, Splits

# Statistics this close are equal but for rounding, as those of a labelling and its mirror image are.
_TIED = 1e-9
_LEAST_SHRINKAGE = 1e-6  # which keeps a singular matrix solvable
# Permutations keep to the given folds if that leaves them this share of their freedom, as a logarithm.
_ENOUGH_FREEDOM = 0.75


@dataclass(frozen=True)
class Relabelling:
    """The exchanges of labels that change nothing if the rows say nothing of them.

    A group of one class changes class as a whole, with other such groups. In any other group, rows exchange
    classes among themselves. A row and its copies stay together.
    """

    unit_of_row: Indices  # (n_rows,) a unit is the rows that change class together
    classes: Indices  # (n_units,) as observed
    pools: Indices  # (n_units,) units exchange classes within their pool.

    @classmethod
    def of(cls, trials: Trials) -> Self:
        codes = trials.codes
        groups = trials.copies if trials.groups is None else trials.groups.codes
        in_mixed_group = np.isin(groups, groups[codes != _one_of_each(codes, groups)[groups]])
        pools = np.where(in_mixed_group, groups, -1)
        within_pool = np.where(in_mixed_group, trials.copies, groups)
        units, unit_of_row = np.unique(
            np.column_stack([pools, within_pool, codes]), axis=0, return_inverse=True
        )
        return cls(unit_of_row.ravel(), units[:, 2], units[:, 0])

    def within(self, folds: Sequence[TrainTest]) -> "Relabelling":
        """Only the exchanges between units that have the same part in every fold."""
        # A unit's signature sums a distinct key for each side of each fold that it has rows on.
        signatures = np.zeros(len(self.pools), np.uint64)
        sides = [rows for fold in folds for rows in fold]
        for rows, key in zip(sides, keys_of(np.arange(len(sides))), strict=True):
            signatures[np.unique(self.unit_of_row[rows])] += key
        _, pools = np.unique(keys_of(self.pools) ^ signatures, return_inverse=True)
        return replace(self, pools=pools)

    @property
    def log_count(self) -> float:
        """The logarithm of the number of different labellings."""
        _, pool_sizes = np.unique(self.pools, return_counts=True)
        _, class_sizes = np.unique([self.pools, self.classes], axis=1, return_counts=True)
        return float(gammaln(pool_sizes + 1).sum() - gammaln(class_sizes + 1).sum())

    def draw(self, n_permutations: int, rng: np.random.Generator) -> Indices:
        """(n_permutations, n_rows) the rows' classes."""
        # Sorting by pool plus a random fraction shuffles each pool.
        order = np.argsort(self.pools + rng.random((n_permutations, len(self.pools))), axis=1)
        place_of_unit = np.argsort(np.argsort(self.pools))
        return self.classes[order][:, place_of_unit[self.unit_of_row]]


def _one_of_each(codes: Indices, groups: Indices) -> Indices:
    """(n_groups,) the class of some row of each group."""
    found = np.empty(groups.max() + 1, np.intp)
    found[groups] = codes
    return found


def exact_design(
    trials: Trials, folds: Sequence[TrainTest], keys: NDArray[np.uint64]
) -> tuple[Relabelling, Sequence[TrainTest]]:
    """Permutations, and folds in which the true labels are no more at home than any of them.

    Folds are often balanced for the true labels, or follow their order. So labels stay within their fold.
    Where that leaves too few permutations, as when each row is a fold, the test deals folds at random.
    """
    free = Relabelling.of(trials)
    restricted = free.within(folds)
    if restricted.log_count >= _ENOUGH_FREEDOM * free.log_count:
        return restricted, folds
    one_class = np.zeros_like(trials.codes)
    return free, [TrainTest(*fold) for fold in Splits.deal(one_class, keys, N_FOLDS, free.unit_of_row)]


def class_contrasts(labellings: Indices, n_classes: int) -> Floats:
    """(n_rows, n_labellings, n_classes − 1) centred codes for the classes, in which none is special."""
    contrasts: Floats = helmert(n_classes).T[labellings.T]
    return contrasts - contrasts.mean(axis=0)


def correlations(numbers: NDArray[Any], folds: Sequence[TrainTest], contrasts: Floats) -> Floats:
    """(n_slices, n_labellings) the statistic, from (n_rows, n_features, n_slices)."""
    numbers = np.ascontiguousarray(numbers.transpose(2, 0, 1), np.float64)
    n_rows, n_labellings, n_contrasts = contrasts.shape
    targets = contrasts.reshape(n_rows, -1)
    products = np.zeros((len(numbers), targets.shape[1]))
    predicted_squares = np.zeros_like(products)
    target_squares = np.zeros(targets.shape[1])
    for fold in folds:
        known = targets[fold.train]
        held_out = targets[fold.test]
        target_squares += np.einsum("ij,ij->j", held_out, held_out)
        for at, factors in enumerate(zip(*_hat_factors(numbers, fold), strict=True)):
            predicted = np.linalg.multi_dot([*factors, known])
            products[at] += np.einsum("ij,ij->j", predicted, held_out)
            predicted_squares[at] += np.einsum("ij,ij->j", predicted, predicted)

    def over_contrasts(sums: Floats) -> Floats:
        return sums.reshape(-1, n_labellings, n_contrasts).sum(axis=2)

    norms = np.sqrt(over_contrasts(predicted_squares) * over_contrasts(target_squares))
    return over_contrasts(products) / np.where(norms > 0, norms, 1)


def _hat_factors(numbers: Floats, fold: TrainTest) -> list[Floats]:
    """Matrices for each slice, whose product takes the training rows' targets to the test rows' predictions.

    The features are standardised, and their correlations shrunk by Ledoit and Wolf's amount. There is no
    intercept, since a fold's mean target leans against the rows held out of it.
    """
    # Going by way of one row makes a constant feature exactly 0.
    first = numbers[:, fold.train[:1]]
    train = numbers[:, fold.train] - first
    shift = train.mean(axis=1, keepdims=True)
    train -= shift
    _, n_train, n_features = train.shape
    lengths = np.sqrt(np.einsum("sij,sij->sj", train, train))[:, None]
    scales = 1 / np.where(lengths > 0, lengths, np.inf)
    train *= scales
    test = (numbers[:, fold.test] - first - shift) * scales

    # ZᵀZ and ZZᵀ have the same norm and give the same predictions, so take the smaller.
    is_wide = n_features > n_train
    gram = train @ train.mT if is_wide else train.mT @ train
    level = (lengths > 0).mean(axis=(1, 2))
    squared_norm = np.einsum("sij,sij->s", gram, gram)
    fourth_powers = ((n_train * np.vecdot(train, train)) ** 2).sum(axis=1)
    amounts = ledoit_wolf_amount(level, squared_norm, fourth_powers, n_train, n_features)
    amounts = np.maximum(amounts, _LEAST_SHRINKAGE)[:, None, None]
    gram = (1 - amounts) * gram + amounts * np.eye(gram.shape[1])

    if is_wide:
        return [np.linalg.solve(gram, train @ test.mT).mT]
    return [np.linalg.solve(gram, test.mT).mT, train.mT]


def corrected_p_values(observed: Floats, largest: Floats) -> Floats:
    """For each observed statistic, the share of labellings whose largest over slices reaches it.

    The observed labelling counts as one, so the smallest p-value is 1 / (1 + permutations).
    """
    n_below = np.searchsorted(np.sort(largest), observed - _TIED)
    return (1 + len(largest) - n_below) / (1 + len(largest))
