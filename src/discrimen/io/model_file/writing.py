"""From a classifier to a file."""

import os
from contextlib import nullcontext
from typing import Any, BinaryIO

import numpy as np

from discrimen import __version__
from discrimen.classifier.classifier import Classifier
from discrimen.data.arrays import Labels
from discrimen.data.columns.kinds import DATE
from discrimen.errors import InputError, listing
from discrimen.io.atomic import atomic_write
from discrimen.io.model_file.archive import ArchiveWriter, DamageError, NewerError, binary
from discrimen.io.model_file.codecs import encode_part
from discrimen.io.model_file.reading import decode_classifier


def write_classifier(classifier: Classifier, path: str | os.PathLike[str] | BinaryIO) -> None:
    archive, features = ArchiveWriter(), classifier.features
    manifest = {
        "saved_by": __version__,
        "notes": classifier.notes,
        "classes": _labels(classifier.classes),
        "n_numeric": features.n_numeric,
        "numeric": features.numeric,
        "subset": features.subset and features.subset._asdict(),
        "below_limit": None if features.below_limit is None else dict(features.below_limit),
        "categorical": [
            {"name": name, "levels": levels.tolist()}
            for name, levels in zip(features.categorical, features.levels, strict=True)
        ],
    }
    read_as = {name: features.kinds.get(name, DATE) for name in (*features.kinds, *features.dates)}
    optional = {
        "kinds": {
            name: {key: value for key, value in kind._asdict().items() if value}
            for name, kind in read_as.items()
        },
        "texts": features.texts,
        "unused": features.unused,
        "unknown": features.unknown,
        "target": features.target,
        "class_order": features.class_order,
    }
    manifest |= {key: value for key, value in optional.items() if value}
    manifest["has_given_priors"] = classifier.has_given_priors
    if features.declared_missing:
        manifest["declared_gaps"] = features.declared_missing._asdict()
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
