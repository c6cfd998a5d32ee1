"""Two ways to judge the same rows, and how far they differ."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from discrimen.analysis.evaluation.ranks import Ranking, logits_of
from discrimen.analysis.evaluation.roc import Area
from discrimen.analysis.evaluation.scored_rows import ScoredRows
from discrimen.analysis.evaluation.tally import Total
from discrimen.analysis.shares import mean_interval, ratio
from discrimen.data.arrays import Floats, Indices, Labels, Mask
from discrimen.data.coded import MISSING, Coded
from discrimen.data.labels import find_labels
from discrimen.data.rows import Rows
from discrimen.data.sample import Sample, SampleSize
from discrimen.errors import InputError, Option, listing, warn
from discrimen.results.display import Answer, Result, TextTable, number, ranged, rows_text

_FIGURES = {"auc": "AUC", "log_loss": "Log loss", "cost": "Loss per row"}


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Result):
    """The first classifier's figures minus the second's, on the same rows. It prints as a table.

    A figure that the second cannot give is None, and so is its interval.

    Attributes
    ----------
    classes : ndarray of shape (n_classes,)
    n_rows : float
        The rows compared, or the sum of their weights.
    n_left_out : float
        Those without a label among the classes, or without a value of the second.
    auc : float, or ndarray of shape (n_classes,) past two classes
        Above 0 where the first ranks better.
    log_loss, cost : float
        Below 0 where the first is better.
    auc_interval, log_loss_interval, cost_interval : tuple of two floats
        Paired 95% intervals. Past two classes `auc_interval` has shape (n_classes, 2).
    first, second : dict
        Each one's own ``auc``, ``log_loss`` and ``cost``, where both have it.
    """

    classes: Labels
    n_rows: float
    n_left_out: float
    first: dict[str, Any]
    second: dict[str, Any]
    auc: float | Floats | None = None
    auc_interval: tuple[float, float] | Floats | None = None
    log_loss: float | None = None
    log_loss_interval: tuple[float, float] | None = None
    cost: float | None = None
    cost_interval: tuple[float, float] | None = None
    _names: tuple[str, str] = ("First", "Second")
    _n_ranked: int | None = None  # if the AUCs are of a sample

    def _differences(self) -> Iterator[tuple[str, Floats, str]]:
        """Each figure's title; both values, the difference and its ends; and who is clearly better."""
        for name, title in _FIGURES.items():
            if name not in self.first:
                continue
            values = np.column_stack([self.first[name], self.second[name], getattr(self, name)])
            rows = np.hstack([values, np.atleast_2d(getattr(self, f"{name}_interval"))])
            for row, label in zip(rows, self.classes, strict=False):
                higher, lower = self._names if name == "auc" else self._names[::-1]
                better = higher if row[3] > 0 else lower if row[4] < 0 else ""
                yield title + f" of {label}" * (len(rows) > 1), row, better

    def _answers(self) -> Iterator[Answer]:
        """The last figure is the nearest to what decisions cost."""
        title, (ours, theirs, *difference), better = list(self._differences())[-1]
        yield Answer(
            "Which does better?",
            better or ("These rows cannot tell" if np.isnan(difference).any() else "No clear difference"),
            f"{title}: {number(ours)} ({self._names[0]}) against {number(theirs)} ({self._names[1]}). The "
            f"difference is {ranged(*difference)}.",
        )

    def _tables(self) -> Iterator[TextTable]:
        yield TextTable(
            "Comparison",
            ["", "Better", *self._names, "Difference"],
            [
                [title, better or "unclear", number(row[0]), number(row[1]), ranged(*row[2:])]
                for title, row, better in self._differences()
            ],
            f"On the same {rows_text(self.n_rows)}, with paired 95% intervals. One is called better where "
            "the interval leaves out 0."
            + (f" The AUCs are of a random {rows_text(self._n_ranked)}." if self._n_ranked else ""),
            n_names=2,
        )


