"""The classical tests: whether class means differ, and whether class covariances do."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import chdtrc, fdtrc

from discrimen.data.arrays import Floats
from discrimen.results.display import Result, TextTable, count, number, p_value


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
        q, r, wider = between, len(eigenvalues), max(p, between)
        log_wilks = -np.log1p(eigenvalues).sum()
        t = math.sqrt((p**2 * q**2 - 4) / (p**2 + q**2 - 5)) if p**2 + q**2 > 5 else 1
        rao_df = (within - (p - q + 1) / 2) * t - (p * q - 2) / 2
        pillai, trace = (eigenvalues / (1 + eigenvalues)).sum(), eigenvalues.sum()
        return cls(
            FTest.of(np.exp(log_wilks), np.expm1(-log_wilks / t), p * q, rao_df),
            FTest.of(pillai, pillai / (1 / (1 + eigenvalues)).sum(), p * q, r * (within - p + r)),
            FTest.of(trace, trace / r, p * q, r * (within - p - 1) + 2),
            FTest.of(eigenvalues[0], eigenvalues[0], wider, within - wider + q),
        )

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
    log_wilks, axes = -np.log1p(eigenvalues)[::-1].cumsum()[::-1], np.arange(float(len(eigenvalues)))
    chi2, df = -(within - (p - between + 1) / 2) * log_wilks, (p - axes) * (between - axes)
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
        q, M = len(freedom) - 1, max(0.0, float(freedom @ log_determinant_ratios))
        correction = ((1 / freedom).sum() - 1 / freedom.sum()) * (2 * p**2 + 3 * p - 1) / (6 * (p + 1) * q)
        chi2, df = float(M * (1 - correction)), p * (p + 1) * q / 2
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
