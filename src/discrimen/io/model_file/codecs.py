"""The codec table: each kind of part's name in a file, its class, and how to read it.

A part is written as its dataclass's fields, so renaming one changes the format.
"""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from discrimen.classifier.combinations import Average, Sum, Transformed
from discrimen.classifier.frequencies import Frequencies
from discrimen.classifier.gaussians import Gaussians
from discrimen.classifier.parts import Scorer, Transform
from discrimen.classifier.power import PowerTransform
from discrimen.gaussian.density.densities import Densities
from discrimen.io.model_file.archive import ArchiveWriter, require
from discrimen.io.model_file.entry import Entry
from discrimen.io.model_file.gaussian_codecs import GAUSSIAN_CODECS


def encode_part(value: Any, archive: ArchiveWriter) -> Any:
    if isinstance(value, np.ndarray):
        return archive.add(value)
    if isinstance(value, tuple):
        return [encode_part(item, archive) for item in value]
    if not dataclasses.is_dataclass(value):
        return value
    fields = {f.name: encode_part(getattr(value, f.name), archive) for f in dataclasses.fields(value)}
    return {"kind": _KINDS[type(value)], **fields}


def _frequencies(entry: Entry) -> Frequencies:
    column = int(entry.number("column"))
    n_levels = len(entry.features.levels[column])
    return Frequencies(column, entry.array("log_frequencies", n_levels, entry.n_classes))


def _sum(entry: Entry) -> Sum:
    scorers = entry.parts("scorers", Scorer)
    return Sum(scorers, entry.numbers("weights", len(scorers), 1e6))


def _average(entry: Entry) -> Average:
    scorers = entry.parts("scorers", Scorer)
    weights = entry.numbers("weights", len(scorers))
    require(all(weights) and abs(sum(weights) - 1) < 1e-9, "its members' weights do not sum to 1")
    return Average(scorers, weights, entry.per_class("training_priors"))


def _transformed(entry: Entry) -> Transformed:
    return Transformed(entry.part("transform", Transform), entry.part("scorer", Scorer))


def _power(entry: Entry) -> PowerTransform:
    p = entry.features.n_numeric
    exponent = entry.array("exponent", p)
    require(not np.isin(exponent, (0, 2)).any(), "an exponent is 0 or 2")
    return PowerTransform(entry.array("centre", p), entry.array("scale", p, positive=True), exponent)


CODECS: dict[str, tuple[type, Callable[[Entry], Any]]] = GAUSSIAN_CODECS | {
    "gaussians": (Gaussians, lambda entry: Gaussians(entry.part("densities", Densities))),
    "frequencies": (Frequencies, _frequencies),
    "sum": (Sum, _sum),
    "average": (Average, _average),
    "transformed": (Transformed, _transformed),
    "power": (PowerTransform, _power),
}
_KINDS = {part: kind for kind, (part, _) in CODECS.items()}
