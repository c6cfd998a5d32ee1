"""From a file to a classifier, trusting nothing in it."""

import io
import os
import zipfile
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from discrimen.classifier.classifier import Classifier
from discrimen.classifier.fit_metadata import FitMetadata
from discrimen.classifier.parts import Scorer
from discrimen.data.arrays import Labels
from discrimen.data.columns.below_limit import StandIns
from discrimen.data.columns.kinds import DATE, DATE_ORDERS, KIND_NAMES, Kind
from discrimen.data.columns.missing import DeclaredMissing
from discrimen.data.features import Features, Subset
from discrimen.data.labels import are_bulky
from discrimen.data.limits import MAX_CLASSES, MAX_FEATURES
from discrimen.errors import InputError
from discrimen.gaussian.density.typicality import TypicalityModel
from discrimen.io.model_file import format_1, format_2, format_3
from discrimen.io.model_file.archive import FORMAT, ArchiveReader, DamageError, NewerError, binary, require
from discrimen.io.model_file.codecs import CODECS
from discrimen.io.model_file.entry import Context, Entry

_LABEL_TYPES = {"text": str, "interval": str, "integer": int, "float": float, "boolean": bool}


def read_classifier(path: str | os.PathLike[str] | BinaryIO) -> Classifier:
    if not isinstance(path, str | os.PathLike):  # A zip is read from its end, which a stream cannot seek.
        return _read(io.BytesIO(binary(path).read()), getattr(path, "name", "The file"))
    with Path(path).open("rb") as file:
        return _read(file, path)


def _read(file: BinaryIO, name: object) -> Classifier:
    try:
        return decode_classifier(ArchiveReader.of_zip(zipfile.ZipFile(file), file.seek(0, os.SEEK_END)))
    except MemoryError:
        raise
    except NewerError as error:
        raise InputError(f"{name} has {error}. Upgrade discrimen to open it.") from None
    # Zip, JSON and NumPy have many ways to fail on damaged bytes, and all mean the same to the user.
    except Exception as error:
        cause = error if isinstance(error, DamageError | zipfile.BadZipFile) else repr(error)
        raise InputError(
            f"{name} is not a discrimen model file, or is truncated or damaged ({cause}). "
            "Copy it again, or fit and save the model anew."
        ) from None


def decode_classifier(archive: ArchiveReader) -> Classifier:
    version = archive.manifest.pop("format")
    archive.manifest.pop("saved_by", None)
    require(type(version) is int and version >= 1, "it has no format number")
    if version > FORMAT:
        raise NewerError(f"format {version}, and this discrimen reads up to format {FORMAT}")
    decoders = {kind: codec.read for kind, codec in CODECS.items()}
    for migrate in (format_1.migrate, format_2.migrate, format_3.migrate)[version - 1 :]:
        archive.manifest = migrate(archive)
    entry = Entry(archive.manifest, Context(archive, decoders))
    classes, features = _classes(Entry(entry.take("classes"), entry.context)), _features(entry)
    entry.context = Context(archive, decoders, len(classes), features)
    priors, notes = entry.priors("priors"), entry.values("notes", str)
    require(notes, "it has no description")
    counts = None if entry.is_null("counts") else entry.per_class("counts")
    parts = entry.part("scorer", Scorer), entry.part("typicality", TypicalityModel)
    classifier = Classifier(
        classes, priors, features, *parts, counts, notes, entry.optional_part("origin", FitMetadata)
    )
    has_given_priors = (
        entry.take("has_given_priors") if version > 3 else format_3.has_given_priors(classifier)
    )
    require(type(has_given_priors) is bool, "'has_given_priors' has the wrong type")
    classifier = replace(classifier, has_given_priors=has_given_priors)
    require(_fits_its_metadata(classifier), "its origin does not fit its parts")
    entry.finish(classifier)
    return format_1.with_ranges(classifier) if version == 1 else classifier


def _fits_its_metadata(classifier: Classifier) -> bool:
    metadata, densities = classifier.metadata, classifier.typicality_model.densities
    if metadata is None:
        return True
    if classifier.counts is None or classifier.fitted_scorer.densities_alone is None:
        return False
    readings = metadata.grouping and metadata.grouping.readings
    if readings and not (densities.shared and readings.axes.shape[1] == densities.dimension):
        return False
    options = metadata.options
    has_every_column = len(densities.kept) == classifier.features.n_numeric
    return options is None or (
        options.shared == densities.shared
        and bool(metadata.scatters or has_every_column or metadata.needs_all_rows)
    )


