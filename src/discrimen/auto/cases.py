"""The sampled rows as independent cases: how each is held out, and what each is worth.

Copies of a row become one weighted row, which is held out whole, unless the table is one of counts.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from discrimen.auto import settings
from discrimen.bayes.posterior import log_softmax
from discrimen.data.arrays import Floats, Indices, Mask
from discrimen.data.copies import Copies, keys_by_content
from discrimen.data.rows import Rows
from discrimen.data.sample import Sample, SampleSize, keys_of, lowest_keys
from discrimen.data.splits import N_FOLDS, Splits


class HeldOut(NamedTuple):
    """The cases on which a choice is judged."""

    positions: Indices  # ascending
    codes: Indices
    sampling_weights: Floats  # how many of the source's independent cases each stands for
    weights: Floats  # in the same proportions, but summing to the number of cases that these are worth
    log_priors: Floats

    def take(self, rows: Indices | Mask) -> "HeldOut":
        positions, codes, sampling_weights, weights, log_priors = self
        return HeldOut(positions[rows], codes[rows], sampling_weights[rows], weights[rows], log_priors)

    def loss(self, log_likelihoods: Floats) -> float:
        """The summed log loss."""
        logs = log_softmax(log_likelihoods + self.log_priors)
        return -float(self.weights @ logs[np.arange(len(logs)), self.codes])

    @property
    def prior_loss(self) -> float:
        return -float(self.weights @ self.log_priors[self.codes])


class CaseFold(NamedTuple):
    """One fit, and the held-out cases that it judges.

    Independent cases make a single fold: all are fitted, and each in turn is taken out in closed form.
    """

    fitted: Mask  # (n_cases,)
    judged: Indices  # among the held-out cases
    removed: Floats  # the weight that each of those takes out of the fit; 0 if it was never in


@dataclass(frozen=True)
class Cases:
    """Distinct rows in order of class, with weights that sum to about their number unless they are counts."""

    rows: Rows
    keys: NDArray[np.uint64]
    class_weight: Floats  # of the whole source, in the units of these weights
    are_counts: bool
    splits: Splits
    # Multiplies the source's weights into these units. None if these rows stand in for the source.
    source_multiple: float | None

    @classmethod
    def of(cls, sample: Sample, class_weight: Floats) -> "Cases":
        rows, copies = sample.rows, Copies.of(sample.rows)
        first, weights, are_counts = copies.first, copies.weights, copies.are_counts
        if rows.time is not None or (are_counts and rows.groups is not None):  # Equal rows may differ there.
            first, weights = np.arange(len(rows)), rows.frequencies
        multiple = len(copies.first) / weights.sum()
        if are_counts:
            multiple = 1 / copies.common_factor
        distinct = replace(rows.take(first), weights=weights * multiple)
        is_whole = len(rows) == sample.n_source_rows
        keys = (
            keys_by_content(distinct) if is_whole and len(first) == len(copies.first) else sample.keys[first]
        )
        splits = Splits.of(distinct, keys)
        # The copies of a sampled row that lie outside the sample could not be held out with it.
        if is_whole or (len(copies.first) < 0.95 * len(rows) and not are_counts):
            own_weight = class_weight * (distinct.frequencies.sum() / class_weight.sum())
            return cls(distinct, keys, own_weight, are_counts, splits, None)
        return cls(distinct, keys, class_weight * multiple, are_counts, splits, multiple)

    @property
    def codes(self) -> Indices:
        return self.rows.labels.codes

    @cached_property
    def priors(self) -> Floats:
        return self.class_weight / self.class_weight.sum()

    @cached_property
    def case_weights(self) -> Floats:
        """The weight of one case of each row: all of the row's, or 1 of its count."""
        return np.ones(len(self.rows)) if self.are_counts else self.rows.frequencies

    @property
    def uniform_draws(self) -> Floats:
        """One in (0, 1) for each case. They are independent of the low keys that choose the judged cases."""
        return ((self.keys & np.uint64(2**32 - 1)) + 0.5) / 2**32

    def with_numbers(self, numbers: Floats) -> "Cases":
        return replace(self, rows=replace(self.rows, numbers=numbers))

    def evenly(self, n_rows: int) -> Indices:
        """Ascending positions, with as equal a number from each class as the classes allow."""
        return np.sort(lowest_keys(self.keys, self.codes, SampleSize(evenly=n_rows)))

    def take(self, rows: Indices) -> "Cases":
        return replace(self, rows=self.rows.take(rows), keys=self.keys[rows], splits=self.splits.take(rows))

    def followed_by(self, rows: Rows, keys: NDArray[np.uint64], own_weight: float) -> "Cases":
        """With more rows of the source, in whose units these weigh `own_weight`. Folds are dealt anew."""
        weights = rows.frequencies * (self.rows.frequencies.sum() / own_weight)
        rows, keys = self.rows.followed_by(replace(rows, weights=weights)), np.append(self.keys, keys)
        return replace(self, rows=rows, keys=keys, splits=Splits.of(rows, keys))

    def spread(self, most_rows: int) -> tuple[Indices, "Cases"]:
        """Counts as several rows each, which may fall in different folds; and the row that each came from."""
        counts = self.rows.frequencies
        pieces = np.ceil(counts).clip(1, max(1, most_rows // len(counts))).astype(np.intp)
        turns, origins = np.nonzero(np.arange(pieces.max())[:, None] < pieces)
        rows = replace(self.rows.take(origins), weights=(counts / pieces)[origins])
        keys = keys_of(self.keys[origins].view(np.intp) + turns)
        splits = Splits.deal(rows.labels.codes, keys, N_FOLDS)
        return origins, replace(self, rows=rows, keys=keys, splits=splits)

    def sampling_weights(self, chosen: Indices | slice = slice(None)) -> Floats:
        """The share of the source's weight that each of some rows stands for."""
        codes, weights = self.codes[chosen], self.rows.frequencies[chosen]
        return weights * self.class_weight[codes] / np.bincount(codes, weights)[codes]

    def held_out(self, n_rows: int) -> HeldOut:
        n_rows = min(n_rows, max(settings.JUDGED_SCORES // len(self.priors), 100))
        chosen = self.evenly(n_rows)
        chosen = chosen[np.any([np.zeros(len(self.rows), bool), *self._parts[1]], axis=0)[chosen]]
        chosen = np.sort(chosen[np.argsort(self.keys[chosen])[:n_rows]])
        sampling = self.sampling_weights(chosen) / self.design_effect
        if self.splits.time is not None:  # The rows that can be judged have class shares of their own.
            among = np.flatnonzero(np.any(self._parts[1], axis=0))
            shares = np.bincount(self.codes[among], self.sampling_weights()[among], len(self.priors))
            sampling *= (shares / self.class_weight)[self.codes[chosen]]
        each = sampling * self.case_weights[chosen] / self.rows.frequencies[chosen]
        weights = sampling * sampling.sum() / max(sampling @ each, 1e-300)
        return HeldOut(chosen, self.codes[chosen], sampling, weights, np.log(self.priors))

    def folds(self, held: HeldOut) -> Iterator[CaseFold]:
        for fitted, judged in zip(*self._parts, strict=True):
            at = np.flatnonzero(judged[held.positions])
            if len(at) or fitted.all():
                yield CaseFold(fitted, at, (self.case_weights * fitted)[held.positions[at]])

    @cached_property
    def _parts(self) -> tuple[list[Mask], list[Mask]]:
        """For each fold, the cases to fit and those that may be judged. Every fit has every class."""
        n_rows, weights = len(self.rows), self.rows.frequencies
        fits, judges = [], []
        for some, others in () if self.splits.is_independent else self.splits:
            fitted = ~np.isin(self.codes, self.codes[some])
            judged = (np.bincount(others, minlength=n_rows) > 0) & ~fitted
            fitted[some] = True
            if judged.any():
                fits.append(fitted)
                judges.append(judged)
        has_company = self.case_weights * (1 + 1e-9) < np.bincount(self.codes, weights)[self.codes]
        return (fits, judges) if fits else ([np.ones(n_rows, bool)], [has_company])

    @cached_property
    def design_effect(self) -> float:
        """How many rows are worth one case, by how far labels agree beyond chance within a unit."""
        if (units := self.splits.units) is None:
            return 1.0
        n_rows = len(self.rows)
        both = np.unique(units * len(self.class_weight) + self.codes, return_counts=True)[1]
        chance = (np.bincount(self.codes) ** 2).sum() / n_rows**2
        agreement = float((both**2).sum() - chance * (np.bincount(units) ** 2).sum())
        return max(1.0, agreement / (n_rows * (1 - chance)))

    def counts(self, codes: Indices, n_codes: int, fitted: Mask | bool = True) -> Floats:
        """(n_classes, n_codes) the weight of the cases with each code. Negative codes do not count."""
        n_classes, known = len(self.priors), (codes >= 0) & fitted
        cells, weights = self.codes[known] * n_codes + codes[known], self.rows.frequencies[known]
        return np.bincount(cells, weights, n_classes * n_codes).astype(np.float64).reshape(n_classes, n_codes)

    def association(self, codes: Indices, n_codes: int) -> float:
        """The log likelihood that some codes should gain on new rows, by Akaike's criterion."""
        counts = self.counts(codes, n_codes) / self.design_effect
        rows, columns = counts.sum(axis=1, keepdims=True), counts.sum(axis=0)
        seen = counts > 0
        gain = counts[seen] @ np.log(counts[seen] * counts.sum() / (rows * columns)[seen])
        n_classes, n_seen = int(seen.any(axis=1).sum()), int(seen.any(axis=0).sum())
        return float(gain - max(n_classes - 1, 0) * max(n_seen - 1, 0))
