"""Counting new rows against a reference, and judging whether they have drifted."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import chdtrc, rel_entr

from discrimen.analysis.evaluation.scored_rows import ScoredRows
from discrimen.analysis.lone_columns import Column
from discrimen.analysis.monitoring.events import CategoryWatch, DateWatch, Levels, Measure, Watch
from discrimen.analysis.monitoring.mixture import Mixture, ReferenceClasses
from discrimen.analysis.monitoring.monitoring import MATTERS, ColumnShift, Monitoring, Outlook
from discrimen.bayes.decision import least_risk
from discrimen.bayes.held_out import true_positions
from discrimen.errors import InputError, counted, warn
from discrimen.results.display import value_text
from discrimen.rows.arrays import Floats, Indices, Labels
from discrimen.rows.cells import Cells
from discrimen.rows.coded import MISSING
from discrimen.rows.rows import Rows
from discrimen.rows.sample import sample_stream

# The chance of a false alarm that each family of tests may take. Bonferroni's rule shares it out among them.
_FALSE_ALARMS = 0.02
_MOST_UNSEEN = 100
_FEWEST_STUCK_DATES = 20  # Fewer rows may well be of one day.


class WatchedColumn(NamedTuple):
    name: str
    position: int  # among the cells' columns, the numeric ones first
    watch: Watch


class WatchedModel(NamedTuple):
    """What monitoring needs to know of a model, whichever library it is from."""

    classes: Labels
    class_order: tuple[str, ...]
    columns_for: Callable[[Cells], list[WatchedColumn]]  # given the reference's cells
    ignored: Sequence[str] = ()  # columns that it was given, and seems not to use


def column_at(cells: Cells, position: int) -> Column:
    n_numeric = cells.numbers.shape[1]
    return cells.numbers[:, position] if position < n_numeric else cells.categories[position - n_numeric]


def outlooks_of(rows: ScoredRows) -> Floats:
    """Each row's probabilities and its chance of an error; with a loss, its risk and a 1 for its action."""
    columns = [rows.probabilities, 1 - rows.probabilities.max(axis=1)]
    if rows.losses is not None:
        best, risks = least_risk(rows.probabilities, rows.losses.values)
        columns += [risks.min(axis=1), np.eye(risks.shape[1])[best]]
    return np.column_stack(columns)


def packed(cells: Cells, rows: ScoredRows) -> Rows:
    """Reference rows as they are sampled: their numbers, their outlooks and their true class."""
    truth = true_positions(rows.labels, rows.classes, rows.labels.codes != MISSING)
    return Rows.unlabelled(np.column_stack([cells.numbers, outlooks_of(rows), truth]), cells.categories)


@dataclass(frozen=True)
class ColumnCounts:
    bins: tuple[Floats, ...]  # for each of its measures
    unseen_levels: tuple[str, ...] = ()  # the first of them
    date_range: tuple[float, float] = (np.inf, -np.inf)

    @classmethod
    def of(cls, watch: Watch, column: Column) -> Self:
        of_measures = zip(watch.measures, watch.bins(column), strict=True)
        bins = tuple(
            np.bincount(rows, minlength=each.n_bins).astype(np.float64) for each, rows in of_measures
        )
        if isinstance(column, np.ndarray) and isinstance(watch, DateWatch):
            first = np.fmin.reduce(column, initial=np.inf)
            last = np.fmax.reduce(column, initial=-np.inf)
            return cls(bins, date_range=(first, last))
        if not isinstance(column, np.ndarray) and isinstance(watch, CategoryWatch):
            return cls(bins, unseen_levels=tuple(sorted(watch.unseen_levels(column))[:_MOST_UNSEEN]))
        return cls(bins)

    def merge(self, other: Self) -> Self:
        firsts, lasts = zip(self.date_range, other.date_range, strict=True)
        return type(self)(
            bins=tuple(map(np.add, self.bins, other.bins)),
            unseen_levels=tuple(sorted({*self.unseen_levels, *other.unseen_levels})[:_MOST_UNSEEN]),
            date_range=(min(firsts), max(lasts)),
        )


@dataclass(frozen=True)
class Counts:
    """They merge, so a table of any length takes the same memory."""

    n_rows: int
    columns: tuple[ColumnCounts, ...]
    outlooks: Floats  # summed

    def merge(self, other: Self) -> Self:
        columns = tuple(map(ColumnCounts.merge, self.columns, other.columns))
        return type(self)(self.n_rows + other.n_rows, columns, self.outlooks + other.outlooks)


class _Move(NamedTuple):
    """Of one event's share. Moves sort by how much they matter."""

    matters: bool
    is_beyond_chance: bool
    size: float
    event: str
    share: float
    reference_share: float


