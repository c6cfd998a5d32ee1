"""Classifiers as ONNX models. Needs the extra ``onnx``. Start at `onnx_file`, and then read `emitters`."""

from discrimen.errors import require_extra

require_extra("onnx", "onnx")

from discrimen.export.onnx.onnx_file import write_onnx  # noqa: E402

__all__ = ["write_onnx"]
