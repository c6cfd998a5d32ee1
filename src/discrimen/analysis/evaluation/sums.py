"""The sums behind an evaluation. They merge, so a table of any length takes the same memory.

Unless it says otherwise, a sum has the shape (n_clusters, n_classes + 1, …): by cluster of rows, and by true
class, so that the classes can be reweighted at the end. The last class is for the labels that are none of
them. Rows without groups are one cluster.
"""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from discrimen.analysis.evaluation.ranks import Ranks
from discrimen.analysis.evaluation.scored_rows import ScoredRows
from discrimen.bayes.decision import Rejection, least_risk
from discrimen.rows.arrays import Floats, Indices, Labels, Mask
from discrimen.rows.coded import MISSING
from discrimen.rows.labels import find_labels
from discrimen.rows.limits import check_size

_N_TENTHS = 10
# The edges of the bins for a rare class, which narrow towards 0.
_NARROW_EDGES = np.array([1e-4, 1e-3, 0.003, 0.01, 0.02, 0.05, 0.1, 0.2, 0.4, 0.7])
# With one class this common, error rates say little.
_DOMINANT_SHARE = 0.8
# Groups are pooled into fewer clusters past this many sums, which only costs degrees of freedom.
_CLUSTERED_CELLS = 2**22

_Sums = TypeVar("_Sums", bound=tuple[Any, ...])


def added(first: _Sums, second: _Sums) -> _Sums:
    """Two named tuples of sums, added field by field."""
    return type(first)(*map(np.add, first, second))


@dataclass(frozen=True)
class Adder:
    """Adds up a value of each row, by cluster and true class."""

    clusters: Indices
    truth: Indices
    n_true_classes: int
    frequencies: Floats

    def by_column(self, values: Any, columns: Indices | int, n_columns: int) -> Floats:
        """With a last axis, on which each row has a column of the caller's choice."""
        shape = (self.clusters.max(initial=0) + 1, self.n_true_classes, n_columns)
        cells = (self.clusters * self.n_true_classes + self.truth) * n_columns + columns
        sums = np.bincount(cells, self.frequencies * values, np.prod(shape))
        return sums.astype(np.float64).reshape(shape)

    def total(self, values: Any) -> Floats:
        return self.by_column(values, 0, 1)[..., 0]

    def powers(self, values: Floats) -> Floats:
        """With a last axis for 1, the value and its square, as `estimate_mean` takes them."""
        return np.stack([self.total(1), self.total(values), self.total(values**2)], axis=-1)


class ScoreSums(NamedTuple):
    confusion: Floats  # with a last axis for the most probable class
    expected_errors: Floats
    log_loss: Floats
    brier: Floats

    @classmethod
    def of(cls, rows: ScoredRows, adder: Adder) -> Self:
        truth = rows.truth
        is_known = truth != MISSING
        own = (np.arange(len(rows)), truth)
        given_to_truth = np.where(is_known, rows.probabilities[own], 0)
        return cls(
            confusion=adder.by_column(1, rows.probabilities.argmax(axis=1), len(rows.classes)),
            expected_errors=adder.total(1 - rows.probabilities.max(axis=1)),
            log_loss=adder.total(np.where(is_known, -rows.logs[own], 0)),
            brier=adder.total(brier_scores(rows.probabilities, given_to_truth)),
        )


class BinSums(NamedTuple):
    """With a last axis for the bins of a stated probability."""

    stated: Floats
    came_true: Floats
    proved_false: Floats

    @classmethod
    def in_tenths(cls, stated: Floats, came_true: Mask, adder: Adder) -> Self:
        tenths = np.minimum((stated * _N_TENTHS).astype(np.intp), _N_TENTHS - 1)
        return cls._of(stated, came_true, adder, tenths, _N_TENTHS)

    @classmethod
    def in_narrow_bins(cls, stated: Floats, came_true: Mask, adder: Adder) -> Self:
        bins = np.searchsorted(_NARROW_EDGES, stated, side="right")
        return cls._of(stated, came_true, adder, bins, len(_NARROW_EDGES) + 1)

    @classmethod
    def _of(cls, stated: Floats, came_true: Mask, adder: Adder, bins: Indices, n_bins: int) -> Self:
        return cls(*(adder.by_column(values, bins, n_bins) for values in (stated, came_true, ~came_true)))


