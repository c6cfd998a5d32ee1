"""A `Model`, wherever it came from, as a scikit-learn classifier."""

from typing import Any, Self

import numpy as np

from discrimen.auto.fit import fit_automatic
from discrimen.bayes.priors import Priors
from discrimen.classifier.classifier import Classifier
from discrimen.data.cells import Cells
from discrimen.data.features import Features
from discrimen.data.rows import Source
from discrimen.errors import InputError, listing
from discrimen.estimators.auto import AutoDiscriminant
from discrimen.gaussian.fitting.fit import fit_gaussian
from discrimen.model import Model


class ModelEstimator(AutoDiscriminant):
    """What `Model.to_estimator` gives. It reads rows as the model does, and ``fit`` fits its kind anew."""

    def __init__(self, model: Model, priors: Priors | None = None) -> None:
        self.model = model
        self.priors = priors

    @classmethod
    def of(cls, model: Model) -> Self:
        classifier = model._classifier
        fitted = cls(
            model,
            dict(zip(classifier.classes.tolist(), classifier.priors.tolist(), strict=True))
            if _has_given_priors(classifier)
            else None,
        )
        features = classifier.features
        fitted._state, fitted.classes_ = classifier, model.classes_
        fitted.n_features_in_ = features.width + len(features.categorical)
        # Only then does the model know every column of the fit, in their order.
        if model.features is not None and features.subset is None and not features.categorical:
            fitted.feature_names_in_ = np.array(model.features, dtype=object)
        return fitted

    def _cells(self, X: Any) -> Cells:
        return self._classifier.features.read(X)

    def _fit_source(self, source: Source, features: Features) -> None:
        earlier = self.model._classifier
        if earlier.scorer.densities_alone is None:
            self._state = fit_automatic(source, features, self.priors, earlier.scorer.holds_rows)
        elif earlier.metadata is None or earlier.metadata.options is None:
            raise InputError(
                "This model does not record how it was fitted, so it cannot be fitted again. To use it as it "
                "is, wrap it in sklearn.frozen.FrozenEstimator."
            )
        elif features.categorical:
            raise InputError(f"LDA and QDA take only numbers. Leave out {listing(features.categorical)}.")
        else:
            fit = fit_gaussian(source, earlier.metadata.options, features, self.priors)
            fit.warn()
            self._state = Classifier.of_fit(fit)
        self.classes_ = self._state.classes.copy()


def _has_given_priors(classifier: Classifier) -> bool:
    if classifier.metadata is not None:
        return classifier.metadata.has_given_priors
    return classifier.counts is None or not np.allclose(
        classifier.priors, classifier.counts / classifier.counts.sum()
    )