class Reference:
    """As many of its `packed` rows as a fixed memory holds."""

    def __init__(self, model: WatchedModel, actions: Labels | None, chunks: Iterable[Rows]) -> None:
        self._model = model
        self._actions = actions
        sample = sample_stream(chunks)
        assert sample is not None
        # This undoes `packed`, whose columns are the numbers, those of `outlooks_of`, and the true class.
        n_outlooks = len(model.classes) + 1  # the probabilities, and the chance of an error
        if actions is not None:
            n_outlooks += 1 + len(actions)  # the risk, and an indicator of each action
        numbers, outlooks, truth = np.split(sample.rows.numbers, [-1 - n_outlooks, -1], axis=1)
        cells = Cells(numbers, sample.rows.categories)
        self._columns = model.columns_for(cells)
        self._own = self.count(cells, outlooks)

        self._classes: ReferenceClasses | None = None
        self._counts_by_class: list[list[Floats]] = []  # (n_classes, n_bins) for each column and measure
        self._why_no_priors = "The reference rows have no labels."
        if (truth != MISSING).any():
            self._divide_by_class(cells, outlooks[:, : len(model.classes)], truth[:, 0].astype(np.intp))

    def count(self, cells: Cells, outlooks: Floats) -> Counts:
        columns = (ColumnCounts.of(watch, column_at(cells, position)) for _, position, watch in self._columns)
        return Counts(len(outlooks), tuple(columns), outlooks.sum(axis=0))

    def judge(self, counts: Counts, n_segments: int | None = None, exempt: str | None = None) -> Monitoring:
        """All the segments share one chance of a false alarm. The `exempt` column is meant to differ."""
        level = _FALSE_ALARMS / (n_segments or 1) / max(len(self._columns), 1)
        shifts = {}
        moved = set()
        stuck_dates = set()
        for j, column in enumerate(self._columns):
            # A segment may well be of one day.
            stuck = None if n_segments else self._stuck_date(j, counts, level)
            move = max(self._moves(j, counts, level))
            if stuck is not None and not move.matters:
                move = stuck
                stuck_dates.add(column.name)
            shifts[column.name] = self._shift(j, counts, move)
            if move.matters and column.name != exempt:
                moved.add(column.name)

        expected = self._outlook(counts)
        mixture = None
        is_explained = None
        if self._classes is not None:
            mixture = Mixture(self._classes, expected.class_shares, counts.n_rows)
            unexplained = (self._unexplained(mixture, counts, level) | stuck_dates) - {exempt}
            is_explained = not unexplained
            # A column has drifted if neither the old shares nor the new ones explain it. Where the two blame
            # different columns, the estimate has followed those that moved.
            if is_explained:
                moved = set()
            elif moved & unexplained:
                moved = moved & unexplained

        return Monitoring(
            classes=self._model.classes,
            actions=self._actions,
            n_rows=counts.n_rows,
            n_reference_rows=self._own.n_rows,
            columns=shifts,
            drifted=sorted((name for name in shifts if name in moved), key=lambda name: -shifts[name].shift),
            expected=expected,
            reference=self._outlook(self._own),
            priors=None if mixture is None else mixture.shares,
            priors_interval=None if mixture is None else mixture.interval,
            reference_priors=None if self._classes is None else self._classes.shares,
            explained_by_priors=is_explained,
            by=None,
            unavailable={"priors": self._why_no_priors} if mixture is None else {},
            _dates=[column.name for column in self._columns if isinstance(column.watch, DateWatch)],
            _ignored=list(self._model.ignored),
            _class_order=self._model.class_order,
        )

    def _divide_by_class(self, cells: Cells, probabilities: Floats, truth: Indices) -> None:
        is_labelled = truth != MISSING
        if not is_labelled.all():
            warn(f"The priors leave out {counted((~is_labelled).sum(), 'reference row')} without a label.")
        cells = cells.take(is_labelled)
        truth = truth[is_labelled]

        ranks = []
        for _, position, watch in self._columns:
            self._counts_by_class.append([])
            for measure, bins in zip(watch.measures, watch.bins(column_at(cells, position)), strict=True):
                counts = np.zeros((len(self._model.classes), measure.n_bins))
                np.add.at(counts, (truth, bins), 1)
                self._counts_by_class[-1].append(counts)
                if measure.is_ordered:
                    ranks.append(bins)
        try:
            by_row = np.array(ranks, np.float64).reshape(len(ranks), len(truth)).T
            self._classes = ReferenceClasses.of(truth, probabilities[is_labelled], by_row)
        except InputError as reason:
            self._why_no_priors = str(reason)
            warn("The priors cannot be estimated. ", *reason.args)

    def _moves(self, j: int, counts: Counts, level: float, mixture: Mixture | None = None) -> list[_Move]:
        """The largest under each of a column's measures: from the reference, or from its classes remixed."""
        measures = self._columns[j].watch.measures
        n_tests = sum(measure.n_tests for measure in measures)
        moves = []
        for i, measure in enumerate(measures):
            own = self._own.columns[j].bins[i]
            new = counts.columns[j].bins[i]
            reference_shares = measure.events(own) / own.sum()
            n_reference: Floats | float = own.sum()
            expected = reference_shares
            if mixture is not None:
                expected, n_reference = mixture.expected(measure.events(self._counts_by_class[j][i]))
            if isinstance(measure, Levels) and not own[-1]:
                expected = _with_unseen_levels(expected, own, new)
            moves.append(
                _largest_move(measure, reference_shares, expected, n_reference, new, level / n_tests)
            )
        return moves

    def _stuck_date(self, j: int, counts: Counts, level: float) -> _Move | None:
        """All dates are one that the reference has passed, as when a default has replaced them."""
        watch = self._columns[j].watch
        first, last = counts.columns[j].date_range
        if not isinstance(watch, DateWatch) or first != last or not watch.is_past(first):
            return None
        before = watch.n_on(first) / self._own.n_rows
        after = 1 - counts.columns[j].bins[0][0] / counts.n_rows
        size, p_value = _compare_shares(
            np.asarray(before), self._own.n_rows, np.asarray(after), counts.n_rows
        )
        if size < MATTERS or p_value >= level or after * counts.n_rows < _FEWEST_STUCK_DATES:
            return None
        return _Move(True, True, float(size), f"on {value_text(first, is_date=True)}", float(after), before)

    def _shift(self, j: int, counts: Counts, move: _Move) -> ColumnShift:
        new = counts.columns[j]
        is_category = isinstance(self._columns[j].watch, CategoryWatch)
        return ColumnShift(
            shift=move.size,
            event=move.event,
            share=move.share,
            reference_share=move.reference_share,
            missing=float(new.bins[0][0] / counts.n_rows),
            reference_missing=float(self._own.columns[j].bins[0][0] / self._own.n_rows),
            unseen=float(new.bins[0][-1] / counts.n_rows) if is_category else 0.0,
            unseen_levels=list(new.unseen_levels),
        )

    def _unexplained(self, mixture: Mixture, counts: Counts, level: float) -> set[str]:
        """The columns that do not look like the reference's classes in the estimated shares."""
        unexplained = set()
        ordered_names = []
        mean_ranks = []
        for j, (name, _, watch) in enumerate(self._columns):
            if any(move.matters for move in self._moves(j, counts, level, mixture)):
                unexplained.add(name)
            for measure, bins in zip(watch.measures, counts.columns[j].bins, strict=True):
                if measure.is_ordered:
                    ordered_names.append(name)
                    mean_ranks.append(bins @ np.arange(len(bins)) / counts.n_rows)

        sizes, p_values = mixture.misfits(np.array(mean_ranks))
        is_misfit = (sizes >= MATTERS) & (p_values < level / 2)
        return unexplained | {ordered_names[i] for i in np.flatnonzero(is_misfit)}

    def _outlook(self, counts: Counts) -> Outlook:
        means = counts.outlooks / counts.n_rows
        class_shares, rest = np.split(means, [len(self._model.classes)])
        if self._actions is None:
            return Outlook(class_shares, error_rate=float(rest[0]))
        return Outlook(class_shares, error_rate=float(rest[0]), cost=float(rest[1]), action_shares=rest[2:])


