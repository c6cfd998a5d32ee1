"""The model file: a zip of ``model.json`` and ``.npy`` arrays, described in docs/model-file.md."""

from discrimen.io.model_file.reading import read_classifier
from discrimen.io.model_file.writing import write_classifier

__all__ = ["read_classifier", "write_classifier"]
