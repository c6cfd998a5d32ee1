"""From the flags that choose a model to the function that fits it."""

from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Self

from discrimen.bayes.priors import Priors
from discrimen.classifier.classifier import Classifier
from discrimen.cli.flags.lists import parse_priors
from discrimen.cli.flags.method import Kind, Method
from discrimen.data.features import Features
from discrimen.data.rows import Source
from discrimen.errors import InputError, Option
from discrimen.gaussian.covariance.options import CovarianceOptions
from discrimen.gaussian.fitting.fit import fit_gaussian

_ONLY_FOR = {
    "pooling": [Kind.QDA],
    "reg_param": [Kind.QDA],
    "rank": [Kind.LDA],
    "select": [Kind.LDA],
    "flexible": [Kind.AUTO],
}


@dataclass(frozen=True)
class ChosenModel:
    options: CovarianceOptions | None  # None for the automatic model
    priors: Priors | None
    flexible: bool = True

    @classmethod
    def of(cls, method: Method) -> Self:
        """Checks the flags, so that a mistake shows before any rows are read."""
        given = {name: value for name, value in asdict(method).items() if value is not getattr(Method, name)}
        kind, priors = given.pop("model", Kind.AUTO), given.pop("priors", None)
        for name in given:
            if kind not in (kinds := _ONLY_FOR.get(name, [Kind.LDA, Kind.QDA])):
                flag = Option(name, False if given[name] is False else None).flag
                raise InputError(
                    f"{flag} does not apply to --model {kind}. "
                    f"Leave it out, or pass --model {' or --model '.join(kinds)}."
                )
        with suppress(KeyError, ValueError):  # The rule judges anything but a number.
            given["shrinkage"] = float(given["shrinkage"])
        given.setdefault("pooling", float(kind == Kind.LDA))
        options = None if kind == Kind.AUTO else CovarianceOptions(**given)
        return cls(options, None if priors is None else parse_priors(priors), method.flexible is not False)

    def __call__(self, source: Source, features: Features) -> Classifier:
        if self.options is None:
            from discrimen.auto.fit import fit_automatic

            return fit_automatic(source, features, self.priors, flexible=self.flexible)
        fit = fit_gaussian(source, self.options, features, self.priors)
        fit.warn()
        return Classifier.of_fit(fit)
