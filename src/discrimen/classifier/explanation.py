"""Why this row? The log odds between two classes, split into parts that sum exactly."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from discrimen.classifier.classifier import Classifier
from discrimen.classifier.points import Points
from discrimen.classifier.recalibrated import peeled
from discrimen.classifier.shapley import EXACT_COLUMNS, N_REASONS, shapley_values
from discrimen.data.arrays import Floats, Indices, Labels
from discrimen.data.cells import Cells, check_cells
from discrimen.data.coded import MISSING
from discrimen.data.features import Features
from discrimen.data.labels import find_labels
from discrimen.errors import InputError, listing
from discrimen.gaussian.density.densities import Densities
from discrimen.gaussian.density.explain import split_log_ratio
from discrimen.results.display import MOST_ROWS, Result, TextTable, cut_short, number, value_text

# A part this small is rounding, and no reason for anything.
_NEGLIGIBLE = 1e-9


@dataclass(frozen=True, repr=False)
class Explanation(Result):
    """log P(first class | x) − log P(second | x) = prior + constant + the sum of the features' parts.

    Attributes
    ----------
    classes : tuple
        The two classes. A positive part favours the first. One that was not named is an array of shape
        (n_rows,), with each row's own.
    features : tuple of str
        The numeric columns, then the categorical ones.
    prior : float, or ndarray of shape (n_rows,) unless both classes were named
        The log of the ratio of the two priors.
    constant : ndarray of shape (n_rows,)
        What belongs to no column: for QDA, what the sizes of the two covariances add, and for a scorecard
        the rest of its base points. A recalibration adds its offsets. Otherwise it is zero for LDA
        without `predictive`.
    parts : ndarray of shape (n_rows, n_features)
        For a scorecard, the feature's points, in log odds. For LDA, its weight times its offset from the
        midpoint of the two means. For QDA, its share of the two squared distances, with each cross term
        split evenly. For the automatic model, its Shapley value: what learning it adds, averaged over the
        orders in which the columns might be learnt. A missing value adds nothing, unless the model has
        found it to be evidence.
    is_exact : bool
        False where the parts are estimates, as the automatic model's are past a few columns. Their sum is
        exact even then.
    """

    classes: tuple[Any, Any]
    features: tuple[str, ...]
    prior: float | Floats
    constant: Floats
    parts: Floats
    is_exact: bool
    _rows: tuple[Features, Cells]

    @property
    def log_odds(self) -> Floats:
        """The sum, of shape (n_rows,)."""
        return self.prior + self.constant + self.parts.sum(axis=1)

    def reasons(self, n: int = N_REASONS) -> Labels:
        """The columns that most favour the first class, with their values, as in ``"late_payments=3"``.

        Parameters
        ----------
        n : int, default 4

        Returns
        -------
        ndarray of str of shape (n_rows, n)
            The strongest first, and then ``""`` where fewer than `n` columns favour that class.
        """
        if n < 1:
            raise InputError(f"n is {n}. Ask for one reason or more.")
        strongest = np.argsort(-self.parts, axis=1, kind="stable")[:, :n]
        strongest[np.take_along_axis(self.parts, strongest, axis=1) < _NEGLIGIBLE] = MISSING
        reasons = np.full((len(self.parts), n), "", object)
        for column in np.unique(strongest[strongest != MISSING]).tolist():
            rows, places = np.nonzero(strongest == column)
            reasons[rows, places] = _named_values(*self._rows, column, rows)
        return reasons

    def _tables(self) -> Iterator[TextTable]:
        n_rows = len(self.parts)
        pairs = (np.broadcast_to(np.array(label, object), n_rows) for label in self.classes)
        shown = replace(self, parts=self.parts[:MOST_ROWS])
        rows = zip(*pairs, self.log_odds, shown.reasons(), strict=False)
        yield TextTable(
            "Reasons",
            ["For", "Against", "Strongest first", "Log odds"],
            [[str(a), str(b), ", ".join(filter(None, why)), number(odds)] for a, b, odds, why in rows],
            "The columns that most favour one class over the other."
            + " They are estimates." * (not self.is_exact)
            + cut_short(MOST_ROWS, n_rows, "first", "rows"),
            n_names=3,
        )


def explain(classifier: Classifier, cells: Cells, first: Any = None, second: Any = None) -> Explanation:
    """A class that is not named is each row's most probable, apart from the other one."""
    rows, features = cells.numbers.astype(np.float64), classifier.features
    check_cells(rows, range(len(rows)), cells.allow_missing)
    a, b = _compared(classifier, cells, first, second)
    scorer, weight, offsets = peeled(classifier.scorer, len(classifier.classes))
    if (densities := scorer.densities_alone) is not None:
        split, is_exact = _split_densities(densities, rows, a, b), True
    elif isinstance(scorer, Points):
        split, is_exact = _split_points(scorer, features.in_own_levels(cells), a, b), True
    else:
        split = np.zeros(len(rows)), shapley_values(scorer, features.in_own_levels(cells), a, b)
        is_exact = features.n_columns <= EXACT_COLUMNS
    prior: float | Floats = classifier.log_priors[a] - classifier.log_priors[b]
    if first is not None and second is not None:
        prior = float(np.subtract(*classifier.log_priors[find_labels([first, second], classifier.classes)]))
    classes = (
        classifier.classes[a] if first is None else first,
        classifier.classes[b] if second is None else second,
    )
    constant, parts = weight * split[0] + offsets[a] - offsets[b], weight * split[1]
    return Explanation(classes, features.columns, prior, constant, parts, is_exact, (features, cells))


