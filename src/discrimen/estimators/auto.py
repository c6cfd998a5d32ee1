"""The automatic model."""

from collections.abc import Sequence
from typing import Any

from discrimen.bayes.priors import Priors
from discrimen.estimators.base import Discriminant
from discrimen.specification import Automatic, Specification


class AutoDiscriminant(Discriminant):
    """Discriminant analysis that needs no tuning and whose probabilities can be trusted.

    It averages the few blends of LDA and QDA, with shrinkage and heavy tails, that best predict rows left
    out of them, and adds a part for thresholds, interactions and clusters. It takes NaN, outliers,
    and a data frame's text, boolean and categorical columns, matched by name. It is deterministic, and
    unchanged by the units or the order of columns. ``model_.describe()`` says what it chose.

    Parameters
    ----------
    priors : array-like of shape (n_classes,), mapping or "equal", optional
        The default is the class frequencies.
    flexible : bool, default True
        Also use boosted trees and similarity to landmarks, where held-out rows show a gain. False leaves
        both out, which makes the fit much quicker.
    not_identifiers : sequence, optional
        Columns to use although they look like identifiers: names, or an array's positions.
    date_order : {"day-first", "month-first"}, optional
        How to read text such as 01/02/2021, where a column fits both orders.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        Only after fitting a data frame.
    """

    def __init__(
        self,
        priors: Priors | None = None,
        flexible: bool = True,
        not_identifiers: Sequence[Any] | None = None,
        date_order: str | None = None,
    ) -> None:
        self.priors = priors
        self.flexible = flexible
        self.not_identifiers = not_identifiers
        self.date_order = date_order

    def _specification(self) -> Specification:
        return Automatic(self.flexible, self.not_identifiers, priors=self.priors)
