"""Reading how an LDA or QDA model was estimated."""

import numpy as np

from discrimen.classifier.fit_metadata import FitMetadata
from discrimen.gaussian.covariance.options import CovarianceOptions
from discrimen.gaussian.covariance.scatter import DenseScatter, DiagonalScatter, RootScatter, Scatter
from discrimen.gaussian.density.readings import ReadingCorrelation
from discrimen.gaussian.fitting.groups import Grouping
from discrimen.model_file.archive import require
from discrimen.model_file.entry import Codec, Entry

_OPTION_KEYS = "pooling shrinkage reg_param ddof diagonal rank predictive covariance_estimator select"


def _metadata(entry: Entry) -> FitMetadata:
    options = entry.optional_part("rule", CovarianceOptions)
    scatters = entry.parts("scatters", Scatter)
    if scatters:
        n_scatters = 1 if options and options.form == "pooled" else entry.n_classes
        require(options is not None and len(scatters) == n_scatters, "its scatters do not fit its classes")
    has_given_priors = entry.take("has_given_priors")
    require(type(has_given_priors) is bool, "'has_given_priors' has the wrong type")
    return FitMetadata(
        options,
        entry.priors("priors"),
        has_given_priors,
        entry.array("unit", entry.features.n_numeric, positive=True),
        entry.array("precision", entry.features.n_numeric, positive=True),
        scatters,
        entry.optional_part("grouping", Grouping) if entry.has("grouping") else None,
    )


def _options(entry: Entry) -> CovarianceOptions:
    values = {key: entry.take(key) for key in _OPTION_KEYS.split()}
    options = CovarianceOptions(**values, robust=entry.has("robust") and entry.take("robust"))
    require(options.covariance_estimator is None, "it names a covariance estimator")
    return options


def _grouping(entry: Entry) -> Grouping:
    readings = entry.optional_part("readings", ReadingCorrelation)
    return Grouping(entry.number("correlation", 1), entry.per_class("sizes"), readings)


def _reading_correlation(entry: Entry) -> ReadingCorrelation:
    axes = entry.array("axes", None, None)
    along_axes = entry.array("along_axes", len(axes))
    elsewhere = entry.number("elsewhere")
    correlations = np.append(along_axes, elsewhere)
    require(((correlations >= 0) & (correlations < 1)).all(), "a correlation is out of range")
    return ReadingCorrelation(axes, along_axes, elsewhere)


def _scatter(kind: type, key: str, *by_feature: bool) -> Codec:
    """`by_feature` says which axes of the array run over the features."""

    def read(entry: Entry) -> object:
        shape = [entry.features.n_numeric if is_by_feature else None for is_by_feature in by_feature]
        return kind(entry.array(key, *shape))

    return Codec(kind, key, read)


METADATA_CODECS: dict[str, Codec] = {
    "origin": Codec(FitMetadata, "rule priors has_given_priors unit precision scatters grouping", _metadata),
    "rule": Codec(CovarianceOptions, f"{_OPTION_KEYS} robust", _options),
    "grouping": Codec(Grouping, "correlation sizes readings", _grouping),
    "reading_correlation": Codec(ReadingCorrelation, "axes along_axes elsewhere", _reading_correlation),
    "diagonal_scatter": _scatter(DiagonalScatter, "values", True),
    "dense_scatter": _scatter(DenseScatter, "matrix", True, True),
    "root_scatter": _scatter(RootScatter, "rows", False, True),
}
