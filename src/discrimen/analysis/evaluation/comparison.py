"""Two ways to judge the same rows, and how far they differ. `compare_rows` is the one entrance."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from discrimen.analysis.evaluation.ranks import Ranking, logits_of
from discrimen.analysis.evaluation.roc import Area, AveragePrecision
from discrimen.analysis.evaluation.scored_rows import ScoredRows
from discrimen.analysis.evaluation.sums import Adder, added
from discrimen.analysis.shares import Estimate, estimate_mean, ratio
from discrimen.errors import InputError, Option, listing, warn
from discrimen.results.display import Answer, Result, TextTable, number, ranged, rows_text
from discrimen.rows.arrays import Floats, Indices, Labels, Mask
from discrimen.rows.coded import MISSING, Coded
from discrimen.rows.labels import find_labels
from discrimen.rows.rows import Rows, merge_all
from discrimen.rows.sample import Sample, SampleSize


class Paired(NamedTuple):
    """One figure of both sides."""

    first: Any
    second: Any
    difference: Estimate

    @classmethod
    def stack(cls, figures: list["Paired"]) -> "Paired":
        first, second, differences = zip(*figures, strict=True)
        return cls(np.array(first), np.array(second), Estimate.stack(differences))


class _Line(NamedTuple):
    """Of the printed table."""

    title: str
    figure: Paired
    is_higher_better: bool

    def winner(self, names: tuple[str, str]) -> str | None:
        higher, lower = names if self.is_higher_better else names[::-1]
        if self.figure.difference.low > 0:
            return higher
        return lower if self.figure.difference.high < 0 else None


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Result):
    """The first classifier's figures minus the second's, on the same rows. It prints as a table.

    A figure that the second cannot give is None, and so is its interval.

    Attributes
    ----------
    classes : ndarray of shape (n_classes,)
    positive : class label or None
        The class that was named as such. The default is the second of two, and None past two.
    n_rows : float
        The rows compared, or the sum of their weights.
    n_left_out : float
        Those without a label among the classes, or without a value of the second.
    auc, average_precision : float, or ndarray of shape (n_classes,) past two classes
        Above 0 where the first ranks better. With two classes they are those of `positive`.
    log_loss, cost : float
        Below 0 where the first is better.
    auc_interval, average_precision_interval, log_loss_interval, cost_interval : tuple of two floats
        Paired 95% intervals. Past two classes the first two have shape (n_classes, 2).
    first, second : dict
        Each one's own ``auc``, ``average_precision``, ``log_loss`` and ``cost``, where both have it.
    """

    classes: Labels
    positive: Any
    n_rows: float
    n_left_out: float
    first: dict[str, Any]
    second: dict[str, Any]
    _names: tuple[str, str]
    _lines: tuple[_Line, ...]
    _n_ranked: int | None  # if the rankings are of a sample
    auc: float | Floats | None = None
    auc_interval: tuple[float, float] | Floats | None = None
    average_precision: float | Floats | None = None
    average_precision_interval: tuple[float, float] | Floats | None = None
    log_loss: float | None = None
    log_loss_interval: tuple[float, float] | None = None
    cost: float | None = None
    cost_interval: tuple[float, float] | None = None

    def _answers(self) -> Iterator[Answer]:
        line = self._lines[-1]  # which is the nearest to what decisions cost
        first, second, difference = line.figure
        undecided = "These rows cannot tell" if np.isnan(difference).any() else "No clear difference"
        yield Answer(
            "Which does better?",
            line.winner(self._names) or undecided,
            f"{line.title}: {number(first)} ({self._names[0]}) against {number(second)} ({self._names[1]}). "
            f"The difference is {ranged(*difference)}.",
        )

    def _tables(self) -> Iterator[TextTable]:
        rows = [
            [
                line.title,
                line.winner(self._names) or "unclear",
                number(line.figure.first),
                number(line.figure.second),
                ranged(*line.figure.difference),
            ]
            for line in self._lines
        ]
        note = (
            f"On the same {rows_text(self.n_rows)}, with paired 95% intervals. One is called better where "
            "the interval leaves out 0."
        )
        if self._n_ranked is not None:
            note += f" The rankings are of a random {rows_text(self._n_ranked)}."
        yield TextTable("Comparison", ["", "Better", *self._names, "Difference"], rows, note, n_names=2)


class Comparator(NamedTuple):
    """What the second classifier says of some rows, as far as it says anything."""

    is_known: Mask
    ranks: Floats | None = None  # (n_rows, n_classes), or with two classes (n_rows, 1) for the second
    logs: Floats | None = None
    chosen: Indices | None = None
    is_rejected: Mask | None = None
    about: int | None = None  # the class that a single column was taken to be about

    @classmethod
    def of(cls, rows: ScoredRows) -> Self:
        return cls(np.ones(len(rows), bool), _ranks(rows.logs), rows.logs, rows.chosen, rows.is_rejected)


def compare_rows(
    batches: Iterable[tuple[ScoredRows, Comparator]],
    positive: int | None,
    names: tuple[str, str],
    most_ranked: int,
) -> Comparison:
    """Past `most_ranked` rows, the rankings are those of a random sample."""
    sums = merge_all(_PairedSums.of(rows, comparator, most_ranked) for rows, comparator in batches)
    classes = sums.classes
    if not sums.n_rows:
        raise InputError(
            f"No row has both a label among {listing(classes)} and a value to compare with. Give some."
        )
    if sums.n_left_out:
        warn(
            f"The comparison leaves out {rows_text(sums.n_left_out)}, for want of a label among the classes "
            "or of a value to compare with."
        )
    if positive is None and len(classes) == 2:
        positive = 1

    figures: dict[str, Paired] = {}
    lines: list[_Line] = []
    if sums.ranked is not None:
        figures, lines = _ranking_figures(sums.ranked.rows, classes, positive)
        _question_direction(sums)
    for name, title, differences in (
        ("log_loss", "Log loss", sums.log_loss),
        ("cost", "Loss per row", sums.cost),
    ):
        if differences is not None:
            figures[name] = differences.means(sums.n_rows)
            lines.append(_Line(title, figures[name], is_higher_better=False))

    fields = {name: figure.difference.value for name, figure in figures.items()}
    fields |= {f"{name}_interval": figure.difference.interval for name, figure in figures.items()}
    is_sampled = sums.ranked is not None and len(sums.ranked.rows) < sums.ranked.n_source_rows
    return Comparison(
        classes=classes,
        positive=None if positive is None else classes.tolist()[positive],
        n_rows=sums.n_rows,
        n_left_out=sums.n_left_out,
        first={name: figure.first for name, figure in figures.items()},
        second={name: figure.second for name, figure in figures.items()},
        _names=names,
        _lines=tuple(lines),
        _n_ranked=len(sums.ranked.rows) if sums.ranked is not None and is_sampled else None,
        **fields,
    )


class _DifferenceSums(NamedTuple):
    """Of the two sides' losses."""

    each: Floats  # (2,) the total loss of the first side and of the second
    powers: Floats  # sums of 1, of their difference and of its square, as `estimate_mean` takes them
    moves: Floats  # (2,) sums of how far below and above 0 a row's difference could have been
    squared_moves: Floats  # (2,) Σ move², so that Σ move² / Σ move is the usual size of one that is not 0
    stake: float  # what the choice of action could have cost in the rows where the two sides disagree at all

    @classmethod
    def of(cls, adder: Adder, first: Floats, second: Floats, possible: Floats, stakes: Floats) -> Self:
        """`possible` are (n_rows, n) differences that each row might have shown."""
        moves = np.array([-possible.min(axis=1), possible.max(axis=1)]).clip(0)
        return cls(
            each=np.array([first, second]) @ adder.frequencies,
            powers=adder.powers(first - second),
            moves=moves @ adder.frequencies,
            squared_moves=moves**2 @ adder.frequencies,
            stake=float(stakes @ adder.frequencies),
        )

    def means(self, n_rows: float) -> Paired:
        # The interval allows for a few more rows, with the usual size of move.
        if self.moves.any():
            usual_moves = np.nan_to_num(ratio(self.squared_moves, self.moves))
        else:  # Two models that chose alike on all these rows may yet choose differently on another.
            usual_moves = np.full(2, self.stake / n_rows)
        difference = estimate_mean(self.powers, np.array([1 / n_rows]), usual_moves / n_rows)
        first, second = (self.each / n_rows).tolist()
        return Paired(first, second, difference._replace(value=first - second))


