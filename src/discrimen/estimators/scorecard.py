"""The scorecard."""

from collections.abc import Mapping, Sequence
from typing import Any

from discrimen.bayes.priors import Priors
from discrimen.estimators.base import Discriminant
from discrimen.specification import Additive, Specification


class Scorecard(Discriminant):
    """A model to read and sign off: each column has a few bins, and a row's points add up to its log odds.

    It needs no tuning, and takes missing values and a data frame's categories. ``model_.points()`` gives
    the card.

    Parameters
    ----------
    priors : array-like of shape (n_classes,), mapping or "equal", optional
        The default is the class frequencies.
    monotone : mapping, optional
        ``{column: class}``: as that numeric column rises, that class never gets less probable. An array's
        columns go by position. It needs two classes.
    max_features : int, optional
        The most columns on the card. They are chosen inside the fit, so validation repeats the choice.
    special : mapping, optional
        ``{column: [codes]}``: numbers in that column that are no measurements, such as -7 for "never".
        Each gets a bin of its own, outside any monotone order.
    not_identifiers : sequence, optional
        Columns to use although they look like identifiers: names, or an array's positions.
    date_order : {"day-first", "month-first"}, optional
        How to read text such as 01/02/2021.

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
        monotone: Mapping[Any, Any] | None = None,
        max_features: int | None = None,
        special: Mapping[Any, Any] | None = None,
        not_identifiers: Sequence[Any] | None = None,
        date_order: str | None = None,
    ) -> None:
        self.priors = priors
        self.monotone = monotone
        self.max_features = max_features
        self.special = special
        self.not_identifiers = not_identifiers
        self.date_order = date_order

    def _specification(self) -> Specification:
        return Additive(
            self.monotone, self.max_features, self.special, self.not_identifiers, priors=self.priors
        )
