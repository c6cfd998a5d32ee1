"""Which model to fit, and how. The command line, the estimators and the report all fit through it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Protocol, runtime_checkable

from discrimen.bayes.priors import Priors
from discrimen.classifier.classifier import Classifier
from discrimen.errors import AUTOMATIC, InputError, Option, listing
from discrimen.gaussian.covariance.options import CovarianceOptions, check_option, is_count, is_flag
from discrimen.gaussian.fitting.gaussian_fit import Fit, fit_gaussian
from discrimen.rows.rows import Source
from discrimen.table.schema import Schema


@dataclass(frozen=True, kw_only=True)
class Specification:
    priors: Priors | None = None
    complete_only: ClassVar[bool] = False  # whether it takes neither missing values nor categories

    def fit(self, source: Source, features: Schema) -> Classifier:
        raise NotImplementedError


@dataclass(frozen=True)
class Automatic(Specification):
    flexible: bool = True
    not_identifiers: Sequence[Any] | None = None

    def fit(self, source: Source, features: Schema) -> Classifier:
        from discrimen.auto.automatic_fit import fit_automatic

        check_option("flexible", self.flexible, is_flag, "True or False")
        not_identifiers = () if self.not_identifiers is None else self.not_identifiers
        classifier = fit_automatic(source, features, self.priors, self.flexible, not_identifiers)
        return replace(classifier, has_given_priors=self.priors is not None)


@dataclass(frozen=True)
class Additive(Specification):
    """A scorecard."""

    monotone: Mapping[Any, Any] | None = None
    max_features: int | None = None
    special: Mapping[Any, Any] | None = None
    not_identifiers: Sequence[Any] | None = None

    def __post_init__(self) -> None:
        check_option("monotone", self.monotone, lambda x: isinstance(x, Mapping | None), "{column: class}")
        check_option("max_features", self.max_features, is_count, "a whole number of 1 or more")
        check_option("special", self.special, lambda x: isinstance(x, Mapping | None), "{column: [codes]}")

    def fit(self, source: Source, features: Schema) -> Classifier:
        from discrimen.scorecard.scorecard_fit import fit_scorecard

        classifier = fit_scorecard(
            source,
            features,
            self.priors,
            self.monotone or {},
            None if self.max_features is None else int(self.max_features),
            self.special,
            not_identifiers=() if self.not_identifiers is None else self.not_identifiers,
        )
        return replace(classifier, has_given_priors=self.priors is not None)


@dataclass(frozen=True)
class Gaussian(Specification):
    """LDA, QDA and their blends."""

    options: CovarianceOptions
    complete_only: ClassVar[bool] = True

    def fit(self, source: Source, features: Schema) -> Classifier:
        return Classifier.of_fit(self.estimate(source, features))

    def estimate(self, source: Source, features: Schema) -> Fit:
        if features.categorical:
            raise InputError(
                "LDA and QDA take only numbers, not the text or categories in "
                f"{listing(features.categorical)}. Leave those columns out, or use ",
                AUTOMATIC,
                ".",
            )
        fit = fit_gaussian(source, self.options, features, self.priors)
        fit.warn()
        return fit


@runtime_checkable
class Specified(Protocol):
    """An estimator that can say which model it fits. The underscore keeps the hook out of its public API."""

    def _specification(self) -> Specification: ...


def specification_for(estimator: Specified) -> Specification:
    """The model that an estimator would fit."""
    return estimator._specification()


_GAUSSIAN = ("shrinkage", "diagonal", "predictive", "ddof", "robust")
_SETTINGS = {
    "auto": ("flexible", "not_identifiers"),
    "scorecard": ("monotone", "max_features", "special", "not_identifiers"),
    "lda": (*_GAUSSIAN, "rank", "select"),
    "qda": (*_GAUSSIAN, "pooling", "reg_param"),
}


def specify(kind: str, priors: Priors | None = None, **settings: Any) -> Specification:
    """A kind of model by its name, with the settings that differ from its defaults."""
    for name, value in settings.items():
        if name not in _SETTINGS[kind]:
            kinds = [Option("model", other).flag for other, names in _SETTINGS.items() if name in names]
            raise InputError(
                Option(name, False if value is False else None),
                f" does not apply to --model {kind}. Leave it out, or pass {' or '.join(kinds)}.",
            )
    if kind == "auto":
        return Automatic(priors=priors, **settings)
    if kind == "scorecard":
        return Additive(priors=priors, **settings)
    settings.setdefault("pooling", 1.0 if kind == "lda" else 0.0)
    return Gaussian(CovarianceOptions(**settings), priors=priors)


def specification_of(classifier: Classifier, priors: Priors | None) -> Specification:
    """What would fit the same kind of model to other rows."""
    # A column that the model uses is no identifier, whatever the rules would say.
    used = [name for name in classifier.features.columns if name not in classifier.features.unused]
    if (card := classifier.scorecard) is not None:
        monotone = card.rising(classifier.features, classifier.classes)
        special = card.special_codes(classifier.features) or None
        return Additive(monotone, card.max_features, special, used, priors=priors)
    if classifier.fitted_scorer.densities_alone is None:
        return Automatic(classifier.scorer.has_flexible_part, used, priors=priors)
    if classifier.metadata is None or classifier.metadata.options is None:
        raise InputError(
            "This model does not record how it was fitted, so it cannot be fitted again. To use it as it "
            "is, wrap it in sklearn.frozen.FrozenEstimator."
        )
    return Gaussian(classifier.metadata.options, priors=priors)


def given_priors(classifier: Classifier) -> Priors | None:
    """The priors by class, unless they are just the training rows' shares."""
    if not classifier.has_given_priors and classifier.counts is not None:
        return None
    return dict(zip(classifier.classes.tolist(), classifier.priors.tolist(), strict=True))
