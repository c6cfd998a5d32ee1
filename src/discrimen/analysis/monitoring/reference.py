"""Counting rows against a reference, and judging the counts."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import compress
from typing import Any, NamedTuple, Self

import numpy as np

from discrimen.analysis.evaluation.scored_rows import ScoredRows
from discrimen.analysis.monitoring.events import EventBins, Watched, moves
from discrimen.analysis.monitoring.mixture import Classes, Mixture
from discrimen.analysis.monitoring.monitoring import MATTERS, ColumnShift, Monitoring, Outlook
from discrimen.bayes.decision import least_risk
from discrimen.bayes.held_out import true_positions
from discrimen.classifier.classifier import Classifier
from discrimen.data.arrays import Floats, Indices, Labels, Mask
from discrimen.data.cells import Cells
from discrimen.data.coded import MISSING
from discrimen.data.rows import Rows
from discrimen.data.sample import sample_stream
from discrimen.errors import InputError, counted, warn

# The chance of a false alarm that each family of tests may take. Bonferroni's rule shares it out among them.
_FALSE_ALARMS = 0.02
_MOST_UNSEEN = 100


@dataclass(frozen=True)
class Counts:
    """They merge, so a table of any length takes the same memory."""

    n_rows: int
    bins: tuple[Floats, ...]  # for each watched column
    outlooks: Floats  # summed
    unseen: tuple[tuple[str, str], ...]  # the first pairs of column and level

    def merge(self, other: Self) -> Self:
        bins, unseen = tuple(map(np.add, self.bins, other.bins)), sorted({*self.unseen, *other.unseen})
        return type(self)(
            self.n_rows + other.n_rows, bins, self.outlooks + other.outlooks, (*unseen[:_MOST_UNSEEN],)
        )


def outlooks_of(rows: ScoredRows) -> Floats:
    """Each row's probabilities and its chance of an error; with a loss, its risk and a 1 for its action."""
    columns = [rows.probabilities, 1 - rows.probabilities.max(axis=1)]
    if rows.loss is not None:
        best, risks = least_risk(rows.probabilities, rows.loss[1])
        columns += [risks.min(axis=1), np.eye(risks.shape[1])[best]]
    return np.column_stack(columns)


def packed(cells: Cells, rows: ScoredRows) -> Rows:
    """Reference rows as they are sampled: their numbers, their outlooks and their true class."""
    truth = true_positions(rows.labels, rows.classes, rows.labels.codes != MISSING)
    return Rows.unlabelled(np.column_stack([cells.numbers, outlooks_of(rows), truth]), cells.categories)


