"""The model file, which docs/model-file.md describes. Start at `codecs`."""

from discrimen.model_file.loading import read_classifier
from discrimen.model_file.saving import write_classifier

__all__ = ["read_classifier", "write_classifier"]
