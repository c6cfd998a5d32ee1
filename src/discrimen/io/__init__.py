"""Files in and out. Start at `tables`, which `rows` feeds to models; `model_file` and `onnx` hold models."""
