"""The classical statistics of discriminant analysis, from the moments of the complete rows."""

import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from discrimen.analysis.classical.canonical import Canonical
from discrimen.analysis.classical.group_tests import GroupTests, design_effects
from discrimen.analysis.classical.significance import (
    BoxM,
    Manova,
    bartlett,
    box_m_of,
    box_m_of_means,
    fit_plainly,
)
from discrimen.analysis.classical.univariate import Univariate
from discrimen.analysis.shares import ratio
from discrimen.auto.survey import Survey
from discrimen.errors import InputError, listing
from discrimen.gaussian.covariance.moments import Moments
from discrimen.gaussian.fitting.gaussian_fit import Fit, check_classes, class_priors
from discrimen.gaussian.fitting.rank import screen_columns
from discrimen.results.display import (
    MOST_ROWS,
    Result,
    TextTable,
    by_class,
    count,
    cut_short,
    figure,
    number,
    rows_text,
    value_text,
)
from discrimen.rows.arrays import Floats, Indices, Labels
from discrimen.rows.rows import Changed, Rows, Source, Summaries
from discrimen.rows.sample import SampleSize
from discrimen.rows.target import in_order
from discrimen.table.dates import DAY
from discrimen.table.inputs import read_rows, with_groups_and_time
from discrimen.table.schema import Schema

_MOST_CORRELATED = 12
_TITLES = {
    "univariate": "per-feature tests",
    "manova": "MANOVA",
    "canonical": "canonical axes",
    "distances": "distances between classes",
    "box_m": "Box's M",
}


