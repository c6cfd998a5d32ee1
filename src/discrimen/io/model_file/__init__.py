"""The model file, which docs/model-file.md describes. Start at `codecs`."""

from discrimen.io.model_file.reading import read_classifier
from discrimen.io.model_file.writing import write_classifier

__all__ = ["read_classifier", "write_classifier"]
