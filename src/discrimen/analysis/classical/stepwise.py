"""Stepwise selection of features, as a table of its steps."""

from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Real
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from discrimen.data.arrays import Floats, Mask
from discrimen.data.features import Features
from discrimen.data.inputs import read_rows
from discrimen.errors import InputError, counted, listing, warn
from discrimen.gaussian.covariance.moments import Moments
from discrimen.gaussian.covariance.options import check_option
from discrimen.gaussian.fitting.fit import class_priors
from discrimen.gaussian.fitting.selection import untestable
from discrimen.gaussian.fitting.sweeps import Steps, Thresholds, sweep_stepwise
from discrimen.results.display import Result, TextTable, count, number, p_value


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
    """

    selected: list[str]
    features: list[str]
    entered: Mask
    wilks: Floats
    F: Floats
    df1: Floats
    df2: Floats
    p: Floats

    @classmethod
    def of(cls, steps: Steps, features: Features) -> "Stepwise":
        """`features` are all that the selection chose from."""
        names = features.names
        columns, entered, *tests = np.array(steps.taken, dtype=np.float64).reshape(-1, 7).T
        return cls([names[j] for j in steps.selected], [names[int(j)] for j in columns], entered > 0, *tests)

    def _remarks(self) -> Iterator[str]:
        yield f"Selected: {listing(self.selected, 40)}." if self.selected else "No feature was significant."

    def _tables(self) -> Iterator[TextTable]:
        if self.features:
            yield TextTable(
                "Steps of the selection",
                ["Step", "Entered", "Removed", "Wilks", "F", "df1", "df2", "p"],
                [
                    [
                        str(i + 1),
                        *((name, "") if self.entered[i] else ("", name)),
                        *(number(of[i]) for of in (self.wilks, self.F)),
                        *(count(of[i]) for of in (self.df1, self.df2)),
                        p_value(self.p[i]),
                    ]
                    for i, name in enumerate(self.features)
                ],
                "Each step takes the feature that lowers Wilks' lambda most. Because it is the best of many, "
                "its p is too small to be read as a test: judge the selection on held-out rows.",
                n_names=3,
            )


def stepwise(
    X: Any, y: ArrayLike, *, enter: float = 0.05, remove: float | None = 0.10, tolerance: float = 0.001
) -> Stepwise:
    """Select features by Wilks' Λ, as SPSS's DISCRIMINANT and SAS's STEPDISC do.

    An error rate estimated after this flatters. To validate a selection, make it part of the fit with
    ``LinearDiscriminantAnalysis(select="stepwise")``.

    Parameters
    ----------
    X : array-like or data frame of shape (n_rows, n_features)
        Categorical columns and rows with gaps are left out, with a warning.
    y : array-like of shape (n_rows,)
    enter : float, default 0.05
        The largest p-value at which a feature enters.
    remove : float or None, default 0.10
        A feature leaves when its p-value rises above this. None only goes forward.
    tolerance : float, default 0.001
        No feature enters that would leave less than this share of its own variance within classes, or of
        another's in the model, unexplained by the rest.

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
        warn(f"Left out {counted(int((~complete).sum()), 'row')} with gaps.")
        rows = rows.take(complete)
    moments = Moments.of(rows, "pooled")
    class_priors(moments.classes, moments.weight, None, features.has_declared_classes)
    steps = sweep_stepwise(moments, Thresholds(enter, remove, tolerance))
    if steps.separating.size:
        warn(untestable(steps, features))
    return Stepwise.of(steps, features)


def _is_share(value: Any) -> bool:
    return isinstance(value, Real) and 0 < float(value) <= 1
