"""Why this row? The log odds between two classes, split into parts that sum exactly."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from discrimen.classifier.classifier import Classifier
from discrimen.data.arrays import Floats
from discrimen.data.cells import Cells, check_cells
from discrimen.data.coded import MISSING
from discrimen.data.labels import find_labels
from discrimen.errors import InputError, listing
from discrimen.gaussian.density.explain import split_log_ratio


@dataclass(frozen=True)
class Explanation:
    """log P(first class | x) − log P(second | x) = prior + constant + the sum of the features' parts.

    Attributes
    ----------
    classes : tuple
        The two classes. A positive part favours the first.
    features : tuple of str
    prior : float
        The log of the ratio of the two priors.
    constant : ndarray of shape (n_rows,)
        What the sizes of the two covariances add. It is zero for LDA, and differs between rows only where
        they have different gaps.
    parts : ndarray of shape (n_rows, n_features)
        For LDA, the feature's weight times its offset from the midpoint of the two means. Otherwise its
        share of the two squared distances, with each cross term split evenly. A gap adds nothing.
    """

    classes: tuple[Any, Any]
    features: tuple[str, ...]
    prior: float
    constant: Floats
    parts: Floats

    @property
    def log_odds(self) -> Floats:
        """The sum, of shape (n_rows,)."""
        total: Floats = self.prior + self.constant + self.parts.sum(axis=1)
        return total


def explain(classifier: Classifier, cells: Cells, first: Any, second: Any) -> Explanation:
    if (densities := classifier.scorer.densities_alone) is None:
        raise InputError("The automatic model is an average, whose log odds do not split. Fit LDA or QDA.")
    a, b = find_labels([first, second], classifier.classes).tolist()
    if MISSING in (a, b):
        raise InputError(
            f"Cannot compare {first!r} with {second!r}. Pick two of {listing(classifier.classes)}."
        )
    rows = cells.numbers.astype(np.float64)
    check_cells(rows, range(len(rows)), cells.allow_gaps)
    constant, parts = split_log_ratio(densities, rows, a, b)
    prior = float(classifier.log_priors[a] - classifier.log_priors[b])
    return Explanation((first, second), classifier.features.names, prior, constant, parts)
