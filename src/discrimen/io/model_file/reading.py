"""From format 1 to a classifier, trusting nothing in the file."""

import math
import os
import zipfile
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from discrimen.auto.ensemble import Ensemble, Member
from discrimen.auto.power import PowerTransform
from discrimen.auto.tails import EmpiricalTails
from discrimen.bayes.arrays import Floats, Labels
from discrimen.errors import InputError
from discrimen.gaussian.classifier import Classifier, Gaussians
from discrimen.gaussian.densities import Densities
from discrimen.gaussian.factors import DenseFactor, DiagonalFactor, Factor, LowRankFactor
from discrimen.gaussian.features import Features
from discrimen.gaussian.limits import MAX_CLASSES, MAX_FEATURES
from discrimen.gaussian.profile import Profile
from discrimen.gaussian.typicality import NormalTails
from discrimen.io.model_file.archive import FORMAT, ArchiveReader, DamageError, require

_LABEL_TYPES = {"text": str, "integer": int, "float": float, "boolean": bool}


def read_classifier(path: str | os.PathLike[str]) -> Classifier:
    with Path(path).open("rb") as file:
        try:
            archive = ArchiveReader(zipfile.ZipFile(file), os.fstat(file.fileno()).st_size)
            version = archive.manifest["format"]
            require(type(version) is int and version >= 1, "it has no format number")
            if version <= FORMAT:
                return _classifier(archive)
        except MemoryError:
            raise
        # Zip, JSON and NumPy have many ways to fail on damaged bytes, and all mean the same to the user.
        except Exception as error:
            cause = error if isinstance(error, DamageError | zipfile.BadZipFile) else repr(error)
            raise InputError(
                f"{path} is not a discrimen model file, or is truncated or damaged ({cause}). "
                "Copy it again, or fit and save the model anew."
            ) from None
    raise InputError(
        f"{path} has format {version}, and this discrimen reads up to format {FORMAT}. "
        "Upgrade discrimen to open it."
    )


def _classifier(archive: ArchiveReader) -> Classifier:
    manifest = archive.manifest
    classes = _levels(manifest["classes"]["values"], _LABEL_TYPES[manifest["classes"]["type"]])
    require(2 <= len(classes) <= MAX_CLASSES, "its number of classes is out of range")
    features = _features(manifest)
    parts, entry = _Parts(archive, len(classes), features), manifest["likelihood"]
    require(entry["type"] in ("gaussians", "ensemble"), "its model is of an unknown type")
    likelihood = parts.gaussians(entry) if entry["type"] == "gaussians" else parts.ensemble(entry)
    notes = _texts(manifest["notes"])
    require(notes, "it has no description")
    counts = parts.per_class_or_none(manifest["counts"])
    return Classifier(classes, parts.priors(manifest["priors"]), features, likelihood, counts, notes)


def _features(manifest: dict[str, Any]) -> Features:
    n_numeric, columns = manifest["n_numeric"], manifest["categorical"]
    require(
        type(n_numeric) is int and 0 <= n_numeric <= MAX_FEATURES, "its number of features is out of range"
    )
    numeric = None if manifest["numeric"] is None else _texts(manifest["numeric"])
    require(not columns if numeric is None else len(numeric) == n_numeric, "its feature names do not fit")
    levels = tuple(_levels(column["levels"], str).astype(object) for column in columns)
    return Features(n_numeric, numeric, _texts([column["name"] for column in columns]), levels)


def _texts(values: Any) -> tuple[str, ...]:
    require(type(values) is list and all(type(value) is str for value in values), "a name is not text")
    return tuple(values)


def _levels(values: Any, kind: type) -> Labels:
    require(
        type(values) is list and all(type(value) is kind for value in values), "a label has the wrong type"
    )
    require(all(a < b for a, b in pairwise(values)), "its labels are not sorted and distinct")
    return np.array(values)


def _number(value: Any, most: float = math.inf) -> float:
    require(
        type(value) in (int, float) and 0 <= value <= most and math.isfinite(value),
        "a number is out of range",
    )
    return float(value)