class LossSums(NamedTuple):
    """The losses leave out the rejected rows, if their action is not in the loss table."""

    taken: Floats  # counts, with a last axis for the actions
    expected: Floats
    realised: Floats  # with a last axis for its powers
    most_probable: Floats  # realised by acting as if the most probable class were certain
    fixed: Floats  # realised by always taking one action, with a last axis for which
    table: Floats  # (n_actions, n_classes) the losses summed over all rows, whatever their class

    @classmethod
    def of(cls, rows: ScoredRows, adder: Adder) -> Self:
        assert rows.losses is not None
        assert rows.actions is not None
        assert rows.chosen is not None
        losses = rows.losses
        has_cost = rows.chosen < len(losses.actions)
        with_cost = replace(adder, frequencies=adder.frequencies * has_cost)
        each_row = np.arange(len(rows))
        taken = (each_row, np.where(has_cost, rows.chosen, 0))
        _, risks = least_risk(rows.probabilities, losses.values)

        # (n_rows, n_actions) what each action would have cost, given the row's true class
        outcomes = losses.by_row(len(rows))[each_row, :, rows.truth]

        is_most_probable = np.arange(len(rows.classes)) == rows.probabilities.argmax(axis=1)[:, None]
        if_certain, _ = least_risk(is_most_probable.astype(np.float64), losses.values)
        if losses.depend_on_row:
            table = np.tensordot(rows.frequencies, losses.values, 1)
        else:
            table = rows.frequencies.sum() * losses.values
        return cls(
            taken=adder.by_column(1, rows.chosen, len(rows.actions)),
            expected=with_cost.total(risks[taken]),
            realised=with_cost.powers(outcomes[taken]),
            most_probable=with_cost.total(outcomes[each_row, if_certain]),
            fixed=np.stack([with_cost.total(of_action) for of_action in outcomes.T], axis=-1),
            table=table,
        )


class RejectionSums(NamedTuple):
    rejected: Floats
    accepted_right: Floats  # by the most probable class
    accepted_wrong: Floats

    @classmethod
    def of(cls, rows: ScoredRows, is_rejected: Mask, adder: Adder) -> Self:
        is_right = rows.probabilities.argmax(axis=1) == rows.truth
        outcomes = is_rejected, ~is_rejected & is_right, ~is_rejected & ~is_right
        return cls(*map(adder.total, outcomes))


