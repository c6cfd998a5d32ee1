"""The sampled rows as independent cases: how each is held out, and how much evidence each gives.

Copies of a row become one weighted row, which is held out whole. The exception is a table of counts, where a
row of weight 30 is 30 cases that happen to be equal.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from discrimen.auto import settings
from discrimen.bayes.posterior import log_softmax
from discrimen.rows.arrays import Floats, Indices, Mask
from discrimen.rows.copies import Copies, are_many_copies, cases_of, keys_by_content
from discrimen.rows.rows import Rows
from discrimen.rows.sample import Sample, SampleSize, keys_of, lowest_keys
from discrimen.rows.splits import N_FOLDS, Splits


class HeldOut(NamedTuple):
    """The cases on which a choice is judged."""

    positions: Indices  # ascending
    codes: Indices
    sampling_weights: Floats  # how many of the source's independent cases each stands for
    weights: Floats  # in the same proportions, but summing to the effective sample size
    log_priors: Floats

    def take(self, rows: Indices | Mask) -> "HeldOut":
        return HeldOut(
            self.positions[rows],
            self.codes[rows],
            self.sampling_weights[rows],
            self.weights[rows],
            self.log_priors,
        )

    def loss(self, log_likelihoods: Floats) -> float:
        """The summed log loss."""
        log_posteriors = log_softmax(log_likelihoods + self.log_priors)
        of_true_class = log_posteriors[np.arange(len(self.codes)), self.codes]
        return -float(self.weights @ of_true_class)

    @property
    def prior_loss(self) -> float:
        """The summed log loss of predicting the priors."""
        return -float(self.weights @ self.log_priors[self.codes])


class CaseFold(NamedTuple):
    """One fit, and the held-out cases that it judges.

    Independent cases make a single fold: all are fitted, and each in turn is taken out in closed form.
    """

    fitted: Mask  # (n_rows,)
    judged: Indices  # among the held-out cases
    removed: Floats  # the weight that each of those takes out of the fit; 0 if it was never in


class _FoldMasks(NamedTuple):
    fitted: Mask  # (n_rows,)
    may_be_judged: Mask


@dataclass(frozen=True)
class Cases:
    """Distinct rows in order of class, with weights that sum to about their number unless they are counts."""

    rows: Rows
    keys: NDArray[np.uint64]  # a random number for each row, which decides its fold and its samples
    class_weight: Floats  # of the whole source, in the units of these weights
    are_counts: bool
    splits: Splits
    # Multiplies the source's weights into these units. None if these rows stand in for the source.
    source_multiple: float | None
    # Rows with one id are one case to the promise of privacy: a group, or else a row with its near copies.
    case_ids: Indices
    groups_are_cases: bool

    @classmethod
    def of(cls, sample: Sample, class_weight: Floats) -> "Cases":
        """Merges the copies in a sample, and deals what is left to folds."""
        rows = sample.rows
        copies = Copies.of(rows)
        n_distinct = len(copies.first)

        # Equal rows stay apart where they may differ in their time, or are counts from different groups.
        if rows.time is not None or (copies.are_counts and rows.groups is not None):
            kept = np.arange(len(rows))
            weights = rows.frequencies
        else:
            kept = copies.first
            weights = copies.weights
        multiple = 1 / copies.common_factor if copies.are_counts else n_distinct / weights.sum()
        merged = replace(rows.take(kept), weights=weights * multiple)

        # Keys from the rows' contents make the fit blind to their order, but need every row, once.
        is_whole_source = len(rows) == sample.n_source_rows
        keys = keys_by_content(merged) if is_whole_source and len(kept) == n_distinct else sample.keys[kept]

        # The copies of a sampled row that lie outside the sample could not be held out with it.
        has_copies_outside = are_many_copies(copies.copy_of) and not copies.are_counts
        source_multiple = None
        if is_whole_source or has_copies_outside:
            class_weight = class_weight * (merged.frequencies.sum() / class_weight.sum())
        else:
            class_weight = class_weight * multiple
            source_multiple = multiple

        splits = Splits.of(merged, keys)
        groups_are_cases = (
            rows.groups is not None and len(rows.groups.compact().levels) >= settings.FEWEST_GROUPS
        )
        case_ids = _case_ids(merged, splits, groups_are_cases)
        return cls(
            merged, keys, class_weight, copies.are_counts, splits, source_multiple, case_ids, groups_are_cases
        )

    @property
    def codes(self) -> Indices:
        """(n_rows,) the class of each row."""
        return self.rows.labels.codes

    @cached_property
    def priors(self) -> Floats:
        return self.class_weight / self.class_weight.sum()

    @cached_property
    def case_weights(self) -> Floats:
        """(n_rows,) the weight of one case of each row: all of the row's, or 1 of its count."""
        return np.ones(len(self.rows)) if self.are_counts else self.rows.frequencies

    @cached_property
    def n_cases(self) -> Floats:
        """(n_rows,) how many cases each row's id surely stands for: 1, or more in a table of counts.

        A count may also be one person's weight. So it is divided by what all counts of its class share, and
        is never enough by itself for a name to be stored.
        """
        if not self.are_counts or self.groups_are_cases:
            return np.ones(len(self.rows))
        counts = np.maximum(self.rows.frequencies.round(), 1).astype(np.int64)
        class_factors = np.zeros(len(self.priors), np.int64)
        np.gcd.at(class_factors, self.codes, counts)
        return np.minimum(counts / class_factors[self.codes], settings.FEWEST_SHARING - 1)

    @property
    def uniform_draws(self) -> Floats:
        """One in (0, 1) for each row. They are independent of the low keys that choose the judged cases."""
        low_bits = self.keys & np.uint64(2**32 - 1)
        return (low_bits + 0.5) / 2**32

    # Other sets of rows.

    def with_numbers(self, numbers: Floats) -> "Cases":
        return replace(self, rows=replace(self.rows, numbers=numbers))

    def evenly(self, n_rows: int) -> Indices:
        """Ascending positions, with as equal a number from each class as the classes allow."""
        return np.sort(lowest_keys(self.keys, self.codes, SampleSize(evenly=n_rows)))

    def take(self, rows: Indices) -> "Cases":
        return replace(
            self,
            rows=self.rows.take(rows),
            keys=self.keys[rows],
            splits=self.splits.take(rows),
            case_ids=self.case_ids[rows],
        )

    def followed_by(self, rows: Rows, keys: NDArray[np.uint64], own_weight: float) -> "Cases":
        """With more rows of the source, in whose units these weigh `own_weight`. Folds are dealt anew."""
        multiple = self.rows.frequencies.sum() / own_weight
        all_rows = self.rows.followed_by(replace(rows, weights=rows.frequencies * multiple))
        all_keys = np.append(self.keys, keys)
        splits = Splits.of(all_rows, all_keys)
        case_ids = _case_ids(all_rows, splits, self.groups_are_cases)
        return replace(self, rows=all_rows, keys=all_keys, splits=splits, case_ids=case_ids)

    def spread(self, most_rows: int) -> tuple[Indices, "Cases"]:
        """Counts as several rows each, which may fall in different folds; and the row that each came from."""
        counts = self.rows.frequencies
        most_pieces = max(1, most_rows // len(counts))
        n_pieces = np.ceil(counts).clip(1, most_pieces).astype(np.intp)
        # Every row's first piece comes first, so the rows that were there keep their positions.
        has_piece = np.arange(n_pieces.max())[:, None] < n_pieces
        piece_numbers, origins = np.nonzero(has_piece)
        rows = replace(self.rows.take(origins), weights=(counts / n_pieces)[origins])
        keys = keys_of(self.keys[origins].view(np.intp) + piece_numbers)
        splits = Splits.deal(rows.labels.codes, keys, N_FOLDS)
        case_ids = _case_ids(rows, splits, self.groups_are_cases)
        return origins, replace(self, rows=rows, keys=keys, splits=splits, case_ids=case_ids)

    # Holding out.

    def sampling_weights(self, chosen: Indices | slice = slice(None)) -> Floats:
        """How much of the source's weight each chosen row stands for, so that each class keeps its own."""
        codes = self.codes[chosen]
        weights = self.rows.frequencies[chosen]
        return weights * self.class_weight[codes] / np.bincount(codes, weights)[codes]

    def held_out(self, n_rows: int) -> HeldOut:
        """Up to so many cases to judge by, drawn evenly from the classes and weighted back to the source."""
        n_classes = len(self.priors)
        n_rows = min(n_rows, max(settings.JUDGED_SCORES // n_classes, settings.FEWEST_JUDGED))
        # With a time, for instance, the earliest rows are in no test fold.
        may_be_judged = np.any([fold.may_be_judged for fold in self._fold_masks], axis=0)
        chosen = self.evenly(n_rows)
        chosen = chosen[may_be_judged[chosen]]
        # An even draw gives each class two rows, which may be too many in all.
        lowest = np.argsort(self.keys[chosen])[:n_rows]
        chosen = np.sort(chosen[lowest])

        sampling = self.sampling_weights(chosen) / self.design_effect
        if self.splits.time is not None:
            # The rows that can be judged have class shares of their own.
            judged_weights = self.sampling_weights()[may_be_judged]
            judged_class_weight = np.bincount(self.codes[may_be_judged], judged_weights, n_classes)
            sampling *= (judged_class_weight / self.class_weight)[self.codes[chosen]]

        # Kish's effective sample size is (Σw)² / Σw², where the sums run over cases and not rows.
        of_one_case = sampling * self.case_weights[chosen] / self.rows.frequencies[chosen]
        weights = sampling * sampling.sum() / max(sampling @ of_one_case, 1e-300)
        return HeldOut(chosen, self.codes[chosen], sampling, weights, np.log(self.priors))

    def folds(self, held: HeldOut) -> Iterator[CaseFold]:
        """The fits that it takes to judge some held-out cases."""
        for fitted, may_be_judged in self._fold_masks:
            judged = np.flatnonzero(may_be_judged[held.positions])
            if len(judged) or fitted.all():
                weight_in_fit = np.where(fitted, self.case_weights, 0.0)
                yield CaseFold(fitted, judged, weight_in_fit[held.positions[judged]])

    @cached_property
    def _fold_masks(self) -> list[_FoldMasks]:
        """For each fold, the rows to fit and those that may be judged. Every fit has every class."""
        if self.splits.is_independent:
            return [self._leave_one_out()]
        folds = []
        for training, test in self.splits:
            # A class that the training rows lack, as one that comes late may, is fitted whole and not judged.
            fitted = ~np.isin(self.codes, self.codes[training])
            may_be_judged = np.zeros(len(self.rows), bool)
            may_be_judged[test] = ~fitted[test]
            fitted[training] = True
            if may_be_judged.any():
                folds.append(_FoldMasks(fitted, may_be_judged))
        return folds or [self._leave_one_out()]

    def _leave_one_out(self) -> _FoldMasks:
        """All rows are fitted, and any may be judged that is not the only case of its class."""
        weight_of_own_class = np.bincount(self.codes, self.rows.frequencies)[self.codes]
        has_company = self.case_weights * (1 + 1e-9) < weight_of_own_class
        return _FoldMasks(np.ones(len(self.rows), bool), has_company)

    @cached_property
    def design_effect(self) -> float:
        """How many rows give the evidence of one independent case.

        It counts the pairs of rows in one unit that share a class, beyond those that would by chance.
        """
        units = self.splits.units
        if units is None:
            return 1.0
        n_rows = len(self.rows)
        unit_and_class = units * len(self.priors) + self.codes
        n_agreeing_pairs = (np.unique(unit_and_class, return_counts=True)[1] ** 2).sum()
        n_pairs = (np.bincount(units) ** 2).sum()
        chance = (np.bincount(self.codes) ** 2).sum() / n_rows**2
        excess = float(n_agreeing_pairs - chance * n_pairs)
        return max(1.0, excess / (n_rows * (1 - chance)))

    # Counting. `codes` sort the rows into kinds, and a row with a negative one is of no kind.

    def count_cases(self, codes: Indices, n_codes: int) -> Floats:
        """(n_codes,) how many different cases have each code."""
        known = np.flatnonzero(codes >= 0)
        case_and_code = self.case_ids[known] * n_codes + codes[known]
        once_each = known[np.unique(case_and_code, return_index=True)[1]]
        return np.bincount(codes[once_each], self.n_cases[once_each], n_codes).astype(np.float64)

    def count_among(self, rows: Mask) -> float:
        """How many different cases some rows are."""
        return float(self.count_cases(np.where(rows, 0, -1), 1)[0])

    def counts(self, codes: Indices, n_codes: int, fitted: Mask | bool = True) -> Floats:
        """(n_classes, n_codes) the weight of the fitted rows with each code."""
        n_classes = len(self.priors)
        known = (codes >= 0) & fitted
        class_and_code = self.codes[known] * n_codes + codes[known]
        counts = np.bincount(class_and_code, self.rows.frequencies[known], n_classes * n_codes)
        return counts.astype(np.float64).reshape(n_classes, n_codes)

    def association(self, codes: Indices, n_codes: int) -> float:
        """The log likelihood that some codes should gain on new rows."""
        return akaike_gain(self.counts(codes, n_codes) / self.design_effect)


def akaike_gain(counts: Floats) -> float:
    """A contingency table's log likelihood ratio against independence, less its degrees of freedom."""
    seen = counts > 0
    margins = np.outer(counts.sum(axis=1), counts.sum(axis=0))
    gain = counts[seen] @ np.log(counts[seen] * counts.sum() / margins[seen])
    n_rows = int(seen.any(axis=1).sum())
    n_columns = int(seen.any(axis=0).sum())
    return float(gain - max(n_rows - 1, 0) * max(n_columns - 1, 0))


def _case_ids(rows: Rows, splits: Splits, groups_are_cases: bool) -> Indices:
    if rows.groups is not None:
        return rows.groups.codes if groups_are_cases else cases_of(rows)
    # Without groups, the units that are held out together are just the copies.
    return np.arange(len(rows)) if splits.units is None else splits.units