@dataclass(frozen=True)
class _PairedSums:
    """The sums behind a comparison, and a sample of both sides' ranks. They merge."""

    classes: Labels
    log_loss: _DifferenceSums | None
    cost: _DifferenceSums | None
    ranked: Sample | None  # whose numbers are the first's ranks, and then the second's
    about: int | None
    n_rows: float
    n_left_out: float

    @classmethod
    def of(cls, first: ScoredRows, second: Comparator, most_ranked: int) -> Self:
        weights = first.frequencies * (second.is_known & (first.truth != MISSING))
        used = np.flatnonzero(weights)
        rows = first.take(used)
        clusters = np.zeros(len(rows), np.intp) if rows.groups is None else rows.groups.compact().codes
        adder = Adder(clusters, np.zeros(len(rows), np.intp), 1, rows.frequencies)
        logs = None if second.logs is None else second.logs[used]

        ranked = None
        if second.ranks is not None:
            both = np.hstack([_ranks(first.logs), second.ranks])
            all_rows = Rows(both, Coded(first.classes, first.truth), weights, (), first.start, first.groups)
            ranked = Sample.of(all_rows, SampleSize(most_ranked))
        return cls(
            classes=first.classes,
            log_loss=None if logs is None else _log_losses(rows, logs, adder),
            cost=None if second.chosen is None else _costs(rows, second.chosen[used], logs, adder),
            ranked=ranked,
            about=second.about,
            n_rows=float(weights.sum()),
            n_left_out=float((first.frequencies - weights).sum()),
        )

    def merge(self, other: Self) -> Self:
        """For batches without groups."""
        log_loss = None
        if self.log_loss is not None and other.log_loss is not None:
            log_loss = added(self.log_loss, other.log_loss)
        cost = None
        if self.cost is not None and other.cost is not None:
            cost = added(self.cost, other.cost)
        return replace(
            self,
            log_loss=log_loss,
            cost=cost,
            ranked=self.ranked and other.ranked and self.ranked.merge(other.ranked),
            n_rows=self.n_rows + other.n_rows,
            n_left_out=self.n_left_out + other.n_left_out,
        )