@dataclass(frozen=True)
class EvaluationSums:
    classes: Labels
    scores: ScoreSums
    ranks: Ranks
    # Under the position of the class whose probability is binned, or None for each row's most probable one.
    tenths: dict[int | None, BinSums]
    rare: int | None  # the rarest class, if another is dominant
    narrow_bins: BinSums | None  # of that class
    actions: Labels | None
    places: Floats | None
    losses: LossSums | None
    rejection: Rejection | None
    rejected: RejectionSums | None
    unseen: Counter[Any]
    n_unlabelled: float
    n_groups: int | None

    @classmethod
    def of(
        cls, rows: ScoredRows, shares: Floats | None, positive: int | None, memory_share: float = 1.0
    ) -> Self:
        """The classes' `shares` say which is rare, so batches that are to merge need them."""
        n_unlabelled = float(rows.frequencies[rows.labels.codes == MISSING].sum())
        rows = rows.take(np.flatnonzero((rows.labels.codes != MISSING) & (rows.frequencies > 0)))
        n_classes = len(rows.classes)
        truth = np.where(rows.truth == MISSING, n_classes, rows.truth)
        clusters, n_groups = _clusters(rows)
        adder = Adder(clusters, truth, n_classes + 1, rows.frequencies)
        scores = ScoreSums.of(rows, adder)

        tenths: dict[int | None, BinSums] = {}
        if n_classes > 2:
            is_right = truth == rows.probabilities.argmax(axis=1)
            tenths[None] = BinSums.in_tenths(rows.probabilities.max(axis=1), is_right, adder)
        for k in range(n_classes):
            if n_classes == 2 or k == positive:
                tenths[k] = BinSums.in_tenths(rows.probabilities[:, k], truth == k, adder)

        rare = _rare_class(scores.confusion.sum(axis=(0, 2))[:-1] if shares is None else shares)
        narrow_bins = None
        if rare is not None:
            narrow_bins = BinSums.in_narrow_bins(rows.probabilities[:, rare], truth == rare, adder)

        return cls(
            classes=rows.classes,
            scores=scores,
            ranks=Ranks.of(rows.logs, rows.truth, rows.frequencies, clusters, memory_share),
            tenths=tenths,
            rare=rare,
            narrow_bins=narrow_bins,
            actions=rows.actions,
            places=rows.places,
            losses=None if rows.losses is None else LossSums.of(rows, adder),
            rejection=rows.rejection,
            rejected=None if rows.is_rejected is None else RejectionSums.of(rows, rows.is_rejected, adder),
            unseen=_unseen_labels(rows),
            n_unlabelled=n_unlabelled,
            n_groups=n_groups,
        )

    @property
    def counts(self) -> Floats:
        """(n_classes + 1,) the rows of each true class."""
        return self.scores.confusion.sum(axis=(0, 2))

    def merge(self, other: Self) -> Self:
        """For batches without groups."""
        unseen = self.unseen + other.unseen
        check_size(len(unseen), 0)

        def added_if_present(ours: _Sums | None, theirs: _Sums | None) -> _Sums | None:
            return None if ours is None or theirs is None else added(ours, theirs)

        return replace(
            self,
            scores=added(self.scores, other.scores),
            ranks=self.ranks.merge(other.ranks),
            tenths={k: added(sums, other.tenths[k]) for k, sums in self.tenths.items()},
            narrow_bins=added_if_present(self.narrow_bins, other.narrow_bins),
            losses=added_if_present(self.losses, other.losses),
            rejected=added_if_present(self.rejected, other.rejected),
            unseen=unseen,
            n_unlabelled=self.n_unlabelled + other.n_unlabelled,
        )


def brier_scores(probabilities: Floats, given_to_truth: Floats) -> Floats:
    """The squared distance of the probabilities from the truth, summed over the classes."""
    return (probabilities**2).sum(axis=-1) - given_to_truth**2 + (1 - given_to_truth) ** 2


def _clusters(rows: ScoredRows) -> tuple[Indices, int | None]:
    """Each row's cluster, and the number of groups."""
    if rows.groups is None:
        return np.zeros(len(rows), np.intp), None
    groups = rows.groups.compact()
    n_classes = len(rows.classes)
    sums_per_cluster = (n_classes + 1) * max(n_classes, _N_TENTHS)
    most_clusters = max(2, _CLUSTERED_CELLS // sums_per_cluster)
    return groups.codes % most_clusters, len(groups.levels)


def _unseen_labels(rows: ScoredRows) -> Counter[Any]:
    """The number of rows with each label that is not among the classes."""
    levels, codes = rows.labels
    n_rows = np.bincount(codes, rows.frequencies, len(levels))
    is_unseen = (find_labels(levels, rows.classes) == MISSING) & (n_rows > 0)
    return Counter(dict(zip(levels[is_unseen].tolist(), n_rows[is_unseen].tolist(), strict=True)))


def _rare_class(shares: Floats) -> int | None:
    if np.count_nonzero(shares) < 2 or shares.max() < _DOMINANT_SHARE * shares.sum():
        return None
    return int(np.where(shares > 0, shares, np.inf).argmin())
