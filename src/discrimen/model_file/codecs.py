"""The codec table: each kind of part's name in a file, its class, its keys, and how to read it."""

import dataclasses
from typing import Any

import numpy as np

from discrimen.classifier.codings import Coding
from discrimen.classifier.combinations import Average, Sum, Transformed
from discrimen.classifier.directions import Directions
from discrimen.classifier.frequencies import Frequencies
from discrimen.classifier.gaussians import Gaussians
from discrimen.classifier.kernel_ridge import Coordinates, KernelRidge
from discrimen.classifier.parts import Scorer, Transform
from discrimen.classifier.points import Bins, Points
from discrimen.classifier.power import PowerTransform
from discrimen.classifier.ranges import Ranges
from discrimen.classifier.recalibrated import Recalibrated
from discrimen.classifier.smoothed import Smoothed
from discrimen.classifier.stack import Stack
from discrimen.classifier.words import HASH_BITS, Words
from discrimen.gaussian.density.densities import Densities
from discrimen.model_file.archive import ArchiveWriter, require
from discrimen.model_file.coding_codecs import CODING_CODECS
from discrimen.model_file.entry import Codec, Entry
from discrimen.model_file.gaussian_codecs import GAUSSIAN_CODECS
from discrimen.model_file.tree_codecs import TREE_CODECS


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


def _points(entry: Entry) -> Points:
    bins = entry.parts("bins", Bins)
    archive = entry.context.archive
    n_classes = entry.n_classes
    arrays = list(zip(bins, entry.take("tables"), entry.take("counts"), strict=True))
    special = entry.array("special", None, 2) if entry.has("special") else np.empty((0, 2))
    require(np.isin(special[:, 0], range(entry.features.n_numeric)).all(), "a special code has no column")
    return Points(
        bins,
        tuple(archive.array(table, each.n_codes, n_classes) for each, table, _ in arrays),
        tuple(archive.array(counts, each.n_codes) for each, _, counts in arrays),
        entry.array("base", n_classes),
        entry.array("monotone", entry.features.n_numeric),
        None if entry.is_null("max_features") else int(entry.number("max_features")),
        None if entry.is_null("ranges") else entry.part("ranges", Ranges),
        special,
    )


def _words(entry: Entry) -> Words:
    features = entry.features
    terms = entry.columns("terms", 2**HASH_BITS)
    column = int(entry.number("column", features.n_columns - 1))
    require(terms.size and features.columns[column] in features.texts, "its words are of no free text")
    coefficients = entry.array("coefficients", len(terms), entry.n_classes - 1)
    intercepts = entry.array("intercepts", entry.n_classes - 1)
    read_letters: int | None = 2_000  # in format 3, which lacks the key
    if entry.has("read_letters"):
        read_letters = None if entry.is_null("read_letters") else int(entry.number("read_letters"))
    return Words(column, terms, coefficients, intercepts, read_letters)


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


def _ranges(entry: Entry) -> Ranges:
    n_numeric = entry.features.n_numeric
    low = entry.array("low", n_numeric)
    high = entry.array("high", n_numeric)
    clips = entry.take("clips")
    require(type(clips) is bool and (low <= high).all(), "its ranges are not sound")
    sentinel_columns = entry.positions("sentinel_columns", n_numeric)
    missing_shares = None
    if not entry.is_null("missing_shares"):
        missing_shares = entry.array("missing_shares", entry.features.n_columns)
    return Ranges(
        low,
        high,
        entry.array("far_low", n_numeric),
        entry.array("far_high", n_numeric),
        sentinel_columns,
        entry.array("sentinels", len(sentinel_columns)),
        entry.columns("always_filled", n_numeric),
        clips,
        missing_shares,
    )


def _smoothed(entry: Entry) -> Smoothed:
    return Smoothed(
        entry.part("scorer", Scorer), entry.per_class("floors"), entry.per_class("training_priors")
    )


def _stack(entry: Entry) -> Stack:
    scorers = entry.parts("scorers", Scorer)
    n_columns = entry.features.n_columns
    calibrated = entry.positions("calibrated", n_columns)
    return Stack(
        scorers,
        entry.array("weights", 1 + len(calibrated), len(scorers)),
        entry.array("offsets", 1 + len(calibrated), entry.n_classes),
        calibrated,
        entry.array("fallback", len(scorers)),
        entry.array("column_shares", n_columns),
        entry.columns("informative", n_columns),
    )


def _directions(entry: Entry) -> Directions:
    columns = entry.columns("columns", entry.features.n_numeric)
    positions = entry.array("positions", entry.n_classes, None)
    require(columns.size and positions.size, "its directions are empty")
    directions = entry.array("directions", *positions.shape, len(columns))
    return Directions(columns, entry.array("centre", len(columns)), directions, positions)


def _axes(entry: Entry) -> Coordinates:
    numeric = entry.columns("numeric", entry.features.n_numeric)
    knots = entry.array("knots", len(numeric), None)
    require(knots.shape[1] > 1 and (np.diff(knots) >= 0).all(), "its knots are out of order")
    categorical = entry.columns("categorical", len(entry.features.categorical))
    return Coordinates(
        numeric,
        knots,
        entry.array("heights", *knots.shape),
        categorical,
        entry.columns("gaps", entry.features.n_columns),
    )


def _landmarks(entry: Entry) -> KernelRidge:
    axes = entry.part("axes", Coordinates)
    n_classes = entry.n_classes
    n_axes = len(axes.numeric) + len(axes.categorical) + len(axes.informative)
    points = entry.array("points", None, n_axes)
    require(points.size, "it has no landmarks")
    return KernelRidge(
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
    "points": Codec(Points, "bins tables counts base monotone max_features ranges special", _points),
    "words": Codec(Words, "column terms coefficients intercepts read_letters", _words),
    "sum": Codec(Sum, "scorers weights", _sum),
    "average": Codec(Average, "scorers weights training_priors", _average),
    "recalibrated": Codec(Recalibrated, "scorer temperature offsets", _recalibrated),
    "transformed": Codec(Transformed, "transform scorer", _transformed),
    "power": Codec(PowerTransform, "centre scale exponent", _power),
    "ranges": Codec(
        Ranges,
        "low high far_low far_high sentinel_columns sentinels always_filled clips missing_shares",
        _ranges,
    ),
    "smoothed": Codec(Smoothed, "scorer floors training_priors", _smoothed),
    "stack": Codec(Stack, "scorers weights offsets calibrated fallback column_shares informative", _stack),
    "directions": Codec(Directions, "columns centre directions positions", _directions),
    "axes": Codec(Coordinates, "numeric knots heights categorical gaps", _axes),
    "landmarks": Codec(
        KernelRidge,
        "axes weights shares points coefficients intercepts slopes offsets training_priors",
        _landmarks,
    ),
}
_KINDS = {codec.part: kind for kind, codec in CODECS.items()}
