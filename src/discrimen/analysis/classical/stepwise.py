"""Stepwise selection of features, as a table of its steps."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from discrimen.errors import InputError, counted, listing, warn
from discrimen.gaussian.covariance.moments import Moments
from discrimen.gaussian.covariance.options import check_option
from discrimen.gaussian.fitting.gaussian_fit import class_priors
from discrimen.gaussian.fitting.selection import untestable
from discrimen.gaussian.fitting.stepwise_search import Steps, Thresholds, sweep_stepwise
from discrimen.results.display import (
    MOST_ROWS,
    Result,
    TextTable,
    by_class,
    count,
    cut_short,
    number,
    p_value,
)
from discrimen.rows.arrays import Floats, Mask
from discrimen.table.inputs import read_rows
from discrimen.table.schema import Schema


@dataclass(frozen=True, repr=False, eq=False)
class Candidates(Result):
    """The features that a selection left out, best first, each tested as if it entered next.

    Attributes
    ----------
    features : list of str
        Constant ones are not listed.
    tolerance : ndarray of shape (n_left_out,)
        The share of its variance within classes that the selected features leave unexplained.
    wilks, F, p : ndarray of shape (n_left_out,)
        Wilks' Λ with it, its F to enter, and that F's p. NaN where the tolerance or too few rows bar it.
    df1, df2 : float
    """

    features: list[str]
    tolerance: Floats
    wilks: Floats
    F: Floats
    p: Floats
    df1: float
    df2: float

    def _tables(self) -> Iterator[TextTable]:
        yield TextTable(
            "Features left out",
            ["Feature", "Tolerance", "Wilks", "F to enter", "p"],
            [
                [name, *(number(of[j]) for of in (self.tolerance, self.wilks, self.F)), p_value(self.p[j])]
                for j, name in enumerate(self.features[:MOST_ROWS])
            ],
            f"What each would add to the selected features, on {count(self.df1)} and {count(self.df2)} "
            "degrees of freedom. A dash marks one that they all but determine."
            + cut_short(MOST_ROWS, len(self.features), "best", "features"),
        )


@dataclass(frozen=True, repr=False, eq=False)
class Stepwise(Result):
    """The features that a stepwise selection kept, and its steps. It prints as their table.

    Attributes
    ----------
    selected : list of str
        The features in the final model, in order of entry.
    features : list of str
        The feature that entered or left at each step.
    entered : ndarray of bool of shape (n_steps,)
        False where it left.
    wilks : ndarray of shape (n_steps,)
        Wilks' Λ after the step.
    F, df1, df2, p : ndarray of shape (n_steps,)
        The test of that feature given the others in the model: F to enter, or F to remove.
    left_out : Candidates
        The other `features`, with their `tolerance`, `F` to enter and `p`.
    """

    selected: list[str]
    features: list[str]
    entered: Mask
    wilks: Floats
    F: Floats
    df1: Floats
    df2: Floats
    p: Floats
    left_out: Candidates

    @classmethod
    def of(cls, steps: Steps, features: Schema) -> "Stepwise":
        """`features` are all that the selection chose from."""
        names = features.names
        rest = steps.left_out
        best = np.argsort(rest.wilks, kind="stable")
        left_out = Candidates(
            [names[j] for j in rest.columns[best]],
            rest.tolerance[best],
            rest.wilks[best],
            rest.F[best],
            rest.p[best],
            rest.df1,
            rest.df2,
        )
        columns, entered, wilks, F, df1, df2, p = np.array(steps.taken, dtype=np.float64).reshape(-1, 7).T
        selected = [names[j] for j in steps.selected]
        moved = [names[int(j)] for j in columns]
        return cls(selected, moved, entered > 0, wilks, F, df1, df2, p, left_out)

    def _step_cells(self, i: int) -> list[str]:
        entered = self.features[i] if self.entered[i] else ""
        removed = "" if self.entered[i] else self.features[i]
        test = [number(self.F[i]), count(self.df1[i]), count(self.df2[i]), p_value(self.p[i])]
        return [str(i + 1), entered, removed, number(self.wilks[i]), *test]

    def _remarks(self) -> Iterator[str]:
        yield f"Selected: {listing(self.selected, 40)}." if self.selected else "No feature was significant."

    def _tables(self) -> Iterator[TextTable]:
        if self.features:
            yield TextTable(
                "Steps of the selection",
                ["Step", "Entered", "Removed", "Wilks", "F", "df1", "df2", "p"],
                [self._step_cells(i) for i in range(len(self.features))],
                "Each step that is not forced takes the feature that lowers Wilks' lambda most. Because it "
                "is the best of many, its p is too small to be read as a test: judge the selection on "
                "held-out rows.",
                n_names=3,
            )
        if self.left_out.features:
            yield from self.left_out._tables()


def stepwise(
    X: Any,
    y: ArrayLike,
    *,
    enter: float = 0.05,
    remove: float | None = 0.10,
    tolerance: float = 0.001,
    force: Sequence[str | int] | None = None,
) -> Stepwise:
    """Select features by Wilks' Λ, as SPSS's DISCRIMINANT and SAS's STEPDISC do.

    An error rate estimated after this flatters. To validate a selection, make it part of the fit with
    ``LinearDiscriminantAnalysis(select="stepwise")``.

    Parameters
    ----------
    X : array-like or data frame of shape (n_rows, n_features)
        Categorical columns and rows with missing values are left out, with a warning.
    y : array-like of shape (n_rows,)
    enter : float, default 0.05
        The largest p-value at which a feature enters.
    remove : float or None, default 0.10
        A feature leaves when its p-value rises above this. None only goes forward.
    tolerance : float, default 0.001
        No feature enters that would leave less than this share of its own variance within classes, or of
        another's in the model, unexplained by the rest.
    force : sequence of str or int, optional
        The names or positions of features that enter first, in this order, and never leave.

    Returns
    -------
    Stepwise
    """
    check_option("enter", enter, _is_share, "a p-value above 0 and up to 1")
    check_option("tolerance", tolerance, _is_share, "a number above 0 and up to 1")
    check_option(
        "remove",
        remove,
        lambda value: value is None or (_is_share(value) and cast(float, value) >= enter),
        f"None or a p-value from enter ({enter:g}) to 1, or a feature could leave as it enters",
    )
    rows, features = read_rows(X, y)
    if features.categorical:
        warn(f"Only numeric columns are selected from, so {listing(features.categorical)} were left out.")
    complete = ~np.isnan(rows.numbers).any(axis=1)
    if not (features.n_numeric and complete.any()):
        raise InputError("X has no complete row of numbers. Give numeric columns, without the emptiest ones.")
    if not complete.all():
        lost = Counter(rows.labels.levels[rows.labels.codes[~complete]].tolist())
        warn(f"Left out {counted(lost.total(), 'row')} with missing values. {by_class(lost)}")
        rows = rows.take(complete)
    moments = Moments.of(rows, "pooled")
    class_priors(moments.classes, moments.weight, None, features.has_declared_classes)
    if isinstance(force, str | int):
        force = [force]
    forced = [] if force is None else [_position(column, X, features) for column in force]
    steps = sweep_stepwise(moments, Thresholds(enter, remove, tolerance), forced)
    barred = np.setdiff1d(forced, steps.selected).astype(np.intp)
    if barred.size:
        raise InputError(
            f"Cannot force {features.list(barred)}, which is constant within classes or all but a "
            "combination of those forced before it. Leave it out of force, or lower tolerance."
        )
    if steps.separating.size:
        warn(untestable(steps, features))
    return Stepwise.of(steps, features)


def _position(column: str | int, X: Any, features: Schema) -> int:
    """Among the numeric features, from a name or from a position in X."""
    header = [str(name) for name in getattr(X, "columns", features.names)]
    is_position = (
        isinstance(column, Integral) and str(column) not in header and 0 <= int(column) < len(header)
    )
    name = header[int(column)] if is_position else str(column)
    if name not in features.names:
        raise InputError(
            f"Cannot force {column!r}. Choose among the numeric columns: {listing(features.names)}."
        )
    return features.names.index(name)


def _is_share(value: Any) -> bool:
    return isinstance(value, Real) and 0 < float(value) <= 1