@dataclass(frozen=True, repr=False, eq=False)
class Statistics(Result):
    """What separates the classes. It prints as tables, and so does each part.

    Attributes
    ----------
    classes, counts : ndarray of shape (n_classes,)
        The classes that have complete rows, and how many.
    features : tuple of str
        The numeric columns.
    means, deviations : ndarray of shape (n_classes, n_features)
        Each class's means and standard deviations, which divide by its rows less one.
    correlations : ndarray of shape (n_features, n_features)
        Pooled within classes; NaN for a column that is constant there. It is computed when first read.
    univariate : Univariate or None
    manova : Manova or None
    canonical : Canonical or None
    distances : ndarray of shape (n_classes, n_classes) or None
        Mahalanobis distances (not squared) between class means, under the pooled covariance.
    box_m : BoxM or None
    unavailable : dict
        For each attribute that is None, why the data cannot support it.
    left_out : tuple of str
        The rows and columns that took no part, in plain words.
    """

    classes: Labels
    counts: Floats
    features: tuple[str, ...]
    means: Floats
    deviations: Floats
    univariate: Univariate | None
    manova: Manova | None
    canonical: Canonical | None
    distances: Floats | None
    box_m: BoxM | None
    unavailable: dict[str, str]
    left_out: tuple[str, ...]
    _moments: Moments
    _class_order: tuple[str, ...]
    _dates: tuple[str, ...]
    _level: str  # what the tests take as their cases, unless it is the rows

    @cached_property
    def correlations(self) -> Floats:
        """The pooled correlations within classes, of shape (n_features, n_features)."""
        return self._correlations(np.arange(len(self.features)))

    def _correlations(self, columns: Indices) -> Floats:
        if not len(self.classes):
            return np.full((len(columns), len(columns)), np.nan)
        within = self._moments.within.take(columns)
        to_unit_length = ratio(np.ones(len(columns)), np.sqrt(within.diagonal()))
        return within.stretch(to_unit_length).dense().clip(-1, 1)

    def _remarks(self) -> Iterator[str]:
        yield from filter(None, [self._level, *self.left_out])
        yield from self._absences()

    def _absences(self) -> Iterator[str]:
        for reason in dict.fromkeys(self.unavailable.values()):
            absent = ", ".join(_TITLES[name] for name, why in self.unavailable.items() if why == reason)
            yield f"Not available: {absent}. {reason}"

    def _tables(self) -> Iterator[TextTable]:
        if self.univariate:
            yield from self.univariate._tables()
        if self.means.size:
            yield self._class_means()
        if self.means.size and len(self.features) > 1:
            yield self._pooled_correlations()
        for part in (self.manova, self.canonical, self.box_m):
            if part:
                yield from part._tables()
        if self.distances is not None:
            yield self._closest_pairs(self.distances)

    def _best(self, most: int) -> Indices:
        """The numeric features with the largest F, in their own order."""
        ranking = self.univariate._ranking if self.univariate else np.arange(len(self.features))
        return np.sort(ranking[:most])

    def _class_means(self) -> TextTable:
        shown = self._best(MOST_ROWS)
        classes = in_order(self.classes, self._class_order)[:MOST_ROWS]
        return TextTable(
            "Class means and standard deviations",
            ["Feature", *(f"{self.classes[k]} (n = {count(self.counts[k])})" for k in classes)],
            [[self.features[j], *(self._mean_text(k, j) for k in classes)] for j in shown],
            "Standard deviations are in brackets."
            + cut_short(len(shown), len(self.features), "best", "features")
            + cut_short(len(classes), len(self.classes), "first", "classes"),
        )

    def _mean_text(self, k: int, j: int) -> str:
        mean = self.means[k, j]
        deviation = self.deviations[k, j]
        if self.features[j] in self._dates:
            return f"{value_text(mean, is_date=True)[:10]} ({figure(deviation / DAY)} days)"
        return _with_deviation(mean, deviation)

    def _pooled_correlations(self) -> TextTable:
        shown = self._best(_MOST_CORRELATED)
        lower_triangle = []
        for i, correlations in enumerate(self._correlations(shown).round(3)):
            blanks = [""] * (len(shown) - 1 - i)
            lower_triangle.append(
                [f"{i + 1}. {self.features[shown[i]]}", *map(number, correlations[:i]), *blanks]
            )
        return TextTable(
            "Pooled correlations within classes",
            ["Feature", *range(1, len(shown))],
            lower_triangle,
            "Features that correlate strongly repeat each other, so their coefficients are unstable."
            + cut_short(len(shown), len(self.features), "best", "features"),
        )

    def _closest_pairs(self, distances: Floats) -> TextTable:
        pairs = np.triu_indices(len(distances), 1)
        closest_first = np.argsort(distances[pairs], kind="stable")
        closest = np.transpose(pairs)[closest_first[: MOST_ROWS // 2]]
        return TextTable(
            "How far apart are the classes?",
            ["Class", "Class", "Distance"],
            [[str(self.classes[i]), str(self.classes[j]), number(distances[i, j])] for i, j in closest],
            "Mahalanobis distances between class means, in standard deviations within classes, closest "
            "first. Two equally common normal classes are confused 16% of the time at 2, and 2% at 4."
            + cut_short(len(closest), len(pairs[0]), "closest", "pairs"),
            n_names=2,
        )


def _with_deviation(mean: float, deviation: float) -> str:
    """Both to the decimal place of the deviation's third digit."""
    places = 2 - math.floor(math.log10(deviation)) if 0 < deviation < math.inf else math.inf
    if not -9 < places < 9:
        return f"{figure(mean)} ({figure(deviation)})"
    return f"{mean:,.{max(places, 0)}f} ({deviation:,.{max(places, 0)}f})"


def statistics(
    X: Any, y: ArrayLike, *, sample_weight: ArrayLike | None = None, groups: ArrayLike | None = None
) -> Statistics:
    """The classical tests and tables of discriminant analysis.

    They describe the data and no fitted model: classes weigh as many rows as they have, and covariances
    are unbiased, as in R, SPSS and SAS. Text columns are only tested one by one, and rows with missing
    numbers are left out. The result says so.

    Parameters
    ----------
    X : array-like or data frame of shape (n_rows, n_features)
    y : array-like of shape (n_rows,)
    sample_weight : array-like of shape (n_rows,), optional
        Frequencies: weight 3 equals three copies of the row.
    groups : array-like of shape (n_rows,), optional
        The person or batch of each row. The tests then take as their cases the means of each group's rows of
        each class. Means, correlations, axes and distances still describe the rows.

    Returns
    -------
    Statistics
    """
    rows, features = read_rows(X, y, sample_weight)
    check_classes(rows, features)
    return statistics_of(with_groups_and_time(rows, groups), features)


def statistics_of(source: Source, features: Schema) -> Statistics:
    """`statistics`, for any source of rows."""
    survey, moments, spreads = source.summarise(partial(_summaries, features))
    is_empty = np.isnan(survey.lowest)
    if is_empty.any():
        # An empty column would leave no row complete. As a constant it is left out, and named.
        source = Changed(source, lambda rows: replace(rows, numbers=np.where(is_empty, 0, rows.numbers)))
        survey, moments, spreads = source.summarise(partial(_summaries, features))
    class_priors(survey.totals.classes, survey.totals.weight, None, features.has_declared_classes)

    complete = Changed(source, Rows.complete)
    has_groups = survey.sample.rows.groups is not None
    groups = GroupTests.in_units(complete, moments.unit) if has_groups and moments.mean.size else None
    tables = _tables_of_cases(survey, design_effects(source) if has_groups and survey.levels else {})
    left_out = list(_left_out(survey, moments, features, tables))

    found: dict[str, Any] = {}
    if tables or (features.n_numeric and 1 < len(moments.classes) < moments.weight.sum()):
        found["univariate"] = Univariate.of(moments, features.names, tables, groups)
    unavailable = {}
    # Each statistic needs all that the one before it does, so the first refusal covers the rest.
    try:
        _check_rows(moments, features)
        varying = screen_columns(moments).kept
        fit = fit_plainly(moments, features, complete, len(varying))
        left_out += _left_out_jointly(fit, groups)
        for name, statistic in _joint_statistics(fit, varying, complete, groups):
            found[name] = statistic
    except InputError as reason:
        unavailable = {name: str(reason) for name in _TITLES if name not in found}

    squares = np.reshape([scatter.diagonal() for scatter in spreads.scatters], spreads.mean.shape)
    return Statistics(
        classes=moments.classes,
        counts=moments.weight,
        features=features.names,
        means=moments.mean,
        deviations=np.sqrt(ratio(squares, spreads.weight[:, None] - 1)) * spreads.unit,
        unavailable=unavailable,
        left_out=tuple(left_out),
        _moments=moments,
        _class_order=features.class_order,
        _dates=features.dates,
        _level=groups.note if groups else "",
        **{name: found.get(name) for name in _TITLES},
    )


def _check_rows(moments: Moments, features: Schema) -> None:
    if not features.n_numeric:
        raise InputError("There is no numeric column.")
    if len(moments.classes) < 2:
        raise InputError(
            "Fewer than two classes have a complete row. Leave out the columns with most missing values."
        )
    if moments.weight.sum() <= len(moments.classes):
        raise InputError("There are no more complete rows than classes. Weights count as frequencies.")


def _joint_statistics(
    fit: Fit, varying: Indices, complete: Source, groups: GroupTests | None
) -> Iterator[tuple[str, Any]]:
    """Each by its name, the least demanding first. It raises at the first that the rows cannot support."""
    positions = fit.densities.quadratic.positions
    yield "distances", np.array([np.linalg.norm(positions - position, axis=1) for position in positions])
    axes = Canonical.of(fit, varying)
    between = len(positions) - 1
    if groups is None:
        within = float(fit.estimation.moments.weight.sum()) - len(positions)
        yield "canonical", axes
        yield "manova", Manova.of(axes.eigenvalues, fit.screening.rank, between, within)
        yield "box_m", box_m_of(fit, complete)
        return

    # The axes describe the rows. Their tests stay undefined if the groups prove too few.
    untested = bartlett(axes.eigenvalues * np.nan, fit.screening.rank, between, groups.error_freedom)
    yield "canonical", replace(axes, **untested)
    tested = fit.screening.independent
    tested = tested[groups.is_testable[tested]]
    eigenvalues = groups.eigenvalues(tested)
    of_each_axis = np.pad(eigenvalues, (0, len(axes.p) - len(eigenvalues)))
    yield "canonical", replace(axes, **bartlett(of_each_axis, len(tested), between, groups.error_freedom))
    yield "manova", Manova.of(eigenvalues, len(tested), between, groups.error_freedom)
    yield "box_m", box_m_of_means(groups.rows, fit)


def _summaries(features: Schema, rows: Rows) -> Summaries:
    """A survey of all rows, and the moments of the complete ones: pooled, and with each class's diagonal."""
    survey = Survey.of(rows, features.categorical, SampleSize())
    complete = rows.complete()
    return Summaries([survey, Moments.of(complete, "pooled"), Moments.of(complete, "diagonal")])


def _tables_of_cases(survey: Survey, rows_per_case: Mapping[object, float]) -> dict[str, Floats]:
    """Each category's counts, by class and level."""
    return {
        c.name: c.counts / np.array([rows_per_case.get(k, 1) for k in c.classes.tolist()]).reshape(-1, 1)
        for c in survey.levels
        if c.counts is not None and c.is_whole and not c.is_identifier
    }


def _left_out(survey: Survey, complete: Moments, features: Schema, tested: Collection[str]) -> Iterator[str]:
    if tested:
        yield f"Each text column is tested alone, and is in no other statistic: {listing(tested)}."
    if identifiers := [column.name for column in survey.levels if column.name not in tested]:
        yield f"The statistics leave out as having too many different values: {listing(identifiers)}."
    if not survey.n_incomplete:
        return
    classes = survey.totals.classes
    incomplete = survey.totals.weight.copy()
    incomplete[classes.searchsorted(complete.classes)] -= complete.weight
    columns = features.list(np.flatnonzero(survey.has_missing))
    note = f"The statistics leave out {rows_text(incomplete.sum())} with missing values in {columns}. "
    lost_classes = np.setdiff1d(classes, complete.classes)
    if lost_classes.size:
        note += f"That is every row of class {listing(lost_classes)}. "
    yield note + by_class(dict(zip(classes.tolist(), incomplete.round(6), strict=True)))


def _left_out_jointly(fit: Fit, groups: GroupTests | None) -> Iterator[str]:
    features = fit.estimation.features
    screening = fit.screening
    if screening.dropped.size:
        yield f"The joint statistics leave out as empty or constant: {features.list(screening.dropped)}."
    if screening.dependent.size:
        yield (
            f"Columns {features.list(screening.dependent)} are combinations of one another. They share "
            f"their coefficients, and the joint tests count {screening.rank:,} features."
        )
    if groups is not None:
        alike = screening.kept[~groups.is_testable[screening.kept]]
        if alike.size:
            yield f"The tests leave out as alike in the means compared: {features.list(alike)}."
