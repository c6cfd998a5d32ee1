"""From a file to a classifier, trusting nothing in it."""

import io
import os
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import numpy as np

from discrimen.classifier.classifier import Classifier
from discrimen.classifier.fit_metadata import FitMetadata
from discrimen.classifier.parts import Scorer
from discrimen.errors import InputError
from discrimen.gaussian.density.typicality import TypicalityModel
from discrimen.model_file import format_1, format_2, format_3
from discrimen.model_file.archive import FORMAT, ArchiveReader, DamageError, NewerError, binary, require
from discrimen.model_file.codecs import CODECS
from discrimen.model_file.entry import Context, Entry
from discrimen.model_file.schema_codec import decode_schema, require_sorted
from discrimen.rows.arrays import Labels
from discrimen.rows.labels import are_bulky
from discrimen.rows.limits import MAX_CLASSES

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
    classes = _classes(Entry(entry.take("classes"), entry.context))
    features = decode_schema(entry)
    entry.context = Context(archive, decoders, len(classes), features)
    priors = entry.priors("priors")
    notes = entry.values("notes", str)
    require(notes, "it has no description")
    counts = None if entry.is_null("counts") else entry.per_class("counts")
    scorer = entry.part("scorer", Scorer)
    typicality = entry.part("typicality", TypicalityModel)
    metadata = entry.optional_part("origin", FitMetadata)
    classifier = Classifier(classes, priors, features, scorer, typicality, counts, notes, metadata)
    has_given_priors = (
        entry.take("has_given_priors") if version > 3 else format_3.has_given_priors(classifier)
    )
    require(type(has_given_priors) is bool, "'has_given_priors' has the wrong type")
    classifier = replace(classifier, has_given_priors=has_given_priors)
    require(_fits_its_metadata(classifier), "its origin does not fit its parts")
    entry.finish(classifier)
    return format_1.with_ranges(classifier) if version == 1 else classifier


def _fits_its_metadata(classifier: Classifier) -> bool:
    metadata = classifier.metadata
    densities = classifier.typicality_model.densities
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
    kind = entry.take("type")
    classes = entry.values("values", _LABEL_TYPES[kind])
    require_sorted(tuple(sorted(classes)) if kind == "interval" else classes)  # Intervals go by their ends.
    require(2 <= len(classes) <= MAX_CLASSES, "its number of classes is out of range")
    return entry.finish(np.array(classes, object if are_bulky(classes) else None))