class Rival(NamedTuple):
    """What the second classifier says of some rows, as far as it says anything."""

    is_known: Mask
    ranks: Floats | None = None  # (n_rows, n_classes), or with two classes (n_rows, 1) for the second
    logs: Floats | None = None
    chosen: Indices | None = None

    @classmethod
    def of(cls, scored: ScoredRows, is_known: Mask | None = None) -> Self:
        is_known = np.ones(len(scored.logs), bool) if is_known is None else is_known
        return cls(is_known, _ranks(scored.logs), scored.logs, scored.chosen)


def _ranks(logs: Floats) -> Floats:
    return logits_of(logs)[:, logs.shape[1] == 2 :]


@dataclass(frozen=True)
class Pairs:
    """The sums behind a comparison, and the rows that are ranked. They merge, as a `Tally` does."""

    classes: Labels
    sums: Mapping[str, Floats]
    ranked: Sample | None
    n_rows: float
    n_left_out: float

    @classmethod
    def of(cls, first: ScoredRows, second: Rival, most_ranked: int) -> Self:
        classes, n_rows = first.classes, len(first.logs)
        truth = first.labels.recode(find_labels(first.labels.levels, classes))
        given = np.ones(n_rows) if first.weights is None else first.weights
        weights = given * (second.is_known & (truth != MISSING))
        used = np.flatnonzero(weights)
        sums: dict[str, Floats] = {}
        rows, own = first.take(used), (np.arange(len(used)), truth[used])
        clusters = np.zeros(len(used), np.intp) if rows.groups is None else rows.groups.compact().codes
        total = Total(clusters, 0 * clusters, 0, weights[used])
        if second.logs is not None:
            sums |= _loss_sums("log_loss", total, -rows.logs[own], -second.logs[used][own])
        if second.chosen is not None and rows.loss is not None:
            losses = np.broadcast_to(rows.loss[1], (len(used), *rows.loss[1].shape[-2:]))
            ours, theirs = losses[own[0], rows.chosen], losses[own[0], second.chosen[used]]
            sums |= _loss_sums("cost", total, ours[own], theirs[own], ours - theirs)
            # Two models that chose alike on all these rows may yet choose differently on another.
            may_differ = second.logs is not None and (rows.logs != second.logs[used]).any(axis=1)
            sums["cost_stake"] = (np.ptp(losses, axis=1).max(axis=1) * may_differ) @ total.weights
        ranked = None
        if second.ranks is not None:
            both, labels = np.hstack([_ranks(first.logs), second.ranks]), Coded(classes, truth)
            ranked = Sample.of(
                Rows(both, labels, weights, (), first.start, first.groups), SampleSize(most_ranked)
            )
        return cls(classes, sums, ranked, float(weights.sum()), float((given - weights).sum()))

    def merge(self, other: Self) -> Self:
        """For batches without groups."""
        sums = {name: values + other.sums[name] for name, values in self.sums.items()}
        ranked = self.ranked and other.ranked and self.ranked.merge(other.ranked)
        return type(self)(
            self.classes, sums, ranked, self.n_rows + other.n_rows, self.n_left_out + other.n_left_out
        )

    def comparison(self) -> Comparison:
        if not self.n_rows:
            raise InputError(
                f"No row has both a label among {listing(self.classes)} and a value to compare with. Give "
                "some."
            )
        if self.n_left_out:
            warn(
                f"The comparison leaves out {rows_text(self.n_left_out)}, for want of a label among the "
                "classes or of a value to compare with."
            )
        found: dict[str, Any] = {
            name: self._means(name) for name in ("log_loss", "cost") if name in self.sums
        }
        is_sampled = self.ranked is not None and len(self.ranked.rows) < self.ranked.n_source_rows
        if self.ranked is not None:
            found["auc"] = _areas(self.ranked.rows, self.classes)
        figures: dict[str, Any] = {name: ours - theirs for name, (ours, theirs, _) in found.items()}
        figures |= {f"{name}_interval": interval for name, (*_, interval) in found.items()}
        first, second = ({name: each[side] for name, each in found.items()} for side in (0, 1))
        n_ranked = len(self.ranked.rows) if self.ranked and is_sampled else None
        return Comparison(
            self.classes, self.n_rows, self.n_left_out, first, second, **figures, _n_ranked=n_ranked
        )

    def _means(self, name: str) -> tuple[Any, Any, Any]:
        ours, theirs = (self.sums[f"{name}_each"] / self.n_rows).tolist()
        sizes, squares = self.sums[f"{name}_steps"]
        stake = self.sums.get(f"{name}_stake", 0) / self.n_rows
        steps = np.where(sizes.any(), np.nan_to_num(ratio(squares, sizes)), stake) / self.n_rows
        return ours, theirs, mean_interval(self.sums[name], np.array([1 / self.n_rows]), steps)


