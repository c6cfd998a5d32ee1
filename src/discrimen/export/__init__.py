"""A model in another language, to run without Python. Start at `onnx.writing`."""
