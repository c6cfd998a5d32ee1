"""A model in another language, to run without Python. Start at `onnx.onnx_file` or `sql.query`."""