def _loss_sums(
    name: str, total: Total, ours: Floats, theirs: Floats, possible: Floats | None = None
) -> dict[str, Floats]:
    """`possible` are each row's differences under any class. Their usual size is the step of the interval."""
    with np.errstate(invalid="ignore"):  # Both log losses may be infinite.
        differences = ours - theirs
        possible = differences[:, None] if possible is None else possible
        moves = np.array([-possible.min(axis=1), possible.max(axis=1)]).clip(0)
        return {
            name: total.powers(differences),
            f"{name}_each": np.array([ours, theirs]) @ total.weights,
            f"{name}_steps": np.array([moves, moves**2]) @ total.weights,
        }


def _question_direction(area: Area, classes: Labels) -> None:
    if len(classes) == 2 and area.interval[1] < 0.5:
        warn(
            f"What the model is compared with should rise with {listing(classes[1:])}, but it is higher for "
            f"{listing(classes[:1])}. If it is about that class, pass ",
            Option("positive", "CLASS", python="1 - p, or minus the score"),
            ".",
        )


def _areas(rows: Rows, classes: Labels) -> tuple[Any, Any, Any]:
    truth = rows.labels.recode(find_labels(rows.labels.levels, classes))
    clusters = np.zeros(len(rows), np.intp) if rows.groups is None else rows.groups.codes
    ours, theirs = np.split(rows.numbers.T, 2)
    judged = range(len(classes) - len(ours), len(classes))
    found = [
        _paired_area(classes, *(Ranking.of(each, truth == k, rows.frequencies, clusters) for each in pair))
        for k, *pair in zip(judged, ours, theirs, strict=True)
    ]
    first, second, intervals = map(np.array, zip(*found, strict=True))
    return found[0] if len(found) == 1 else (first, second, intervals)


def _paired_area(
    classes: Labels, first: Ranking, second: Ranking
) -> tuple[float, float, tuple[float, float]]:
    """Zou's MOVER: the two areas' own intervals, combined through DeLong's correlation between them."""
    assert first.rows is not None
    assert second.rows is not None
    (cells, weights, clusters), ours, theirs = first.rows, Area.of(first), Area.of(second)
    _question_direction(theirs, classes)
    if np.array_equal(cells, second.rows[0]) and not np.isnan(ours.auc):
        return ours.auc, theirs.auc, (0.0, 0.0)
    influences = np.array([ours.influences.ravel()[cells], theirs.influences.ravel()[second.rows[0]]])
    if first.is_clustered:
        influences = np.array([np.bincount(clusters, weights * each) for each in influences])
        weights = np.ones(influences.shape[1])
    covariance = influences * weights @ influences.T
    correlation = np.nan_to_num(ratio(covariance[0, 1], np.sqrt(covariance[0, 0] * covariance[1, 1])))
    # The difference is low where ours is low and theirs is high.
    a, b = np.abs(ours.auc - np.array(ours.interval)), np.abs(theirs.auc - np.array(theirs.interval))[::-1]
    down, up = np.sqrt(np.maximum(a**2 + b**2 - 2 * correlation * a * b, 0)).tolist()
    return ours.auc, theirs.auc, (ours.auc - theirs.auc - down, ours.auc - theirs.auc + up)