def _classes(entry: Entry) -> Labels:
    classes = entry.values("values", _LABEL_TYPES[kind := entry.take("type")])
    _sorted(tuple(sorted(classes)) if kind == "interval" else classes)  # Intervals go by their ends.
    require(2 <= len(classes) <= MAX_CLASSES, "its number of classes is out of range")
    return entry.finish(np.array(classes, object if are_bulky(classes) else None))


def _features(entry: Entry) -> Features:
    n_numeric = entry.take("n_numeric")
    require(
        type(n_numeric) is int and 0 <= n_numeric <= MAX_FEATURES, "its number of features is out of range"
    )
    numeric = None if entry.is_null("numeric") else entry.values("numeric", str)
    columns = [Entry(column, entry.context) for column in entry.values("categorical", dict)]
    require(not columns if numeric is None else len(numeric) == n_numeric, "its feature names do not fit")
    names = tuple(column.take("name") for column in columns)
    require(all(type(name) is str for name in names), "a name is not text")
    # Fixed-width text would spend the length of one long level on every level.
    levels = (column.finish(np.array(_sorted(column.values("levels", str)), object)) for column in columns)
    subset = (
        None if entry.is_null("subset") else _subset(Entry(entry.take("subset"), entry.context), n_numeric)
    )
    texts, unused, class_order = (
        entry.values(key, str) if entry.has(key) else () for key in ("texts", "unused", "class_order")
    )
    unknown = entry.values("unknown", str) if entry.has("unknown") else ()
    require(set(unknown) <= set(unused), "it reads a column that is unknown")
    require(set(texts) <= set(names), "its free text is in a column that it does not have")
    target = entry.take("target") if entry.has("target") else None
    require(target is None or type(target) is str, "a name is not text")
    features = Features(
        n_numeric, numeric, names, tuple(levels), _stand_ins(entry), subset, _declared_missing(entry)
    )
    kinds = _kinds(entry, features)
    dates = tuple(name for name in features.names if name in kinds and kinds[name].name == DATE.name)
    return replace(
        features,
        dates=dates,
        texts=texts,
        unused=unused,
        unknown=unknown,
        kinds=kinds,
        target=target,
        class_order=class_order,
    )


def _kinds(entry: Entry, features: Features) -> dict[str, Kind]:
    kinds = {}
    for name, fields in (entry.take("kinds") if entry.has("kinds") else {}).items():
        column = Entry(fields, entry.context)
        kind = kinds[name] = column.finish(
            Kind(*(column.take(key) if column.has(key) else "" for key in Kind._fields))
        )
        if kind.name not in KIND_NAMES:
            raise NewerError(f"a column of the unknown kind {kind.name!r}")
        is_sound = (
            type(kind.unit) is str and kind.thousands in ("", ".", ",") and kind.order in ("", *DATE_ORDERS)
        )
        require(
            is_sound and kind.is_categorical == (name in features.categorical),
            f"the kind of {name!r} does not fit",
        )
    return kinds


def _subset(entry: Entry, n_numeric: int) -> Subset:
    width, positions = int(entry.number("width", MAX_FEATURES)), entry.values("positions", int)
    ascending = all(a < b for a, b in pairwise([-1, *positions, width]))
    require(ascending and len(positions) == n_numeric, "its selected columns do not fit")
    return entry.finish(Subset(width, positions))


def _stand_ins(entry: Entry) -> StandIns | None:
    if entry.is_null("below_limit"):
        return None
    by_column = Entry(fields := entry.take("below_limit"), entry.context)
    return {name: by_column.number(name) for name in fields}


def _declared_missing(entry: Entry) -> DeclaredMissing | None:
    if not entry.has("declared_gaps"):
        return None
    declared = Entry(entry.take("declared_gaps"), entry.context)
    spellings, sentinels = declared.values("spellings", str), declared.values("numbers", float)
    return declared.finish(DeclaredMissing(spellings, sentinels))


def _sorted(labels: tuple[Any, ...]) -> tuple[Any, ...]:
    require(all(a < b for a, b in pairwise(labels)), "its labels are not sorted and distinct")
    return labels