def _compared(classifier: Classifier, cells: Cells, first: Any, second: Any) -> list[Indices]:
    """The positions of each row's two classes."""
    named = [label for label in (first, second) if label is not None]
    positions = find_labels(named, classifier.classes).tolist()
    if MISSING in positions:
        raise InputError(
            f"Cannot compare {listing(named)}: the model lacks such a class. "
            f"Pick two of {listing(classifier.classes)}."
        )
    pair = [np.full(len(cells.numbers), position) for position in positions]
    if len(pair) < 2:
        others = np.delete(np.arange(len(classifier.classes)), positions)
        ranks = np.argsort(-classifier.score(cells, "relative")[:, others], axis=1, kind="stable")
        pair += list(others[ranks[:, : 2 - len(pair)].T])
    return pair[::-1] if first is None and second is not None else pair


def _split_densities(
    densities: Densities, rows: Floats, first: Indices, second: Indices
) -> tuple[Floats, Floats]:
    constant, parts = np.empty(len(rows)), np.empty(rows.shape)
    for a, b in set(zip(first.tolist(), second.tolist(), strict=True)):
        these = (first == a) & (second == b)
        constant[these], parts[these] = split_log_ratio(densities, rows[these], a, b)
    return constant, parts


def _split_points(card: Points, cells: Cells, first: Indices, second: Indices) -> tuple[Floats, Floats]:
    rows, parts = (
        np.arange(len(first)),
        np.zeros((len(first), cells.numbers.shape[1] + len(cells.categories))),
    )
    for bins, points in zip(card.bins, card.terms(cells), strict=True):
        parts[:, bins.column] = points[rows, first] - points[rows, second]
    return card.base[first] - card.base[second], parts


def _named_values(features: Features, cells: Cells, column: int, rows: Indices) -> Labels:
    """Each distinct value is spelled once."""
    name = features.columns[column]
    if column < features.n_numeric:
        values, codes = np.unique(cells.numbers[rows, column], return_inverse=True)
        texts = [
            "(missing)" if np.isnan(value) else value_text(value, name in features.dates) for value in values
        ]
    else:
        levels, codes = cells.categories[column - features.n_numeric].take(rows).compact()
        texts = [*map(str, levels.tolist()), "(missing)"]
    return np.array([f"{name}={text}" for text in texts], object)[codes]
