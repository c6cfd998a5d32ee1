"""A `Model`, wherever it came from, as a scikit-learn classifier."""

from typing import Any, Self

import numpy as np

from discrimen.bayes.priors import Priors
from discrimen.estimators.auto import AutoDiscriminant
from discrimen.model import Model, classifier_of
from discrimen.rows.cells import Cells
from discrimen.specification import Specification, given_priors, specification_of


class ModelEstimator(AutoDiscriminant):
    """What `Model.to_estimator` gives. It reads rows as the model does, and ``fit`` fits its kind anew."""

    def __init__(self, model: Model, priors: Priors | None = None) -> None:
        self.model = model
        self.priors = priors

    @classmethod
    def of(cls, model: Model) -> Self:
        classifier = classifier_of(model)
        fitted = cls(model, given_priors(classifier))
        features = classifier.features
        fitted._state = classifier
        fitted.classes_ = model.classes_
        fitted.n_features_in_ = features.width + len(features.categorical)
        # Only then does the model know every column of the fit, in their order.
        if model.features is not None and features.subset is None and not features.categorical:
            fitted.feature_names_in_ = np.array(model.features, dtype=object)
        return fitted

    def _cells(self, X: Any) -> Cells:
        return self._classifier.features.read(X)

    def _specification(self) -> Specification:
        return specification_of(classifier_of(self.model), self.priors)