def _ranks(logs: Floats) -> Floats:
    logits = logits_of(logs)
    return logits[:, 1:] if logs.shape[1] == 2 else logits


def _log_losses(rows: ScoredRows, their_logs: Floats, adder: Adder) -> _DifferenceSums:
    own = (np.arange(len(rows)), rows.truth)
    ours = -rows.logs[own]
    theirs = -their_logs[own]
    with np.errstate(invalid="ignore"):  # Both may be infinite.
        return _DifferenceSums.of(adder, ours, theirs, (ours - theirs)[:, None], np.zeros(len(rows)))


def _costs(
    rows: ScoredRows, their_actions: Indices, their_logs: Floats | None, adder: Adder
) -> _DifferenceSums:
    assert rows.losses is not None
    losses = rows.losses.by_row(len(rows))
    each_row = np.arange(len(rows))
    # (n_rows, n_classes) what each side's action would cost under each class
    ours = losses[each_row, rows.chosen]
    theirs = losses[each_row, their_actions]

    stakes = np.zeros(len(rows))
    if their_logs is not None:
        may_differ = (rows.logs != their_logs).any(axis=1)
        stakes = np.ptp(losses, axis=1).max(axis=1) * may_differ
    own = (each_row, rows.truth)
    return _DifferenceSums.of(adder, ours[own], theirs[own], ours - theirs, stakes)


