"""The migration of a manifest from format 3 to format 4. Keys that it does not know pass through."""

from typing import Any

import numpy as np

from discrimen.classifier.classifier import Classifier
from discrimen.model_file.archive import ArchiveReader


def migrate(archive: ArchiveReader) -> dict[str, Any]:
    """Format 3 read every date in UTC. It also kept the kind "verbatim" for categories of format 2."""
    manifest = dict(archive.manifest)
    if "kinds" in manifest:
        manifest["kinds"] = {
            name: kind | {"zone": "UTC"} if kind["name"] == "date" else kind
            for name, kind in manifest["kinds"].items()
            if kind["name"] != "verbatim"
        }
    return manifest


def has_given_priors(classifier: Classifier) -> bool:
    """Only LDA and QDA recorded it. For the others, given priors show by differing from the default."""
    if classifier.metadata is not None:
        return classifier.metadata.has_given_priors
    if classifier.fitted_scorer is not classifier.scorer:  # A recalibration brought its rows' shares.
        return False
    counts = np.ones(len(classifier.classes)) if classifier.counts is None else classifier.counts
    return not np.allclose(classifier.priors, counts / counts.sum())
