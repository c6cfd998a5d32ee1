"""The joint tests, of whether class means differ and whether covariances do, and the fits behind them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import chdtrc, fdtrc

from discrimen.errors import InputError, listing
from discrimen.gaussian.covariance.moments import Moments
from discrimen.gaussian.covariance.options import CovarianceOptions
from discrimen.gaussian.covariance.scatter import RootScatter
from discrimen.gaussian.fitting.estimate import Estimation, SingularClassError
from discrimen.gaussian.fitting.gaussian_fit import Fit, fit_moments
from discrimen.results.display import Result, TextTable, count, number, p_value
from discrimen.rows.arrays import Floats
from discrimen.rows.rows import Rows, Source
from discrimen.table.schema import Schema


@dataclass(frozen=True)
class FTest:
    """A statistic and its F approximation. `F` and `p` are NaN where `df2` is not positive."""

    statistic: float
    F: float
    df1: float
    df2: float
    p: float

    @classmethod
    def of(cls, statistic: float, explained_odds: float, df1: float, df2: float) -> "FTest":
        F = explained_odds * df2 / df1 if df2 > 0 else math.nan
        return cls(float(statistic), float(F), float(df1), float(df2), float(fdtrc(df1, df2, F)))


@dataclass(frozen=True, repr=False)
class Manova(Result):
    """Four tests that all class means are equal, as R's ``summary.manova`` gives them.

    Attributes
    ----------
    wilks, pillai, hotelling_lawley, roy : FTest
        Each has `statistic`, `F`, `df1`, `df2` and `p`. Roy's F is an upper bound.
    """

    wilks: FTest
    pillai: FTest
    hotelling_lawley: FTest
    roy: FTest

    @classmethod
    def of(cls, eigenvalues: Floats, p: int, between: int, within: float) -> "Manova":
        """From the eigenvalues of W⁻¹B, the number of features, and the degrees of freedom of B and W."""
        n_axes = len(eigenvalues)
        df1 = p * between

        # Rao's approximation, in which a root of Wilks' Λ has a beta distribution.
        log_wilks = -np.log1p(eigenvalues).sum()
        root = math.sqrt((df1**2 - 4) / (p**2 + between**2 - 5)) if p**2 + between**2 > 5 else 1
        rao_df = (within - (p - between + 1) / 2) * root - (df1 - 2) / 2
        wilks = FTest.of(np.exp(log_wilks), np.expm1(-log_wilks / root), df1, rao_df)

        explained = (eigenvalues / (1 + eigenvalues)).sum()
        unexplained = (1 / (1 + eigenvalues)).sum()
        pillai = FTest.of(explained, explained / unexplained, df1, n_axes * (within - p + n_axes))

        trace = eigenvalues.sum()
        hotelling_lawley = FTest.of(trace, trace / n_axes, df1, n_axes * (within - p - 1) + 2)

        roy_df = max(p, between)
        roy = FTest.of(eigenvalues[0], eigenvalues[0], roy_df, within - roy_df + between)
        return cls(wilks, pillai, hotelling_lawley, roy)

    def _tables(self) -> Iterator[TextTable]:
        tests = {
            "Wilks": self.wilks,
            "Pillai": self.pillai,
            "Hotelling-Lawley": self.hotelling_lawley,
            "Roy": self.roy,
        }
        yield TextTable(
            "Do the class means differ? (MANOVA)",
            ["Test", "Statistic", "F", "df1", "df2", "p"],
            [
                [name, number(t.statistic), number(t.F), count(t.df1), count(t.df2), p_value(t.p)]
                for name, t in tests.items()
            ],
            "A small p says that they do, not that rows can be classified well. Pillai's test suffers "
            "least from unequal covariances; Roy's p is a lower bound.",
        )


def bartlett(eigenvalues: Floats, p: int, between: int, within: float) -> dict[str, Any]:
    """For each axis, the test that it and all later ones separate nothing. Arguments as in `Manova.of`."""
    log_wilks = -np.log1p(eigenvalues)[::-1].cumsum()[::-1]
    n_earlier = np.arange(float(len(eigenvalues)))
    chi2 = -(within - (p - between + 1) / 2) * log_wilks
    df = (p - n_earlier) * (between - n_earlier)
    return {"wilks": np.exp(log_wilks), "chi2": chi2, "df": df, "p": chdtrc(df, chi2)}


@dataclass(frozen=True, repr=False)
class BoxM(Result):
    """Box's test that all classes have the same covariance.

    Attributes
    ----------
    M, chi2, df, p : float
    """

    M: float
    chi2: float
    df: float
    p: float

    @classmethod
    def of(cls, log_determinant_ratios: Floats, freedom: Floats, p: int) -> "BoxM":
        """From ln(det S / det S_k) and n_k − 1 for each class, and the number of features."""
        between = len(freedom) - 1
        M = max(0.0, float(freedom @ log_determinant_ratios))
        width_factor = (2 * p**2 + 3 * p - 1) / (6 * (p + 1) * between)
        correction = ((1 / freedom).sum() - 1 / freedom.sum()) * width_factor
        chi2 = float(M * (1 - correction))
        df = p * (p + 1) * between / 2
        return cls(M, chi2, df, float(chdtrc(df, chi2)))

    def _tables(self) -> Iterator[TextTable]:
        yield TextTable(
            "Do the class covariances differ? (Box's M)",
            ["M", "Chi-squared", "df", "p"],
            [[number(self.M), number(self.chi2), count(self.df), p_value(self.p)]],
            "A small p says that they do, or that the data are not normal. With many rows it nearly always "
            "is small, so choose between LDA and QDA by cross-validation.",
            n_names=0,
        )


def fit_plainly(moments: Moments, features: Schema, source: Source, n_varying: int) -> Fit:
    """LDA with an unbiased covariance. A table that cannot support the joint tests is refused."""
    n_rows = moments.weight.sum()
    n_classes = len(moments.classes)
    if n_rows - n_classes < n_varying:
        raise InputError(
            f"{n_varying:,} features and {n_classes:,} classes need {n_varying + n_classes:,} complete rows, "
            f"and there are {count(n_rows)}. With fewer, any classes would look perfectly separate."
        )
    fit = fit_moments(moments, CovarianceOptions(ddof=1), features, None, source)
    if fit.screening.separating.any():
        names = features.list(np.flatnonzero(fit.screening.separating))
        raise InputError(
            f"Column {names}, alone or combined, has no spread within classes but differs between them. "
            "Leave it out if it gives the label away."
        )
    return fit


def box_m_of(pooled: Fit, source: Source) -> BoxM:
    """For the rows behind a plain fit. It takes another pass over them."""
    moments = pooled.estimation.moments
    rank = pooled.screening.rank
    small = moments.classes[moments.weight < rank + 1]
    if small.size:
        raise InputError(
            f"Each class needs more rows than the {rank} features. Too few are in {listing(small)}."
        )
    # Roots only where the pooled covariance needed their extra digits.
    roots = isinstance(moments.within, RootScatter)
    per_class = source.summarise(partial(Moments.of, form="per_class", roots=roots)).in_units(moments.unit)
    estimation = Estimation(per_class, CovarianceOptions(pooling=0, ddof=1), pooled.estimation.features)
    try:
        own = estimation.with_screening(pooled.screening)
    except SingularClassError as error:
        # Its remedy is for fitting, which is no help here.
        raise InputError(error.args[0]) from None
    return BoxM.of(pooled.densities.log_determinants - own.log_determinants, moments.weight - 1, rank)


def box_m_of_means(means: Rows, of_rows: Fit) -> BoxM:
    """With each group's mean as one case."""
    means = replace(means, weights=None)
    features = replace(of_rows.estimation.features, has_declared_classes=True)
    try:
        pooled = fit_plainly(Moments.of(means, "pooled"), features, means, of_rows.screening.rank)
        return box_m_of(pooled, means)
    except InputError as error:
        raise InputError("Each group counts as one row. ", *error.args) from None
