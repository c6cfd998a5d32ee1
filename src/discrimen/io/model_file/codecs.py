"""The codec table: each kind of part's name in a file, its class, its keys, and how to read it."""

import dataclasses
from typing import Any

import numpy as np

from discrimen.classifier.codings import Coding
from discrimen.classifier.combinations import Average, Sum, Transformed
from discrimen.classifier.directions import Directions
from discrimen.classifier.frequencies import Frequencies
from discrimen.classifier.gaussians import Gaussians
from discrimen.classifier.hedged import Hedged
from discrimen.classifier.landmarks import Axes, Landmarks
from discrimen.classifier.limits import Limits
from discrimen.classifier.parts import Scorer, Transform
from discrimen.classifier.pool import Pool
from discrimen.classifier.power import PowerTransform
from discrimen.classifier.recalibrated import Recalibrated
from discrimen.gaussian.density.densities import Densities
from discrimen.io.model_file.archive import ArchiveWriter, require
from discrimen.io.model_file.coding_codecs import CODING_CODECS
from discrimen.io.model_file.entry import Codec, Entry
from discrimen.io.model_file.gaussian_codecs import GAUSSIAN_CODECS
from discrimen.io.model_file.tree_codecs import TREE_CODECS


def encode_part(value: Any, archive: ArchiveWriter) -> Any:
    if isinstance(value, np.ndarray):
        return archive.add(value)
    if isinstance(value, tuple):
        return [encode_part(item, archive) for item in value]
    if not dataclasses.is_dataclass(value):
        return value
    kind = _KINDS[type(value)]
    fields = (encode_part(getattr(value, field.name), archive) for field in dataclasses.fields(value))
    return {"kind": kind, **dict(zip(CODECS[kind].keys.split(), fields, strict=True))}


def _frequencies(entry: Entry) -> Frequencies:
    coding = entry.part("coding", Coding)
    return Frequencies(coding, entry.array("log_frequencies", coding.n_codes, entry.n_classes))


def _sum(entry: Entry) -> Sum:
    scorers = entry.parts("scorers", Scorer)
    return Sum(scorers, entry.numbers("weights", len(scorers), 1e6))


def _average(entry: Entry) -> Average:
    scorers = entry.parts("scorers", Scorer)
    weights = entry.numbers("weights", len(scorers))
    require(all(weights) and abs(sum(weights) - 1) < 1e-9, "its members' weights do not sum to 1")
    return Average(scorers, weights, entry.per_class("training_priors"))


def _recalibrated(entry: Entry) -> Recalibrated:
    temperature = entry.number("temperature")
    require(temperature > 0, "its temperature is zero")
    return Recalibrated(entry.part("scorer", Scorer), temperature, entry.array("offsets", entry.n_classes))


def _transformed(entry: Entry) -> Transformed:
    return Transformed(entry.part("transform", Transform), entry.part("scorer", Scorer))


def _power(entry: Entry) -> PowerTransform:
    p = entry.features.n_numeric
    exponent = entry.array("exponent", p)
    require(not np.isin(exponent, (0, 2)).any(), "an exponent is 0 or 2")
    return PowerTransform(entry.array("centre", p), entry.array("scale", p, positive=True), exponent)


def _limits(entry: Entry) -> Limits:
    p, columns = entry.features.n_numeric, entry.array("marked_columns", None)
    require(np.isin(columns, np.arange(p)).all(), "a marker is for a column that it does not have")
    return Limits(
        entry.array("low", p),
        entry.array("high", p),
        columns.astype(np.intp),
        entry.array("markers", len(columns)),
    )


def _hedged(entry: Entry) -> Hedged:
    doubt = entry.number("doubt", 1)
    require(doubt > 0, "its doubt is zero")
    return Hedged(entry.part("scorer", Scorer), doubt, entry.per_class("training_priors"))


def _pool(entry: Entry) -> Pool:
    return Pool(
        entry.part("base", Scorer),
        entry.part("flexible", Scorer),
        entry.numbers("weights", 2, 1e6),
        entry.array("offsets", entry.n_classes),
        entry.per_class("training_priors"),
        entry.array("column_shares", entry.features.n_columns),
    )


def _directions(entry: Entry) -> Directions:
    columns, positions = (
        entry.columns("columns", entry.features.n_numeric),
        entry.array("positions", entry.n_classes, None),
    )
    require(columns.size and positions.size, "its directions are empty")
    directions = entry.array("directions", *positions.shape, len(columns))
    return Directions(columns, entry.array("centre", len(columns)), directions, positions)


def _axes(entry: Entry) -> Axes:
    numeric = entry.columns("numeric", entry.features.n_numeric)
    knots = entry.array("knots", len(numeric), None)
    require(knots.shape[1] > 1 and (np.diff(knots) >= 0).all(), "its knots are out of order")
    categorical = entry.columns("categorical", len(entry.features.categorical))
    return Axes(
        numeric,
        knots,
        entry.array("heights", *knots.shape),
        categorical,
        entry.columns("gaps", entry.features.n_columns),
    )


def _landmarks(entry: Entry) -> Landmarks:
    axes, n_classes = entry.part("axes", Axes), entry.n_classes
    n_axes = len(axes.numeric) + len(axes.categorical) + len(axes.gaps)
    points = entry.array("points", None, n_axes)
    require(points.size, "it has no landmarks")
    return Landmarks(
        axes,
        entry.array("weights", n_axes, positive=True),
        entry.array("shares", n_axes, positive=True),
        points,
        entry.array("coefficients", len(points), n_classes),
        entry.array("intercepts", n_classes),
        entry.numbers("slopes", 2, 1e6),
        entry.array("offsets", n_classes),
        entry.per_class("training_priors"),
    )


CODECS: dict[str, Codec] = {
    **GAUSSIAN_CODECS,
    **CODING_CODECS,
    **TREE_CODECS,
    "gaussians": Codec(Gaussians, "densities", lambda entry: Gaussians(entry.part("densities", Densities))),
    "frequencies": Codec(Frequencies, "coding log_frequencies", _frequencies),
    "sum": Codec(Sum, "scorers weights", _sum),
    "average": Codec(Average, "scorers weights training_priors", _average),
    "recalibrated": Codec(Recalibrated, "scorer temperature offsets", _recalibrated),
    "transformed": Codec(Transformed, "transform scorer", _transformed),
    "power": Codec(PowerTransform, "centre scale exponent", _power),
    "limits": Codec(Limits, "low high marked_columns markers", _limits),
    "hedged": Codec(Hedged, "scorer doubt training_priors", _hedged),
    "pool": Codec(Pool, "base flexible weights offsets training_priors column_shares", _pool),
    "directions": Codec(Directions, "columns centre directions positions", _directions),
    "axes": Codec(Axes, "numeric knots heights categorical gaps", _axes),
    "landmarks": Codec(
        Landmarks,
        "axes weights shares points coefficients intercepts slopes offsets training_priors",
        _landmarks,
    ),
}
_KINDS = {codec.part: kind for kind, codec in CODECS.items()}
