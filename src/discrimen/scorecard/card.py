"""A scorecard for people to read: its log odds as points."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from numbers import Real
from textwrap import shorten
from typing import Any, Self

import numpy as np

from discrimen.bayes.posterior import sigmoid
from discrimen.classifier.classifier import Classifier
from discrimen.classifier.points import Bins, Intervals, LevelSets
from discrimen.data.arrays import Floats
from discrimen.data.coded import MISSING
from discrimen.data.features import Features
from discrimen.data.labels import find_labels
from discrimen.errors import SCORECARD, InputError, Option, listing
from discrimen.gaussian.covariance.options import check_option
from discrimen.results.display import Result, TextTable, count, percent, value_text

_LONGEST_NAME = 50  # of a bin in a table
_DOUBLINGS = 12  # of the odds each way, at most, in the table of probabilities


@dataclass(frozen=True, repr=False)
class Card(Result):
    """A row's total is the base points plus those of its bin in each column. An unseen level gets none.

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
        pdo: float = 20.0,
        score: float = 600.0,
        odds: float = 50.0,
        favours: Any = None,
    ) -> Self:
        if (card := model.scorecard) is None:
            raise InputError("Only a scorecard has points. Fit with ", SCORECARD, ".")
        for name, value in (("points_to_double", pdo), ("odds", odds)):
            check_option(
                name, value, lambda x: isinstance(x, Real) and 0 < float(x) < math.inf, "a number above 0"
            )
        factor, labels, features = pdo / math.log(2), model.classes.tolist(), model.features
        if len(labels) > 2:
            even, classes, contrast = 0.0, tuple(labels), np.eye(len(labels))
            scale = f"Each {pdo:g} points of lead double one class's odds against another."
        elif (k := 1 if favours is None else find_labels([favours], labels)[0]) == MISSING:
            raise InputError(Option("favours"), f" is {favours!r}, no class. Use {listing(labels)}.")
        else:
            even, classes = score - factor * math.log(odds), (labels[k],)
            contrast = np.where(np.arange(2) == k, 1.0, -1.0)[:, None]
            scale = (
                f"{score:g} points are odds of {odds:g} to 1 on {labels[k]!r}, and each {pdo:g} double them."
            )
        log_priors = model.log_priors.clip(min=-1e3)  # A prior of 0 must not make NaN.
        base = (even if len(classes) == 1 else score) + factor * (card.base + log_priors) @ contrast
        tables = [base[None], *(factor * table @ contrast for table in card.tables)]

        # By Hoeffding's lemma, errors of range r in log odds cost at most r²/8. Columns count as independent.
        errors = [np.round(table) - table for table in tables]
        ranges = [(np.ptp(e, axis=1) if len(classes) > 1 else np.abs(e[:, 0])) / factor for e in errors]
        loss = sum(np.average(r**2, weights=n) for r, n in zip(ranges, [None, *card.counts], strict=True)) / 8
        extremes = (
            np.sum([[table.min(), table.max()] for table in tables], axis=0)
            if len(classes) == 1
            else (0, np.inf)
        )
        totals = pdo * (round(even / pdo) + np.arange(-_DOUBLINGS, _DOUBLINGS + 1.0))
        totals = totals[(totals > min(extremes[0], even) - pdo) & (totals < max(extremes[1], even) + pdo)]
        lines = [(features.columns[b.column], name) for b in card.bins for name in _bin_names(b, features)]
        points = np.concatenate(tables)[1:] + 0.0
        return cls(
            tuple(feature for feature, _ in lines),
            tuple(name for _, name in lines),
            np.concatenate([[], *card.counts]),
            *((points, base) if len(classes) > 1 else (points[:, 0], base.item())),
            classes,
            dict(zip(totals.tolist(), sigmoid((totals - even) / factor).tolist(), strict=True)),
            float(loss),
            math.tanh(sum(r.max() for r in ranges) / 4),
            scale,
            card.rising(features, model.classes),
        )

    def _data(self) -> dict[str, Any]:
        keys = [f"points_{label}" for label in self.classes] if self.points.ndim > 1 else ["points"]
        points = dict(zip(keys, np.atleast_2d(self.points.T), strict=True))
        return {"feature": self.feature, "bin": self.bin, "rows": self.rows} | points

    def _remarks(self) -> Iterator[str]:
        bases = zip(self.classes, np.atleast_1d(self.base_points), strict=True)
        yield f"Base points: {', '.join(f'{round(base)} for {label!r}' for label, base in bases)}."
        yield f"Add the points of one bin of each column. An unseen level gets none. {self._scale}"
        yield (
            f"The model uses exact points. Whole ones add at most about {self.rounding_loss:.1g} to the "
            f"log loss, and move no probability by more than {self.rounding_shift:.2g}."
        )

    def _tables(self) -> Iterator[TextTable]:
        points = np.atleast_2d(self.points.T).T
        header = ["Bin", "Rows", *(self.classes if len(self.classes) > 1 else ["Points"])]
        lines: dict[str, list[list[str]]] = {}
        for feature, name, n_rows, values in zip(self.feature, self.bin, self.rows, points, strict=True):
            lines.setdefault(feature, []).append([name, count(n_rows), *(str(round(v)) for v in values)])
        for feature, rows in lines.items():
            note = f"{self._rising.get(feature)!r} never gets less probable as it rises." * (
                feature in self._rising
            )
            for row in rows:
                if len(row[0]) > _LONGEST_NAME:
                    row[0], note = (
                        f"{row[0][: _LONGEST_NAME - 1]}…",
                        f"{note} In full: {shorten(row[0], 2000)}.",
                    )
            yield TextTable(feature, header, rows, note.strip())
        rows = [[f"{total:g}", percent(p)] for total, p in self.probabilities.items()]
        header = ["Lead", "Share of the two"] if len(self.classes) > 1 else ["Total", f"P({self.classes[0]})"]
        yield TextTable("From points to probability", header, rows, "")


def _bin_names(bins: Bins, features: Features) -> list[str]:
    if isinstance(bins, LevelSets):
        levels = features.levels[bins.column - features.n_numeric]
        names = [", ".join(map(str, levels[bins.of_level == code])) for code in range(bins.n_codes - 1)]
    elif isinstance(bins, Intervals) and len(bins.edges):
        edges = [value_text(edge, features.names[bins.column] in features.dates) for edge in bins.edges]
        names = [f"< {edges[0]}", *(f"{low} to < {high}" for low, high in pairwise(edges)), f">= {edges[-1]}"]
    else:
        names = ["any value"]
    return [*names, "(missing)"]
