"""The canonical axes as statistics: how much each separates, and which features make it up."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from discrimen.analysis.classical.significance import bartlett
from discrimen.gaussian.fitting.gaussian_fit import Fit
from discrimen.results.display import (
    MOST_ROWS,
    MOST_TERMS,
    Result,
    TextTable,
    count,
    cut_short,
    figure,
    number,
    p_value,
    percent,
)
from discrimen.rows.arrays import Floats, Indices, Labels
from discrimen.rows.target import in_order

_MOST_AXES = 4


@dataclass(frozen=True, repr=False, eq=False)
class Canonical(Result):
    """The directions along which class means differ most, with classes weighted by their rows.

    On each axis the largest standardised coefficient is positive. Scores are ``X @ scaling + constant``.

    Attributes
    ----------
    features : tuple of str
    classes : ndarray of shape (n_classes,)
    centre : ndarray of shape (n_features,)
        The mean row, whose scores are 0.
    scaling : ndarray of shape (n_features, n_axes)
        Raw coefficients, which give each axis unit variance within classes.
    constant : ndarray of shape (n_axes,)
    centroids : ndarray of shape (n_classes, n_axes)
        Each class's mean score.
    standardised : ndarray of shape (n_features, n_axes)
        The coefficients of features scaled to unit variance within classes.
    structure : ndarray of shape (n_features, n_axes)
        The correlation within classes of each feature with each axis; NaN for a constant column.
    eigenvalues, proportion_of_trace, correlations, svd : ndarray of shape (n_axes,)
        λ of W⁻¹B, λ/Σλ, √(λ/(1+λ)), and the root of each axis's F, as in R's ``MASS::lda``.
    wilks, chi2, df, p : ndarray of shape (n_axes,)
        Bartlett's test that this axis and all later ones separate nothing.
    """

    features: tuple[str, ...]
    classes: Labels
    centre: Floats
    scaling: Floats
    constant: Floats
    centroids: Floats
    standardised: Floats
    structure: Floats
    eigenvalues: Floats
    proportion_of_trace: Floats
    correlations: Floats
    svd: Floats
    wilks: Floats
    chi2: Floats
    df: Floats
    p: Floats
    _class_order: tuple[str, ...]

    @classmethod
    def of(cls, fit: Fit, varying: Indices) -> "Canonical":
        """From plain LDA with ``ddof=1``, and the columns that are not constant."""
        moments = fit.estimation.moments
        rank = fit.screening.rank
        n_rows = float(moments.weight.sum())
        between = len(moments.classes) - 1
        within = n_rows - len(moments.classes)
        axes = np.arange(min(rank, between))
        eigenvalues = fit.axes.variances[axes] * n_rows / within
        scaling = fit.axes.scalings[:, axes]

        # The moments have units of their own, in which any column can be squared.
        covariance = moments.within.times(1 / within)
        deviation = np.sqrt(covariance.diagonal())[:, None]
        in_units = scaling * moments.unit[:, None]
        structure = np.full_like(scaling, np.nan)
        structure[varying] = covariance.take(varying).dense() @ in_units[varying] / deviation[varying]

        return cls(
            features=fit.estimation.features.names,
            classes=moments.classes,
            centre=fit.axes.centre,
            scaling=scaling,
            constant=-fit.axes.centre @ scaling,
            centroids=(moments.mean - fit.axes.centre) @ scaling,
            standardised=in_units * deviation,
            structure=structure,
            eigenvalues=eigenvalues,
            proportion_of_trace=fit.axes.shares[axes],
            correlations=np.sqrt(eigenvalues / (1 + eigenvalues)),
            svd=np.sqrt(eigenvalues * within / between),
            _class_order=fit.estimation.features.class_order,
            **bartlett(eigenvalues, rank, between, within),
        )

    def _scores(self, numbers: Floats) -> Floats:
        """NaN for a row with a missing value in a column that counts."""
        used = self.scaling.any(axis=1)
        return (numbers - self.centre)[:, used] @ self.scaling[used]

    def _tables(self) -> Iterator[TextTable]:
        yield TextTable(
            "Canonical axes",
            ["Axis", "Share", "Correlation", "Eigenvalue", "Wilks", "Chi-squared", "df", "p"],
            [
                [
                    f"LD{a + 1}",
                    percent(self.proportion_of_trace[a]),
                    *(number(of[a]) for of in (self.correlations, self.eigenvalues, self.wilks, self.chi2)),
                    count(self.df[a]),
                    p_value(self.p[a]),
                ]
                for a in range(min(len(self.p), MOST_ROWS))
            ],
            "Each axis is a weighted sum of the features. Its share (proportion of trace) is its part of all "
            "the separation. A small p says that it and the axes after it still separate classes.",
        )
        yield self._function()
        shown = in_order(self.classes, self._class_order)
        yield self._by_axis(
            "Class centroids",
            ["Class", *self.classes[shown]],
            self.centroids[shown].round(3),
            "Each class's mean score. Within a class, scores have a standard deviation of 1.",
        )
        yield self._by_feature(
            "Standardised coefficients",
            self.standardised,
            "What each feature adds to an axis, given the others. Correlated features can trade weight.",
        )
        yield self._by_feature(
            "Structure matrix",
            self.structure,
            "How each feature correlates with an axis within classes. Name an axis by the largest.",
        )

    def _function(self) -> TextTable:
        """A part of a function would be no use, so this table is whole or has no rows."""
        title = "Canonical discriminant functions"
        terms = np.vstack([self.scaling, self.constant])
        if len(self.features) > MOST_TERMS:
            note = "The features are too many to list. Their coefficients are in canonical.scaling."
            return self._by_axis(title, ["Feature"], terms[:0], note)
        note = "To score a case, multiply each raw value by its coefficient, and add them and the constant."
        return self._by_axis(title, ["Feature", *self.features, "(constant)"], terms, note, figure)

    def _by_feature(self, title: str, values: Floats, note: str) -> TextTable:
        sizes = np.abs(values[:, :_MOST_AXES]).max(axis=1)
        shown = np.sort(np.argsort(-sizes, kind="stable")[:MOST_ROWS])
        names = [self.features[j] for j in shown]
        note += cut_short(len(shown), len(values), "largest", "features")
        return self._by_axis(title, ["Feature", *names], values[shown].round(3), note)

    def _by_axis(
        self,
        title: str,
        names: list[object],
        values: Floats,
        note: str,
        form: Callable[[float], str] = number,
    ) -> TextTable:
        """`names` is the first column, with its heading."""
        leading = values[:, :_MOST_AXES]
        return TextTable(
            title,
            [names[0], *(f"LD{a + 1}" for a in range(leading.shape[1]))],
            [[str(name), *map(form, row)] for name, row in zip(names[1:], leading, strict=True)],
            note + cut_short(_MOST_AXES, values.shape[1], "first", "axes"),
        )
