"""Reading how an LDA or QDA model was estimated."""

from discrimen.classifier.fit_metadata import FitMetadata
from discrimen.gaussian.covariance.options import CovarianceOptions
from discrimen.gaussian.covariance.scatter import DenseScatter, DiagonalScatter, RootScatter, Scatter
from discrimen.io.model_file.archive import require
from discrimen.io.model_file.entry import Codec, Entry

_OPTION_KEYS = "pooling shrinkage reg_param ddof diagonal rank predictive covariance_estimator select"


def _metadata(entry: Entry) -> FitMetadata:
    options, scatters = entry.optional_part("rule", CovarianceOptions), entry.parts("scatters", Scatter)
    n_scatters = 0 if options is None else 1 if options.form == "pooled" else entry.n_classes
    require(len(scatters) in (0, n_scatters), "its scatters do not fit its classes")
    priors, has_given_priors = entry.priors("priors"), entry.take("has_given_priors")
    require(type(has_given_priors) is bool, "'has_given_priors' has the wrong type")
    unit, rounding = (
        entry.array(key, entry.features.n_numeric, positive=True) for key in ("unit", "precision")
    )
    return FitMetadata(options, priors, has_given_priors, unit, rounding, scatters)


def _options(entry: Entry) -> CovarianceOptions:
    options = CovarianceOptions(*map(entry.take, _OPTION_KEYS.split()))
    require(options.covariance_estimator is None, "it names a covariance estimator")
    return options


def _scatter(kind: type, key: str, *by_feature: bool) -> Codec:
    """`by_feature` says which axes of the array run over the features."""
    return Codec(
        kind,
        key,
        lambda entry: kind(entry.array(key, *(entry.features.n_numeric if s else None for s in by_feature))),
    )


METADATA_CODECS: dict[str, Codec] = {
    "origin": Codec(FitMetadata, "rule priors has_given_priors unit precision scatters", _metadata),
    "rule": Codec(CovarianceOptions, _OPTION_KEYS, _options),
    "diagonal_scatter": _scatter(DiagonalScatter, "values", True),
    "dense_scatter": _scatter(DenseScatter, "matrix", True, True),
    "root_scatter": _scatter(RootScatter, "rows", False, True),
}
