"""A scorecard for people to read: its log odds as points."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from numbers import Real
from textwrap import shorten
from typing import Any, NamedTuple, Self

import numpy as np

from discrimen.bayes.posterior import sigmoid
from discrimen.classifier.classifier import Classifier
from discrimen.classifier.explanation import cell_text
from discrimen.classifier.points import Bins, Intervals, LevelSets
from discrimen.errors import SCORECARD, InputError, Option, listing
from discrimen.gaussian.covariance.options import check_option
from discrimen.results.display import Result, TextTable, count, percent
from discrimen.rows.arrays import Floats
from discrimen.rows.coded import MISSING, RARE
from discrimen.rows.labels import find_labels
from discrimen.table.schema import Schema

_LONGEST_NAME = 50  # of a bin in a table
_LONGEST_NOTE = 2000  # that gives such a name in full
_DOUBLINGS = 12  # of the odds each way, at most, in the table of probabilities


class _Scale(NamedTuple):
    """How class scores become points."""

    classes: tuple[Any, ...]  # those that have points
    contrast: Floats  # (n_all_classes, n_classes) from class scores to the log odds that points measure
    points_to_double: float
    base: float  # the points of a score of 0
    even: float  # the total, or past two classes the lead, at even odds
    words: str

    @classmethod
    def of(cls, labels: list[Any], points_to_double: float, score: float, odds: float, favours: Any) -> Self:
        check_option("points_to_double", points_to_double, _is_positive, "a number above 0")
        check_option("score", score, lambda x: isinstance(x, Real) and math.isfinite(x), "a number")
        check_option("odds", odds, _is_positive, "a number above 0")
        if len(labels) > 2:
            words = f"Each {points_to_double:g} points of lead double one class's odds against another."
            return cls(tuple(labels), np.eye(len(labels)), points_to_double, score, 0.0, words)

        favoured = 1 if favours is None else find_labels([favours], labels)[0]
        if favoured == MISSING:
            raise InputError(Option("favours"), f" is {favours!r}, no class. Use {listing(labels)}.")
        contrast = np.where(np.arange(2) == favoured, 1.0, -1.0)[:, None]
        even = score - points_to_double * math.log2(odds)
        words = (
            f"{score:g} points are odds of {odds:g} to 1 on {labels[favoured]!r}, "
            f"and each {points_to_double:g} double them."
        )
        return cls((labels[favoured],), contrast, points_to_double, even, even, words)

    @property
    def per_log_odds(self) -> float:
        return self.points_to_double / math.log(2)

    def points(self, scores: Floats) -> Floats:
        return self.per_log_odds * scores @ self.contrast

    def probabilities(self, tables: Sequence[Floats]) -> dict[float, float]:
        """From round totals, over the range that these tables can add up to, to their probabilities."""
        step = self.points_to_double
        if len(self.classes) == 1:
            lowest = min(self.even, sum(table.min() for table in tables))
            highest = max(self.even, sum(table.max() for table in tables))
        else:
            lowest = 0.0
            highest = math.inf
        totals = step * (round(self.even / step) + np.arange(-_DOUBLINGS, _DOUBLINGS + 1.0))
        totals = totals[(totals > lowest - step) & (totals < highest + step)]
        probabilities = sigmoid((totals - self.even) / self.per_log_odds)
        return dict(zip(totals.tolist(), probabilities.tolist(), strict=True))

    def cost_of_rounding(self, tables: Sequence[Floats], counts: Sequence[Floats]) -> tuple[float, float]:
        """Bounds on what whole points add to the log loss, and on how far they move a probability.

        By Hoeffding's lemma, errors of range r in log odds cost at most r²/8. Columns count as independent.
        """
        loss = 0.0
        widest = 0.0
        for table, n_rows in zip(tables, counts, strict=True):
            errors = (np.round(table) - table) / self.per_log_odds
            ranges = np.ptp(errors, axis=1) if len(self.classes) > 1 else np.abs(errors[:, 0])
            loss += float(np.average(ranges**2, weights=n_rows)) / 8
            widest += ranges.max()
        return loss, math.tanh(widest / 4)


def _is_positive(value: object) -> bool:
    return isinstance(value, Real) and 0 < float(value) < math.inf


@dataclass(frozen=True, repr=False)
class Card(Result):
    """A row's total is the base points plus those of its bin in each column.

    It prints with whole points. The attributes, and the columns that `to_dict` gives, are exact.

    Attributes
    ----------
    feature, bin : tuple of str of length n_bins
    rows : ndarray of shape (n_bins,)
        The training rows in each bin.
    points : ndarray of shape (n_bins,), or (n_bins, n_classes) past two classes
        `to_dict` then has a column ``points_<class>`` for each.
    base_points : float, or ndarray of shape (n_classes,) past two classes
    classes : tuple
        Those that the points favour: one, or past two classes all.
    probabilities : dict
        From some totals to that class's probability. Past two classes, from one class's lead in points over
        another to its share of their two probabilities.
    rounding_loss, rounding_shift : float
        About the most that whole points add to the log loss, and the most that they move any probability.
    """

    feature: tuple[str, ...]
    bin: tuple[str, ...]
    rows: Floats
    points: Floats
    base_points: Any
    classes: tuple[Any, ...]
    probabilities: dict[float, float]
    rounding_loss: float
    rounding_shift: float
    _scale: str
    _rising: dict[str, Any]

    @classmethod
    def of(
        cls,
        model: Classifier,
        points_to_double: float = 20.0,
        score: float = 600.0,
        odds: float = 50.0,
        favours: Any = None,
    ) -> Self:
        card = model.scorecard
        if card is None:
            raise InputError("Only a scorecard has points. Fit with ", SCORECARD, ".")
        scale = _Scale.of(model.classes.tolist(), points_to_double, score, odds, favours)
        log_priors = model.log_priors.clip(min=-1e3)  # A prior of 0 must not make NaN.
        base = scale.base + scale.points(card.base + log_priors)
        # The base counts as a first table, of one bin.
        tables = [base[None], *map(scale.points, card.tables)]
        rounding_loss, rounding_shift = scale.cost_of_rounding(tables, [np.ones(1), *card.counts])

        features = model.features
        lines = [(bins.column, name) for bins in card.bins for name in _bin_names(bins, features)]
        points = np.concatenate(tables)[1:] + 0.0  # which turns -0.0 into 0.0
        has_one_total = len(scale.classes) == 1
        return cls(
            feature=tuple(features.columns[column] for column, _ in lines),
            bin=tuple(name for _, name in lines),
            rows=np.concatenate([[], *card.counts]),
            points=points[:, 0] if has_one_total else points,
            base_points=base.item() if has_one_total else base,
            classes=scale.classes,
            probabilities=scale.probabilities(tables),
            rounding_loss=rounding_loss,
            rounding_shift=rounding_shift,
            _scale=scale.words,
            _rising=card.rising(features, model.classes),
        )

    def _data(self) -> dict[str, Any]:
        columns: dict[str, Any] = {"feature": self.feature, "bin": self.bin, "rows": self.rows}
        if len(self.classes) == 1:
            return columns | {"points": self.points}
        return columns | {f"points_{label}": self.points[:, k] for k, label in enumerate(self.classes)}

    def _remarks(self) -> Iterator[str]:
        bases = zip(self.classes, np.atleast_1d(self.base_points), strict=True)
        listed = ", ".join(f"{round(base)} for {label!r}" for label, base in bases)
        yield f"Base points: {listed}."
        unlisted = "An unseen level gets none."
        if any(RARE in name for name in self.bin):
            unlisted = (
                f"A level that is not listed counts as {RARE}, or gets none if its column has no such bin."
            )
        yield f"Add the points of one bin of each column. {unlisted} {self._scale}"
        yield (
            f"The model uses exact points. Whole ones add at most about {self.rounding_loss:.1g} to the "
            f"log loss, and move no probability by more than {self.rounding_shift:.2g}."
        )

    def _tables(self) -> Iterator[TextTable]:
        lines_of: dict[str, list[int]] = {}
        for line, feature in enumerate(self.feature):
            lines_of.setdefault(feature, []).append(line)
        for feature, lines in lines_of.items():
            yield self._table_of(feature, lines)

        header = ["Lead", "Share of the two"] if len(self.classes) > 1 else ["Total", f"P({self.classes[0]})"]
        rows = [[f"{total:g}", percent(probability)] for total, probability in self.probabilities.items()]
        yield TextTable("From points to probability", header, rows, "")

    def _table_of(self, feature: str, lines: Sequence[int]) -> TextTable:
        notes = []
        if feature in self._rising:
            notes.append(f"{self._rising[feature]!r} never gets less probable as it rises.")
        rows = []
        for line in lines:
            name = self.bin[line]
            if len(name) > _LONGEST_NAME:
                notes.append(f"In full: {shorten(name, _LONGEST_NOTE)}.")
                name = f"{name[: _LONGEST_NAME - 1]}…"
            whole_points = [str(round(points)) for points in np.atleast_1d(self.points[line])]
            rows.append([name, count(self.rows[line]), *whole_points])
        point_headings = self.classes if len(self.classes) > 1 else ["Points"]
        return TextTable(feature, ["Bin", "Rows", *point_headings], rows, " ".join(notes))


def _bin_names(bins: Bins, features: Schema) -> list[str]:
    """One for each code."""
    if isinstance(bins, Intervals):
        return [*_interval_names(bins, features), "(missing)"]
    assert isinstance(bins, LevelSets)
    levels = features.levels[bins.column - features.n_numeric]
    names = [", ".join(map(str, levels[bins.of_level == code])) for code in range(bins.n_codes - 1)]
    return [*names, "(missing)"]


def _interval_names(bins: Intervals, features: Schema) -> list[str]:
    edges = [cell_text(edge, bins.column, features) for edge in bins.edges]
    special = [f"{cell_text(code, bins.column, features)} (special)" for code in bins.special]
    if not edges:
        return ["any other value" if special else "any value", *special]
    between = [f"{low} to < {high}" for low, high in pairwise(edges)]
    return [f"< {edges[0]}", *between, f">= {edges[-1]}", *special]