def _rankings(rows: Rows, classes: Labels, k: int) -> list[Ranking]:
    """The first's and the second's, of one class against the rest."""
    is_own = rows.labels.recode(find_labels(rows.labels.levels, classes)) == k
    clusters = np.zeros(len(rows), np.intp) if rows.groups is None else rows.groups.codes
    if len(classes) == 2:
        ranks = rows.numbers if k == 1 else -rows.numbers
    else:
        ranks = rows.numbers[:, [k, len(classes) + k]]
    return [Ranking.of(side, is_own, rows.frequencies, clusters) for side in ranks.T]


def _ranking_figures(
    rows: Rows, classes: Labels, positive: int | None
) -> tuple[dict[str, Paired], list[_Line]]:
    """The AUCs and the average precisions: under their fields' names, and as lines of the table."""
    judged = [positive] if positive is not None and len(classes) == 2 else list(range(len(classes)))
    precisions = []
    areas = []
    lines = []
    for k in judged:
        rankings = _rankings(rows, classes, k)
        precisions.append(_paired(AveragePrecision.of, *rankings))
        areas.append(_paired(Area.of, *rankings))
        if positive in (None, k):
            lines.append(_Line(f"Average precision of {classes[k]}", precisions[-1], is_higher_better=True))
            title = "AUC" if len(classes) == 2 else f"AUC of {classes[k]}"
            lines.append(_Line(title, areas[-1], is_higher_better=True))
    if len(judged) == 1:
        return {"auc": areas[0], "average_precision": precisions[0]}, lines
    return {"auc": Paired.stack(areas), "average_precision": Paired.stack(precisions)}, lines


def _paired(
    figure_of: Callable[[Ranking], Area | AveragePrecision], first: Ranking, second: Ranking
) -> Paired:
    """Zou's MOVER: the two figures' own intervals, combined through the correlation of their influences."""
    assert first.rows is not None
    assert second.rows is not None
    of_first = figure_of(first)
    of_second = figure_of(second)
    ours = of_first.estimate
    theirs = of_second.estimate
    difference = ours.value - theirs.value
    if np.array_equal(first.rows.cells, second.rows.cells):  # They rank alike.
        return Paired(ours.value, theirs.value, Estimate(difference, difference, difference))

    weights = first.rows.weights
    influences = np.array(
        [of_first.influences.ravel()[first.rows.cells], of_second.influences.ravel()[second.rows.cells]]
    )
    if first.is_clustered:
        influences = np.array([np.bincount(first.rows.clusters, weights * side) for side in influences])
        weights = np.ones(influences.shape[1])
    covariance = influences * weights @ influences.T
    correlation = np.nan_to_num(ratio(covariance[0, 1], np.sqrt(covariance[0, 0] * covariance[1, 1])))

    def combined(a: float, b: float) -> float:
        return float(np.sqrt(np.maximum(a**2 + b**2 - 2 * correlation * a * b, 0)))

    # The difference is low where ours is low and theirs is high.
    low = difference - combined(ours.value - ours.low, theirs.high - theirs.value)
    high = difference + combined(ours.high - ours.value, theirs.value - theirs.low)
    return Paired(ours.value, theirs.value, Estimate(difference, low, high))


def _question_direction(sums: _PairedSums) -> None:
    """Warn of a single column that ranks the rows backwards."""
    if sums.about is None or sums.ranked is None:
        return
    _, theirs = _rankings(sums.ranked.rows, sums.classes, sums.about)
    if Area.of(theirs).estimate.high < 0.5:
        warn(
            f"What the model is compared with should rise with {listing([sums.classes[sums.about]])}, but it "
            f"is higher for {listing([sums.classes[1 - sums.about]])}. If it is about that class, pass ",
            Option("positive", "CLASS", python="1 - p, or minus the score"),
            ".",
        )
