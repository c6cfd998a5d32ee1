"""From a classifier to a file."""

import os
from contextlib import nullcontext
from typing import Any, BinaryIO

import numpy as np

from discrimen import __version__
from discrimen.atomic import atomic_write
from discrimen.classifier.classifier import Classifier
from discrimen.errors import InputError, listing
from discrimen.model_file.archive import ArchiveWriter, DamageError, NewerError, binary
from discrimen.model_file.codecs import encode_part
from discrimen.model_file.loading import decode_classifier
from discrimen.model_file.schema_codec import encode_schema
from discrimen.rows.arrays import Labels


def write_classifier(classifier: Classifier, path: str | os.PathLike[str] | BinaryIO) -> None:
    archive = ArchiveWriter()
    manifest = {
        "saved_by": __version__,
        "notes": classifier.notes,
        "classes": _labels(classifier.classes),
        **encode_schema(classifier.features),
        "has_given_priors": classifier.has_given_priors,
    }
    for name in ("priors", "counts", "scorer"):
        manifest[name] = encode_part(getattr(classifier, name), archive)
    manifest["origin"] = encode_part(classifier.metadata, archive)
    manifest["typicality"] = encode_part(classifier.typicality_model, archive)
    archive.set_manifest(manifest)
    _check_that_it_loads(archive)
    with atomic_write(path) if isinstance(path, str | os.PathLike) else nullcontext(binary(path)) as file:
        archive.write(file)


def _check_that_it_loads(archive: ArchiveWriter) -> None:
    """By the loader itself, so that a good file is never replaced by one that cannot be opened."""
    try:
        decode_classifier(archive.read_back())
    except (DamageError, NewerError) as fault:
        raise InputError(
            f"The model was not saved, since the file would not load ({fault}). Nothing was written. "
            "This is a fault in discrimen: please report it, and meanwhile fit another kind of model."
        ) from None


def _labels(classes: Labels) -> dict[str, Any]:
    if all(isinstance(label, str) or type(label).__name__ == "Interval" for label in classes):
        texts = list(map(str, classes))  # The intervals of pandas.cut are in the order of their ends.
        return {"type": "text" if texts == sorted(texts) else "interval", "values": texts}
    values = np.array(classes.tolist()) if classes.dtype.kind in "OT" else classes
    types = {"i": "integer", "u": "integer", "f": "float", "b": "boolean"}
    if values.dtype.kind not in types:
        raise InputError(
            f"Labels such as {listing(classes, 2)} cannot be saved. "
            "Fit with labels that are text, numbers or booleans."
        )
    return {"type": types[values.dtype.kind], "values": values.tolist()}