class Reference:
    """As many of its `packed` rows as a fixed memory holds."""

    def __init__(self, classifier: Classifier, actions: Labels | None, chunks: Iterable[Rows]) -> None:
        sample = sample_stream(chunks)
        assert sample is not None
        numbers, outlooks, truth = np.split(sample.rows.numbers, [classifier.features.n_numeric, -1], axis=1)
        cells = Cells(numbers, sample.rows.categories)
        self._classifier, self._actions, self._bins = (
            classifier,
            actions,
            EventBins.of(classifier.features, cells),
        )
        self._columns = list(self._bins.columns.values())
        self._are_numeric = np.array([column.is_numeric for column in self._columns], bool)
        self._own = self.count(cells, outlooks)
        self._classes: Classes | None = None
        self._why_no_priors = "The reference rows have no labels."
        if (truth != MISSING).any():
            self._divide(self._bins(cells), outlooks, truth[:, 0].astype(np.intp))

    def _divide(self, bins: Indices, outlooks: Floats, truth: Indices) -> None:
        n_classes, known = len(self._classifier.classes), truth != MISSING
        if n_unlabelled := (~known).sum():
            warn(f"The priors leave out {counted(n_unlabelled, 'reference row')} without a label.")
        bins, truth = bins[known], truth[known]
        self._by_class = [np.zeros((n_classes, column.n_bins)) for column in self._columns]
        for counts, each in zip(self._by_class, bins.T, strict=True):
            np.add.at(counts, (truth, each), 1)
        try:
            self._classes = Classes.of(truth, outlooks[known, :n_classes], bins * self._are_numeric)
        except InputError as reason:
            self._why_no_priors = str(reason)
            warn("The priors cannot be estimated. ", *reason.args)

    def count(self, cells: Cells, outlooks: Floats) -> Counts:
        bins = (
            np.bincount(each, minlength=column.n_bins).astype(np.float64)
            for column, each in zip(self._columns, self._bins(cells).T, strict=True)
        )
        unseen = sorted(self._classifier.features.unseen_levels(cells))[:_MOST_UNSEEN]
        return Counts(len(outlooks), tuple(bins), outlooks.sum(axis=0), tuple(unseen))

    def judge(self, counts: Counts, n_looks: int = 1, exempt: str | None = None) -> Monitoring:
        """So many looks share the chance of a false alarm. The `exempt` column is meant to differ."""
        level = _FALSE_ALARMS / n_looks / max(len(self._columns), 1)
        columns, moved = {}, np.zeros(len(self._columns), bool)
        for j, column in enumerate(self._columns):
            columns[column.name], moved[j] = self._shift(j, counts, level)
        is_watched = np.array([name != exempt for name in columns], bool)
        moved &= is_watched
        expected, found = self._outlook(counts), dict[str, Any]()
        if self._classes is not None:
            mixture = Mixture(self._classes, expected.class_shares, counts.n_rows)
            unexplained = self._unexplained(mixture, counts, level) & is_watched
            # A column has drifted if neither the old shares nor the new ones explain it. Where the two blame
            # different columns, the estimate has followed those that moved.
            moved = moved & unexplained if (moved & unexplained).any() else moved & unexplained.any()
            found = {
                "priors": mixture.shares,
                "priors_interval": mixture.interval,
                "reference_priors": self._classes.sizes / self._classes.sizes.sum(),
                "explained_by_priors": not unexplained.any(),
            }
        features = self._classifier.features
        return Monitoring(
            classes=self._classifier.classes,
            actions=self._actions,
            n_rows=counts.n_rows,
            n_reference_rows=self._own.n_rows,
            columns=columns,
            drifted=sorted(compress(columns, moved), key=lambda name: -columns[name].shift),
            expected=expected,
            reference=self._outlook(self._own),
            **found,
            unavailable={} if found else {"priors": self._why_no_priors},
            _dates=[name for name in features.dates if name not in features.unused],
            _class_order=features.class_order,
        )

    def _shift(self, j: int, counts: Counts, level: float) -> tuple[ColumnShift, bool]:
        """Also whether it matters."""
        column, n_before = self._columns[j], self._own.n_rows
        before, after = (
            column.events(self._own.bins[j]) / n_before,
            column.events(counts.bins[j]) / counts.n_rows,
        )
        unseen, allowed = 0.0 if column.is_numeric else float(after[-1]), before.copy()
        if unseen and not before[-1]:
            # Training rows have no unseen level. Good and Turing expect one for each level seen once.
            allowed[-1] = min((self._own.bins[j][1:] == 1).sum() / n_before, unseen)
        event, size, matters = _Move.of(column, allowed, n_before, counts.bins[j], level)
        shares = map(float, (after[event], before[event], after[0], before[0]))
        levels = [level for name, level in counts.unseen if name == column.name]
        return ColumnShift._make([size, column.wording(event), *shares, unseen, levels]), matters

    def _unexplained(self, mixture: Mixture, counts: Counts, level: float) -> Mask:
        mean_ranks = np.array([bins @ np.arange(len(bins)) for bins in counts.bins]) / counts.n_rows
        sizes, p_values = mixture.misfits(mean_ranks * self._are_numeric)
        of_events = [
            _Move.of(column, *mixture.expected(column.events(before)), after, level).matters
            for column, before, after in zip(self._columns, self._by_class, counts.bins, strict=True)
        ]
        return (sizes >= MATTERS) & (p_values < level / 2) | np.array(of_events, bool)

    def _outlook(self, counts: Counts) -> Outlook:
        shares, (error, *decided) = np.split(counts.outlooks / counts.n_rows, [len(self._classifier.classes)])
        return Outlook(shares, float(error), *((float(decided[0]), np.array(decided[1:])) if decided else ()))


class _Move(NamedTuple):
    """A column's largest, of those beyond chance if there are any."""

    event: int
    size: float
    matters: bool

    @classmethod
    def of(
        cls, column: Watched, before: Floats, n_before: Floats | float, counts: Floats, level: float
    ) -> "_Move":
        sizes, p_values = moves(before, n_before, column.events(counts) / counts.sum(), counts.sum())
        is_real = p_values < level / column.n_tests
        event = int((sizes * is_real if is_real.any() else sizes).argmax())
        # A column that is stuck matters, however seldom it used to vary.
        is_stuck = np.count_nonzero(counts[1:]) <= 1 and bool(is_real[1:].any()) and not is_real[0]
        return cls(event, float(sizes[event]), bool(is_real[event] and (sizes[event] >= MATTERS or is_stuck)))
