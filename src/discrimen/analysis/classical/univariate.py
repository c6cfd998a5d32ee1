"""One test for each feature on its own: an analysis of variance, or for a category a test of association."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, fdtrc

from discrimen.analysis.classical.group_tests import GroupTests
from discrimen.gaussian.covariance.moments import Moments
from discrimen.gaussian.fitting.rank import screen_columns
from discrimen.gaussian.fitting.sparse_ranking import benjamini_hochberg
from discrimen.results.display import MOST_ROWS, Result, TextTable, count, cut_short, number, p_value
from discrimen.rows.arrays import Floats, Indices, Mask

# Cochran's rule: chi-squared is a poor guide where over a fifth of the cells expect under 5 rows.
_FEW_EXPECTED = 5
_MOST_SPARSE = 0.2


@dataclass(frozen=True, eq=False)
class Associations:
    """Pearson's test that a category's levels are independent of the class, over the rows that have one.

    Attributes
    ----------
    features : tuple of str
    chi2, df, p, q, cramers_v : ndarray of shape (n_categories,)
        There is no continuity correction. A column with one level has no test, and NaN.
    is_sparse : ndarray of shape (n_categories,)
        Whether so many cells expect under 5 rows that p is only a rough guide.
    """

    features: tuple[str, ...]
    chi2: Floats
    df: Floats
    p: Floats
    q: Floats
    cramers_v: Floats
    is_sparse: Mask


@dataclass(frozen=True, repr=False, eq=False)
class Univariate(Result):
    """A one-way analysis of variance of each numeric feature, and a test of each category.

    Attributes
    ----------
    features : tuple of str
        The numeric ones.
    F, p, wilks : ndarray of shape (n_features,)
        F is NaN for a constant column, and infinite for one that varies only between classes.
    df1, df2 : float
    q : ndarray of shape (n_features,)
        Benjamini and Hochberg's adjusted p, over the numeric features and the categories together.
    categories : Associations
    """

    features: tuple[str, ...]
    F: Floats
    df1: float
    df2: float
    p: Floats
    q: Floats
    wilks: Floats
    categories: Associations

    @classmethod
    def of(
        cls, moments: Moments, features: tuple[str, ...], tables: dict[str, Floats], groups: GroupTests | None
    ) -> "Univariate":
        """`tables` holds each category's counts, by class and level."""
        df1 = len(moments.classes) - 1
        df2 = groups.error_freedom if groups else float(moments.weight.sum()) - len(moments.classes)
        F = np.full(len(features), np.nan)
        if features and min(df1, df2) > 0:
            odds = _one_way(moments)
            if groups:
                # A column that is constant, or gives the class away, is so whatever the groups.
                odds = np.where(np.isfinite(odds), groups.explained_odds(), odds)
            F = odds * df2 / df1
        p = fdtrc(df1, df2, F)

        chi2, df, cramers_v, sparse = np.reshape([_pearson(table) for table in tables.values()], (-1, 4)).T
        category_p = chdtrc(df, chi2)
        q, category_q = np.split(benjamini_hochberg(np.append(p, category_p)), [len(p)])
        categories = Associations(tuple(tables), chi2, df, category_p, category_q, cramers_v, sparse > 0)
        return cls(features, F, df1, df2, p, q, df2 / (df2 + df1 * F), categories)

    @property
    def _ranking(self) -> Indices:
        """Of the numeric features."""
        return np.argsort(-self.F, kind="stable")

    @property
    def _best_first(self) -> list[str]:
        """Of all features: by p, and where that has underflowed by the share explained."""
        names = (*self.features, *self.categories.features)
        unexplained = np.append(self.wilks, 1 - self.categories.cramers_v**2)
        order = np.lexsort((unexplained, np.append(self.p, self.categories.p)))
        return [names[j] for j in order]

    def _tables(self) -> Iterator[TextTable]:
        names = self._best_first
        note = (
            "Each feature on its own, best first. A weak one may still help beside others. q is p adjusted "
            "for the number of features: of those with q under 0.05, about 5% at most are expected to be "
            "chance."
        )
        if self.categories.is_sparse.any():
            note += " A star marks a category with so many rare levels that its p is only a rough guide."
        yield TextTable(
            "Which features separate the classes?",
            ["Feature", "Test", "Statistic", "df", "Wilks", "p", "q"],
            [[name, *self._cells(name)] for name in names[:MOST_ROWS]],
            note + cut_short(MOST_ROWS, len(names), "best", "features"),
            n_names=2,
        )

    def _cells(self, name: str) -> Sequence[str]:
        if name in self.features:
            j = self.features.index(name)
            df = f"{count(self.df1)}; {count(self.df2)}"
            return "F", number(self.F[j]), df, number(self.wilks[j]), p_value(self.p[j]), p_value(self.q[j])
        tests = self.categories
        j = tests.features.index(name)
        title = "Chi-squared*" if tests.is_sparse[j] else "Chi-squared"
        return title, number(tests.chi2[j]), count(tests.df[j]), "-", p_value(tests.p[j]), p_value(tests.q[j])


def _one_way(moments: Moments) -> Floats:
    """The squares between classes over those within."""
    offsets = (moments.mean - moments.mean[0]) / moments.unit
    between = moments.weight @ (offsets - moments.shares @ offsets) ** 2
    with np.errstate(all="ignore"):
        odds: Floats = between / moments.within.diagonal()
    screening = screen_columns(moments)
    odds[screening.separating] = np.inf
    odds[screening.dropped] = np.nan
    return odds


def _pearson(counts: Floats) -> tuple[float, float, float, bool]:
    """Chi-squared, its degrees of freedom, Cramér's V, and whether the table is sparse."""
    counts = counts[counts.any(axis=1)][:, counts.any(axis=0)]
    if min(counts.shape) < 2:
        return np.nan, 0, np.nan, False
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    chi2 = ((counts - expected) ** 2 / expected).sum()
    df = (counts.shape[0] - 1) * (counts.shape[1] - 1)
    cramers_v = np.sqrt(chi2 / counts.sum() / (min(counts.shape) - 1))
    return chi2, df, cramers_v, (expected < _FEW_EXPECTED).mean() > _MOST_SPARSE
