"""ONNX Runtime sessions and the model files that they run."""