def _with_unseen_levels(expected: Floats, own: Floats, new: Floats) -> Floats:
    """The rows that gave the levels have no unseen one. Good and Turing expect one per level seen once."""
    n_seen_once = np.count_nonzero(own[1:] == 1)
    unseen = min(n_seen_once / own.sum(), new[-1] / new.sum())
    return np.append(expected[:-1], unseen)


def _largest_move(
    measure: Measure,
    reference_shares: Floats,
    expected: Floats,
    n_reference: Floats | float,
    counts: Floats,
    level: float,
) -> _Move:
    """Of those beyond chance, if there are any."""
    shares = measure.events(counts) / counts.sum()
    sizes, p_values = _compare_shares(expected, n_reference, shares, counts.sum())
    if measure.only_rises_count:
        has_fallen = (shares < expected) & (np.arange(len(shares)) > 0)
        sizes[has_fallen] = 0
        p_values[has_fallen] = 1
    is_real = p_values < level
    event = int(np.argmax(sizes * is_real if is_real.any() else sizes))

    # A column that is stuck at one value matters, however seldom it used to vary.
    has_one_value = np.count_nonzero(counts[1:]) <= 1
    is_stuck = measure.can_be_stuck and has_one_value and is_real[1:].any() and not is_real[0]
    return _Move(
        matters=bool(is_real[event] and (sizes[event] >= MATTERS or is_stuck)),
        is_beyond_chance=bool(is_real[event]),
        size=float(sizes[event]),
        event=measure.wording(event),
        share=float(shares[event]),
        reference_share=float(reference_shares[event]),
    )


def _compare_shares(
    before: Floats, n_before: Floats | float, after: Floats, n_after: float
) -> tuple[Floats, Floats]:
    """How far shares have moved, as Cohen's h, and the p-values of the likelihood ratio tests."""
    pooled = (n_before * before + n_after * after) / (n_before + n_after)

    def divergence(share: Floats) -> Floats:
        return rel_entr(share, pooled) + rel_entr(1 - share, 1 - pooled)

    deviance = 2 * (n_before * divergence(before) + n_after * divergence(after))
    # A deviance is infinite only where rounding has made the pooled share 0 or 1.
    p_values = chdtrc(1, np.nan_to_num(deviance, posinf=0).clip(0))
    return 2 * np.abs(np.arcsin(after**0.5) - np.arcsin(before**0.5)), p_values
