"""The automatic model."""

from discrimen.bayes.priors import Priors
from discrimen.estimators.base import Discriminant
from discrimen.specification import Automatic, Specification


class AutoDiscriminant(Discriminant):
    """Discriminant analysis that needs no tuning and whose probabilities can be trusted.

    It averages the few blends of LDA and QDA, with shrinkage and heavy tails, that best predict rows left
    out of them, and adds a part for thresholds, interactions and clusters. It takes NaN, outliers,
    and a data frame's text, boolean and categorical columns, matched by name. It is deterministic, and
    unchanged by the units of a column. ``model_.describe()`` says what it chose.

    Parameters
    ----------
    priors : array-like of shape (n_classes,), mapping or "equal", optional
        The default is the class frequencies.
    flexible : bool, default True
        Also use boosted trees and similarity to landmarks, where held-out rows show a gain. Landmarks are
        training rows, so the model may then hold some. False leaves both out.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        Only after fitting a data frame.
    """

    def __init__(self, priors: Priors | None = None, flexible: bool = True) -> None:
        self.priors = priors
        self.flexible = flexible

    def _specification(self) -> Specification:
        return Automatic(self.flexible, priors=self.priors)
