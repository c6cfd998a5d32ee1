"""Why this row? The log odds between two classes, split into parts that sum exactly."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

import numpy as np

from discrimen.classifier.classifier import Classifier
from discrimen.classifier.points import Points
from discrimen.classifier.recalibrated import peeled
from discrimen.classifier.shapley import EXACT_COLUMNS, N_REASONS, shapley_values
from discrimen.errors import InputError, listing
from discrimen.gaussian.density.densities import Densities
from discrimen.gaussian.density.explain import split_log_ratio
from discrimen.results.display import MOST_ROWS, Result, TextTable, cut_short, number, value_text
from discrimen.rows.arrays import Floats, Indices, Labels
from discrimen.rows.cells import Cells, check_cells
from discrimen.rows.coded import MISSING
from discrimen.rows.labels import find_labels
from discrimen.table.fields import DATE, DURATION
from discrimen.table.schema import Schema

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
    _rows: tuple[Schema, Cells]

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
        firsts, seconds = (np.broadcast_to(np.array(label, object), n_rows) for label in self.classes)
        log_odds = self.log_odds
        shown = replace(self, parts=self.parts[:MOST_ROWS])
        rows = [
            [str(firsts[i]), str(seconds[i]), ", ".join(filter(None, reasons)), number(log_odds[i])]
            for i, reasons in enumerate(shown.reasons())
        ]
        note = "The columns that most favour one class over the other."
        if not self.is_exact:
            note += " They are estimates."
        note += cut_short(MOST_ROWS, n_rows, "first", "rows")
        yield TextTable("Reasons", ["For", "Against", "Strongest first", "Log odds"], rows, note, n_names=3)


def explain(classifier: Classifier, cells: Cells, first: Any = None, second: Any = None) -> Explanation:
    """Each row's log odds in parts. A class that is not named is the row's most probable other one."""
    features = classifier.features
    numbers = cells.numbers.astype(np.float64)
    check_cells(numbers, range(len(numbers)), cells.allow_missing)
    firsts, seconds = _compared(classifier, cells, first, second)

    # A recalibration multiplies the fitted scores by a weight, and adds offsets.
    scorer, weight, offsets = peeled(classifier.scorer, len(classifier.classes))
    is_exact = True
    if scorer.densities_alone is not None:
        constant, parts = _split_densities(scorer.densities_alone, numbers, firsts, seconds)
    elif isinstance(scorer, Points):
        constant, parts = _split_points(scorer, features.in_own_levels(cells), firsts, seconds)
    else:
        constant = np.zeros(len(numbers))
        parts = shapley_values(scorer, features.in_own_levels(cells), firsts, seconds)
        is_exact = features.n_columns <= EXACT_COLUMNS
    constant = weight * constant + offsets[firsts] - offsets[seconds]

    log_priors = classifier.log_priors
    prior: float | Floats = log_priors[firsts] - log_priors[seconds]
    if first is not None and second is not None:
        of_first, of_second = log_priors[find_labels([first, second], classifier.classes)]
        prior = float(of_first - of_second)
    classes = (
        classifier.classes[firsts] if first is None else first,
        classifier.classes[seconds] if second is None else second,
    )
    return Explanation(
        classes, features.columns, prior, constant, weight * parts, is_exact, (features, cells)
    )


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
    n_unnamed = 2 - len(pair)
    if n_unnamed:
        others = np.delete(np.arange(len(classifier.classes)), positions)
        scores = classifier.score(cells, "relative")[:, others]
        best_first = np.argsort(-scores, axis=1, kind="stable")
        pair += [others[best_first[:, rank]] for rank in range(n_unnamed)]
    only_second_is_named = first is None and second is not None
    return pair[::-1] if only_second_is_named else pair


def _split_densities(
    densities: Densities, numbers: Floats, firsts: Indices, seconds: Indices
) -> tuple[Floats, Floats]:
    constant = np.empty(len(numbers))
    parts = np.empty(numbers.shape)
    for first, second in set(zip(firsts.tolist(), seconds.tolist(), strict=True)):
        these = (firsts == first) & (seconds == second)
        constant[these], parts[these] = split_log_ratio(densities, numbers[these], first, second)
    return constant, parts


def _split_points(card: Points, cells: Cells, firsts: Indices, seconds: Indices) -> tuple[Floats, Floats]:
    n_rows, n_numeric = cells.numbers.shape
    rows = np.arange(n_rows)
    parts = np.zeros((n_rows, n_numeric + len(cells.categories)))
    for bins, points in zip(card.bins, card.terms(cells), strict=True):
        parts[:, bins.column] = points[rows, firsts] - points[rows, seconds]
    return card.base[firsts] - card.base[seconds], parts


def _named_values(features: Schema, cells: Cells, column: int, rows: Indices) -> Labels:
    """Some rows' cells in a column, as name=value. Each distinct value is spelled once."""
    if column < features.n_numeric:
        values, codes = np.unique(cells.numbers[rows, column], return_inverse=True)
        texts = [cell_text(value, column, features) for value in values]
    else:
        levels, codes = cells.categories[column - features.n_numeric].take(rows).compact()
        texts = [*map(str, levels.tolist()), "(missing)"]
    name = features.columns[column]
    return np.array([f"{name}={text}" for text in texts], object)[codes]


def cell_text(value: float, column: int, features: Schema) -> str:
    """A value of a numeric column as people write it: a number, a date or a duration."""
    if np.isnan(value):
        return "(missing)"
    kind = features.kind_of(features.names[column]).name
    if kind == DURATION.name and abs(value) < timedelta.max.total_seconds():
        return _duration_text(float(value))
    return value_text(value, kind == DATE.name)


def _duration_text(seconds: float) -> str:
    """As in 3 days, 2:30:00 or 1 day 2:30:00, which a table may hold too."""
    span = timedelta(seconds=seconds)
    if not span.seconds and not span.microseconds:
        return str(span).removesuffix(", 0:00:00")
    if span.days == -1:
        return f"-{-span}"  # Python would write minus one hour as "-1 day, 23:00:00".
    # Reasons are listed with commas between them.
    return str(span).replace(", ", " +" if span.days < 0 else " ")
