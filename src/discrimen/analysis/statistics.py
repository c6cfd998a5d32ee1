"""The classical statistics of discriminant analysis, from the moments of the complete rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from discrimen.analysis.canonical import Canonical
from discrimen.analysis.display import MOST_ROWS, Result, TextTable, count, number, rows_text
from discrimen.analysis.significance import BoxM, Manova, Univariate
from discrimen.data.arrays import Floats, Labels, Mask
from discrimen.data.features import Features
from discrimen.data.inputs import read_rows
from discrimen.data.limits import check_not_identifier
from discrimen.data.rows import Changed, Rows, Source
from discrimen.errors import InputError, listing
from discrimen.gaussian.covariance.moments import Moments
from discrimen.gaussian.covariance.rule import Rule
from discrimen.gaussian.covariance.scatter import RootScatter
from discrimen.gaussian.fitting.estimate import Estimation, SingularClassError
from discrimen.gaussian.fitting.fit import Fit, class_priors, fit_moments
from discrimen.gaussian.fitting.screening import screen

_TITLES = {
    "univariate": "per-feature F",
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
    means : ndarray of shape (n_classes, n_features)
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
    univariate: Univariate | None
    manova: Manova | None
    canonical: Canonical | None
    distances: Floats | None
    box_m: BoxM | None
    unavailable: dict[str, str]
    left_out: tuple[str, ...]

    def _remarks(self) -> Iterator[str]:
        yield from self.left_out
        yield from self._absences()

    def _absences(self) -> Iterator[str]:
        for reason in dict.fromkeys(self.unavailable.values()):
            absent = ", ".join(_TITLES[name] for name, why in self.unavailable.items() if why == reason)
            yield f"Not available: {absent}. {reason}"

    def _tables(self) -> Iterator[TextTable]:
        for part in (self.univariate, self.manova, self.canonical, self.box_m):
            yield from part._tables() if part else ()
        if self.distances is not None:
            yield self._closest_pairs(self.distances)

    def _closest_pairs(self, distances: Floats) -> TextTable:
        pairs = np.triu_indices(len(distances), 1)
        closest = np.transpose(pairs)[np.argsort(distances[pairs], kind="stable")[: MOST_ROWS // 2]]
        return TextTable(
            "How far apart are the classes?",
            ["Class", "Class", "Distance"],
            [[str(self.classes[i]), str(self.classes[j]), number(distances[i, j])] for i, j in closest],
            "Mahalanobis distances between class means, in standard deviations within classes, closest "
            "first. Two equally common normal classes are confused 16% of the time at 2, and 2% at 4."
            + f" These are {len(closest)} of {len(pairs[0]):,} pairs."
            * (len(closest) < len(pairs[0])),
            n_names=2,
        )


def statistics(X: Any, y: ArrayLike, *, sample_weight: ArrayLike | None = None) -> Statistics:
    """The classical tests and tables of discriminant analysis.

    They describe the data and no fitted model: classes weigh as many rows as they have, and covariances
    are unbiased, as in R, SPSS and SAS. Text columns and rows with gaps are left out, and the result says so.

    Parameters
    ----------
    X : array-like or data frame of shape (n_rows, n_features)
    y : array-like of shape (n_rows,)
    sample_weight : array-like of shape (n_rows,), optional
        Frequencies: weight 3 equals three copies of the row.

    Returns
    -------
    Statistics
    """
    rows, features = read_rows(X, y, sample_weight)
    if rows.weights is None:
        check_not_identifier(len(rows.labels.levels), len(rows))
    return statistics_of(rows, features)


def statistics_of(source: Source, features: Features) -> Statistics:
    census = source.summarise(_Census.of)
    if not census.has_values.all():
        # An empty column would leave no row complete. As a constant it is left out, and named.
        source = Changed(source, partial(_zeroed, columns=~census.has_values))
        census = source.summarise(_Census.of)
    complete = Changed(source, complete_rows)
    class_priors(census.everyone.classes, census.everyone.weight, None)
    found: dict[str, Any] = {}
    unavailable, left_out = {}, list(census.left_out(features))
    moments = census.complete
    # Each statistic needs all that the one before it does, so the first refusal covers the rest.
    try:
        _check_rows(moments, features)
        columns = screen(moments, thorough=False)
        found["univariate"] = Univariate.of(moments, columns, features.names)
        fit = _fit_plainly(moments, features, complete, len(columns.kept))
        if fit.screening.dropped.size:
            left_out.append(
                "The joint statistics leave out as empty, constant or a combination of other columns: "
                f"{features.list(fit.screening.dropped)}."
            )
        found["canonical"] = canonical = Canonical.of(fit, columns.kept)
        between, n = len(moments.classes) - 1, float(moments.weight.sum())
        found["manova"] = Manova.of(canonical.eigenvalues, len(fit.screening.kept), between, n - between - 1)
        positions = fit.densities.positions
        found["distances"] = np.array([np.linalg.norm(positions - one, axis=1) for one in positions])
        found["box_m"] = _box_m(fit, complete)
    except InputError as reason:
        unavailable = {name: str(reason) for name in _TITLES if name not in found}
    return Statistics(
        classes=moments.classes,
        counts=moments.weight,
        features=features.names,
        means=moments.mean,
        unavailable=unavailable,
        left_out=tuple(left_out),
        **{name: found.get(name) for name in _TITLES},
    )


def _check_rows(moments: Moments, features: Features) -> None:
    if not features.n_numeric:
        raise InputError("There is no numeric column.")
    if len(moments.classes) < 2:
        raise InputError("Fewer than two classes have a complete row. Leave out the columns with most gaps.")
    if moments.weight.sum() <= len(moments.classes):
        raise InputError("There are no more complete rows than classes. Weights count as frequencies.")


def _fit_plainly(moments: Moments, features: Features, source: Source, n_varying: int) -> Fit:
    n_rows, n_classes = moments.weight.sum(), len(moments.classes)
    if n_rows - n_classes < n_varying:
        raise InputError(
            f"{n_varying:,} features and {n_classes:,} classes need {n_varying + n_classes:,} complete rows, "
            f"and there are {count(n_rows)}. With fewer, any classes would look perfectly separate."
        )
    fit = fit_moments(moments, Rule(ddof=1), features, None, source)
    if fit.screening.floor.any():
        raise InputError(
            f"Column {features.list(np.flatnonzero(fit.screening.floor))}, alone or combined, has no spread "
            "within classes but differs between them. Leave it out if it gives the label away."
        )
    return fit


def _box_m(pooled: Fit, source: Source) -> BoxM:
    moments, n_kept = pooled.estimation.moments, len(pooled.screening.kept)
    small = moments.classes[moments.weight < n_kept + 1]
    if small.size:
        raise InputError(
            f"Each class needs more rows than the {n_kept} features. Too few are in {listing(small)}."
        )
    # Roots only where the pooled covariance needed their extra digits.
    roots = isinstance(moments.within, RootScatter)
    per_class = source.summarise(partial(Moments.of, form="per_class", roots=roots)).in_units(moments.unit)
    estimation = Estimation(per_class, Rule(pooling=0, ddof=1), pooled.estimation.features)
    try:
        own = estimation.with_screening(pooled.screening)
    except SingularClassError as error:
        # Its remedy is for fitting, which is no help here.
        raise InputError(error.args[0]) from None
    return BoxM.of(pooled.densities.log_determinants - own.log_determinants, moments.weight - 1, n_kept)


def _zeroed(rows: Rows, columns: Mask) -> Rows:
    return replace(rows, numbers=np.where(columns, 0, rows.numbers))


def complete_rows(rows: Rows) -> Rows:
    gappy = np.isnan(rows.numbers).any(axis=1)
    return rows.take(~gappy) if gappy.any() else rows


@dataclass(frozen=True)
class _Census:
    everyone: Moments  # of no columns: just the classes and their weights
    complete: Moments
    has_gaps: Mask  # (n_features,)
    has_values: Mask  # (n_features,)

    @classmethod
    def of(cls, rows: Rows) -> "_Census":
        everyone = Moments.of(replace(rows, numbers=rows.numbers[:, :0]), "diagonal")
        n_gaps = np.isnan(rows.numbers).sum(axis=0)
        return cls(everyone, Moments.of(complete_rows(rows), "pooled"), n_gaps > 0, n_gaps < len(rows))

    def merge(self, other: "_Census") -> "_Census":
        return _Census(
            self.everyone.merge(other.everyone),
            self.complete.merge(other.complete),
            self.has_gaps | other.has_gaps,
            self.has_values | other.has_values,
        )

    def left_out(self, features: Features) -> Iterator[str]:
        if features.categorical:
            yield f"The statistics leave out the text columns: {listing(features.categorical)}."
        if self.has_gaps.any():
            incomplete = rows_text(self.everyone.weight.sum() - self.complete.weight.sum())
            gappy = features.list(np.flatnonzero(self.has_gaps))
            lost = np.setdiff1d(self.everyone.classes, self.complete.classes)
            yield (
                f"The statistics leave out {incomplete} with gaps in {gappy}."
                + f" That is every row of class {listing(lost)}." * bool(lost.size)
            )