@dataclass(frozen=True)
class _Parts:
    archive: ArchiveReader
    n_classes: int
    features: Features

    def per_class(self, name: str) -> Floats:
        return self.archive.array(name, self.n_classes, positive=True)

    def per_class_or_none(self, name: str | None) -> Floats | None:
        return None if name is None else self.per_class(name)

    def priors(self, name: str) -> Floats:
        priors = self.archive.array(name, self.n_classes)
        require((priors >= 0).all() and abs(priors.sum() - 1) < 1e-9, "its priors are not probabilities")
        return priors

    def gaussians(self, entry: dict[str, Any]) -> Gaussians:
        require(not self.features.categorical, "it has categories but no frequencies for them")
        densities, tails = self.densities(entry["densities"]), entry["typicality"]
        freedom = self.per_class_or_none(tails["freedom"])
        require(
            freedom is None or (freedom > len(densities.kept) - 1).all(), "its degrees of freedom are too few"
        )
        return Gaussians(densities, NormalTails(self.per_class(tails["contraction"]), freedom))

    def ensemble(self, entry: dict[str, Any]) -> Ensemble:
        array, tails = self.archive.array, entry["typicality"]
        members = tuple(
            Member(self.densities(m["densities"]), _number(m["weight"], 1), _number(m["category_weight"], 1))
            for m in entry["members"]
        )
        weights = [member.weight for member in members]
        require(all(weights) and abs(sum(weights) - 1) < 1e-9, "its members' weights do not sum to 1")
        tables = zip(entry["log_frequencies"], self.features.levels, strict=True)
        knots = array(tails["knots"], None)
        require(knots.size and (np.diff(knots) > 0).all(), "its typicality knots are out of order")
        return Ensemble(
            members,
            self.per_class(entry["training_priors"]),
            None if entry["transform"] is None else self.transform(entry["transform"]),
            tuple(array(name, len(levels), self.n_classes) for name, levels in tables),
            self.densities(tails["densities"]),
            EmpiricalTails(_number(tails["level"]), knots, array(tails["log_tails"], len(knots))),
        )

    def transform(self, entry: dict[str, Any]) -> PowerTransform:
        array, p = self.archive.array, self.features.n_numeric
        exponent = array(entry["exponent"], p)
        require(not np.isin(exponent, (0, 2)).any(), "an exponent is 0 or 2")
        return PowerTransform(array(entry["centre"], p), array(entry["scale"], p, positive=True), exponent)

    def densities(self, entry: dict[str, Any]) -> Densities:
        p, dropped = self.features.n_numeric, _levels(entry["dropped"], int)
        kept = np.setdiff1d(np.arange(p), dropped).astype(np.intp)
        require(len(kept) + len(dropped) == p, "it drops a column that it does not have")
        factors = tuple(self.factor(factor, len(kept)) for factor in entry["factors"])
        require(len(factors) in (1, self.n_classes), "its covariances do not fit its classes")
        require(len({type(factor) for factor in factors}) == 1, "its covariances differ in shape")
        temperature = None if entry["temperature"] is None else _number(entry["temperature"], 1)
        profile = Profile(
            self.per_class(entry["contraction"]), self.per_class_or_none(entry["tails"]), temperature
        )
        return Densities(self.archive.array(entry["means"], self.n_classes, p), kept, factors, profile)

    def factor(self, entry: dict[str, Any], p: int) -> Factor:
        array = self.archive.array
        if entry["type"] == "diagonal":
            return DiagonalFactor(array(entry["whitener"], p, positive=True))
        if entry["type"] == "dense":
            whitener = array(entry["whitener"], p, p)
            require(
                (whitener.diagonal() > 0).all() and not np.triu(whitener, 1).any(),
                "a factor is not a triangle",
            )
            return DenseFactor(whitener)
        require(entry["type"] == "low_rank", "a factor is of an unknown type")
        basis = array(entry["basis"], p, None)
        excess = array(entry["excess"], basis.shape[1], basis.shape[1])
        factor = LowRankFactor(array(entry["scale"], p, positive=True), basis, excess)
        require(math.isfinite(factor.log_determinant), "a factor is singular")
        return factor
